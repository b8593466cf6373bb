"""What a finished run keeps, so that it can be restacked, exported and plotted without its data."""

import json
import zlib
from collections.abc import Sequence
from functools import cached_property
from itertools import zip_longest
from pathlib import Path

import cloudpickle
import numpy as np

from stacklab import files
from stacklab.core import Array
from stacklab.core.targets import Split, Targets
from stacklab.data.dataset import Dataset, Schema, SubmissionFormat
from stacklab.data.features.record import FunctionRecord
from stacklab.data.join.plan import JoinPlan
from stacklab.engine.ensemble.evaluation import Evaluator, StackFit
from stacklab.engine.members import Member
from stacklab.errors import InputError, unknown
from stacklab.events import Record, Result, label
from stacklab.lab import npz
from stacklab.lab.runs import RunFolder
from stacklab.lab.saved_metric import SavedMetric
from stacklab.lab.store import MemberRecord, Store
from stacklab.metrics.lookup import metric_named
from stacklab.metrics.objective import Objective
from stacklab.recipe import Recipe
from stacklab.user_code.modules import add_to_path

STACK = "stack"
_TRAIN, _VALIDATION = 1, 2  # the bits that store which side of a split a row is on
_NESTED = "nested.npz"
_CHECKSUMMED = ("combiner.pkl", "recipe.toml", "repeat.toml")


class StoredSideTable(Record):
    plan: JoinPlan
    decimal: str | None
    keys: str  # this and `values` are keys of the store's rows
    values: str


class Manifest(Record):
    reads: Schema
    layout: SubmissionFormat | None
    metric: str
    table: str  # the key of the data that it read
    layers: list[dict[str, str]]  # the members that finished: their keys by their names
    inputs: list[Path]  # the files that it read
    versions: dict[str, str]
    sources: dict[str, str]  # as for a member, of the combiner
    own_metric: SavedMetric | None = None  # where the metric is the user's code
    checksums: dict[str, int] = {}  # noqa: RUF012 (by file name; release 0.1 kept none)
    uses: tuple[str, ...] = ()  # a copy of uses.txt
    combined: list[str] | None = None  # what the combiner reads; in release 0.1, the last layer
    has_profile: bool = False  # of its training table; release 0.1 kept none
    side_tables: tuple[StoredSideTable, ...] = ()  # of --join
    function: FunctionRecord | None = None  # of --features
    function_rows: str = ""  # the key of the rows that it saw
    columns: dict[str, tuple[str, str]] = {}  # noqa: RUF012 (hashes of training and test values)
    definitions: dict[str, str] | None = None  # a fingerprint for each name in the user's code


def save_artifacts(
    run: RunFolder,
    manifest: Manifest,
    data: Dataset,
    evaluator: Evaluator,
    stack_fit: StackFit,
    test: Array | None,
) -> None:
    """The recipe that repeats the run has to be written first."""
    files.write(run.folder / "combiner.pkl", cloudpickle.dumps(stack_fit.final))
    checksums = {name: zlib.crc32((run.folder / name).read_bytes()) for name in _CHECKSUMMED}
    uses = tuple(dict.fromkeys(run.uses.read_text().split()))
    manifest = manifest.model_copy(update={"checksums": checksums, "uses": uses})
    if ":" in manifest.metric:
        own_metric = SavedMetric.of(evaluator.objective.metric, evaluator.score(stack_fit.answers))
        manifest = manifest.model_copy(update={"own_metric": own_metric})
    targets = evaluator.targets
    sides = np.zeros((len(evaluator.splits), len(targets)), np.uint8)
    for side, split in zip(sides, evaluator.splits, strict=True):
        side[split.train] |= _TRAIN
        side[split.validation] |= _VALIDATION
    npz.save(
        run.folder / "archive.npz",
        manifest,
        target=targets.target,
        weights=targets.weights,
        groups=targets.groups,
        times=targets.times,
        cutoffs=targets.cutoffs,
        sides=sides,
        ids=_as_json_bytes(data.ids.to_numpy(object)),
        test_ids=None if data.test_ids is None else _as_json_bytes(data.test_ids),
        order=data.order,
        oof=stack_fit.oof,
        answers=stack_fit.answers,
        test=test,
        decision=stack_fit.final.decision,
    )


def save_nested(run: RunFolder, evaluator: Evaluator, members: Sequence[Member]) -> None:
    """What a model as combiner was scored on, so that it can be scored again without a member."""
    blocks = [split.block for split in evaluator.splits]
    if None not in blocks:
        nested = {member.stored_as: member.nested for member in members}
        npz.save(run.folder / _NESTED, Record(), blocks=np.array(blocks), **nested)


class RunArtifacts:
    def __init__(self, run: RunFolder, *, is_finishing: bool = False) -> None:
        """A run that is finishing has everything but its `result`."""
        self.run, self.store = run, Store(run.lab)
        if not is_finishing:
            self.result = read_result(run)
        try:
            self.manifest, self.arrays = npz.load(run.folder / "archive.npz", Manifest)
        except (FileNotFoundError, npz.Damaged):
            raise self.damaged("archive.npz") from None
        self.file("recipe.toml")
        self.recipe, self.schema = run.recipe(), self.manifest.reads
        self.layers = [
            {label(name, layer): key for name, key in members.items()}
            for layer, members in enumerate(self.manifest.layers, 1)
        ]
        self.combined = self.manifest.combined or list(self.layers[-1])
        add_to_path(*self.recipe.code_folders)

    def file(self, name: str) -> bytes:
        """A file of the run's folder, if it is as the run wrote it."""
        try:
            content = (self.run.folder / name).read_bytes()
        except OSError:
            raise self.damaged(name) from None
        if self.manifest.checksums.get(name) not in (None, zlib.crc32(content)):
            raise self.damaged(name)
        return content

    def rows(self, key: str, which: str) -> bytes:
        """From the store. `which` says in an error what rows they are."""
        if (rows := self.store.rows(key)) is None:
            raise InputError(
                f"The rows {which} in the run {self.run.id} are missing from the lab, or damaged. "
                "Run it again: the stored fits are reused."
            )
        return rows

    def damaged(self, name: str) -> InputError:
        return _damaged(self.run, name)

    def replay_recipe(self) -> Recipe:
        self.file("repeat.toml")
        return self.run.replay_recipe()

    @cached_property
    def records(self) -> list[dict[str, MemberRecord]]:
        """Of the members, by layer and label. Their code can be imported from here on."""
        layers = [
            {name: self.store.member(key)[0] for name, key in layer.items()}
            for layer in self.layers
        ]
        folders = (record.code for layer in layers for record in layer.values() if record.code)
        add_to_path(*self.run.possible_paths(*dict.fromkeys(folders)))
        return layers

    @property
    def inputs(self) -> list[Path]:
        """The files that the run read, where they stood and where they may have moved."""
        return self.run.possible_paths(*self.manifest.inputs)

    @property
    def has_test(self) -> bool:
        return "test" in self.arrays

    @cached_property
    def objective(self) -> Objective:
        name, task = self.manifest.metric, self.schema.task
        classes = len(self.schema.classes)
        if ":" not in name:
            return Objective(task, classes, metric_named(name, task))
        saved = self.manifest.own_metric or SavedMetric.of_0_1(self.run, self.answers())
        # The scored rows are asked for late, since the evaluator needs this very objective.
        return saved.objective(
            task, classes, self.run.id, lambda: (self.targets[self.scored], self.answers())
        )

    @property
    def targets(self) -> Targets:
        others = (self.arrays.get(name) for name in ("weights", "groups", "times", "cutoffs"))
        return Targets(self.arrays["target"], *others)

    @cached_property
    def evaluator(self) -> Evaluator:
        sides, blocks = self.arrays["sides"], self._nested.get("blocks")
        splits = [
            Split(np.flatnonzero(side & _TRAIN), np.flatnonzero(side & _VALIDATION), block)
            for side, block in zip_longest(sides, [] if blocks is None else blocks.tolist())
        ]
        return Evaluator(self.objective, self.targets, splits)

    @property
    def folds_overlap(self) -> bool:
        """As `Folds.overlap`."""
        recipe = self.recipe
        return recipe.repeats > 1 if recipe.mode == "holdout" else not recipe.time

    @property
    def lacked_nesting(self) -> bool:
        """Release 0.1 had no nested fits, and did not say that its later steps were optimistic."""
        return self.manifest.combined is None and self.folds_overlap

    def members(self, labels: Sequence[str]) -> list[Member]:
        results = {model.label: model for model in self.result.models}
        members = []
        for name in labels:
            key, result = self.key(name), results[name]
            members.append(
                Member(
                    result.name,
                    result.layer,
                    result.source,
                    key,
                    self.oof(name),
                    self.test(name) if self.has_test else None,
                    nested=self._nested.get(key),
                    optimistic=result.optimistic or (self.lacked_nesting and result.layer > 1),
                )
            )
        return members

    @property
    def scored(self) -> Array:
        return self.evaluator.scored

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
        _, arrays = self.store.member(self.key(name), "oof")
        return pad_with_extra_rows(arrays["oof"], len(self.targets))

    def test(self, name: str) -> Array:
        if not self.has_test:
            raise InputError(f"The run {self.run.id} had no test file, so it has no submission.")
        if name == STACK:
            return self.arrays["test"]
        return self.store.member(self.key(name), "test")[1]["test"]

    def answers(self) -> Array:
        """The stack's cross-fitted answers on the scored rows."""
        return self.arrays["answers"]

    @cached_property
    def _nested(self) -> dict[str, Array]:
        try:
            return npz.load(self.run.folder / _NESTED, Record)[1]
        except FileNotFoundError:
            return {}
        except npz.Damaged:
            raise self.damaged(_NESTED) from None


def read_result(run: RunFolder) -> Result:
    if result := run.result():
        return result
    if run.state() == "finished":
        raise _damaged(run, "result.json")
    raise InputError(f"The run {run.id} has not finished, so it has no results.")


def _damaged(run: RunFolder, name: str) -> InputError:
    return InputError(
        f"{run.folder / name} is missing, damaged or was edited. "
        "Run it again: the stored fits are reused."
    )


def pad_with_extra_rows(oof: Array, rows: int) -> Array:
    """Members are stored without the extra rows, which nothing predicts."""
    if len(oof) == rows:
        return oof
    return np.concatenate([oof, np.full((rows - len(oof), *oof.shape[1:]), np.nan, oof.dtype)])


def _as_json_bytes(ids: Array) -> Array:
    return np.frombuffer(json.dumps(list(map(str, ids.tolist()))).encode(), np.uint8)
