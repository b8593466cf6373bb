"""Training one model on some rows, and predicting the rows that were held out."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from stacklab.core import Array
from stacklab.core.caller_table import as_given
from stacklab.core.feature_table import FeatureTable, take
from stacklab.core.targets import ProblemType, Targets
from stacklab.models.early_stopping import EarlyStopping, stopping_parts
from stacklab.models.learners.base import FitInputs, Predictor
from stacklab.models.learners.estimator import ConstantPredictor
from stacklab.models.learners.gam import GAM
from stacklab.models.learners.links import LogLink
from stacklab.models.parameters.constraints import placed
from stacklab.models.preprocess.blocks import sources_of
from stacklab.models.preprocess.encoder import SHAPING, Encoding
from stacklab.models.preprocess.preprocessor import Preprocessor, fit_preprocessor
from stacklab.models.preprocess.target_scale import Rescaling, spread_of
from stacklab.models.spec import ModelSpec
from stacklab.models.verification import verify, verify_features

_CHUNK_CELLS = 2_000_000
_CHECKED_ROWS = 256  # of training, where no row is held out

Curve = list[tuple[int, float]]
Watch = Callable[[int, Curve], bool]  # told each step and the curve so far; False ends training


@dataclass(frozen=True)
class TrainingData:
    features: Any  # Columns, unless the model was given as an estimator
    targets: Targets

    def __getitem__(self, rows: Array) -> "TrainingData":
        return TrainingData(take(self.features, rows), self.targets[rows])


@dataclass(frozen=True)
class FittedModel:
    """A trained model with its preparation. Calling it predicts."""

    predictor: Predictor
    problem: ProblemType
    preparation: Preprocessor | None = None
    start: "FittedModel | None" = None  # the model to whose scores this one adds
    logged: "LogTarget | None" = None
    rescaling: Rescaling | None = None  # of the target, after its log
    link: LogLink | None = None  # the scale of the scores, where that is not the problem's

    def __call__(self, features: Any) -> Array:
        if self.preparation is None:
            return self.predictor(as_given(features))
        columns = FeatureTable.of(features)
        size = max(_CHUNK_CELLS // max(len(columns.whole), 20), 1)
        chunks = np.array_split(np.arange(len(columns)), len(columns) // size + 1)
        return np.concatenate([self._predict(self.preparation, columns[rows]) for rows in chunks])

    def _predict(self, preparation: Preprocessor, table: FeatureTable) -> Array:
        predicted = self.predictor(preparation(table))
        if self.start:
            link = self.link or self.problem
            predicted = link.unlink(predicted + link.link(self.start(table)))
        return self.restored(predicted)

    def learned(self, targets: Targets) -> Targets:
        """The rows with their target as the predictor learns it."""
        targets = _logged(targets, self.logged)
        return (
            replace(targets, target=self.rescaling.applied(targets.target))
            if self.rescaling
            else targets
        )

    def restored(self, predicted: Array) -> Array:
        """Predictions of the learned target, on the target's own scale."""
        if self.rescaling:
            predicted = self.rescaling.undone(predicted)
        if self.logged is None:
            return predicted
        return np.asarray(np.exp(np.minimum(predicted, self.logged.top)) - self.logged.shift)


@dataclass(frozen=True)
class TrainResult:
    fitted: FittedModel
    validation: Array | None = None
    rounds: int | None = None  # the step that new rows are predicted at
    curve: Curve = field(default_factory=list)
    scored: Array | None = (
        None  # the held rows at that step, where `validation` has them at several
    )


def train(
    spec: ModelSpec,
    problem: ProblemType,
    data: TrainingData,
    validation: TrainingData | None = None,
    *,
    rounds: int | None = None,
    sides: Array | None = None,
    kept: bool = True,
    watch: Watch = lambda *_: True,
) -> TrainResult:
    """With `rounds`, a model that learns in steps takes so many and does not stop early.

    Held rows on different `sides` have no say in each other's early stopping. A model that
    will be `kept` must give, once stored, the predictions that were scored.
    """
    trained = _stopped(spec, problem, data, validation, rounds, sides, watch)
    if kept and not spec.given:  # an estimator from Python code need not even be picklable
        _verify(spec, trained, data, validation)
    return trained


def _verify(
    spec: ModelSpec, trained: TrainResult, data: TrainingData, validation: TrainingData | None
) -> None:
    fitted, scored = (
        trained.fitted,
        trained.validation if trained.scored is None else trained.scored,
    )
    if validation is None or scored is None:
        validation = data[np.arange(0, len(data.targets), len(data.targets) // _CHECKED_ROWS + 1)]
        scored = fitted(validation.features)
    if fitted.preparation and fitted.preparation.transformer is not None:
        verify_features(fitted.preparation.transformed, FeatureTable.of(validation.features))
    spread = spread_of(data.targets.target) if fitted.problem.task == "regression" else 0.1
    verify(fitted, validation.features, scored, spread or 1.0, foreign=not spec.entry)


def _stopped(
    spec: ModelSpec,
    problem: ProblemType,
    data: TrainingData,
    validation: TrainingData | None,
    rounds: int | None,
    sides: Array | None,
    watch: Watch,
) -> TrainResult:
    """The model at the step that its kind of stopping chooses."""
    stopping = spec.stopping
    if spec.unit and not rounds and stopping != "off":
        if validation and stopping == "parts":
            parts = stopping_parts(validation.targets, spec.seed, sides)
            if parts is not None:
                return _train(spec, problem, data, validation, parts=parts, watch=watch)
        if splits := data.targets.splits(5, spec.seed, stratify=problem.task != "regression"):
            inner, judged = data[splits[-1].train], data[splits[-1].validation]
            parts = np.zeros(len(judged.targets), int)
            search = _train(spec, problem, inner, judged, parts=parts, watch=watch)
            final = _train(spec, problem, data, validation, rounds=search.rounds)
            return replace(final, curve=search.curve)
    return _train(spec, problem, data, validation, rounds=rounds, watch=watch)


def _train(
    spec: ModelSpec,
    problem: ProblemType,
    data: TrainingData,
    validation: TrainingData | None,
    *,
    parts: Array | None = None,
    rounds: int | None = None,
    watch: Watch = lambda *_: True,
) -> TrainResult:
    if (weights := data.targets.weights) is not None and not spec.given:
        data = data if weights.all() else data[np.flatnonzero(weights)]
        data = TrainingData(
            data.features, replace(data.targets, weights=data.targets.scaled_weights)
        )
    target = data.targets.target
    if target.min() == target.max() and (problem.task != "regression" or spec.entry):
        constant = FittedModel(ConstantPredictor(problem.one_hot(target[:1])[0]), problem)
        return TrainResult(constant, constant(validation.features) if validation else None)

    watched = validation if parts is not None else None
    inputs, fitted = _lesson(spec, problem, data, watched)
    early_stopping, step, scored = None, None, None
    if watched and parts is not None:
        early_stopping = EarlyStopping(fitted.learned(watched.targets), parts, problem)
    for step in spec.learner().steps(replace(inputs, rounds=rounds)):
        if early_stopping:
            predicted = (
                step.predictor(inputs.validation) if step.validation is None else step.validation
            )
            goes_on = early_stopping.goes_on(step, predicted)
            if early_stopping.best is step:
                scored = predicted.copy()  # LightGBM writes the next step's over it
            if not goes_on:
                break
        if (
            spec.unit
            and step.past_warmup
            and not watch(step.number, early_stopping.curve if early_stopping else [])
        ):
            break
    if not (step := early_stopping.best if early_stopping else step):
        raise ValueError("It trained for no rounds at all.")
    fitted = replace(fitted, predictor=step.predictor)
    if early_stopping and scored is not None:
        scored = fitted.restored(step.predictor(inputs.validation) if step.rough else scored)
        predicted = fitted.restored(early_stopping.predicted)
        return TrainResult(fitted, predicted, step.number, early_stopping.curve, scored)
    del inputs
    return TrainResult(
        fitted, fitted(validation.features) if validation else None, spec.unit and step.number
    )


def _lesson(
    spec: ModelSpec, problem: ProblemType, data: TrainingData, validation: TrainingData | None
) -> tuple[FitInputs, FittedModel]:
    """The lesson, and a fitted model that lacks only its predictor."""
    params = {name: _parsed(value) for name, value in spec.model.params.items()}
    fitted = FittedModel(ConstantPredictor(np.zeros(problem.shape)), problem)
    if spec.given:
        inputs = FitInputs(as_given(data.features), data.targets, problem, params, spec.seed, [])
        return replace(inputs, labels=spec.labels), fitted
    if problem.task == "regression":
        log = LogTarget.of(data.targets.target) if spec.model.log_target else None
        rescaling = _rescaling(spec, _logged(data.targets, log).target)
        fitted = replace(fitted, logged=log, rescaling=rescaling)
    columns, rows = FeatureTable.of(data.features), fitted.learned(data.targets)
    others = FeatureTable.of(validation.features) if validation else None
    encoding, scores = spec.encoding(params), None
    if spec.entry:
        params = {name: value for name, value in params.items() if name not in SHAPING}
        if params.pop("start", None):
            start, own = _smooth_start(spec, problem, columns, rows)
            fitted = replace(fitted, start=start)
            if spec.objective and spec.objective.link == "log":
                fitted = replace(fitted, link=LogLink(floor=0.1 * float(rows.target.mean())))
            link = (fitted.link or problem).link
            scores = link(own), link(start(others)) if others else None
    preparation, matrix = fit_preprocessor(spec, encoding, columns, rows, problem)
    params |= _constraints(spec, preparation)
    coded, watched = preparation.encoder.coded, preparation(others) if others else None
    inputs = FitInputs(matrix, rows, problem, params, spec.seed, coded, watched, start=scores)
    return replace(inputs, labels=spec.labels), replace(fitted, preparation=preparation)


def _rescaling(spec: ModelSpec, target: Array) -> Rescaling | None:
    if not spec.entry:  # a user's class may need a positive target, or have no intercept
        return Rescaling.of(target, margin=1)
    # This far above zero, a relative error acts as it would at the target's own level.
    rescaling = Rescaling.of(target, margin=100 if spec.relative else None)
    if not spec.dart:
        return rescaling
    # dart shrinks the score that it starts from like any tree, so that score had better be 0.
    rescaling, mean = rescaling or Rescaling(0.0, 1.0), float(target.mean())
    if spec.objective and spec.objective.link == "log":
        return replace(rescaling, unit=mean - rescaling.level)
    return rescaling if spec.relative else replace(rescaling, level=mean)


def _constraints(spec: ModelSpec, preparation: Preprocessor) -> dict[str, Any]:
    """The parameters that speak of the user's columns, for the matrix's."""
    if not spec.constraints or not preparation.kinds:
        return {}
    sources = [source for block, _ in preparation.encoder.blocks for source in sources_of(block)]
    return {
        name: placed(main, spec.model.params[name], preparation.kinds, sources)
        for name, main in spec.constraints.items()
    }


def _smooth_start(
    spec: ModelSpec, problem: ProblemType, table: FeatureTable, targets: Targets
) -> tuple[FittedModel, Array]:
    """A gam, and its predictions of its own training rows."""
    preparation, matrix = fit_preprocessor(
        spec, Encoding("scaled", ("splines",)), table, targets, problem
    )
    [step] = GAM.steps(FitInputs(matrix, targets, problem, {}, spec.seed, []))
    chunks = np.array_split(matrix, matrix.size // _CHUNK_CELLS + 1)
    own = np.concatenate([step.predictor(chunk) for chunk in chunks])
    return FittedModel(step.predictor, problem, preparation), own


@dataclass(frozen=True)
class LogTarget:
    shift: float
    top: float  # no prediction passes the largest target, as a small error up there is a large one

    @classmethod
    def of(cls, target: Array) -> "LogTarget":
        shift = 0.0 if target.min() > 0 else float(0.1 * target.std() - target.min())
        return cls(shift, float(np.log(target.max() + shift)))


def _logged(targets: Targets, log: LogTarget | None) -> Targets:
    if log is None:
        return targets
    shifted = targets.target + log.shift
    floor = min(1e-9, 1e-5 * np.exp(log.top))  # for held rows below all that training had
    return replace(targets, target=np.log(np.where(shifted > 0, shifted, floor)))


def _parsed(value: Any) -> Any:
    """TOML has no null, and no keys but text."""
    if isinstance(value, dict):
        return {int(key) if key.isdecimal() else key: item for key, item in value.items()}
    return None if isinstance(value, str) and value == "None" else value
