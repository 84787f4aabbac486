"""A table as LaTeX that pdfLaTeX typesets without further packages, within the width of an article."""

import re
import textwrap
import unicodedata
from dataclasses import dataclass

from swaynet.primitives.wording import on_one_line
from swaynet.records.overwriting import MADE_BY

_ROWS_ON_A_PAGE = 42
# In letters of the small font. An article's text is 345 points wide.
_POINTS_A_LETTER, _PAGE_WIDTH, _GAP, _LABELS_WIDTH, _HEADER_WIDTH = 4.8, 80, 2, 36, 11
_NUMBER = re.compile(r"(?<![\w.])(-?\d[\d,]*(?:\.\d+)?)(?:e\+?(-?)0*(\d+))?(?<!,)(?![\w.])")
_GREEK = "αβγδζηθικλμνξπρστυχψωΓΔΘΛΞΠΣΥΦΨΩ"
_MATH = (
    {letter: unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda") for letter in _GREEK}
    | dict(zip("εϵςφϕµ", ("varepsilon", "epsilon", "varsigma", "varphi", "phi", "mu"), strict=True))
    | dict(zip("±≤≥≠≈×÷·", ("pm", "le", "ge", "ne", "approx", "times", "div", "cdot"), strict=True))
    | dict(zip("∞→←∇∂√‖", ("infty", "to", "gets", "nabla", "partial", "surd", "|"), strict=True))
)
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)
_SPELLINGS = (
    {letter: f"\\{letter}" for letter in "&%$#_{}"}
    | {letter: f"{{{letter}}}" for letter in "[]*-`'"}  # which would join what stands before them
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": "$<$", ">": "$>$", '"': r"\texttt{\char34}", "…": r"\dots{}", "–": "--", "—": "---", "−": "$-$"}
    | {"†": r"$^\dagger$", "°": r"$^\circ$", "²": "$^2$", "³": "$^3$", "’": "{'}", "“": "``", "”": "{''}"}
    | {letter: letter for letter in "ßæÆœŒøØłŁ"}
    | {letter: f"$\\{name.title() if letter.isupper() else name}$" for letter, name in _MATH.items()}
)


@dataclass
class GroupedTable:
    """A table as text. Rows come in groups that differ only in their last key."""

    caption: str
    header: list[str]
    rows: list[list[str]]
    labels: int  # how many columns name the cell
    first_metric: int
    group_starts: set[int]
    bold: set[tuple[int, int]]  # row and column


def latex_table(table: GroupedTable) -> str:
    """Returns the table as LaTeX. Columns that do not fit continue below, with the labels again."""
    widths = _widths(table)
    room = _PAGE_WIDTH - sum(widths[: table.labels]) - _GAP * (table.labels - 1)
    parts: list[list[int]] = [[]]
    for column in range(table.labels, len(widths)):
        if parts[-1] and sum(widths[k] + _GAP for k in (*parts[-1], column)) > room:
            parts.append([])
        parts[-1].append(column)
    height = sum(
        max(_lines(cells[k], widths[k]) for k in range(table.labels)) if table.labels else 1
        for cells in table.rows
    )
    is_long = height > _ROWS_ON_A_PAGE
    captions = [table.caption.replace(">=", " ≥ ").replace("<=", " ≤ "), *["Continued."] * (len(parts) - 1)]
    lines = [rf"\providecommand{{\{name}rule}}{{\hline}}" for name in ("top", "mid", "bottom")]
    lines.append(r"\small\setlength{\tabcolsep}{4pt}")
    for part, words in zip(parts, captions, strict=True):
        sides, head, body = _tabular(table, part, widths)
        caption = rf"\caption{{{_text(words)}}}"
        if is_long:
            lines += [rf"\begin{{longtable}}{{{sides}}}", caption + r" \\", *head, r"\endfirsthead"]
            lines += [*head, r"\endhead", *body, r"\end{longtable}"]
        elif part is parts[0] or len(parts) * (height + 4) > _ROWS_ON_A_PAGE:
            lines += [r"\begin{table}", r"\centering\small", caption, r"\medskip"]
            lines += [rf"\begin{{tabular}}{{{sides}}}", *head, *body, r"\end{tabular}", r"\end{table}"]
        else:  # there is room for it in the same float
            lines[-1:-1] = [r"\par\medskip", rf"\begin{{tabular}}{{{sides}}}", *head, *body, r"\end{tabular}"]
    needs = "needs the package longtable, and " if is_long else ""
    return "\n".join([f"% {MADE_BY}. It {needs}looks best with the package booktabs.", "{", *lines, "}", ""])


def _widths(table: GroupedTable) -> list[int]:
    """Returns each column's width in letters. Headers wrap, and so do labels that leave too little room."""
    widths = []
    for column, name in enumerate(table.header):
        cells = [cells[column] for cells in table.rows]
        longest = max(map(_length, [*cells, *_wrapped(name)]), default=0)
        if column >= table.first_metric:  # means and intervals line up apart, and intervals are smaller
            means, intervals = zip(*map(_mean_and_interval, cells or [""]), strict=True)
            numbers = 1.1 * max(map(_length, means)) + 0.85 * max(map(_length, intervals)) + 1
            longest = max(round(numbers), *map(_length, _wrapped(name)))
        widths.append(longest)
    while (
        sum(widths[: table.labels]) + _GAP * table.labels > _LABELS_WIDTH
        and max(widths[: table.labels]) > _HEADER_WIDTH
    ):
        widths[widths.index(max(widths[: table.labels]))] -= 1
    return widths


def _tabular(table: GroupedTable, part: list[int], widths: list[int]) -> tuple[str, list[str], list[str]]:
    """Returns the alignment, the head and the body of the labels and the columns in `part`."""
    sides, names = "", []
    for column in (*range(table.labels), *part):
        name = r" \\ ".join(map(_text, _wrapped(table.header[column])))
        if column < table.labels:
            sides += "l"
            names.append(rf"\shortstack[l]{{\strut {name}}}")
        elif column < table.first_metric:
            sides += "r"
            names.append(rf"\shortstack[r]{{\strut {name}}}")
        else:
            sides += "r@{~}l"
            names.append(rf"\multicolumn{{2}}{{c}}{{\shortstack{{\strut {name}}}}}")
    body = []
    for row, cells in enumerate(table.rows):
        texts = [_label(cells[column], widths[column]) for column in range(table.labels)]
        if row in table.group_starts and row > 0:
            body.append(r"\midrule")
        elif table.group_starts and row > 0:
            texts[:-1] = [""] * (table.labels - 1)
        for column in part:
            is_bold = (row, column) in table.bold
            texts.append(
                _mean(cells[column], is_bold) if column >= table.first_metric else _numbers(cells[column])
            )
        body.append(" & ".join(texts) + r" \\")
    return (
        f"@{{}}{sides}@{{}}",
        [r"\toprule", " & ".join(names) + r" \\", r"\midrule"],
        [*body, r"\bottomrule"],
    )


def _wrapped(name: str) -> list[str]:
    return textwrap.wrap(name, _HEADER_WIDTH) or [""]


def _length(text: str) -> int:
    """Returns about how many average letters the text is wide."""
    wide = sum(letter.isupper() or letter in "mw%±" for letter in text)
    spelled_out = sum(_letter(letter).startswith("{U+") for letter in text)
    powers = sum(bool(match[3]) for match in _NUMBER.finditer(text))
    return len(text) + (wide + 1) // 2 + 7 * spelled_out + 2 * powers


def _lines(text: str, width: int) -> int:
    return -(-_length(text) // width) or 1


def _label(text: str, width: int) -> str:
    if _length(text) <= width:
        return _text(text)
    # A word that is too long for a line may break anywhere.
    words = [
        r"\allowbreak{}".join(map(_text, word)) if _length(word) > width else _text(word)
        for word in text.split()
    ]
    return rf"\parbox[t]{{{_POINTS_A_LETTER * width:.0f}pt}}{{\raggedright {' '.join(words)}\strut}}"


def _text(text: str) -> str:
    spelled = "".join(map(_letter, unicodedata.normalize("NFC", on_one_line(text))))
    return re.sub(r"(?<=\w)\{-\}(?=\w)", "-", spelled)


def _letter(letter: str) -> str:
    """Returns a letter as LaTeX spells it. One that its standard fonts lack is given by its code."""
    if letter in _SPELLINGS or letter.isascii():
        return _SPELLINGS.get(letter, letter)
    base, *marks = list(unicodedata.normalize("NFKD", letter))
    if base.isascii() and base.isalnum() and len(marks) < 2 and set(marks) <= _ACCENTS.keys():
        return f"\\{_ACCENTS[marks[0]]}{{{base}}}" if marks else base
    return f"{{U+{ord(letter):04X} }}"


def _mean_and_interval(text: str) -> tuple[str, str]:
    mean, *interval = re.split(r" (?=[±\[])", text, maxsplit=1)
    return mean, "".join(interval)


def _mean(text: str, bold: bool) -> str:
    """Returns the mean and its interval in a column each, so that the means line up."""
    mean, interval = map(_numbers, _mean_and_interval(text))
    mean = rf"{{\bfseries\boldmath {mean}}}" if bold else mean
    return rf"{mean} & {{\scriptsize {interval}}}" if interval else f"{mean} & "


def _numbers(text: str) -> str:
    """Returns the text with its numbers set as mathematics."""
    pieces, done = [], 0
    for match in _NUMBER.finditer(text):
        power = rf"{{\times}}10^{{{match[2]}{match[3]}}}" if match[3] else ""
        pieces += [_text(text[done : match.start()]), f"${match[1].replace(',', '{,}')}{power}$"]
        done = match.end()
    # These cells never start a row, where a bracket would be read as an option.
    return re.sub(r"\{([][])\}", r"\1", "".join([*pieces, _text(text[done:])]))
