"""The application, and the one place where the names of Python's arguments become its flags."""

import functools
import re
import sys

import typer

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
# Within quotes, a word or a path, it is a part of a user's name.
_MARKED = r"(?<![^\s(])`(?P<name>[a-z_.]+)(?:=(?P<value>[^`\s]+))?`(?![\w/'])"


def with_flags(text: str) -> str:
    """Returns a message as the command says it. What the user typed is left as it is.

    >>> import swaynet.cli.main
    >>> with_flags('`best_over`: give `seeds=2`, `force=True` or `record.events="all"`, and no `layout`.')
    '--best-over: give --seeds 2, --force or --set record.events=all, and no `layout`.'
    """
    if "`" not in text:
        return text
    words = (word for argument in sys.argv[1:] for word in argument.split("=", 1))
    typed = [re.escape(word) for word in words if re.search(_MARKED, word)]
    return re.sub("|".join([*typed, _MARKED]), _as_typed, text)


def _as_typed(found: re.Match[str]) -> str:
    name, value = found["name"] or "", (found["value"] or "").strip('\\"')
    if "." in name and value:
        return f"{_flags()['changes']} {name}={value}"
    if name not in _flags():
        opens_a_refusal = name and found.start() == 0 and found.string.startswith(":", found.end())
        return name if opens_a_refusal else found[0]
    return _flags()[name] if value in ("", "True") else f"{_flags()[name]} {value}"


@functools.cache
def _flags() -> dict[str, str]:
    """Returns the flags of all commands, since one's remedy may be another's option."""
    commands = typer.main.get_group(app).commands.values()
    options = (one for command in commands for one in command.params if one.param_type_name == "option")
    return {str(option.name): option.opts[0] for option in options}
