"""Training one layer: reuse what the store has, keep every slot busy, and survive faults."""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from stacklab.engine.executor import Executor
from stacklab.engine.fit import Fault, Fit, Job, Outcome, Table, refit_rounds
from stacklab.engine.keys import fit_key
from stacklab.engine.members import Trainee, fit_count
from stacklab.events import (
    Emit,
    FitEnded,
    FitStarted,
    FitStatus,
    ModelPlanned,
    ModelStatus,
    label,
)
from stacklab.models.spec import Spec

_TICK = 0.1


class Store(Protocol):
    def load(self, key: str) -> Fit | None: ...

    def save(self, key: str, fit: Fit, model: bytes) -> None: ...


class Pacer(Protocol):
    """What a budget decides as a layer goes along."""

    def another(self, schedule: "Schedule") -> None:
        """A slot is free and no fit waits: add a model to the schedule, or do not."""

    def seconds_for(self, trainee: Trainee, schedule: "Schedule") -> float | None: ...

    def is_over(self, layer: int) -> bool: ...


@dataclass
class Workshop:
    """What all the layers of a run share."""

    executor: Executor
    store: Store | None = None
    emit: Emit = lambda _: None
    stop_requests: Callable[[], set[str]] = set  # labels; "" stands for all
    timeout: float | None = None
    counts: Counter[str] = field(default_factory=Counter)
    announced: list[str] = field(default_factory=list)

    def announce(
        self, name: str, layer: int, spec: Spec, folds: int, nested: int, refit: bool
    ) -> None:
        if label(name, layer) not in self.announced:
            self.announced.append(label(name, layer))
            self.emit(
                ModelPlanned(
                    name=name,
                    layer=layer,
                    fits=fit_count(folds + nested, spec, refit),
                    nested=tuple(range(folds, folds + nested)),
                    params=spec.model.params,
                )
            )


@dataclass
class _Running:
    trainee: Trainee
    job: Job
    since: float | None = None


@dataclass
class Schedule:
    shop: Workshop
    table: Table
    layer: int
    refit: bool
    ended: Callable[[Trainee], None]
    pacer: Pacer | None = None
    trainees: list[Trainee] = field(default_factory=list)
    waiting: deque[tuple[Trainee, Job]] = field(default_factory=deque)
    running: dict[Future[Outcome], _Running] = field(default_factory=dict)
    stopped: bool = False

    def add(self, name: str, spec: Spec, allowance: float | None = None) -> None:
        folds, splits = len(self.table.splits), len(self.table.all_splits)
        size = fit_count(splits, spec, self.refit)
        nested = range(folds, splits)
        trainee = Trainee(name, self.layer, spec, size, spec.stamp(), allowance, nested)
        self.trainees.append(trainee)
        self.shop.announce(name, self.layer, spec, folds, len(nested), self.refit)
        at_once = size if not spec.unit else splits
        self._ask(trainee, (Job(trainee.label, spec, place) for place in range(at_once)))

    def run(self) -> None:
        if self.pacer:  # it can end a model only once another has finished
            self.waiting = deque(sorted(self.waiting, key=lambda item: not item[1].spec.punctual))
        checked = 0.0
        while True:
            if time.monotonic() - checked > _TICK:
                checked = time.monotonic()
                self._enforce()
            self._fill()
            if not self.running:
                return
            self._pass_on_progress()  # an executor without workers trains now
            done = wait(self.running, _TICK, FIRST_COMPLETED).done
            self._pass_on_progress()
            finished = [(self.running.pop(future), future.result()) for future in done]
            if not any(isinstance(outcome, Fault) for _, outcome in finished):
                self._dispatch()  # before the storing, so that no worker waits for the disk
            for running, outcome in finished:
                self._settle(running, outcome)

    def _ask(self, trainee: Trainee, jobs: Iterable[Job]) -> None:
        for job in jobs:
            key = fit_key(self.table, job, trainee.stamp, job.cut)
            if self.shop.store and (fit := self.shop.store.load(key)):
                self._accept(trainee, job, key, fit, "reused")
            elif self.table.split_of(job) or not trainee.spec.unit:
                self.waiting.append((trainee, job))
            else:
                self.waiting.appendleft((trainee, job))

    def _fill(self) -> None:
        self._dispatch()
        while self.pacer and not self.stopped and len(self.running) < self.shop.executor.slots:
            known = len(self.trainees)
            self.pacer.another(self)
            self._dispatch()
            if len(self.trainees) == known:
                break

    def _dispatch(self) -> None:
        while self.waiting and len(self.running) < self.shop.executor.slots:
            trainee, job = self.waiting[0]
            if self.pacer and not job.rounds:  # a refit that was cut would not be the scored model
                job = replace(job, seconds=self.pacer.seconds_for(trainee, self))
            self.waiting.popleft()
            self.running[self.shop.executor.submit(self.table, job)] = _Running(trainee, job)

    def _pass_on_progress(self) -> None:
        if reports := self.shop.executor.progress():
            by_cell = {(run.job.label, run.job.place): run for run in self.running.values()}
            for report in reports:
                if running := by_cell.get((report.model, report.fit)):
                    if isinstance(report, FitStarted):
                        running.since = time.monotonic()
                    self.shop.emit(report)

    def _enforce(self) -> None:
        asked, timeout = self.shop.stop_requests(), self.shop.timeout
        self.stopped = "" in asked
        usable = self.layer > 1 or any(trainee.status == "done" for trainee in self.trainees)
        late = bool(self.pacer and self.pacer.is_over(self.layer) and usable)
        for trainee in self.trainees:
            if self.stopped or trainee.label in asked:
                self._end(trainee, "skipped", "It was stopped.")
            elif late:
                self._end(trainee, "skipped", "The budget ran out.")
        for future, running in list(self.running.items()):
            overdue = timeout and running.since and time.monotonic() - running.since > timeout
            if overdue and future in self.running and not future.done():
                self._settle(running, Fault(f"A fit ran past --fit-timeout {timeout:g}."))

    def _settle(self, running: _Running, outcome: Outcome) -> None:
        trainee, job = running.trainee, running.job
        if isinstance(outcome, Fault):
            if trainee.status is None:
                self.shop.counts["failed"] += 1
                text = outcome.traceback or outcome.reason
                self.shop.emit(
                    FitEnded(model=job.label, fit=job.place, status="failed", traceback=text)
                )
                self._end(trainee, "failed", outcome.reason)
            return
        fit, model = outcome
        key = fit_key(self.table, job, trainee.stamp, fit.cut)
        if self.shop.store:
            self.shop.store.save(key, fit, model)
        else:
            trainee.models[job.place] = model
        if trainee.status is None:
            self._accept(trainee, job, key, fit, "done")

    def _accept(self, trainee: Trainee, job: Job, key: str, fit: Fit, status: FitStatus) -> None:
        trainee.fits[job.place], trainee.keys[job.place] = fit, key
        self.shop.counts["trained" if status == "done" else status] += 1
        score, goal = np.nan, self.table.goal
        if fit.held is not None and job.place not in trainee.nested:
            rows = self.table.sample.rows[self.table.splits[job.place].held]
            score = goal.score(rows, goal.answer(fit.held))
        self.shop.emit(
            FitEnded(
                model=job.label,
                fit=job.place,
                status=status,
                seconds=fit.seconds,
                score=score if np.isfinite(score) else None,
                chosen=fit.chosen,
                curve=fit.curve,
            )
        )
        if len(trainee.fits) == trainee.size:
            self._end(trainee, "done")
        elif len(trainee.fits) == len(self.table.all_splits) and trainee.spec.unit:
            stops = [trainee.fits[p].chosen.get("rounds") for p in range(len(self.table.splits))]
            rounds = refit_rounds(trainee.spec, stops)
            self._ask(trainee, [replace(job, place=trainee.size - 1, rounds=rounds, seconds=None)])

    def _end(self, trainee: Trainee, status: ModelStatus, reason: str | None = None) -> None:
        if trainee.status is not None:
            return
        if status != "done":
            self.waiting = deque(item for item in self.waiting if item[0] is not trainee)
            for future, running in list(self.running.items()):
                if running.trainee is trainee:
                    del self.running[future]
                    self.shop.executor.cancel(future)
            if trainee.spares_refit():
                status = "done"
        trainee.status, trainee.reason = status, reason
        if status == "done":
            trainee.assemble(self.table, self.refit)
        self.ended(trainee)
