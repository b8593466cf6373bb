"""Categories and class labels: which spellings are one value, and in what order they stand."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stacklab.core import Array
from stacklab.data.parse.numbers import matches
from stacklab.data.read.table import Arrow, RawColumn

NUMERAL = r"^[-+]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?$"


@dataclass(frozen=True)
class Levels:
    names: tuple[str, ...]
    merged: tuple[str, str] | None  # an example of a spelling, and the name that it went under


def find_levels(columns: Sequence[RawColumn]) -> Levels:
    """The different values, each in its commonest spelling, in an order that no row decides."""
    chunks = [chunk for cells in columns for chunk in cells.values.cast(pa.large_string()).chunks]
    tally = pc.value_counts(pa.chunked_array(chunks, pa.large_string()))
    tally = tally.filter(pc.not_equal(tally.field(0), ""))
    texts = tally.field(0)
    table = pa.table({"key": _keys(texts), "count": tally.field(1), "text": texts})
    table = table.sort_by([("key", "ascending"), ("count", "descending"), ("text", "ascending")])
    keys, texts = table["key"].combine_chunks(), table["text"].combine_chunks()
    repeats = np.r_[False, np.asarray(pc.equal(keys[1:], keys[:-1]))][: len(keys)]
    # Where "a" and "A", "b" and "B" and so on all occur, the case is part of a code.
    if repeats.sum() > 3 and matches(keys.filter(repeats), r"^\pL{1,2}$").sum() > 3:
        return Levels(sort_categories(texts), None)
    at = int(repeats.argmax()) if repeats.any() else 0
    merged = (texts[at].as_py(), texts[at - 1].as_py()) if at else None
    return Levels(sort_categories(texts.filter(~repeats)), merged)


def sort_categories(names: Sequence[str] | Arrow) -> tuple[str, ...]:
    """By value if all are numbers, or else by the alphabet, whatever their case."""
    texts = pa.array(names, pa.large_string())
    if matches(texts, NUMERAL).all():
        keys = pc.replace_substring(texts, ",", ".").cast(pa.float64())
    else:
        keys = _keys(texts)
    table = pa.table({"key": keys, "text": texts})
    return tuple(table.sort_by([("key", "ascending"), ("text", "ascending")])["text"].to_pylist())


def category_codes(column: RawColumn, names: Sequence[str]) -> Array:
    """For each row its place among `names`, or -1."""
    texts, rows = column.distinct()
    return match_categories(texts, pa.array(names, texts.type))[rows]


def match_categories(texts: Arrow, names: Arrow) -> Array:
    """Where each text is among `names`: as it is spelled, or else in one other spelling."""
    found = np.array(pc.index_in(texts, names).fill_null(-1), np.int64)
    if len(lost := np.flatnonzero((found < 0) & np.asarray(pc.not_equal(texts, "")))):
        keys = _keys(names)
        tally = pc.value_counts(keys)
        shared = pc.is_in(keys, tally.field(0).filter(pc.greater(tally.field(1), 1)))
        sole = pc.if_else(shared, None, keys)
        found[lost] = np.asarray(pc.index_in(_keys(texts.take(lost)), sole).fill_null(-1))
    return found


def _keys(texts: Arrow) -> Arrow:
    """The same for "Male" and "male", "1" and "1.0", a time's last zeros, and Unicode's forms."""
    if not pc.all(pc.string_is_ascii(texts)).as_py():
        texts = pc.utf8_normalize(texts, "NFKC")
    texts = pc.replace_substring_regex(texts, r"^(\d\d:\d\d:\d\d(\.\d*[1-9])?)\.?0*$", r"\1")
    return pc.replace_substring_regex(pc.utf8_lower(texts), r"^(-?\d+)[.,]0+$", r"\1")
