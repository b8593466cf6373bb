"""A table's shape, from which default models, their variants and their costs are chosen."""

from dataclasses import dataclass, replace
from math import comb
from typing import TYPE_CHECKING

from stacklab.recipe import Model

if TYPE_CHECKING:  # the catalogue imports this module, and must not wait for numpy
    from stacklab.core.feature_table import FeatureTable
    from stacklab.core.targets import ProblemType, Targets

# About how many columns an automatic feature adds, with what comes with it in the presets.
_DERIVED_COLUMNS = {
    "crosses": 25,
    "group-means": 30,
    "wide-arithmetic": 100,
    "wide-crosses": 100,
}


@dataclass(frozen=True)
class DatasetStats:
    rows: int
    numbers: int  # with the parts of dates and texts
    categories: int
    problem: "ProblemType"
    skewed: bool  # a target that is never negative and has a long right tail
    characters: int = 0  # in all its texts
    fit_share: float = 0.8  # of the rows, that one fit trains on

    @classmethod
    def of(
        cls, table: "FeatureTable", targets: "Targets", problem: "ProblemType"
    ) -> "DatasetStats":
        kinds = list(table.kinds.values())
        numbers = kinds.count("number") + 6 * kinds.count("date") + 20 * kinds.count("text")
        target, skewed = targets.target, False
        if problem.task == "regression" and target.min() >= 0:
            skewed = bool(((target - target.mean()) ** 3).mean() > 0.5 * target.std() ** 3)
        texts = [name for name, kind in table.kinds.items() if kind == "text"]
        characters = sum(int(table.lengths(name).sum()) for name in texts)
        return cls(len(targets), numbers, kinds.count("category"), problem, skewed, characters)

    @property
    def ngrams(self) -> int:
        """About how many cells of a matrix of n-grams are filled. Long texts get fewer kinds."""
        return min(2 * self.characters, 10_000_000)

    @property
    def trees(self) -> int:
        return self.problem.outputs

    @property
    def fit_rows(self) -> float:
        """About how many rows one fit trains on."""
        return self.fit_share * self.rows

    @property
    def boosting_rounds(self) -> int:
        """About how many a booster needs at a learning rate of 1."""
        return 20 if self.problem.has_classes else 45

    def of_sample(self, model: Model) -> "DatasetStats":
        """As a model sees the table whose fits learn from a sample of its rows."""
        if not model.max_rows or model.max_rows >= self.fit_rows:
            return self
        share = model.max_rows / self.fit_rows
        return replace(self, rows=round(self.rows * share), characters=int(self.characters * share))

    def preparation_seconds(self, model: Model) -> float:
        """Of encoding and binning. On a short table, the guess of a fit's time covers it."""
        columns = self.tree_width(model) + 2 * self._derived_columns(model)
        return max(self.fit_rows - 50_000, 0) * columns * 7e-8

    def tree_width(self, model: Model) -> int:
        """About how many columns a model of trees reads."""
        return self.numbers + self.categories + self._derived_columns(model)

    def spline_width(self, model: Model) -> int:
        """Likewise, for a model that reads splines and one-hot columns."""
        splines = min(self.numbers * 12, 400 + self.numbers)
        return splines + self.categories * 8 + 2 * self._derived_columns(model)

    def _derived_columns(self, model: Model) -> int:
        columns = _DERIVED_COLUMNS | {"ratios": comb(min(self.numbers, 12), 2)}
        return sum(columns.get(feature, 0) for feature in model.auto_features or ())
