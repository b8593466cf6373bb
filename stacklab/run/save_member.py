"""Keeping a finished model in the lab, so that later runs can stack it and predict with it."""

from dataclasses import replace
from itertools import chain

import pandas as pd

from stacklab.data.dataset import Dataset, Schema
from stacklab.engine.cache_keys import digest, versions
from stacklab.engine.members import Member, ModelState, shipped_fits
from stacklab.lab.store import MemberRecord, Store, narrowed
from stacklab.recipe import Model
from stacklab.run.prepare import PreparedRun


def save_member(member: Member, state: ModelState, prepared: PreparedRun, store: Store) -> Member:
    """The member under its key in the lab, which starts with the basis that it can join."""
    keys, first = [state.keys[index] for index in range(state.size)], member.layer == 1
    data = prepared.data
    record = MemberRecord(
        name=member.name,
        seconds=member.seconds,
        fits=tuple(keys),
        models=tuple(
            shipped_fits([keys[p] for p in state.own_places()], state.spec, prepared.refit)
        ),
        reads=_reads(state.spec.model, data.schema) if first else None,
        tested_on=prepared.test_columns if first else {},
        versions=versions(state.spec),
        sources=state.spec.sources,
        code=prepared.recipe.code,
        extra_rows=len(data.target) - len(data.ids),
        apart_by=apart_by(data),
    )
    shelf = prepared.basis if first and prepared.recipe.mode != "naive" else "inner"
    key, oof = f"{shelf}-{member.key}", member.oof[: len(data.ids)]
    # A model that draws at random predicts differently once its fits were trained again.
    if not store.save_member(key, record, oof, member.test):
        key = f"{shelf}-{digest(member.key, oof, member.test)}"
        store.save_member(key, record, oof, member.test)
    return replace(member, key=key)


def apart_by(data: Dataset) -> str:
    """A hash of the training rows' groups, if there are any, however they are numbered."""
    return "" if data.groups is None else digest(pd.factorize(data.groups[: len(data.ids)])[0])


def _reads(model: Model, schema: Schema) -> Schema:
    if model.columns is None:
        return schema
    return narrowed(schema, {*model.columns, *model.fill, *chain(*model.fill.values())})
