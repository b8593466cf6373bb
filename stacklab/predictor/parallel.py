"""Predicting many rows on all cores, with the members that are known to be thread-safe."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from threading import Lock
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from stacklab.core import Array
from stacklab.core.feature_table import FeatureTable
from stacklab.engine.executors.resources import cores
from stacklab.engine.stack import Models, mean_prediction
from stacklab.lab.saved_model import LabModel, ModelOnColumns
from stacklab.models.fitted import FittedModel
from stacklab.models.learners.arrays import ArrayPredictor
from stacklab.models.learners.boosting import NormalisedPredictor
from stacklab.models.learners.estimator import RescaledPredictor
from stacklab.models.learners.gam import GAMPredictor
from stacklab.models.learners.kernel import KernelPredictor
from stacklab.models.learners.lightgbm import LGBMPredictor
from stacklab.models.learners.mlp import MLPPredictor

_CHUNK_ROWS = 13_000  # fewer wait on Python's lock, and more overflow the processor's cache
_THREAD_SAFE = (ArrayPredictor, GAMPredictor, KernelPredictor, LGBMPredictor, MLPPredictor)
_ONE_BATCH = Lock()  # BLAS has one limit for the process, which each batch sets and puts back


def predict_in_threads(members: Mapping[str, Models], table: FeatureTable) -> dict[str, Array]:
    """Of the members for which that is safe and pays. One with a user's code is left out."""
    if len(table) <= _CHUNK_ROWS:
        return {}
    safe = {name: models for name, models in members.items() if all(map(_is_thread_safe, models))}

    def predict(chunk: FeatureTable) -> dict[str, Array]:
        return {name: mean_prediction(models, chunk) for name, models in safe.items()}

    with _ONE_BATCH, threadpool_limits(1, "blas"), ThreadPoolExecutor(cores()) as pool:
        chunks = list(pool.map(predict, table.chunks(_CHUNK_ROWS)))
    return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in safe}


def _is_thread_safe(model: Any) -> bool:
    match model:
        case LabModel():
            return _is_thread_safe(model.load())
        case ModelOnColumns(inner) | NormalisedPredictor(inner) | RescaledPredictor(inner):
            return _is_thread_safe(inner)
        case FittedModel(predictor, preparation=preparation) if preparation:
            return preparation.transformer is None and _is_thread_safe(predictor)
    return isinstance(model, _THREAD_SAFE)
