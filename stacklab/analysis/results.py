"""The answers that this package gives. The app imports them, so they load no heavy library."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pydantic import JsonValue

from stacklab.events import StackResult
from stacklab.recipe import Answers
from stacklab.score_text import gain_sentence

Curves = dict[str, list[tuple[float, float]]]
Matrix = tuple[list[str], list[list[float]]]
Members = Sequence[str] | Mapping[str, Sequence[str] | None] | None  # of several targets, by name
NamedScores = list[tuple[str, float]]


@dataclass(frozen=True)
class StoredMember:
    id: str
    name: str
    origin: str = ""  # the note of its run, or else when that started


@dataclass(frozen=True)
class Plan:
    """What a recipe would do. Under a budget, more models may join its first layer."""

    layers: list[list[str]]
    params: dict[str, dict[str, JsonValue]]  # by name: the parameters that the recipe sets
    outside: list[str]
    stored: list[StoredMember]  # all that the lab holds for these rows and folds
    train: int
    reuse: int
    target: str | None = None  # of several, the one that this is the plan for
    estimate: str = ""  # of its time and memory, if it will take long


@dataclass(frozen=True)
class Restacked:
    stack: StackResult
    weights: dict[str, float]  # by label


@dataclass(frozen=True)
class Preview:
    lines: list[str]
    checks: list[str]
    rows: int
    warnings: list[str]
    other_answers: Answers | None  # what it could hold instead, if it is of classes


@dataclass(frozen=True)
class Difference:
    """From a first run to a second. Without a gain, the verdict says why there is none."""

    changes: list[tuple[str, str, str]]  # a recipe key, its first value and its second
    gain: float | None
    gain_interval: tuple[float, float] | None
    verdict: str
    details: tuple[str, ...] = ()  # the columns and the code that differ, a sentence each

    metric: str = ""
    metric_sign: int = 1
    submissions: str = ""  # how far their test predictions differ

    def describe_gain(self) -> str:
        """Of the second run."""
        if self.gain is None or not self.gain_interval:
            return self.verdict
        rise = self.gain * self.metric_sign
        gain = gain_sentence(self.metric, self.gain, self.gain_interval, "the first run", rise)
        return f"{gain}: {self.verdict}."


@dataclass(frozen=True)
class Method:
    name: str
    estimate: float  # what the method says of itself
    score: float  # on the outer rows, which it never saw


@dataclass(frozen=True)
class Comparison:
    metric: str
    rows: list[Method]
    outer_rows: int = 0
