"""What every kind of model implements."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from stacklab.core import Array
from stacklab.core.targets import ProblemType, Targets

Predictor = Callable[[Any], Array]  # it must survive pickling


def _go_on(number: int) -> bool:
    return True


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
    # For a learner that trains in one call: it gets each round, and False ends the training.
    on_round: Callable[[int], bool] = _go_on

    def subset(self, rows: Array) -> "FitInputs":
        return replace(self, matrix=self.matrix[rows], targets=self.targets[rows])

    def sampled(self, most: int) -> "FitInputs":
        if len(self.targets) <= most:
            return self
        shuffled = np.random.default_rng(self.seed).permutation(len(self.targets))
        return self.subset(np.sort(shuffled[:most]))


@dataclass(frozen=True)
class Checkpoint:
    number: int
    predictor: Predictor
    validation: Array | None = None  # predictions, where that is cheaper than asking the predictor
    patience: int = 0  # steps without progress after which to stop
    may_cut: bool = True  # not while the model is still of no use, nor once its training is over
    approximate: bool = False  # `validation` has less precision than the predictor


CHOSEN = "chosen by each fit"


class Learner(Protocol):
    """An object, or a module, with these two functions.

    One in the catalogue also has `default_params(inputs)`: the values that a fit of these inputs
    takes for its main parameters where none is given, or `CHOSEN`.
    If its catalogue entry has a `device`, `supports_gpu()` says whether its library's build does.
    """

    def parameters(self, problem: ProblemType) -> Collection[str]:
        """The names that `params` may hold."""

    def steps(self, inputs: FitInputs) -> Iterator[Checkpoint]:
        """Train, and yield the model so far now and then. The caller may stop asking."""
