"""What explains a finished run, and its wording for the terminal, the app and the report.

The app imports this, so it loads no heavy library.
"""

import math
from dataclasses import dataclass

from stacklab.score_text import format_number, format_score


@dataclass(frozen=True)
class TextTable:
    title: str
    header: list[str]
    rows: list[list[str]]
    numeric: tuple[int, ...]  # the columns that align right
    notes: list[str]  # how to read it, a sentence each


@dataclass(frozen=True)
class ColumnImportance:
    column: str
    importance: float
    error: float | None  # the standard error
    interval: tuple[float, float] | None

    @property
    def is_clear(self) -> bool:
        return self.interval is not None and self.interval[0] > 0


@dataclass(frozen=True)
class Importance:
    metric: str
    rows: int
    columns: list[ColumnImportance]  # the most important first
    caveats: list[str]

    def table(self) -> TextTable:
        rows = [
            [
                each.column,
                _short(each.importance),
                "" if each.error is None else f"± {format_number(each.error, '.2g')}",
                "" if each.is_clear else "too few rows" if each.error is None else "may be chance",
            ]
            for each in self.columns
        ]
        method = (
            f"How much worse {self.metric} gets when one column is shuffled, on {self.rows:,} "
            "held-out rows. Columns that say the same hide each other."
        )
        header = ["column", "importance", "standard error", ""]
        return TextTable("Importance", header, rows, (1, 2), [method, *self.caveats])


@dataclass(frozen=True)
class Dependence:
    column: str
    kind: str
    values: list[object]
    labels: list[str]  # the values, as text
    positions: list[float] | None  # on an axis, unless they are categories
    predictions: dict[str, list[float]]  # at each value, by what is predicted
    rows: int
    caveats: list[str]

    def table(self) -> TextTable:
        numbers = (
            [format_number(one, "#.4g") for one in each] for each in self.predictions.values()
        )
        rows = [list(cells) for cells in zip(self.labels, *numbers, strict=True)]
        header = [self.column, *self.predictions]
        method = (
            f"The mean prediction for {self.rows:,} held-out rows when all get one value of "
            f"{self.column}. It shows what the stack learned, which need not be a cause."
        )
        numeric = tuple(range(1, len(header)))
        title = f"Prediction by {self.column}"
        return TextTable(title, header, rows, numeric, [method, *self.caveats])


@dataclass(frozen=True)
class RowShares:
    id: str
    predicted: str  # what the shares add up to, such as "price" or "P(yes)"
    baseline: float
    shares: list[tuple[str, str, float]]  # a column, its value and its share; the largest first
    caveats: list[str]

    def table(self) -> TextTable:
        prediction = self.baseline + sum(share for *_, share in self.shares)
        largest = max(abs(share) for *_, share in self.shares) or 1
        places = max(2 - math.floor(math.log10(largest)), 0)  # three digits of the largest
        rows = [[name, value, f"{share:+z.{places}f}"] for name, value, share in self.shares]
        method = (
            f"The shares take {self.predicted} from {format_number(self.baseline, '.4g')}, "
            f"for typical values, to this row's {format_number(prediction, '.4g')}."
        )
        header = ["column", "value", "share"]
        return TextTable(f"Why row {self.id}", header, rows, (2,), [method, *self.caveats])


@dataclass(frozen=True)
class WorstRows:
    header: list[str]  # id, truth, prediction, the error's name, and then the features
    rows: list[list[str]]
    caveats: list[str]

    def table(self) -> TextTable:
        method = "The out-of-fold predictions that miss most. Look for wrong labels, and for rules."
        return TextTable("Worst rows", self.header, self.rows, (3,), [method, *self.caveats])


@dataclass(frozen=True)
class Slice:
    column: str
    values: str
    rows: int
    error: float
    error_elsewhere: float
    score: float | None
    p_value: float  # times the number of slices that were tried


@dataclass(frozen=True)
class Slices:
    metric: str
    error_name: str
    rows: int
    tried: int
    worse: list[Slice]  # than chance explains, by how much of the total error is their excess
    caveats: list[str]

    def table(self) -> TextTable:
        rows = [
            [
                each.column,
                each.values,
                f"{each.rows:,}",
                _short(each.error),
                _short(each.error_elsewhere),
                format_score(each.score),
            ]
            for each in self.worse
        ]
        found = f"{len(rows)} do" if len(rows) > 1 else "one does" if rows else "none does"
        method = (
            f"Of {self.tried:,} slices of {self.rows:,} held-out rows, {found} worse than chance "
            "explains."
        ) + " Such rows may need a new column, or be hard for any model." * bool(rows)
        header = ["column", "values", "rows", self.error_name, "elsewhere", self.metric]
        return TextTable("Weak slices", header, rows, (2, 3, 4, 5), [method, *self.caveats])


@dataclass(frozen=True)
class ColumnDrift:
    column: str
    distance: float  # the share of rows that would have to change bins to make the two agree
    p_value: float  # times the number of columns
    bins: list[str]
    train: list[float]  # the share of rows in each bin
    test: list[float]

    @property
    def is_clear(self) -> bool:
        return self.p_value < 0.05 and self.distance >= 0.02

    def table(self) -> TextTable:
        shares = zip(self.bins, self.train, self.test, strict=True)
        rows = [[name, f"{train:.1%}", f"{test:.1%}"] for name, train, test in shares]
        title = f"Training and test rows by {self.column}"
        return TextTable(title, [self.column, "training", "test"], rows, (1, 2), [])


@dataclass(frozen=True)
class Drift:
    train_rows: int
    test_rows: int
    columns: list[ColumnDrift]  # those that clearly differ first, and then by distance

    def table(self) -> TextTable:
        rows = []
        for each in self.columns:
            shares = zip(each.bins, each.train, each.test, strict=True)
            name, train, test = max(shares, key=lambda one: abs(one[1] - one[2]))
            verdict = "differs" if each.is_clear else ""
            cells = [f"{each.distance:.1%}", verdict, name, f"{train:.1%}", f"{test:.1%}"]
            rows.append([each.column, *cells])
        count = sum(each.is_clear for each in self.columns)
        found = (
            f"{count} columns differ" if count > 1 else f"{'one' if count else 'no'} column differs"
        )
        notes = [
            f"Between {self.train_rows:,} training and {self.test_rows:,} test rows, {found} "
            "by more than chance explains. A distance under 2% does not count.",
            "The distance is the share of rows that would have to change for the two to agree.",
        ]
        header = ["column", "distance", "", "widest gap", "training", "test"]
        return TextTable("Drift", header, rows, (1, 4, 5), notes)


@dataclass(frozen=True)
class AtThreshold:
    """Rows count by their weights."""

    threshold: float
    flagged: float  # the share of rows above it
    precision: float | None
    recall: float | None
    false_positives: float
    false_negatives: float
    cost: float  # for each row, where a false positive costs 1
    remark: str = ""


@dataclass(frozen=True)
class Thresholds:
    positive: str
    cost: float  # of a false negative
    rows: list[AtThreshold]
    caveats: list[str]

    def table(self) -> TextTable:
        rows = [
            [
                format_number(at.threshold, ".3g"),
                *(
                    "" if one is None else f"{one:.1%}"
                    for one in (at.flagged, at.precision, at.recall)
                ),
                f"{at.false_positives:,.0f}",
                f"{at.false_negatives:,.0f}",
                format_number(at.cost, "#.3g"),
                at.remark,
            ]
            for at in self.rows
        ]
        method = (
            f"Out-of-fold rows above the threshold are flagged as {self.positive}. The cost is for "
            f"each row, if a false alarm costs 1 and a miss {self.cost:g}."
        )
        header = ["threshold", "flagged", "precision", "recall", "false pos.", "missed", "cost", ""]
        return TextTable("Thresholds", header, rows, tuple(range(7)), [method, *self.caveats])


def _short(value: float) -> str:
    return format_number(value, "#.3g")
