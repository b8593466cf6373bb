"""What a finished run keeps, so that it can be restacked, exported and plotted without its data."""

import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import cloudpickle
import numpy as np

from stacklab import files
from stacklab.data.dataset import Dataset, Layout, Schema
from stacklab.engine.goal import Goal
from stacklab.engine.judge import Judge, Stacked
from stacklab.engine.scorers import metric_named
from stacklab.errors import InputError, unknown
from stacklab.events import Record, label
from stacklab.lab import entries
from stacklab.lab.runs import Run
from stacklab.lab.store import Store
from stacklab.models.imports import search_in
from stacklab.models.rows import Array, Rows, Split

STACK = "stack"


class Manifest(Record):
    reads: Schema
    layout: Layout | None
    metric: str
    table: str  # the key of the data that it read
    layers: list[dict[str, str]]  # the members that finished: their keys by their names
    inputs: list[Path]  # the files that it read
    versions: dict[str, str]
    sources: dict[str, str]  # as for a member, of the combiner


def keep(
    run: Run, manifest: Manifest, data: Dataset, judge: Judge, stacked: Stacked, test: Array | None
) -> None:
    files.write(run.folder / "combiner.pkl", cloudpickle.dumps(stacked.final))
    rows, sides = judge.rows, np.zeros((len(judge.splits), len(judge.rows)), np.uint8)
    for side, split in zip(sides, judge.splits, strict=True):
        side[split.train] |= 1
        side[split.held] |= 2
    entries.save(
        run.folder / "archive.npz",
        manifest,
        target=rows.target,
        weights=rows.weights,
        groups=rows.groups,
        times=rows.times,
        sides=sides,
        ids=_packed(data.ids),
        test_ids=None if data.test_ids is None else _packed(data.test_ids),
        order=data.order,
        oof=stacked.oof,
        answers=stacked.answers,
        test=test,
        decision=stacked.final.decision,
    )


class Archive:
    def __init__(self, run: Run) -> None:
        if (result := run.result()) is None:
            raise InputError(f"The run {run.id} has not finished, so it has no results.")
        try:
            self.manifest, self.arrays = entries.load(run.folder / "archive.npz", Manifest)
        except (FileNotFoundError, entries.Damaged):
            raise InputError(f"The results of {run.id} are damaged. Run it again.") from None
        self.run, self.result, self.recipe, self.store = run, result, run.recipe(), Store(run.lab)
        self.schema = self.manifest.reads
        self.layers = [
            {label(name, layer): key for name, key in members.items()}
            for layer, members in enumerate(self.manifest.layers, 1)
        ]
        search_in(self.recipe.code)

    @cached_property
    def goal(self) -> Goal:
        task = self.schema.task
        return Goal(task, len(self.schema.classes), metric_named(self.manifest.metric, task))

    @property
    def rows(self) -> Rows:
        others = (self.arrays.get(name) for name in ("weights", "groups", "times"))
        return Rows(self.arrays["target"], *others)

    @cached_property
    def judge(self) -> Judge:
        sides = self.arrays["sides"]
        splits = [Split(np.flatnonzero(side & 1), np.flatnonzero(side & 2)) for side in sides]
        return Judge(self.goal, self.rows, splits)

    @property
    def scored(self) -> Array:
        return self.judge.scored

    @property
    def labels(self) -> list[str]:
        return [name for layer in self.layers for name in layer]

    def ids(self, side: str = "ids") -> Array:
        """Of the training rows, or with "test_ids" of the test rows."""
        return np.array(json.loads(self.arrays[side].tobytes()), object)

    def key(self, name: str) -> str:
        for layer in self.layers:
            if name in layer:
                return layer[name]
        raise unknown("finished model", name, self.labels)

    def oof(self, name: str) -> Array:
        """Of a member by its label, or of the stack: over all rows, and NaN where there is none."""
        if name == STACK:
            return self.arrays["oof"]
        return padded(self.store.member(self.key(name), "oof")[1]["oof"], len(self.rows))

    def test(self, name: str) -> Array:
        if "test" not in self.arrays:
            raise InputError(f"The run {self.run.id} had no test file, so it has no submission.")
        if name == STACK:
            return self.arrays["test"]
        return self.store.member(self.key(name), "test")[1]["test"]

    def answers(self) -> Array:
        """The stack's cross-fitted answers on the scored rows."""
        return self.arrays["answers"]


def padded(oof: Array, rows: int) -> Array:
    """Members are stored without the extra rows, which nothing predicts."""
    if len(oof) == rows:
        return oof
    return np.concatenate([oof, np.full((rows - len(oof), *oof.shape[1:]), np.nan, oof.dtype)])


def _packed(ids: Array | Sequence[str]) -> Array:
    return np.frombuffer(json.dumps([str(one) for one in ids]).encode(), np.uint8)
