"""What a run reports, in order. `--batch` prints these events and the app draws them.

A model is known by its label: its name in layer 1, and `name@2` in layer 2. Scores are in the
metric's own sign; a positive gain is always better.
"""

from collections.abc import Callable, Sequence
from functools import cache
from statistics import fmean
from time import time
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue, TypeAdapter, model_validator

from stacklab.score_text import format_score, gain_sentence

FitStatus = Literal["done", "reused", "failed", "skipped"]
ModelStatus = Literal["done", "failed", "skipped"]
Source = Literal["trained", "outside", "stored"]
ALL_MODELS = ""  # in place of a label, in a request to stop
_NAIVE = "flattered"  # how the verdict of a naive run begins


def label(name: str, layer: int) -> str:
    return name if layer == 1 else f"{name}@{layer}"


def mean_of(scores: Sequence[float | None]) -> float | None:
    """None unless all of them are known."""
    known = [score for score in scores if score is not None]
    return fmean(known) if len(known) == len(scores) else None


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Decision(Record):
    """How predictions of new rows become labels. For the score, each fold had its own."""

    threshold: float | None = None  # of two classes: the positive one above this probability
    cut_points: list[float] | None = None  # between ordered classes, which count from 0
    class_factors: list[float] | None = None  # each class's probability is multiplied by its own

    def describe_decision(self) -> str:
        if self.threshold is not None:
            return f"threshold {self.threshold:.3g}"
        values = self.cut_points or self.class_factors or []
        name = "cut points" if self.cut_points else "class factors"
        return f"{name} {', '.join(f'{value:.3g}' for value in values)}" if values else ""


class ModelResult(Decision):
    name: str
    layer: int
    status: ModelStatus
    score: float | None = None
    spread: float | None = None  # standard deviation of the folds' scores
    seconds: float = 0.0
    weight: float | None = None  # its share in the combiner, where the combiner has shares
    source: Source = "trained"
    reason: str | None = None  # why it failed or was skipped
    optimistic: bool = False  # it learned from predictions that had seen the rows that score it
    fold_scores: list[float | None] = []  # with the rows and thresholds of `score`

    @property
    def label(self) -> str:
        return label(self.name, self.layer)


class StackResult(Decision):
    combiner: str
    score: float | None
    spread: float | None = None
    best_single: str
    gain: float | None
    gain_interval: tuple[float, float] | None
    verdict: str  # "clear gain", "no clear gain", "clear loss", or why there is none
    optimistic: bool = False  # the verdict then says why

    @property
    def is_naive(self) -> bool:
        return self.verdict.startswith(_NAIVE)

    @model_validator(mode="before")
    @classmethod
    def _naive_is_optimistic(cls, keys: Any) -> Any:
        """Release 0.1 said so only in the verdict."""
        naive = isinstance(keys, dict) and str(keys.get("verdict")).startswith(_NAIVE)
        return keys | {"optimistic": True} if naive else keys

    def sentence(self, metric: str, models: Sequence[ModelResult]) -> str:
        """How a stack of these finished models compares with the best of them."""
        if self.is_naive:
            return "optimistic: naive mode scores the stack on its own training rows"
        if len(models) == 1 and not (self.gain or self.optimistic or self.score is None):
            return "There is one model, so there is nothing to compare."
        if self.gain is None or self.gain_interval is None:
            return self.verdict
        best = next((model.score for model in models if model.label == self.best_single), None)
        difference = (self.score or 0) - (best or 0)
        gain = gain_sentence(metric, self.gain, self.gain_interval, self.best_single, difference)
        return f"{gain}: {self.verdict}."


def score_notes(scored: ModelResult | StackResult) -> str:
    notes = ["optimistic" if scored.optimistic else "", scored.describe_decision()]
    return ", ".join(filter(None, notes))


class FitCounts(Record):
    trained: int = 0
    reused: int = 0
    failed: int = 0

    def summary(self) -> str:
        return f"{self.trained} fits trained, {self.reused} reused, {self.failed} failed"


class Score(Record):
    """Of labelled rows that are not the run's folds."""

    score: float | None
    interval: tuple[float, float] | None  # 95%, unless the rows are too few to tell
    rows: int

    @staticmethod
    def mean(scores: Sequence["Score"]) -> "Score":
        """Over targets. The interval takes their errors to move together, so it is rather wide."""
        intervals = [score.interval or (None, None) for score in scores]
        low, high = map(mean_of, zip(*intervals, strict=True))
        return Score(
            score=mean_of([score.score for score in scores]),
            interval=None if low is None or high is None else (low, high),
            rows=max(score.rows for score in scores),
        )

    def describe_interval(self) -> str:
        if self.interval is None:
            return "" if self.score is None else "too few rows to tell"
        return f"[{', '.join(map(format_score, self.interval))}]"


class Result(Record):
    """What `--json` prints."""

    run: str
    task: str
    metric: str
    models: list[ModelResult]
    stack: StackResult
    fits: FitCounts
    submission: str | None
    notes: list[str]
    seconds: float
    combined: list[str] = []  # the labels of the members that the combiner reads
    test: Score | None = None  # the stack's, if the test file holds the target
    answers: str | None = None  # what the submission holds, if that is not what was scored
    targets: dict[str, "Result"] = {}  # of several; the other scores are then means over them

    def sentence(self) -> str:
        """The stack against its best model or, of several targets, their mean."""
        if not self.targets:
            return self.stack.sentence(self.metric, self.finished_models)
        means = []
        for metric, (mean, is_optimistic) in self.means().items():
            caveat = " (optimistic)" * is_optimistic
            means.append(f"The mean {metric} is {format_score(mean) or 'unknown'}{caveat}.")
        return " ".join(means) or "The targets have different metrics, so there is no mean."

    def remarks(self) -> list[str]:
        """What stands beside the stack's score, a sentence each."""
        remarks = []
        if self.test and self.test.score is not None:
            interval = self.test.describe_interval() if self.test.interval else "(no interval)"
            remarks.append(
                f"On {self.test.rows:,} labelled test rows: "
                f"{self.metric} {format_score(self.test.score)} {interval}."
            )
        if self.answers:
            remarks.append(
                f"The submission holds {self.answers}, which {self.metric} did not score."
            )
        if self.targets and not self.test:
            remarks += [f"{n}: {text}" for n, own in self.targets.items() for text in own.remarks()]
        return remarks

    def means(self) -> dict[str, tuple[float | None, bool]]:
        """For each metric that several targets share: their mean, and whether it is optimistic."""
        stacks: dict[str, list[StackResult]] = {}
        for result in self.targets.values():
            stacks.setdefault(result.metric, []).append(result.stack)
        return {
            metric: (mean_of([s.score for s in shared]), any(s.optimistic for s in shared))
            for metric, shared in stacks.items()
            if len(shared) > 1
        }

    @property
    def finished_models(self) -> list[ModelResult]:
        return [model for model in self.models if model.status == "done"]

    @model_validator(mode="before")
    @classmethod
    def _last_layer_by_default(cls, keys: Any) -> Any:
        """Release 0.1 always combined the last layer, and did not say so."""
        if not isinstance(keys, dict) or "combined" in keys:
            return keys
        done = [m for m in map(ModelResult.model_validate, keys["models"]) if m.status == "done"]
        last = max((model.layer for model in done), default=1)
        return keys | {"combined": [model.label for model in done if model.layer == last]}


class _Event(Record):
    at: float = Field(default_factory=time)


class Loaded(_Event):
    event: Literal["loaded"] = "loaded"
    name: str
    rows: int
    columns: int
    test_rows: int | None
    target: str
    task: str
    metric: str
    greater_is_better: bool
    mode: str
    folds: int
    workers: int
    inferred: list[str]  # what was inferred and why, a sentence each
    fits_threshold: bool = False  # if so, fits are scored at the default one until the model ends


class Noted(_Event):
    event: Literal["noted"] = "noted"
    text: str


class Estimated(_Event):
    """What a layer's training is likely to take. It is sent before its first fit."""

    event: Literal["estimated"] = "estimated"
    seconds: float
    memory: float  # bytes
    cores: int
    most_fits: int | None = None  # at once, where memory holds fewer than there are cores
    is_budget: bool = False  # `seconds` is then a limit, and no guess

    @property
    def is_notable(self) -> bool:
        return self.seconds >= 30 or self.memory >= 2e9 or self.most_fits is not None

    def within(self, budget: float | None, *, uses_all: bool) -> "Estimated":
        """A budget that chooses the models `uses_all` its time."""
        if not budget or not (uses_all or self.seconds > budget):
            return self
        return self.model_copy(update={"seconds": budget, "is_budget": True})

    def brief(self) -> str:
        """Nobody knows beforehand when a model will stop early, so the time is a range."""
        time = f"{_rounded(self.seconds / 2)} to {_rounded(self.seconds * 3)}"
        time = f"up to {_rounded(self.seconds)}" if self.is_budget else time
        return f"{time} and about {max(self.memory / 1e9, 0.1):.1f} GB"

    def sentence(self) -> str:
        cores = "1 core" if self.cores == 1 else f"{self.cores} cores"
        limit = f" Memory allows {self.most_fits} of the fits at once." if self.most_fits else ""
        return f"Training on {cores} should take {self.brief()}.{limit}"


def _rounded(seconds: float) -> str:
    size, unit = (3600, "h") if seconds >= 7200 else (60, "min") if seconds >= 120 else (1, "s")
    return f"{max(float(f'{seconds / size:.2g}'), 1):.0f} {unit}"


class ModelPlanned(_Event):
    """A model joined the run. Under a budget, more join as it goes."""

    event: Literal["model_planned"] = "model_planned"
    name: str
    layer: int
    fits: int  # how many; with `refit`, the last one of each seed trains on all rows
    nested: tuple[int, ...] = ()  # the indices of the unscored fits that later layers train on
    source: Source = "trained"
    params: dict[str, JsonValue] = {}
    seeds: int = 1  # each has an equal run of the fits
    probe: bool = False  # a budget decides after the first fit whether to train the others

    @property
    def label(self) -> str:
        return label(self.name, self.layer)


class FitStarted(_Event):
    event: Literal["fit_started"] = "fit_started"
    model: str
    fit: int


class FitProgressed(_Event):
    """Sent about twice a second by a fit that works in steps."""

    event: Literal["fit_progressed"] = "fit_progressed"
    model: str
    fit: int
    unit: Literal["round", "epoch", "trial"]
    step: int
    curve: list[tuple[int, float]] = []  # (step, validation loss) since the last of these events


class FitEnded(_Event):
    event: Literal["fit_ended"] = "fit_ended"
    model: str
    fit: int
    status: FitStatus
    seconds: float = 0.0
    score: float | None = None
    chosen: dict[str, JsonValue] = {}  # tuned parameters and stopping rounds
    curve: list[tuple[int, float]] = []  # the whole learning curve, thinned
    traceback: str | None = None


class ModelEnded(_Event):
    event: Literal["model_ended"] = "model_ended"
    result: ModelResult


class TargetStarted(_Event):
    """In a run of several targets, the events from here to `TargetEnded` are this one's."""

    event: Literal["target_started"] = "target_started"
    target: str
    index: int
    count: int
    reason: str = ""  # why these are the targets, if that was inferred

    def lines(self) -> list[str]:
        why = [f"There are {self.count} targets: {self.reason} (--target)."]
        heading = f"Target {self.index + 1} of {self.count}: {self.target}"
        return [*(why if self.reason and not self.index else []), heading]


class TargetEnded(_Event):
    event: Literal["target_ended"] = "target_ended"
    result: Result


class Finished(_Event):
    event: Literal["finished"] = "finished"
    result: Result


class Failed(_Event):
    event: Literal["failed"] = "failed"
    message: str
    exit_code: int  # 130 when it was interrupted, or stopped before any model had finished


Event = (
    Loaded
    | Noted
    | Estimated
    | ModelPlanned
    | FitStarted
    | FitProgressed
    | FitEnded
    | ModelEnded
    | TargetStarted
    | TargetEnded
    | Finished
    | Failed
)
Emit = Callable[[Event], None]


@cache
def _adapter() -> TypeAdapter[Event]:
    return TypeAdapter(Annotated[Event, Field(discriminator="event")])


def parse(line: bytes) -> Event:
    return _adapter().validate_json(line)
