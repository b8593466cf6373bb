"""A frame's column whose type differs from training's is converted, or else refused."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stacklab.data.dataset import Schema
from stacklab.data.names import quote
from stacklab.data.read.table import Arrow
from stacklab.errors import InputError


def as_trained(values: Arrow, name: str, schema: Schema) -> Arrow:
    """Booleans and 0 or 1 stand in for each other, as do a code such as "01" and its number."""
    kind, options, holds = schema.kinds[name], schema.options_for(name), _contents(values.type)
    if kind == "number" and pa.types.is_boolean(values.type):
        return values.cast(pa.float64())
    if holds is None or kind == "text" or pc.all(pc.is_null(values, nan_is_null=True)).as_py():
        return values
    if kind == "category":
        known = pd.Series(options.categories, dtype=object)
        if holds == "numbers" and set(known) <= {"True", "False"}:
            if set(pc.unique(values).to_pandas().dropna()) <= {0, 1}:
                return pc.if_else(pc.is_nan(values), None, pc.equal(values, 1))
        elif holds == "dates" and known.str.match(r"\d{4}-\d\d-\d\d").any():
            return values
        elif holds != "dates" and (numbers := pd.to_numeric(known, "coerce")).notna().any():
            return _as_codes(values, name, known, numbers) if holds == "numbers" else values
    held = "durations" if options.ticks else {"number": "numbers", "date": "dates"}.get(kind)
    if holds != held:
        raise _changed(name, holds, held or "words")
    return values


def is_like(one: Arrow, other: Arrow) -> bool:
    """Whether two Arrow types hold the same sort of values."""
    are_booleans = pa.types.is_boolean(one), pa.types.is_boolean(other)
    return _contents(one) == _contents(other) and all(are_booleans) == any(are_booleans)


def _contents(arrow_type: Arrow) -> str | None:
    """None for text and the like, which is parsed as a file's cells are."""
    if pa.types.is_integer(arrow_type) or pa.types.is_floating(arrow_type):
        return "numbers"
    if pa.types.is_duration(arrow_type):
        return "durations"
    return "dates" if pa.types.is_timestamp(arrow_type) or pa.types.is_date(arrow_type) else None


def _as_codes(values: Arrow, name: str, known: pd.Series, numbers: pd.Series) -> Arrow:
    """Numbers as the categories that have their value, if those are padded with zeros."""
    if not known.str.match(r"0\d|-?\d+\.\d*[1-9]0+$").any():
        return values
    if numbers.dropna().duplicated().any():
        raise _changed(name, "numbers", 'codes such as "1" and "01"')
    given = values.to_pandas()
    spelled = given.map(dict(zip(numbers, known, strict=True))).fillna(given.astype(str))
    return pa.array(spelled.where(given.notna()), pa.string(), from_pandas=True)


def _changed(name: str, holds: str, held: str) -> InputError:
    return InputError(
        f"The column {quote(name)} holds {holds}, and in training it held {held}. "
        "Pass it with the same type as in training."
    )
