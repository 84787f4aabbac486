"""Whether to say on the standard error why the user has to wait."""

import sys

always = False  # the command sets it


def are_wanted() -> bool:
    """Tells whether to print notices. A program that embeds swaynet gets none, unless a person watches."""
    return sys.stderr is not None and (always or hasattr(sys, "ps1") or sys.stderr.isatty())
