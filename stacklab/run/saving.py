"""Keeping members and runs in the lab, so that they can be stacked and can predict later."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from stacklab import files
from stacklab.core import Array
from stacklab.data.dataset import Dataset, Schema
from stacklab.engine.cache_keys import digest, versions
from stacklab.engine.ensemble.combiners import MetaLearner
from stacklab.engine.ensemble.evaluation import StackFit
from stacklab.engine.members import Member, ModelState
from stacklab.lab.artifacts import Manifest, RunArtifacts, save_artifacts, save_nested
from stacklab.lab.model_check import save_check_rows
from stacklab.lab.row_sample import save_sample, take_sample
from stacklab.lab.runs import RunFolder
from stacklab.lab.side_tables import save_side_table
from stacklab.lab.store import MemberRecord, Store, narrowed
from stacklab.lab.training_profile import save_profile
from stacklab.recipe import Model
from stacklab.run.preflight import input_files
from stacklab.run.prepare import PreparedRun
from stacklab.run.replay import replay_recipe


def save_member(member: Member, state: ModelState, prepared: PreparedRun, store: Store) -> Member:
    """Returns the member with its name in the lab, by which --from-lab finds those that fit."""
    data, in_first_layer = prepared.data, member.layer == 1
    extra = data.extra_features
    record = MemberRecord(
        name=member.name,
        seconds=member.seconds,
        fits=tuple(key for _, key in sorted(state.keys.items())),
        models=tuple(state.keys[i] for i in state.predicting_fits(prepared.stack_spec.refit)),
        reads=_schema_of(state.spec.model, data.schema) if in_first_layer else None,
        tested_on=prepared.test_hashes if in_first_layer else {},
        versions=versions(state.spec),
        sources=state.spec.sources,
        code=prepared.recipe.code,
        extra_rows=max(len(data.target) - len(data.ids), extra.rows if extra else 0),
        seeds=state.spec.seeds,
        apart_by=hash_groups(data),
        made=prepared.made_hashes if in_first_layer else {},
    )
    can_join_later = in_first_layer and prepared.recipe.mode != "naive"
    prefix = prepared.folds_key if can_join_later else "inner"
    key, oof = member.key, member.oof[: len(data.ids)]
    # A model that draws at random predicts differently once its fits were trained again.
    if not store.save_member(f"{prefix}-{key}", record, oof, member.test):
        key = digest(key, oof, member.test)
        store.save_member(f"{prefix}-{key}", record, oof, member.test)
    return replace(member, key=key, stored_as=f"{prefix}-{key}")


def save_run(
    run: RunFolder,
    prepared: PreparedRun,
    models: Sequence[ModelState],
    layers: Sequence[Sequence[Member]],
    stack_fit: StackFit,
    test: Array | None,
) -> RunArtifacts:
    data, combined = prepared.data, prepared.stack_spec.combined(layers)
    meta_learner = prepared.combiner.spec if isinstance(prepared.combiner, MetaLearner) else None
    store = Store(run.lab, run)
    manifest = Manifest(
        reads=data.schema,
        layout=data.submission_format,
        metric=data.metric.name,
        table=prepared.first_layer.key,
        layers=[{member.name: member.stored_as for member in layer} for layer in layers],
        inputs=input_files(prepared.recipe),
        combined=[member.label for member in combined],
        has_profile=True,
        versions=versions(meta_learner),
        sources=meta_learner.sources if meta_learner else {},
        side_tables=tuple(save_side_table(store, side) for side in data.side_tables),
        function=data.function,
        function_rows=store.save_rows(data.function_rows) if data.function else "",
        columns=prepared.column_hashes,
        definitions=prepared.definitions,
    )
    files.write(run.repeat, replay_recipe(prepared, models, layers).to_toml())
    save_nested(run, prepared.evaluator, combined)
    sample = take_sample(data, prepared.evaluator, prepared.folds.layers, stack_fit.oof)
    save_sample(run, sample, stack_fit.by_split)
    save_artifacts(run, manifest, data, prepared.evaluator, stack_fit, test)
    artifacts = RunArtifacts(run, is_finishing=True)
    save_check_rows(artifacts, data)
    save_profile(artifacts, data, prepared.first_layer.data.features)
    return artifacts


def hash_groups(data: Dataset) -> str:
    """Of the training rows' groups, if there are any, however they are numbered."""
    return "" if data.groups is None else digest(pd.factorize(data.groups[: len(data.ids)])[0])


def _schema_of(model: Model, schema: Schema) -> Schema:
    return schema if model.reads is None else narrowed(schema, model.reads)
