"""Permutation importance of the whole stack, on rows that its models did not train on."""

from collections.abc import Callable

import numpy as np

from stacklab.lab.archive import Archive
from stacklab.lab.checking import checked_model
from stacklab.lab.runs import Run
from stacklab.lab.store import MemberRecord
from stacklab.models.columns import Columns
from stacklab.models.rows import Array
from stacklab.study.restack import unchanged_setup

_ROWS = 2000


def importance(
    run: Run, progress: Callable[[str], None] = lambda _: None
) -> list[tuple[str, float]]:
    """How much worse the score gets when a column is shuffled, the worst first.

    Members that this run did not train keep their predictions as they are.
    """
    archive = Archive(run)
    saved, setup = checked_model(archive, []), unchanged_setup(archive)
    trained = {model.label for model in archive.result.models if model.source == "trained"}
    random, goal = np.random.default_rng(0), archive.goal
    folds: list[Array] = []  # counted from the last, which every layer has
    for split in reversed(setup.folds.layers[-1]):
        if room := _ROWS - sum(map(len, folds)):
            folds.append(random.permutation(split.held)[:room])

    def predicted(back: int, rows: Array, shuffled: str | None) -> Array:
        own = setup.sample.features[rows]
        whole = {name: own.values(name) for name in own.whole}
        if shuffled is not None:
            whole[shuffled] = whole[shuffled][random.permutation(len(rows))]
        table = Columns(whole, np.arange(len(rows)))

        def keys(record: MemberRecord) -> list[str]:
            layer = next(n for n, own in enumerate(saved.records) if record in own.values())
            return [record.fits[len(setup.folds.layers[layer]) - 1 - back]]

        def first(label: str, record: MemberRecord) -> Array:
            if label not in trained:
                return archive.oof(label)[rows]
            return saved.model(keys(record)[0])(table)

        return saved.predicted(first, table, keys)

    def merit(shuffled: str | None) -> float:
        whole = np.concatenate([predicted(*fold, shuffled) for fold in enumerate(folds)])
        answers = goal.answer(whole, saved.final.decision)
        return goal.metric.sign * goal.score(archive.rows[np.concatenate(folds)], answers)

    intact, losses, names = merit(None), [], list(archive.schema.kinds)
    for done, name in enumerate(names, 1):
        progress(f"column {done} of {len(names)}")
        losses.append((name, intact - merit(name)))
    return sorted(losses, key=lambda item: -item[1])
