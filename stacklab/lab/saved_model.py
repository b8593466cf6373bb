"""A finished run's fitted models, loaded from the lab as they are needed."""

import pickle
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from stacklab.compat import allow_old_pickles
from stacklab.core import Array
from stacklab.data.dataset import Schema
from stacklab.engine.cache_keys import installed
from stacklab.engine.ensemble.evaluation import FittedEnsemble
from stacklab.engine.stack import FittedStack, Models
from stacklab.errors import InputError
from stacklab.lab.artifacts import RunArtifacts
from stacklab.lab.store import MemberRecord, narrowed
from stacklab.models.fitted import FittedModel

# Which of a member's fits predict, given its layer and its record.
FitKeys = Callable[[int, MemberRecord], Sequence[str]]


@dataclass(frozen=True)
class ModelOnColumns:
    """A first-layer model. The table may have columns that the run which trained it lacked."""

    model: FittedModel
    columns: tuple[str, ...]

    def __call__(self, table: Any) -> Array:
        return self.model(table.select(self.columns))


@dataclass(frozen=True, eq=False)
class LabModel:
    """A fit that stays in the lab until it is needed."""

    saved: "SavedModel"
    record: MemberRecord
    key: str

    def load(self) -> FittedModel | ModelOnColumns:
        model, reads = self.saved.fitted_model(self.key), self.record.reads
        return ModelOnColumns(model, tuple(reads.kinds)) if reads else model

    def __call__(self, table: Any) -> Array:
        return self.load()(table)


class SavedModel:
    """`model_check.load_checked_model` gives one that is known to predict as it did."""

    def __init__(
        self, artifacts: RunArtifacts, *, keep_loaded: bool = True, also_needed: Iterable[str] = ()
    ) -> None:
        """`also_needed` are members that will predict whatever their weight in the run."""
        self.artifacts, self.keep_loaded = artifacts, keep_loaded
        self.also_needed = set(also_needed)
        records = [record for layer in artifacts.records for record in layer.values()]
        versions = [artifacts.manifest.versions, *(record.versions for record in records)]
        self.pythons = {each.get("python") for each in versions}
        self.final: FittedEnsemble = self.unpickle(artifacts.file("combiner.pkl"))
        self.loaded: dict[str, FittedModel] = {}

    def stack(self, fits: FitKeys = lambda _, record: record.models) -> FittedStack:
        artifacts, layers = self.artifacts, []
        for number, records in enumerate(artifacts.records, 1):
            members = zip(artifacts.manifest.layers[number - 1], records.values(), strict=True)
            layers.append({name: self._models(r, fits(number, r)) for name, r in members})
        combines_all = len(artifacts.combined) > len(layers[-1])
        return FittedStack(layers, self.final, artifacts.recipe.passthrough, combines_all)

    def schema_of(self, record: MemberRecord) -> Schema:
        """How to read new rows for a first-layer member, which an earlier run may have trained.

        Its columns and categories are its own. Ids, dates and units are spelled this run's way.
        """
        ours, theirs = self.artifacts.schema, record.reads or self.artifacts.schema
        options = {}
        for name, kind in theirs.kinds.items():
            source = ours if ours.kinds.get(name) == kind != "category" else theirs
            ticks = theirs.options_for(name).ticks  # durations reach it in its own unit
            options[name] = source.options_for(name).model_copy(update={"ticks": ticks})
        keys = ("target", "id", "joint_id", "first_row", "sep", "decimal")
        shared = {key: getattr(ours, key) for key in keys}
        schema = narrowed(theirs.model_copy(update=shared | {"readings": options}), theirs.kinds)
        return ours if schema == narrowed(ours, theirs.kinds) else schema

    def fitted_model(self, key: str) -> FittedModel:
        if key in self.loaded:
            return self.loaded[key]
        if (content := self.artifacts.store.model(key)) is None:
            run = self.artifacts.run
            raise InputError(
                f"The fitted models of {run.id} were cleaned away or are damaged. "
                f"To train them again: stacklab --batch --config {run.repeat}"
            )
        model: FittedModel = self.unpickle(content)
        if self.keep_loaded:
            self.loaded[key] = model
        return model

    def _models(self, record: MemberRecord, keys: Sequence[str]) -> Models:
        by_key = {key: LabModel(self, record, key) for key in keys}
        return [by_key[key] for key in keys]

    def unpickle(self, content: bytes) -> Any:
        # Byte code of another Python does not fail: it crashes the process.
        if self.pythons - {None, installed("python")} and b"_make_function" in content:
            raise pickle.UnpicklingError("another version of Python compiled a function in them")
        allow_old_pickles()
        with warnings.catch_warnings(action="ignore"):  # about versions, which are checked
            return pickle.loads(content)
