"""In what the making of several runs differs: their settings, their files, their code and their scripts."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from swaynet.records.answers import TextTable
from swaynet.records.run import Run
from swaynet.scenarios.assignments import spell
from swaynet.scenarios.plain import flattened, storable

_WIDTH, _BEFORE, _DIGEST = 120, 30, 10


def differences(runs: Mapping[str, Run]) -> TextTable | str:
    """Returns a row for each, or else a sentence that says what was compared."""
    made = {label: _making_of(run) for label, run in runs.items() if not run.is_measured}
    measured = "A measured run has no settings to compare. " * (len(made) < len(runs))
    keys = dict.fromkeys(key for one in made.values() for key in one)
    cells = {key: [one.get(key, "–") for one in made.values()] for key in keys}
    rows = [[key, *_excerpts(texts)] for key, texts in cells.items() if len(set(texts)) > 1]
    if rows:
        return TextTable(measured.strip(), ["what", *made], rows, prose=True)
    if len(made) < 2:
        return measured.strip()
    unknown = any(run.summary.scripted or run.summary.processed for run in runs.values())
    doubt = " A script is known only by what it changed." * unknown
    return f"{measured}No setting and no input file differs.{doubt}"


def _making_of(run: Run) -> dict[str, str]:
    settings = storable(run.scenario.to_dict())
    inputs = settings.pop("inputs", {})
    values = flattened(settings)
    found = {key: spell(value) for key, value in values.items()}
    files = {key: value for key, value in values.items() if isinstance(value, str) and value in inputs}
    found |= {f"the content of {key}": f"SHA-256 {inputs[path][:_DIGEST]}" for key, path in files.items()}
    for path in inputs.keys() - files.values():  # such as one in a row of faults
        found[f"the content of {Path(path).name}"] = f"SHA-256 {inputs[path][:_DIGEST]}"
    if digest := run.summary.get("code_digest"):
        found["your own code"] = f"digest {digest[:_DIGEST]}"
    if run.changes is not None and len(run.changes):
        calls = run.changes.select("time", "call", "arguments").rows()
        found["a script's changes"] = "; ".join(f"{call} {given} at {time!r}" for time, call, given in calls)
    return found | {"swaynet": run.summary.versions["swaynet"]}


def _excerpts(texts: Sequence[str]) -> list[str]:
    """Shortens long texts to the place at which each first differs from another."""
    excerpts = []
    for text in texts:
        shared = max(_alike_for(text, other) for other in texts if other != text)
        start = max(shared - _BEFORE, 0) if len(text) > _WIDTH else 0
        excerpts.append("…" * bool(start) + text[start : start + _WIDTH] + "…" * (start + _WIDTH < len(text)))
    return excerpts


def _alike_for(one: str, other: str) -> int:
    unlike = (place for place, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1])
    return next(unlike, min(len(one), len(other)))
