"""What `stacklab.load` returns."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from stacklab.core import Array
from stacklab.core.feature_table import FeatureTable
from stacklab.data.checks.ranges import RangeCheck
from stacklab.data.dataset import Schema, SubmissionFormat
from stacklab.data.load import MOST_NOTES
from stacklab.data.submission.answers import answering
from stacklab.data.submission.order import SampleOrder
from stacklab.engine.conformal import ConformalIntervals
from stacklab.errors import InputError
from stacklab.events import Result
from stacklab.metrics.objective import Objective
from stacklab.predictor.pipeline import StackPipeline
from stacklab.predictor.training import TrainingSummary
from stacklab.recipe import Answers

Rows = Any  # a pandas or polars frame, a dict or a list of them, or a path


@dataclass(frozen=True)
class Predictions:
    """On the scale that the models learn."""

    values: Array
    ids: Array | None  # of a file that has them
    half_widths: Array | None


@dataclass(frozen=True, repr=False, eq=False)
class StackPredictor:
    """A trained stack. It holds no training rows, and no path of the machine that trained it.

    Its methods take a pandas or polars frame, one dict, a list of dicts, or the path of a file.
    Columns are matched by name, and those that the stack does not read are ignored.
    """

    pipeline: StackPipeline
    objective: Objective
    submission_format: SubmissionFormat
    result: Result  # of its run
    answers: Answers | None  # the run's --answers
    digits: int  # the significant ones, in a file of predictions
    sample_order: SampleOrder | None  # if the run had a test file
    training: TrainingSummary
    intervals: ConformalIntervals | None  # for regression, unless the run was naive

    @property
    def classes_(self) -> Array:
        """The labels, sorted as scikit-learn does. They head the columns of `predict_proba`."""
        if not self._schema.classes:
            raise AttributeError("A regression has no classes_.")
        return np.sort(self._labels)

    @property
    def feature_names_in_(self) -> Array:
        """The columns that rows must have."""
        names = dict.fromkeys(name for schema in self.pipeline.schemas for name in schema.kinds)
        return np.array(list(names), object)

    def predict(self, rows: Rows, threshold: float | None = None) -> Array:
        """Values, or labels by the threshold that the run fitted.

        Of two classes, a row gets the positive one if its probability is above `threshold`.
        """
        decision = self._decision(threshold, "threshold")
        predicted = self._predict_and_warn(rows).values
        if not self._schema.classes:
            return self.objective.restore(predicted)
        return np.asarray(self._labels[self._label_objective.answer(predicted, decision)])

    def predict_proba(self, rows: Rows) -> Array:
        """A column of probabilities for each of `classes_`."""
        self._answering("probabilities", "predict_proba")
        predicted = self._predict_and_warn(rows).values
        if predicted.ndim == 1:
            predicted = np.column_stack([1 - predicted, predicted])
        return predicted[:, np.argsort(self._labels)]

    def predict_interval(self, rows: Rows, coverage: float = 0.9) -> pd.DataFrame:
        """The columns "lower" and "upper", between which this share of true values should lie."""
        self._check_coverage(coverage, "coverage", "predict_interval")
        lower, upper = self._bounds(self._predict_and_warn(rows, coverage))
        index = rows.index if isinstance(rows, pd.DataFrame) else None
        return pd.DataFrame({"lower": lower, "upper": upper}, index=index)

    def evaluate(self, rows: Rows, other: Any = None) -> dict[str, Any]:
        """The "score" on labelled rows and its 95% "interval", beside the "cv_score".

        Given an `other` predictor or run, also its score, and its paired "gain" over this one.
        """
        from stacklab.predictor.evaluation import evaluate  # it imports this module

        other = getattr(other, "_predictor", other)
        if not isinstance(other, StackPredictor | None):
            raise InputError(f"other must be a predictor or a run, not {type(other).__name__}.")
        evaluation = evaluate(self, rows, other)
        _warn(evaluation.notes, stacklevel=3)
        return evaluation.model_dump()

    def __repr__(self) -> str:
        schema, stack = self._schema, self.result.stack
        task: str = schema.task
        if task == "binary":
            task += f", positive {self._labels.tolist()[1]!r}"
        elif task == "multiclass":
            task = f"{len(schema.classes)} classes"
        score = "unknown" if stack.score is None else f"{stack.score:.6g}"
        parts = [
            f"predicts {schema.target!r} ({task}) from {len(self.feature_names_in_)} columns",
            f"CV {self.result.metric} {score}" + " (optimistic)" * stack.optimistic,
            stack.describe_decision(),
            f"run {self.result.run}",
        ]
        return f"<StackPredictor: {'; '.join(filter(None, parts))}>"

    @property
    def _schema(self) -> Schema:
        return self.pipeline.schema

    @cached_property
    def _labels(self) -> Array:
        """By class code, in the type that they had in training."""
        classes, label_type = self._schema.classes, self.training.label_type
        if label_type == "bool":
            return np.array([label.lower() == "true" for label in classes])
        if label_type == "str":
            return np.array(classes, object)
        return np.array(list(map(int if label_type == "int" else float, classes)))

    @cached_property
    def _label_objective(self) -> Objective:
        return self._answering("labels", "predict")

    def _answering(self, answers: Answers | None, asked_by: str) -> Objective:
        return replace(self.objective, metric=answering(self.objective.metric, answers, asked_by))

    def _decision(self, threshold: float | None, name: str) -> Array | None:
        """`name` is what the caller calls the threshold."""
        if threshold is None:
            return self.pipeline.stack.final.decision
        if self._schema.task != "binary":
            raise InputError(f"{name} is for two classes, and this task is {self._schema.task}.")
        self._answering("probabilities", name)
        if not (isinstance(threshold, Real) and 0 <= threshold <= 1):
            raise InputError(f"{name} must be a probability from 0 to 1, not {threshold!r}.")
        return np.array([threshold], float)

    def _check_coverage(self, coverage: float, name: str, asked_by: str) -> None:
        if self._schema.classes:
            raise InputError(f"{asked_by} is for regression, and this task is {self._schema.task}.")
        if self.intervals is None:
            raise InputError(
                f"{asked_by} needs out-of-fold residuals, and a naive run has none. "
                "Train in another mode."
            )
        if not (isinstance(coverage, Real) and 0 < coverage < 1):
            raise InputError(f"{name} must lie between 0 and 1, such as 0.9, not {coverage!r}.")
        if not self.intervals.can_cover(coverage):
            rows = len(self.intervals.scores)
            raise InputError(
                f"{name} {coverage} is more than the run's {rows:,} out-of-fold residuals can "
                f"vouch for. The most is {10**5 * rows // (rows + 1) / 10**5}."
            )

    def _bounds(self, predictions: Predictions) -> tuple[Array, Array]:
        values, half_widths = predictions.values, predictions.half_widths
        assert half_widths is not None
        restore = self.objective.restore
        return restore(values - half_widths), restore(values + half_widths)

    def _predict_and_warn(self, rows: Rows, coverage: float | None = None) -> Predictions:
        notes: list[str] = []
        predictions = self._predictions(rows, notes, coverage)
        _warn(notes, stacklevel=4)
        return predictions

    def _predictions(
        self, rows: Rows, notes: list[str], coverage: float | None = None
    ) -> Predictions:
        range_check = RangeCheck(self.training.ranges, self._schema.kinds)
        values, ids, half_widths = [], [], []
        for chunk in self._chunks(rows, notes):
            features = FeatureTable.of(chunk.features)
            range_check.add(features)
            values.append(self.pipeline.predict(chunk))
            if chunk.ids is not None:
                ids.append(chunk.ids)
            if coverage and self.intervals:
                half_widths.append(self.intervals.half_widths(values[-1], features, coverage))
        if not values:
            raise InputError(f"{rows} has no rows to predict.")
        notes += range_check.notes()
        if coverage and self.result.stack.optimistic:
            notes.append("The run's score is optimistic, so its intervals may be too narrow.")
        return Predictions(
            np.concatenate(values, dtype=float),
            np.concatenate(ids) if ids else None,
            np.concatenate(half_widths) if half_widths else None,
        )

    def _chunks(self, rows: Rows, notes: list[str]) -> Iterator[Any]:
        if isinstance(rows, str | os.PathLike):
            yield from self.pipeline.read_file(Path(rows).expanduser(), notes)
        else:
            yield self.pipeline.read_frame(self._as_frame(rows), notes)

    def _as_frame(self, rows: Rows) -> Any:
        if hasattr(rows, "collect"):  # a lazy polars frame
            return rows.collect()
        if hasattr(rows, "columns"):
            return rows
        if isinstance(rows, pd.Series) and not pd.api.types.is_integer_dtype(rows.index):
            rows = rows.to_dict()
        if isinstance(rows, Mapping):
            is_by_column = rows and all(map(pd.api.types.is_list_like, rows.values()))
            return pd.DataFrame(rows if is_by_column else [rows])
        if isinstance(rows, list | tuple) and all(isinstance(row, Mapping) for row in rows):
            return pd.DataFrame(list(rows))
        names = self.feature_names_in_.tolist()
        if set(names) != set(map(str, range(len(names)))):
            raise InputError(
                f"rows is a {type(rows).__name__} without column names, and columns are matched "
                "by name. Pass a data frame, a dict, a list of dicts or a path."
            )
        table = np.asarray(rows, None if isinstance(rows, np.ndarray) else object)
        if table.ndim != 2 or table.shape[1] != len(names):
            raise InputError(f"rows must have the shape (n, {len(names)}), not {table.shape}.")
        return pd.DataFrame(table)


def _warn(notes: Iterable[str], stacklevel: int) -> None:
    for note in list(dict.fromkeys(notes))[:MOST_NOTES]:
        warnings.warn(note, stacklevel=stacklevel)
