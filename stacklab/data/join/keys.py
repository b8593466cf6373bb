"""Finding the key of each row among a side table's keys, however the two spell it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stacklab.core import Array
from stacklab.data.join.plan import ColumnPair
from stacklab.data.parse.categories import are_numerals
from stacklab.data.parse.dates import parse_dates
from stacklab.data.parse.numbers import are_missing, matches, replace_all
from stacklab.data.read.table import Arrow, RawColumn, RawColumns

_PLAIN_FORMS = [
    (r"[\s\pZ]+", " "),
    (r"^true$", "1"),
    (r"^false$", "0"),
    (r"^\+?(-?)0*(\d+)(?:[.,]0*|[.,](\d*[1-9])0*)?$", r"\1\2.\3"),
    (r"^(-?\d+)\.$", r"\1"),
]


def key_values(column: RawColumn, pair: ColumnPair) -> Arrow:
    """Dictionary-encoded dates or texts, with null for a blank cell. 7.0 is always 7."""
    if pair.is_date:
        return pa.array(parse_dates(column, pair.date_order).values).dictionary_encode()
    texts, codes = column.distinct()
    if pc.any(pc.ends_with(texts, ".0")).as_py():
        whole = pc.replace_substring_regex(texts, r"^(-?\d+)\.0$", r"\1").dictionary_encode()
        texts, codes = whole.dictionary, whole.indices.to_numpy()[codes]
    return pa.DictionaryArray.from_arrays(codes, texts, mask=matches(texts, "^$")[codes])


def has_key(columns: Sequence[Arrow], n_rows: int) -> Array:
    """Which rows of a side table have a value in each of these `key_values`.

    As in a feature, a word such as "NA" is missing among numbers, and a value among words.
    """
    usable = np.ones(n_rows, bool)
    for column in columns:
        usable &= np.asarray(column.is_valid())
        if not pa.types.is_timestamp(column.dictionary.type):
            is_missing = are_missing(column.dictionary)
            if is_missing.any() and are_numerals(column.dictionary.filter(~is_missing)):
                usable &= ~is_missing[column.indices.fill_null(0).to_numpy()]
    return usable


def _plain_forms(texts: Arrow, decimal: str | None) -> Arrow:
    """What "Tokyo" and "TOKYO" have in common, or "007", "7.0" and 7. No digit is lost."""
    needs_work = ~matches(texts, r"^[1-9]\d*$")  # most keys are such, and patterns are slow
    rest = pc.utf8_lower(pc.utf8_normalize(texts.filter(needs_work), "NFKC"))
    mark = "." if decimal == "," else ","
    has_thousands = matches(rest, rf"^-?[1-9]\d{{0,2}}([{mark} ']\d{{3}})+([.,]0\d?)?$")
    ungrouped = pc.replace_substring_regex(rest, rf"[{mark} '](\d{{3}})", r"\1")
    rest = replace_all(pc.if_else(has_thousands, ungrouped, rest), _PLAIN_FORMS)
    return pc.replace_with_mask(texts, needs_work, rest)


def _only_positions(wanted: Arrow, known: Arrow) -> Array:
    """Where each wanted value is among the known ones, or -1 if it is not there just once."""
    distinct = wanted.dictionary_encode()
    hits = pc.index_in(known, distinct.dictionary).fill_null(-1).to_numpy()  # hashes only the few
    positions, found = np.flatnonzero(hits >= 0), np.full(len(distinct.dictionary), -1)
    found[hits[positions]] = positions
    found[np.bincount(hits[positions], minlength=len(found)) > 1] = -1
    return np.asarray(found[distinct.indices.to_numpy()])


@dataclass(frozen=True)
class _Spellings:
    """The different values of one key column of a side table."""

    values: Arrow
    decimal: str | None

    def find(self, values: Arrow, decimal: str | None) -> Array:
        """Each value's position, or -1. Another spelling matches if it fits only one value."""
        found = _only_positions(values, self.values)
        if (found < 0).any() and self._is_loose:
            rest = _plain_forms(values.filter(found < 0), decimal)
            found[found < 0] = _only_positions(rest, self._plain)
        return found

    def variants(self) -> list[str]:
        """Two values that differ only in their spelling, if there are such."""
        if not len(shared := self._shared_forms):
            return []
        return list(self.values.filter(pc.is_in(self._plain, shared[:1]))[:2].to_pylist())

    @property
    def _is_loose(self) -> bool:
        """Where "aB" and "Ab", "cD" and "Cd" and so on all occur, spelling is part of a code."""
        return not pa.types.is_timestamp(self.values.type) and len(self._shared_forms) <= 3

    @cached_property
    def _shared_forms(self) -> Arrow:
        if pa.types.is_timestamp(self.values.type) or self._plain.equals(self.values):
            return self.values[:0]
        forms, counts = pc.value_counts(self._plain).flatten()
        return forms.filter(pc.greater(counts, 1))

    @cached_property
    def _plain(self) -> Arrow:
        return _plain_forms(self.values, self.decimal)


class KeyIndex:
    """Numbers the different keys of a side table from 0, in the order in which they first occur."""

    def __init__(self, columns: Sequence[Arrow], n_rows: int, decimal: str | None) -> None:
        """`columns` come from `key_values`, without nulls. Without any, all rows share a key."""
        self.groups = np.zeros(n_rows, np.int64)
        self.spellings = [_Spellings(column.dictionary, decimal) for column in columns]
        self._prefixes = []  # the different combinations of the first one, two and more columns
        for column in columns:
            combined = self.groups * len(column.dictionary) + column.indices.to_numpy()
            self.groups, distinct = pd.factorize(combined)
            self._prefixes.append(pd.Index(distinct))
        self.sizes = np.bincount(self.groups)

    def find(self, columns: Sequence[Arrow], n_rows: int, decimal: str | None) -> Array:
        """The number of each row's key, or -1. It does not depend on the other rows."""
        groups = np.zeros(n_rows, np.int64)
        for column, known, prefixes in zip(columns, self.spellings, self._prefixes, strict=True):
            codes = np.append(known.find(column.dictionary, decimal), -1)
            codes = codes[column.indices.fill_null(-1).to_numpy()]
            is_known = (groups >= 0) & (codes >= 0)
            groups = prefixes.get_indexer(
                np.where(is_known, groups * len(known.values) + codes, -1)
            )
        return groups


def index_of(columns: RawColumns, keys: Sequence[ColumnPair]) -> KeyIndex:
    """Of those of a side table's rows that have a key."""
    first = next(iter(columns.values()))
    values = [key_values(columns[key.theirs], key) for key in keys]
    usable = has_key(values, len(first.rows))
    return KeyIndex([one.filter(usable) for one in values], usable.sum(), first.file.decimal)
