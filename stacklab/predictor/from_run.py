"""The predictor of a finished run. Its models stay in the lab until they are needed."""

import numpy as np

from stacklab.core import Array
from stacklab.data.dataset import ScoringColumns
from stacklab.data.derived import DerivedColumns
from stacklab.data.join.side_table import added_names
from stacklab.data.submission.order import SampleOrder
from stacklab.engine.conformal import calibrate
from stacklab.engine.stack import FittedStack
from stacklab.errors import InputError
from stacklab.events import Result
from stacklab.lab.artifacts import STACK, RunArtifacts
from stacklab.lab.model_check import load_checked_model
from stacklab.lab.row_sample import load_sample
from stacklab.lab.saved_function import load_function
from stacklab.lab.saved_model import SavedModel
from stacklab.lab.side_tables import load_side_tables
from stacklab.lab.submission import digits_of, submission_format
from stacklab.lab.training_profile import TrainingProfile, load_profile
from stacklab.predictor.pipeline import StackPipeline
from stacklab.predictor.shapley import make_background
from stacklab.predictor.trained import TrainedStack
from stacklab.predictor.training import TrainingSummary, hash_ids, hash_target


def predictor_of_run(artifacts: RunArtifacts, notes: list[str]) -> TrainedStack:
    saved = saved_model_of(artifacts, notes)
    return predictor_of_stack(saved, saved.stack(), artifacts.oof(STACK), artifacts.result)


def saved_model_of(artifacts: RunArtifacts, notes: list[str]) -> SavedModel:
    if outside := [label for label, record in artifacts.records[0].items() if not record.models]:
        raise InputError(
            f"The run {artifacts.run.id} cannot predict new rows: {', '.join(outside[:3])} came "
            "from --oof, so the lab has the predictions but not the model."
        )
    return load_checked_model(artifacts, notes)


def predictor_of_stack(
    saved: SavedModel, stack: FittedStack, oof: Array, result: Result
) -> TrainedStack:
    """For any stack of the run's members, given its cross-fitted predictions and its scores."""
    artifacts = saved.artifacts
    schema, stored = artifacts.schema, load_profile(artifacts)
    schemas = {name: saved.schema_of(record) for name, record in artifacts.records[0].items()}
    others = {n: s for n, s in schemas.items() if s is not schema and n in stack.needed}
    intervals, sample_order = None, None
    if schema.task == "regression" and artifacts.recipe.mode != "naive":
        intervals = calibrate(artifacts.targets[stored.rows], oof[stored.rows], stored.binned)
    if artifacts.has_test:
        sample_order = SampleOrder.of(artifacts.ids("test_ids")[artifacts.arrays["order"]])
    sides = load_side_tables(artifacts)
    derived = DerivedColumns(sides, load_function(artifacts, stack.needed, added_names(sides)))
    return TrainedStack(
        pipeline=StackPipeline(schema, stack, others, artifacts.recipe, derived),
        objective=artifacts.objective,
        submission_format=submission_format(artifacts),
        result=_without_paths(result),
        answers=artifacts.recipe.answers,
        digits=digits_of(artifacts),
        sample_order=sample_order,
        training=_training_summary(artifacts, stored.profile),
        intervals=intervals,
    )


def _training_summary(artifacts: RunArtifacts, profile: TrainingProfile) -> TrainingSummary:
    ids, sample = artifacts.ids(), load_sample(artifacts.run)
    return TrainingSummary(
        label_type=profile.label_type,
        ranges=profile.ranges,
        scoring_columns=ScoringColumns.of(artifacts.recipe),
        id_hashes=hash_ids(ids if profile.has_ids else np.array([])),
        target_hash=hash_target(artifacts.targets.target[: len(ids)]),
        background=make_background(sample.random_features) if sample else None,
    )


def _without_paths(result: Result) -> Result:
    """Notes and the reasons of failures may quote paths, and cells of the training file."""
    models = [model.model_copy(update={"reason": None}) for model in result.models]
    return result.model_copy(update={"submission": None, "notes": [], "models": models})
