"""Training one layer: reuse what the store has, keep every slot busy, and survive failed fits."""

import time
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Protocol

import numpy as np

from stacklab.engine.budget import NewModel, TimeBudget
from stacklab.engine.executors.base import Executor
from stacklab.engine.fit import FitError, FitJob, FitResult, Outcome
from stacklab.engine.members import NOT_CONTINUED, LayerState, Member, ModelState, count_fits
from stacklab.events import (
    ALL_MODELS,
    Emit,
    FitEnded,
    FitStarted,
    FitStatus,
    ModelPlanned,
    ModelStatus,
    label,
)
from stacklab.models.spec import ModelSpec

_POLL_SECONDS = 0.1


class FitStore(Protocol):
    def load(self, key: str) -> FitResult | None: ...

    def save(self, key: str, fit: FitResult, model: bytes) -> None: ...


@dataclass
class TrainingContext:
    """What all the layers of a run share."""

    executor: Executor
    store: FitStore | None = None
    emit: Emit = lambda _: None
    on_model_end: Callable[[ModelState], None] = lambda _: None
    stop_requests: Callable[[], set[str]] = set  # labels, or ALL_MODELS
    timeout: float | None = None  # for one fit
    budget: TimeBudget | None = None
    announced: set[str] = field(default_factory=set)

    def announce(
        self,
        name: str,
        layer: int,
        spec: ModelSpec,
        nested: range,
        refit: bool,
        probe: bool = False,
    ) -> None:
        """Say once that a model will be trained. `nested` has the indexes within each seed."""
        if label(name, layer) not in self.announced:
            self.announced.add(label(name, layer))
            size = count_fits(nested.stop, spec, refit)
            fits = size * spec.seeds
            planned = ModelPlanned(
                name=name,
                layer=layer,
                fits=fits,
                nested=tuple(number for number in range(fits) if number % size in nested),
                params=spec.model.params,
                seeds=spec.seeds,
                probe=probe,
            )
            self.emit(planned)


@dataclass
class _RunningFit:
    state: ModelState
    job: FitJob
    started: float | None = None


@dataclass
class Scheduler:
    context: TrainingContext
    layer: LayerState
    running: dict[Future[Outcome], _RunningFit] = field(default_factory=dict)
    stopped: bool = False

    def train(self, specs: Mapping[str, ModelSpec]) -> list[Member]:
        """Train the models, and any that a budget adds. Returns those that finished."""
        layer = self.layer
        for name, spec in specs.items():
            self._add_model(NewModel(name, spec))
        if self.context.budget:  # it can end a model only once another has finished
            in_order = sorted(layer.waiting, key=lambda fit: _urgency(*fit))
            layer.waiting = deque(in_order)
        checked = 0.0
        while True:
            if time.monotonic() - checked > _POLL_SECONDS:
                checked = time.monotonic()
                self._enforce_limits()
            self._fill_slots()
            if not self.running:
                for state in layer.models:  # only probes have not ended by now
                    self._end_model(state, "skipped", NOT_CONTINUED)
                return [state.member for state in layer.models if state.member]
            self._collect_finished()

    @property
    def _has_free_slot(self) -> bool:
        return len(self.running) < self.context.executor.slots

    def _add_model(self, model: NewModel) -> None:
        layer, (name, spec, seconds_per_fit, is_probe) = self.layer, model
        nested = range(len(layer.data.splits), len(layer.data.all_splits))
        fits = count_fits(nested.stop, spec, layer.refit)
        fingerprints = [spec.for_seed(seed).fingerprint() for seed in range(spec.seeds)]
        state = ModelState(name, layer.number, spec, fits, fingerprints, seconds_per_fit, nested)
        layer.models.append(state)
        self.context.announce(name, layer.number, spec, nested, layer.refit, is_probe)
        # The refit of a model that stops early waits for the rounds of its folds.
        indexes = product(range(spec.seeds), range(nested.stop if spec.unit else fits))
        jobs = [state.job(seed, index) for seed, index in indexes]
        if is_probe:
            jobs, state.held = jobs[:1], jobs[1:]
        for job in jobs:
            self._reuse_or_queue(state, job)

    def _continue_probe(self, state: ModelState) -> None:
        jobs, state.held = state.held, []
        for job in jobs:
            self._reuse_or_queue(state, job)

    def _reuse_or_queue(self, state: ModelState, job: FitJob) -> None:
        key = state.key_of(job, self.layer.data, job.cut)
        if self.context.store and (fit := self.context.store.load(key)):
            self._record_fit(state, job, key, fit, "reused")
        elif self.layer.data.split_of(job) or not state.spec.unit:
            self.layer.waiting.append((state, job))
        else:  # the refit is all that its seed still lacks
            self.layer.waiting.appendleft((state, job))

    def _fill_slots(self) -> None:
        self._submit_waiting()
        budget, slots = self.context.budget, self.context.executor.slots
        while budget and not self.stopped and self._has_free_slot:
            if not (model := budget.next_model(self.layer, slots)):
                break
            if isinstance(model, ModelState):
                self._continue_probe(model)
            else:
                self._add_model(model)
            self._submit_waiting()

    def _submit_waiting(self) -> None:
        layer, executor, budget = self.layer, self.context.executor, self.context.budget
        while layer.waiting and self._has_free_slot:
            state, job = layer.waiting[0]
            if budget and not job.rounds:  # a refit that was cut would not be the scored model
                seconds = budget.seconds_for_fit(state, job, layer, executor.slots)
                job = replace(job, seconds=seconds)
            layer.waiting.popleft()
            self.running[executor.submit(layer.data, job)] = _RunningFit(state, job)

    def _collect_finished(self) -> None:
        self._emit_progress()  # an executor without workers trains now
        done = wait(self.running, _POLL_SECONDS, FIRST_COMPLETED).done
        self._emit_progress()
        finished = [(self.running.pop(future), future.result()) for future in done]
        if not any(isinstance(outcome, FitError) for _, outcome in finished):
            self._submit_waiting()  # before the storing, so that no worker waits for the disk
        for fit, outcome in finished:
            if isinstance(outcome, FitError):
                self._fail(fit, outcome)
            else:
                self._store(fit.state, fit.job, *outcome)

    def _emit_progress(self) -> None:
        for event in self.context.executor.progress():
            for fit in self.running.values():
                if (fit.job.label, fit.job.number) == (event.model, event.fit):
                    if isinstance(event, FitStarted):
                        fit.started = time.monotonic()
                    self.context.emit(event)

    def _enforce_limits(self) -> None:
        """End what the user, the budget or the timeout of a fit says to end."""
        layer, budget, timeout = self.layer, self.context.budget, self.context.timeout
        requests = self.context.stop_requests()
        self.stopped = ALL_MODELS in requests
        has_stack = layer.number > 1 or any(
            state.status == "done" or state.finished_seeds for state in layer.models
        )
        out_of_time = bool(budget and budget.is_over(layer) and has_stack)
        for state in layer.models:
            if self.stopped or state.label in requests:
                self._end_model(state, "skipped", "It was stopped.")
            elif out_of_time and not (state.is_probe and state.fits):
                self._end_model(state, "skipped", "The budget ran out.")
        for future, fit in list(self.running.items()):
            overdue = timeout and fit.started and time.monotonic() - fit.started > timeout
            if overdue and future in self.running and not future.done():
                self._fail(fit, FitError(f"A fit ran past --fit-timeout {timeout:g}."))

    def _fail(self, fit: _RunningFit, error: FitError) -> None:
        if fit.state.status is None:
            job, text = fit.job, error.traceback or error.reason
            self.context.emit(
                FitEnded(model=job.label, fit=job.number, status="failed", traceback=text)
            )
            self._end_model(fit.state, "failed", error.reason)

    def _store(self, state: ModelState, job: FitJob, fit: FitResult, model: bytes) -> None:
        key = state.key_of(job, self.layer.data, fit.cut)
        if self.context.store:
            self.context.store.save(key, fit, model)
        else:
            state.models[job.number] = model
        if state.status is None:
            self._record_fit(state, job, key, fit, "done")

    def _record_fit(
        self, state: ModelState, job: FitJob, key: str, fit: FitResult, status: FitStatus
    ) -> None:
        state.fits[job.number], state.keys[job.number] = fit, key
        self.context.emit(
            FitEnded(
                model=job.label,
                fit=job.number,
                status=status,
                seconds=fit.seconds,
                score=None if job.index in state.nested else self._fold_score(job, fit),
                chosen=fit.chosen,
                curve=fit.curve,
            )
        )
        if len(state.fits) == state.fit_count:
            self._end_model(state, "done")
        elif refit := state.refit_after(job):
            self._reuse_or_queue(state, refit)

    def _fold_score(self, job: FitJob, fit: FitResult) -> float | None:
        if fit.validation is None:
            return None
        data = self.layer.data
        targets = data.data.targets[data.splits[job.index].validation]
        score = data.objective.score(targets, data.objective.answer(fit.validation))
        return score if np.isfinite(score) else None

    def _end_model(self, state: ModelState, status: ModelStatus, reason: str | None = None) -> None:
        if state.status is not None:
            return
        if status != "done":
            self._cancel_fits(state)
            if state.keep_what_finished():
                status = "done"
        state.status, state.reason = status, reason
        if status == "done":
            state.assemble(self.layer.data, self.layer.refit)
        self.context.on_model_end(state)

    def _cancel_fits(self, state: ModelState) -> None:
        self.layer.waiting = deque(fit for fit in self.layer.waiting if fit[0] is not state)
        for future in [future for future, fit in self.running.items() if fit.state is state]:
            del self.running[future]
            self.context.executor.cancel(future)


def _urgency(state: ModelState, job: FitJob) -> tuple[int, bool]:
    """Under a budget, every model gets its first seed before any gets its second."""
    return state.seed_of(job), not job.spec.interruptible
