"""The state of a run, built up from its events."""

from dataclasses import dataclass, field
from itertools import accumulate
from statistics import fmean
from typing import Literal

from pydantic import JsonValue

from stacklab import events
from stacklab.events import Event, FitStatus, ModelPlanned, ModelResult

Status = Literal["waiting", "running"] | FitStatus
CURVE_POINTS = 200
UNFINISHED = ("waiting", "running")


@dataclass
class FitProgress:
    nested: bool = False  # never scored: later layers train on its predictions
    status: Status = "waiting"
    started: float = 0.0
    seconds: float = 0.0
    score: float | None = None
    step: str = ""  # such as "epoch 31"
    unit: str = "step"
    curve: list[tuple[int, float]] = field(default_factory=list)
    chosen: dict[str, JsonValue] = field(default_factory=dict)
    traceback: str | None = None

    def thinned_curve(self) -> list[tuple[int, float]]:
        return self.curve[:: len(self.curve) // CURVE_POINTS + 1]


@dataclass
class ModelProgress:
    planned: ModelPlanned
    fits: list[FitProgress]
    result: ModelResult | None = None
    changes: int = 0  # counts its updates, so that a screen knows when to redraw it

    @property
    def score(self) -> float | None:
        """The final score, or until then the mean of the finished folds."""
        if self.result:
            return self.result.score
        scores = [fit.score for fit in self.folds if fit.score is not None]
        return fmean(scores) if scores else None

    @property
    def folds(self) -> list[FitProgress]:
        """The fits of the folds, and after them any refit."""
        return [fit for fit in self.fits if not fit.nested]

    @property
    def nested(self) -> list[FitProgress]:
        return [fit for fit in self.fits if fit.nested]

    @property
    def is_on_hold(self) -> bool:
        """A probe whose first fold has ended, and whose others have not begun."""
        unstarted = [fit.status == "waiting" for fit in self.fits]
        return self.planned.probe and self.fits[0].status not in UNFINISHED and all(unstarted[1:])

    def skip_unfinished(self) -> None:
        self.changes += 1
        for fit in self.fits:
            if fit.status in UNFINISHED:
                fit.status = "skipped"


@dataclass
class RunProgress:
    loaded: events.Loaded | None = None
    estimate: events.Estimated | None = None  # of the layer that is training
    members: dict[str, ModelProgress] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    result: events.Result | None = None
    failure: events.Failed | None = None
    _scores: list[tuple[float, float]] = field(default_factory=list)  # each with its time

    def apply(self, event: Event) -> None:
        match event:
            case events.Loaded():
                self.loaded = event
            case events.Estimated():
                self.estimate = event
            case events.Noted():
                self.notes.append(event.text)
            case ModelPlanned():
                fits = [FitProgress(nested=index in event.nested) for index in range(event.fits)]
                self.members[event.label] = ModelProgress(event, fits)
            case events.FitStarted() | events.FitProgressed() | events.FitEnded():
                member = self.members.get(event.model)
                if member and event.fit < len(member.fits):
                    _update_fit(member.fits[event.fit], event)
                    member.changes += 1
            case events.ModelEnded():
                self._set_result(event.result)
                self._record_score(event.at, event.result)
            case events.Finished() | events.TargetEnded():
                self._record_score(event.at, event.result.stack)
                self.finish(event.result)
            case events.Failed():
                self.failure = event
                for member in self.members.values():
                    member.skip_unfinished()

    def finish(self, result: events.Result) -> None:
        self.result = result
        self.notes = list(dict.fromkeys([*self.notes, *result.notes]))
        for model in result.models:
            self._set_result(model)

    def _set_result(self, result: ModelResult) -> None:
        planned = ModelPlanned(name=result.name, layer=result.layer, fits=0, source=result.source)
        member = self.members.setdefault(result.label, ModelProgress(planned, []))
        member.result = result
        if member.planned.seeds == 1:  # of several, the result has the scores of their average
            for fit, score in zip(member.folds, result.fold_scores, strict=False):
                fit.score = score
        member.skip_unfinished()

    def at_default_threshold(self, member: ModelProgress) -> bool:
        """Whether a member's scores still lack the threshold that is fitted once it has ended."""
        rescored = member.result is not None and member.result.status == "done"
        return bool(self.loaded and self.loaded.fits_threshold) and not rescored

    def mark_stopped(self) -> None:
        """The run's process is gone, so no fit is running any more."""
        for member in self.members.values():
            member.changes += 1
            for fit in member.fits:
                if fit.status == "running":
                    fit.status = "waiting"

    def _started_fits(self) -> list[FitProgress]:
        """The fits of the members that have started. Hundreds of others may be waiting."""
        return [fit for member in self.members.values() if member.changes for fit in member.fits]

    def counts(self) -> tuple[int, int]:
        """How many fits have ended, and of how many."""
        ended = [fit for fit in self._started_fits() if fit.status not in UNFINISHED]
        return len(ended), sum(len(member.fits) for member in self.members.values())

    def skipped_fits(self) -> int:
        return sum(fit.status == "skipped" for fit in self._started_fits())

    def best_scores(self) -> list[tuple[float, float]]:
        """The best honest score so far, by seconds since the data was read, at each model's end."""
        if not self.loaded:
            return []
        scores = [(at - self.loaded.at, score) for at, score in self._scores]
        best = accumulate((s for _, s in scores), max if self.loaded.greater_is_better else min)
        return list(zip((seconds for seconds, _ in scores), best, strict=True))

    def _record_score(self, at: float, scored: ModelResult | events.StackResult) -> None:
        if scored.score is not None and not scored.optimistic:
            self._scores.append((at, scored.score))

    def seconds_left(self, now: float) -> float | None:
        """A fit is expected to last as long as its model's finished fits, or else all models'."""
        durations = [fit.seconds for fit in self._started_fits() if fit.status == "done"]
        if not durations or not self.loaded:
            return None
        overall_mean = fmean(durations)
        remaining: list[float] = []
        for member in self.members.values():
            if not member.changes:  # a shortcut for the many that have not started
                remaining += [overall_mean] * len(member.fits)
            if member.result or not member.changes:
                continue
            own = [fit.seconds for fit in member.fits if fit.status == "done"]
            own_mean = fmean(own or [overall_mean])
            remaining += [
                max(own_mean - (now - fit.started), 0) if fit.status == "running" else own_mean
                for fit in member.fits
                if fit.status in UNFINISHED
            ]
        per_worker = sum(remaining) / max(self.loaded.workers, 1)
        return max(per_worker, *remaining) if remaining else None


def _update_fit(
    fit: FitProgress, event: events.FitStarted | events.FitProgressed | events.FitEnded
) -> None:
    match event:
        case events.FitStarted():
            fit.status, fit.started, fit.curve = "running", event.at, []
        case events.FitProgressed():
            fit.step = f"{event.unit} {event.step}"
            if event.curve:
                has_restarted = fit.curve and event.curve[0][0] <= fit.curve[-1][0]
                if has_restarted:
                    fit.curve = []
                fit.unit = event.unit
                fit.curve += event.curve
        case events.FitEnded():
            fit.status, fit.seconds, fit.score = event.status, event.seconds, event.score
            fit.chosen, fit.traceback = event.chosen, event.traceback
            fit.curve = list(event.curve) or fit.curve
