"""A finished run, as `train` and `open_run` return it."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd

from stacklab.analysis.export import export_predictor
from stacklab.analysis.importance import importance
from stacklab.api import tables
from stacklab.api.messages import in_python_terms, python_errors
from stacklab.core import Array
from stacklab.lab.artifacts import RunArtifacts
from stacklab.lab.runs import Lab, RunFolder
from stacklab.predictor.from_run import predictor_of_run
from stacklab.predictor.model import StackPredictor
from stacklab.predictor.rows import Rows


@python_errors()
def open_run(run: str = "last", lab: str | os.PathLike[str] = ".stacklab") -> "Run":
    """A finished run by its id, by a part of that, or "last", however it was started."""
    return Run(Lab(Path(lab).expanduser().absolute()).find(run))


class Run:
    """Its scores and tables come from the lab, so it needs neither the data nor any training."""

    def __init__(self, folder: RunFolder, out: Path | None = None) -> None:
        self._out, self._code_folders = out, list[str]()
        with self._in_use():
            self._artifacts = RunArtifacts(folder)

    @property
    def id(self) -> str:
        return self._artifacts.run.id

    @property
    def score(self) -> float | None:
        """The stack's cross-validated score."""
        return self._artifacts.result.stack.score

    @property
    def result(self) -> dict[str, Any]:
        """What `--json` prints."""
        result = self._artifacts.result.model_dump(mode="json")
        return result | {"submission": str(self._out)} if self._out else result

    @property
    def leaderboard(self) -> pd.DataFrame:
        return tables.leaderboard(self._artifacts.result)

    @property
    def oof(self) -> pd.DataFrame:
        """The id, fold, truth and prediction of each scored row, and any probabilities."""
        return tables.oof(self._artifacts)

    @property
    def submission(self) -> pd.DataFrame | None:
        """None if the run had no test rows."""
        return tables.submission(self._artifacts)

    def importance(self) -> pd.DataFrame:
        """How much worse the score gets when each column is shuffled, on held-out rows."""
        with self._in_use():
            losses = importance(self._artifacts.run)
        return pd.DataFrame(losses, columns=["column", "importance"]).set_index("column")

    def predict(self, rows: Rows, threshold: float | None = None) -> Array:
        """Values, or labels by the threshold that the run fitted."""
        with self._in_use():
            return self._predictor.predict(rows, threshold)

    def predict_proba(self, rows: Rows) -> Array:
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
            report = export_predictor(self._artifacts, out, notes, max_models, flag="")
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
        usual = {"status": "done", "optimistic": False, "decision": ""}
        return table.drop(columns=[name for name in usual if (table[name] == usual[name]).all()])

    @property
    def _title(self) -> str:
        result = self._artifacts.result
        metric = in_python_terms(result.metric)
        return f"Run {result.run}: {result.task}, {metric}, {result.fits.summary()}"

    @property
    def _verdict(self) -> str:
        result = self._artifacts.result
        return " ".join([result.stack.sentence(len(result.finished_models)), *result.remarks()])

    @cached_property
    def _predictor(self) -> StackPredictor:
        predictor = predictor_of_run(self._artifacts, notes := list[str]())
        for note in notes:
            warnings.warn(in_python_terms(note), stacklevel=4)
        return StackPredictor(predictor)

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
