"""Training one model on some rows, and predicting the validation rows."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from stacklab.core import Array
from stacklab.core.feature_table import FeatureTable, take
from stacklab.core.targets import ProblemType, Split, Targets
from stacklab.models.early_stopping import EarlyStopping, stopping_parts
from stacklab.models.fit_inputs import prepare_fit
from stacklab.models.fitted import FittedModel
from stacklab.models.learners.estimator import ConstantPredictor
from stacklab.models.preprocess.target_scale import spread_of
from stacklab.models.spec import ModelSpec
from stacklab.models.verification import verify, verify_features

_VERIFIED_ROWS = 256  # of training, where there are no validation rows
_SHIFT_FOLDS = 3

Curve = list[tuple[int, float]]  # the validation loss at each step
OnStep = Callable[[int, Curve], bool]  # gets each step and the curve so far; False ends training


@dataclass(frozen=True)
class TrainingData:
    features: Any  # a FeatureTable, unless the model was given as an estimator
    targets: Targets

    def __getitem__(self, rows: Array) -> "TrainingData":
        return TrainingData(take(self.features, rows), self.targets[rows])

    def sampled(self, most: int, seed: int) -> "TrainingData":
        if len(self.targets) <= most:
            return self
        return self[np.sort(np.random.default_rng(seed).permutation(len(self.targets))[:most])]

    def with_weight(self) -> "TrainingData":
        """Without the rows of weight 0, which might fill one side of an inner split."""
        weights = self.targets.scaled_weights
        return self if weights.all() else self[np.flatnonzero(weights)]


@dataclass(frozen=True)
class TrainResult:
    fitted: FittedModel
    validation: Array | None = None  # under early stopping, each part is at its own best step
    rounds: int | None = None  # the step that new rows are predicted at
    curve: Curve = field(default_factory=list)
    validation_at_best: Array | None = None  # under early stopping, every row at `rounds`


def train(
    spec: ModelSpec,
    problem: ProblemType,
    data: TrainingData,
    validation: TrainingData | None = None,
    *,
    rounds: int | None = None,
    sides: Array | None = None,
    stored: bool = True,
    on_step: OnStep = lambda *_: True,
) -> TrainResult:
    """With `rounds`, a model that learns in steps takes so many and does not stop early.

    Validation rows on different `sides` have no say in each other's early stopping. A model that
    will be `stored` must give, once it is loaded again, the predictions that were scored.
    """
    if spec.model.max_rows:
        data = data.sampled(spec.model.max_rows, spec.seed)
    if problem.relative:
        data = _weighted(data, problem).with_weight() if spec.follows_metric else data
        validation = validation and _weighted(validation, problem)
    if problem.quantile and not spec.learns_quantiles:
        result = _train_and_shift(spec, problem, data, validation, rounds, on_step)
    else:
        result = _train_and_stop(spec, problem, data, validation, rounds, sides, on_step)
    if stored and not spec.given:  # an estimator from Python code need not even be picklable
        _verify(spec, result, data, validation)
    return result


def _weighted(data: TrainingData, problem: ProblemType) -> TrainingData:
    return replace(data, targets=problem.weighted(data.targets))


def _train_and_stop(
    spec: ModelSpec,
    problem: ProblemType,
    data: TrainingData,
    validation: TrainingData | None,
    rounds: int | None,
    sides: Array | None,
    on_step: OnStep,
) -> TrainResult:
    parts, splits = None, []
    if spec.stops_early and not rounds:
        if validation and spec.stopping == "parts":
            parts = stopping_parts(validation.targets, spec.seed, sides)
        if parts is None:
            splits = data.targets.splits(5, spec.seed, stratify=problem.has_classes)
    if not splits:
        return _train(spec, problem, data, validation, parts, rounds, on_step)
    # Find the best step on an inner split, and then train so long on all the rows.
    search = _search(spec, problem, data, splits[-1], on_step)
    result = _train(spec, problem, data, validation, rounds=search.rounds)
    return replace(result, curve=search.curve)


def _train_and_shift(
    spec: ModelSpec,
    problem: ProblemType,
    data: TrainingData,
    validation: TrainingData | None,
    rounds: int | None,
    on_step: OnStep,
) -> TrainResult:
    """A model that cannot learn a quantile is moved by that of its errors on an inner split."""
    plain, everything = replace(problem, quantile=None), np.arange(len(data.targets))
    *_, split = data.targets.splits(_SHIFT_FOLDS, spec.seed) or [Split(everything, everything)]
    held_out = data[split.validation]
    if spec.stops_early and not rounds:
        search = _search(spec, plain, data, split, on_step)
    else:
        search = _train(spec, plain, data[split.train], None, None, rounds, on_step)
    shift = problem.best_shift(held_out.targets, search.fitted(held_out.features))
    result = _train(spec, plain, data, validation, rounds=search.rounds)
    predicted = None if result.validation is None else result.validation + shift
    return TrainResult(replace(result.fitted, shift=shift), predicted, result.rounds, search.curve)


def _search(
    spec: ModelSpec, problem: ProblemType, data: TrainingData, split: Split, on_step: OnStep
) -> TrainResult:
    """A fit that stops at the step that is best on the split's validation rows."""
    inner, held_out = data[split.train], data[split.validation]
    one_part = np.zeros(len(split.validation), int)
    return _train(spec, problem, inner, held_out, one_part, on_step=on_step)


def _train(
    spec: ModelSpec,
    problem: ProblemType,
    data: TrainingData,
    validation: TrainingData | None,
    parts: Array | None = None,
    rounds: int | None = None,
    on_step: OnStep = lambda *_: True,
) -> TrainResult:
    """One fit. With the validation rows' `parts`, it stops early."""
    if (weights := data.targets.weights) is not None and not spec.given:
        data = data if weights.all() else data[np.flatnonzero(weights)]
        data = replace(data, targets=replace(data.targets, weights=data.targets.scaled_weights))
    target = data.targets.target
    if target.min() == target.max() and (problem.has_classes or spec.entry):
        constant = FittedModel(ConstantPredictor(problem.one_hot(target[:1])[0]), problem)
        return TrainResult(constant, constant(validation.features) if validation else None)

    monitored = validation.features if validation and parts is not None else None
    inputs, model = prepare_fit(spec, problem, data.features, data.targets, monitored)
    stopping, step = None, None
    if validation and parts is not None:
        stopping = EarlyStopping(model.transform_targets(validation.targets), parts, problem)
    inputs = replace(inputs, rounds=rounds, on_round=lambda number: on_step(number, []))
    steps, monitored = spec.learner().steps(inputs), inputs.validation
    del inputs  # so that a learner can let go of the training matrix
    for step in steps:
        if stopping and not stopping.update(step, monitored):
            break
        curve = stopping.curve if stopping else []
        if spec.unit and step.may_cut and not on_step(step.number, curve):
            break
    if not (best := stopping.best if stopping else step):
        raise ValueError("It trained for no rounds at all.")
    model = replace(model, predictor=best.predictor)
    if not stopping:
        del steps  # with the training matrix, before another is made
        predicted = model(validation.features) if validation else None
        return TrainResult(model, predicted, spec.unit and best.number)
    at_best = best.predictor(monitored) if best.approximate else stopping.predicted_at_best
    predicted, at_best = map(model.inverse_transform, (stopping.predicted, at_best))
    return TrainResult(model, predicted, best.number, stopping.curve, at_best)


def _verify(
    spec: ModelSpec, result: TrainResult, data: TrainingData, validation: TrainingData | None
) -> None:
    model = result.fitted
    expected = result.validation if result.validation_at_best is None else result.validation_at_best
    if validation is None or expected is None:
        validation = data[np.arange(0, len(data.targets), len(data.targets) // _VERIFIED_ROWS + 1)]
        expected = model(validation.features)
    if model.preparation and model.preparation.transformer is not None:
        verify_features(model.preparation.transformed, FeatureTable.of(validation.features))
    spread = 0.1 if model.problem.has_classes else spread_of(data.targets.target) or 1.0
    verify(model, validation.features, expected, spread, user_class=not spec.entry)
