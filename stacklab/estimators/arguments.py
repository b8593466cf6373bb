"""The estimators' arguments, and what each means to the engine."""

from collections import Counter
from collections.abc import Iterator, Mapping
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn import model_selection
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.utils import get_tags

from stacklab.core.targets import Split, Targets
from stacklab.engine.ensemble.combiners import BUILT_IN, Combiner, MetaLearner
from stacklab.engine.folds import CVConfig, Folds, layer_folds, make_folds
from stacklab.engine.layers import StackSpec
from stacklab.engine.nesting import nest
from stacklab.errors import InputError, unknown
from stacklab.events import label
from stacklab.metrics.builtin import Metric
from stacklab.metrics.lookup import metric_from, metric_named
from stacklab.models import portfolio
from stacklab.models.catalogue import CATALOGUE, PRESETS, model_definition
from stacklab.models.learners.estimator import EstimatorLearner, selects_columns
from stacklab.models.spec import ModelSpec
from stacklab.models.stats import DatasetStats
from stacklab.recipe import MODES, Model, Task, model_keys, parse
from stacklab.recipe.names import combiner_in_effect
from stacklab.run.model_specs import ModelResolver


class Arguments(BaseEstimator):  # type: ignore[misc]
    metric: Any = None  # an estimator that release 0.1 pickled has neither
    budget: float | None = None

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
        metric: Any = None,
        budget: float | None = None,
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
        self.metric = metric
        self.budget = budget
        self.n_jobs = n_jobs
        self.random_state = random_state

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Each named estimator, and its own parameters, can be reached by its label."""
        params: dict[str, Any] = super().get_params(deep)
        for name, estimator in self._labelled_estimators() if deep else ():
            inner = estimator.get_params() if hasattr(estimator, "get_params") else {}
            inner = estimator if isinstance(estimator, Mapping) else inner
            params |= {name: estimator} | {f"{name}__{key}": value for key, value in inner.items()}
        return params

    def set_params(self, **params: Any) -> Self:
        self.estimators = params.pop("estimators", self.estimators)
        self.layers = params.pop("layers", self.layers)
        count_before = len(params)
        first, *later = (
            [_updated(item, layer, params) for item in items]
            for layer, items in enumerate(self._items_by_layer(), 1)
        )
        if len(params) < count_before:  # `_updated` took some out, so an item has changed
            self.estimators, self.layers = first or self.estimators, later or self.layers
        super().set_params(**params)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        members = [item[1] for item in self._items_by_layer()[0] if _is_pair(item)]
        given = [get_tags(e).input_tags for e in members if hasattr(e, "__sklearn_tags__")]
        tags.input_tags.allow_nan = all(member.allow_nan for member in given)
        tags.input_tags.sparse = all(member.sparse for member in given)
        return tags

    def _items_by_layer(self) -> list[list[Any]]:
        """Each layer's items. Only `fit` may complain of an argument, so this never does."""
        return [_as_list(items) for items in (self.estimators, *_as_list(self.layers))]

    def _labelled_estimators(self) -> Iterator[tuple[str, Any]]:
        for layer, items in enumerate(self._items_by_layer(), 1):
            yield from ((label(item[0], layer), item[1]) for item in items if _is_pair(item))

    def _feature_needs(self) -> tuple[bool, bool]:
        """Whether a catalogue model reads them, and whether a later step picks columns by name."""
        first, *later = (
            [item[1] if _is_pair(item) else item for item in items]
            for items in self._items_by_layer()
        )
        passed_to = []
        if self.passthrough:
            passed_to = [estimator for layer in later or [first] for estimator in layer]
            passed_to.append(self._combiner_name() or self.final_estimator)
        named = [e for e in (*first, *passed_to) if isinstance(e, str | Mapping)]
        catalogue = self.estimators is None or any(e not in ("drop", *BUILT_IN) for e in named)
        return catalogue, any(map(selects_columns, passed_to))

    def _metric(self, task: Task) -> Metric:
        metric = self.metric or ("rmse" if task == "regression" else "logloss")
        if isinstance(metric, str):
            found = metric_named(metric, task)
        else:
            found = metric_from(getattr(metric, "__name__", "metric"), metric, task)
        if task not in found.tasks:
            raise InputError(f"The metric {found.name} cannot score a {task} task.")
        return found

    def _stack_spec(self, resolver: ModelResolver, stats: DatasetStats) -> StackSpec:
        first, later = self.estimators, self.layers
        if self.mode not in MODES:
            raise unknown("mode", str(self.mode), MODES)
        if later and self.mode not in ("cv", "multilayer"):
            raise InputError(f"layers needs mode='multilayer', not {self.mode!r}.")
        if first is None:
            first = portfolio.default_models(stats)
        if not later and self.mode == "multilayer":
            later = [portfolio.second_layer(_as_list(self.estimators))]
        listed = enumerate((first, *(later or ())), 1)
        layers = [self._layer(items, resolver, layer) for layer, items in listed]
        return StackSpec(layers, resolver.refit, self.passthrough, self._combiner_name() == "auto")

    def _layer(self, items: Any, resolver: ModelResolver, layer: int) -> dict[str, ModelSpec]:
        pairs = [(item, item) if isinstance(item, str) else item for item in _as_list(items)]
        if not isinstance(items, list | tuple) or not all(map(_is_pair, pairs)):
            odd = next((item for item in pairs if not _is_pair(item)), items)
            raise InputError(
                f"A layer is a list of catalogue names or (name, estimator) pairs, not {odd!r}."
            )
        names = {name for name, _ in pairs if "__" not in name}
        if len(names - set(self.get_params(deep=False))) < len(pairs):
            raise InputError("Estimators need different names: no parameter's, and without '__'.")
        specs, uses = {}, Counter[str]()
        for name, estimator in pairs:
            if estimator != "drop":
                use = estimator if isinstance(estimator, str) else f"{name}__"
                seed = (resolver.recipe.seed + uses[use]) % 2**32
                specs[name] = self._spec(name, estimator, resolver, seed, layer)
                uses[use] += 1  # a catalogue model that comes again gets another seed
        if not specs:
            raise InputError("A layer needs at least one estimator.")
        return specs

    def _spec(
        self, name: str, estimator: Any, resolver: ModelResolver, seed: int, layer: int | None
    ) -> ModelSpec:
        """The final estimator is in no layer."""
        objective = resolver.objective
        if isinstance(estimator, str | Mapping):
            keys = {"use": estimator} if isinstance(estimator, str) else model_keys(name, estimator)
            model = model_definition(
                "model", parse({"model": {"model": {"seed": seed, **keys}}}).model
            )
            spec = (resolver.first_layer if layer == 1 else resolver.later_layer)(name, model)
            spec.check_parameters(name, objective.problem)
            return spec
        if isinstance(estimator, type) or not hasattr(estimator, "fit"):
            raise InputError(f"{name} is not an instance of an estimator.")
        # As in scikit-learn, decision values will do for an estimator to learn from.
        scores = bool(layer) and not isinstance(self.final_estimator, str | Mapping | None)
        if objective.task == "regression" and is_classifier(estimator):
            raise InputError(f"{name} must be a regressor.")
        if objective.task != "regression" and is_regressor(estimator) and not scores:
            raise InputError(f"{name} must be a classifier.")
        params = {} if self.random_state is None else {"random_state": seed}
        model = Model(use=name, seed=seed).model_copy(update={"use": "", "params": params})
        return ModelSpec(model, EstimatorLearner(estimator, scores))

    def _combiner_name(self) -> str | None:
        """None if the combiner is the caller's own estimator."""
        name = "auto" if self.final_estimator is None else self.final_estimator
        if not isinstance(name, str):
            return None
        if name not in (known := [*BUILT_IN, *CATALOGUE, *PRESETS]):
            raise unknown("final_estimator", name, known)
        multilayer = bool(self.layers) or self.mode == "multilayer"
        return combiner_in_effect(name, passthrough=self.passthrough, multilayer=multilayer)

    def _combiner(self, resolver: ModelResolver) -> Combiner:
        if (name := self._combiner_name()) in BUILT_IN:
            return BUILT_IN[name]
        final = name or self.final_estimator
        return MetaLearner(
            self._spec("final_estimator", final, resolver, resolver.recipe.seed, None)
        )

    def _folds(self, X: Any, targets: Targets, groups: Any, depth: int, seed: int) -> Folds:
        classes = is_classifier(self)
        if self.mode in ("holdout", "naive"):
            return make_folds(
                CVConfig(self.mode, seed=seed, stratify=classes), targets, len(targets)
            )
        if isinstance(self.cv, str):
            raise InputError(
                f"cv cannot be {self.cv!r}. To stack without folds, pass mode='naive'."
            )
        splitter = model_selection.check_cv(self.cv, targets.target, classifier=classes)
        if groups is not None and isinstance(self.cv, Integral | None):
            kind = model_selection.StratifiedGroupKFold if classes else model_selection.GroupKFold
            splitter = kind(splitter.n_splits)
        indexes = np.arange(len(targets))
        splits = [
            Split(indexes[a], indexes[b]) for a, b in splitter.split(X, targets.target, groups)
        ]
        folds = layer_folds([split for split in splits if len(split.validation)], depth)
        if not all(folds.layers):
            raise InputError("cv leaves no predicted rows for a later layer to train on.")
        return nest(folds, targets, model_combiner=False)  # no score is given for the combiner


def _updated(item: Any, layer: int, params: dict[str, Any]) -> Any:
    """A layer's item after `set_params`. What applies to it is taken out of `params`."""
    name, estimator = item if _is_pair(item) else (item, item)
    if not isinstance(name, str):
        return item
    key = label(name, layer)
    updated = params.pop(key, estimator)
    nested = [param for param in params if param.startswith(f"{key}__")]
    if nested and isinstance(updated, str | Mapping):  # scikit-learn sets those of an estimator
        values = {p.removeprefix(f"{key}__"): params.pop(p) for p in nested}
        updated = {**({"use": updated} if isinstance(updated, str) else updated), **values}
    return item if updated is estimator else (name, updated)


def _as_list(items: Any) -> list[Any]:
    return list(items) if isinstance(items, list | tuple) else []


def _is_pair(item: Any) -> bool:
    return isinstance(item, list | tuple) and len(item) == 2 and isinstance(item[0], str)
