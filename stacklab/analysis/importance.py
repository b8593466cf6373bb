"""Permutation importance of the whole stack, on rows that its models did not train on."""

import numpy as np

from stacklab.analysis.restack import reload_data
from stacklab.analysis.results import NamedScores, Progress
from stacklab.core import Array
from stacklab.core.feature_table import FeatureTable
from stacklab.engine.stack import FittedStack
from stacklab.lab.artifacts import RunArtifacts
from stacklab.lab.model_check import load_checked_model
from stacklab.lab.runs import RunFolder
from stacklab.run.embeddings import embed_texts
from stacklab.run.prepare import prepare_run

_MOST_ROWS = 2000


def importance(run: RunFolder, progress: Progress = lambda _: None) -> NamedScores:
    """How much worse the score gets when a column is shuffled, the worst first.

    Members that this run did not train keep their predictions as they are.
    """
    artifacts, random = RunArtifacts(run), np.random.default_rng(0)
    saved, objective = load_checked_model(artifacts, []), artifacts.objective
    prepared = prepare_run(artifacts.replay_recipe(), reload_data(artifacts))
    embed_texts(prepared, artifacts.store)
    labels = [model.label for model in artifacts.result.models if model.source != "trained"]
    external = {label: artifacts.oof(label) for label in labels}

    def stack_of_fold(from_end: int) -> FittedStack:
        """Folds are counted from the end, since under --time later layers lack the first ones."""
        indexes = [len(splits) - from_end for splits in prepared.folds.layers]
        return saved.stack(lambda layer, record: record.fits_of_fold(indexes[layer - 1]))

    folds: list[tuple[FittedStack, Array]] = []
    for from_end, split in enumerate(reversed(prepared.folds.layers[-1]), 1):
        if room := _MOST_ROWS - sum(len(rows) for _, rows in folds):
            folds.append((stack_of_fold(from_end), random.permutation(split.validation)[:room]))
    targets = artifacts.targets[np.concatenate([rows for _, rows in folds])]

    def predict(stack: FittedStack, rows: Array, shuffled: str | None) -> Array:
        features = prepared.first_layer.data.features[rows]
        columns = {name: features.values(name) for name in features.columns}
        if shuffled is not None:
            columns[shuffled] = columns[shuffled][random.permutation(len(rows))]
        known = {label: oof[rows] for label, oof in external.items()}
        table = FeatureTable(columns, np.arange(len(rows)), embedded=features.embedded)
        return stack.predict(table, known)

    def signed_score(shuffled: str | None) -> float:
        predicted = np.concatenate([predict(*fold, shuffled) for fold in folds])
        answers = objective.answer(predicted, saved.final.decision)
        return objective.metric.sign * objective.score(targets, answers)

    baseline, losses, names = signed_score(None), [], list(artifacts.schema.kinds)
    for number, name in enumerate(names, 1):
        progress(f"column {number} of {len(names)}")
        losses.append((name, baseline - signed_score(name)))
    return sorted(losses, key=lambda item: -item[1])
