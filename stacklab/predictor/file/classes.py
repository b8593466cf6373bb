"""The classes that a predictor file may hold, by their names in the format.

A class may move or be renamed here. Its name in the format and its fields may not change without
a new version: see docs/predictor-file.md. None of them may import, open or call
anything by a name that it finds in its fields.
"""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from stacklab import events
from stacklab.core import Array
from stacklab.core.extra_means import ExtraMeans
from stacklab.core.targets import ProblemType
from stacklab.data import dataset
from stacklab.data.derived import DerivedColumns
from stacklab.data.join import plan
from stacklab.data.join.side_table import SideTable
from stacklab.data.submission.order import SampleOrder
from stacklab.engine import conformal
from stacklab.engine.ensemble import combiners, weights
from stacklab.engine.ensemble.evaluation import FittedEnsemble
from stacklab.engine.stack import FittedStack
from stacklab.lab.saved_model import ModelOnColumns
from stacklab.metrics.builtin import Metric
from stacklab.metrics.objective import Objective
from stacklab.models import fitted
from stacklab.models.learners import arrays, estimator
from stacklab.models.learners.boosting import NormalisedPredictor
from stacklab.models.learners.catboost import CatBoostPredictor
from stacklab.models.learners.gam import GAMPredictor
from stacklab.models.learners.kernel import KernelPredictor
from stacklab.models.learners.lightgbm import LGBMPredictor
from stacklab.models.learners.local_kernel import LocalKernelPredictor
from stacklab.models.learners.xgboost import XGBoostPredictor
from stacklab.models.parameters.objectives import BoosterObjective
from stacklab.models.preprocess import blocks, features, ngrams, target_scale, text
from stacklab.models.preprocess.encoder import Encoder
from stacklab.models.preprocess.extra_means import ExtraMean
from stacklab.models.preprocess.impute import GroupImputer
from stacklab.models.preprocess.preprocessor import Preprocessor
from stacklab.predictor.pipeline import StackPipeline
from stacklab.predictor.trained import TrainedStack
from stacklab.predictor.training import TrainingSummary
from stacklab.recipe import Recipe


@dataclass(frozen=True)
class Contents:
    """The root of a file."""

    predictor: TrainedStack
    check_rows: dict[str, Array]  # made up, by column
    check_predictions: Array | None  # None if the stack does not predict them, or not repeatably


CLASSES: dict[str, type] = {
    "contents": Contents,
    "predictor": TrainedStack,
    "pipeline": StackPipeline,
    "schema": dataset.Schema,
    "parse-options": dataset.ParseOptions,
    "read-options": Recipe,
    "derived-columns": DerivedColumns,
    "side-table": SideTable,
    "join-plan": plan.JoinPlan,
    "column-pair": plan.ColumnPair,
    "added-column": plan.AddedColumn,
    "submission-format": dataset.SubmissionFormat,
    "sample-order": SampleOrder,
    "training-summary": TrainingSummary,
    "scoring-columns": dataset.ScoringColumns,
    "conformal-intervals": conformal.ConformalIntervals,
    "step-function": conformal.StepFunction,
    "objective": Objective,
    "metric": Metric,
    "problem": ProblemType,
    "result": events.Result,
    "model-result": events.ModelResult,
    "stack-result": events.StackResult,
    "fit-counts": events.FitCounts,
    "score": events.Score,
    # Combining
    "stack": FittedStack,
    "ensemble": FittedEnsemble,
    "weighted-average": weights.WeightedAverage,
    "softmax-blend": weights.SoftmaxBlend,
    "rank-average": combiners.RankAverage,
    "vote": combiners.Vote,
    "meta-learner": combiners.FittedMetaLearner,
    # Models
    "model-on-columns": ModelOnColumns,
    "model": fitted.FittedModel,
    "log-link": fitted.LogLink,
    "log-target": target_scale.LogTarget,
    "rescaling": target_scale.Rescaling,
    "constant": estimator.ConstantPredictor,
    "rescaled": estimator.RescaledPredictor,
    "normalised": NormalisedPredictor,
    "booster-objective": BoosterObjective,
    "lightgbm": LGBMPredictor,
    "xgboost": XGBoostPredictor,
    "catboost": CatBoostPredictor,
    "gam": GAMPredictor,
    "kernel": KernelPredictor,
    "local-kernel": LocalKernelPredictor,
    "array-model": arrays.ArrayPredictor,
    "network": arrays.Network,
    "mean-network": arrays.MeanNetwork,
    "forest": arrays.Forest,
    # From columns to a model's matrix
    "preprocessor": Preprocessor,
    "group-imputer": GroupImputer,
    "encoder": Encoder,
    "centred": blocks.Centred,
    "standardised": blocks.Standardised,
    "linear-spline": blocks.LinearSpline,
    "one-hot": blocks.OneHot,
    "codes": blocks.Codes,
    "all-codes": blocks.AllCodes,
    "is-missing": blocks.IsMissing,
    "number-column": features.NumberColumn,
    "date-part": features.DatePart,
    "text-length": features.TextLength,
    "word-presence": features.WordPresence,
    "vocabulary": arrays.Vocabulary,
    "n-grams": ngrams.NGrams,
    "tf-idf": ngrams.TfIdf,
    "text-reduction": text.Reduction,
    "text-number": text.TextNumber,
    "arithmetic": features.Arithmetic,
    "exact-value": features.ExactValue,
    "digit": features.Digit,
    "category-column": features.CategoryColumn,
    "binned": features.Binned,
    "category": features.Category,
    "cross": features.Cross,
    "category-statistic": features.CategoryStatistic,
    "extra-means": ExtraMeans,
    "extra-mean": ExtraMean,
}
OPERATIONS = {each.__name__: each for each in (np.add, np.subtract, np.multiply, np.divide)}
_READ_OPTIONS = ["sep", "encoding", "decimal", "date_order", "header_row", "sheet"]


def stored_fields(kind: type[Any]) -> list[str]:
    if kind is Recipe:  # its other keys are about training, and name paths
        return _READ_OPTIONS
    if issubclass(kind, events.Record):
        return list(kind.model_fields)
    return [field.name for field in fields(kind) if field.init]
