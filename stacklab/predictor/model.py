"""What `stacklab.load` returns."""

from dataclasses import dataclass

from stacklab.data.dataset import SubmissionFormat
from stacklab.events import Result
from stacklab.metrics.objective import Objective
from stacklab.predictor.pipeline import StackPipeline


@dataclass(frozen=True)
class StackPredictor:
    """A trained stack. It holds no training rows, and no path of the machine that trained it."""

    pipeline: StackPipeline
    objective: Objective
    submission_format: SubmissionFormat
    result: Result  # of its run
