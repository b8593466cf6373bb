"""Parsing the test file, or rows to predict later, into the features that training had."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from stacklab.data.dataset import ParseOptions, Schema
from stacklab.data.names import match_names, quote, quote_list
from stacklab.data.parse.columns import parse_features
from stacklab.data.parse.dates import parse_dates
from stacklab.data.parse.numbers import column_decimal, file_decimal
from stacklab.data.read.table import RawColumns, TableFile
from stacklab.errors import InputError
from stacklab.recipe import Recipe

_FEW_CATEGORIES = 20  # among so few, a single new one is probably a typo or another spelling
_NOTABLE_SHARE = 0.1
_FEWEST_ROWS = 10  # of fewer, any one row is that share


class NewRowParser:
    """Assumes training's decimal mark and date order, unless the file shows another.

    Both are settled for the whole file first, so that all of its chunks are parsed alike.
    """

    def __init__(self, table: TableFile, schema: Schema, recipe: Recipe, notes: list[str]) -> None:
        self.table, self.schema, self.notes = table, schema, notes
        needed = dict.fromkeys([*schema.id_names, *schema.kinds])
        self.in_file = match_names(needed, table.names)  # the file's name for each of them
        if absent := [name for name in needed if name not in self.in_file]:
            raise InputError(f"{table} lacks columns that the run needs: {quote_list(absent)}.")
        self._decimals = self._find_decimals(recipe)
        self._date_orders = self._find_date_orders()
        self._as_floats = [
            self.in_file[name]
            for name, decimal in self._decimals.items()
            if decimal == table.info.decimal and name not in schema.id_names
        ]
        self._new_counts: Counter[str] = Counter()
        self._new_examples: dict[str, str] = {}

    def read(self) -> RawColumns:
        if not self.in_file:  # a stack of --oof predictions needs only the number of rows
            return self.table.read(self.table.names[:1])
        return self._renamed(self.table.read(self.in_file.values(), self._as_floats))

    def chunks(self, size: int) -> Iterator[RawColumns]:
        return map(self._renamed, self.table.chunks(self.in_file.values(), self._as_floats, size))

    def parse(self, columns: RawColumns) -> pd.DataFrame:
        """The features of some rows. Categories that training lacks are counted on the way."""
        features = parse_features(columns, self.schema, self.notes)
        for name in self.schema.features_of("category"):
            column, n_known = features[name].array, len(self.schema.options_for(name).categories)
            if len(column.categories) > n_known:
                self._new_counts[name] += int((column.codes >= n_known).sum())
                self._new_examples.setdefault(name, column.categories[n_known])
        return features

    def note_new_categories(self) -> None:
        """One note for all columns and chunks."""
        notable = {}
        for name, count in self._new_counts.most_common():
            share, known = count / self.table.n_rows, self.schema.options_for(name).categories
            is_common = share >= _NOTABLE_SHARE and self.table.n_rows >= _FEWEST_ROWS
            if len(known) <= _FEW_CATEGORIES or is_common:
                percent = f"{share:.0%}" if share >= 0.01 else "under 1%"
                notable[name] = f"{quote(name)} ({percent} of rows)"
        if notable:
            example = quote(self._new_examples[next(iter(notable))])
            self.notes.append(
                f"{self.table} has new categories in {quote_list(notable.values(), show=str)}: "
                f"for example, {example} is in no training row. They count as unknown "
                "categories, not as missing values."
            )

    def updated_schema(self) -> Schema:
        """The schema with this file's date orders. Where they contradict training's, with none."""
        options = dict(self.schema.readings)
        for name, order in self._date_orders.items():
            trained = self.schema.options_for(name)
            if order:
                agreed = order if trained.date_order in (None, order) else None
                options[name] = trained.model_copy(update={"date_order": agreed})
        options = {name: value for name, value in options.items() if value != ParseOptions()}
        return self.schema.model_copy(update={"readings": options})

    def _renamed(self, read: RawColumns) -> RawColumns:
        """Under training's names. Empties `read`, so that no table is in memory twice."""
        columns = {name: read.pop(file_name) for name, file_name in self.in_file.items()}
        for name, decimal in self._decimals.items():
            columns[name] = replace(columns[name], file=replace(self.table.info, decimal=decimal))
        for name, order in self._date_orders.items():
            columns[name] = replace(columns[name], file=replace(self.table.info, date_order=order))
        return columns

    def _find_decimals(self, recipe: Recipe) -> dict[str, str | None]:
        """Each number's decimal mark. None if it is unknown, so that "1,250" is refused."""
        table, schema = self.table, self.schema
        head = (cells for name, cells in table.head.items() if name not in table.added)
        is_certain = (
            recipe.decimal or table.typed or file_decimal(head) not in (None, schema.decimal)
        )
        decimals = {}
        for name in schema.features_of("number"):
            decimal = table.info.decimal
            trained = schema.options_for(name).decimal or schema.decimal or decimal
            if table.stores_text(self.in_file[name]) and not recipe.decimal:
                decimal = trained
            elif trained != decimal and not (is_certain or self.in_file[name] in table.types):
                decimal = trained if table.sep == schema.sep else None
            if self.in_file[name] not in table.numeric:
                decimal = column_decimal(table.column(self.in_file[name])) or decimal
            elif self.in_file[name] in table.added:  # they are floats already
                decimal = table.info.decimal
            decimals[name] = decimal
        return decimals

    def _find_date_orders(self) -> dict[str, str | None]:
        def order_of(name: str, default: str | None) -> str | None:
            return parse_dates(self.table.column(self.in_file[name]), default).date_order

        dates = self.schema.features_of("date")
        trained = {name: self.schema.options_for(name).date_order for name in dates}
        orders = {name: order_of(name, trained[name]) for name in dates}
        differing = [n for n in dates if orders[n] and trained[n] and orders[n] != trained[n]]
        if not differing:
            return orders
        self.notes.append(
            f"{self.table} writes {quote_list(differing)} as {orders[differing[0]]}, and training "
            f"as {trained[differing[0]]}. Each file's dates are read in its own order."
        )
        return {name: order_of(name, None) for name in dates}  # training's is no default here
