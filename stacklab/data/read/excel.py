"""Spreadsheets. A sheet is written out as CSV, so that it meets the same rules as any table."""

import csv
import warnings
import zipfile
from pathlib import Path
from typing import Any

from stacklab.data.names import quote, quote_list
from stacklab.data.read.limits import check_limit
from stacklab.errors import InputError, suggestion


def export_sheet(
    path: Path, name: str, sheet: str | None, out: Path, *, is_train: bool
) -> list[str]:
    """Write `sheet`, or else the fullest visible one, to `out`, and return the notes.

    Only the training file must have `sheet`. The other files may name theirs differently.
    """
    try:
        from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum
    except ImportError:
        raise InputError(
            f"{name} is a spreadsheet. Save it as CSV, or run: pip install 'stacklab[excel]'"
        ) from None
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
        check_limit("bytes of unpacked workbook", size, name)
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            worksheets = [s for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
            titles = [each.name for each in worksheets]
            visible = [each.name for each in worksheets if each.visible == SheetVisibleEnum.Visible]
            requested = [
                title for title in titles if sheet and title.casefold() == sheet.casefold()
            ]
            if sheet and is_train and not requested:
                raise InputError(f"{name} has no sheet {quote(sheet)}. {suggestion(sheet, titles)}")
            # From 0.12 it warns that it will stop loading merged cells, which nothing here reads.
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                sheets = [book.get_sheet_by_name(title) for title in requested or visible]
            if not (sheets := [each for each in sheets if each.height]):
                hidden = [] if requested else [title for title in titles if title not in visible]
                hint = f" To read the hidden {quote_list(hidden)}, pass --sheet." if hidden else ""
                raise InputError(f"{name} is empty.{hint}")
            chosen = max(sheets, key=_filled_cells) if len(sheets) > 1 else sheets[0]
            rows = chosen.to_python(skip_empty_area=False)
    except CalamineError as error:
        raise InputError(f"{name} cannot be read as a spreadsheet: {quote(error)}.") from None
    with out.open("w", encoding="utf-8", newline="") as text:
        csv.writer(text).writerows(map(_to_string, row) for row in rows)
    others = quote_list(each.name for each in sheets if each is not chosen)
    note = f"{name}: the sheet {quote(chosen.name)} is read, not {others} (--sheet)."
    return [note] if others else []


def _filled_cells(sheet: Any) -> int:
    return sum(len(row) - row.count("") for row in sheet.iter_rows())


def _to_string(cell: object) -> str:
    """A spreadsheet keeps the id 7 as 7.0."""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
