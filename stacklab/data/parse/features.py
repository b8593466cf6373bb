"""From the cells of the training, extra and test files to frames with the same columns."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
import pyarrow as pa

from stacklab.data.dataset import ParseOptions, Schema
from stacklab.data.infer.roles import Roles
from stacklab.data.parse.columns import (
    infer_kind,
    infer_parse_options,
    missing_column,
    parse_column,
)
from stacklab.data.parse.dates import look_like_dates
from stacklab.data.read.table import RawColumn
from stacklab.recipe import Kind

RawColumns = dict[str, RawColumn]  # under the training file's names


def infer_kinds(train: RawColumns, roles: Roles) -> dict[str, Kind]:
    """The features. An id is one only if it is a date or the time, or if --kind names it."""
    kinds: dict[str, Kind] = {}
    for name in roles.features:
        cells = train[name]
        if name != roles.id or name == roles.time or name in roles.kinds:
            kinds[name] = roles.kinds.get(name) or infer_kind(cells)
        elif look_like_dates(cells.values[:20]).any() and infer_kind(cells) == "date":
            kinds[name] = "date"
    return kinds


def infer_all_parse_options(
    kinds: Mapping[str, Kind], parts: Iterable[RawColumns], notes: list[str]
) -> dict[str, ParseOptions]:
    """Only those that say something, to keep a wide table's schema small."""
    found = {
        name: infer_parse_options(kind, [part[name] for part in parts if name in part], notes)
        for name, kind in kinds.items()
    }
    return {name: reading for name, reading in found.items() if reading != ParseOptions()}


def parse_features(columns: RawColumns, schema: Schema, notes: list[str]) -> pd.DataFrame:
    """Empties `columns` of the features as it goes, so that no table is held twice."""
    rows = next(iter(columns.values())).rows
    numbers = [name for name, kind in schema.kinds.items() if kind == "number"]
    block = np.empty((len(numbers), len(rows)))  # one block makes a wide frame quick to slice
    indexes, others, freed = dict(zip(numbers, block, strict=True)), {}, 0
    for name, kind in schema.kinds.items():
        reading = schema.options_for(name)
        if name in columns:
            values = parse_column(columns.pop(name), kind, reading, notes)
        else:
            values = missing_column(kind, reading, len(rows))
        if kind == "category" and schema.new_is_missing:
            values = values.set_categories(values.categories[: len(reading.categories)])
        if kind == "number":
            indexes[name][:] = values
        else:
            others[name] = values
        if (freed := freed + len(rows)) > 4_000_000:
            pa.default_memory_pool().release_unused()
            freed = 0
    found = pd.DataFrame(block.T, columns=pd.Index(numbers, dtype="str"), copy=False)
    if others:
        found = pd.concat([found, pd.DataFrame(others, copy=False)], axis=1)[list(schema.kinds)]
    return found
