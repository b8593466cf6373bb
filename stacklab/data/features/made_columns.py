"""Putting a features function's result back into the files, to be typed as any of their columns."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import pandas as pd
import pyarrow as pa

from stacklab.data.frames import as_stored_table
from stacklab.data.names import match_names
from stacklab.data.read.added import with_columns, without_columns
from stacklab.data.read.table import Arrow, TableFile


def made_columns(frame: pd.DataFrame, result: pd.DataFrame) -> list[str]:
    """The new and the changed ones. The others are read from their files, as without a function."""
    return [name for name in result if name not in frame or not result[name].equals(frame[name])]


def with_made(table: TableFile, made: Arrow, inputs: Collection[str]) -> TableFile:
    """`inputs` are the function's, which this table may spell in another way."""
    if not made.num_columns:
        return table
    in_file = match_names(dict.fromkeys([*inputs, *made.column_names]), table.names)
    replaced = [in_file[name] for name in made.column_names if name in in_file]
    ticks = {name: count for name, count in table.info.ticks.items() if name not in replaced}
    table = with_columns(without_columns(table, replaced), made)
    for field in made.schema:
        if pa.types.is_duration(field.type):
            ticks[field.name] = 10**6
    return replace(table, info=replace(table.info, ticks=ticks))


def as_arrow(result: pd.DataFrame, names: Sequence[str]) -> Arrow:
    """Typed as a frame that `stacklab.train` is given. Durations are in microseconds."""
    durations = {n: result[n].dt.as_unit("us") for n in names if result[n].dtype.kind == "m"}
    return as_stored_table(pd.DataFrame({n: durations.get(n, result[n]) for n in names}))
