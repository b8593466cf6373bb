"""Training one model on some rows, and predicting the validation rows."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from stacklab.core import Array
from stacklab.core.feature_table import FeatureTable, take
from stacklab.core.targets import ProblemType, Targets
from stacklab.models.early_stopping import EarlyStopping, stopping_parts
from stacklab.models.fit_inputs import prepare_fit
from stacklab.models.fitted import FittedModel
from stacklab.models.learners.estimator import ConstantPredictor
from stacklab.models.preprocess.target_scale import spread_of
from stacklab.models.spec import ModelSpec
from stacklab.models.verification import verify, verify_features

_VERIFIED_ROWS = 256  # of training, where there are no validation rows

Curve = list[tuple[int, float]]  # the validation loss at each step
OnStep = Callable[[int, Curve], bool]  # gets each step and the curve so far; False ends training


@dataclass(frozen=True)
class TrainingData:
    features: Any  # a FeatureTable, unless the model was given as an estimator
    targets: Targets

    def __getitem__(self, rows: Array) -> "TrainingData":
        return TrainingData(take(self.features, rows), self.targets[rows])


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
    parts, splits = None, []
    if spec.unit and not rounds and spec.stopping != "off":
        if validation and spec.stopping == "parts":
            parts = stopping_parts(validation.targets, spec.seed, sides)
        if parts is None:
            splits = data.targets.splits(5, spec.seed, stratify=problem.has_classes)
    if splits:  # find the best step on an inner split, and then train so long on all the rows
        inner, held_out = data[splits[-1].train], data[splits[-1].validation]
        one_part = np.zeros(len(held_out.targets), int)
        search = _train(spec, problem, inner, held_out, one_part, on_step=on_step)
        result = _train(spec, problem, data, validation, rounds=search.rounds)
        result = replace(result, curve=search.curve)
    else:
        result = _train(spec, problem, data, validation, parts, rounds, on_step)
    if stored and not spec.given:  # an estimator from Python code need not even be picklable
        _verify(spec, result, data, validation)
    return result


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
    for step in spec.learner().steps(replace(inputs, rounds=rounds)):
        if stopping and not stopping.update(step, inputs.validation):
            break
        curve = stopping.curve if stopping else []
        if spec.unit and step.past_warmup and not on_step(step.number, curve):
            break
    if not (best := stopping.best if stopping else step):
        raise ValueError("It trained for no rounds at all.")
    model = replace(model, predictor=best.predictor)
    if not stopping:
        del inputs  # the training matrix, before another is made
        predicted = model(validation.features) if validation else None
        return TrainResult(model, predicted, spec.unit and best.number)
    at_best = best.predictor(inputs.validation) if best.approximate else stopping.predicted_at_best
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
