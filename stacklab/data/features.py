"""From the cells of the training, extra and test files to frames with the same columns."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
import pyarrow as pa

from stacklab.data.cells import Cells
from stacklab.data.columns import gaps_like, kind_of, reading_of, typed
from stacklab.data.dataset import Reading, Schema
from stacklab.data.dates import look_like_dates
from stacklab.data.roles import Roles
from stacklab.recipe import Kind

NamedCells = dict[str, Cells]  # under the training file's names


def kinds_of(train: NamedCells, roles: Roles) -> dict[str, Kind]:
    """The features. An id is one only if it is a date or the time, or if --kind names it."""
    kinds: dict[str, Kind] = {}
    for name in roles.features:
        cells = train[name]
        if name != roles.id or name == roles.time or name in roles.kinds:
            kinds[name] = roles.kinds.get(name) or kind_of(cells)
        elif look_like_dates(cells.values[:20]).any() and kind_of(cells) == "date":
            kinds[name] = "date"
    return kinds


def readings_of(
    kinds: Mapping[str, Kind], parts: Iterable[NamedCells], notes: list[str]
) -> dict[str, Reading]:
    """Only those that say something, to keep a wide table's schema small."""
    found = {
        name: reading_of(kind, [part[name] for part in parts if name in part], notes)
        for name, kind in kinds.items()
    }
    return {name: reading for name, reading in found.items() if reading != Reading()}


def frame(columns: NamedCells, schema: Schema, notes: list[str]) -> pd.DataFrame:
    """Empties `columns` of the features as it goes, so that no table is held twice."""
    rows = next(iter(columns.values())).rows
    numbers = [name for name, kind in schema.kinds.items() if kind == "number"]
    block = np.empty((len(numbers), len(rows)))  # one block makes a wide frame quick to slice
    places, others, freed = dict(zip(numbers, block, strict=True)), {}, 0
    for name, kind in schema.kinds.items():
        reading = schema.reading(name)
        if name in columns:
            values = typed(columns.pop(name), kind, reading, notes)
        else:
            values = gaps_like(kind, reading, len(rows))
        if kind == "category" and schema.new_is_missing:
            values = values.set_categories(values.categories[: len(reading.categories)])
        if kind == "number":
            places[name][:] = values
        else:
            others[name] = values
        if (freed := freed + len(rows)) > 4_000_000:
            pa.default_memory_pool().release_unused()
            freed = 0
    found = pd.DataFrame(block.T, columns=pd.Index(numbers, dtype="str"), copy=False)
    if others:
        found = pd.concat([found, pd.DataFrame(others, copy=False)], axis=1)[list(schema.kinds)]
    return found
