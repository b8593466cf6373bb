"""Tables with typed columns. All but numbers become text, to be parsed as in a CSV file."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol, runtime_checkable
from uuid import UUID

import pyarrow as pa
import pyarrow.compute as pc

from stacklab.data.names import quote_list, unique_names
from stacklab.data.read.limits import check_table_size
from stacklab.data.read.table import Arrow, FileInfo, TableFile
from stacklab.errors import InputError
from stacklab.recipe import Recipe

_CATEGORICAL = {b"stacklab": b"category"}  # the metadata of a field that holds categories
_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}

# Given column positions and a batch size, or None for all rows at once, yields those columns.
Fetch = Callable[[list[int], int | None], Iterator[list[Arrow]]]


@runtime_checkable
class TypedReader(Protocol):
    def stored(self, column: int) -> Arrow:
        """A column in its own type."""


@dataclass(frozen=True)
class _ArrowReader:
    fetch: Fetch

    def stored(self, column: int) -> Arrow:
        return next(self.fetch([column], None))[0]

    def read(self, columns: list[int], numbers: Collection[int]) -> list[Arrow]:
        # One column at a time, so that the table's own types are never all in memory.
        return [next(self.batches([column], numbers, None))[0] for column in columns]

    def batches(
        self, columns: list[int], numbers: Collection[int], size: int | None = 20_000
    ) -> Iterator[list[Arrow]]:
        for batch in self.fetch(columns, size):
            yield [
                _to_floats(values) if column in numbers else _to_strings(values)
                for column, values in zip(columns, map(_to_storage, batch), strict=True)
            ]


def typed_table(name: str, schema: Arrow, rows: int, fetch: Fetch, recipe: Recipe) -> TableFile:
    header = [field.strip() for field in schema.names]
    types = [_storage_type(dtype) for dtype in schema.types]
    names = unique_names(header)
    positions = {n: c for c, n in enumerate(names) if not pa.types.is_nested(types[c])}
    if not rows or not positions:
        raise InputError(f"{name} has no rows.")

    def columns_where(test: Callable[[Arrow], bool]) -> frozenset[str]:
        return frozenset(column for column, c in positions.items() if test(types[c]))

    reader = _ArrowReader(fetch)
    first = next(reader.batches(list(positions.values()), (), 200 if len(names) < 500 else 20))
    cells = ([cell.strip() for cell in column.to_pylist()] for column in first)
    head = dict(zip(positions, cells, strict=True))
    durations = columns_where(pa.types.is_duration)
    ticks = {column: _TICKS_PER_SECOND[types[positions[column]].unit] for column in durations}
    nested = quote_list(column for column in names if column not in positions)
    return TableFile(
        FileInfo(name, None, recipe.decimal or ".", recipe.date_order, ticks),
        header,
        positions,
        rows,
        head,
        columns_where(_is_number),
        reader,
        notes=[f"{name}: columns of lists or records are left out: {nested}."] if nested else [],
        typed=True,
        binary=columns_where(_is_binary),
        types={column: types[c] for column, c in positions.items()},
        categorical=frozenset(
            n for n, c in positions.items() if schema[c].metadata == _CATEGORICAL
        ),
    )


def table_in_memory(table: Arrow, name: str, recipe: Recipe | None = None) -> TableFile:
    def fetch(columns: list[int], size: int | None) -> Iterator[list[Arrow]]:
        for start in range(0, len(table), size or len(table)):
            yield [table.column(column).slice(start, size) for column in columns]

    check_table_size(len(table), table.num_columns, name)
    return typed_table(name, table.schema, len(table), fetch, recipe or Recipe())


def stored_columns(table: TableFile) -> Arrow:
    """Those of a `typed_table`, in their own types."""
    assert isinstance(table.reader, TypedReader)
    columns = list(map(table.reader.stored, table.positions.values()))
    return pa.table(columns, names=table.names)


def mark_categorical(table: Arrow, mask: Iterable[bool]) -> Arrow:
    """The marked columns will be `categorical` in a `typed_table`, whatever their cells hold."""
    fields = [
        field.with_metadata(_CATEGORICAL) if is_marked else field
        for field, is_marked in zip(table.schema, mask, strict=True)
    ]
    return pa.Table.from_arrays(table.columns, schema=pa.schema(fields))


def table_to_bytes(table: Arrow, compression: str | None = "zstd") -> bytes:
    """In Arrow's own format, which holds only data."""
    sink, options = pa.BufferOutputStream(), pa.ipc.IpcWriteOptions(compression=compression)
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())


def table_from_bytes(content: bytes) -> Arrow:
    table = pa.ipc.open_stream(content).read_all()
    table.validate(full=True)
    return table


def ordered_categories(table: TableFile, name: str) -> list[str]:
    """From the lowest, if the column's dtype in a data frame gave them an order."""
    table = table.origins.get(name, table)
    if name not in table.categorical or not isinstance(table.reader, TypedReader):
        return []
    values = table.reader.stored(table.positions[name])
    if not (pa.types.is_dictionary(values.type) and values.type.ordered):
        return []
    return [text.strip() for text in _to_strings(values.chunk(0).dictionary).to_pylist()]


def _storage_type(dtype: Arrow) -> Arrow:
    """The type under a dictionary, or under an extension type such as UUID."""
    if isinstance(dtype, pa.BaseExtensionType):
        return _storage_type(dtype.storage_type)
    return _storage_type(dtype.value_type) if pa.types.is_dictionary(dtype) else dtype


def _to_storage(values: Arrow) -> Arrow:
    values = values.cast(_storage_type(values.type))
    return values.cast(pa.int64()) if pa.types.is_duration(values.type) else values


def _is_binary(dtype: Arrow) -> bool:
    variable_size = (pa.binary(), pa.large_binary(), pa.binary_view())
    return dtype in variable_size or pa.types.is_fixed_size_binary(dtype)


def _is_number(dtype: Arrow) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_duration)
    return any(test(dtype) for test in tests)


def _to_floats(values: Arrow) -> Arrow:
    return values if values.type == pa.float32() else values.cast(pa.float64(), safe=False)


def _bytes_to_string(cell: bytes, is_uuid: bool) -> str:
    if cell and is_uuid:
        return str(UUID(bytes=cell))
    try:
        return cell.decode()
    except UnicodeDecodeError:
        return cell.hex()


def _to_strings(values: Arrow) -> Arrow:
    if _is_binary(values.type):
        is_uuid = values.type == pa.binary(16)
        texts = [_bytes_to_string(cell or b"", is_uuid) for cell in values.to_pylist()]
        return pa.chunked_array([texts], pa.large_string())
    if pa.types.is_boolean(values.type):
        return pc.if_else(values, "True", "False").fill_null("")
    text = values.cast(pa.large_string())
    if pa.types.is_timestamp(values.type):
        text = pc.replace_substring_regex(text, r"\.0+($|[Z+-])", r"\1")
    elif pa.types.is_floating(values.type):  # Arrow would write the id 12345678901 as 1.23...e+10
        floats = values.cast(pa.float64())
        is_whole = pc.and_(pc.equal(pc.floor(floats), floats), pc.less(pc.abs(floats), 1e18))
        digits = pc.if_else(is_whole, floats, 0.0).cast(pa.int64(), safe=False).cast(text.type)
        text = pc.if_else(pc.is_nan(floats), None, pc.if_else(is_whole, digits, text))
    return text.fill_null("")
