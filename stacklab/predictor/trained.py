"""What a predictor holds. These fields are stored in a predictor file."""

from dataclasses import dataclass

from stacklab.data.dataset import Schema, SubmissionFormat
from stacklab.data.submission.order import SampleOrder
from stacklab.engine.conformal import ConformalIntervals
from stacklab.events import Result
from stacklab.metrics.objective import Objective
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
