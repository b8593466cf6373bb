"""The numbers behind the plots of a finished run, all from its out-of-fold predictions.

They are plain lists, so that the app can draw them without importing this module.
"""

import numpy as np
from sklearn.metrics import confusion_matrix, roc_curve

from stacklab.analysis.results import Curves, Matrix
from stacklab.core import Array
from stacklab.errors import InputError
from stacklab.lab.artifacts import RunArtifacts
from stacklab.lab.runs import RunFolder

MOST_POINTS = 600
MOST_MEMBERS = 40
MOST_CLASSES = 5
BINS = 10


def correlation(run: RunFolder) -> Matrix:
    """Between the members' predictions; of the first members only, if there are very many."""
    artifacts = RunArtifacts(run)
    labels = list(artifacts.labels)[:MOST_MEMBERS]
    columns = np.array([_scored(artifacts, label).ravel() for label in labels])
    with np.errstate(invalid="ignore", divide="ignore"):  # a constant member has no correlation
        return labels, np.atleast_2d(np.corrcoef(columns)).tolist()


def roc(run: RunFolder) -> Curves:
    """The stack's true against its false positive rate, for each class against the rest."""
    return {
        name: _thinned(*roc_curve(truth, probability, sample_weight=weights)[:2])
        for name, truth, probability, weights in _one_vs_rest(RunArtifacts(run))
    }


def calibration(run: RunFolder) -> Curves:
    """How often a class came true against its predicted probability, in ten equal bins."""
    curves = {}
    for name, truth, probability, weights in _one_vs_rest(RunArtifacts(run)):
        bins = np.clip((probability * BINS).astype(int), 0, BINS - 1)
        sums = np.array([np.bincount(bins, weights * value) for value in (1, probability, truth)])
        total, predicted, observed = sums[:, sums[0] > 0]
        curves[name] = _thinned(predicted / total, observed / total)
    return curves


def residuals(run: RunFolder) -> Curves:
    """The stack's residuals against its predictions."""
    artifacts = RunArtifacts(run)
    predicted = artifacts.objective.restore(_scored(artifacts, "stack"))
    return {"stack": _thinned(predicted, _truth(artifacts) - predicted)}


def confusion(run: RunFolder) -> Matrix:
    """A row for each true class, and a column for each class that the stack gave."""
    artifacts = RunArtifacts(run)
    names, answers = list(artifacts.schema.classes), artifacts.answers()
    if artifacts.objective.metric.needs == "probabilities":
        answers = answers > 0.5 if answers.ndim == 1 else answers.argmax(axis=1)
    elif artifacts.objective.metric.needs == "ranking":
        answers = answers[:, 0]
    counts = confusion_matrix(_truth(artifacts), answers.astype(int), labels=range(len(names)))
    return names, counts.tolist()


def _scored(artifacts: RunArtifacts, label: str) -> Array:
    return artifacts.oof(label)[artifacts.scored]


def _truth(artifacts: RunArtifacts) -> Array:
    return artifacts.objective.truth(artifacts.targets.target[artifacts.scored])


def _one_vs_rest(artifacts: RunArtifacts) -> list[tuple[str, Array, Array, Array]]:
    """The name, truth, probability and weights of the positive class, or of the commonest ones."""
    if artifacts.objective.learns == "regression":
        raise InputError("This run predicts numbers, and this plot needs probabilities.")
    names, probabilities = artifacts.schema.classes, _scored(artifacts, "stack")
    truth, weights = _truth(artifacts), artifacts.targets.weights
    weights = np.ones(len(truth)) if weights is None else weights[artifacts.scored]
    if probabilities.ndim == 1:
        return [(names[1], truth == 1, probabilities, weights)]
    counts = np.bincount(truth)
    common = sorted(np.argsort(-counts, kind="stable")[:MOST_CLASSES])
    return [(names[k], truth == k, probabilities[:, k], weights) for k in common if counts[k]]


def _thinned(x: Array, y: Array) -> list[tuple[float, float]]:
    kept = np.linspace(0, len(x) - 1, min(len(x), MOST_POINTS)).astype(int)
    return list(zip(x[kept].tolist(), y[kept].tolist(), strict=True))


def feature_kinds(run: RunFolder) -> dict[str, str]:
    return dict(RunArtifacts(run).schema.kinds)
