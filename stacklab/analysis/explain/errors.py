"""The out-of-fold rows that the stack misses most, and why it predicts what it does for them."""

import numpy as np
import pandas as pd

from stacklab.analysis.explain.bins import cell_text
from stacklab.analysis.explain.held_out import (
    HeldOutStack,
    predicted_name,
    sample_of,
    scoring_caveats,
)
from stacklab.analysis.explanations import RowShares, WorstRows
from stacklab.core import Array
from stacklab.core.feature_table import FeatureTable
from stacklab.core.targets import with_both_classes
from stacklab.data.names import ID_SEPARATOR, unique_names
from stacklab.lab.artifacts import STACK, RunArtifacts
from stacklab.lab.row_sample import WORST_ROWS
from stacklab.lab.runs import RunFolder
from stacklab.predictor.explanation import check_width, explained_class, of_class
from stacklab.predictor.shapley import make_background, shapley_values
from stacklab.score_text import format_number

_ANOTHER_PREDICTION = (
    "The row was scored by models that were stopped early without it, or by several repeats, so "
    "its prediction among the worst rows differs a little."
)


def worst_rows_frame(artifacts: RunArtifacts) -> pd.DataFrame:
    """For classes, `prediction` is the probability that the true class got.

    Of ordered grades it is a rank: 0 stands for the lowest grade, 1 for the next, and so on.
    """
    sample, objective = sample_of(artifacts), artifacts.objective
    rows = sample.rows[sample.worst]
    targets, predicted = artifacts.targets[rows], artifacts.oof(STACK)[rows]
    truth, errors = objective.truth(targets.target), objective.errors(targets, predicted)
    shown = objective.restore(predicted)
    if objective.problem.has_classes:
        shown = with_both_classes(predicted)[np.arange(len(rows)), truth]
    if classes := artifacts.schema.classes:
        truth = np.array(classes, object)[truth]
    ids = [one.replace(ID_SEPARATOR, ",") for one in artifacts.ids()[rows]]
    own = pd.DataFrame({"id": ids, "truth": truth, "prediction": shown, "error": errors})
    frame = pd.concat([own, sample.features.iloc[sample.worst].reset_index(drop=True)], axis=1)
    return frame.set_axis(unique_names(list(frame.columns)), axis=1)


def worst_rows(run: RunFolder, most: int = WORST_ROWS) -> WorstRows:
    frame = worst_rows_frame(artifacts := RunArtifacts(run))[:most]
    objective, schema = artifacts.objective, artifacts.schema
    rows = [
        [row, cell_text(truth), *(format_number(one, "#.4g") for one in (prediction, error))]
        + [cell_text(value) for value in features]
        for row, truth, prediction, error, *features in frame.itertuples(index=False, name=None)
    ]
    prediction = "P(truth)" if objective.problem.has_classes else "prediction"
    if schema.classes and not objective.problem.has_classes:
        prediction = "predicted rank from 0"
    header = [schema.id or "row", "truth", prediction, objective.error_name, *schema.kinds]
    return WorstRows(header, rows, scoring_caveats(artifacts))


def explain_worst_row(run: RunFolder, rank: int) -> RowShares:
    """By the stack that held it out. `rank` counts from 0."""
    artifacts = RunArtifacts(run)
    check_width(len(artifacts.schema.kinds))
    held_out, objective = HeldOutStack(artifacts), artifacts.objective
    sample = held_out.sample
    place = sample.worst[rank]

    def predict(table: FeatureTable) -> Array:
        return objective.restore(held_out.predict(np.full(len(table), place), table))

    row = sample.features.iloc[[place]]
    [shares] = shapley_values(predict, row, make_background(sample.random_features))
    code = explained_class(objective, shares.prediction, held_out.stack_for(place).final.decision)
    shares = of_class(shares, code)
    caveats = list(held_out.caveats)
    scored = objective.restore(artifacts.oof(STACK)[sample.rows[[place]]])
    if not np.allclose(predict(FeatureTable.of(row)), scored, rtol=1e-4):
        caveats.append(_ANOTHER_PREDICTION)
    values = [cell_text(row[name].iloc[0]) for name in row]
    by_column = zip(row, values, shares.by_column.tolist(), strict=True)
    return RowShares(
        id=artifacts.ids()[sample.rows[place]].replace(ID_SEPARATOR, ","),
        predicted=predicted_name(artifacts, code),
        baseline=float(shares.baseline),
        shares=sorted(by_column, key=lambda each: -abs(each[2])),
        caveats=caveats,
    )
