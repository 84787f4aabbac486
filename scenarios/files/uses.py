"""What a file is most likely for, where no scenario says."""

from swaynet.scenarios.files.document import Document
from swaynet.scenarios.files.edge_lists import has_dictionaries
from swaynet.scenarios.files.formats import PLAIN
from swaynet.scenarios.files.headers import BEGINS, RECEIVER, SENDER, TIME, named_column
from swaynet.scenarios.files.node_pairs import overlap
from swaynet.scenarios.files.numerals import CLOCK_OR_DATE, mostly_numbers
from swaynet.scenarios.files.sheet import read_sheet
from swaynet.scenarios.files.traces import state_column

_BY_FORMAT = {"parquet": "table", "libsvm": "table", "contacts": "trace", "one": "trace"}


def likely_use(document: Document) -> str:
    if document.format != PLAIN or has_dictionaries(document):
        return _BY_FORMAT.get(document.format, "graph")
    sheet = read_sheet(document)
    width, top, body = sheet.cells.width, sheet.cells[:3].rows(), sheet.cells[min(len(sheet) // 4, 3) :]
    if width < 3:
        return "graph"
    numeric = [mostly_numbers(cells[:200]) for cells in body]
    timed = any(named_column(row, word) is not None for row in top for word in (TIME, BEGINS))
    if width > 3 and not timed and -1 <= len(sheet) - width <= 2 and all(numeric[1:]):
        return "graph" if set(body[-1, 1:].row(0)) <= {"0", "1"} else "delays"
    if any(None not in (named_column(row, SENDER), named_column(row, RECEIVER)) for row in top):
        return "trace" if timed else "graph"
    columns = body.get_columns()
    if state_column(sheet) is not None and width <= 6:
        return "trace"
    if width > 6 or columns[-1].n_unique() == 2 < len(body) / 4:
        return "table"
    if columns[0].str.contains(CLOCK_OR_DATE).all() or overlap(*columns[1:3]) > overlap(*columns[:2]):
        return "trace"
    if overlap(*columns[:2]) < 0.3:
        return "table"
    return "trace" if timed or columns[2].str.contains(r"^1\d{9}$").all() else "graph"
