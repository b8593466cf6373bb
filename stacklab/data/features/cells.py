"""The frame that a features function gets: each file's cells, in the dtypes of pandas.read_csv."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stacklab.data.dataset import ParseOptions, Schema
from stacklab.data.names import match_names, quote
from stacklab.data.parse.categories import match_labels
from stacklab.data.parse.new_rows import NewRowParser
from stacklab.data.parse.numbers import are_missing, matches
from stacklab.data.read.table import Arrow, RawColumn, TableFile
from stacklab.errors import InputError
from stacklab.recipe import Kind, Recipe

_TEXT = pa.large_string()
_TICKS = 10**6  # dates and durations are in microseconds
_CODE = r"^[-+]?(0\d+|\d{19,})$"  # as a number, it would lose zeros or digits


def cell_types(tables: Sequence[TableFile], names: Sequence[str], codes: Collection[str]) -> Arrow:
    """An Arrow schema. The training file, which comes first, decides it as it decides kinds.

    The columns in `codes` may hold anything in any file, so there every file has a say.
    """
    types: dict[str, list[Arrow]] = {name: [] for name in names}
    for table in tables:
        open_names = [name for name in names if name in codes or not types[name]]
        in_file = {n: c for n, c in match_names(names, table.names).items() if n in open_names}
        untyped = [column for column in in_file.values() if column not in table.types]
        texts = table.read(untyped, check_lengths=False) if untyped else {}
        for name, column in in_file.items():
            found = _type_of(texts.pop(column)) if column in texts else _wide(table.types[column])
            types[name] += [] if found == pa.null() else [found]
    return pa.schema({name: _common_type(found) for name, found in types.items()})


def read_cells(
    table: TableFile, types: Arrow, trained: Schema, recipe: Recipe, notes: list[str]
) -> Arrow:
    """The columns that the table has, under training's names. `trained` has its decimal mark."""
    in_file = match_names(types.names, table.names)
    present = {field.name: field.type for field in types if field.name in in_file}
    kinds = {name: kind for name, dtype in present.items() if (kind := _parsed_as(dtype))}
    durations = {n: ParseOptions(ticks=_TICKS) for n in kinds if pa.types.is_duration(present[n])}
    schema = trained.model_copy(update={"id": None, "kinds": kinds, "readings": durations})
    parser = NewRowParser(table, schema, recipe, notes)
    parsed = parser.parse(parser.read()) if kinds else {}
    as_text = [in_file[n] for n in present if n not in kinds or present[n] == pa.int64()]
    texts = table.read(as_text, check_lengths=False) if as_text else {}
    columns = {}
    for name, dtype in present.items():
        if dtype == _TEXT:
            columns[name] = _blank_as_null(texts.pop(in_file[name]).strings())
        elif dtype == pa.bool_():
            columns[name] = _booleans(texts.pop(in_file[name]), notes)
        elif dtype == pa.int64():
            columns[name] = _integers(texts.pop(in_file[name]), parsed[name])
        else:
            values = pa.array(parsed[name], from_pandas=True)
            values = pc.round(values).cast(pa.int64()) if name in durations else values
            columns[name] = values.cast(dtype)
    return pa.table(columns)


def check_codes_kept(table: TableFile, trained: Arrow) -> None:
    """A frame that has 7 for training's "007" would give the function other cells."""
    for name, column in match_names(trained.column_names, table.names).items():
        if column in table.types and column in table.numeric and trained[name].type == _TEXT:
            codes = trained[name].filter(pc.match_substring_regex(trained[name], _CODE))
            if len(codes) and any(table.head[column]):
                raise InputError(
                    f"{table} holds numbers in {quote(column)}, where training had text such as "
                    f"{quote(codes[0].as_py())}. Pass the path, or read the column with dtype=str."
                )


def stacked(parts: Sequence[Arrow]) -> Arrow:
    """A column that a part lacks is missing in its rows."""
    return pa.concat_tables(parts, promote_options="permissive")


def as_frame(cells: Arrow) -> pd.DataFrame:
    frame = cells.to_pandas()
    for name in frame.columns[frame.dtypes == np.dtype(object)]:
        frame[name] = frame[name].where(frame[name].notna(), np.nan)  # as read_csv, and not None
    return frame


def _type_of(column: RawColumn) -> Arrow:
    """Only plain numbers are numbers: "$5" and "36 months" stay text, as they do in pandas."""
    texts = column.distinct()[0]
    filled, mark = texts.filter(~are_missing(texts)), column.file.decimal or "."
    if not len(filled):
        return pa.null()
    if matches(filled, r"(?i)^(true|false)$").all():
        return pa.bool_()
    number = rf"(?i)^[-+]?((\d+[{mark}]?\d*|[{mark}]\d+)(e[-+]?\d+)?|inf)$"
    if not matches(filled, number).all() or matches(filled, _CODE).any():
        return _TEXT
    return pa.int64() if matches(filled, r"^[-+]?\d+$").all() else pa.float64()


def _wide(stored: Arrow) -> Arrow:
    """The one type that stands for all of a stored type's widths."""
    if pa.types.is_null(stored) or pa.types.is_boolean(stored):
        return stored
    if pa.types.is_integer(stored):
        return pa.int64()
    if pa.types.is_floating(stored) or pa.types.is_decimal(stored):
        return pa.float64()
    if pa.types.is_timestamp(stored) or pa.types.is_date(stored):
        return pa.timestamp("us", getattr(stored, "tz", None))
    return pa.duration("us") if pa.types.is_duration(stored) else _TEXT


def _common_type(types: Sequence[Arrow]) -> Arrow:
    if len(set(types)) == 1:
        return types[0]
    return pa.float64() if set(types) <= {pa.int64(), pa.float64()} else _TEXT


def _parsed_as(dtype: Arrow) -> Kind | None:
    if dtype in (_TEXT, pa.bool_()):
        return None
    return "date" if pa.types.is_timestamp(dtype) else "number"


def _blank_as_null(texts: Arrow) -> Arrow:
    return pc.if_else(pc.equal(texts, ""), None, texts)


def _booleans(column: RawColumn, notes: list[str]) -> Arrow:
    texts, rows = column.distinct()
    codes = match_labels(texts, ["False", "True"])
    if (is_other := ((codes < 0) & ~are_missing(texts))[rows]).any():
        notes.append(f"{column.describe_first(is_other)} is not True or False. It is left blank.")
    return pa.array(codes[rows] == 1, mask=codes[rows] < 0)


def _integers(column: RawColumn, parsed: pd.Series) -> Arrow:
    """From the text if that can be, since floats round long ids. Fractions stay fractions."""
    floats = pa.array(parsed, from_pandas=True)
    for values in (pc.if_else(floats.is_null(), None, column.strings()), floats):
        try:
            return values.cast(pa.int64())
        except pa.ArrowInvalid:
            continue
    return floats
