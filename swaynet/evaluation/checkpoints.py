"""Checkpoints of a sweep's long runs, which lie in its folder as hidden files until the runs are whole."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from swaynet.engine.checkpoints.loading import History, serves
from swaynet.engine.checkpoints.state import State
from swaynet.engine.control.session import Session
from swaynet.records.checkpoints import checkpoint_bytes, read_checkpoint
from swaynet.records.paths import drafted
from swaynet.records.store import MemoryStore, part_name

PATTERN = ".*.checkpoint.tmp"


class SweepCheckpoints(NamedTuple):
    folder: str

    def save(self, run: str, session: Session, checkpoint: State) -> None:
        """Writes the checkpoint with the run's log, which is only in memory."""
        parts = [np.frombuffer(session.store.read(name) or b"", np.uint8) for name in session.store.parts()]
        draft = Path(self._path(f"{run}-{os.getpid()}"))  # a killed sweep's workers may still be writing
        with suppress(OSError), drafted(Path(self._path(run)), draft):  # a run can do without
            draft.write_bytes(checkpoint_bytes(checkpoint | {"parts": parts}))

    def history(self, run: str, session: Session) -> History | None:
        try:
            with open(self._path(run), "rb") as file:  # noqa: PTH123 (tiny runs would feel pathlib)
                checkpoint = read_checkpoint(file.read())
        except OSError:
            return None
        if checkpoint is None or not serves(checkpoint, session):
            return None
        parts = {part_name(number): part.tobytes() for number, part in enumerate(checkpoint["parts"])}
        return History(checkpoint, MemoryStore(parts))

    def remove(self, run: str) -> None:
        with suppress(OSError):
            os.unlink(self._path(run))  # noqa: PTH108

    def _path(self, run: str) -> str:
        return f"{self.folder}/{PATTERN.replace('*', run)}"
