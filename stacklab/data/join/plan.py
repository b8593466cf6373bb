"""What training decided about a side table, so that new rows are joined in the same way."""

from collections.abc import Iterable
from typing import Literal

from stacklab.events import Record
from stacklab.recipe import Kind

Statistic = Literal[
    "value", "count", "since", "mean", "min", "max", "commonest", "distinct", "last"
]


class ColumnPair(Record):
    """A column of the side table, and the column of the rows that it is compared with."""

    theirs: str
    ours: str
    is_date: bool = False
    date_order: str | None = None  # of the training file's column

    def __str__(self) -> str:
        return self.ours if self.theirs == self.ours else f"{self.theirs}={self.ours}"


class AddedColumn(Record):
    name: str
    statistic: Statistic
    source: str | None = None  # the side table's column; "count" and "since" have none


class JoinPlan(Record):
    file: str  # its name, without a folder
    keys: tuple[ColumnPair, ...]
    time: ColumnPair | None = None  # if only earlier rows count
    lag: float = 0.0  # on the scale of the times: microseconds, if they are dates
    is_summary: bool = False
    kinds: dict[str, Kind] = {}  # noqa: RUF012 (of the sources)
    columns: tuple[AddedColumn, ...] = ()
    matched: float = 1.0  # the share of the training rows

    @property
    def pairs(self) -> list[ColumnPair]:
        return [*self.keys, *filter(None, [self.time])]

    def flag(self, options: str) -> str:
        """The flag for this join with some options, as a message advises it."""
        return join_flag(self.file, self.keys, options)


def join_flag(file: str, keys: Iterable[object], options: str = "") -> str:
    text = f"{file}:{','.join(map(str, keys))}:{options}".removesuffix(":")
    return f"--join {text!r}"
