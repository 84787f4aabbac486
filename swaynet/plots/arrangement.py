"""How a sweep's cells share a figure: a colour from one key, panels from others, and dashes from the rest."""

import math
import textwrap
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, Normalize
from matplotlib.lines import Line2D
from matplotlib.typing import ColorType

from swaynet.agents.rules.catalogue import RULES
from swaynet.comparison.selection import RIVAL_KEYS, RULE_KEY, Keys, Selection, find_key, find_keys, kind_of
from swaynet.comparison.sweep_names import ShortNames
from swaynet.plots.style import COLOURS, DASHES, MARKERS, SCALE, SIZE, axes, escaped, legend
from swaynet.primitives.errors import InputError

AUTO = "auto"
# After the shared palette come colours of Paul Tol's, which are as safe for the colour-blind.
_PALETTE = (*COLOURS, "#332288", "#882255", "#999933", "#44AA99", "#AA4499", "#117733", "#CC6677", "#663300")
_MOST_PANELS = 64
_MOST_PANELS_UNASKED = 20
_MOST_STYLES = 12
_MOST_LINES_OF_A_NOTE = 2
CellRow = Mapping[str, Any]


class Arrangement:
    """Gives each cell its panel, colour and dashes. `keys` are the varied keys that are not on an axis."""

    def __init__(
        self,
        chosen: Selection,
        names: ShortNames,
        keys: Sequence[str],
        ax: Axes | None,
        labels: tuple[str, str],
        colour: str | None,
        panels: Keys,
    ) -> None:
        self._chosen, self._names = chosen, names
        self._values = {key: chosen.results[key].unique(maintain_order=True).to_list() for key in keys}
        asked = [] if panels == AUTO else find_keys(panels, keys, "panels")
        free = [key for key in keys if key not in asked and len(self._values[key]) > 1]
        usual = chosen.rival if chosen.rival in free else next(iter(free), None)
        self._colour = find_key(colour, keys, "colour") if colour else usual
        free = [key for key in free if key != self._colour]
        self._panel_keys = self._automatic_panels(free) if panels == AUTO else asked
        self._style_keys = [key for key in free if key not in self._panel_keys]
        self._styles = self._combinations(self._style_keys)
        self._scale: ScalarMappable | None = None
        self._colours = self._choose_colours()
        self._host = axes(ax, *labels)
        self._figure = self._host.figure
        self.panels = self._make_panels(labels) if self._panel_keys else {(): self._host}

    def axes_of(self, cell: CellRow) -> Axes:
        return self.panels[tuple(cell[key] for key in self._panel_keys)]

    def style_of(self, cell: CellRow) -> dict[str, Any]:
        """Returns a cell's line. Unless a key needs them, dashes follow the colour, for grey prints."""
        colour, index = self._colours[cell[self._colour]] if self._colour else (COLOURS[0], 0)
        if self._style_keys:
            index = self._styles.index(tuple(cell[key] for key in self._style_keys))
        return {"color": colour, **_pattern(index)}

    def label_of(self, cell: CellRow) -> str:
        keys = [key for key in self._values if key not in self._panel_keys and cell[key] is not None]
        return escaped(", ".join(self._names.values[key][cell[key]] for key in keys) or "mean")

    def finish(self, shown: str, notes: Sequence[str], marked: bool, extra: Sequence[Artist] = ()) -> Axes:
        """Adds the legend, and returns the first panel. Its `caption` is `shown`, and what was left out."""
        first, figure = next(iter(self.panels.values())), self._figure
        handles, unclear = self._legend_entries(marked)
        titled = self._colour not in RIVAL_KEYS and not self._scale and not self._style_keys
        title = self._names.keys[self._colour] if self._colour and titled else None
        if self._scale is not None and self._colour is not None:
            figure.colorbar(
                self._scale, ax=list(self.panels.values()), label=escaped(self._names.keys[self._colour])
            )
        incomplete = [] if self._chosen.summary["status"] == "finished" else ["The sweep is incomplete."]
        sentences = [*incomplete, *self._chosen.remarks, *notes, *unclear, *self._chosen.warnings]
        note = self._names.shorten(" ".join(sentences))
        first.caption = f"{shown} {note}".strip()  # type: ignore[attr-defined]
        inches = figure.bbox.width / figure.dpi * (1 if self._panel_keys else first.get_position().width)
        lines = textwrap.wrap(note, int(17.5 * inches))
        text = "\n".join(escaped(line, 1000) for line in lines) if len(lines) <= _MOST_LINES_OF_A_NOTE else ""
        if not self._panel_keys:
            legend(first, [*handles, *extra], title)
            if text:
                below = ("axes fraction", first.xaxis.label)
                first.annotate(
                    text, (0, 0), (0, -5), below, "offset points", va="top", fontsize=7, color="0.35"
                )
            return first
        if entries := [*handles, *extra]:
            widths = sorted((len(str(entry.get_label())) + 7 for entry in entries), reverse=True)
            fitting = max(int((np.cumsum(widths) <= 13.5 * inches).sum()), 1)
            columns = math.ceil(len(entries) / math.ceil(len(entries) / fitting))
            figure.legend(
                handles=entries,
                loc="outside upper center",
                ncols=columns,
                frameon=False,
                fontsize=9,
                title=title and escaped(title),
                title_fontsize=9,
                columnspacing=1.4,
            )
        if text:
            figure.supxlabel(text, x=0.01, ha="left", fontsize=7, color="0.35")
        return first

    def _combinations(self, keys: list[str]) -> list[tuple[object, ...]]:
        return self._chosen.results.select(keys).unique(maintain_order=True).rows() if keys else [()]

    def _automatic_panels(self, free: list[str]) -> list[str]:
        own = self._chosen.arm_keys  # their panels would keep the arms apart
        free = [key for key in free if key not in own]
        while len(self._combinations(free)) > _MOST_PANELS_UNASKED:
            free = free[:-1]
        return free

    def _choose_colours(self) -> dict[Any, tuple[ColorType, int]]:
        """Returns each value's colour and pattern: those of the whole sweep, whatever is filtered out."""
        if self._colour is None:
            return {}
        column = self._chosen.all_values(self._colour)
        values = column.to_list()
        if self._colour == RULE_KEY:
            return dict(zip(values, _rule_colours([kind_of(value) for value in values]), strict=True))
        if len(values) <= len(COLOURS) or not column.dtype.is_numeric() or None in values:
            return {
                value: (_PALETTE[index % len(_PALETTE)], index + index // len(_PALETTE))
                for index, value in enumerate(values)
            }
        low, high = min(values), max(values)
        self._scale = ScalarMappable((LogNorm if 0 < 30 * low < high else Normalize)(low, high), SCALE)
        return {value: (tuple(self._scale.to_rgba(value)), 0) for value in values}

    def _legend_entries(self, marked: bool) -> tuple[list[Line2D], list[str]]:
        def entry(label: str, colour: ColorType, pattern: dict[str, Any]) -> Line2D:
            style = pattern if marked else pattern | {"marker": ""}
            return Line2D([], [], color=colour, label=escaped(label), **style)

        handles, unclear, key = [], [], self._colour
        if key is not None and self._scale is None:
            for value in self._values[key]:
                colour, index = self._colours[value]
                if self._style_keys:
                    handles.append(entry(self._title([key], (value,)), colour, {}))
                else:
                    handles.append(entry(self._names.values[key][value], colour, _pattern(index)))
            if len(handles) > 2 * len(_PALETTE):
                unclear.append(f"The {len(handles):,} values of {key} are too many to name: filter them.")
                handles = []
        if len(self._styles) > (_MOST_STYLES if marked else len(DASHES)):
            unclear.append(
                f"Lines of one colour differ in {' and '.join(self._style_keys)}: use panels, or filter."
            )
        elif self._style_keys:
            handles += [
                entry(self._title(self._style_keys, values), "0.3", _pattern(index))
                for index, values in enumerate(self._styles)
            ]
        return handles, unclear

    def _title(self, keys: list[str], values: tuple[object, ...]) -> str:
        title = ", ".join(
            ("" if key in RIVAL_KEYS else f"{self._names.keys[key]} = ") + self._names.values[key][value]
            for key, value in zip(keys, values, strict=True)
            if value is not None
        )
        return title or f"{' and '.join(self._names.keys[key] for key in keys)} not varied"

    def _make_panels(self, labels: tuple[str, str]) -> dict[tuple[object, ...], Axes]:
        """Puts panels in the place of the axes given. The last key runs across, and the others down."""
        *down, across = self._panel_keys
        cells = [(*row, value) for row in self._combinations(down) for value in self._values[across]]
        host, place = self._host, self._host.get_subplotspec()
        if len(cells) > _MOST_PANELS or place is None:
            raise InputError(
                f"`panels`: {len(cells):,} panels do not fit. Filter with `where`, or use fewer keys."
            )
        columns = len(self._values[across]) if down or len(cells) <= 4 else math.ceil(math.sqrt(len(cells)))
        rows, figure = math.ceil(len(cells) / columns), host.figure
        if figure.axes == [host] and np.allclose(np.divide(figure.bbox.size, figure.dpi), SIZE):
            figure.figure.set_size_inches(max(SIZE[0], 0.7 + 2.3 * columns), max(3.4, 1.3 + 1.9 * rows))
        grid, panels = place.subgridspec(rows, columns), dict[tuple[object, ...], Axes]()
        for index, cell in enumerate(cells):
            first, (row, column) = next(iter(panels.values()), None), divmod(index, columns)
            lowest = index + columns >= len(cells)
            panel = figure.add_subplot(grid[row, column], sharex=first, sharey=first)
            panels[cell] = axes(panel, labels[0] if lowest else "", "" if column else labels[1])
            panel.tick_params(labelbottom=lowest, labelleft=column == 0, labelsize=8.5, which="both")
            title = textwrap.wrap(self._title(self._panel_keys, cell), 34)
            panel.set_title("\n".join(map(escaped, title)), fontsize=9)
        figure.delaxes(host)
        return panels


def _pattern(index: int) -> dict[str, Any]:
    return {"linestyle": DASHES[index % len(DASHES)], "marker": MARKERS[index % len(MARKERS)]}


def _rule_colours(kinds: list[str]) -> list[tuple[str, int]]:
    """Returns each rule's colour, the same in every figure, and a pattern that tells its variants apart."""
    spare = range(min(len(RULES), len(_PALETTE) - 4), len(_PALETTE))
    places = [
        list(RULES).index(kind) if kind in RULES else spare[zlib.crc32(kind.encode()) % len(spare)]
        for kind in kinds
    ]
    return [
        (_PALETTE[place % len(_PALETTE)], place + places[:index].count(place))
        for index, place in enumerate(places)
    ]
