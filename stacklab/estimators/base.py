"""What StackClassifier and StackRegressor share."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import model_selection
from sklearn.base import BaseEstimator, TransformerMixin, is_classifier, is_regressor
from sklearn.utils import Bunch, check_array, check_random_state, get_tags, indexable
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from stacklab.engine.combiners import BUILT_IN, ByModel, Combiner
from stacklab.engine.fit import Table
from stacklab.engine.folds import Folds, Scheme, make_folds, stacked
from stacklab.engine.goal import Goal
from stacklab.engine.layers import Design
from stacklab.errors import InputError, unknown
from stacklab.estimators.stack import train_stack
from stacklab.models import portfolio
from stacklab.models.catalogue import definition
from stacklab.models.columns import Columns
from stacklab.models.foreign import Given
from stacklab.models.rows import Array, Rows, Split
from stacklab.models.spec import Spec
from stacklab.models.training import Fitted, Sample
from stacklab.recipe import MODES, Model


class BaseStack(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        estimators: Any = None,
        final_estimator: Any = None,
        *,
        mode: Any = "cv",
        layers: Any = None,
        cv: Any = 5,
        refit: bool = False,
        passthrough: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimators = estimators
        self.final_estimator = final_estimator
        self.mode = mode
        self.layers = layers
        self.cv = cv
        self.refit = refit
        self.passthrough = passthrough
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Train the stack. No split, inner or outer, parts the rows of one of the `groups`."""
        if self.mode not in MODES:
            raise unknown("mode", str(self.mode), MODES)
        if self.layers and self.mode not in ("cv", "multilayer"):
            raise InputError(f"layers needs mode='multilayer', not {self.mode!r}.")
        goal, target = self._goal(validate_data(self, y=y, multi_output=False))
        X = self._features(X, reset=True)
        check_consistent_length(X, target, sample_weight, groups)
        rows = Rows(
            target,
            _weights(sample_weight),
            None if groups is None else np.unique(np.asarray(groups), return_inverse=True)[1],
            np.arange(len(target))
            if isinstance(self.cv, model_selection.TimeSeriesSplit)
            else None,
        )
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31)
        design = self._design(X, rows, goal, int(seed))
        folds = self._folds(X, rows, groups, len(design.layers), int(seed))
        table = Table(Sample(X, rows), None, folds.layers[0], goal)
        combiner = self._combiner(goal, int(seed))
        self._stack, self.oof_predictions_ = train_stack(
            table, folds, design, combiner, self.n_jobs
        )

        blend, last = self._stack.final.blend, self._stack.layers[-1]
        self.weights_ = None if blend.shares is None else dict(zip(last, blend.shares, strict=True))
        self.final_estimator_ = _unwrapped(getattr(blend, "fitted", None))
        self.named_estimators_ = Bunch()
        for name, models in self._stack.layers[0].items():
            own = [_unwrapped(model) for model in models]
            self.named_estimators_[name] = own[0] if len(own) == 1 else own
        return self

    def transform(self, X: Any) -> Any:
        """The columns that the combiner reads."""
        check_is_fitted(self, "oof_predictions_")
        return self._stack.inputs(self._features(X, reset=False)).table()

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Each named estimator, and its own parameters, can be reached by its name."""
        params: dict[str, Any] = super().get_params(deep)
        for name, estimator in self._pairs() if deep else ():
            inner = estimator.get_params() if hasattr(estimator, "get_params") else {}
            params |= {name: estimator} | {f"{name}__{key}": value for key, value in inner.items()}
        return params

    def set_params(self, **params: Any) -> Self:
        self.estimators = params.pop("estimators", self.estimators)
        if swapped := {name: params.pop(name) for name, _ in self._pairs() if name in params}:
            self.estimators = [
                item if isinstance(item, str) else (item[0], swapped.get(*item))
                for item in self.estimators
            ]
        super().set_params(**params)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        given = [e for _, e in self._pairs() if hasattr(e, "__sklearn_tags__")]
        tags.input_tags.allow_nan = all(get_tags(e).input_tags.allow_nan for e in given)
        tags.input_tags.sparse = all(get_tags(e).input_tags.sparse for e in given)
        return tags

    def _goal(self, y: Array) -> tuple[Goal, Array]:
        raise NotImplementedError

    def _predicted(self, X: Any) -> Array:
        check_is_fitted(self, "oof_predictions_")
        return self._stack.final.blend(self._stack.inputs(self._features(X, reset=False)))

    def _features(self, X: Any, *, reset: bool) -> Any:
        """Frames, and lists such as of texts, reach the members as they are."""
        texts = isinstance(X, list | tuple) and all(isinstance(row, str | dict) for row in X[:1])
        if not (hasattr(X, "columns") or hasattr(X, "iloc") or texts):
            X = check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite=False)
        validate_data(self, X, reset=reset, skip_check_array=True)
        return indexable(X)[0] if sparse.issparse(X) else X

    def _pairs(self) -> Iterator[tuple[str, Any]]:
        for item in self.estimators if isinstance(self.estimators, list | tuple) else ():
            if isinstance(item, list | tuple) and len(item) == 2:
                yield item[0], item[1]

    def _design(self, X: Any, rows: Rows, goal: Goal, seed: int) -> Design:
        first, later = self.estimators, self.layers
        if first is None:
            first = portfolio.default_models(portfolio.Shape.of(Columns.of(X), rows, goal.problem))
        if not later and self.mode == "multilayer":
            later = [portfolio.LATER_LAYER if self.estimators is None else first]
        layers = [self._layer(items, goal, seed) for items in (first, *(later or ()))]
        return Design(layers, self.refit and self.mode != "naive", self.passthrough)

    def _layer(self, items: Any, goal: Goal, seed: int) -> dict[str, Spec]:
        try:
            pairs = [
                (item, item) if isinstance(item, str) else (item[0], item[1]) for item in items
            ]
            names = [name for name, _ in pairs if "__" not in name]
        except (TypeError, LookupError):
            raise InputError("A layer lists catalogue names or (name, estimator) pairs.") from None
        if len(set(names) - set(self.get_params(deep=False))) < len(pairs):
            raise InputError("Estimators need different names: no parameter's, and without '__'.")
        specs = {name: self._spec(name, e, goal, seed) for name, e in pairs if e != "drop"}
        if not specs:
            raise InputError("A layer needs at least one estimator.")
        return specs

    def _spec(self, name: str, estimator: Any, goal: Goal, seed: int, final: bool = False) -> Spec:
        if isinstance(estimator, str):
            spec = Spec.of(definition(estimator, {}).model_copy(update={"seed": seed}))
            spec.check(name, goal.problem)
            return spec
        if not hasattr(estimator, "fit") or (is_classifier(estimator) and is_regressor(self)):
            raise InputError(f"{name} is not an estimator that {type(self).__name__} can stack.")
        # As in scikit-learn, decision values will do for an estimator to learn from.
        scores = not final and not isinstance(self.final_estimator, str | None)
        params = {} if self.random_state is None else {"random_state": seed}
        model = Model(use=name, seed=seed).model_copy(update={"use": "", "params": params})
        return Spec(model, Given(estimator, scores))

    def _combiner(self, goal: Goal, seed: int) -> Combiner:
        final = "auto" if self.final_estimator is None else self.final_estimator
        if isinstance(final, str) and final in BUILT_IN:
            if not self.passthrough or self.layers or self.mode == "multilayer":
                return BUILT_IN[final]
            if final != "auto":
                raise InputError(
                    f"passthrough has no meaning for {final!r}, which reads no feature."
                )
            final = "linear"
        return ByModel(self._spec("final_estimator", final, goal, seed, final=True))

    def _folds(self, X: Any, rows: Rows, groups: Any, depth: int, seed: int) -> Folds:
        classes = is_classifier(self)
        if self.mode in ("holdout", "naive"):
            return make_folds(Scheme(self.mode, seed=seed, stratify=classes), rows, len(rows))
        splitter = model_selection.check_cv(self.cv, rows.target, classifier=classes)
        if groups is not None and isinstance(self.cv, Integral | None):
            kind = model_selection.StratifiedGroupKFold if classes else model_selection.GroupKFold
            splitter = kind(splitter.n_splits)
        places = np.arange(len(rows))
        splits = [Split(places[a], places[b]) for a, b in splitter.split(X, rows.target, groups)]
        folds = stacked([split for split in splits if len(split.held)], depth)
        if not all(folds.layers):
            raise InputError("cv leaves no predicted rows for a later layer to train on.")
        return folds


def _weights(sample_weight: Any) -> Array | None:
    if sample_weight is None:
        return None
    weights: Array = check_array(
        sample_weight, ensure_2d=False, dtype=float, ensure_non_negative=True
    )
    if weights.ndim != 1 or not weights.any():
        raise InputError("sample_weight needs one weight for each row, and not all zero.")
    return weights


def _unwrapped(model: Fitted | None) -> Any:
    """The caller's own estimator as it was fitted. Of a catalogue model, None."""
    return getattr(model.predictor, "estimator", None) if model and not model.preparation else None
