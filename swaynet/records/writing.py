"""Writing a run's or a sweep's folder: one writer at a time, a record of each file, and syncing."""

import contextlib
import errno
import gc
import os
import shutil
import zlib
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from swaynet.primitives.arguments import Folder, as_path
from swaynet.primitives.errors import InputError
from swaynet.records.contents import CONTENTS, Contents, Entry, as_lines, entry_for, entry_for_table
from swaynet.records.overwriting import (
    LOCK,
    SOFT_LOCK,
    clear,
    own_contents,
    protect_sources,
    refuse_links,
    require_room,
)
from swaynet.records.parquet import LargeTable, write_table
from swaynet.records.paths import drafted, require_folder, sync
from swaynet.records.store import File, FolderStore, MemoryStore, Store, Writer
from swaynet.scenarios.plain import is_kept_input

_DRAFT, _DRAFT_FOLDER = ".swaynet-file.tmp", ".swaynet-folder.tmp"
_SYNCS_AT_ONCE = 16  # the disk serves those that wait together with one commit


def writer_at(
    out: Folder | None, sources: Sequence[str], force: bool = False, resume: bool = False
) -> Writer:
    """Returns a writer to memory, or to the folder `out`, which it locks now and changes at its first file.

    `force` replaces the results that are there, and `resume` adds to them. Neither harms the `sources`,
    which are the files and folders that the command reads.
    """
    return MemoryStore() if out is None else FolderWriter(as_path(out, "out"), sources, force, resume)


class FolderWriter(FolderStore):
    def __init__(self, folder: Path, sources: Sequence[str], force: bool, resume: bool) -> None:
        super().__init__(folder)
        require_folder(folder)
        if not resume:
            protect_sources(folder, sources, is_folder=True)
        self._resume, self._sources = resume, sources
        self._contents: Contents | None = None
        self._unsynced: list[str] = []
        self._made = [
            path for path in (self._root / LOCK, self._root, *self._root.parents) if not path.exists()
        ]
        if not resume and self._made:  # a folder that is refused gets no lock file
            require_room(folder, force)
        self._lock = _locked(folder)
        try:
            if not resume:
                require_room(folder, force)
        except BaseException:
            self.close()
            raise

    def check(self, recorded: bool, whole: bool) -> None:
        """Refuses nothing, since a writer writes again what it finds damaged."""

    def write(self, name: str, data: File) -> None:
        made = data() if callable(data) and not isinstance(data, LargeTable) else data
        self._record({"file": name})
        self._sync_folders()
        self._put(name, made)
        self._record(
            entry_for_table(name, self._root / name, made.rows)
            if isinstance(made, LargeTable)
            else entry_for(name, made)
        )

    def add_folder(self, folder: str, files: Mapping[str, bytes]) -> None:
        # Paths are text here, since for a tiny run pathlib costs more than the disk does.
        target, draft = f"{self._root}/{folder}", f"{self._root}/{_DRAFT_FOLDER}"
        refuse_links(self._root, [folder])
        if folder in self._begun().folders:
            clear(Path(target), is_inner=True)
        elif os.path.lexists(target) and any(
            os.path.lexists(f"{target}/{name}") for name in (CONTENTS, *files)
        ):
            raise InputError(f"`out`: this sweep did not write {self.folder / folder}. Move it elsewhere.")
        files = {CONTENTS: Contents(entry_for(*file) for file in files.items()).to_bytes(), **files}
        self._record({"folder": folder, "crc32": zlib.crc32(files[CONTENTS])})
        inner, parent = sorted({name.rpartition("/")[0] for name in files} | {""}), target.rpartition("/")[0]
        if os.path.lexists(draft):
            shutil.rmtree(draft)
        for name in inner:
            os.mkdir(f"{draft}/{name}")  # noqa: PTH102
        for name, data in files.items():
            with open(f"{draft}/{name}", "wb") as file:  # noqa: PTH123
                file.write(data)
        if not os.path.lexists(parent):
            Path(parent).mkdir()
        try:
            os.rename(draft, target)  # noqa: PTH104
        except OSError:  # an earlier attempt's folder holds a file of the user's
            refuse_links(Path(target), files)
            shutil.copytree(draft, target, dirs_exist_ok=True)
            shutil.rmtree(draft)
        self._unsynced += [parent, *(f"{target}/{name}" for name in (*files, *inner))]

    def close(self) -> Store:
        if self._lock.is_locked:
            try:
                self._finish()
            finally:
                self._lock.release()
            if self._contents is None:
                for made in self._made[1:]:
                    with contextlib.suppress(OSError):  # another writer has come
                        made.rmdir()
        return FolderStore(self.folder, self._root)

    def _finish(self) -> None:
        if self._contents is None:  # nothing was written, so nothing is left behind
            for made in self._made[:1]:
                with contextlib.suppress(OSError):
                    made.unlink()
            return
        self._sync_folders()
        # Without room for a tidy record, the one that was appended to stays, and is as true.
        with contextlib.suppress(OSError):
            self._put(CONTENTS, self._contents.to_bytes())
        for made in self._made[1:]:
            sync(made.parent)

    def _begun(self) -> Contents:
        if not self._lock.is_locked:
            raise RuntimeError(f"the writer of {self.folder} is closed")
        if self._contents is None:
            if not self._resume:
                clear(self._root, spared=list(filter(is_kept_input, self._sources)))
            shutil.rmtree(self._root / _DRAFT_FOLDER, ignore_errors=True)
            contents = own_contents(self._root) if self._resume else Contents()
            self._put(CONTENTS, contents.to_bytes())
            self._contents = contents
        return self._contents

    def _record(self, entry: Entry) -> None:
        self._begun().add([entry])
        with (self._root / CONTENTS).open("ab") as record:
            record.write(as_lines([entry]))

    def _put(self, name: str, data: bytes | LargeTable) -> None:
        with drafted(self._root / name, self._root / _DRAFT) as draft, draft.open("xb") as file:
            if isinstance(data, LargeTable):
                write_table(data.columns, file)
            else:
                file.write(data)
            file.flush()
            os.fsync(file.fileno())
        sync((self._root / name).parent)

    def _sync_folders(self) -> None:
        if self._unsynced:
            paths = [f"{self._root}/{CONTENTS}", *dict.fromkeys(self._unsynced)]
            shares = [paths[first::_SYNCS_AT_ONCE] for first in range(_SYNCS_AT_ONCE)]
            with ThreadPoolExecutor(_SYNCS_AT_ONCE) as pool:
                list(pool.map(_sync_those_left, shares))
            self._unsynced = []


def _sync_those_left(paths: list[str]) -> None:
    for path in paths:
        with contextlib.suppress(FileNotFoundError):
            sync(path)


def _locked(folder: Path) -> Any:
    """Takes the system's lock on the folder or, on a file system that has none, makes a file that says so.

    The library's own fallback would take the system lock's file, which stays, for a writer that never ends.
    """
    import filelock

    folder.mkdir(parents=True, exist_ok=True)
    try:
        return _acquired(
            filelock.FileLock(folder.absolute() / LOCK, thread_local=False, fallback_to_soft=False), ""
        )
    except OSError as error:
        if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP, errno.EOPNOTSUPP, errno.EINVAL):
            raise
    soft = filelock.SoftFileLock(folder.absolute() / SOFT_LOCK, thread_local=False)
    return _acquired(soft, f" If the writer was killed on another machine, delete {SOFT_LOCK} there.")


def _acquired(lock: Any, remedy: str) -> Any:
    for _ in range(2):
        with contextlib.suppress(TimeoutError):
            lock.acquire(blocking=False)
            return lock
        gc.collect()  # the holder may be a Simulation that was dropped before its end
    raise InputError(
        f"`out`: another run or sweep is writing to {Path(lock.lock_file).parent}. Give another folder, "
        "or let it end. A Simulation holds its folder until run() returns, or until it is deleted." + remedy
    )
