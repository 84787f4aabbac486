"""Where in a user's code something went wrong, for a message that needs no traceback."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from swaynet.primitives.code_digest import is_users_own
from swaynet.primitives.errors import InputError


def in_words(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".splitlines()[0].rstrip(".: ")


def defined_at(function: object) -> str:
    """Returns " (train.py, line 7)" for a function, or nothing if it has no source."""
    code = getattr(getattr(function, "func", function), "__code__", None)
    return _place(code.co_filename, code.co_firstlineno) if code else ""


def raised_at(error: BaseException) -> str:
    """Returns the same for the innermost line of the user's own that the error passed."""
    places = [
        _place(frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if is_users_own(frame.f_globals.get("__name__", ""), frame.f_code.co_filename)
    ]
    return places[-1] if places else ""


def paused_at(generator: object) -> str:
    """Returns the same for the innermost line of the user's own at which a generator has yielded."""
    place = ""
    while frame := getattr(generator, "gi_frame", None):
        if is_users_own(frame.f_globals.get("__name__", ""), frame.f_code.co_filename):
            place = _place(frame.f_code.co_filename, frame.f_lineno)
        generator = getattr(generator, "gi_yieldfrom", None)
    return place


@contextmanager
def blaming(
    key: str, subject: str | Callable[[], str], function: object = None, remedy: str = "Correct that."
) -> Iterator[None]:
    """Turns an error in the user's code into one message, with the error as its cause."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        place = raised_at(error) or defined_at(function)
        subject = subject if isinstance(subject, str) else subject()
        raise InputError(f"{key}: {subject} fails{place} with {in_words(error)}. {remedy}") from error


def _place(file: str, line: int) -> str:
    return f" ({Path(file).name}, line {line})"
