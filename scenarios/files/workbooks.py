"""A sheet of an .xlsx workbook as rows of cells."""

import io
import itertools
import warnings
import zipfile
from datetime import timedelta
from typing import TYPE_CHECKING

from swaynet.primitives.errors import InputError, first_few
from swaynet.scenarios.files.delimited import COMMENT_LINE, Rows
from swaynet.scenarios.files.document import Document

if TYPE_CHECKING:
    from openpyxl.cell import ReadOnlyCell
    from openpyxl.worksheet.worksheet import Worksheet


def workbook_rows(document: Document) -> Rows:
    """Returns the rows of the chosen sheet, as text."""
    import openpyxl

    try:
        archive = zipfile.ZipFile(io.BytesIO(document.data))
        parts = archive.infolist()
        if not any(part.filename.startswith("xl/") for part in parts):
            raise document.error("this is a zip archive, which is not read. Give the file that is in it.")
        document.refuse_unpacked(sum(part.file_size for part in parts))
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(io.BytesIO(document.data), read_only=True, data_only=True)
            sheet = _chosen_sheet(document, book.worksheets)
            document.chosen["sheet"] = sheet.title
            sheet.reset_dimensions()  # some programs store a wrong size
            rows, empty = [], set[str]()
            for row in sheet.iter_rows():
                rows.append([_text(cell.value) for cell in row])
                empty.update(cell.coordinate for cell in row if _lacks_value(cell))
            if empty:
                _refuse_formulas(document, sheet.title, empty)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
        raise document.error(f"this workbook cannot be read ({error}). Save it again as .xlsx.") from None
    document.lines = [" ".join(cells) for cells in rows]
    numbered = itertools.islice(enumerate(rows, 1), document.source.skip, None)
    return Rows.of((line, cells) for line, cells in numbered if any(cells) and not _is_comment(cells))


def _lacks_value(cell: "ReadOnlyCell") -> bool:
    """Tells whether a cell has no stored value. A formula that gave an empty text has another type."""
    return cell.value is None and cell.data_type == "n" and hasattr(cell, "coordinate")


def _refuse_formulas(document: Document, title: str, coordinates: set[str]) -> None:
    import openpyxl

    sheet = openpyxl.load_workbook(io.BytesIO(document.data), read_only=True)[title]
    sheet.reset_dimensions()
    for cell in itertools.chain.from_iterable(sheet.iter_rows()):
        if cell.data_type == "f" and cell.coordinate in coordinates:
            raise document.error(
                f"cell {cell.coordinate} holds a formula without its value. "
                "Open the workbook in a spreadsheet program, and save it."
            )


def _chosen_sheet(document: Document, sheets: list["Worksheet"]) -> "Worksheet":
    wanted = document.source.sheet
    if wanted is None:
        found = [sheet for sheet in sheets if sheet.sheet_state == "visible" and _holds_table(sheet)]
        if len(found) > 1:
            titles = first_few(repr(sheet.title) for sheet in found)
            raise document.error(f"the sheets {titles} each hold a table. Name one with sheet beside file.")
        return (found or sheets)[0]
    for index, sheet in enumerate(sheets):
        if wanted == index or (isinstance(wanted, str) and wanted.casefold() == sheet.title.casefold()):
            return sheet
    titles = first_few((repr(sheet.title) for sheet in sheets), 12)
    raise document.error(f"there is no sheet {wanted!r}. Set sheet to one of {titles}, or an index from 0.")


def _holds_table(sheet: "Worksheet") -> bool:
    sheet.reset_dimensions()
    rows = ([_text(value) for value in values] for values in sheet.iter_rows(values_only=True))
    filled = (cells for cells in rows if any(cells) and not _is_comment(cells))
    return any(sum(map(bool, cells)) > 1 for cells in itertools.islice(filled, 100))


def _is_comment(cells: list[str]) -> bool:
    """Tells whether a row is a comment. A lone # beside other cells heads a column of row numbers."""
    return bool(COMMENT_LINE.match(f"{cells[0]}," if any(cells[1:]) else cells[0]))


def _text(value: object) -> str:
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return "" if value is None else str(value)
