"""Counting the categories in new rows that training lacks, for one note on all columns."""

from collections import Counter
from dataclasses import dataclass, field

import pandas as pd

from stacklab.data.dataset import Schema
from stacklab.data.names import quote

_FEW_CATEGORIES = 20  # among so few, a single new one is probably another spelling
_NOTABLE_SHARE = 0.1
_MOST_COLUMNS = 5


@dataclass
class NewValues:
    """A tally over the chunks of one file."""

    schema: Schema
    rows: int = 0
    counts: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)

    def add(self, frame: pd.DataFrame) -> None:
        self.rows += len(frame)
        for name in frame.select_dtypes("category"):
            column, known = frame[name].cat, len(self.schema.options_for(name).categories)
            if len(column.categories) > known:
                self.counts[name] += int((column.codes >= known).sum())
                self.examples.setdefault(name, column.categories[known])

    def notes(self, file: object) -> list[str]:
        names = [name for name, _ in self.counts.most_common() if self._matters(name)]
        if not names:
            return []
        shares = ", ".join(f"{quote(n)} ({self._share(n)})" for n in names[:_MOST_COLUMNS])
        if len(names) > _MOST_COLUMNS:
            shares += f" and {len(names) - _MOST_COLUMNS:,} more"
        return [
            f"{file} has new categories in {shares}: for example, {quote(self.examples[names[0]])} "
            "is in no training row. They count as unknown categories, not as missing values."
        ]

    def _matters(self, name: str) -> bool:
        few = len(self.schema.options_for(name).categories) <= _FEW_CATEGORIES
        return few or self.counts[name] >= _NOTABLE_SHARE * self.rows

    def _share(self, name: str) -> str:
        share = self.counts[name] / self.rows
        return f"{share:.0%} of rows" if share >= 0.01 else "under 1% of rows"
