"""The default models, chosen and ordered from a table's shape alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from stacklab.core.feature_table import FeatureTable
from stacklab.core.targets import ProblemType, Targets

T = TypeVar("T")

LATER_LAYER = ["lgbm-shallow", "linear"]


@dataclass(frozen=True)
class DatasetStats:
    rows: int
    numbers: int  # with the parts of dates and texts
    categories: int
    problem: ProblemType
    skewed: bool  # a target that is never negative and has a long right tail

    @classmethod
    def of(cls, table: FeatureTable, targets: Targets, problem: ProblemType) -> "DatasetStats":
        kinds = [table.kind(name) for name in table.whole]
        numbers = kinds.count("number") + 6 * kinds.count("date") + 20 * kinds.count("text")
        target, skewed = targets.target, False
        if problem.task == "regression" and target.min() >= 0:
            skewed = bool(((target - target.mean()) ** 3).mean() > 0.5 * target.std() ** 3)
        return cls(len(targets), numbers, kinds.count("category"), problem, skewed)

    @property
    def width(self) -> int:
        return self.numbers + self.categories

    @property
    def trees(self) -> int:
        """How many a booster grows in each round."""
        return self.problem.classes if self.problem.task == "multiclass" else 1


def usual_leaves(rows: int) -> int:
    return int(np.clip(np.sqrt(rows) / 2.5, 8, 127))


def usual_rate(rows: int, problem: ProblemType) -> float:
    trees = problem.classes if problem.task == "multiclass" else 1
    return 0.06 if rows * trees < 20_000 and trees < 8 else 0.1


def usual_batch(rows: int) -> int:
    return int(np.clip(rows // 16, 32, 256))


def usual_penalty(rows: int, problem: ProblemType) -> float:
    """A network's `alpha`, which scikit-learn divides by the size of a batch."""
    return usual_batch(rows) * min(3e-4, 2 / rows) * (1 if problem.task == "regression" else 4)


def ranked(stats: DatasetStats) -> list[str]:
    """Every model that suits the table, by expected gain per second."""
    log = ["lgbm-log"] if stats.skewed else []
    if stats.trees > 8:  # a booster pays for each class; the others hardly do
        smooth = ["kernel", "gam", "mlp"] if stats.rows <= 10_000 else ["mlp", "gam", "kernel"]
        return [*smooth, "extra-trees", "lgbm-extra", "lgbm"]
    if stats.rows > 50_000:
        return ["lgbm-extra", "lgbm", "mlp-focus", *log, "lgbm-gam", "lgbm-shallow"]
    if stats.rows > 5_000:
        first = ["lgbm-extra", "lgbm-gam", "mlp-focus", *log, "lgbm"]
        return [*first, "gam", "lgbm-shallow", "kernel"]
    forest = [] if stats.problem.task == "regression" else ["extra-trees"]
    small = ["lgbm-extra", "kernel", "lgbm-gam", "gam", *log, "mlp-focus", "lgbm", *forest]
    return [*small, "lgbm-shallow"]


def opener_count(stats: DatasetStats) -> int:
    """How many of them a budget tries before any variant. On a small table all are cheap."""
    return len(ranked(stats)) if stats.rows <= 5_000 and stats.trees <= 8 else 4 + stats.skewed


def second_layer(first: Sequence[T] | None) -> list[T | str]:
    """For `multilayer` without layers: the chosen models again, or else the default ones."""
    again: list[T | str] = [model for model in first or () if model != "lgbm-log"]
    return again or [*LATER_LAYER]


def default_models(stats: DatasetStats) -> list[str]:
    """Without a budget: the first few, with the slow ones ahead so that no core idles long."""
    count = 3 if stats.rows > 50_000 else 4 if stats.rows <= 1_500 or stats.trees > 8 else 5
    return sorted(ranked(stats)[:count], key=lambda name: name == "gam")
