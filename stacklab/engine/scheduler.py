"""Training one layer: reuse what the store has, keep every core busy, and survive failed fits."""

import time
from collections import deque
from collections.abc import Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np

from stacklab.engine.allocation import Allocator, Grant
from stacklab.engine.budget import NewModel
from stacklab.engine.context import TrainingContext
from stacklab.engine.demand import demand_of
from stacklab.engine.estimate import estimate_layer
from stacklab.engine.fit import FitError, FitJob, FitResult, Outcome
from stacklab.engine.members import NOT_CONTINUED, LayerState, Member, ModelState, count_fits
from stacklab.events import (
    ALL_MODELS,
    FitEnded,
    FitStarted,
    FitStatus,
    ModelStatus,
)
from stacklab.models.spec import ModelSpec

_POLL_SECONDS = 0.1
_SHORT_SECONDS = 1.0
_MOST_LOSSES = 3  # of one fit, on a cluster


@dataclass
class _RunningFit:
    state: ModelState
    job: FitJob
    grant: Grant
    started: float | None = None


@dataclass
class Scheduler:
    context: TrainingContext
    layer: LayerState
    running: dict[Future[Outcome], _RunningFit] = field(default_factory=dict)
    allocator: Allocator = field(default_factory=Allocator)
    stopped: bool = False

    def train(self, specs: Mapping[str, ModelSpec]) -> list[Member]:
        """Train the models, and any that a budget adds. Returns those that finished."""
        layer = self.layer
        for name, spec in specs.items():
            self._add_model(NewModel(name, spec))
        order = _urgency if self.context.budget else _longest_first
        layer.waiting = deque(sorted(layer.waiting, key=lambda fit: order(*fit)))
        if estimated := estimate_layer(layer, self.context.executor.machines, self.context.budget):
            self.context.emit(estimated)
        checked = 0.0
        while True:
            if time.monotonic() - checked > _POLL_SECONDS:
                checked = time.monotonic()
                self._enforce_limits()
            self._start_fits()
            if not self.running and not layer.waiting:
                for state in layer.models:  # only probes have not ended by now
                    self._end_model(state, "skipped", NOT_CONTINUED)
                return [state.member for state in layer.models if state.member]
            self._collect_finished()

    def _add_model(self, model: NewModel) -> None:
        layer, (name, spec, seconds_per_fit, is_probe) = self.layer, model
        nested = range(len(layer.data.splits), len(layer.data.all_splits))
        fits = count_fits(nested.stop, spec, layer.refit)
        fingerprints = [spec.for_seed(seed).fingerprint() for seed in range(spec.seeds)]
        state = ModelState(name, layer.number, spec, fits, fingerprints, seconds_per_fit, nested)
        state.demand = demand_of(spec, layer.data.stats)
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

    def _start_fits(self) -> None:
        """Each fit that has room gets one core. Those that are left over become more threads."""
        executor, allocator, budget = self.context.executor, self.allocator, self.context.budget
        allocator.machines = executor.machines
        starting = self._reserve_for_waiting()
        while budget and not self.stopped and allocator.has_idle_core and not self._next_in_line():
            if not (model := budget.next_model(self.layer, allocator.cores)):
                break
            if isinstance(model, ModelState):
                self._continue_probe(model)
            else:
                self._add_model(model)
            starting += self._reserve_for_waiting()
        grown = allocator.share_idle_cores({fit.grant for fit in starting})
        for future, fit in self.running.items():
            if fit.grant in grown:
                executor.set_threads(future, fit.grant.threads)
        for fit in starting:
            grant, shares = fit.grant, self._shares_matrix(fit.state)
            job = replace(fit.job, threads=grant.threads, gpu=grant.gpu, shares_matrix=shares)
            self.running[executor.submit(self.layer.data, job, grant.machine)] = fit

    def _next_in_line(self) -> tuple[ModelState, FitJob] | None:
        """Only a fit that waits for a GPU is passed over, so that a large one gets its turn."""
        has_gpu = self.allocator.has_idle_gpu
        ready = [fit for fit in self.layer.waiting if fit[0].demand.gpu] if has_gpu else []
        on_cpu = (fit for fit in self.layer.waiting if not fit[0].demand.gpu)
        return ready[0] if ready else next(on_cpu, None)

    def _reserve_for_waiting(self) -> list[_RunningFit]:
        layer, budget, reserved = self.layer, self.context.budget, []
        while (fit := self._next_in_line()) and (grant := self.allocator.reserve(fit[0].demand)):
            state, job = fit
            if budget and not job.rounds:  # a refit that was cut would not be the scored model
                seconds = budget.seconds_for_fit(state, job, layer, self.allocator.cores)
                job = replace(job, seconds=seconds)
            layer.waiting.remove(fit)
            reserved.append(_RunningFit(state, job, grant))
        return reserved

    def _shares_matrix(self, state: ModelState) -> bool:
        """Above the first layer, matrices are narrow and quickly made."""
        keys = [other.spec.matrix_key for other in self.layer.models]
        is_repeated = bool(state.spec.trials) or keys.count(state.spec.matrix_key) > 1
        return self.layer.number == 1 and is_repeated

    def _collect_finished(self) -> None:
        self._emit_progress()  # an executor without workers trains now
        if not self.running:  # a cluster has no worker just now
            time.sleep(_POLL_SECONDS)
        done = wait(self.running, _POLL_SECONDS, FIRST_COMPLETED).done
        self._emit_progress()
        finished = [(self._release(future), future.result()) for future in done]
        are_sound = not any(isinstance(outcome, FitError) for _, outcome in finished)
        if are_sound and len(self.layer.waiting) >= self.allocator.cores:
            self._start_fits()  # before the storing, so that no worker waits for the disk
        for fit, outcome in finished:
            if not isinstance(outcome, FitError):
                self._store(fit.state, fit.job, *outcome)
            elif fit.state.status is None:
                self._retry_or_fail(fit, outcome)

    def _release(self, future: Future[Outcome]) -> _RunningFit:
        fit = self.running.pop(future)
        self.allocator.release(fit.grant)
        return fit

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

    def _retry_or_fail(self, fit: _RunningFit, error: FitError) -> None:
        state, beside = fit.state, fit.grant.most_beside
        if error.is_lost:
            state.losses[fit.job.number] += 1
            if state.losses[fit.job.number] == _MOST_LOSSES:
                reason = f"The cluster lost it {_MOST_LOSSES} times: {error.reason}"
                return self._fail(fit, FitError(reason))
        elif error.lacks_memory and beside:
            most_fits = min((beside + 1) // 2, state.demand.most_fits)
            state.demand = replace(state.demand, most_fits=most_fits)
            self.context.note(
                f"A fit of {state.label} may have run out of memory, so it is tried again with "
                "fewer fits beside it."
            )
        else:
            return self._fail(fit, error)
        return self.layer.waiting.appendleft((state, fit.job))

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
            self._release(future)
            self.context.executor.cancel(future)


def _longest_first(state: ModelState, job: FitJob) -> tuple[float, ...]:
    """A long fit that started last would leave the other cores idle. Short ones keep their turn."""
    return (-max(state.demand.seconds, _SHORT_SECONDS),)


def _urgency(state: ModelState, job: FitJob) -> tuple[float, ...]:
    """A budget can end a model only once another has finished. First seeds come before others."""
    return state.seed_of(job), not job.spec.interruptible
