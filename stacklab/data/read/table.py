"""A table as its file spells it, whatever the format: each column is text, or plain numbers."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stacklab.core import Array
from stacklab.data.names import quote
from stacklab.data.read.limits import check_limit

Arrow = Any  # pyarrow has no type hints


@dataclass(frozen=True)
class FileInfo:
    """Where cells come from, and how that file writes numbers and dates."""

    name: str
    line: Callable[[int], int] | None = None  # the line of each data row, in a text file
    decimal: str | None = None
    date_order: str | None = None
    ticks: Mapping[str, int] = field(default_factory=dict)  # to a second, in each duration column

    def where(self, row: int) -> str:
        line = f" (line {self.line(row):,})" if self.line else ""
        return f"{self.name}, row {row + 1:,}{line}"


@dataclass(frozen=True)
class RawColumn:
    """One column: Arrow's strings with "" for a gap, or floats where the file holds only those."""

    name: str
    values: Arrow
    origin: FileInfo
    rows: Array  # of the file's data rows, from 0

    @property
    def is_text(self) -> bool:
        return not pa.types.is_floating(self.values.type)

    def where(self, index: int) -> str:
        return f"{self.origin.where(int(self.rows[index]))}, column {quote(self.name)}"

    def quoted(self, index: int) -> str:
        return quote(self.values[int(index)].as_py())

    def take(self, keep: Array) -> "RawColumn":
        return replace(self, values=self.values.filter(keep), rows=self.rows[keep])

    def texts(self) -> Arrow:
        """In one piece, and of one type whatever the format."""
        return self.values.cast(pa.large_string()).combine_chunks()

    def distinct(self) -> tuple[Arrow, Array]:
        """The different texts, and which of them each row holds."""
        encoded = self.texts().dictionary_encode()
        return encoded.dictionary, encoded.indices.to_numpy()

    def spelled(self) -> Array:
        return np.asarray(self.values.to_numpy(), dtype=object)


class ColumnReader(Protocol):
    """Reads columns by position: those in `numbers` as floats if it can, the others as text."""

    def whole(self, columns: list[int], numbers: Collection[int]) -> list[Arrow]: ...

    def batches(self, columns: list[int], numbers: Collection[int]) -> Iterator[list[Arrow]]: ...


@dataclass(frozen=True)
class TableFile:
    """An open file of which only the first rows have been read."""

    origin: FileInfo
    header: list[str]  # as written
    positions: dict[str, int]  # the columns, each under a name of its own
    rows: int
    head: Mapping[str, list[str]]
    numeric: frozenset[str]  # the columns whose first rows are plain numbers
    reader: ColumnReader
    sep: str = ","
    notes: list[str] = field(default_factory=list)
    typed: bool = False  # whether the format stores numbers as such, so that no mark is in doubt
    keys: frozenset[str] = frozenset()  # UUID and binary columns, which are features on request

    @property
    def names(self) -> list[str]:
        return list(self.positions)

    def __str__(self) -> str:
        return self.origin.name

    def read(
        self, names: Collection[str], numbers: Collection[str] = (), *, limited: bool = True
    ) -> dict[str, RawColumn]:
        """Only columns that are `limited` are refused for a cell that is too long."""
        return self._cells(names, self.reader.whole(*self._request(names, numbers)), 0, limited)

    def read_headless(self) -> list[RawColumn]:
        """All columns of a file without a header, whose first row was taken for one."""
        line = self.origin.line
        origin = replace(
            self.origin, line=line and (lambda row: line(row - 1) if row else line(0) - 1)
        )
        rows, found = np.arange(self.rows + 1), []
        for name, cells in self.read(self.names).items():
            first = pa.array([self.header[self.positions[name]]], cells.values.type)
            found.append(
                RawColumn(name, pa.chunked_array([first, *cells.values.chunks]), origin, rows)
            )
        return found

    def chunks(
        self, names: Collection[str], numbers: Collection[str], size: int
    ) -> Iterator[dict[str, RawColumn]]:
        held, start = None, 0
        for batch in self.reader.batches(*self._request(names, numbers)):
            more = pa.table(batch, names=list(map(str, range(len(batch)))))
            held = more if held is None else pa.concat_tables([held, more])
            while len(held) >= size:
                yield self._cells(names, held[:size].columns, start)
                held, start = held[size:], start + size
        if held is not None and len(held):
            yield self._cells(names, held.columns, start)

    def _request(
        self, names: Collection[str], numbers: Collection[str]
    ) -> tuple[list[int], set[int]]:
        plain = {self.positions[name] for name in self.numeric.intersection(numbers)}
        return [self.positions[name] for name in names], plain

    def _cells(
        self, names: Collection[str], columns: list[Arrow], start: int, limited: bool = True
    ) -> dict[str, RawColumn]:
        rows = np.arange(start, start + len(columns[0]))
        found = {}
        for name in names:
            cells = RawColumn(name, columns.pop(0), self.origin, rows)
            if cells.is_text:
                if limited:
                    _check_lengths(cells)
                cells = replace(cells, values=pc.utf8_trim_whitespace(cells.values))
            found[name] = cells
        return found


def _check_lengths(column: RawColumn) -> None:
    lengths = pc.binary_length(column.values).to_numpy()
    longest = int(lengths.argmax())
    check_limit(
        "bytes in a cell", lengths[longest], column.where(longest), "Shorten it, or --drop it."
    )
