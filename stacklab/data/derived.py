"""The columns that new rows get before they are parsed: from side tables, then from --features."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from stacklab.data.dataset import Schema
from stacklab.data.features.fitted import FittedFunction
from stacklab.data.frames import frame_table
from stacklab.data.join.side_table import SideTable, join_new_rows, needed_columns
from stacklab.data.read.arrow import stored_columns
from stacklab.data.read.table import TableFile
from stacklab.recipe import Recipe


@dataclass(frozen=True)
class DerivedColumns:
    side_tables: tuple[SideTable, ...] = ()
    function: FittedFunction | None = None

    def inputs(self, features: Iterable[str]) -> list[str]:
        """The columns that rows must bring along to get these features."""
        return needed_columns(self.function.inputs if self.function else features, self.side_tables)

    def add_to_table(
        self, table: TableFile, schema: Schema, recipe: Recipe, notes: list[str]
    ) -> TableFile:
        table = join_new_rows(table, self.side_tables, notes)
        return self.function.apply(table, schema, recipe, notes) if self.function else table

    def add_to_frame(self, frame: Any, schema: Schema, notes: list[str]) -> Any:
        if not (self.side_tables or self.function):
            return frame
        table = self.add_to_table(frame_table(frame, "rows"), schema, Recipe(), notes)
        return stored_columns(table)


NOTHING_DERIVED = DerivedColumns()
