"""A finished run's results as data frames."""

import io
from collections.abc import Sequence

import numpy as np
import pandas as pd

from stacklab.core import Array
from stacklab.data.labels import typed_labels
from stacklab.data.names import ID_SEPARATOR
from stacklab.events import Result
from stacklab.lab.artifacts import STACK, RunArtifacts
from stacklab.lab.training_profile import load_profile

_WHOLE_NUMBER = r"0|-?[1-9]\d{0,17}"


def leaderboard(result: Result) -> pd.DataFrame:
    """The stack, and then its members. `decision` is a threshold or the like, in words."""
    stack = {"model": STACK, "status": "done", **result.stack.model_dump()}
    models = [{"model": model.label, **model.model_dump()} for model in result.models]
    numbers = ["score", "spread", "weight", "seconds"]
    table = pd.DataFrame([stack, *models], columns=["model", *numbers, "status", "optimistic"])
    table["decision"] = [scored.describe_decision() for scored in (result.stack, *result.models)]
    return table.astype(dict.fromkeys(numbers, float))


def oof(artifacts: RunArtifacts) -> pd.DataFrame:
    """The scored rows. `prediction` is the cross-fitted answer that the metric scored."""
    schema, objective, rows = artifacts.schema, artifacts.objective, artifacts.scored
    fold = np.zeros(len(artifacts.targets), int)
    for number, split in enumerate(artifacts.evaluator.splits):
        fold[split.validation] = number
    truth, prediction = objective.truth(artifacts.targets.target[rows]), artifacts.answers()
    probabilities = {}
    if schema.classes:
        labels = _labels(artifacts)
        truth, prediction = labels[truth], _as_labels(prediction, labels, objective.metric.needs)
    if objective.problem.has_classes:
        predicted = artifacts.oof(STACK)[rows]
        columns = [1 - predicted, predicted] if predicted.ndim == 1 else predicted.T
        names = (f"probability_{label}" for label in schema.classes)
        probabilities = dict(zip(names, columns, strict=True))
    ids = {name: _typed(cells).to_numpy()[rows] for name, cells in _id_columns(artifacts).items()}
    return pd.DataFrame(
        {**ids, "fold": fold[rows], "truth": truth, "prediction": prediction, **probabilities}
    )


def _id_columns(artifacts: RunArtifacts) -> dict[str, pd.Series]:
    """`id`, and then each column of a joint id. One of those may be named `id` itself."""
    ids = pd.Series(artifacts.ids())
    parts = ids.str.split(ID_SEPARATOR)
    columns = {name: parts.str[index] for index, name in enumerate(artifacts.schema.joint_id)}
    return {"id": ids.str.replace(ID_SEPARATOR, ",") if columns else ids, **columns}


def submission(artifacts: RunArtifacts) -> pd.DataFrame | None:
    """The very cells of the run's file."""
    if (form := artifacts.manifest.layout) is None or not artifacts.has_test:
        return None
    content = io.BytesIO(artifacts.run.submission.read_bytes())
    header = 0 if form.header else None
    cells = pd.read_csv(content, sep=form.sep, header=header, dtype=str, keep_default_na=False)
    labels = _labels(artifacts)
    columns = []
    for index, (_, column) in enumerate(cells.items()):
        if index in form.id_templates or (form.labels and column.isin(form.labels).all()):
            columns.append(_typed(column))
        elif column.isin(artifacts.schema.classes).all() and not form.classes:
            columns.append(column.map(dict(zip(artifacts.schema.classes, labels, strict=True))))
        else:
            is_ranking = artifacts.objective.metric.needs == "ranking" and not form.classes
            columns.append(column if is_ranking else _typed(column, floats=True))
    return pd.concat(columns, axis=1).set_axis(form.columns, axis=1)


def side_by_side(submissions: list[pd.DataFrame], order: Sequence[str]) -> pd.DataFrame:
    """Those of several targets, with the ids once, and in the sample's `order` if there is one."""
    table = pd.concat(submissions, axis=1)
    table = table.loc[:, ~table.columns.duplicated()]
    return table[list(order)] if set(order) == set(table.columns) else table


def _labels(artifacts: RunArtifacts) -> Array:
    return typed_labels(artifacts.schema.classes, load_profile(artifacts).profile.label_type)


def _as_labels(answers: Array, labels: Array, needs: str) -> Array:
    if needs == "labels":
        return np.asarray(labels[answers])
    if needs == "ranking":
        return np.array([" ".join(map(str, row)) for row in labels[answers]])
    return answers if answers.ndim == 1 else np.asarray(labels[answers.argmax(axis=1)])


def _typed(texts: pd.Series, *, floats: bool = False) -> pd.Series:
    """As integers where nothing is lost by that, such as the zeros of "007"."""
    if texts.str.fullmatch(_WHOLE_NUMBER).all():
        return texts.astype("int64")
    return texts.map(float) if floats else texts
