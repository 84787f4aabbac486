"""The plots by name, and saving them as files."""

import inspect
import os
from collections.abc import Callable
from pathlib import Path

from matplotlib.axes import Axes

from swaynet import plots
from swaynet.plots.style import FORMATS, figure_bytes, new_figure
from swaynet.plots.sweeps import SWEEP_PLOTS
from swaynet.primitives.arguments import as_path
from swaynet.primitives.errors import InputError, suggest
from swaynet.records.overwriting import MADE_BY, prepare_file
from swaynet.records.paths import write_atomically
from swaynet.records.run import Run, RunLike
from swaynet.records.sweep import Sweep, SweepLike, open_results

Plot = Callable[..., Axes]
RUN_PLOTS: dict[str, Plot] = {
    "convergence": plots.plot_convergence,
    "decisions": plots.plot_decisions,
    "graph": plots.plot_graph,
    "messages": plots.plot_messages,
    "staleness": plots.plot_staleness,
    "loss": plots.plot_loss,
    "accuracy": plots.plot_accuracy,
    "agents": plots.plot_agents,
    "classes": plots.plot_classes,
    "metric": plots.plot_metric,
    "risk": plots.plot_risk,
    "queues": plots.plot_queues,
    "pipes": plots.plot_pipes,
    "underlay": plots.plot_underlay,
    "causes": plots.plot_causes,
    "recovery": plots.plot_recovery,
}


def render(plot: Plot, results: object, form: str, /, **options: object) -> tuple[bytes, str]:
    """Returns the plot as a file's bytes, and its caption if it has one."""
    figure = new_figure()
    ax = plot(results, figure.subplots(), **options)
    return figure_bytes(figure, form), getattr(ax, "caption", "")


def _usual_kind(results: Run | Sweep) -> str:
    if isinstance(results, Sweep):
        return next(iter(SWEEP_PLOTS))
    summary = results.summary
    if "task" in summary:
        return "loss"
    return "accuracy" if summary.gap is None and summary.get("train_accuracy") is not None else "convergence"


def save_plot(
    source: RunLike | SweepLike,
    out: str | os.PathLike[str],
    kind: str | None = None,
    *,
    force: bool = False,
    **options: object,
) -> tuple[Path, str]:
    """Draws one plot of a run or a sweep into a file, and returns its path and the plot's caption."""
    results, path = open_results(source), as_path(out, "out")
    known = SWEEP_PLOTS if isinstance(results, Sweep) else RUN_PLOTS
    kind = kind or ("metric" if "metric" in options and "metric" in known else None)
    kind = (kind or _usual_kind(results)).casefold().replace("_", "-")
    if kind not in known:
        raise InputError(f"A {type(results).__name__.lower()} has no plot {kind!r}. {suggest(kind, known)}")
    form = path.suffix.removeprefix(".").casefold()
    if form not in FORMATS:
        raise InputError(
            f"`out`: the format of {path.name!r} is not known. End the name in .png, .svg or .pdf."
        )
    for name in options.keys() - inspect.signature(known[kind]).parameters.keys():
        raise InputError(f"`{name}`: the plot {kind!r} does not take it. Leave it out.")
    prepare_file(path, MADE_BY, force, results.sources)
    data, caption = render(known[kind], results, form, **options)
    write_atomically(path, data)
    return path, caption
