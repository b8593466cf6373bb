"""From a run's predictions to a submission. A run, `export` and `predict` all come here."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from stacklab.core import Array
from stacklab.data.dataset import Schema, SubmissionFormat
from stacklab.data.submission import write
from stacklab.lab.artifacts import RunArtifacts
from stacklab.metrics.builtin import Metric


@dataclass(frozen=True)
class Submission:
    schema: Schema
    format: SubmissionFormat
    metric: Metric
    ids: Array
    answers: Array

    def to_csv(self) -> bytes:
        """Raises RunError if a check fails."""
        return write.render_submission(*vars(self).values())

    def passed_checks(self) -> list[str]:
        return write.check_submission(*vars(self).values())


def assemble_submission(
    artifacts: RunArtifacts, predicted: Array, decision: Array | None, ids: Array | None = None
) -> Submission:
    """The predictions are of the run's test rows, or else of new rows with these `ids`."""
    schema, objective = artifacts.schema, artifacts.objective
    if ids is None:
        ids, order = artifacts.ids("test_ids"), artifacts.arrays["order"]
    else:
        order = _row_order(artifacts, ids)
    answers = write.final_answers(objective, predicted[order], decision, artifacts.targets.target)
    layout = artifacts.manifest.layout or write.default_submission_format(schema, objective.metric)
    return Submission(schema, layout, objective.metric, ids[order], answers)


def _row_order(artifacts: RunArtifacts, ids: Array) -> Array:
    """The test file's own rows are listed in the sample's order, and others as they come."""
    if artifacts.has_test and len(ids) == len(order := artifacts.arrays["order"]):
        index, wanted = pd.Index(ids, dtype=object), artifacts.ids("test_ids")[order]
        if index.is_unique and (found := index.get_indexer(wanted)).min() >= 0:
            return np.asarray(found)
    return np.arange(len(ids))
