"""Why a stack predicts what it does for new rows: each column's share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from stacklab.core import Array
from stacklab.core.feature_table import FeatureTable
from stacklab.errors import InputError
from stacklab.metrics.objective import Objective
from stacklab.predictor.messages import without_training_flags
from stacklab.predictor.pipeline import predict_table
from stacklab.predictor.shapley import MOST_COLUMNS, Background, Shares, shapley_values
from stacklab.predictor.trained import TrainedStack
from stacklab.progress_line import Progress


@dataclass(frozen=True)
class Explanations:
    """In each row, the shares and the baseline add up to a value, or to a class's probability."""

    shares: Array  # by row and column
    baselines: Array
    classes: Array | None  # the code of the class that each row explains


def explained_class(objective: Objective, predicted: Array, decision: Array | None) -> int | None:
    """Of two classes the positive one, and of more the one that this prediction gives."""
    if not objective.problem.has_classes:
        return None
    if objective.task == "binary":
        return 1
    return int(np.argmax(predicted if decision is None else predicted * decision))


def of_class(shares: Shares, code: int | None) -> Shares:
    if shares.baseline.ndim:
        return Shares(shares.baseline[code], shares.by_column[:, code])
    return Shares(1 - shares.baseline, -shares.by_column) if code == 0 else shares


def about_made_columns(function: str) -> str:
    return (
        f"The columns that {function} makes count by themselves. They do not follow the columns "
        "that they are made from, which can look less important for it."
    )


def check_width(columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(
            f"A row can be explained with up to {MOST_COLUMNS:,} columns, "
            f"and the stack reads {columns:,}."
        )


def background_of(stack: TrainedStack) -> Background:
    """Or the reason why the stack cannot be explained."""
    check_width(len(stack.schema.kinds))
    if others := list(stack.pipeline.member_schemas):
        raise InputError(
            f"Rows cannot be explained, since the stored member {others[0]} reads other columns "
            "than the run does. Train it again, without --from-lab."
        )
    if stack.training.background is None:
        raise InputError(
            f"Rows cannot be explained, since the run {stack.result.run} kept no sample of its "
            "training rows. Run it again, and export any predictor file again."
        )
    return stack.training.background


@without_training_flags()
def explain_rows(
    stack: TrainedStack, rows: Any, notes: list[str], progress: Progress, code: int | None = None
) -> Explanations:
    """`rows` is a path or a frame. `code` is a class to explain in every row."""
    pipeline, objective, background = stack.pipeline, stack.objective, background_of(stack)
    is_file, decision = isinstance(rows, Path), pipeline.stack.final.decision

    def predict(table: FeatureTable) -> Array:
        return objective.restore(predict_table(pipeline.stack, table, {}))

    if pipeline.derived.function:
        notes.append(about_made_columns(pipeline.derived.function.record.reference))
    if decision is not None and not objective.problem.has_classes:
        total = "the class's rank from 0" if stack.schema.classes else "the prediction"
        notes.append(f"The shares add up to {total}, before {objective.metric.name} rounds it.")
    found: list[Shares] = []
    codes = []
    for chunk in pipeline.read_file(rows, notes) if is_file else [pipeline.read_frame(rows, notes)]:
        count = len(found) + len(chunk.features)
        for shares in shapley_values(predict, chunk.features, background):
            usual = explained_class(objective, shares.prediction, decision)
            codes.append(usual if code is None else code)
            found.append(of_class(shares, codes[-1]))
            progress(f"explained {len(found):,} of {count:,} rows")
    return Explanations(
        shares=np.array([shares.by_column for shares in found]).reshape(-1, len(background)),
        baselines=np.array([shares.baseline for shares in found]),
        classes=np.array(codes) if objective.problem.has_classes else None,
    )
