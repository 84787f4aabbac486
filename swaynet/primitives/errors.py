"""The errors that swaynet raises on purpose."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Input that swaynet refuses. The message names the key or line, and the remedy.

    >>> import swaynet as sw
    >>> try:
    ...     sw.load("ring").set({"network.los": 0.1})
    ... except sw.InputError as error:
    ...     print(error)
    network.los: unknown key. Did you mean 'loss'?
    """


class UserCodeError(RuntimeError):
    """A user's rule or population failed. Its own traceback is chained as the cause.

    >>> import swaynet as sw
    >>> class Broken(sw.Rule):
    ...     def update(self, agent, inbox, gradient, step_size):
    ...         return 1 / 0
    >>> try:
    ...     sw.run(sw.load("ring").set({"agents.algorithm": Broken()}))
    ... except sw.UserCodeError as error:
    ...     print(repr(error.__cause__))
    ZeroDivisionError('division by zero')
    """


def suggest(word: str, choices: Iterable[str]) -> str:
    """Returns the end of a message about an unknown word: the nearest choice, or else all, up to 40."""
    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(word.casefold(), by_folded, n=1)
    if nearest:
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    return f"Choose from {first_few(by_folded.values(), 40)}."


def first_few(items: Iterable[object], limit: int = 5) -> str:
    """Returns a list that stays short in a message: 'a, b, c and 7 more'."""
    listed = list(items)
    shown = ", ".join(str(item) for item in listed[:limit])
    return shown if len(listed) <= limit else f"{shown} and {len(listed) - limit:,} more"


def brief(value: object) -> str:
    """Returns a value's text, cut short for a message."""
    text = repr(value)
    return text if len(text) <= 60 else text[:57] + "…"


def message_of(error: BaseException) -> str:
    """Returns an error's text, after its type unless it is one of our own messages."""
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
