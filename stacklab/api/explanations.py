"""What explains a run of one target, as data frames."""

from collections.abc import Iterable
from dataclasses import asdict, fields

import pandas as pd

from stacklab.analysis import explain
from stacklab.analysis.explanations import Slice
from stacklab.api.messages import in_python_terms
from stacklab.data.names import unique_names
from stacklab.lab.artifacts import RunArtifacts
from stacklab.predictor.model import warn
from stacklab.progress_line import progress_line


def importance(artifacts: RunArtifacts) -> pd.DataFrame:
    with progress_line() as progress:
        found = explain.importance(artifacts.run, progress)
    _warn(found.caveats)
    frame = pd.DataFrame(map(asdict, found.columns)).set_index("column")
    return frame[["importance", "error"]].astype(float)


def dependence(artifacts: RunArtifacts, column: str) -> pd.DataFrame:
    with progress_line() as progress:
        found = explain.dependence(artifacts.run, str(column), progress)
    _warn(found.caveats)
    names = unique_names(["value", *found.predictions])
    return pd.DataFrame(dict(zip(names, [found.values, *found.predictions.values()], strict=True)))


def slices(artifacts: RunArtifacts) -> pd.DataFrame:
    found = explain.slices(artifacts.run)
    _warn(found.caveats)
    return pd.DataFrame(map(asdict, found.worse), columns=[field.name for field in fields(Slice)])


def drift(artifacts: RunArtifacts) -> pd.DataFrame:
    frame = pd.DataFrame(map(asdict, explain.drift(artifacts.run).columns))
    frame = frame.explode(["bins", "train", "test"], ignore_index=True)
    return frame.rename(columns={"bins": "bin"}).astype({"train": float, "test": float})


def thresholds(artifacts: RunArtifacts, cost: float) -> pd.DataFrame:
    found = explain.thresholds(artifacts.run, cost)
    _warn(found.caveats)
    return pd.DataFrame(map(asdict, found.rows))


def _warn(caveats: Iterable[str]) -> None:
    warn(map(in_python_terms, caveats))
