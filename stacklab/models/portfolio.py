"""The default models, chosen from a table's shape alone."""

from dataclasses import dataclass

from stacklab.models.columns import Columns
from stacklab.models.rows import Problem, Rows

LATER_LAYER = ["lgbm-shallow", "linear"]


@dataclass(frozen=True)
class Shape:
    rows: int
    numbers: int
    categories: int
    problem: Problem
    skewed: bool  # a positive target with a long right tail

    @classmethod
    def of(cls, columns: Columns, rows: Rows, problem: Problem) -> "Shape":
        kinds = [columns.kind(name) for name in columns.whole]
        numbers = kinds.count("number") + 6 * kinds.count("date") + 20 * kinds.count("text")
        target, skewed = rows.target, False
        if problem.task == "regression" and target.min() >= 0:
            skewed = bool(((target - target.mean()) ** 3).mean() > 0.5 * target.std() ** 3)
        return cls(len(rows), numbers, kinds.count("category"), problem, skewed)


def default_models(shape: Shape) -> list[str]:
    return ["lgbm-extra", "mlp", "lgbm-shallow", "gam"]
