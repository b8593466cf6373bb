"""What `stacklab.load` returns."""

import sys
import warnings
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from stacklab.core import Array
from stacklab.core.targets import with_both_classes
from stacklab.data.labels import typed_labels
from stacklab.data.names import unique_names
from stacklab.data.parse.categories import match_labels
from stacklab.errors import InputError, unknown
from stacklab.predictor.evaluation import evaluate
from stacklab.predictor.explanation import explain_rows
from stacklab.predictor.options import check_coverage, decision_for, objective_for
from stacklab.predictor.predictions import Predictions, notes_to_show, predict_rows
from stacklab.predictor.rows import Rows, path_or_frame
from stacklab.predictor.trained import TrainedStack
from stacklab.progress_line import progress_line
from stacklab.score_text import format_score


class StackPredictor:
    """A trained stack that needs neither its lab nor its training file.

    Its methods take a pandas or polars frame, one dict, a list of dicts, or the path of a file.
    Columns are matched by name, and those that the stack does not read are ignored.
    """

    def __init__(self, stack: TrainedStack) -> None:
        self._stack = stack

    @property
    def classes_(self) -> Array:
        """The labels, sorted as scikit-learn does. They head the columns of `predict_proba`."""
        if not self._stack.schema.classes:
            raise AttributeError("A regression has no classes_.")
        return np.sort(self._labels)

    @property
    def feature_names_in_(self) -> Array:
        """The columns that rows must have."""
        return np.array(self._columns, object)

    def predict(self, rows: Rows, threshold: float | None = None) -> Array:
        """Values, or labels by the threshold that the run fitted.

        Of two classes, a row gets the positive one if its probability is above `threshold`.
        """
        decision = decision_for(self._stack, threshold, "threshold")
        predicted = self._predict(rows).values
        if not self._stack.schema.classes:
            return self._stack.objective.answer(predicted, decision)
        codes = objective_for(self._stack, "labels", "predict").answer(predicted, decision)
        return np.asarray(self._labels[codes])

    def predict_proba(self, rows: Rows) -> Array:
        """A column of probabilities for each of `classes_`."""
        objective = objective_for(self._stack, "probabilities", "predict_proba")
        proba = with_both_classes(objective.answer(self._predict(rows).values))
        return proba[:, np.argsort(self._labels)]

    def predict_interval(self, rows: Rows, coverage: float = 0.9) -> pd.DataFrame:
        """The columns "lower" and "upper", between which this share of true values should lie."""
        check_coverage(self._stack, coverage, "coverage")
        index = rows.index if isinstance(rows, pd.DataFrame) else None
        return pd.DataFrame(self._predict(rows, coverage).bounds, index=index)

    def explain(self, rows: Rows, label: Any = None) -> pd.DataFrame:
        """Each column's share in each row's prediction. With "baseline", they add up to it.

        Of two classes, that is the positive one's probability. Of more, it is that of the
        predicted class, which joins the index. `label` names another class for all rows.
        """
        notes: list[str] = []
        table, code = path_or_frame(rows, self._columns), self._code_of(label)
        with progress_line() as progress:
            explained = explain_rows(self._stack, table, notes, progress, code)
        warn(notes)
        frame = pd.DataFrame(
            np.column_stack([explained.shares, explained.baselines]),
            index=rows.index if isinstance(rows, pd.DataFrame) else None,
            columns=unique_names([*self._stack.schema.kinds, "baseline"]),
        )
        if self._stack.objective.learns != "multiclass":
            return frame
        return frame.set_index(pd.Index(self._labels[explained.classes], name="class"), append=True)

    def evaluate(self, rows: Rows, other: Any = None) -> dict[str, Any]:
        """The "score" on labelled rows and its 95% "interval", beside the "cv_score".

        Given an `other` predictor or run, also its score, and its paired "gain" over this one.
        """
        other = getattr(other, "_predictor", other)  # a run is of a layer above, so not named here
        if hasattr(other, "_models"):
            raise InputError("other has several targets. Pass one of them, as other[TARGET].")
        if not isinstance(other, StackPredictor | None):
            raise InputError(
                f"other must be a predictor or a run, not {type(other).__name__}. "
                "The target belongs in rows, as a column."
            )
        table = path_or_frame(rows, self._columns)
        evaluation = evaluate(self._stack, table, other._stack if other else None)
        warn(evaluation.notes)
        return evaluation.model_dump(mode="json")

    def __repr__(self) -> str:
        schema, stack = self._stack.schema, self._stack.result.stack
        task: str = schema.task
        if task == "binary":
            task += f", positive {self._labels.tolist()[1]!r}"
        elif task == "multiclass":
            task = f"{len(schema.classes)} classes"
        score = format_score(stack.score) or "unknown"
        parts = [
            f"predicts {schema.target!r} ({task}) from {len(self._columns)} columns",
            f"CV {self._stack.result.metric} {score}" + " (optimistic)" * stack.optimistic,
            stack.describe_decision(),
            f"run {self._stack.result.run}",
        ]
        return f"<StackPredictor: {'; '.join(filter(None, parts))}>"

    @cached_property
    def _columns(self) -> list[str]:
        return self._stack.pipeline.columns

    @cached_property
    def _labels(self) -> Array:
        return typed_labels(self._stack.schema.classes, self._stack.training.label_type)

    def _code_of(self, label: Any) -> int | None:
        if label is None:
            return None
        if not self._stack.objective.problem.has_classes:
            raise InputError("label names a class, and this stack's models predict a number.")
        classes = self._stack.schema.classes
        if (code := int(match_labels([str(label)], classes)[0])) < 0:
            raise unknown("class", str(label), classes)
        return code

    def _predict(self, rows: Rows, coverage: float | None = None) -> Predictions:
        notes: list[str] = []
        predictions = predict_rows(self._stack, path_or_frame(rows, self._columns), notes, coverage)
        warn(notes)
        return predictions


def warn(notes: Iterable[str]) -> None:
    """At the line that called stacklab, whether that called a predictor or a run."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("stacklab."):
        frame, level = frame.f_back, level + 1
    for note in notes_to_show(notes):
        warnings.warn(note, stacklevel=level)
