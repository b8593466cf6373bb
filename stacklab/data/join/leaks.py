"""Columns of a side table that give the target away, now or from its past."""

from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from stacklab.core import Array
from stacklab.data.checks.leaks import leak_warnings
from stacklab.data.infer.target import missing_targets
from stacklab.data.join.side_table import NOTABLE_DROP, Matches, SideTable
from stacklab.data.names import match_names, quote, quote_list
from stacklab.data.parse.categories import category_codes, find_categories, match_labels
from stacklab.data.parse.numbers import are_missing, parse_numbers
from stacklab.data.read.table import Arrow, RawColumn

_FEWEST_ROWS = 10  # fewer may agree by chance
_FEWEST_KEYS = 20
_MOST_CLASSES = 20


def target_copies(
    side: SideTable, matches: Matches, added: Arrow, target: RawColumn, notes: list[str]
) -> set[str]:
    """The sources that hold the target under another name, or its mean for each key.

    Only the rows that match are compared. Columns that come close get a note.
    """
    rows = matches.found & ~missing_targets(target)
    if rows.sum() < _FEWEST_ROWS:
        return set()
    added, (truth, classes) = added.filter(rows), _as_numbers(target.filter(rows))
    if not np.ptp(truth):
        return set()
    means = pd.Series(truth).groupby(matches.starts[rows]).transform("mean").to_numpy()
    has_many_keys = len(np.unique(matches.starts[rows])) >= _FEWEST_KEYS
    copies, close = set(), []
    for column in side.plan.columns if side.plan.time is None else ():
        if column.source is None or column.statistic == "distinct":
            continue
        error = _relative_error(added[column.name], classes, truth, means)
        if error < 1e-10:
            copies.add(column.source)
        elif error < 1e-3 and has_many_keys:
            close.append(column)
    if copies:
        notes.append(
            f"Left out {quote_list(sorted(copies))} of {side.plan.file}: it repeats the target "
            f"{quote(target.name)}, or its mean for each key, which would flatter the score."
        )
    if names := [column.name for column in close if column.source not in copies]:
        notes.append(
            f"Possible leak: {quote_list(names)} is nearly the mean of {quote(target.name)} for "
            "each key. If it was computed from the training rows, leave it out with --drop."
        )
    elif not matches.found.all():  # the check of all the rows would be misled by the others
        rest = added.select([one.name for one in side.plan.columns if one.source not in copies])
        has_classes = bool(classes) or len(np.unique(truth)) <= _MOST_CLASSES
        notes += leak_warnings(rest.to_pandas(), truth, is_classification=has_classes)
    return copies


def history_notes(
    side: SideTable, test: Matches | None, outcomes: Collection[str]
) -> Iterator[str]:
    """Validation rows see the history up to their own time, and test rows may not."""
    plan = side.plan
    if plan.time is None or side.times is None:
        return
    advice = f"Make all rows look as far back, with a lag: {plan.flag('lag=SPAN')}."
    if test and test.times is not None:
        cutoffs = side.cutoffs(test.times)
        later = cutoffs[cutoffs > side.times.max()]
        share = (later > later.min(initial=np.inf)).sum() / len(cutoffs)
        if share > NOTABLE_DROP and (plan.is_summary or side.index.sizes.max() > 1):
            yield (
                f"{plan.file} ends well before {share:.0%} of the test rows. They see an older "
                f"history than validation rows do, so the score may flatter. {advice}"
            )
            return
    if not plan.lag and (past := match_names(outcomes, plan.kinds)):
        yield (
            f"{plan.file} holds earlier values of {quote_list(past)}. The score takes each to be "
            f"known right after its time, and flatters if it is known only later. {advice}"
        )


def _as_numbers(target: RawColumn) -> tuple[Array, tuple[str, ...]]:
    """Its values, or else its codes and its classes."""
    values = parse_numbers(target).values
    if np.isfinite(values).all():
        return values, ()
    classes = find_categories([target])
    return category_codes(target, classes).astype(float), classes


def _relative_error(cells: Arrow, classes: tuple[str, ...], truth: Array, means: Array) -> float:
    """How far a column is from the target, or from its mean for each key. Gaps do not count."""
    if pa.types.is_floating(cells.type):
        values, known = cells.to_numpy(), np.asarray(cells.is_valid())
    elif pa.types.is_large_string(cells.type):
        texts = cells.fill_null("").combine_chunks()
        values, known = match_labels(texts, classes or ("0", "1")), ~are_missing(texts)
    else:
        return np.inf
    candidates = [truth[known], means[known], *([1 - means[known]] if len(classes) == 2 else [])]
    errors = (
        float(np.mean((values[known] - one) ** 2) / one.var())
        for one in candidates
        if len(one) >= _FEWEST_ROWS and np.ptp(one)
    )
    return min(errors, default=np.inf)
