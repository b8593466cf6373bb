"""Parquet files. What is not a number is spelled out, and then read as any other text is."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from stacklab.data.cells import Arrow, Origin, TableFile
from stacklab.data.limits import table_within, within
from stacklab.data.names import distinct, listed
from stacklab.errors import InputError
from stacklab.recipe import Recipe

_TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


@dataclass(frozen=True)
class _File:
    path: Path
    name: str
    fields: list[str]
    index: range | None  # a column after the last, which pandas keeps in the metadata alone

    def whole(self, columns: list[int], numbers: Collection[int]) -> list[Arrow]:
        with _opened(self.path, self.name) as file:
            # One column at a time, so that the file's own types are never all in memory.
            return [
                self._columns(file.read(self._stored([c])), [c], numbers, 0)[0] for c in columns
            ]

    def batches(
        self, columns: list[int], numbers: Collection[int], size: int = 20_000
    ) -> Iterator[list[Arrow]]:
        start = 0
        with _opened(self.path, self.name) as file:
            for batch in file.iter_batches(size, columns=self._stored(columns)):
                yield self._columns(pa.table(batch), columns, numbers, start)
                start += len(batch)

    def _stored(self, columns: list[int]) -> list[str]:
        return [self.fields[min(column, len(self.fields) - 1)] for column in columns]

    def _columns(
        self, table: Arrow, columns: list[int], numbers: Collection[int], start: int
    ) -> list[Arrow]:
        found = []
        for column in columns:
            if self.index is not None and column == len(self.fields):
                part = self.index[start : start + len(table)]
                values = pa.chunked_array([np.arange(part.start, part.stop, part.step)])
            else:
                values = _stored_as(table[self.fields[column]])
            found.append(_floats(values) if column in numbers else _spelled(values))
        return found


def open_parquet(path: Path, name: str, recipe: Recipe) -> TableFile:
    with _opened(path, name) as file:
        schema, meta = file.schema_arrow, file.metadata
        table_within(meta.num_rows, len(schema), name)
        size = sum(meta.row_group(group).total_byte_size for group in range(meta.num_row_groups))
        within("bytes unpacked", size, name)
        indexes = (schema.pandas_metadata or {}).get("index_columns", [])
    header = [field.strip() for field in schema.names]
    if len(set(schema.names)) < len(schema):
        twice = sorted({field for field in schema.names if schema.names.count(field) > 1})
        raise InputError(f"{name} has more than one column named {listed(twice)}. Rename them.")
    index, types = None, [_storage(kind) for kind in schema.types]
    for entry in indexes:
        if isinstance(entry, dict) and entry.get("name") and entry["name"] not in header:
            index = range(entry["start"], entry["stop"], entry["step"])
            if len(index) == meta.num_rows:
                header, types = [*header, str(entry["name"])], [*types, pa.int64()]
    names = distinct(header)
    positions = {n: c for c, n in enumerate(names) if not pa.types.is_nested(types[c])}
    if not meta.num_rows or not positions:
        raise InputError(f"{name} has no rows.")
    reader = _File(path, name, schema.names, index)
    first = next(reader.batches(list(positions.values()), (), 200 if len(names) < 500 else 20))
    ticks = {
        n: _TICKS[types[c].unit] for n, c in positions.items() if pa.types.is_duration(types[c])
    }
    nested = [column for column in names if column not in positions]
    return TableFile(
        Origin(name, None, recipe.decimal or ".", recipe.date_order, ticks),
        header,
        positions,
        meta.num_rows,
        {
            n: [v.strip() for v in part.to_pylist()]
            for n, part in zip(positions, first, strict=True)
        },
        frozenset(column for column, c in positions.items() if _is_number(types[c])),
        reader,
        notes=[f"{name}: lists and records are left out: {listed(nested)}."] if nested else [],
        typed=True,
        keys=frozenset(column for column, c in positions.items() if _is_binary(types[c])),
    )


@contextmanager
def _opened(path: Path, name: str) -> Iterator[Arrow]:
    with reading(name), pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 16) as file:
        yield file


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turns Arrow's errors into one line that names the file."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except (pa.ArrowException, OSError, ValueError) as error:
        reason = " ".join(str(error).split())[:200]
        raise InputError(f"{name} cannot be read as Parquet: {reason!r}.") from None


def _storage(kind: Arrow) -> Arrow:
    """The plain type under a dictionary, or under an extension type such as UUID."""
    if isinstance(kind, pa.BaseExtensionType):
        return _storage(kind.storage_type)
    return _storage(kind.value_type) if pa.types.is_dictionary(kind) else kind


def _stored_as(values: Arrow) -> Arrow:
    values = values.cast(_storage(values.type))
    return values.cast(pa.int64()) if pa.types.is_duration(values.type) else values


def _is_binary(kind: Arrow) -> bool:
    plain = (pa.binary(), pa.large_binary(), pa.binary_view())
    return kind in plain or pa.types.is_fixed_size_binary(kind)


def _is_number(kind: Arrow) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_duration)
    return any(test(kind) for test in tests)


def _floats(values: Arrow) -> Arrow:
    return values if values.type == pa.float32() else values.cast(pa.float64(), safe=False)


def _spelled_bytes(cell: bytes, is_uuid: bool) -> str:
    if cell and is_uuid:
        return str(UUID(bytes=cell))
    try:
        return cell.decode()
    except UnicodeDecodeError:
        return cell.hex()


def _spelled(values: Arrow) -> Arrow:
    if _is_binary(values.type):
        is_uuid = values.type == pa.binary(16)
        texts = [_spelled_bytes(cell or b"", is_uuid) for cell in values.to_pylist()]
        return pa.chunked_array([texts], pa.large_string())
    if pa.types.is_boolean(values.type):
        return pc.if_else(values, "True", "False").fill_null("")
    text = values.cast(pa.large_string())
    if pa.types.is_timestamp(values.type):
        text = pc.replace_substring_regex(text, r"\.0+($|[Z+-])", r"\1")
    elif pa.types.is_floating(values.type):  # Arrow would write the id 12345678901 as 1.23...e+10
        floats = values.cast(pa.float64())
        whole = pc.and_(pc.equal(pc.floor(floats), floats), pc.less(pc.abs(floats), 1e18))
        digits = pc.if_else(whole, floats, 0.0).cast(pa.int64(), safe=False).cast(text.type)
        text = pc.if_else(pc.is_nan(floats), None, pc.if_else(whole, digits, text))
    return text.fill_null("")
