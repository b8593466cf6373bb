"""What the data package hands to a run: typed tables, their roles, and how to read more rows."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import pandas as pd

from stacklab.core import Array
from stacklab.core.extra_means import ExtraFeatures
from stacklab.core.targets import SharedRows, Targets
from stacklab.data.features.record import FunctionRecord
from stacklab.data.join.side_table import SideTable
from stacklab.events import Record
from stacklab.metrics.builtin import Metric
from stacklab.metrics.objective import Objective
from stacklab.recipe import Kind, Recipe, Task

LabelType = Literal["bool", "int", "float", "str"]


class ParseOptions(Record):
    """How to parse one feature, as learned from the training file. Stored with each run."""

    categories: tuple[str, ...] = ()
    unit: str = ""  # the word after each number
    date_order: str | None = None
    decimal: str | None = None  # the column's decimal mark, if it is not the file's
    ticks: int | None = None  # of a duration: how many of its units make a second
    blank: bool = False  # no training row had a value, so the kind is only a guess


class Schema(Record):
    """All that is needed to read more rows as the test file was read. Stored with each run."""

    target: str
    id: str | None  # of a joint id, its columns with commas between
    task: Task
    classes: tuple[str, ...]  # as written in training; code i is classes[i]; binary: positive last
    kinds: dict[str, Kind]  # the features, in order
    # By column, without default ones. Like every field here, its name is a key in stored labs.
    readings: dict[str, ParseOptions] = {}  # noqa: RUF012 (pydantic copies it)
    first_row: int = 0  # without an id column, new rows are numbered from here
    sep: str = ","  # of the training file, as is the decimal mark
    decimal: str | None = None
    new_is_missing: bool = True  # release 0.1 read new categories as missing, and its runs still do
    joint_id: tuple[str, ...] = ()  # the columns that together are the id, if there are several

    @property
    def id_names(self) -> tuple[str, ...]:
        return (self.joint_id or (self.id,)) if self.id else ()

    def options_for(self, name: str) -> ParseOptions:
        return self.readings.get(name) or ParseOptions()

    def features_of(self, kind: Kind) -> list[str]:
        return [name for name in self.kinds if self.kinds[name] == kind]


class SubmissionFormat(Record):
    """The shape of a submission. Stored with each run."""

    columns: tuple[str, ...]
    id_at: int | None = 0  # the index of the first column that holds no predictions
    classes: tuple[int, ...] = ()  # with a column for each class, their codes from left to right
    header: bool = True
    sep: str = ","
    # Unless `id_at` simply holds the id: for each column, "" or how it is made of the id's cells,
    # as in "{0}_{1}". "{row}" numbers the rows, from `first_row`.
    templates: tuple[str, ...] = ()
    first_row: int = 0
    ids_repeat: bool = False  # as they do in the sample
    labels: tuple[str, ...] = ()  # by class code, if the sample spells them another way
    whole: Literal["integers", "counts"] | None = None  # rounded; counts are never negative

    @property
    def id_templates(self) -> dict[int, str]:
        """By position, for the columns that hold no predictions."""
        if self.id_at is None:
            return {}
        return {at: text for at, text in enumerate(self.templates) if text} or {self.id_at: "{0}"}

    @property
    def prediction_names(self) -> list[str]:
        ids = self.id_templates
        return [name for at, name in enumerate(self.columns) if at not in ids]


class ScoringColumns(Record):
    """The columns that weigh a score's rows, or tie them together."""

    weight: str | None = None
    group: str | None = None
    time: str | None = None

    @classmethod
    def of(cls, recipe: Recipe) -> Self:
        return cls(weight=recipe.weight, group=recipe.group, time=recipe.time)


@dataclass(frozen=True)
class LabelledRows:
    """The rows of a table that have a target, which is only ever scored."""

    rows: Array
    targets: Targets  # class codes, or values as they are written
    ids: Array | None


@dataclass(frozen=True)
class Dataset:
    """Rows from --extra follow the training rows, except in `ids` and `fold_codes`."""

    name: str
    schema: Schema
    metric: Metric
    features: pd.DataFrame  # the dtype tells the kind: float64, category, datetime64 or str
    target: Array  # class codes as int64, or float64 values
    # As written; row numbers from 0 without an id column. Python's strings take 5 times the room.
    ids: pd.arrays.ArrowExtensionArray
    unused: list[str]  # the training file's columns that are not features
    inferred: list[str]  # what was inferred and why, a sentence each
    notes: list[str]
    weights: Array | None = None
    groups: Array | None = None  # int64 codes
    times: Array | None = None  # int64 ranks; equal times have equal ranks
    cutoffs: Array | None = None  # under --gap, as in Targets
    fold_codes: Array | None = None  # int64 codes from 0, of --fold-column
    shared_rows: SharedRows | None = None  # of one target among several
    test: pd.DataFrame | None = None  # in the file's order; `features`' dtypes plus new categories
    test_ids: Array | None = None
    submission_format: SubmissionFormat | None = None
    order: Array | None = None  # the rows of `test` in the order in which the submission lists them
    has_sample: bool = False
    test_labels: LabelledRows | None = None
    label_type: LabelType = "str"  # of the classes, in Python
    side_tables: tuple[SideTable, ...] = ()
    function: FunctionRecord | None = None  # of --features, whose result `features` holds
    function_rows: bytes = b""  # those that it saw, packed
    extra_features: ExtraFeatures | None = None  # of --extra-as

    def of_rows(self, rows: Array) -> "Dataset":
        """With some of its training and extra rows, in their order."""
        scored = rows[rows < len(self.ids)]
        by_row = {n: getattr(self, n) for n in ("target", "weights", "groups", "times", "cutoffs")}
        extra = self.extra_features
        return replace(
            self,
            features=self.features.iloc[rows],
            ids=self.ids[scored],
            fold_codes=None if self.fold_codes is None else self.fold_codes[scored],
            shared_rows=None,
            extra_features=extra and extra.of_extra_rows(rows[len(scored) :] - len(self.ids)),
            **{name: values[rows] for name, values in by_row.items() if values is not None},
        )

    def targets_for(self, objective: Objective) -> Targets:
        learned = objective.learned(self.target)
        return Targets(learned, self.weights, self.groups, self.times, self.cutoffs)
