"""A table with only some of its file's rows."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from stacklab.core import Array
from stacklab.data.read.arrow import TypedReader
from stacklab.data.read.table import Arrow, ColumnReader, TableFile


@dataclass(frozen=True)
class _RowsReader:
    whole: ColumnReader
    rows: Array

    def read(self, columns: list[int], numbers: Collection[int]) -> list[Arrow]:
        return [values.take(self.rows) for values in self.whole.read(columns, numbers)]

    def batches(self, columns: list[int], numbers: Collection[int]) -> Iterator[list[Arrow]]:
        yield self.read(columns, numbers)

    def stored(self, column: int) -> Arrow:
        assert isinstance(self.whole, TypedReader)
        return self.whole.stored(column).take(self.rows)


def with_rows(table: TableFile, rows: Array) -> TableFile:
    """As if the file held only these. Messages still give their places in the whole file."""
    first = rows[: max(map(len, table.head.values()))]
    texts = _RowsReader(table.reader, first).read(list(table.positions.values()), ())
    head = {
        name: [cell.strip() for cell in cells.to_pylist()]
        for name, cells in zip(table.names, texts, strict=True)
    }
    info = replace(table.info, row_of=lambda row: int(rows[row]))
    reader = _RowsReader(table.reader, rows)
    return replace(table, info=info, n_rows=len(rows), head=head, reader=reader, notes=[])
