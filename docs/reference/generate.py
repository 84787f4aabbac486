"""Writes the reference from the schema, the commands' help and the docstrings. `make reference` runs it."""

import ast
import functools
import inspect
import itertools
import json
import re
import textwrap
from pathlib import Path

import typer

import swaynet as sw
from swaynet.agents.lies.attacks import ATTACKS
from swaynet.agents.lies.defences import DEFENCES
from swaynet.agents.optimizers.catalogue import OPTIMIZERS
from swaynet.agents.protocols.catalogue import PROTOCOLS
from swaynet.agents.rules import compressors
from swaynet.agents.rules.catalogue import RULES
from swaynet.cli.main import app, main
from swaynet.engine.scripting.handles import AgentControls, NetworkControls, PopulationControls
from swaynet.engine.scripting.handles.one_agent import OneAgent
from swaynet.metrics import METRICS
from swaynet.records.answers import Answer
from swaynet.records.summary import Summary
from swaynet.scenarios import faults, settings
from swaynet.scenarios.populations import base as populations
from swaynet.scenarios.populations.rows import keys as rows
from swaynet.scenarios.schema import agents, files, network, values
from swaynet.scenarios.schema.validation import kinds_of

MADE = "`make reference` writes this page from the source."
# The classes that users hold or derive from, with the members that are theirs to use.
MEMBERS = {
    sw.Scenario: "set get to_dict to_toml",
    sw.Run: "scenario decisions model event_parts",
    sw.Sweep: "scenario metrics run",
    sw.TrainedModel: "predict probabilities logits module",
    sw.Rule: "start payload send update usual_bits report",
    sw.Protocol: "live report warnings",
    sw.Population: "sample gradient loss batch_gradient batch_loss scores stable_point optimum",
    sw.ProtocolAgent: " ".join(name for name in vars(sw.ProtocolAgent) if not name.startswith("_")),
    sw.Attack: "forge",
    sw.Optimizer: "direction",
    sw.Defence: "pull fewest_messages",
}
HANDLES = {
    "sim": sw.Simulation,
    "sim.network": NetworkControls,
    "sim.agents": AgentControls,
    "sim.agents[a]": OneAgent,
    "sim.population": PopulationControls,
}


def table(header, lines):
    cells = [header, ["---"] * len(header), *lines]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in cells)


def prose(docstring):
    """Returns a docstring as Markdown: its named parts become lists, and its example a block."""
    text, mark, example = inspect.cleandoc(docstring or "").partition(">>>")
    blocks = []
    for paragraph in text.strip().split("\n\n"):
        title, _, body = paragraph.partition("\n")
        if re.fullmatch(r"[\w ]+:", title):
            entries = re.split(r"\n(?=\S)", textwrap.dedent(body))
            paragraph = f"{title}\n\n" + "\n".join(_entry(" ".join(one.split())) for one in entries)
        blocks.append(paragraph)
    return "\n\n".join([*blocks, *([f"```pycon\n{mark}{example}\n```"] if mark else [])])


def _entry(text):
    named = re.match(r"([\w.-]+(?:, [\w.-]+)*): (.*)", text)
    return f"- `{named[1].replace(', ', '`, `')}`: {named[2]}" if named else f"- {text}"


@functools.cache
def attribute_docstrings(kind):
    """Returns the sentence that follows each attribute in the class, or in one that it derives from."""
    found = {}
    for parent in reversed(kind.__mro__):
        if parent.__module__.startswith("swaynet."):
            body = ast.parse(textwrap.dedent(inspect.getsource(parent))).body[0].body
            for line, after in itertools.pairwise(body):
                if isinstance(line, ast.AnnAssign | ast.Assign) and isinstance(after, ast.Expr):
                    target = line.target if isinstance(line, ast.AnnAssign) else line.targets[0]
                    found[target.id] = " ".join(after.value.value.split())
    return found


def keys_of(section, without=()):
    """Returns the table of a section's keys, but for those that it takes unchanged from `without`."""
    meanings, lines = attribute_docstrings(section), []
    shared = [other for other in (*without, files.FileKeys) if section is not other]
    for key, field in section.model_fields.items():
        if key != "kind" and not any(_has_alike(other, key, field, meanings[key]) for other in shared):
            default = getattr(field.default, "kind", field.default)
            is_plain = isinstance(default, bool | int | float | str)
            shown = "needed" if field.is_required() else f"`{json.dumps(default)}`" if is_plain else ""
            lines.append([f"`{key}`", shown, meanings[key]])
    reads = issubclass(section, files.FileKeys) and section is not files.FileKeys
    further = ["It also takes the keys for [reading a file](#files)."] * reads
    return "\n\n".join([*([table(["key", "default", "meaning"], lines)] if lines else []), *further])


def _has_alike(section, key, field, meaning):
    own = section.model_fields.get(key)
    return own and own.default == field.default and attribute_docstrings(section)[key] == meaning


def forms(*sections, without=()):
    """Yields each form that a value can take: a table of some kind, or one that is told by its keys."""
    for section in sections:
        if kinds := kinds_of(section) if "kind" in section.model_fields else ():
            yield f"#### `{'`, `'.join(kinds)}`\n\n{attribute_docstrings(section)['kind']}"
        else:
            needed = [key for key, field in section.model_fields.items() if field.is_required()]
            title = ", ".join(needed or list(section.model_fields)[:2])
            yield f"#### `{{{title}}}`\n\n{prose(section.__doc__)}"
        yield keys_of(section, without)


def built_ins(catalogue):
    for name, maker in catalogue.items():
        yield f"#### `{name}`\n\n" + prose(maker.__doc__).replace("Args:\n\n", "")
        if sum(other.__module__ == maker.__module__ for other in catalogue.values()) == 1:
            yield prose(inspect.getmodule(maker).__doc__)  # its equations, and their source


def needs():
    """Returns their table. Two rules' needs depend on their parameters."""
    rules = {f"`{name}`": rule for name, rule in RULES.items()}
    rules["`probing`"], rules["`robust-tracking`"] = RULES["probing"](1.0), RULES["robust-tracking"]()
    rules["`robust-tracking` without `forget_after`"] = rules.pop("`robust-tracking`")
    rules["`robust-tracking` with `forget_after`"] = RULES["robust-tracking"](10)
    lines = []
    for need in sw.Need:
        names = ", ".join(name for name, rule in rules.items() if need in (*rule.needs, *rule.requires))
        refusal = "it is refused: " * any(need in rule.requires for rule in rules.values())
        lines.append([f"`{need.name}`", names, need.wish, refusal + need.otherwise])
    return table(["`sw.Need`", "these rules", "need", "and otherwise"], lines)


def keys_page():
    yield f"# The keys of a scenario\n\n[Writing a scenario](../scenarios.md) is the introduction. {MADE}"
    yield from ("## Top level", keys_of(settings.Settings))
    yield from ("## Population", "Every `kind` of `[population]` has these:")
    yield keys_of(populations.PopulationSection)
    yield from (*forms(populations.Spread), "### Kinds of population")
    yield from forms(
        *sorted(populations.KINDS.values(), key=lambda kind: len(kind.model_fields)),
        without=[populations.PopulationSection],
    )
    yield from ("### Partitions", *forms(rows.ByColumn, rows.Dirichlet, rows.FewClasses))
    yield from ("## Agents", keys_of(agents.AgentsSection), *forms(agents.Decaying))
    yield from ("### Rules", *built_ins(RULES))
    yield from built_ins(
        {one.kind: one for one in (compressors.TopK, compressors.RandomK, compressors.Quantize)}
    )
    yield from ("### Needs", needs(), "### Protocols", *built_ins(PROTOCOLS))
    yield from ("### Optimizers", *built_ins(OPTIMIZERS))
    yield from ("### Defences", *built_ins(DEFENCES))
    yield from ("## Network", keys_of(network.NetworkSection))
    yield from forms(network.LinkOverride, network.BurstyLoss, network.BurstyDropout, network.Retries)
    yield "### Topologies"
    yield from forms(network.Plain, network.Lattice, *network.RandomTopology.__subclasses__())
    yield from forms(network.EdgeList, network.GraphFile)
    yield from (
        "### Underlay",
        "Every form of `network.underlay` has these:",
        keys_of(network.UnderlaySection),
    )
    yield from forms(network.CableList, network.Cable, without=[network.UnderlaySection])
    yield "In place of `cables`, it takes the keys of a list of `edges` or of a `file`, as a topology does."
    yield "### Measured values"
    yield from forms(
        network.MeasuredMatrix, network.EdgeAttribute, network.NodeAttribute, network.GreatCircle
    )
    yield "### Schedules"
    yield from forms(network.BConnected, network.Periodic, network.RandomMatching, network.OnePeerSchedule)
    yield from forms(network.TraceSchedule)
    yield from ("## Faults", "Every `kind` in `[[faults]]` has these:", keys_of(faults.FaultSection))
    yield from forms(*faults.KINDS, without=[faults.FaultSection])
    yield from ("### Attacks", *built_ins(ATTACKS), "## Record", keys_of(settings.RecordSection))
    yield from (
        "## Durations",
        "A duration is a number, or a table of one of these kinds:",
        *forms(*values.LAWS),
    )
    yield from ("## Other values", *forms(values.ByName, values.InlineMatrix, values.MatrixFile))
    yield from ("## Files", "These may stand beside any `file`:", keys_of(files.FileKeys))


def commands_page():
    group = typer.main.get_command(app)
    yield f"# Commands\n\n`swaynet COMMAND --help` says the same. {MADE}"
    yield prose(main.__doc__)
    for name, command in group.commands.items():
        yield f"## {name}"
        yield command.help
        lines = []
        for one in command.params:
            is_option = one.param_type_name == "option"
            value = "" if getattr(one, "is_flag", False) else one.metavar or one.name.upper()
            default = "" if one.default in (None, False, (), []) or one.required else f"`{one.default}`"
            spelled = f"{one.opts[0] * is_option} {value}".strip()
            lines.append([f"`{spelled}`", "needed" if one.required else default, one.help or ""])
        yield table(["argument", "default", "meaning"], lines)
        whole = command.get_help(typer.Context(command, terminal_width=110, max_content_width=110))
        if after_the_options := whole.partition("\nOptions:\n")[2].partition("\n\n")[2]:
            yield f"```text\n{after_the_options}\n```"


def call_of(name, function):
    """Returns a call as one writes it, without annotations."""
    parameters = [
        one.replace(annotation=one.empty)
        for one in inspect.signature(function).parameters.values()
        if one.name != "self"
    ]
    return f"`{name}{inspect.Signature(parameters)}`"


def members_of(prefix, kind, names):
    for name in names:
        member = inspect.getattr_static(kind, name)
        title = call_of(f"{prefix}.{name}", member) if inspect.isfunction(member) else f"`{prefix}.{name}`"
        yield f"**{title}**\n\n{prose(member.__doc__)}"


def title_of(name, value):
    """Returns a heading. A link could not tell `sw.Run` from `sw.run`."""
    return f"class {name}" if inspect.isclass(value) else name


def described(name, value):
    yield f"### {title_of(name, value)}"
    if value is sw.Simulation:
        yield from (call_of(name, value), prose(value.__doc__))
        for prefix, kind in HANDLES.items():
            yield from members_of(prefix, kind, [name for name in vars(kind) if not name.startswith("_")])
    elif inspect.isclass(value):
        yield prose(value.__doc__)
        if attributes := attribute_docstrings(value):
            yield table(["attribute", "meaning"], [[f"`{key}`", text] for key, text in attributes.items()])
        yield from members_of(value.__name__, value, MEMBERS.get(value, "").split())
    elif inspect.isfunction(value):
        yield from (call_of(name, value), prose(value.__doc__))
        result = value.__annotations__.get("return")
        if (
            inspect.isclass(result)
            and issubclass(result, Answer)
            and not issubclass(result, (sw.Run, sw.Sweep))
        ):
            yield prose(result.__doc__)
    else:
        yield "A size of a field in a [layout](#class-swlayout)."


def python_page():
    yield f"# Python\n\n`import swaynet as sw` gives every name below. {MADE}"
    yield (
        "A `scenario` is a `Scenario`, a TOML file, a preset's name or a dict. A `run` or a `sweep` is the "
        "object, or its folder. Print an answer to read it, or use its attributes."
    )
    named = {f"sw.{name}": getattr(sw, name) for name in sw.__all__}
    groups = {
        "Functions": {name: one for name, one in named.items() if inspect.isfunction(one)},
        "Classes": {
            name: one for name, one in named.items() if not (inspect.isfunction(one) or inspect.ismodule(one))
        },
        "Tables": {f"sw.analysis.{name}": getattr(sw.analysis, name) for name in sw.analysis.__all__},
        "Plots": {f"sw.plots.{name}": getattr(sw.plots, name) for name in sw.plots.__all__},
    }
    for title, group in groups.items():
        anchors = {
            name: title_of(name, one).replace(".", "").replace(" ", "-") for name, one in group.items()
        }
        yield f"**{title}:** " + ", ".join(f"[{name}](#{anchors[name].lower()})" for name in group)
    for title, group in groups.items():
        yield f"## {title}"
        for name, value in group.items():
            yield from described(name, value)


def results_page():
    yield f"# Results\n\nWhat a run and a sweep hold. [Stored formats](../formats.md) has their files. {MADE}"
    yield from ("## Summary", prose(Summary.__doc__), "## Metrics", prose(sw.Run.metrics.__doc__))
    yield table(["metric", "meaning"], [[f"`{name}`", metric.meaning] for name, metric in METRICS.items()])
    for name in ("agents", "agent_metrics", "points", "links", "pipes", "nodes", "changes", "events"):
        yield from (f"## {name.capitalize()}", prose(getattr(sw.Run, name).__doc__))
    yield from ("## A sweep's results", prose(sw.Sweep.results.__doc__))


def pages():
    """Returns each page's text by its path."""
    made = {"keys": keys_page, "commands": commands_page, "python": python_page, "results": results_page}
    return {
        Path(__file__).with_name(f"{name}.md"): "\n\n".join(filter(None, blocks())) + "\n"
        for name, blocks in made.items()
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
