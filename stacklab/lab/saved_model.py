"""A finished run's fitted models, and the forward pass through them."""

import pickle
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from stacklab.compat import allow_old_pickles
from stacklab.core import Array
from stacklab.core.feature_table import FeatureTable
from stacklab.data.dataset import Schema
from stacklab.engine.cache_keys import installed
from stacklab.engine.ensemble.evaluation import FittedEnsemble
from stacklab.engine.meta_features import MetaFeatures, average
from stacklab.errors import InputError
from stacklab.lab.artifacts import RunArtifacts
from stacklab.lab.store import MemberRecord, narrowed
from stacklab.models.fitted import FittedModel


class SavedModel:
    """Each model is unpickled when it is first needed. `lab.checking` tells if it still works."""

    def __init__(self, artifacts: RunArtifacts) -> None:
        self.artifacts, self.run = artifacts, artifacts.run
        self.records = artifacts.records
        versions = [record.versions for layer in self.records for record in layer.values()]
        versions.append(artifacts.manifest.versions)
        self.pythons = {each.get("python") for each in versions}
        self.final: FittedEnsemble = self._unpickled(artifacts.file("combiner.pkl"))
        self.loaded: dict[str, FittedModel] = {}

    def model(self, key: str) -> FittedModel:
        if key not in self.loaded:
            if (content := self.artifacts.store.model(key)) is None:
                raise InputError(
                    f"The fitted models of {self.run.id} were cleaned away or are damaged. "
                    f"To train them again: stacklab --batch --config {self.run.repeat}"
                )
            self.loaded[key] = self._unpickled(content)
        return self.loaded[key]

    def schema_of(self, record: MemberRecord) -> Schema:
        """How to read new rows for a first-layer member, which an earlier run may have trained.

        Its columns and categories are its own. Ids, dates and units are spelled this run's way.
        """
        own, theirs = self.artifacts.schema, record.reads or self.artifacts.schema
        readings = {}
        for name, kind in theirs.kinds.items():
            source = own if own.kinds.get(name) == kind != "category" else theirs
            ticks = theirs.options_for(name).ticks  # durations reach it in its own unit
            readings[name] = source.options_for(name).model_copy(update={"ticks": ticks})
        shared = {key: getattr(own, key) for key in ("target", "id", "first_row", "sep", "decimal")}
        schema = narrowed(theirs.model_copy(update=shared | {"readings": readings}), theirs.kinds)
        return own if schema == narrowed(own, theirs.kinds) else schema

    def first_layer(self, record: MemberRecord, table: FeatureTable) -> Array:
        """A member's predictions, of rows that were read by `schema_of` it."""
        table = table.select(record.reads.kinds) if record.reads else table
        each = {key: self.model(key)(table) for key in set(record.models)}
        return average([each[key] for key in record.models])

    def predicted(
        self,
        first: Callable[[str, MemberRecord], Array],
        features: FeatureTable,
        keys: Callable[[MemberRecord], Sequence[str]] = lambda record: record.models,
        passed_on: Callable[[str, Array], Array] = lambda _, predicted: predicted,
    ) -> Array:
        """Pass up the layers. `first` gives a first-layer member's predictions.

        `passed_on` sees each member's label and predictions, and gives what the next step reads.
        """
        passed = features if self.artifacts.recipe.passthrough else None
        combined, shares = self.artifacts.combined, self.final.blend.shares
        weights = {} if shares is None else dict(zip(combined, shares, strict=True))
        unread = np.zeros((len(features), *self.artifacts.objective.problem.shape))
        found: dict[str, Array] = {}
        table = None
        for layer, records in enumerate(self.records):
            for label, record in records.items():
                if records is self.records[-1] and weights.get(label) == 0:
                    found[label] = unread
                elif layer:
                    each = [self.model(key)(table) for key in keys(record)]
                    found[label] = passed_on(label, average(each))
                else:
                    found[label] = passed_on(label, first(label, record))
            if records is not self.records[-1]:
                table = MetaFeatures([found[label] for label in records], passed).table()
        return self.final.blend(MetaFeatures([found[label] for label in combined], passed))

    def _unpickled(self, content: bytes) -> Any:
        # Byte code of another Python does not fail: it crashes the process.
        if self.pythons - {None, installed("python")} and b"_make_function" in content:
            raise pickle.UnpicklingError("another version of Python compiled a function in them")
        allow_old_pickles()
        with warnings.catch_warnings(action="ignore"):  # about versions, which are checked
            return pickle.loads(content)
