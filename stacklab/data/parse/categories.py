"""Categories and class labels: which spellings are the same value, and how values are sorted."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stacklab.core import Array
from stacklab.data.names import quote
from stacklab.data.parse.numbers import matches
from stacklab.data.read.table import Arrow, RawColumn

_NUMERAL = r"^[-+]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?$"
_STAND_INS = {"0": "false", "1": "true", "false": "0", "true": "1"}


def find_categories(
    columns: Sequence[RawColumn], notes: list[str] | None = None
) -> tuple[str, ...]:
    """The distinct values, sorted, each in its most frequent spelling."""
    chunks = [part for column in columns for part in column.values.cast(pa.large_string()).chunks]
    counted = pc.value_counts(pa.chunked_array(chunks, pa.large_string()))
    texts, counts = counted.filter(pc.not_equal(counted.field(0), "")).flatten()
    table = pa.table({"key": _normalize(texts), "count": counts, "text": texts})
    table = table.sort_by([("key", "ascending"), ("count", "descending"), ("text", "ascending")])
    keys, texts = table["key"].combine_chunks(), table["text"].combine_chunks()
    is_variant = np.r_[False, np.asarray(pc.equal(keys[1:], keys[:-1]))][: len(keys)]
    # Where "a" and "A", "b" and "B" and so on all occur, the case is part of a code.
    if matches(keys.filter(is_variant), r"^\pL{1,2}$").sum() > 3:
        return sort_categories(texts)
    if is_variant.any() and notes is not None:
        index = int(is_variant.argmax())
        variant, kept = quote(texts[index].as_py()), quote(texts[index - 1].as_py())
        notes.append(
            f"In column {quote(columns[0].name)}, spellings like {variant} count as {kept}."
        )
    return sort_categories(texts.filter(~is_variant))


def are_numerals(labels: Sequence[str] | Arrow) -> bool:
    return bool(matches(pa.array(labels, pa.large_string()), _NUMERAL).all())


def sort_categories(names: Sequence[str] | Arrow) -> tuple[str, ...]:
    """By value if all are numbers, or else alphabetically, ignoring case."""
    texts = pa.array(names, pa.large_string())
    if are_numerals(texts):
        keys = pc.replace_substring(texts, ",", ".").cast(pa.float64())
    else:
        keys = _normalize(texts)
    table = pa.table({"key": keys, "text": texts})
    return tuple(table.sort_by([("key", "ascending"), ("text", "ascending")])["text"].to_pylist())


def category_codes(column: RawColumn, names: Sequence[str]) -> Array:
    """For each row the index of its value in `names`, or -1."""
    texts, rows = column.distinct()
    return match_categories(texts, names)[rows]


def match_categories(texts: Sequence[str] | Arrow, names: Sequence[str] | Arrow) -> Array:
    """Each text's index in `names`, or -1. Another spelling matches if it fits only one name."""
    texts, names = pa.array(texts, pa.large_string()), pa.array(names, pa.large_string())
    exact = pc.index_in(texts, names)
    if not exact.null_count:
        return np.array(exact, np.int64)
    codes = np.array(exact.fill_null(-1), np.int64)
    unmatched = np.flatnonzero((codes < 0) & np.asarray(pc.not_equal(texts, "")))
    if len(unmatched):
        keys = _normalize(names)
        distinct_keys, counts = pc.value_counts(keys).flatten()
        is_ambiguous = pc.is_in(keys, distinct_keys.filter(pc.greater(counts, 1)))
        found = pc.index_in(_normalize(texts.take(unmatched)), pc.if_else(is_ambiguous, None, keys))
        codes[unmatched] = np.asarray(found.fill_null(-1))
    return codes


def match_labels(texts: Sequence[str] | Arrow, classes: Sequence[str]) -> Array:
    """As `match_categories`, but 0 and 1 stand in for the classes False and True, and back."""
    codes = match_categories(texts, classes)
    keys = _normalize(pa.array(classes, pa.large_string())).to_pylist()
    if set(keys) not in ({"0", "1"}, {"false", "true"}):
        return codes
    return np.where(codes < 0, match_categories(texts, [_STAND_INS[key] for key in keys]), codes)


def _normalize(texts: Arrow) -> Arrow:
    """Equates "Male" and "male", "1" and "1.0", a time's trailing zeros, and Unicode's forms."""
    if not pc.all(pc.string_is_ascii(texts)).as_py():
        texts = pc.utf8_normalize(texts, "NFKC")
    texts = pc.replace_substring_regex(texts, r"^(\d\d:\d\d:\d\d(\.\d*[1-9])?)\.?0*$", r"\1")
    return pc.replace_substring_regex(pc.utf8_lower(texts), r"^(-?\d+)[.,]0+$", r"\1")
