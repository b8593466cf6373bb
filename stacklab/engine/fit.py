"""A fit: one model trained on one fold. It is a pure function of its table and its job."""

import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import median_high
from typing import Any, Literal
from zlib import crc32

import cloudpickle
import numpy as np
from pydantic import JsonValue

from stacklab.engine.folds import NestedSplit
from stacklab.engine.goal import Goal
from stacklab.engine.inputs import Inputs
from stacklab.engine.tuning import tuned
from stacklab.errors import StacklabError
from stacklab.events import FitProgressed, FitStarted
from stacklab.models.rows import Array, Split
from stacklab.models.spec import Spec
from stacklab.models.training import Curve, Fitted, Sample, Trained, train

Listener = Callable[[FitStarted | FitProgressed], None]


@dataclass(frozen=True)
class Table:
    """All that a layer's fits read. Each worker gets it once."""

    sample: Sample
    test: Any
    splits: list[Split]
    goal: Goal
    key: str = ""
    known: Array | None = None  # above the first layer, the rows that the layer below predicted
    nested: Sequence[NestedSplit] = ()
    below: Inputs | None = None  # above the first layer, what `sample` was made of
    optimistic: bool = False  # what its models learn from has seen the rows that score them

    @cached_property
    def all_splits(self) -> list[Split]:
        """One for each fit but the refit, in order: the folds, then the nested splits."""
        return [*self.splits, *self.nested]

    @cached_property
    def handle(self) -> str:
        """What workers know it by. Its key leaves out the splits, which differ between modes."""
        sides = [side for split in self.all_splits for side in (split.train, split.held)]
        return f"{self.key} {[crc32(side.tobytes()) for side in sides]}"

    def out_of_fold(self, held: Sequence[Array]) -> Array:
        """Each split's predictions, put back in the rows' order. Repeats are averaged."""
        rows = len(self.sample.rows)
        total, times = np.zeros((rows, *held[0].shape[1:])), np.zeros(rows)
        for split, predicted in zip(self.splits, held, strict=True):
            total[split.held] += predicted
            times[split.held] += 1
        return np.asarray((total.T / np.where(times, times, np.nan)).T)

    def by_block(self, held: Sequence[Array]) -> Array | None:
        """For each block, predictions of all rows that were made without it. From all splits."""
        if not self.nested:
            return None
        blocks = max(int(split.serves.max()) for split in self.nested) + 1
        found = np.full((blocks, len(self.sample.rows), *held[0].shape[1:]), np.nan)
        for split, predicted in zip(self.all_splits, held, strict=True):
            if isinstance(split, NestedSplit):
                found[split.serves, split.held] = predicted
            elif split.block is not None and split.block < blocks:
                found[split.block, split.held] = predicted
        return found

    def split_of(self, job: "Job") -> Split | None:
        """None for a refit."""
        return self.all_splits[job.place] if job.place < len(self.all_splits) else None


@dataclass(frozen=True)
class Job:
    label: str
    spec: Spec
    place: int  # of its split; one past the last is the refit on all rows
    rounds: int | None = None  # of a refit
    seconds: float | None = None  # under a budget, the time after which it is cut short

    @property
    def cut(self) -> int:
        """The round, or trial, at which a budget once cut this fit short. 0 if none did."""
        cuts = self.spec.model.cut
        return cuts[self.place] if self.place < len(cuts) else 0


@dataclass(frozen=True)
class Fit:
    held: Array | None
    test: Array | None
    seconds: float
    chosen: dict[str, JsonValue] = field(default_factory=dict)
    curve: Curve = field(default_factory=list)
    cut: int = 0


@dataclass(frozen=True)
class Fault:
    reason: str
    traceback: str | None = None


Outcome = tuple[Fit, Any] | Fault  # with the fitted model, which a worker sends as a pickle


def attempt(table: Table, job: Job, report: Listener) -> Outcome:
    """What a worker runs. Whatever the model raises comes back as a value."""
    try:
        fit, model = run_fit(table, job, report)
        return fit, b"" if model is None else cloudpickle.dumps(model)
    except (Exception, SystemExit) as error:
        first_line = str(error).strip().partition("\n")[0][:300]
        kind = "" if isinstance(error, StacklabError) else f"{type(error).__name__}: "
        return Fault(f"{kind}{first_line}".rstrip(": "), traceback.format_exc())


def run_fit(table: Table, job: Job, report: Listener = lambda _: None) -> tuple[Fit, Fitted | None]:
    """The predictions and the model. A nested fit predicts no new rows, and keeps no model."""
    report(FitStarted(model=job.label, fit=job.place))
    began = time.monotonic()
    pace = _Pace(job, table, report)
    trained, chosen = train_fit(table, job, pace)
    model = None if isinstance(table.split_of(job), NestedSplit) else trained.fitted
    test = None if table.test is None or model is None else model(table.test)
    for predicted in (trained.held, test):
        if predicted is not None and not np.isfinite(predicted).all():
            raise ValueError("Some of its predictions are not finite numbers.")
    seconds = time.monotonic() - began
    return Fit(trained.held, test, seconds, chosen, _thinned(trained.curve), pace.cut), model


def train_fit(
    table: Table, job: Job, pace: "_Pace | None" = None
) -> tuple[Trained, dict[str, JsonValue]]:
    sample, held = table.sample, None
    if split := table.split_of(job):
        if table.below and split.block is not None:
            sample = Sample(table.below.without(split.block).table(), sample.rows)
        sample, held = sample[split.train], sample[split.held]
    elif table.known is not None:
        sample = sample[table.known]
    if job.spec.given is None and not sample.rows.mass.all():  # or an inner split may get only 0s
        sample = sample[np.flatnonzero(sample.rows.mass)]
    # A naive fit predicts its own training rows, which must not also stop it.
    naive = split is not None and bool(np.isin(split.held[0], split.train))
    spec, chosen = tuned(job.spec, table.goal, sample, pace.trial if pace else lambda _: True)
    trained = train(
        spec,
        table.goal.problem,
        sample,
        None if naive else held,
        rounds=job.rounds,
        sides=split.serves if isinstance(split, NestedSplit) else None,
        kept=not isinstance(split, NestedSplit),
        watch=pace.step if pace else lambda *_: True,
    )
    if naive and held:
        trained = Trained(trained.fitted, trained.fitted(held.features), trained.rounds)
    return trained, chosen | ({"rounds": trained.rounds} if trained.rounds else {})


def refit_rounds(spec: Spec, rounds: Sequence[Any]) -> int | None:
    """The folds' median round. A tuned model finds its own, as its parameters may differ."""
    known = [number for number in rounds if number]
    return int(median_high(known)) if known and not spec.trials else None


class _Pace:
    """Reports a fit's progress, and ends its search when the time or the recorded cut says so."""

    def __init__(self, job: Job, table: Table, report: Listener) -> None:
        self.job, self.report = job, report
        self.reported, self.sent, self.cut = time.monotonic(), 0, 0
        rows = table.sample.rows
        # What follows the search: predicting the test rows, or training again on all rows.
        after = 0.15 + (0 if table.test is None else 0.3 * len(table.test) / len(rows))
        inner = rows.times is not None or job.spec.model.stopping == "inner"
        after += 1.3 if inner or job.spec.trials else 0
        self.deadline = self.reported + job.seconds / (1 + after) if job.seconds else np.inf

    def trial(self, number: int) -> bool:
        self._tell("trial", number, [])
        return self._may_pass(number) or number >= self.job.spec.trials

    def step(self, number: int, curve: Curve) -> bool:
        self._tell(self.job.spec.unit or "round", number, curve)
        return bool(self.job.spec.trials) or self._may_pass(number)

    def _may_pass(self, number: int) -> bool:
        if time.monotonic() > self.deadline or 0 < self.job.cut <= number:
            self.cut = number
        return not self.cut

    def _tell(self, unit: Literal["round", "epoch", "trial"], step: int, curve: Curve) -> None:
        if time.monotonic() - self.reported > 0.5 or (unit, step) == ("trial", 1):
            fresh, self.sent = _thinned(curve[self.sent :], 8), len(curve)
            job, self.reported = self.job, time.monotonic()
            self.report(
                FitProgressed(model=job.label, fit=job.place, unit=unit, step=step, curve=fresh)
            )


def _thinned(curve: Curve, most: int = 40) -> Curve:
    points = curve[:: -(len(curve) // most + 1)][::-1]
    return [(step, float(f"{loss:.6g}")) for step, loss in points if np.isfinite(loss)]
