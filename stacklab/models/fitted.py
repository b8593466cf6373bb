"""A trained model, as it is stored. The names of its fields are part of that format."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from stacklab.core import Array
from stacklab.core.caller_table import as_given
from stacklab.core.feature_table import FeatureTable
from stacklab.core.fit_resources import thread_map
from stacklab.core.targets import ProblemType, Targets
from stacklab.models.learners.base import Predictor
from stacklab.models.preprocess.preprocessor import Preprocessor
from stacklab.models.preprocess.target_scale import LogTarget, Rescaling

CHUNK_CELLS = 2_000_000  # predicted at a time


@dataclass(frozen=True)
class LogLink:
    """The scale on which a booster with a log link adds to another model's predictions."""

    floor: float  # the other model may predict zero or less

    def link(self, predicted: Array) -> Array:
        return np.asarray(np.log(np.maximum(predicted, self.floor)))

    def unlink(self, scores: Array) -> Array:
        return np.asarray(np.exp(scores))


@dataclass(frozen=True)
class FittedModel:
    """A predictor with its preprocessing. Calling it predicts."""

    predictor: Predictor
    problem: ProblemType
    preparation: Preprocessor | None = None  # an estimator from Python code has none
    start: "FittedModel | None" = None  # the model to whose scores this one adds
    logged: LogTarget | None = None
    rescaling: Rescaling | None = None  # of the target, after its log
    link: LogLink | None = None  # the scale of the scores, where that is not the problem's
    shift: float = 0.0  # added last, where a model of the mean has to predict a quantile

    def __call__(self, features: Any) -> Array:
        if self.preparation is None:
            return self._shifted(self.predictor(as_given(features)))
        table = FeatureTable.of(features)
        size = max(CHUNK_CELLS // max(len(table.columns), 20), 1)
        predict = partial(self._predict, self.preparation)
        if self.preparation.transformer is not None:  # the user's code may not be safe in threads
            return np.concatenate(list(map(predict, table.chunks(size))))
        return np.concatenate(thread_map(predict, table.chunks(size)))

    def _predict(self, preprocessor: Preprocessor, table: FeatureTable) -> Array:
        predicted = self.predictor(preprocessor(table))
        if self.start:
            link = self.link or self.problem
            predicted = link.unlink(predicted + link.link(self.start(table)))
        return self._shifted(self.inverse_transform(predicted))

    def _shifted(self, predicted: Array) -> Array:
        return predicted + self.shift if self.shift else predicted

    def transform_targets(self, targets: Targets) -> Targets:
        """The targets as the predictor learns them."""
        target = self.logged.transform(targets.target) if self.logged else targets.target
        target = self.rescaling.transform(target) if self.rescaling else target
        return replace(targets, target=target)

    def inverse_transform(self, predicted: Array) -> Array:
        """The predictor's output, on the target's own scale."""
        predicted = self.rescaling.inverse_transform(predicted) if self.rescaling else predicted
        return self.logged.inverse_transform(predicted) if self.logged else predicted
