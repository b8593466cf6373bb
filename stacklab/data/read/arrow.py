"""Tables with typed columns. What is not a number is spelled out, and then read as any text is."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from uuid import UUID

import pyarrow as pa
import pyarrow.compute as pc

from stacklab.data.names import quote_list, unique_names
from stacklab.data.read.table import Arrow, FileInfo, TableFile
from stacklab.errors import InputError
from stacklab.recipe import Recipe

_TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}

# Gives some columns by their positions: in batches of so many rows, or with None all at once.
Fetch = Callable[[list[int], int | None], Iterator[list[Arrow]]]


@dataclass(frozen=True)
class _ArrowReader:
    fetch: Fetch

    def whole(self, columns: list[int], numbers: Collection[int]) -> list[Arrow]:
        # One column at a time, so that the table's own types are never all in memory.
        return [next(self.batches([column], numbers, None))[0] for column in columns]

    def batches(
        self, columns: list[int], numbers: Collection[int], size: int | None = 20_000
    ) -> Iterator[list[Arrow]]:
        for batch in self.fetch(columns, size):
            stored = zip(columns, map(_stored_as, batch), strict=True)
            yield [(_floats if column in numbers else _spelled)(own) for column, own in stored]


def typed_table(name: str, schema: Arrow, rows: int, fetch: Fetch, recipe: Recipe) -> TableFile:
    header, types = [field.strip() for field in schema.names], list(map(_storage, schema.types))
    names = unique_names(header)
    positions = {n: c for c, n in enumerate(names) if not pa.types.is_nested(types[c])}
    if not rows or not positions:
        raise InputError(f"{name} has no rows.")

    def those(is_kind: Callable[[Arrow], bool]) -> frozenset[str]:
        return frozenset(column for column, c in positions.items() if is_kind(types[c]))

    reader = _ArrowReader(fetch)
    first = next(reader.batches(list(positions.values()), (), 200 if len(names) < 500 else 20))
    head = {
        n: [v.strip() for v in own.to_pylist()] for n, own in zip(positions, first, strict=True)
    }
    ticks = {n: _TICKS[types[positions[n]].unit] for n in those(pa.types.is_duration)}
    nested = [column for column in names if column not in positions]
    return TableFile(
        FileInfo(name, None, recipe.decimal or ".", recipe.date_order, ticks),
        header,
        positions,
        rows,
        head,
        those(_is_number),
        reader,
        notes=[f"{name}: lists and records are left out: {quote_list(nested)}."] if nested else [],
        typed=True,
        keys=those(_is_binary),
    )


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
