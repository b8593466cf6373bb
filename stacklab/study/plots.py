"""The numbers behind the plots of a finished run, all from its out-of-fold predictions.

They are plain lists, so that the app can draw them without importing this module.
"""

import numpy as np
from sklearn.metrics import confusion_matrix, roc_curve

from stacklab.errors import InputError
from stacklab.lab.archive import Archive
from stacklab.lab.runs import Run
from stacklab.models.rows import Array

Curves = dict[str, list[tuple[float, float]]]
Matrix = tuple[list[str], list[list[float]]]

MOST_POINTS = 600
MOST_MEMBERS = 40
MOST_CLASSES = 5
BINS = 10


def correlation(run: Run) -> Matrix:
    """Between the members' predictions; of the first members only, if there are very many."""
    archive = Archive(run)
    labels = list(archive.labels)[:MOST_MEMBERS]
    columns = np.array([_scored(archive, label).ravel() for label in labels])
    with np.errstate(invalid="ignore", divide="ignore"):  # a constant member has no correlation
        return labels, np.atleast_2d(np.corrcoef(columns)).tolist()


def roc(run: Run) -> Curves:
    """The stack's true against its false positive rate, for each class against the rest."""
    return {
        name: _thinned(*roc_curve(truth, chance, sample_weight=weights)[:2])
        for name, truth, chance, weights in _against_the_rest(Archive(run))
    }


def calibration(run: Run) -> Curves:
    """How often a class came true against its predicted probability, in ten equal bins."""
    curves = {}
    for name, truth, chance, weights in _against_the_rest(Archive(run)):
        bins = np.clip((chance * BINS).astype(int), 0, BINS - 1)
        mass, said, seen = (np.bincount(bins, weights * value) for value in (1, chance, truth))
        held = mass > 0
        curves[name] = _thinned(said[held] / mass[held], seen[held] / mass[held])
    return curves


def residuals(run: Run) -> Curves:
    """The truth less the stack's prediction, against that prediction."""
    archive = Archive(run)
    predicted = archive.goal.restore(_scored(archive, "stack"))
    return {"stack": _thinned(predicted, _truth(archive) - predicted)}


def confusion(run: Run) -> Matrix:
    """A row for each true class, and a column for each class that the stack gave."""
    archive = Archive(run)
    names, answers = list(archive.schema.classes), archive.answers()
    if archive.goal.metric.needs == "probabilities":
        answers = answers > 0.5 if answers.ndim == 1 else answers.argmax(axis=1)
    elif archive.goal.metric.needs == "ranking":
        answers = answers[:, 0]
    counts = confusion_matrix(_truth(archive), answers.astype(int), labels=range(len(names)))
    return names, counts.tolist()


def _scored(archive: Archive, label: str) -> Array:
    return archive.oof(label)[archive.scored]


def _truth(archive: Archive) -> Array:
    return archive.goal.truth(archive.rows.target[archive.scored])


def _against_the_rest(archive: Archive) -> list[tuple[str, Array, Array, Array]]:
    """The name, truth, probability and weights of the positive class, or of the commonest ones."""
    if archive.goal.learns == "regression":
        raise InputError("This run predicts numbers, and this plot needs probabilities.")
    names, chances = archive.schema.classes, _scored(archive, "stack")
    truth, weights = _truth(archive), archive.rows.weights
    weights = np.ones(len(truth)) if weights is None else weights[archive.scored]
    if chances.ndim == 1:
        return [(names[1], truth == 1, chances, weights)]
    counts = np.bincount(truth)
    common = sorted(np.argsort(-counts, kind="stable")[:MOST_CLASSES])
    return [(names[k], truth == k, chances[:, k], weights) for k in common if counts[k]]


def _thinned(x: Array, y: Array) -> list[tuple[float, float]]:
    kept = np.linspace(0, len(x) - 1, min(len(x), MOST_POINTS)).astype(int)
    return list(zip(x[kept].tolist(), y[kept].tolist(), strict=True))
