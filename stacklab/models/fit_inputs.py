"""Turning a model's training rows into what its learner reads."""

from dataclasses import replace
from typing import Any

import numpy as np

from stacklab.core import Array, fit_resources
from stacklab.core.caller_table import as_given
from stacklab.core.feature_table import FeatureTable
from stacklab.core.targets import ProblemType, Targets
from stacklab.models.catalogue import CATALOGUE
from stacklab.models.fitted import CHUNK_CELLS, FittedModel, LogLink
from stacklab.models.learners.base import FitInputs
from stacklab.models.learners.estimator import ConstantPredictor
from stacklab.models.parameters.aliases import without
from stacklab.models.parameters.constraints import for_matrix
from stacklab.models.preprocess.blocks import sources_of
from stacklab.models.preprocess.encoder import ENCODING_PARAMS, Encoding
from stacklab.models.preprocess.preprocessor import Preprocessor, fit_preprocessor
from stacklab.models.preprocess.target_scale import LogTarget, Rescaling
from stacklab.models.shared_work import shared
from stacklab.models.spec import ModelSpec


def prepare_fit(
    spec: ModelSpec, problem: ProblemType, features: Any, targets: Targets, validation: Any
) -> tuple[FitInputs, FittedModel]:
    """The learner's inputs, and a fitted model that lacks only its predictor.

    `validation` holds the features of the rows that early stopping reads, or is None.
    """
    params = {name: _from_toml(value) for name, value in spec.model.params.items()}
    model = FittedModel(ConstantPredictor(np.zeros(problem.shape)), problem)
    if spec.given:
        matrix = as_given(features)
        return FitInputs(matrix, targets, problem, params, spec.seed, [], spec.labels), model
    if problem.task == "regression":
        if spec.model.log_target:
            model = replace(model, logged=LogTarget.of(targets.target))
        model = replace(model, rescaling=_rescaling(spec, model.transform_targets(targets).target))
    table, targets = FeatureTable.of(features), model.transform_targets(targets)
    validation = None if validation is None else FeatureTable.of(validation)
    encoding, init_scores = spec.encoding(params), None
    if entry := spec.entry:
        params = {name: value for name, value in params.items() if name not in ENCODING_PARAMS}
        if entry.threads and entry.threads in spec.params and fit_resources.is_scheduled():
            params = without(params, {entry.threads: None}, entry.aliases)
            if spec.fixed_threads:
                params[entry.threads] = fit_resources.current().threads()  # --jobs may cap them
        if entry.start and params.pop("start", None):
            start, predicted = _fit_start(entry.start, spec, problem, table, targets)
            model = replace(model, start=start)
            if spec.objective and spec.objective.link == "log":
                model = replace(model, link=LogLink(floor=0.1 * float(targets.target.mean())))
            link = (model.link or problem).link
            init_scores = link(predicted), link(start(validation)) if validation else None
    preprocessor, matrix, validation = _matrices(
        spec, encoding, table, targets, problem, validation
    )
    params |= _constraints(spec, preprocessor)
    categorical = preprocessor.categorical
    inputs = FitInputs(matrix, targets, problem, params, spec.seed, categorical, spec.labels)
    inputs = replace(inputs, validation=validation, init_scores=init_scores)
    return inputs, replace(model, preparation=preprocessor)


def _matrices(
    spec: ModelSpec,
    encoding: Encoding,
    table: FeatureTable,
    targets: Targets,
    problem: ProblemType,
    validation: FeatureTable | None,
) -> tuple[Preprocessor, Any, Any]:
    """The preprocessor and both matrices. They are made without any validation row's target."""

    def compute() -> tuple[Preprocessor, Any, Any]:
        preprocessor, matrix = fit_preprocessor(spec, encoding, table, targets, problem)
        return preprocessor, matrix, preprocessor(validation) if validation else None

    if not fit_resources.current().shares_matrix:
        return compute()
    rows = table.rows, validation and validation.rows
    settings = spec.matrix_key, spec.seed, replace(encoding, embeddings=None), vars(problem)
    return shared((rows, targets, settings), compute)


def _rescaling(spec: ModelSpec, target: Array) -> Rescaling | None:
    if not spec.entry:  # a user's class may need a positive target, or have no intercept
        return Rescaling.of(target, margin=1)
    # This far above zero, a relative error acts as it would at the target's own level.
    rescaling = Rescaling.of(target, margin=100 if spec.has_relative_loss else None)
    if not spec.is_dart:
        return rescaling
    # dart shrinks the score that it starts from like any tree, so that score had better be 0.
    rescaling, mean = rescaling or Rescaling(0.0, 1.0), float(target.mean())
    if spec.objective and spec.objective.link == "log":
        return replace(rescaling, unit=mean - rescaling.level)
    return rescaling if spec.has_relative_loss else replace(rescaling, level=mean)


def _constraints(spec: ModelSpec, preprocessor: Preprocessor) -> dict[str, Any]:
    """The parameters that speak of the user's columns, translated to the matrix's."""
    if not spec.constraints or not preprocessor.kinds or not preprocessor.encoder:
        return {}
    sources = [source for block, _ in preprocessor.encoder.blocks for source in sources_of(block)]
    return {
        name: for_matrix(main, spec.model.params[name], preprocessor.kinds, sources)
        for name, main in spec.constraints.items()
    }


def _fit_start(
    name: str, spec: ModelSpec, problem: ProblemType, table: FeatureTable, targets: Targets
) -> tuple[FittedModel, Array]:
    """The model that `spec` starts from, and its predictions of its own training rows."""
    entry = CATALOGUE[name]
    encoding = Encoding(entry.encoding, entry.auto_features, embeddings=spec.embeddings)
    preprocessor, matrix = fit_preprocessor(spec, encoding, table, targets, problem)
    inputs = FitInputs(matrix, targets, problem, {}, spec.seed, preprocessor.categorical)
    *_, last = entry.learner().steps(inputs)
    chunks = np.array_split(matrix, matrix.size // CHUNK_CELLS + 1)
    predicted = np.concatenate([last.predictor(chunk) for chunk in chunks])
    return FittedModel(last.predictor, problem, preprocessor), predicted


def _from_toml(value: Any) -> Any:
    """TOML has no null, and no keys but text."""
    if isinstance(value, dict):
        return {int(key) if key.isdecimal() else key: item for key, item in value.items()}
    return None if isinstance(value, str) and value == "None" else value
