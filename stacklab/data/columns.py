"""A column's kind: telling it from the training cells, and reading any file's cells as that."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stacklab.data.categories import levels_of, places
from stacklab.data.cells import Cells, Origin
from stacklab.data.dataset import Reading
from stacklab.data.dates import look_like_dates, parse_dates
from stacklab.data.names import counted, shown
from stacklab.data.numbers import (
    LARGEST,
    Parsed,
    are_gaps,
    mark_shown,
    matches,
    parse_numbers,
    unit_of,
)
from stacklab.errors import InputError
from stacklab.models.rows import Array
from stacklab.recipe import Kind

Values = Any  # a numpy or a pandas array

_PROBE = 2000


def kind_of(cells: Cells) -> Kind:
    if not cells.is_text:
        return "number"
    texts, codes = cells.distinct()
    counts = np.bincount(codes) * ~are_gaps(texts)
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
        few = replace(cells, values=pa.chunked_array([texts.take(probe)]))
        if counts[probe] @ look_like_dates(few.values) > 0.8 * counts[probe].sum():
            if parse_dates(cells)[0].strays.sum() <= allowed:
                return "date"
        elif _are_numbers(few, cells, allowed):
            return "number"
    lengths = pc.binary_length(texts).to_numpy()  # in bytes, as a kanji says more than a letter
    wordy = matches(texts, r"[\s\pZ]").mean() > 0.5 or lengths.mean() > 40
    varied = len(texts) > max(20, filled / 2) or (len(texts) > 200 and lengths.mean() > 40)
    return "text" if wordy and varied else "category"


def _are_numbers(few: Cells, cells: Cells, allowed: int) -> bool:
    few = replace(few, rows=np.arange(len(few.values)), origin=replace(few.origin, decimal="."))
    if parse_numbers(few, _unit(few)).strays.mean() > 0.6:
        return False
    return bool(parse_numbers(cells, _unit(cells)).strays.sum() <= allowed)


def _unit(cells: Cells) -> str:
    return unit_of(pc.unique(cells.values)) if cells.is_text else ""


def reading_of(kind: Kind, columns: Sequence[Cells], notes: list[str]) -> Reading:
    """`columns` are the training cells, and then any extra ones."""
    train = columns[0]
    if kind == "number":
        mark = mark_shown(train)
        return Reading(
            unit=_unit(train),
            decimal=None if mark == train.origin.decimal else mark,
            ticks=train.origin.ticks.get(train.name),
            blank=train.values.null_count == len(train.rows),
        )
    if kind == "date":
        return Reading(date_order=parse_dates(train)[1] or train.origin.date_order)
    if kind == "text":
        return Reading()
    levels = levels_of(columns)
    if levels.merged:
        other, name = map(shown, levels.merged)
        notes.append(f"In column {shown(train.name)}, spellings like {other} count as {name}.")
    return Reading(categories=levels.names)


def typed(cells: Cells, kind: Kind, reading: Reading, notes: list[str]) -> Values:
    if kind == "text":
        texts = pc.replace_substring(cells.values, "\N{NO-BREAK SPACE}", " ")
        return pd.array(pc.if_else(pc.equal(texts, ""), None, texts), dtype="str")
    if kind == "category":
        return _categories(cells, reading.categories)
    if kind == "date":
        parsed, _ = parse_dates(cells, reading.date_order)
    else:
        parsed = parse_numbers(cells, reading.unit)
        if reading.ticks and (ticks := cells.origin.ticks.get(cells.name)):
            parsed.values[:] = parsed.values * reading.ticks / ticks
        if (absurd := np.abs(parsed.values) > LARGEST).any():
            notes.append(_as_gaps(cells, absurd, "is infinite or too large"))
            parsed.values[absurd] = np.nan
    if parsed.strays.any() and not reading.blank:
        _refuse_if_mostly_strays(cells, parsed, kind)
        notes.append(_as_gaps(cells, parsed.strays, f"is not a {kind}"))
    return parsed.values


def gaps_like(kind: Kind, reading: Reading, rows: int) -> Values:
    """A column that a file lacks."""
    blank = pa.chunked_array([pa.repeat("", rows)])
    return typed(Cells("", blank, Origin(""), np.arange(rows)), kind, reading, [])


def _categories(cells: Cells, known: tuple[str, ...]) -> Values:
    """Values that training lacks stand after its own, as read, so that known codes do not move."""
    texts, rows = cells.distinct()
    codes = places(texts, pa.array(known, texts.type))
    is_new = (codes < 0) & np.asarray(pc.not_equal(texts, ""))
    codes[is_new] = len(known) + np.arange(is_new.sum())
    names = pd.Index([*known, *texts.filter(is_new).to_pylist()], dtype="str")
    return pd.Categorical.from_codes(codes[rows], names)


def _refuse_if_mostly_strays(cells: Cells, parsed: Parsed, kind: Kind) -> None:
    strays = cells.take(parsed.strays)
    if len(strays.rows) > max(2, pd.notna(parsed.values).sum()) and len(strays.distinct()[0]) > 1:
        better = "date" if look_like_dates(strays.values[:20]).all() else "category"
        raise InputError(
            f"{strays.where(0)}: {strays.quoted(0)} is not a {kind}, nor is most of the column. "
            f"Mend it, or pass --kind {shown(f'{cells.name}={better}')} or --drop."
        )


def _as_gaps(cells: Cells, which: Array, why: str) -> str:
    first, others = int(which.argmax()), int(which.sum()) - 1
    rest = f", as do {counted(others, 'more cell')}".replace("do 1 ", "does 1 ") if others else ""
    return f"{cells.where(first)}: {cells.quoted(first)} {why}. It counts as missing{rest}."
