"""What the app's data screen shows. Only records live here, so the app can import them at once."""

from typing import Literal

from stacklab.events import Record
from stacklab.recipe import Kind, Task

Role = Literal[
    "feature", "target", "id", "weight", "group", "time", "fold", "dropped", "train only"
]


class ColumnSummary(Record):
    name: str
    kind: Kind
    role: Role
    missing: int
    distinct: int
    histogram: list[int]  # up to 8 equal bins, or the counts of the commonest values
    example: str
    quantiles: tuple[str, ...] = ()  # of numbers and dates: the minimum, median and maximum


class TargetSummary(Record):
    name: str
    task: Task
    metric: str


class Profile(Record):
    name: str
    rows: int
    test_rows: int  # 0 without a test file
    target: str
    id: str | None
    task: Task
    metric: str
    positive: str | None  # binary tasks only
    columns: list[ColumnSummary]  # every column of the training file, in its order
    target_bars: list[tuple[str, int]]
    preview_header: list[str]
    preview: list[list[str]]
    inferred: list[str]
    notes: list[str]
    targets: list[TargetSummary] = []  # noqa: RUF012 (of several; the rest is about the first)

    @property
    def target_names(self) -> list[str]:
        return [target.name for target in self.targets] or [self.target]

    def overview(self) -> tuple[str, str, str]:
        """The target, the task and the metric, or those of several targets."""
        if not self.targets:
            return self.target, self.task, self.metric
        tasks = ", ".join(dict.fromkeys(target.task for target in self.targets))
        metrics = ", ".join(dict.fromkeys(target.metric for target in self.targets))
        return f"{len(self.targets)} targets", tasks, metrics
