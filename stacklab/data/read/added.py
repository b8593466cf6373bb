"""A table with more columns than its file, such as those of a labels file or of a side table."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace

import pyarrow.compute as pc

from stacklab.data.read.arrow import TypedReader, table_in_memory
from stacklab.data.read.table import Arrow, ColumnReader, TableFile


@dataclass(frozen=True)
class _JoinedReader:
    """The positions from `width` on are those of `added`."""

    own: ColumnReader
    width: int
    added: TableFile
    decimal: str | None

    def read(self, columns: list[int], numbers: Collection[int]) -> list[Arrow]:
        own = [column for column in columns if column < self.width]
        read = self.own.read(own, {*own} & {*numbers}) if own else []
        arrays = dict(zip(own, read, strict=True)) | self._read_added(columns, numbers)
        return [arrays[column] for column in columns]

    def batches(self, columns: list[int], numbers: Collection[int]) -> Iterator[list[Arrow]]:
        added, start = self._read_added(columns, numbers), 0
        if not (own := [column for column in columns if column < self.width]):
            yield [added[column] for column in columns]
            return
        for batch in self.own.batches(own, {*own} & {*numbers}):
            size, arrays = len(batch[0]), dict(zip(own, batch, strict=True))
            yield [arrays[c] if c in arrays else added[c].slice(start, size) for c in columns]
            start += size

    def stored(self, column: int) -> Arrow:
        reader = self.own if column < self.width else self.added.reader
        assert isinstance(reader, TypedReader)
        return reader.stored(column if column < self.width else column - self.width)

    def _read_added(self, columns: list[int], numbers: Collection[int]) -> dict[int, Arrow]:
        arrays = {}
        for name, position in self.added.positions.items():
            if (column := self.width + position) in columns:
                [values] = self.added.reader.read([position], [position] * (column in numbers))
                if column not in numbers and name in self.added.numeric and self.decimal == ",":
                    values = pc.replace_substring(values, ".", ",")
                arrays[column] = values
        return arrays


def with_columns(table: TableFile, columns: Arrow) -> TableFile:
    """As if the file also held this Arrow table, whose columns replace those of the same name."""
    added, width = table_in_memory(columns, str(table)), len(table.header)
    assert added.n_rows == table.n_rows
    table = without_columns(table, added.names)
    reader = _JoinedReader(table.reader, width, added, table.info.decimal)
    n_first = max(map(len, table.head.values()), default=added.n_rows)
    positions = {name: width + position for name, position in added.positions.items()}
    first = replace(reader, added=table_in_memory(columns[:n_first], str(table)))
    texts = first.read(list(positions.values()), ())
    head = {name: text.to_pylist() for name, text in zip(positions, texts, strict=True)}
    return replace(
        table,
        header=[*table.header, *added.header],
        positions=table.positions | positions,
        head={**table.head, **head},
        numeric=table.numeric | added.numeric,
        reader=reader,
        categorical=table.categorical | added.categorical,
        types={**table.types, **added.types} if table.types else {},
        added=table.added.union(added.names),
    )


def without_columns(table: TableFile, names: Iterable[str]) -> TableFile:
    """As if the file lacked them."""
    gone = frozenset(names)
    hidden = {position for name, position in table.positions.items() if name in gone}
    return replace(
        table,
        header=["" if position in hidden else name for position, name in enumerate(table.header)],
        positions={name: at for name, at in table.positions.items() if name not in gone},
        head={name: cells for name, cells in table.head.items() if name not in gone},
        numeric=table.numeric - gone,
        binary=table.binary - gone,
        types={name: dtype for name, dtype in table.types.items() if name not in gone},
        categorical=table.categorical - gone,
    )
