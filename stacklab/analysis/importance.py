"""Permutation importance of the whole stack, on rows that its models did not train on."""

from collections.abc import Callable

import numpy as np

from stacklab.analysis.restack import unchanged_setup
from stacklab.core import Array
from stacklab.core.feature_table import FeatureTable
from stacklab.lab.artifacts import RunArtifacts
from stacklab.lab.model_check import load_checked_model
from stacklab.lab.runs import RunFolder
from stacklab.lab.store import MemberRecord

_ROWS = 2000


def importance(
    run: RunFolder, progress: Callable[[str], None] = lambda _: None
) -> list[tuple[str, float]]:
    """How much worse the score gets when a column is shuffled, the worst first.

    Members that this run did not train keep their predictions as they are.
    """
    artifacts = RunArtifacts(run)
    saved, prepared = load_checked_model(artifacts, []), unchanged_setup(artifacts)
    trained = {model.label for model in artifacts.result.models if model.source == "trained"}
    random, objective = np.random.default_rng(0), artifacts.objective
    folds: list[Array] = []  # counted from the last, which every layer has
    for split in reversed(prepared.folds.layers[-1]):
        if room := _ROWS - sum(map(len, folds)):
            folds.append(random.permutation(split.validation)[:room])

    def predicted(back: int, rows: Array, shuffled: str | None) -> Array:
        own = prepared.sample.features[rows]
        whole = {name: own.values(name) for name in own.columns}
        if shuffled is not None:
            whole[shuffled] = whole[shuffled][random.permutation(len(rows))]
        table = FeatureTable(whole, np.arange(len(rows)))

        def keys(record: MemberRecord) -> list[str]:
            layer = next(n for n, own in enumerate(saved.records) if record in own.values())
            return [record.fits[len(prepared.folds.layers[layer]) - 1 - back]]

        def first(label: str, record: MemberRecord) -> Array:
            if label not in trained:
                return artifacts.oof(label)[rows]
            return saved.model(keys(record)[0])(table)

        return saved.predicted(first, table, keys)

    def merit(shuffled: str | None) -> float:
        whole = np.concatenate([predicted(*fold, shuffled) for fold in enumerate(folds)])
        answers = objective.answer(whole, saved.final.decision)
        return objective.metric.sign * objective.score(
            artifacts.rows[np.concatenate(folds)], answers
        )

    intact, losses, names = merit(None), [], list(artifacts.schema.kinds)
    for done, name in enumerate(names, 1):
        progress(f"column {done} of {len(names)}")
        losses.append((name, intact - merit(name)))
    return sorted(losses, key=lambda item: -item[1])
