"""Opening a table in any format."""

from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from stacklab.data.read.compression import READ_ERRORS, decompress, format_of
from stacklab.data.read.csv import open_csv
from stacklab.data.read.excel import export_sheet
from stacklab.data.read.table import TableFile
from stacklab.data.sources import Source
from stacklab.errors import InputError
from stacklab.recipe import Recipe


@contextmanager
def open_table(
    source: Source, recipe: Recipe, train_names: Collection[str] = ()
) -> Iterator[TableFile]:
    """`train_names` are the training file's columns. Leave them out to open that file itself."""
    with TemporaryDirectory(prefix="stacklab-") as scratch:
        try:
            table = _open(source, recipe, train_names, Path(scratch))
        except READ_ERRORS as error:
            reason = getattr(error, "strerror", None) or error
            raise InputError(f"{source} cannot be read: {reason}.") from None
        yield table


def open_other_table(
    source: Source, recipe: Recipe, train_names: Collection[str]
) -> AbstractContextManager[TableFile]:
    """A sample, labels or a side table, which the training file's --header-row need not fit."""
    return open_table(source, recipe.model_copy(update={"header_row": None}), train_names)


def _open(source: Source, recipe: Recipe, train_names: Collection[str], scratch: Path) -> TableFile:
    if source.path.is_dir():
        path, file_format = source.path, "parquet"
    else:
        path = decompress(source, scratch)
        with path.open("rb") as file:
            file_format = format_of(file.read(8))
    if file_format == "text":
        return open_csv(path, source, recipe, train_names, scratch)
    if file_format == "parquet":
        from stacklab.data.read import parquet  # its import takes as long as loading a small CSV

        if path.is_dir():
            path = parquet.join_parts(path, scratch / "joined.parquet")
        return parquet.open_parquet(path, str(source), recipe)
    sheet = scratch / "sheet.csv"
    notes = export_sheet(path, str(source), recipe.sheet, sheet, is_train=not train_names)
    csv_options = recipe.model_copy(update={"sep": ",", "encoding": "utf-8"})
    table = open_csv(sheet, source, csv_options, train_names, scratch)
    return replace(table, notes=notes + table.notes, typed=True)
