"""Inferring a column's kind from the training file, and parsing any file's column as that kind."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stacklab.core import Array, mapped
from stacklab.data.dataset import ParseOptions, Schema
from stacklab.data.names import count_of, quote
from stacklab.data.parse.categories import category_codes, find_categories, match_categories
from stacklab.data.parse.dates import look_like_dates, parse_dates
from stacklab.data.parse.numbers import (
    LARGEST,
    Parsed,
    are_missing,
    column_decimal,
    column_unit,
    matches,
    parse_numbers,
)
from stacklab.data.read.table import Arrow, FileInfo, RawColumn, RawColumns
from stacklab.recipe import Kind

Values = Any  # a numpy or a pandas array

_SAMPLE_SIZE = 2000


def infer_kind(column: RawColumn) -> Kind:
    if not column.is_text:
        return "number"
    texts, codes = column.distinct()
    counts = np.bincount(codes) * ~are_missing(texts)
    n_filled = int(counts.sum())
    if not n_filled:
        return "number" if len(texts) - matches(texts, "^$").sum() <= 1 else "category"
    max_unparsed = max(n_filled // 100, int(n_filled >= 5))
    is_word = ~matches(texts, r"\p{Nd}|(?i)^[-+]?inf(inity)?$") & (counts > 0)
    # One word among many different numbers, such as "unknown", stands for a missing value.
    if is_word.sum() == 1 and len(texts) > 20:
        max_unparsed += int(counts[is_word].sum())
    if counts[is_word].sum() <= max_unparsed:
        # A sample rules most columns out before all of their cells are parsed.
        picked = np.flatnonzero(counts * ~is_word)
        picked = picked[:: len(picked) // _SAMPLE_SIZE + 1]
        values = pa.chunked_array([texts.take(picked)])
        sample = RawColumn(column.name, values, FileInfo("", decimal="."), picked)
        if counts[picked] @ look_like_dates(values) > 0.8 * counts[picked].sum():
            if parse_dates(column).unparsed.sum() <= max_unparsed:
                return "date"
        elif _not_numbers(sample).mean() <= 0.6 and _not_numbers(column).sum() <= max_unparsed:
            return "number"
    is_long = pc.binary_length(texts).to_numpy().mean() > 40  # bytes: a kanji outweighs a letter
    is_prose = is_long or matches(texts, r"[\s\pZ]").mean() > 0.5
    is_varied = len(texts) > max(20, n_filled / 2) or (len(texts) > 200 and is_long)
    return "text" if is_prose and is_varied else "category"


def _not_numbers(column: RawColumn) -> Array:
    return parse_numbers(column, column_unit(column)).unparsed


def infer_parse_options(kind: Kind, columns: Sequence[RawColumn], notes: list[str]) -> ParseOptions:
    """`columns` are the training file's column, then that of --extra if there is one."""
    train = columns[0]
    if kind == "number":
        decimal = column_decimal(train)
        return ParseOptions(
            unit=column_unit(train),
            decimal=None if decimal == train.file.decimal else decimal,
            ticks=train.file.ticks.get(train.name),
            blank=train.values.null_count == len(train.rows),
        )
    if kind == "date":
        return ParseOptions(date_order=parse_dates(train).date_order or train.file.date_order)
    if kind == "category":
        return ParseOptions(categories=find_categories(columns, notes))
    return ParseOptions()


def infer_all_parse_options(
    kinds: Mapping[str, Kind], tables: Sequence[RawColumns], notes: list[str]
) -> dict[str, ParseOptions]:
    """Without the default ones, to keep a wide table's schema small."""
    found = {
        name: infer_parse_options(kind, [table[name] for table in tables if name in table], notes)
        for name, kind in kinds.items()
    }
    return {name: options for name, options in found.items() if options != ParseOptions()}


def parse_features(columns: RawColumns, schema: Schema, notes: list[str]) -> pd.DataFrame:
    """Removes each feature from `columns` as it goes, so that no table is in memory twice."""
    rows = next(iter(columns.values())).rows
    numbers = schema.features_of("number")
    block = mapped.empty(len(numbers), len(rows))  # one block makes a wide frame quick to slice
    block_rows, others, freed_cells = dict(zip(numbers, block, strict=True)), {}, 0
    for name, kind in schema.kinds.items():
        options = schema.options_for(name)
        column = columns.pop(name, None) or _blank_column(rows)
        values = parse_column(column, kind, options, notes)
        if kind == "category" and schema.new_is_missing:
            values = values.set_categories(values.categories[: len(options.categories)])
        if kind == "number":
            block_rows[name][:] = values
        else:
            others[name] = values
        freed_cells += len(rows)
        if freed_cells > 4_000_000:
            pa.default_memory_pool().release_unused()
            freed_cells = 0
    frame = pd.DataFrame(block.T, columns=pd.Index(numbers, dtype="str"), copy=False)
    if others:
        frame = pd.concat([frame, pd.DataFrame(others, copy=False)], axis=1)[list(schema.kinds)]
    return frame


def parse_column(column: RawColumn, kind: Kind, options: ParseOptions, notes: list[str]) -> Values:
    if kind == "text":
        texts = pc.replace_substring(column.values, "\N{NO-BREAK SPACE}", " ")
        return pc.if_else(pc.equal(texts, ""), None, texts).to_pandas().array
    if kind == "category":
        return _categorical(column, options.categories)
    if kind == "date":
        parsed = parse_dates(column, options.date_order)
    else:
        parsed = _with_booleans(column, parse_numbers(column, options.unit))
        parsed.values[:] = in_ticks(parsed.values, column, options)
        if (too_large := np.abs(parsed.values) > LARGEST).any():
            notes.append(_missing_note(column, too_large, "is infinite or too large"))
            parsed.values[too_large] = np.nan
    if parsed.unparsed.any() and not options.blank:
        _reject_if_mostly_unparsed(column, parsed, kind)
        notes.append(_missing_note(column, parsed.unparsed, f"is not a {kind}"))
    return parsed.values


def _with_booleans(column: RawColumn, parsed: Parsed) -> Parsed:
    """One file may write True and False where another writes 1 and 0."""
    if not parsed.unparsed.any() or np.isfinite(parsed.values).any():
        return parsed
    codes = category_codes(column, ("False", "True"))
    if (codes[parsed.unparsed] < 0).any():
        return parsed
    return Parsed(np.where(codes < 0, np.nan, codes), np.zeros(len(codes), bool))


def in_ticks(values: Array, column: RawColumn, options: ParseOptions) -> Array:
    """A column's durations in training's unit. Other numbers stay as they are."""
    ticks = column.file.ticks.get(column.name)
    return values * options.ticks / ticks if ticks and options.ticks else values


def _blank_column(rows: Array) -> RawColumn:
    """Stands in for a column that the --extra file lacks."""
    return RawColumn("", pa.chunked_array([pa.repeat("", len(rows))]), FileInfo(""), rows)


def _categorical(column: RawColumn, known: tuple[str, ...]) -> Values:
    """New categories are appended, so that those of training keep their codes."""
    texts, rows = column.distinct()
    known_texts, dtype = _known_categories(known)
    codes = match_categories(texts, known_texts)
    if (codes >= 0).all():
        return pd.Categorical.from_codes(codes[rows], dtype=dtype, validate=False)
    is_new = (codes < 0) & np.asarray(pc.not_equal(texts, ""))
    codes[is_new] = len(known) + np.arange(is_new.sum())
    names = pd.Index([*known, *texts.filter(is_new).to_pylist()], dtype="str")
    return pd.Categorical.from_codes(codes[rows], names)


@lru_cache(maxsize=64)  # to a server of single rows, making these costs more than the parsing
def _known_categories(known: tuple[str, ...]) -> tuple[Arrow, pd.CategoricalDtype]:
    return pa.array(known, pa.large_string()), pd.CategoricalDtype(pd.Index(known, dtype="str"))


def _reject_if_mostly_unparsed(column: RawColumn, parsed: Parsed, kind: Kind) -> None:
    unparsed, n_parsed = column.filter(parsed.unparsed), pd.notna(parsed.values).sum()
    if len(unparsed.rows) > max(2, n_parsed) and len(unparsed.distinct()[0]) > 1:
        better = "date" if look_like_dates(unparsed.values[:20]).all() else "category"
        advice = f"Fix the values, or pass --kind {quote(f'{column.name}={better}')} or --drop."
        column.reject(parsed.unparsed, f"is not a {kind}, nor is most of the column. {advice}")


def _missing_note(column: RawColumn, mask: Array, problem: str) -> str:
    n_more = int(mask.sum()) - 1
    more = f", along with {count_of(n_more, 'more cell')}" if n_more else ""
    return f"{column.describe_first(mask)} {problem}. It counts as missing{more}."
