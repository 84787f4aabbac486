"""The look that all plots share. Nothing here changes Matplotlib's global settings."""

import io
import textwrap
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import AutoLocator
from numpy.typing import ArrayLike

from swaynet.primitives.units import unit_for
from swaynet.primitives.wording import cut_to, on_one_line
from swaynet.records.overwriting import MADE_BY
from swaynet.records.run import Run

# Okabe and Ito's palette, which the common kinds of colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
BLUE, RED = COLOURS[:2]
# Viridis without its palest end, which thin lines on white would lose.
SCALE = ListedColormap(colormaps["viridis"](np.linspace(0, 0.85, 200)))
DASHES = ("-", "--", "-.", ":")
MARKERS = "osD^v<>p"
SIZE = (6.4, 4.0)
_MAKER_FIELD = {"png": "Software", "svg": "Creator", "pdf": "Creator"}
FORMATS = tuple(_MAKER_FIELD)
_LARGEST = 1e100  # log axes overflow near the largest float


class _TimeTicks(AutoLocator):
    """Ticks at round numbers of the unit that suits the span in view."""

    def tick_values(self, vmin: float, vmax: float) -> Any:
        size = unit_for(vmax - vmin)[1]
        return np.array(super().tick_values(vmin / size, vmax / size)) * size

    def label(self, time: float, _: object) -> str:
        name, size = unit_for(float(np.ptp(self.axis.get_view_interval())) if self.axis else time)
        return f"{time / size:,.8g} {name.removesuffix('s') if (name, time) == ('days', size) else name}"


def axes(ax: Axes | None, x: str, y: str, run: Run | None = None) -> Axes:
    """Labels the axes. One of time gets units, if the `run` has them."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=SIZE, layout="constrained")[1]
    ax.set(xlabel=escaped(x), ylabel=escaped(y))
    if run is not None and x.startswith("time") and run.settings.time_unit:
        time_ticks(ax)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def time_ticks(ax: Axes) -> None:
    """Gives an x axis in seconds ticks with units."""
    ax.xaxis.set_major_locator(ticks := _TimeTicks())
    ax.xaxis.set_major_formatter(ticks.label)


def escaped(text: object, width: int = 60) -> str:
    """Returns text that Matplotlib shows as it is. It takes $…$ for mathematics, and hides a leading _."""
    shown = cut_to(on_one_line(str(text)), width)
    return (" " if shown.startswith("_") else "") + shown.replace("$", r"\$")


def positive(values: ArrayLike) -> np.ndarray:
    """Returns the values for a log axis, with NaN, which leaves a gap, in place of what it cannot show."""
    array = np.array(values, float)
    return np.where((array > 0) & (array < _LARGEST), array, np.nan)


def log_axes(ax: Axes, x: bool = True, y: bool = True) -> None:
    """Makes the axes logarithmic, once the data is drawn. One with nothing above 0 stays linear."""
    for wanted, least, set_scale in (
        (x, ax.dataLim.minposx, ax.set_xscale),
        (y, ax.dataLim.minposy, ax.set_yscale),
    ):
        if wanted and np.isfinite(least):
            set_scale("log")
    ax.grid(True, color="0.92", linewidth=0.6)
    ax.set_axisbelow(True)


def line_style(index: int) -> dict[str, Any]:
    """Returns the colour and dashes of a line. Both differ, so that lines can be told apart in grey."""
    return {
        "color": COLOURS[index % len(COLOURS)],
        "linestyle": DASHES[(index + index // len(COLOURS)) % len(DASHES)],
    }


def legend(ax: Axes, handles: Sequence[Artist] | None = None, title: str | None = None) -> None:
    """Puts the legend above the axes, where it hides nothing."""
    handles = ax.get_legend_handles_labels()[0] if handles is None else handles
    if handles:
        longest = max(len(str(handle.get_label())) for handle in handles)
        room = 13 * ax.get_position().width * ax.figure.bbox.width / ax.figure.dpi
        columns = min(max(int(room * 1.25) // (longest + 7), 1), len(handles), 6)
        ax.legend(
            handles=handles,
            loc="lower left",
            bbox_to_anchor=(0, 1),
            ncols=columns,
            frameon=False,
            fontsize=8.5,
            title=title and escaped(title),
            title_fontsize=8.5,
            alignment="left",
            columnspacing=1.4,
        )


def remark(ax: Axes, text: str) -> None:
    ax.text(0.5, 0.5, textwrap.fill(text, 45), transform=ax.transAxes, ha="center", va="center", color="0.35")


def new_figure(size: tuple[float, float] = SIZE) -> Figure:
    """Returns a figure that pyplot does not know, so it needs no screen and is freed like any object."""
    return Figure(figsize=size, layout="constrained")


def figure_bytes(figure: Figure, form: str = "png") -> bytes:
    stream = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a name in a script that the font lacks
        figure.savefig(stream, format=form, dpi=160, metadata={_MAKER_FIELD[form]: MADE_BY})
    return stream.getvalue()
