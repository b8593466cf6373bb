"""What a run says about how its rows matched a side table."""

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow.compute as pc

from stacklab.data.join.keys import key_values
from stacklab.data.join.plan import JoinPlan, join_flag
from stacklab.data.join.side_table import NOTABLE_DROP, Matches, SideTable
from stacklab.data.names import count_of, match_names, quote, quote_list
from stacklab.data.read.table import TableFile
from stacklab.errors import InputError


def no_match_error(
    side: SideTable, rows: TableFile, matches: Matches, *, is_test: bool
) -> InputError:
    plan = side.plan
    if plan.time and matches.has_key.any():
        return InputError(
            f"No row of {plan.file} is earlier, by its {quote(plan.time.theirs)}, than a row of "
            f"{rows} with its key. If its rows are known in advance, pass {plan.flag('time=none')}."
        )
    compared = side.keys.columns[: len(plan.keys)]
    theirs = " and ".join(quote_list(key.unique()[:2].to_pylist()) for key in compared)
    in_file = match_names([key.ours for key in plan.keys], rows.names).values()
    ours = " and ".join(quote_list(list(dict.fromkeys(rows.head[n]))[:2]) for n in in_file)
    advice = f"Name the right columns, as in {join_flag(plan.file, ['THEIRS=OURS'])}."
    if is_test:
        advice = "Models would learn from columns that every test row lacks. Check --join."
    return InputError(
        f"No row of {rows} matches {plan.file}. Its {quote_list(in_file)} holds {ours}, and "
        f"{quote_list(key.theirs for key in plan.keys)} there holds {theirs}. {advice}"
    )


def describe(plan: JoinPlan, matches: Mapping[str, Matches], *, under_time: bool) -> str:
    how = "summed up" if plan.is_summary else "looked up"
    by = f" by {quote_list(plan.keys)}" * bool(plan.keys)
    when = " whatever the time of its rows" * under_time
    if plan.time:
        rows = "over earlier rows" if plan.is_summary else "in the latest earlier row"
        when = f" {rows} ({quote(plan.time.theirs)})"
    counts = ", ".join(
        f"{one.found.sum():,} of {len(one.found):,} {name} rows" for name, one in matches.items()
    )
    names = [column.name for column in plan.columns]
    return (
        f"{plan.file} is {how}{by}{when}, and matches {counts}. "
        f"It adds {count_of(len(names), 'column')}: {quote_list(names)} (--join)."
    )


def match_notes(
    side: SideTable, rows: TableFile, train: Matches, test: Matches | None
) -> Iterator[str]:
    plan, trained = side.plan, train.found.mean()
    if test and (tested := test.found.mean()) < trained - NOTABLE_DROP:
        yield (
            f"{plan.file} matches {trained:.0%} of the training rows but {tested:.0%} of the test "
            "rows, so the score may flatter."
        )
    too_late = (train.has_key & ~train.found).mean()
    if plan.time and not plan.is_summary and too_late > NOTABLE_DROP:
        yield (
            f"For {too_late:.0%} of the training rows, {plan.file} has the key but no earlier "
            f"{quote(plan.time.theirs)}. If its rows are known in advance, pass "
            f"{plan.flag('time=none')}."
        )
    for number, key in enumerate(plan.keys):
        if variants := side.index.spellings[number].variants():
            yield (
                f"{plan.file} has both {' and '.join(map(quote, variants))} in "
                f"{quote(key.theirs)}. Such keys are kept apart, and match only as written."
            )
        ours = key_values(rows.column(key.ours), key).filter(train.has_key).dictionary_decode()
        theirs = side.keys.column(number).chunk(0).take(train.starts[train.has_key])
        if len(differing := np.flatnonzero(pc.not_equal(ours, theirs.dictionary_decode()))):
            one, other = (quote(cells[int(differing[0])].as_py()) for cells in (ours, theirs))
            yield (
                f"{plan.file} spells {quote(key.ours)} differently for "
                f"{count_of(len(differing), 'training row')}: {one} is taken to be {other}."
            )
