"""A sheet of an .xlsx workbook as rows of cells."""

import io
import itertools
import warnings
import zipfile
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from swaynet.primitives.errors import InputError, first_few
from swaynet.scenarios.files.delimited import COMMENT, Rows
from swaynet.scenarios.files.document import Document


def workbook_rows(document: Document) -> Rows:
    import openpyxl

    try:
        parts = zipfile.ZipFile(io.BytesIO(document.data)).infolist()
        if not any(part.filename.startswith("xl/") for part in parts):
            raise document.error("this is a zip archive, which is not read. Give the file that is in it.")
        document.refuse_unpacked(sum(part.file_size for part in parts))
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(io.BytesIO(document.data), read_only=True, data_only=True)
            sheet = _chosen_sheet(document, book.worksheets)
            document.chosen["sheet"] = sheet.title
            return Rows.of(_rows(sheet, document.source.skip or 0))
    except (InputError, MemoryError):
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
        raise document.error(f"this workbook cannot be read ({error}). Save it again as .xlsx.") from None


def _chosen_sheet(document: Document, sheets: list[Any]) -> Any:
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


def _holds_table(sheet: Any) -> bool:
    return any(sum(map(bool, cells)) > 1 for _, cells in itertools.islice(_rows(sheet, 0), 100))


def _rows(sheet: Any, skip: int) -> Iterator[tuple[int, list[str]]]:
    sheet.reset_dimensions()  # some programs store a wrong size
    for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = [_text(value) for value in values]
        if line > skip and any(cells) and not COMMENT.match(cells[0] + "," * any(cells[1:])):
            yield line, cells


def _text(value: Any) -> str:
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return "" if value is None else str(value)
