"""A run's side tables, kept so that it can join new rows without their files."""

import numpy as np
import pyarrow as pa

from stacklab.core import Array
from stacklab.data.join.plan import JoinPlan
from stacklab.data.join.side_table import SideTable
from stacklab.data.read.table import Arrow
from stacklab.events import Record
from stacklab.lab import npz
from stacklab.lab.artifacts import RunArtifacts

_FILE = "joins.npz"


class _JoinsRecord(Record):
    plans: list[JoinPlan]
    decimals: list[str | None]


def save_side_tables(artifacts: RunArtifacts, sides: tuple[SideTable, ...]) -> None:
    if not sides:
        return
    arrays = {}
    for number, side in enumerate(sides):
        arrays[f"keys{number}"] = table_as_bytes(side.keys, "zstd")
        arrays[f"values{number}"] = table_as_bytes(side.values, "zstd")
    record = _JoinsRecord(plans=[s.plan for s in sides], decimals=[s.decimal for s in sides])
    npz.save(artifacts.run.folder / _FILE, record, **arrays)


def load_side_tables(artifacts: RunArtifacts) -> tuple[SideTable, ...]:
    if not artifacts.recipe.join:
        return ()
    try:
        record, arrays = npz.load(artifacts.run.folder / _FILE, _JoinsRecord)
    except (FileNotFoundError, npz.Damaged):
        raise artifacts.damaged(_FILE) from None
    sides = []
    for number, (plan, decimal) in enumerate(zip(record.plans, record.decimals, strict=True)):
        keys, values = (table_of_bytes(arrays[f"{part}{number}"]) for part in ("keys", "values"))
        sides.append(SideTable(plan, keys, values, decimal))
    return tuple(sides)


def table_as_bytes(table: Arrow, compression: str | None = None) -> Array:
    """In Arrow's own format, which holds only data."""
    sink, options = pa.BufferOutputStream(), pa.ipc.IpcWriteOptions(compression=compression)
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    return np.frombuffer(sink.getvalue(), np.uint8)


def table_of_bytes(content: Array) -> Arrow:
    table = pa.ipc.open_stream(content.tobytes()).read_all()
    table.validate(full=True)
    return table
