"""Fitting and predicting, as StackClassifier and StackRegressor both do."""

import time
from dataclasses import replace
from itertools import chain
from numbers import Integral
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import TransformerMixin
from sklearn.model_selection import TimeSeriesSplit
from sklearn.utils import Bunch, check_array, check_random_state
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from stacklab.core import Array
from stacklab.core.feature_table import FeatureTable
from stacklab.core.targets import Targets
from stacklab.data.dataset import Schema
from stacklab.engine.budget import TimeBudget
from stacklab.engine.context import TrainingContext
from stacklab.engine.ensemble.combiners import Combiner, MetaLearner
from stacklab.engine.ensemble.evaluation import FittedEnsemble, fit_ensemble
from stacklab.engine.executors.in_process import InProcessExecutor
from stacklab.engine.fit import LayerData
from stacklab.engine.layers import train_layers
from stacklab.engine.meta_features import MetaFeatures
from stacklab.engine.stack import FittedStack
from stacklab.errors import InputError
from stacklab.estimators.arguments import Arguments
from stacklab.estimators.tables import TableReader, checked
from stacklab.metrics.objective import Objective
from stacklab.models.fitted import FittedModel
from stacklab.models.stats import DatasetStats
from stacklab.models.training import TrainingData
from stacklab.recipe import parse
from stacklab.run.embeddings import embeddings_read
from stacklab.run.model_specs import ModelResolver


class BaseStack(TransformerMixin, Arguments):  # type: ignore[misc]
    _reader: TableReader | None = None  # an estimator of release 0.1 has neither
    _objective: Objective | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Train the stack. `groups` reach `cv`, and inner splits keep each group together."""
        began = time.monotonic()
        objective, target = self._encode_target(validate_data(self, y=y, multi_output=False))
        X = checked(self, X, reset=True)
        check_consistent_length(X, target, sample_weight, groups)
        rows = Targets(
            objective.learned(target),
            _weights(sample_weight),
            None if groups is None else np.unique(np.asarray(groups), return_inverse=True)[1],
        )
        if isinstance(self.cv, TimeSeriesSplit):
            times = np.arange(len(target))
            rows = replace(rows, times=times, cutoffs=times - self.cv.gap if self.cv.gap else None)
        seed = _seed(self.random_state)
        self._reader, features = TableReader.fitted(X, *self._feature_needs())
        resolver = self._resolver(features, rows, objective, seed)
        stats = DatasetStats.of(features, rows, objective.problem)
        stack_spec, combiner = self._stack_spec(resolver, stats), self._combiner(resolver)
        folds = self._folds(X, rows, groups, len(stack_spec.layers), seed)

        data = TrainingData(features, rows)
        first = LayerData(data, None, folds.layers[0], objective, nested=folds.nested_in(1))
        objective.check(rows[folds.combined])
        for embedding in embeddings_read(stack_spec.layers[0].values(), features):
            embedding(features)  # here, or else each of joblib's processes would do it
        context = TrainingContext(InProcessExecutor(self.n_jobs))
        if seconds := resolver.recipe.budget:
            resolve = resolver.first_layer if self.estimators is None else None
            depth, name = len(stack_spec.layers), self._combiner_name() or ""
            budget = TimeBudget(began + seconds, first, stats, depth, name, seed, resolve)
            executor = InProcessExecutor(self.n_jobs, cores=effective_n_jobs(self.n_jobs))
            context = TrainingContext(executor, budget=budget)
        layers = train_layers(context, first, folds, stack_spec)
        inputs, _ = stack_spec.meta_features(stack_spec.combined(layers), first)
        final = _fit_combiner(combiner, inputs[folds.combined], rows[folds.combined], objective)

        models = [{member.name: member.models for member in layer} for layer in layers]
        self._stack = FittedStack(models, final, stack_spec.passthrough, stack_spec.combines_all)
        self._objective = objective
        self.oof_predictions_ = {m.label: objective.restore(m.oof) for m in chain(*layers)}
        self.weights_ = final.weights(self._stack.combined) or None
        self.final_estimator_ = _unwrapped(getattr(final.blend, "fitted", None))
        self.named_estimators_ = Bunch()
        for member in layers[0]:
            own = [_unwrapped(model) for model in member.models]
            self.named_estimators_[member.name] = own[0] if len(own) == 1 else own
        self.estimators_ = list(self.named_estimators_.values())
        return self

    def transform(self, X: Any) -> Any:
        """The last layer's predictions, and with `passthrough` the features after them."""
        X, stack = self._checked(X), self._stack
        found = stack.member_predictions(self._read(X), self.oof_predictions_)
        last = [found[name] for name in stack.labels(len(stack.layers))]
        if self._objective:
            last = list(map(self._objective.restore, last))
        return stack.inputs(last, X).table()

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The columns of `transform`, named as scikit-learn's stackers name theirs."""
        check_is_fitted(self, "oof_predictions_")
        names, prefix = [], type(self).__name__.lower()
        for name in self._stack.labels(len(self._stack.layers)):
            oof = self.oof_predictions_[name]
            suffixes = [""] if oof.ndim == 1 else range(oof.shape[1])
            names += [f"{prefix}_{name}{suffix}" for suffix in suffixes]
        if self._stack.passthrough:
            numbered = [f"x{index}" for index in range(self.n_features_in_)]
            own = getattr(self, "feature_names_in_", numbered)
            names += list(own if input_features is None else input_features)
        return np.array(names, object)

    def _encode_target(self, y: Array) -> tuple[Objective, Array]:
        raise NotImplementedError

    def _resolver(
        self, features: FeatureTable, targets: Targets, objective: Objective, seed: int
    ) -> ModelResolver:
        """Catalogue models are checked against the labels and the columns as in a run."""
        recipe = parse({"seed": seed, "refit": bool(self.refit), "budget": self.budget})
        labels = tuple(map(str, getattr(self, "classes_", ())))
        schema = Schema(
            target="", id=None, task=objective.task, classes=labels, kinds=features.kinds
        )
        return ModelResolver(
            recipe.model_copy(update={"mode": self.mode}), schema, objective, targets
        )

    def _predicted(self, X: Any) -> Array:
        """On the scale that the models learn."""
        features = self._read(self._checked(X))
        return self._stack.predict(features)

    def _exported(self, predicted: Array) -> Array:
        return self._objective.exported(predicted) if self._objective else predicted

    def _checked(self, X: Any) -> Any:
        check_is_fitted(self, "oof_predictions_")
        return checked(self, X, reset=False)

    def _read(self, X: Any) -> Any:
        return self._reader.read(X) if self._reader else X


def _seed(random_state: Any) -> int:
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))


def _weights(sample_weight: Any) -> Array | None:
    if sample_weight is None:
        return None
    weights: Array = check_array(
        sample_weight, ensure_2d=False, dtype=float, ensure_non_negative=True
    )
    if weights.ndim != 1 or not weights.any():
        raise InputError("sample_weight needs one weight for each row, and not all zero.")
    return weights


def _fit_combiner(
    combiner: Combiner, inputs: MetaFeatures, targets: Targets, objective: Objective
) -> FittedEnsemble:
    """scikit-learn reads small whole weights as repeats, where the engine reads only ratios."""
    weights = targets.weights
    if weights is not None and not isinstance(combiner, MetaLearner):
        are_counts = not (weights % 1).any() and 0 < weights.mean() <= 10
        if are_counts:
            repeated = np.arange(len(targets)).repeat(weights.astype(int))
            inputs, targets = inputs[repeated], Targets(targets.target[repeated])
    return fit_ensemble(combiner, inputs, targets, objective)


def _unwrapped(model: FittedModel | None) -> Any:
    """The caller's own estimator as it was fitted. Of a catalogue model, None."""
    return getattr(model.predictor, "estimator", None) if model and not model.preparation else None
