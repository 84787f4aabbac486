"""The scenarios that ship with swaynet, as commented TOML files."""

from pathlib import Path

from swaynet.primitives.errors import InputError, suggest

_FOLDER = Path(__file__).parent


def preset_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


def preset_text(name: str) -> str:
    if name.casefold() not in preset_names():
        raise InputError(f"There is no preset {name!r}. {suggest(name, preset_names())}")
    return (_FOLDER / f"{name.casefold()}.toml").read_text(encoding="utf-8")


def preset_headline(name: str) -> str:
    return preset_text(name).splitlines()[0].removeprefix("# ")
