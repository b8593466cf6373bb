"""A column's kind: telling it from the training cells, and reading any file's cells as that."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stacklab.core import Array
from stacklab.data.dataset import ParseOptions
from stacklab.data.names import count_of, quote
from stacklab.data.parse.categories import find_levels, match_categories
from stacklab.data.parse.dates import look_like_dates, parse_dates
from stacklab.data.parse.numbers import (
    LARGEST,
    Parsed,
    are_missing,
    mark_shown,
    matches,
    parse_numbers,
    unit_of,
)
from stacklab.data.read.table import FileInfo, RawColumn
from stacklab.errors import InputError
from stacklab.recipe import Kind

Values = Any  # a numpy or a pandas array

_PROBE = 2000


def infer_kind(column: RawColumn) -> Kind:
    if not column.is_text:
        return "number"
    texts, codes = column.distinct()
    counts = np.bincount(codes) * ~are_missing(texts)
    filled = int(counts.sum())
    if not filled:
        return "number" if len(texts) - matches(texts, "^$").sum() <= 1 else "category"
    allowed = max(filled // 100, int(filled >= 5))
    words = ~matches(texts, r"\p{Nd}|(?i)^[-+]?inf(inity)?$") & (counts > 0)
    # One word among many different numbers, such as "unknown", is a way to write a gap.
    if words.sum() == 1 and len(texts) > 20:
        allowed += int(counts[words].sum())
    if counts[words].sum() <= allowed:
        probe = np.flatnonzero(counts * ~words)
        probe = probe[:: len(probe) // _PROBE + 1]
        few = replace(column, values=pa.chunked_array([texts.take(probe)]))
        if counts[probe] @ look_like_dates(few.values) > 0.8 * counts[probe].sum():
            if parse_dates(column)[0].unparsed.sum() <= allowed:
                return "date"
        elif _are_numbers(few, column, allowed):
            return "number"
    lengths = pc.binary_length(texts).to_numpy()  # in bytes, as a kanji says more than a letter
    wordy = matches(texts, r"[\s\pZ]").mean() > 0.5 or lengths.mean() > 40
    varied = len(texts) > max(20, filled / 2) or (len(texts) > 200 and lengths.mean() > 40)
    return "text" if wordy and varied else "category"


def _are_numbers(few: RawColumn, column: RawColumn, allowed: int) -> bool:
    few = replace(few, rows=np.arange(len(few.values)), origin=replace(few.origin, decimal="."))
    if parse_numbers(few, _unit(few)).unparsed.mean() > 0.6:
        return False
    return bool(parse_numbers(column, _unit(column)).unparsed.sum() <= allowed)


def _unit(column: RawColumn) -> str:
    return unit_of(pc.unique(column.values)) if column.is_text else ""


def infer_parse_options(kind: Kind, columns: Sequence[RawColumn], notes: list[str]) -> ParseOptions:
    """`columns` are the training cells, and then any extra ones."""
    train = columns[0]
    if kind == "number":
        mark = mark_shown(train)
        return ParseOptions(
            unit=_unit(train),
            decimal=None if mark == train.origin.decimal else mark,
            ticks=train.origin.ticks.get(train.name),
            blank=train.values.null_count == len(train.rows),
        )
    if kind == "date":
        return ParseOptions(date_order=parse_dates(train)[1] or train.origin.date_order)
    if kind == "text":
        return ParseOptions()
    levels = find_levels(columns)
    if levels.merged:
        other, name = map(quote, levels.merged)
        notes.append(f"In column {quote(train.name)}, spellings like {other} count as {name}.")
    return ParseOptions(categories=levels.names)


def parse_column(column: RawColumn, kind: Kind, reading: ParseOptions, notes: list[str]) -> Values:
    if kind == "text":
        texts = pc.replace_substring(column.values, "\N{NO-BREAK SPACE}", " ")
        return pc.if_else(pc.equal(texts, ""), None, texts).to_pandas().array
    if kind == "category":
        return _categories(column, reading.categories)
    if kind == "date":
        parsed, _ = parse_dates(column, reading.date_order)
    else:
        parsed = parse_numbers(column, reading.unit)
        if reading.ticks and (ticks := column.origin.ticks.get(column.name)):
            parsed.values[:] = parsed.values * reading.ticks / ticks
        if (absurd := np.abs(parsed.values) > LARGEST).any():
            notes.append(_as_gaps(column, absurd, "is infinite or too large"))
            parsed.values[absurd] = np.nan
    if parsed.unparsed.any() and not reading.blank:
        _refuse_if_mostly_strays(column, parsed, kind)
        notes.append(_as_gaps(column, parsed.unparsed, f"is not a {kind}"))
    return parsed.values


def missing_column(kind: Kind, reading: ParseOptions, rows: int) -> Values:
    """A column that a file lacks."""
    blank = pa.chunked_array([pa.repeat("", rows)])
    return parse_column(RawColumn("", blank, FileInfo(""), np.arange(rows)), kind, reading, [])


def _categories(column: RawColumn, known: tuple[str, ...]) -> Values:
    """Values that training lacks stand after its own, as read, so that known codes do not move."""
    texts, rows = column.distinct()
    codes = match_categories(texts, pa.array(known, texts.type))
    is_new = (codes < 0) & np.asarray(pc.not_equal(texts, ""))
    codes[is_new] = len(known) + np.arange(is_new.sum())
    names = pd.Index([*known, *texts.filter(is_new).to_pylist()], dtype="str")
    return pd.Categorical.from_codes(codes[rows], names)


def _refuse_if_mostly_strays(column: RawColumn, parsed: Parsed, kind: Kind) -> None:
    unparsed = column.take(parsed.unparsed)
    if (
        len(unparsed.rows) > max(2, pd.notna(parsed.values).sum())
        and len(unparsed.distinct()[0]) > 1
    ):
        better = "date" if look_like_dates(unparsed.values[:20]).all() else "category"
        raise InputError(
            f"{unparsed.where(0)}: {unparsed.quoted(0)} is not a {kind}, nor is most of the "
            f"column. Mend it, or pass --kind {quote(f'{column.name}={better}')} or --drop."
        )


def _as_gaps(column: RawColumn, which: Array, why: str) -> str:
    first, others = int(which.argmax()), int(which.sum()) - 1
    rest = f", as do {count_of(others, 'more cell')}".replace("do 1 ", "does 1 ") if others else ""
    return f"{column.where(first)}: {column.quoted(first)} {why}. It counts as missing{rest}."
