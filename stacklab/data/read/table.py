"""An open table of any format, whose columns are still unparsed: text, or else floats."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stacklab.core import Array
from stacklab.data.names import quote
from stacklab.data.read.limits import check_limit
from stacklab.errors import InputError

Arrow = Any  # pyarrow has no type hints


@dataclass(frozen=True)
class FileInfo:
    """A file's name, and how it writes numbers and dates."""

    name: str
    line_of: Callable[[int], int] | None = None  # from data row to line, in a text file
    decimal: str | None = None
    date_order: str | None = None
    ticks: Mapping[str, int] = field(default_factory=dict)  # per second, of each duration column
    row_of: Callable[[int], int] | None = None  # from a table's row to that of a file joined to it


@dataclass(frozen=True)
class RawColumn:
    """Arrow strings, with "" for an empty cell; or floats, if the file has only numbers there."""

    name: str
    values: Arrow
    file: FileInfo
    rows: Array  # each value's data row in the file, from 0

    @property
    def is_text(self) -> bool:
        return not pa.types.is_floating(self.values.type)

    def locate(self, index: int) -> str:
        row = int(self.rows[index])
        row = self.file.row_of(row) if self.file.row_of else row
        line = f" (line {self.file.line_of(row):,})" if self.file.line_of else ""
        return f"{self.file.name}, row {row + 1:,}{line}, column {quote(self.name)}"

    def quoted(self, index: int) -> str:
        return quote(self.values[int(index)].as_py())

    def describe_first(self, mask: Array) -> str:
        """The start of a message: where the first marked cell is, and its value."""
        index = int(mask.argmax())
        value = self.quoted(index)
        return f"{self.locate(index)}: {'a blank cell' if value == quote('') else value}"

    def reject(self, mask: Array, problem: str) -> None:
        """If any cell is marked, raise an error that names the first and goes on with `problem`."""
        if mask.any():
            raise InputError(f"{self.describe_first(mask)} {problem}")

    def filter(self, keep: Array) -> "RawColumn":
        return replace(self, values=self.values.filter(keep), rows=self.rows[keep])

    def strings(self) -> Arrow:
        """In one chunk, and of one Arrow type whatever the file's format."""
        return self.values.cast(pa.large_string()).combine_chunks()

    def distinct(self) -> tuple[Arrow, Array]:
        """The distinct strings, and for each row the index of its string."""
        encoded = self.strings().dictionary_encode()
        return encoded.dictionary, encoded.indices.to_numpy()

    def to_numpy(self) -> Array:
        return np.asarray(self.values.to_numpy(), dtype=object)


RawColumns = dict[str, RawColumn]


def filter_rows(columns: RawColumns, keep: Array) -> RawColumns:
    if keep.all():
        return columns
    return {name: column.filter(keep) for name, column in columns.items()}


class ColumnReader(Protocol):
    """Reads columns by position: those in `numbers` as floats if it can, the others as text."""

    def read(self, columns: list[int], numbers: Collection[int]) -> list[Arrow]: ...

    def batches(self, columns: list[int], numbers: Collection[int]) -> Iterator[list[Arrow]]: ...


@dataclass(frozen=True)
class TableFile:
    """An open file of which only the first rows have been read."""

    info: FileInfo
    header: list[str]  # as written
    positions: dict[str, int]  # of the usable columns, by their unique names
    n_rows: int
    head: Mapping[str, list[str]]  # the first rows of each column
    numeric: frozenset[str]  # the columns whose first rows the reader itself can read as floats
    reader: ColumnReader
    sep: str = ","
    notes: list[str] = field(default_factory=list)
    typed: bool = False  # the format stores numbers as numbers, so the decimal mark is certain
    binary: frozenset[str] = frozenset()  # UUIDs and bytes, which are features only on request
    types: Mapping[str, Arrow] = field(default_factory=dict)  # if the format stores them
    categorical: frozenset[str] = frozenset()  # those whose dtype in a data frame said so
    origins: Mapping[str, "TableFile"] = field(default_factory=dict)  # of a labels file's columns
    added: frozenset[str] = frozenset()  # the columns of `with_columns`, which the file lacks

    @property
    def names(self) -> list[str]:
        return list(self.positions)

    def __str__(self) -> str:
        return self.info.name

    def stores_text(self, name: str) -> bool:
        """Whether a format with types, which could have held numbers there, holds none."""
        return name in self.types and name not in self.numeric

    def type_of(self, name: str) -> Arrow:
        """None if the column's file stores no types."""
        return self.origins.get(name, self).types.get(name)

    def column(self, name: str) -> RawColumn:
        return self.read([name])[name]

    def read(
        self, names: Collection[str], numbers: Collection[str] = (), *, check_lengths: bool = True
    ) -> RawColumns:
        """The columns in `numbers` may come as floats. All others come as text."""
        arrays = self.reader.read(*self._to_positions(names, numbers))
        return self._raw_columns(names, arrays, 0, check_lengths)

    def read_headerless(self) -> list[RawColumn]:
        """All columns of a file without a header, whose first row was mistaken for one."""
        info = self.info
        if line_of := info.line_of:
            info = replace(info, line_of=lambda row: line_of(row - 1) if row else line_of(0) - 1)
        rows, columns = np.arange(self.n_rows + 1), []
        for name, rest in self.read(self.names).items():
            first = pa.array([self.header[self.positions[name]]], rest.values.type)
            values = pa.chunked_array([first, *rest.values.chunks])
            columns.append(RawColumn(name, values, info, rows))
        return columns

    def chunks(
        self, names: Collection[str], numbers: Collection[str], size: int
    ) -> Iterator[RawColumns]:
        pending, start = None, 0
        for batch in self.reader.batches(*self._to_positions(names, numbers)):
            table = pa.table(batch, names=list(map(str, range(len(batch)))))
            pending = table if pending is None else pa.concat_tables([pending, table])
            while len(pending) >= size:
                yield self._raw_columns(names, pending[:size].columns, start)
                pending, start = pending[size:], start + size
        if pending is not None and len(pending):
            yield self._raw_columns(names, pending.columns, start)

    def _to_positions(
        self, names: Collection[str], numbers: Collection[str]
    ) -> tuple[list[int], set[int]]:
        as_floats = {self.positions[name] for name in self.numeric.intersection(numbers)}
        return [self.positions[name] for name in names], as_floats

    def _raw_columns(
        self, names: Collection[str], arrays: list[Arrow], start: int, check_lengths: bool = True
    ) -> RawColumns:
        rows = np.arange(start, start + len(arrays[0]))
        columns = {}
        for name in names:
            column = RawColumn(name, arrays.pop(0), self.origins.get(name, self).info, rows)
            if column.is_text:
                if check_lengths:
                    lengths = pc.binary_length(column.values).to_numpy()
                    check_limit("bytes in a cell", lengths.max(), column.locate(lengths.argmax()))
                column = replace(column, values=pc.utf8_trim_whitespace(column.values))
            columns[name] = column
        return columns
