"""A fit: one model trained on one fold. It is a pure function of its layer's data and its job."""

import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from statistics import median_high
from typing import Any, Literal
from zlib import crc32

import cloudpickle
import numpy as np
from pydantic import JsonValue

from stacklab.core import Array, fit_resources
from stacklab.core.feature_table import FeatureTable
from stacklab.core.fit_resources import FitResources
from stacklab.core.targets import Split
from stacklab.engine.executors.resources import lacks_memory
from stacklab.engine.folds import NestedSplit
from stacklab.engine.meta_features import MetaFeatures
from stacklab.engine.tuning import tune
from stacklab.errors import StacklabError
from stacklab.events import FitProgressed, FitStarted
from stacklab.metrics.objective import Objective
from stacklab.models.fitted import FittedModel
from stacklab.models.spec import ModelSpec
from stacklab.models.stats import DatasetStats
from stacklab.models.training import Curve, TrainingData, TrainResult, train

_Unit = Literal["round", "epoch", "trial"]
Listener = Callable[[FitStarted | FitProgressed], None]


@dataclass(frozen=True)
class LayerData:
    """All that a layer's fits read. Each worker gets it once."""

    data: TrainingData
    test: Any
    splits: list[Split]
    objective: Objective
    key: str = ""
    usable_rows: Array | None = None  # above the first layer, those that the one below predicted
    nested: Sequence[NestedSplit] = ()
    meta_features: MetaFeatures | None = None  # above the first layer, what `data` was made of
    optimistic: bool = False  # what its models learn from has seen the rows that score them
    narrow_keys: Mapping[tuple[str, ...] | None, str] = field(default_factory=dict)  # by columns

    @cached_property
    def all_splits(self) -> list[Split]:
        """One for each fit but the refit, in order: the folds, then the nested splits."""
        return [*self.splits, *self.nested]

    @cached_property
    def handle(self) -> str:
        """What workers know it by. Its key leaves out the splits, which differ between modes."""
        indexes = [rows for split in self.all_splits for rows in (split.train, split.validation)]
        return f"{self.key} {[crc32(rows.tobytes()) for rows in indexes]}"

    @cached_property
    def stats(self) -> DatasetStats:
        """Of the largest fold's fit. Where only a caller's estimators read them, no columns."""
        features, targets = self.data.features, self.data.targets
        if isinstance(features, np.ndarray) and features.dtype.kind == "f":
            features = FeatureTable.of(features)
        table = features if isinstance(features, FeatureTable) else FeatureTable({}, np.arange(0))
        share = max(len(split.train) for split in self.splits) / len(targets)
        return replace(DatasetStats.of(table, targets, self.objective.problem), fit_share=share)

    def out_of_fold(self, validation: Sequence[Array]) -> Array:
        """Each split's predictions, put back in the rows' order. Repeats are averaged."""
        rows = len(self.data.targets)
        total, counts = np.zeros((rows, *validation[0].shape[1:])), np.zeros(rows)
        for split, predicted in zip(self.splits, validation, strict=True):
            total[split.validation] += predicted
            counts[split.validation] += 1
        return np.asarray((total.T / np.where(counts, counts, np.nan)).T)

    def by_block(self, validation: Sequence[Array]) -> Array | None:
        """For each block, predictions of all rows that were made without it. From all splits."""
        if not self.nested:
            return None
        blocks = max(int(split.serves.max()) for split in self.nested) + 1
        found = np.full((blocks, len(self.data.targets), *validation[0].shape[1:]), np.nan)
        for split, predicted in zip(self.all_splits, validation, strict=True):
            if isinstance(split, NestedSplit):
                found[split.serves, split.validation] = predicted
            elif split.block is not None and split.block < blocks:
                found[split.block, split.validation] = predicted
        return found

    def split_of(self, job: "FitJob") -> Split | None:
        """None for a refit."""
        return self.all_splits[job.index] if job.index < len(self.all_splits) else None

    def train_and_validation(self, split: Split | None) -> tuple[TrainingData, TrainingData | None]:
        """The training and validation rows of a fit. A refit has no split, and no validation."""
        data = self.data
        if split is None:
            return data if self.usable_rows is None else data[self.usable_rows], None
        if self.meta_features and split.block is not None:
            data = TrainingData(self.meta_features.without(split.block).table(), data.targets)
        return data[split.train], data[split.validation]


@dataclass(frozen=True)
class FitJob:
    label: str
    spec: ModelSpec
    index: int  # of its split; one past the last is the refit on all rows
    rounds: int | None = None  # of a refit
    seconds: float | None = None  # under a budget, the time after which it is cut short
    offset: int = 0  # how many fits the model's earlier seeds have
    threads: int = 1
    gpu: int | None = None  # the index of its device
    shares_matrix: bool = False  # other fits will read the same features of the same rows

    @property
    def number(self) -> int:
        """Its place among all the model's fits, by which events and cuts know it."""
        return self.offset + self.index

    @property
    def cut(self) -> int:
        """The round, or trial, at which a budget once cut this fit short. 0 if none did."""
        cuts = self.spec.model.cut
        return cuts[self.number] if self.number < len(cuts) else 0


@dataclass(frozen=True)
class FitResult:
    validation: Array | None
    test: Array | None
    seconds: float
    chosen: dict[str, JsonValue] = field(default_factory=dict)
    curve: Curve = field(default_factory=list)
    cut: int = 0


@dataclass(frozen=True)
class FitError:
    reason: str
    traceback: str | None = None
    lacks_memory: bool = False
    is_lost: bool = False  # with its machine, through no fault of the model


# A result comes with its fitted model, which a worker sends as a pickle.
Outcome = tuple[FitResult, Any] | FitError


def try_fit(
    layer_data: LayerData,
    job: FitJob,
    report: Listener,
    shared_folder: Path | None = None,
    threads: Callable[[], int] = lambda: 1,
) -> Outcome:
    """What a worker runs. Whatever the model raises comes back as a value."""
    try:
        with fit_resources.using(FitResources(threads, job.gpu, shared_folder, job.shares_matrix)):
            fit, model = run_fit(layer_data, job, report)
        return fit, b"" if model is None else cloudpickle.dumps(model)
    except (Exception, SystemExit) as error:
        first_line = str(error).strip().partition("\n")[0][:300]
        kind = "" if isinstance(error, StacklabError) else f"{type(error).__name__}: "
        reason = f"{kind}{first_line}".rstrip(": ")
        return FitError(reason, traceback.format_exc(), lacks_memory(error))


def run_fit(
    layer_data: LayerData, job: FitJob, report: Listener = lambda _: None
) -> tuple[FitResult, FittedModel | None]:
    """The predictions and the model. A nested fit predicts no new rows, and keeps no model."""
    report(FitStarted(model=job.label, fit=job.number))
    began = time.monotonic()
    monitor = _FitMonitor(job, layer_data, report)
    trained, chosen = train_fit(layer_data, job, monitor)
    model = None if isinstance(layer_data.split_of(job), NestedSplit) else trained.fitted
    test = None if layer_data.test is None or model is None else model(layer_data.test)
    for predicted in (trained.validation, test):
        if predicted is not None and not np.isfinite(predicted).all():
            raise ValueError("Some of its predictions are not finite numbers.")
    seconds, curve = time.monotonic() - began, _thinned(trained.curve)
    return FitResult(trained.validation, test, seconds, chosen, curve, monitor.cut), model


def train_fit(
    layer_data: LayerData, job: FitJob, monitor: "_FitMonitor | None" = None
) -> tuple[TrainResult, dict[str, JsonValue]]:
    """The trained model, and what was chosen for it: tuned parameters and the stopping round."""
    split = layer_data.split_of(job)
    training, validation = layer_data.train_and_validation(split)
    training = training if job.spec.given else training.with_weight()
    # A naive fit predicts its own training rows, which must not also stop it.
    naive = split is not None and bool(np.isin(split.validation[0], split.train))
    after_trial = monitor.after_trial if monitor else lambda _: True
    spec, chosen = tune(job.spec, layer_data.objective, training, after_trial)
    trained = train(
        spec,
        layer_data.objective.problem,
        training,
        None if naive else validation,
        rounds=job.rounds,
        sides=split.serves if isinstance(split, NestedSplit) else None,
        stored=not isinstance(split, NestedSplit),
        on_step=monitor.after_step if monitor else lambda *_: True,
    )
    if naive and validation:
        trained = TrainResult(trained.fitted, trained.fitted(validation.features), trained.rounds)
    return trained, chosen | ({"rounds": trained.rounds} if trained.rounds else {})


def refit_rounds(spec: ModelSpec, folds: Sequence[FitResult]) -> int | None:
    """The folds' median round. A tuned model finds its own, as its parameters may differ."""
    rounds = [number for fit in folds if isinstance(number := fit.chosen.get("rounds"), int)]
    return median_high(rounds) if rounds and not spec.trials else None


class _FitMonitor:
    """Reports a fit's progress, and ends its search when the time or the recorded cut says so."""

    def __init__(self, job: FitJob, layer_data: LayerData, report: Listener) -> None:
        self.job, self.report = job, report
        self.reported, self.sent, self.cut = time.monotonic(), 0, 0
        targets = layer_data.data.targets
        # The time to keep for after the search, as a multiple of the search's own: for predicting
        # the test rows, and for training again on all rows.
        test_rows = 0 if layer_data.test is None else len(layer_data.test)
        reserve = 0.15 + 0.3 * test_rows / len(targets)
        inner = targets.times is not None or job.spec.model.stopping == "inner"
        is_shifted = layer_data.objective.problem.quantile and not job.spec.learns_quantiles
        reserve += 1.3 if inner or is_shifted or job.spec.trials else 0
        self.deadline = self.reported + job.seconds / (1 + reserve) if job.seconds else np.inf

    def after_trial(self, number: int) -> bool:
        self._report_progress("trial", number, [])
        return self._may_continue(number) or number >= self.job.spec.trials

    def after_step(self, number: int, curve: Curve) -> bool:
        self._report_progress(self.job.spec.unit or "round", number, curve)
        return bool(self.job.spec.trials) or self._may_continue(number)

    def _may_continue(self, number: int) -> bool:
        if time.monotonic() > self.deadline or 0 < self.job.cut <= number:
            self.cut = number
        return not self.cut

    def _report_progress(self, unit: _Unit, step: int, curve: Curve) -> None:
        if time.monotonic() - self.reported > 0.5 or (unit, step) == ("trial", 1):
            points, self.sent = _thinned(curve[self.sent :], 8), len(curve)
            job, self.reported = self.job, time.monotonic()
            self.report(
                FitProgressed(model=job.label, fit=job.number, unit=unit, step=step, curve=points)
            )


def _thinned(curve: Curve, most: int = 40) -> Curve:
    points = curve[:: -(len(curve) // most + 1)][::-1]
    return [(step, float(f"{loss:.6g}")) for step, loss in points if np.isfinite(loss)]
