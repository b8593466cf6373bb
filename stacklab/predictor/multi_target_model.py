"""What `stacklab.load` returns for a run of several targets."""

from typing import Any

import numpy as np
import pandas as pd

from stacklab.core import Array
from stacklab.data.names import quote_list
from stacklab.errors import InputError
from stacklab.predictor.model import StackPredictor, warn
from stacklab.predictor.rows import Rows, path_or_frame
from stacklab.predictor.several_targets import Trained, TrainedTargets, evaluate_targets
from stacklab.recipe.targets import target_named


class MultiTargetPredictor:
    """A `StackPredictor` for each target, which `model["price"]` gives.

    Its methods take the same rows as theirs do, and return data frames.
    """

    def __init__(self, trained: TrainedTargets) -> None:
        self._stack = trained
        self._models = {name: StackPredictor(stack) for name, stack in trained.stacks.items()}

    @property
    def targets(self) -> list[str]:
        return list(self._models)

    def __getitem__(self, target: str) -> StackPredictor:
        return self._models[target_named(str(target), self.targets)]

    @property
    def feature_names_in_(self) -> Array:
        """The columns that rows must have."""
        names = (name for model in self._models.values() for name in model.feature_names_in_)
        return np.array(list(dict.fromkeys(names)), object)

    def predict(self, rows: Rows, threshold: float | None = None) -> pd.DataFrame:
        """A column for each target. A `threshold` applies to those with two classes."""
        binary = [] if threshold is None else self._stack.with_task(["binary"], "threshold")
        columns = {
            name: model.predict(rows, threshold if name in binary else None)
            for name, model in self._models.items()
        }
        return _frame(columns, rows)

    def predict_proba(self, rows: Rows) -> pd.DataFrame:
        """For a target of two classes, that of the positive one. For more, a column each."""
        columns = {}
        for name in self._stack.with_task(["binary", "multiclass"], "predict_proba"):
            model = self._models[name]
            by_label = dict(zip(model.classes_, model.predict_proba(rows).T, strict=True))
            if len(by_label) == 2:
                columns[name] = by_label[model._labels[1]]
            else:
                columns |= {f"{name}_{label}": values for label, values in by_label.items()}
        return _frame(columns, rows)

    def predict_interval(self, rows: Rows, coverage: float = 0.9) -> pd.DataFrame:
        """The columns "price_lower" and "price_upper" for each regression target such as price."""
        names = self._stack.with_task(["regression"], "predict_interval")
        bounds = (self[n].predict_interval(rows, coverage).add_prefix(f"{n}_") for n in names)
        return pd.concat(bounds, axis=1)

    def explain(self, rows: Rows, label: Any = None) -> pd.DataFrame:
        """Shares belong to one target, so this says how to ask for them."""
        raise InputError(
            f"Explain one target at a time, as in [{self.targets[0]!r}].explain(rows)."
        )

    def evaluate(self, rows: Rows, other: Any = None) -> dict[str, Any]:
        """Each one's evaluation under "targets", and their mean "score" if they share a metric."""
        other = getattr(other, "_predictor", other)
        if not isinstance(other, MultiTargetPredictor | StackPredictor | None):
            raise InputError(f"other must be a predictor or a run, not {type(other).__name__}.")
        table = path_or_frame(rows, list(self.feature_names_in_))
        evaluation = evaluate_targets(self._stack, table, other._stack if other else None)
        warn(evaluation.notes)
        return evaluation.model_dump(mode="json")

    def __repr__(self) -> str:
        columns = len(self.feature_names_in_)
        return f"<MultiTargetPredictor: predicts {quote_list(self.targets)} from {columns} columns>"


def predictor_for(trained: Trained) -> StackPredictor | MultiTargetPredictor:
    if isinstance(trained, TrainedTargets):
        return MultiTargetPredictor(trained)
    return StackPredictor(trained)


def _frame(columns: dict[str, Array], rows: Rows) -> pd.DataFrame:
    return pd.DataFrame(columns, index=rows.index if isinstance(rows, pd.DataFrame) else None)
