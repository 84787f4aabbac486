"""The commands to use before a run: presets and check."""

from typing import Annotated

from typer import Argument, Option

import swaynet
from swaynet.cli.options import Changes, Json, Source, scenario_from
from swaynet.cli.output import show
from swaynet.primitives.wording import aligned
from swaynet.scenarios.presets import preset_headline, preset_names, preset_text


def presets(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="A preset to print.")] = None,
    as_json: Json = False,
) -> None:
    """List the presets, or print one to start a file from."""
    if name is not None:
        text = preset_text(name)
        show([] if as_json else text.splitlines(), {"name": name.casefold(), "text": text}, as_json)
    else:
        listed = {preset: preset_headline(preset) for preset in preset_names()}
        show(aligned([], list(listed.items())), {"presets": listed}, as_json)


def check(
    source: Source,
    changes: Changes = None,
    budget: Annotated[
        float, Option(metavar="SECONDS", help="The time for a real run, where there is no forecast.")
    ] = 5.0,
    theory: Annotated[
        bool, Option("--theory", help="Also show the paper's assumptions and bounds, and the risk.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Say where a scenario will land, before it is run."""
    found = swaynet.check(scenario_from(source, changes), budget=budget, theory=theory)
    show(found.blocks(), found, as_json)
