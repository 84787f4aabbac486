"""Whether to say on the standard error why the user has to wait."""

import sys

always = False  # the command sets it


def are_wanted() -> bool:
    """Returns a program that embeds swaynet hears nothing, unless a person watches it."""
    return sys.stderr is not None and (always or hasattr(sys, "ps1") or sys.stderr.isatty())
