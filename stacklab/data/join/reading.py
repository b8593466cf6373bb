"""Reading a side table's file by a plan: for training, or a newer one for new rows."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stacklab.core import Array
from stacklab.data.join.keys import KeyIndex, has_key, key_values
from stacklab.data.join.plan import JoinPlan
from stacklab.data.join.side_table import SideTable, time_values
from stacklab.data.join.summaries import summarize
from stacklab.data.names import count_of, match_names, quote, quote_list
from stacklab.data.parse.columns import infer_parse_options, parse_column
from stacklab.data.read.formats import open_other_table
from stacklab.data.read.table import Arrow, RawColumn, RawColumns, TableFile
from stacklab.data.sources import source_at, split_name
from stacklab.errors import InputError
from stacklab.recipe import Kind, Recipe
from stacklab.recipe.joins import split_join


def stem_of(file: str) -> str:
    return split_name(file)[0].removesuffix(".frame")


def read_side(plan: JoinPlan, columns: RawColumns, notes: list[str]) -> SideTable:
    """`columns` are the keys, the time and the sources. Sources leave it as they are parsed."""
    first = columns[plan.pairs[0].theirs]
    keys, times = [key_values(columns[key.theirs], key) for key in plan.keys], None
    is_usable = has_key(keys, len(first.rows))
    if plan.time:
        times = _read_times(plan, columns[plan.time.theirs], notes)
        is_usable &= ~np.isnan(times)
    if not len(rows := np.flatnonzero(is_usable)):
        names = quote_list(pair.theirs for pair in plan.pairs)
        raise InputError(f"No row of {plan.file} has a value in {names}. Check --join.")
    groups = KeyIndex([key.take(rows) for key in keys], len(rows), None).groups
    sort_keys = [groups] if times is None else [times[rows], groups]
    order = np.lexsort(sort_keys)
    rows = rows[order]
    is_first = np.r_[True, np.any([np.diff(key[order]) for key in sort_keys], axis=0)]

    cells = {
        name: _parse(columns.pop(name), kind, plan.is_summary, notes).take(rows)
        for name, kind in plan.kinds.items()
    }
    if not plan.is_summary and not is_first.all():
        _refuse_conflicts(plan, first, rows, is_first, cells)
        notes.append(f"{plan.file} repeats {count_of(int((~is_first).sum()), 'row')} exactly.")
        rows, cells = rows[is_first], {name: one.filter(is_first) for name, one in cells.items()}
    elif plan.is_summary and times is None:
        starts = np.flatnonzero(is_first)
        stops = np.r_[starts[1:], len(rows)]
        rows, cells = rows[starts], summarize(plan.columns, pa.table(cells), None, starts, stops)
        cells[plan.columns[0].name] = pa.array(stops - starts)
    compared = keys if times is None else [*keys, times]
    index = pa.table(compared, names=[pair.theirs for pair in plan.pairs]).take(rows)
    return SideTable(plan, index, pa.table(cells), first.file.decimal)


def read_columns(table: TableFile, names: Iterable[str], as_text: Collection[str]) -> RawColumns:
    names = list(dict.fromkeys(names))
    return table.read(names, set(names).difference(as_text))


def with_newer_table(
    sides: Sequence[SideTable], newer: Path, recipe: Recipe, notes: list[str]
) -> tuple[SideTable, ...]:
    """It replaces the side table of its name, or else the only one that has its columns."""
    file, keys = split_join(str(newer))
    if keys and not newer.exists():
        raise InputError(f"The run knows its keys. Pass only the file, as in --join {file}.")
    if not sides:
        raise InputError(f"The run has no side table for {newer.name} to replace (--join).")
    known = [name for side in sides for name in _read_by(side.plan)]
    with open_other_table(source_at(newer), recipe, known) as table:
        notes += table.notes
        files = list(dict.fromkeys(side.plan.file for side in sides))
        fitting = {side.plan.file for side in sides if not _absent(side.plan, table)}
        named = [file for file in files if stem_of(file) == stem_of(newer.name)]
        if len(chosen := named or (files if len(files) == 1 else list(fitting))) != 1:
            raise InputError(
                f"Which side table does {table} replace? Name it as one of {quote_list(files)}."
            )
        return tuple(_read_again(s, table, notes) if s.plan.file in chosen else s for s in sides)


def _read_by(plan: JoinPlan) -> list[str]:
    return list(dict.fromkeys([*(pair.theirs for pair in plan.pairs), *plan.kinds]))


def _absent(plan: JoinPlan, table: TableFile) -> list[str]:
    found = match_names(_read_by(plan), table.names)
    return [name for name in _read_by(plan) if name not in found]


def _read_again(side: SideTable, table: TableFile, notes: list[str]) -> SideTable:
    plan = side.plan
    if absent := _absent(plan, table):
        raise InputError(f"{table} lacks columns that {plan.file} had: {quote_list(absent)}.")
    in_file = match_names(_read_by(plan), table.names)
    compared = {pair.theirs for pair in plan.pairs}
    as_text = [in_file[n] for n in in_file if n in compared or plan.kinds[n] != "number"]
    read = read_columns(table, in_file.values(), as_text)
    columns = {name: read.pop(file_name) for name, file_name in in_file.items()}
    return read_side(plan.model_copy(update={"file": str(table)}), columns, notes)


def _read_times(plan: JoinPlan, column: RawColumn, notes: list[str]) -> Array:
    assert plan.time
    times, kind = time_values(column, plan.time), "date" if plan.time.is_date else "number"
    column.reject(
        times.unparsed,
        f"is not a {kind}, as the times in {quote(plan.time.ours)} are. Fix it, or name another "
        f"column with {plan.flag('time=COLUMN')}.",
    )
    if n_blank := int(np.isnan(times.values).sum()):
        notes.append(
            f"Left out {count_of(n_blank, 'row')} of {plan.file} without a time in "
            f"{quote(column.name)}. If that is not when a row became known, pass "
            f"{plan.flag('time=none')}."
        )
    return times.values


def _parse(column: RawColumn, kind: Kind, is_summary: bool, notes: list[str]) -> Arrow:
    """Numbers and dates are read by this file's conventions. A lookup passes words on unchanged."""
    if kind in ("category", "text") and not is_summary:
        return column.strings().dictionary_encode()
    options = infer_parse_options(kind, [column], notes)
    if options.ticks:
        options = options.model_copy(update={"ticks": 1})  # seconds, whatever a file's unit
    values = parse_column(column, kind, options, notes)
    if kind != "category":
        return pa.array(values, from_pandas=True)
    codes, names = values.codes.astype(np.int32), pa.array(options.categories, pa.large_string())
    return pa.DictionaryArray.from_arrays(codes, names, mask=codes < 0)


def _refuse_conflicts(
    plan: JoinPlan, key: RawColumn, rows: Array, is_first: Array, cells: Mapping[str, Arrow]
) -> None:
    """A lookup may repeat a whole row, but cannot choose between two."""
    later = np.flatnonzero(~is_first)
    for name, values in cells.items():
        one, other = values.take(later - 1), values.take(later)
        is_same = pc.coalesce(pc.equal(one, other), pc.equal(one.is_null(), other.is_null()))
        if len(differing := later[~np.asarray(is_same)]):
            before, after = rows[differing[0] - 1], rows[differing[0]]
            raise InputError(
                f"{key.locate(after)}: {key.quoted(after)} repeats the key"
                f"{' and time' if plan.time else ''} of row {before + 1:,} with another "
                f"{quote(name)}, so a lookup would multiply rows. Keep one of them, add a column "
                f"to the key, or to sum up each key's rows train with {plan.flag('summary')}."
            )
