"""The arguments that several commands share."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, BadParameter, Option

import swaynet
from swaynet.primitives.errors import InputError

if TYPE_CHECKING:
    from swaynet.scenarios.scenario import Scenario


def measure(text: str | float) -> float:
    """Reads an option's number, which may have a unit."""
    from swaynet.primitives.units import in_base_units

    try:
        return float(in_base_units(text))
    except ValueError:
        raise BadParameter(f"{text!r} is no number, with or without a unit such as ms, h or Mbps.") from None


def time(text: str | float) -> float:
    """Reads an option's time, which may have a unit."""
    from swaynet.primitives.arguments import as_time

    if not (str(text)[-1:].isalpha() and str(text)[:1].isdigit()):
        return measure(text)
    try:
        return as_time(text, "time", finite=False)
    except InputError as error:
        raise BadParameter(str(error).partition(": ")[2]) from None


Source = Annotated[str, Argument(metavar="SCENARIO", help="A TOML file or a preset's name.")]
RunFolder = Annotated[Path, Argument(metavar="RUN", help="A run's folder.", readable=False)]
Changes = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="KEY=VALUE",
        help="Change a key, such as network.loss=0.1. It may be repeated, and none removes a key.",
    ),
]
FileKeys = Annotated[
    list[str] | None,
    Option(
        "--set", metavar="KEY=VALUE", help="How to read the file, by a key such as skip=2 or separator=tab."
    ),
]
OutFolder = Annotated[
    Path | None,
    Option("--out", metavar="DIR", help="The folder for the results. Default: a new one under runs/."),
]
Force = Annotated[bool, Option("--force", help="Replace earlier results at --out.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object, and all else on standard error.")]
Engine = Annotated[
    str | None,
    Option(
        "--engine",
        metavar="simpy|compiled",
        help="The engine. Both give the same results, and compiled is faster.",
    ),
]
At = Annotated[
    float | None,
    Option("--at", metavar="T", parser=time, help="When the changes are made. Default: where the run ended."),
]
WorkerCount = Annotated[
    int | None, Option("--workers", metavar="N", help="How many processes. Default: one for each core.")
]
Cluster = Annotated[str | None, Option("--cluster", metavar="ADDRESS", help="A Dask scheduler to run on.")]
Between = Annotated[
    tuple[str, str] | None, Option("--between", metavar="T0 T1", help="Only this span of time.")
]
TwinScenario = Annotated[
    str | None,
    Option(
        "--scenario", metavar="SCENARIO", help="For an imported log: its twin's learning, mode and timeout."
    ),
]
During = Annotated[
    str | None,
    Option(
        "--during",
        metavar="START:END",
        help="Judge by the worst in this span, and not by the end. Either side may be left out, as in 2min:.",
    ),
]
Agents = Annotated[
    list[str] | None,
    Option("--agent", metavar="A", help="Only this agent: a name, or else an index. It may be repeated."),
]
Where = Annotated[
    list[str] | None,
    Option(
        "--where",
        metavar="KEY=V1,V2,…",
        help="Only a sweep's cells with these values. A rule's name matches all its parameters.",
    ),
]
BestOver = Annotated[
    list[str] | None,
    Option(
        "--best-over",
        metavar="KEY",
        help="Show each cell at its best value of this varied key, or none. It may be repeated. "
        "After a sweep with tuning runs, none shows those.",
    ),
]


def agent_in(results: "swaynet.Run | swaynet.Sweep", text: str) -> int | str:
    """Reads an option's agent as Python takes it. A number is an index only if no agent has that name."""
    names = results.summary.get("agents") or ()
    return int(text) if text not in names and text.isdecimal() and int(text) < len(names) else text


def variations(texts: list[str] | None, option: str, arms: Collection[str] = ()) -> dict[str, list[Any]]:
    from swaynet.scenarios.assignments import parse_variation

    values = {}
    for text in texts or ():
        # An arm's name may hold =.
        prefix = max((f"{arm}:" for arm in arms if text.startswith(f"{arm}:")), key=len, default="")
        key, listed = parse_variation(text.removeprefix(prefix))
        values[prefix + key] = listed
    if len(values) < len(texts or ()):
        raise InputError(f"{option}: a key is given twice. List all its values in one {option}.")
    return values


def assignments(changes: list[str] | None) -> dict[str, object]:
    from swaynet.scenarios.assignments import parse_assignment

    values: dict[str, object] = {}
    for key, value in map(parse_assignment, changes or ()):
        values.pop(key, None)  # a key that is given again takes its later place
        values[key] = value
    return values


def scenario_from(source: str, changes: list[str] | None) -> "Scenario":
    return swaynet.load(source).set(assignments(changes))
