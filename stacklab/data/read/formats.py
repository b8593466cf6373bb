"""Opening a table in any format."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from stacklab.data.read.compression import DAMAGE, format_of, unpacked
from stacklab.data.read.csv import open_text
from stacklab.data.read.excel import export_sheet
from stacklab.data.read.table import TableFile
from stacklab.data.sources import Source
from stacklab.errors import InputError
from stacklab.recipe import Recipe


@contextmanager
def open_table(source: Source, recipe: Recipe, known: Collection[str] = ()) -> Iterator[TableFile]:
    """`known` are the training file's column names, when this is one of the files beside it."""
    with TemporaryDirectory(prefix="stacklab-") as scratch:
        try:
            table = _table(source, recipe, known, Path(scratch))
        except DAMAGE as error:
            reason = getattr(error, "strerror", None) or error
            raise InputError(f"{source} cannot be read: {reason}.") from None
        yield table


def _table(source: Source, recipe: Recipe, known: Collection[str], scratch: Path) -> TableFile:
    if source.path.is_dir():
        from stacklab.data.read.parquet_parts import joined

        path = joined(source.path, scratch / "joined.parquet")
    else:
        path = unpacked(source, scratch)
    with path.open("rb") as file:
        form = format_of(file.read(8))
    if form == "text":
        return open_text(path, source, recipe, known, scratch)
    if form == "parquet":
        from stacklab.data.read.parquet import (
            open_parquet,  # its import takes as long as a small load
        )

        return open_parquet(path, str(source), recipe)
    sheet = scratch / "sheet.csv"
    notes = export_sheet(path, str(source), recipe.sheet, sheet, binding=not known)
    as_written = recipe.model_copy(update={"sep": ",", "encoding": "utf-8"})
    table = open_text(sheet, source, as_written, known, scratch)
    return replace(table, notes=notes + table.notes, typed=True)
