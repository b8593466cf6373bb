"""Training one model on some rows, and predicting the rows that were held out."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from stacklab.models.additive import Additive
from stacklab.models.blocks import sources_of
from stacklab.models.caller import as_given
from stacklab.models.columns import Columns, take
from stacklab.models.constraints import placed
from stacklab.models.encoding import SHAPING, Encoding
from stacklab.models.foreign import Constant
from stacklab.models.learner import Lesson, Predictor
from stacklab.models.links import LogLink
from stacklab.models.preparing import Preparation, prepare
from stacklab.models.rescaling import Rescaling, spread_of
from stacklab.models.rows import Array, Problem, Rows
from stacklab.models.spec import Spec
from stacklab.models.stopping import Referee, stopping_parts
from stacklab.models.verifying import verify, verify_features

_CHUNK_CELLS = 2_000_000
_CHECKED_ROWS = 256  # of training, where no row is held out

Curve = list[tuple[int, float]]
Watch = Callable[[int, Curve], bool]  # told each step and the curve so far; False ends training


@dataclass(frozen=True)
class Sample:
    features: Any  # Columns, unless the model was given as an estimator
    rows: Rows

    def __getitem__(self, rows: Array) -> "Sample":
        return Sample(take(self.features, rows), self.rows[rows])


@dataclass(frozen=True)
class Fitted:
    """A trained model with its preparation. Calling it predicts."""

    predictor: Predictor
    problem: Problem
    preparation: Preparation | None = None
    start: "Fitted | None" = None  # the model to whose scores this one adds
    logged: "_Log | None" = None
    rescaling: Rescaling | None = None  # of the target, after its log
    link: LogLink | None = None  # the scale of the scores, where that is not the problem's

    def __call__(self, features: Any) -> Array:
        if self.preparation is None:
            return self.predictor(as_given(features))
        columns = Columns.of(features)
        size = max(_CHUNK_CELLS // max(len(columns.whole), 20), 1)
        chunks = np.array_split(np.arange(len(columns)), len(columns) // size + 1)
        return np.concatenate([self._predict(self.preparation, columns[rows]) for rows in chunks])

    def _predict(self, preparation: Preparation, columns: Columns) -> Array:
        predicted = self.predictor(preparation(columns))
        if self.start:
            link = self.link or self.problem
            predicted = link.unlink(predicted + link.link(self.start(columns)))
        return self.restored(predicted)

    def learned(self, rows: Rows) -> Rows:
        """The rows with their target as the predictor learns it."""
        rows = _logged(rows, self.logged)
        return replace(rows, target=self.rescaling.applied(rows.target)) if self.rescaling else rows

    def restored(self, predicted: Array) -> Array:
        """Predictions of the learned target, on the target's own scale."""
        if self.rescaling:
            predicted = self.rescaling.undone(predicted)
        if self.logged is None:
            return predicted
        return np.asarray(np.exp(np.minimum(predicted, self.logged.top)) - self.logged.shift)


@dataclass(frozen=True)
class Trained:
    fitted: Fitted
    held: Array | None = None
    rounds: int | None = None  # the step that new rows are predicted at
    curve: Curve = field(default_factory=list)
    scored: Array | None = None  # the held rows at that step, where `held` has them at several


def train(
    spec: Spec,
    problem: Problem,
    sample: Sample,
    held: Sample | None = None,
    *,
    rounds: int | None = None,
    sides: Array | None = None,
    kept: bool = True,
    watch: Watch = lambda *_: True,
) -> Trained:
    """With `rounds`, a model that learns in steps takes so many and does not stop early.

    Held rows on different `sides` have no say in each other's early stopping. A model that
    will be `kept` must give, once stored, the predictions that were scored.
    """
    trained = _stopped(spec, problem, sample, held, rounds, sides, watch)
    if kept and not spec.given:  # an estimator from Python code need not even be picklable
        _verify(spec, trained, sample, held)
    return trained


def _verify(spec: Spec, trained: Trained, sample: Sample, held: Sample | None) -> None:
    fitted, scored = trained.fitted, trained.held if trained.scored is None else trained.scored
    if held is None or scored is None:
        held = sample[np.arange(0, len(sample.rows), len(sample.rows) // _CHECKED_ROWS + 1)]
        scored = fitted(held.features)
    if fitted.preparation and fitted.preparation.transformer is not None:
        verify_features(fitted.preparation.transformed, Columns.of(held.features))
    spread = spread_of(sample.rows.target) if fitted.problem.task == "regression" else 0.1
    verify(fitted, held.features, scored, spread or 1.0, foreign=not spec.entry)


def _stopped(
    spec: Spec,
    problem: Problem,
    sample: Sample,
    held: Sample | None,
    rounds: int | None,
    sides: Array | None,
    watch: Watch,
) -> Trained:
    """The model at the step that its kind of stopping chooses."""
    stopping = spec.stopping
    if spec.unit and not rounds and stopping != "off":
        if held and stopping == "parts":
            parts = stopping_parts(held.rows, spec.seed, sides)
            if parts is not None:
                return _train(spec, problem, sample, held, parts=parts, watch=watch)
        if splits := sample.rows.splits(5, spec.seed, stratify=problem.task != "regression"):
            inner, judged = sample[splits[-1].train], sample[splits[-1].held]
            parts = np.zeros(len(judged.rows), int)
            search = _train(spec, problem, inner, judged, parts=parts, watch=watch)
            final = _train(spec, problem, sample, held, rounds=search.rounds)
            return replace(final, curve=search.curve)
    return _train(spec, problem, sample, held, rounds=rounds, watch=watch)


def _train(
    spec: Spec,
    problem: Problem,
    sample: Sample,
    held: Sample | None,
    *,
    parts: Array | None = None,
    rounds: int | None = None,
    watch: Watch = lambda *_: True,
) -> Trained:
    if (weights := sample.rows.weights) is not None and not spec.given:
        sample = sample if weights.all() else sample[np.flatnonzero(weights)]
        sample = Sample(sample.features, replace(sample.rows, weights=sample.rows.mass))
    target = sample.rows.target
    if target.min() == target.max() and (problem.task != "regression" or spec.entry):
        constant = Fitted(Constant(problem.ideal(target[:1])[0]), problem)
        return Trained(constant, constant(held.features) if held else None)

    watched = held if parts is not None else None
    lesson, fitted = _lesson(spec, problem, sample, watched)
    referee, step, scored = None, None, None
    if watched and parts is not None:
        referee = Referee(fitted.learned(watched.rows), parts, problem)
    for step in spec.learner().steps(replace(lesson, rounds=rounds)):
        if referee:
            predicted = step.predictor(lesson.held) if step.held is None else step.held
            goes_on = referee.goes_on(step, predicted)
            if referee.best is step:
                scored = predicted.copy()  # LightGBM writes the next step's over it
            if not goes_on:
                break
        if spec.unit and step.ripe and not watch(step.number, referee.curve if referee else []):
            break
    if not (step := referee.best if referee else step):
        raise ValueError("It trained for no rounds at all.")
    fitted = replace(fitted, predictor=step.predictor)
    if referee and scored is not None:
        scored = fitted.restored(step.predictor(lesson.held) if step.rough else scored)
        predicted = fitted.restored(referee.predicted)
        return Trained(fitted, predicted, step.number, referee.curve, scored)
    del lesson
    return Trained(fitted, fitted(held.features) if held else None, spec.unit and step.number)


def _lesson(
    spec: Spec, problem: Problem, sample: Sample, held: Sample | None
) -> tuple[Lesson, Fitted]:
    """The lesson, and a fitted model that lacks only its predictor."""
    params = {name: _parsed(value) for name, value in spec.model.params.items()}
    fitted = Fitted(Constant(np.zeros(problem.shape)), problem)
    if spec.given:
        lesson = Lesson(as_given(sample.features), sample.rows, problem, params, spec.seed, [])
        return replace(lesson, labels=spec.labels), fitted
    if problem.task == "regression":
        log = _Log.of(sample.rows.target) if spec.model.log_target else None
        rescaling = _rescaling(spec, _logged(sample.rows, log).target)
        fitted = replace(fitted, logged=log, rescaling=rescaling)
    columns, rows = Columns.of(sample.features), fitted.learned(sample.rows)
    others = Columns.of(held.features) if held else None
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
    preparation, matrix = prepare(spec, encoding, columns, rows, problem)
    params |= _constraints(spec, preparation)
    coded, watched = preparation.encoder.coded, preparation(others) if others else None
    lesson = Lesson(matrix, rows, problem, params, spec.seed, coded, watched, start=scores)
    return replace(lesson, labels=spec.labels), replace(fitted, preparation=preparation)


def _rescaling(spec: Spec, target: Array) -> Rescaling | None:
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


def _constraints(spec: Spec, preparation: Preparation) -> dict[str, Any]:
    """The parameters that speak of the user's columns, for the matrix's."""
    if not spec.constraints or not preparation.kinds:
        return {}
    sources = [source for block, _ in preparation.encoder.blocks for source in sources_of(block)]
    return {
        name: placed(main, spec.model.params[name], preparation.kinds, sources)
        for name, main in spec.constraints.items()
    }


def _smooth_start(
    spec: Spec, problem: Problem, columns: Columns, rows: Rows
) -> tuple[Fitted, Array]:
    """A gam, and its predictions of its own training rows."""
    preparation, matrix = prepare(spec, Encoding("scaled", ("splines",)), columns, rows, problem)
    [step] = Additive.steps(Lesson(matrix, rows, problem, {}, spec.seed, []))
    chunks = np.array_split(matrix, matrix.size // _CHUNK_CELLS + 1)
    own = np.concatenate([step.predictor(chunk) for chunk in chunks])
    return Fitted(step.predictor, problem, preparation), own


@dataclass(frozen=True)
class _Log:
    shift: float
    top: float  # no prediction passes the largest target, as a small error up there is a large one

    @classmethod
    def of(cls, target: Array) -> "_Log":
        shift = 0.0 if target.min() > 0 else float(0.1 * target.std() - target.min())
        return cls(shift, float(np.log(target.max() + shift)))


def _logged(rows: Rows, log: _Log | None) -> Rows:
    if log is None:
        return rows
    shifted = rows.target + log.shift
    floor = min(1e-9, 1e-5 * np.exp(log.top))  # for held rows below all that training had
    return replace(rows, target=np.log(np.where(shifted > 0, shifted, floor)))


def _parsed(value: Any) -> Any:
    """TOML has no null, and no keys but text."""
    if isinstance(value, dict):
        return {int(key) if key.isdecimal() else key: item for key, item in value.items()}
    return None if isinstance(value, str) and value == "None" else value
