"""Training one layer: reuse what the store has, keep every slot busy, and survive faults."""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from stacklab.engine.cache_keys import fit_key
from stacklab.engine.executors.base import Executor
from stacklab.engine.fit import FitError, FitJob, FitResult, LayerData, Outcome, refit_rounds
from stacklab.engine.members import ModelState, fit_count
from stacklab.events import Emit, FitEnded, FitStarted, FitStatus, ModelPlanned, ModelStatus, label
from stacklab.models.spec import ModelSpec

_TICK = 0.1


class FitStore(Protocol):
    def load(self, key: str) -> FitResult | None: ...

    def save(self, key: str, fit: FitResult, model: bytes) -> None: ...


class BudgetPolicy(Protocol):
    """What a budget decides as a layer goes along."""

    def another(self, scheduler: "Scheduler") -> None:
        """A slot is free and no fit waits: add a model to the schedule, or do not."""

    def seconds_for(self, state: ModelState, scheduler: "Scheduler") -> float | None: ...

    def is_over(self, layer: int) -> bool: ...


@dataclass
class TrainingContext:
    """What all the layers of a run share."""

    executor: Executor
    store: FitStore | None = None
    emit: Emit = lambda _: None
    stop_requests: Callable[[], set[str]] = set  # labels; "" stands for all
    timeout: float | None = None
    counts: Counter[str] = field(default_factory=Counter)
    announced: list[str] = field(default_factory=list)

    def announce(
        self, name: str, layer: int, spec: ModelSpec, folds: int, nested: int, refit: bool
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
    state: ModelState
    job: FitJob
    since: float | None = None


@dataclass
class Scheduler:
    context: TrainingContext
    layer_data: LayerData
    layer: int
    refit: bool
    ended: Callable[[ModelState], None]
    policy: BudgetPolicy | None = None
    states: list[ModelState] = field(default_factory=list)
    waiting: deque[tuple[ModelState, FitJob]] = field(default_factory=deque)
    running: dict[Future[Outcome], _Running] = field(default_factory=dict)
    stopped: bool = False

    def add(self, name: str, spec: ModelSpec, allowance: float | None = None) -> None:
        folds, splits = len(self.layer_data.splits), len(self.layer_data.all_splits)
        size = fit_count(splits, spec, self.refit)
        nested = range(folds, splits)
        state = ModelState(name, self.layer, spec, size, spec.fingerprint(), allowance, nested)
        self.states.append(state)
        self.context.announce(name, self.layer, spec, folds, len(nested), self.refit)
        at_once = size if not spec.unit else splits
        self._ask(state, (FitJob(state.label, spec, index) for index in range(at_once)))

    def run(self) -> None:
        if self.policy:  # it can end a model only once another has finished
            self.waiting = deque(
                sorted(self.waiting, key=lambda item: not item[1].spec.interruptible)
            )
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
            if not any(isinstance(outcome, FitError) for _, outcome in finished):
                self._dispatch()  # before the storing, so that no worker waits for the disk
            for running, outcome in finished:
                self._settle(running, outcome)

    def _ask(self, state: ModelState, jobs: Iterable[FitJob]) -> None:
        for job in jobs:
            key = fit_key(self.layer_data, job, state.fingerprint, job.cut)
            if self.context.store and (fit := self.context.store.load(key)):
                self._accept(state, job, key, fit, "reused")
            elif self.layer_data.split_of(job) or not state.spec.unit:
                self.waiting.append((state, job))
            else:
                self.waiting.appendleft((state, job))

    def _fill(self) -> None:
        self._dispatch()
        while self.policy and not self.stopped and len(self.running) < self.context.executor.slots:
            known = len(self.states)
            self.policy.another(self)
            self._dispatch()
            if len(self.states) == known:
                break

    def _dispatch(self) -> None:
        while self.waiting and len(self.running) < self.context.executor.slots:
            state, job = self.waiting[0]
            if self.policy and not job.rounds:  # a refit that was cut would not be the scored model
                job = replace(job, seconds=self.policy.seconds_for(state, self))
            self.waiting.popleft()
            self.running[self.context.executor.submit(self.layer_data, job)] = _Running(state, job)

    def _pass_on_progress(self) -> None:
        if reports := self.context.executor.progress():
            by_cell = {(run.job.label, run.job.index): run for run in self.running.values()}
            for report in reports:
                if running := by_cell.get((report.model, report.fit)):
                    if isinstance(report, FitStarted):
                        running.since = time.monotonic()
                    self.context.emit(report)

    def _enforce(self) -> None:
        asked, timeout = self.context.stop_requests(), self.context.timeout
        self.stopped = "" in asked
        usable = self.layer > 1 or any(state.status == "done" for state in self.states)
        late = bool(self.policy and self.policy.is_over(self.layer) and usable)
        for state in self.states:
            if self.stopped or state.label in asked:
                self._end(state, "skipped", "It was stopped.")
            elif late:
                self._end(state, "skipped", "The budget ran out.")
        for future, running in list(self.running.items()):
            overdue = timeout and running.since and time.monotonic() - running.since > timeout
            if overdue and future in self.running and not future.done():
                self._settle(running, FitError(f"A fit ran past --fit-timeout {timeout:g}."))

    def _settle(self, running: _Running, outcome: Outcome) -> None:
        state, job = running.state, running.job
        if isinstance(outcome, FitError):
            if state.status is None:
                self.context.counts["failed"] += 1
                text = outcome.traceback or outcome.reason
                self.context.emit(
                    FitEnded(model=job.label, fit=job.index, status="failed", traceback=text)
                )
                self._end(state, "failed", outcome.reason)
            return
        fit, model = outcome
        key = fit_key(self.layer_data, job, state.fingerprint, fit.cut)
        if self.context.store:
            self.context.store.save(key, fit, model)
        else:
            state.models[job.index] = model
        if state.status is None:
            self._accept(state, job, key, fit, "done")

    def _accept(
        self, state: ModelState, job: FitJob, key: str, fit: FitResult, status: FitStatus
    ) -> None:
        state.fits[job.index], state.keys[job.index] = fit, key
        self.context.counts["trained" if status == "done" else status] += 1
        score, objective = np.nan, self.layer_data.objective
        if fit.validation is not None and job.index not in state.nested:
            rows = self.layer_data.data.targets[self.layer_data.splits[job.index].validation]
            score = objective.score(rows, objective.answer(fit.validation))
        self.context.emit(
            FitEnded(
                model=job.label,
                fit=job.index,
                status=status,
                seconds=fit.seconds,
                score=score if np.isfinite(score) else None,
                chosen=fit.chosen,
                curve=fit.curve,
            )
        )
        if len(state.fits) == state.size:
            self._end(state, "done")
        elif len(state.fits) == len(self.layer_data.all_splits) and state.spec.unit:
            stops = [state.fits[p].chosen.get("rounds") for p in range(len(self.layer_data.splits))]
            rounds = refit_rounds(state.spec, stops)
            self._ask(state, [replace(job, index=state.size - 1, rounds=rounds, seconds=None)])

    def _end(self, state: ModelState, status: ModelStatus, reason: str | None = None) -> None:
        if state.status is not None:
            return
        if status != "done":
            self.waiting = deque(item for item in self.waiting if item[0] is not state)
            for future, running in list(self.running.items()):
                if running.state is state:
                    del self.running[future]
                    self.context.executor.cancel(future)
            if state.spares_refit():
                status = "done"
        state.status, state.reason = status, reason
        if status == "done":
            state.assemble(self.layer_data, self.refit)
        self.ended(state)
