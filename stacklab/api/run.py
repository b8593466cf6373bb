"""A finished run, as `train` and `open_run` return it."""

import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd

from stacklab.analysis.explain import worst_rows_frame
from stacklab.analysis.export import export_predictor
from stacklab.api import explanations, tables
from stacklab.api.messages import in_python_terms, python_errors
from stacklab.core import Array
from stacklab.data.names import unique_names
from stacklab.errors import InputError
from stacklab.lab.artifacts import STACK, RunArtifacts, read_result
from stacklab.lab.runs import Lab, RunFolder
from stacklab.lab.targets import find_run, finished_targets, joint_format
from stacklab.predictor.model import StackPredictor
from stacklab.predictor.multi_target_model import MultiTargetPredictor, predictor_for
from stacklab.predictor.rows import Rows
from stacklab.predictor.several_targets import trained_of_run
from stacklab.progress_line import progress_line
from stacklab.recipe.targets import target_named


@python_errors()
def open_run(run: str = "last", lab: str | os.PathLike[str] = ".stacklab") -> "Run":
    """A finished run by its id, by a part of that, or "last", however it was started."""
    return Run(find_run(Lab(Path(lab).expanduser().absolute()), run))


class Run:
    """Its scores and tables come from the lab, so it needs neither the data nor any training.

    With several targets, its tables cover all of them, its predictions are data frames, and
    `run["price"]` is the run of one.
    """

    def __init__(self, folder: RunFolder, out: Path | None = None) -> None:
        self._folder, self._out, self._code_folders = folder, out, list[str]()
        with self._in_use():
            self._several = finished_targets(folder)
            each = [RunArtifacts(own) for own in self._several.values() or [folder]]
            self._artifacts = {artifacts.schema.target: artifacts for artifacts in each}
            self._result = read_result(folder)

    @property
    def targets(self) -> list[str]:
        return list(self._artifacts)

    @python_errors()
    def __getitem__(self, target: str) -> "Run":
        return Run(self._artifacts[target_named(str(target), self.targets)].run)

    @property
    def id(self) -> str:
        return self._folder.id

    @property
    def score(self) -> float | None:
        """The stack's cross-validated score; of several targets with one metric, their mean."""
        return self._result.stack.score

    @property
    def result(self) -> dict[str, Any]:
        """What `--json` prints."""
        result = self._result.model_dump(mode="json")
        return result | {"submission": str(self._out)} if self._out else result

    @property
    def leaderboard(self) -> pd.DataFrame:
        return self._of_each(lambda artifacts: tables.leaderboard(artifacts.result))

    @property
    def oof(self) -> pd.DataFrame:
        """The id, fold, truth and prediction of each scored row, and any probabilities."""
        return self._of_each(tables.oof)

    @property
    def submission(self) -> pd.DataFrame | None:
        """None if the run had no test rows."""
        each = [tables.submission(artifacts) for artifacts in self._artifacts.values()]
        if not self._several or each[0] is None:
            return each[0]
        return tables.side_by_side(each, joint_format(self._folder).columns)

    def importance(self) -> pd.DataFrame:
        """How much worse the score gets when each column is shuffled, on held-out rows.

        `error` is its standard error. With several targets, each has `price` and `price_error`.
        """
        with self._in_use():
            each = {name: explanations.importance(own) for name, own in self._artifacts.items()}
        if not self._several:
            return each[self.targets[0]]
        losses = {name: frame["importance"] for name, frame in each.items()}
        errors = {f"{name}_error": frame["error"] for name, frame in each.items()}
        return pd.concat([pd.DataFrame(losses), pd.DataFrame(errors)], axis=1)

    def dependence(self, column: str) -> pd.DataFrame:
        """The mean prediction for held-out rows, at each of some values of a column."""
        with self._in_use():
            return self._of_each(lambda artifacts: explanations.dependence(artifacts, column))

    def explain(self, rows: Rows, label: Any = None) -> pd.DataFrame:
        """Each column's share in each row's prediction, as `StackPredictor.explain` gives it."""
        with self._in_use():
            return self._predictor.explain(rows, label)

    def worst_rows(self) -> pd.DataFrame:
        """The 50 out-of-fold rows with the largest errors, and their features.

        For classes, `prediction` is the probability that the true class got.
        """
        with self._in_use():
            return self._of_each(worst_rows_frame)

    def slices(self) -> pd.DataFrame:
        """The ranges and categories in which the errors are larger than chance explains."""
        with self._in_use():
            return self._of_each(explanations.slices)

    def drift(self) -> pd.DataFrame:
        """A row for each bin of each column, with its share of the training and the test rows."""
        with self._in_use():
            return self._of_each(explanations.drift)

    def thresholds(self, cost: float = 1.0) -> pd.DataFrame:
        """Precision, recall and cost by threshold. A miss costs `cost`, and a false alarm 1."""
        if self._several:
            raise InputError("Thresholds are for one target, as in run[TARGET].thresholds().")
        with self._in_use():
            return self._of_each(lambda artifacts: explanations.thresholds(artifacts, cost))

    def report(
        self, path: str | os.PathLike[str] = "report.html", quick: bool = False, cost: float = 1.0
    ) -> None:
        """Write one HTML page about the run. `quick` leaves out the parts that have to predict."""
        from stacklab.analysis.report import write_report  # Matplotlib is slow to import

        with self._in_use(), progress_line() as progress:
            write_report(self._folder, Path(path).expanduser(), quick, cost, "", progress)

    def predict(self, rows: Rows, threshold: float | None = None) -> Array | pd.DataFrame:
        """Values, or labels by the threshold that the run fitted."""
        with self._in_use():
            return self._predictor.predict(rows, threshold)

    def predict_proba(self, rows: Rows) -> Array | pd.DataFrame:
        """A column of probabilities for each of `classes_`."""
        with self._in_use():
            return self._predictor.predict_proba(rows)

    def predict_interval(self, rows: Rows, coverage: float = 0.9) -> pd.DataFrame:
        """The columns "lower" and "upper", between which this share of true values should lie."""
        with self._in_use():
            return self._predictor.predict_interval(rows, coverage)

    def evaluate(self, rows: Rows, other: "Run | StackPredictor | None" = None) -> dict[str, Any]:
        """The "score" on labelled rows and its "interval". With `other`, also the paired "gain"."""
        with self._in_use():
            return self._predictor.evaluate(rows, other)

    @property
    def classes_(self) -> Array:
        with self._in_use():
            if isinstance(self._predictor, MultiTargetPredictor):
                raise AttributeError("Each target has its own classes: see run[TARGET].classes_.")
            return self._predictor.classes_

    @property
    def feature_names_in_(self) -> Array:
        with self._in_use():
            return self._predictor.feature_names_in_

    def save(self, path: str | os.PathLike[str], max_models: int | None = None) -> None:
        """Write a predictor file, which `stacklab.load` reads without the lab.

        With `max_models` it holds the best stack of at most so many, and prints what that costs.
        """
        notes: list[str] = []
        with self._in_use():
            out = Path(path).expanduser()
            report = export_predictor(self._folder, out, notes, max_models, flag="")
        for note in notes:
            warnings.warn(in_python_terms(note), stacklevel=2)
        for line in report:
            print(line)

    def __repr__(self) -> str:
        table = self._table.to_string(index=False, na_rep="")
        return f"{self._title}\n{table}\n{self._verdict}"

    def _repr_html_(self) -> str:
        table = self._table.to_html(index=False, na_rep="")
        return f"<p>{escape(self._title)}</p>{table}<p>{escape(self._verdict)}</p>"

    @property
    def _table(self) -> pd.DataFrame:
        """The leaderboard, without the columns that have nothing to say."""
        table = self.leaderboard
        if self._several:
            table = table[table["model"] == STACK].drop(columns=["weight", "seconds"])
        usual = {"status": "done", "optimistic": False, "decision": ""}
        return table.drop(columns=[name for name in usual if (table[name] == usual[name]).all()])

    @property
    def _title(self) -> str:
        result = self._result
        metric = in_python_terms(result.metric)
        return f"Run {result.run}: {result.task}, {metric}, {result.fits.summary()}"

    @property
    def _verdict(self) -> str:
        return " ".join([self._result.sentence(), *self._result.remarks()])

    def _of_each(self, table_of: Callable[[RunArtifacts], pd.DataFrame]) -> pd.DataFrame:
        """Those of several targets stand below each other, with a column that names the target."""
        each = {name: table_of(artifacts) for name, artifacts in self._artifacts.items()}
        if not self._several:
            return each[self.targets[0]]
        frame = pd.concat(each).reset_index(level=0, allow_duplicates=True).reset_index(drop=True)
        return frame.set_axis(unique_names(["target", *frame.columns[1:]]), axis=1)

    @cached_property
    def _predictor(self) -> StackPredictor | MultiTargetPredictor:
        trained = trained_of_run(self._folder, notes := list[str]())
        for note in notes:
            warnings.warn(in_python_terms(note), stacklevel=4)
        return predictor_for(trained)

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        """The folders of the run's code are on the import path only during a call."""
        before = list(sys.path)
        sys.path += self._code_folders
        try:
            with python_errors():
                yield
        finally:
            self._code_folders = [folder for folder in sys.path if folder not in before]
            sys.path[:] = before
