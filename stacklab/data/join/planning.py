"""Deciding whether a side table is looked up or summed up, and which columns it adds."""

import re
from collections.abc import Collection, Iterator, Mapping

import pyarrow.compute as pc

from stacklab.data.join.key_choice import KeyChooser, requested_kinds
from stacklab.data.join.keys import index_of
from stacklab.data.join.plan import AddedColumn, JoinPlan, Statistic
from stacklab.data.join.reading import read_columns, stem_of
from stacklab.data.join.summaries import STATISTICS
from stacklab.data.names import is_index, match_names, normalize_name, quote, quote_list
from stacklab.data.parse.columns import infer_kind
from stacklab.data.read.table import RawColumns
from stacklab.errors import InputError
from stacklab.recipe import Kind
from stacklab.recipe.spans import parse_span

_MOST_REPEATED = 0.25  # of a lookup's keys: fewer repeats are more likely a fault than a history
_CODE = re.compile(r"0\d+|\d{16,}")  # digits that a float would change
_FEWEST_IDS = 20


def plan_join(
    chooser: KeyChooser, taken: Collection[str], notes: list[str]
) -> tuple[JoinPlan, RawColumns]:
    """The plan, and the side table's columns. `taken` are the names that the rows have so far."""
    keys, time = chooser.choose()
    plan = JoinPlan(file=str(chooser.side), keys=tuple(keys), time=time)
    kinds, columns = _read_sources(chooser, plan, notes)
    if is_summary := _is_summary(chooser, plan, columns, has_values=bool(kinds)):
        kinds = _summable(plan, kinds, columns, notes)
    added = tuple(_named(_wanted(plan, kinds, is_summary), stem_of(plan.file), taken))
    update = {"lag": _lag(chooser, plan), "is_summary": is_summary, "kinds": kinds}
    return plan.model_copy(update=update | {"columns": added}), columns


def _read_sources(
    chooser: KeyChooser, plan: JoinPlan, notes: list[str]
) -> tuple[dict[str, Kind], RawColumns]:
    """Without times, a row's own target may be among the side table's, so none of those is read."""
    side = chooser.side
    unused = {key.theirs for key in plan.keys} | side.binary
    names = [name for name in side.names if name not in unused and not is_index(name)]
    if not plan.time and (leaking := list(match_names(chooser.outcomes, names).values())):
        names = [name for name in names if name not in leaking]
        notes.append(
            f"Left out {quote_list(leaking)} of {side}: the rows to predict lack it, and a "
            "training row could be shown its own. Under --time, earlier values can count."
        )
    codes = [name for name in names if any(map(_CODE.fullmatch, side.head[name]))]
    given: dict[str, Kind] = dict.fromkeys([*codes, *side.categorical], "category")
    given |= requested_kinds(chooser.recipe.kind, side)
    if plan.time:
        given[plan.time.theirs] = "date" if plan.time.is_date else "number"
    compared = [pair.theirs for pair in plan.pairs]
    as_text = [*compared, *(name for name in given if given[name] != "number")]
    columns = read_columns(side, [*compared, *names], as_text)
    return {name: given.get(name) or infer_kind(columns[name]) for name in names}, columns


def _is_summary(
    chooser: KeyChooser, plan: JoinPlan, columns: RawColumns, *, has_values: bool
) -> bool:
    how, time = chooser.request.how, chooser.recipe.time
    if not has_values:  # all that it can tell is how often a key occurs
        how = "summary"
    if how is None:
        repeats = index_of(columns, plan.keys).sizes > 1
        is_history = repeats.sum() > max(1, _MOST_REPEATED * len(repeats)) or repeats.all()
        how = "summary" if is_history else "lookup"
        if is_history and chooser.request.keys and not plan.time:
            chooser.refuse_part_of_a_key(plan.keys)
    is_time_in_key = time and match_names([time], [key.ours for key in plan.keys])
    if how == "summary" and time and not (plan.time or chooser.request.time or is_time_in_key):
        raise InputError(
            f"Under --time only earlier rows of {plan.file} may be summed up, but it has no "
            f"column {quote(time)}. Name its time with {plan.flag('time=COLUMN')}. If all its "
            "rows were known from the start, pass time=none there."
        )
    return how == "summary"


def _summable(
    plan: JoinPlan, kinds: Mapping[str, Kind], columns: RawColumns, notes: list[str]
) -> dict[str, Kind]:
    def is_id(name: str) -> bool:
        values = columns[name].values
        return len(values) >= _FEWEST_IDS and pc.count_distinct(values).as_py() == len(values)

    kinds = {n: kind for n, kind in kinds.items() if not plan.time or n != plan.time.theirs}
    others = [n for n, kind in kinds.items() if kind == "text" or (kind == "category" and is_id(n))]
    if others:
        notes.append(f"{plan.file}: texts and ids are not summed up: {quote_list(others)}.")
    return {name: kind for name, kind in kinds.items() if name not in others}


def _wanted(plan: JoinPlan, kinds: Mapping[str, Kind], is_summary: bool) -> Iterator[AddedColumn]:
    if not is_summary:
        yield from (AddedColumn(name=name, statistic="value", source=name) for name in kinds)
        return
    of_rows: list[Statistic] = ["count", "since"] if plan.time else ["count"]
    yield from (AddedColumn(name=f"{stem_of(plan.file)}_{s}", statistic=s) for s in of_rows)
    for name, kind in kinds.items():
        statistics = [s for s in STATISTICS[kind] if plan.time or s != "last"]
        yield from (AddedColumn(name=f"{name}_{s}", statistic=s, source=name) for s in statistics)


def _named(
    columns: Iterator[AddedColumn], stem: str, taken: Collection[str]
) -> Iterator[AddedColumn]:
    """A name that is taken gets the file's stem in front, as often as it needs to."""
    used = set(map(normalize_name, taken))
    for column in columns:
        name = column.name
        while normalize_name(name) in used:
            name = f"{stem or 'side'}_{name}"
        used.add(normalize_name(name))
        yield column.model_copy(update={"name": name})


def _lag(chooser: KeyChooser, plan: JoinPlan) -> float:
    if (text := chooser.request.lag) is None:
        return 0.0
    if plan.time is None:
        raise InputError(f"lag={text} needs --time, and a time column in {plan.file}.")
    is_date, span = plan.time.is_date, parse_span(text, "units")
    if span is None or span.unit != ("seconds" if is_date else "units"):
        form = "a span such as 30s, 15min, 12h, 7d or 2w" if is_date else "a number"
        raise InputError(f"lag={text} in --join must be {form}, to suit {quote(plan.time.ours)}.")
    return span.size * 1e6 if is_date else span.size
