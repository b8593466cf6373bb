"""How a file of new rows writes dates and numbers: as training did, unless it shows otherwise.

That is settled for the whole file first, so that no chunk of it is read another way.
"""

from dataclasses import dataclass, replace

from stacklab.data.dataset import ParseOptions, Schema
from stacklab.data.names import match_names, quote_list
from stacklab.data.parse.dates import parse_dates
from stacklab.data.parse.features import RawColumns
from stacklab.data.parse.numbers import decimal_mark, mark_shown
from stacklab.data.read.table import FileInfo, RawColumn, TableFile
from stacklab.errors import InputError
from stacklab.recipe import Recipe


@dataclass(frozen=True)
class Conventions:
    own: dict[str, str]  # the file's name for the id and for each feature
    plain: list[str]  # the file's columns that its reader may turn into numbers by itself
    origins: dict[str, FileInfo]  # of number and date features, each with its mark or order

    @classmethod
    def of(
        cls, table: TableFile, schema: Schema, recipe: Recipe, notes: list[str]
    ) -> "Conventions":
        wanted = dict.fromkeys([*filter(None, [schema.id]), *schema.kinds])
        own = match_names(wanted, table.names)
        if absent := [name for name in wanted if name not in own]:
            raise InputError(f"{table} lacks columns that the run reads: {quote_list(absent)}.")
        marks = _marks(table, own, schema, recipe)
        orders = _orders(table, own, schema, notes)
        origins = {name: replace(table.origin, decimal=mark) for name, mark in marks.items()}
        origins |= {name: replace(table.origin, date_order=order) for name, order in orders.items()}
        plain = [own[n] for n in marks if marks[n] == table.origin.decimal and n != schema.id]
        return cls(own, plain, origins)

    def columns(self, read: dict[str, RawColumn]) -> RawColumns:
        """Takes the cells out of `read`, so that no table is held twice."""
        columns = {name: read.pop(spelled) for name, spelled in self.own.items()}
        return columns | {n: replace(columns[n], origin=o) for n, o in self.origins.items()}

    def learned(self, schema: Schema) -> Schema:
        """The schema with the test file's date orders. One unlike training's leaves none usual."""
        readings = dict(schema.readings)
        for name, origin in self.origins.items():
            if schema.kinds[name] == "date" and origin.date_order:
                reading = schema.options_for(name)
                order = (
                    origin.date_order if reading.date_order in (None, origin.date_order) else None
                )
                readings[name] = reading.model_copy(update={"date_order": order})
        readings = {
            name: reading for name, reading in readings.items() if reading != ParseOptions()
        }
        return schema.model_copy(update={"readings": readings})


def _marks(
    table: TableFile, own: dict[str, str], schema: Schema, recipe: Recipe
) -> dict[str, str | None]:
    """None where nothing tells what a comma means, so that "1,250" is refused."""
    shown = decimal_mark(table.head.values())
    is_settled = recipe.decimal or table.typed or shown not in (None, schema.decimal)
    marks = {}
    for name in (name for name, kind in schema.kinds.items() if kind == "number"):
        mark = table.origin.decimal
        usual = schema.options_for(name).decimal or schema.decimal or mark
        if usual != mark and not is_settled:
            mark = usual if table.sep == schema.sep else None
        if own[name] not in table.numeric:
            mark = mark_shown(table.read([own[name]])[own[name]]) or mark
        marks[name] = mark
    return marks


def _orders(
    table: TableFile, own: dict[str, str], schema: Schema, notes: list[str]
) -> dict[str, str | None]:
    usual = {
        n: schema.options_for(n).date_order for n, kind in schema.kinds.items() if kind == "date"
    }

    def order_of(name: str, otherwise: str | None) -> str | None:
        return parse_dates(table.read([own[name]])[own[name]], otherwise)[1]

    orders = {name: order_of(name, order) for name, order in usual.items()}
    if turned := [n for n in orders if orders[n] and usual[n] and orders[n] != usual[n]]:
        notes.append(
            f"{table} writes {quote_list(turned)} as {orders[turned[0]]}, and training as "
            f"{usual[turned[0]]}. Each file is read its own way."
        )
        return {name: order_of(name, None) for name in usual}  # training's is no guide here
    return orders
