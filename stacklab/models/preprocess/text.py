"""What models get from a text column: wide matrices if they are linear, and else a reduction."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import joblib
import numpy as np
from scipy import sparse

from stacklab.core import Array
from stacklab.core.feature_table import FeatureTable
from stacklab.core.targets import ProblemType, Targets
from stacklab.models.preprocess.embeddings import Embedding, SentenceModel
from stacklab.models.preprocess.features import commonest_classes
from stacklab.models.preprocess.ngrams import TfIdf, ngrams_of

Vectorizer = Callable[[FeatureTable], Any]  # gives a matrix, whose rows have a length of 1 or 0

_FEW_TEXTS = 30  # a column with no more different ones is only a category
_MOST_TERMS = 100_000  # of each kind of n-gram; fewer with classes, as each has its coefficients
_SMOOTHING, _MIN_GAIN = 4.0, 0.01  # in rows, and in mean gains
_REDUCED_TERMS = 20_000
_PENALTY = 2.0  # of the ridge regression, for each vectorizer
_COMPONENTS, _ROWS_A_COMPONENT = 24, 100
_SVD_TERMS, _SVD_ROWS = 2_000, 20_000
_KEPT_CELLS, _KEPT_REDUCTIONS = 30_000_000, 64  # for the next models of the same fold


def text_columns(table: FeatureTable) -> list[str]:
    names = [name for name, kind in table.kinds.items() if kind == "text"]
    return [name for name in names if len(table.values(name).unique()) > _FEW_TEXTS]


def wide_vectorizers(
    column: str,
    table: FeatureTable,
    targets: Targets,
    problem: ProblemType,
    model: SentenceModel | None,
    focus: float,
) -> list[Vectorizer]:
    """With a `focus`, the terms that go with the target weigh more."""
    tfidfs = _tfidfs(column, table, int(_MOST_TERMS / np.sqrt(problem.outputs)))
    if focus:
        tfidfs = [_focused(tfidf, table, targets, problem, focus) for tfidf in tfidfs]
    return [*tfidfs, *([Embedding(column, model)] if model else [])]


def _tfidfs(column: str, table: FeatureTable, most: int) -> list[TfIdf]:
    fitted = [TfIdf.fitted(ngrams, table, most) for ngrams in ngrams_of(column, table)]
    return [tfidf for tfidf in fitted if len(tfidf.terms)]


def _focused(
    tfidf: TfIdf, table: FeatureTable, targets: Targets, problem: ProblemType, focus: float
) -> TfIdf:
    """By how far the mean target of a term's rows is from that of all, as in NBSVM."""
    present, weights = tfidf(table).sign().T, targets.scaled_weights
    target = problem.one_hot(targets.target).reshape(len(targets), -1)
    sums = present @ ((target - targets.average(target)) * weights[:, None])
    gains = (sums**2).sum(axis=1) / (present @ weights + _SMOOTHING) ** 2
    scales = (gains / (gains.mean() or 1) + _MIN_GAIN) ** focus
    return replace(tfidf, weights=(tfidf.weights * scales).astype(np.float32))


@dataclass(frozen=True, eq=False)
class Reduction:
    """A few numbers for each text: a ridge regression's scores, then the components of an SVD.

    Training rows get scores that were fitted without them, from their table's cache.
    """

    vectorizers: Sequence[Vectorizer]
    coefficients: Array  # by column of the vectorizers, and by score
    basis: Array  # by the first vectorizer's first columns, and by component

    def __call__(self, table: FeatureTable) -> Array:
        if self not in table.cache:
            matrix = _side_by_side(self.vectorizers, table)
            components = matrix[:, : len(self.basis)] @ self.basis
            table.cache[self] = np.hstack([matrix @ self.coefficients, components])
        return np.asarray(table.cache[self])


@dataclass(frozen=True)
class TextNumber:
    """One of a reduction's numbers."""

    column: str
    reduction: Reduction
    place: int

    def __call__(self, table: FeatureTable) -> Array:
        return self.reduction(table)[:, self.place].astype(float)


def reduced_features(
    column: str,
    table: FeatureTable,
    targets: Targets,
    problem: ProblemType,
    model: SentenceModel | None,
) -> tuple[list[TextNumber], list[TextNumber]]:
    """The scores and the components. They have no seed, so all the models of a fold share them."""
    kept = table.whole.setdefault(Reduction, {})
    fold = joblib.hash([table.rows, vars(targets), problem])
    scores, components = [], []
    for source in dict.fromkeys([None, model]):
        if (found := kept.get(key := (column, source, fold))) is None:
            embedding = [Embedding(column, source)] if source else None
            if not (vectorizers := embedding or _tfidfs(column, table, _REDUCED_TERMS)):
                continue
            found = _fit_reduction(vectorizers, table, targets, problem)
            if len(kept) >= min(_KEPT_CELLS / found[1].size, _KEPT_REDUCTIONS):
                kept.popitem()  # models go round the folds, so the oldest is the next one needed
            kept[key] = found
        reduction, values = found
        table.cache[reduction] = values
        numbers = [TextNumber(column, reduction, place) for place in range(values.shape[1])]
        scores += numbers[: reduction.coefficients.shape[1]]
        components += numbers[reduction.coefficients.shape[1] :]
    return scores, components


def _fit_reduction(
    vectorizers: Sequence[Vectorizer], table: FeatureTable, targets: Targets, problem: ProblemType
) -> tuple[Reduction, Array]:
    """The reduction, and its values for the training rows."""
    from sklearn.linear_model import ridge_regression
    from sklearn.utils.extmath import randomized_svd

    matrix, weights = _side_by_side(vectorizers, table), targets.scaled_weights
    target = commonest_classes(problem.one_hot(targets.target))
    centred = target - targets.average(target)
    centred = (centred / (np.abs(centred).max() or 1)).astype(np.float32)

    def coefficients(rows: Array) -> Array:
        alpha, own = _PENALTY * len(vectorizers), None if targets.weights is None else weights[rows]
        found = ridge_regression(
            matrix[rows], centred[rows], alpha, sample_weight=own, solver="sparse_cg", tol=0.02
        )
        return np.atleast_2d(found).T.astype(np.float32)

    scores = np.zeros_like(centred)  # under --time, the earliest rows keep these
    for split in targets.splits(5, seed=0, stratify=problem.has_classes):
        scores[split.validation] = matrix[split.validation] @ coefficients(split.train)

    commonest = matrix[:, :_SVD_TERMS]
    count = min(_COMPONENTS, len(targets) // _ROWS_A_COMPONENT + 1, *commonest.shape)
    sample = commonest[:: len(targets) // _SVD_ROWS + 1]
    basis = randomized_svd(sample, count, n_iter=3, random_state=0)[2].T
    reduction = Reduction(vectorizers, coefficients(np.arange(len(targets))), basis)
    return reduction, np.hstack([scores, commonest @ basis])


def _side_by_side(vectorizers: Sequence[Vectorizer], table: FeatureTable) -> Any:
    first, *others = matrices = [vectorizer(table) for vectorizer in vectorizers]
    return sparse.hstack(matrices, "csr") if others else first
