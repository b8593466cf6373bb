"""What a predictor holds. These fields are stored in a predictor file."""

from dataclasses import dataclass, replace
from pathlib import Path

from stacklab.data.dataset import Schema, SubmissionFormat
from stacklab.data.join.reading import with_newer_table
from stacklab.data.submission.order import SampleOrder
from stacklab.engine.conformal import ConformalIntervals
from stacklab.events import Result
from stacklab.metrics.objective import Objective
from stacklab.predictor.messages import without_training_flags
from stacklab.predictor.pipeline import StackPipeline
from stacklab.predictor.training import TrainingSummary
from stacklab.recipe import Answers


@dataclass(frozen=True, repr=False, eq=False)
class TrainedStack:
    """It holds no path of the machine that trained it."""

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
    def schema(self) -> Schema:
        return self.pipeline.schema

    @without_training_flags()
    def with_side_table(self, newer: Path, notes: list[str]) -> "TrainedStack":
        pipeline, derived = self.pipeline, self.pipeline.derived
        sides = with_newer_table(derived.side_tables, newer, pipeline.read_options, notes)
        derived = replace(derived, side_tables=sides)
        return replace(self, pipeline=replace(pipeline, derived=derived))
