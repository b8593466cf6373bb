"""What every kind of model implements."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

from stacklab.core import Array
from stacklab.core.targets import ProblemType, Targets

Predictor = Callable[[Any], Array]  # it must survive pickling


@dataclass(frozen=True)
class FitInputs:
    matrix: Any
    targets: Targets
    problem: ProblemType
    params: dict[str, Any]
    seed: int
    categorical: list[int]  # the columns that hold category codes
    labels: tuple[str, ...] = ()  # the user's name for each class, where parameters use those
    validation: Any = None  # rows to predict at each step; their targets are not given
    rounds: int | None = None  # a last step other than the model's own
    init_scores: tuple[Array, Array | None] | None = None  # of the training and validation rows


@dataclass(frozen=True)
class Checkpoint:
    number: int
    predictor: Predictor
    validation: Array | None = None  # predictions, where that is cheaper than asking the predictor
    patience: int = 0  # steps without progress after which to stop
    past_warmup: bool = True  # until then the model is of no use, and no budget may cut it
    approximate: bool = False  # `validation` has less precision than the predictor


class Learner(Protocol):
    """An object, or a module, with these two functions."""

    def parameters(self, problem: ProblemType) -> Collection[str]:
        """The names that `params` may hold."""

    def steps(self, inputs: FitInputs) -> Iterator[Checkpoint]:
        """Train, and yield the model so far now and then. The caller may stop asking."""
