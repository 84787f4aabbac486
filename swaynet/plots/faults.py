"""Marks and labels a run's faults on a plot over its course."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from swaynet.plots.style import escaped
from swaynet.records.run import Run
from swaynet.tables.timeline import FaultSpans, fault_spells

_SHADES = ("#555555", "#B8860B", "#7B5EA7", "#2E8B8B", "#A0522D", "#6B8E23", "#C71585", "#4169E1")
_MOST_LABELLED = 4
_STRIP = 0.018  # of the axes' height


def mark_faults(
    ax: Axes, run: Run, against: str = "time", between: tuple[float, float] = (0, math.inf)
) -> None:
    """Shades each fault, with an entry in the legend and a strip at the top for where shades overlap.

    Call it once the data is drawn and the axes are scaled. `against` is the metric on the x axis.
    """
    spells = [
        spell
        for spell in fault_spells(run)
        if ((spell.spans[:, 0] <= between[1]) & (spell.spans[:, 1] >= between[0])).any()
    ]
    if not spells:
        return
    limits, metrics = ax.get_xlim(), run.metrics
    shown = spells if len(spells) <= _MOST_LABELLED else _by_kind(spells)
    for place, spell in enumerate(shown):
        spans = (
            spell.spans if against == "time" else np.interp(spell.spans, metrics["time"], metrics[against])
        )
        bars = [(start, end - start) for start, end in spans.tolist()]
        style: dict[str, Any] = {
            "transform": ax.get_xaxis_transform(),
            "color": _SHADES[place % len(_SHADES)],
        }
        width = 1.0 if len(bars) < 20 else 0.0  # an outline keeps a short spell in sight
        ax.broken_barh(bars, (0, 1), alpha=0.13, linewidth=width, zorder=0, **style)
        label = escaped(spell.title.removeprefix("the "), 48)
        ax.broken_barh(bars, (1 - (place + 1) * _STRIP, _STRIP), linewidth=width + 0.2, label=label, **style)
    scale = ax.yaxis.get_transform()
    bottom, top = scale.transform(np.array(ax.get_ylim()))
    ax.set_ylim(*scale.inverted().transform(np.array([bottom, top + (top - bottom) * len(shown) * _STRIP])))
    if ax.lines:
        ax.set_xlim(limits)


def _by_kind(spells: list[FaultSpans]) -> list[FaultSpans]:
    merged = []
    for kind in dict.fromkeys(spell.kind for spell in spells):
        alike = [spell for spell in spells if spell.kind == kind]
        title = alike[0].title if len(alike) == 1 else f"{len(alike):,} {kind} faults"
        merged.append(FaultSpans(kind, kind, title, np.concatenate([spell.spans for spell in alike])))
    return merged
