"""Rows from --extra, which train in every fold and are never scored."""

from stacklab.core import Array
from stacklab.data.infer.roles import Roles
from stacklab.data.infer.target import TargetSpec, encode_target, labelled_rows
from stacklab.data.names import count_of, match_names, quote, quote_list
from stacklab.data.parse.features import RawColumns
from stacklab.data.read.table import TableFile
from stacklab.errors import InputError
from stacklab.recipe import Kind, Recipe


def read_extra(
    table: TableFile,
    roles: Roles,
    kinds: dict[str, Kind],
    target_spec: TargetSpec,
    recipe: Recipe,
    notes: list[str],
) -> RawColumns:
    """Its rows that have a usable target; nothing if none has."""
    special = [name for name in (roles.target, roles.weight, roles.group, roles.time) if name]
    own = match_names(dict.fromkeys([*special, *kinds]), table.names)
    needed = {"target": roles.target, "--time column": roles.time, "--group column": roles.group}
    for what, name in needed.items():
        if name and name not in own:
            raise InputError(f"{table} (--extra) lacks the {what} {quote(name)}. Add it there.")
    if absent := [name for name in kinds if name not in own]:
        if len(absent) == len(kinds):
            raise InputError(
                f"{table} (--extra) has none of the features, such as {quote_list(kinds)}."
            )
        notes.append(f"{table} lacks {quote_list(absent)}, so its rows have missing values there.")
    if roles.weight and roles.weight not in own:
        notes.append(f"{table} lacks {quote(roles.weight)}, so its rows get the mean weight.")
    numbers = [own[n] for n in own if kinds.get(n) == "number" and n not in special]
    read = table.read(own.values(), numbers)
    columns = {name: read[spelled] for name, spelled in own.items()}
    columns = filter_rows(columns, labelled_rows(columns[roles.target], recipe, notes))
    if (
        target_spec.classes
        and (foreign := encode_target(columns[roles.target], target_spec) < 0).any()
    ):
        labels = quote_list(columns[roles.target].take(foreign).distinct()[0].to_pylist())
        if foreign.all():
            raise InputError(
                f"{table} (--extra) has the labels {labels}, and training has "
                f"{quote_list(target_spec.classes)}. Spell them alike."
            )
        count = count_of(int(foreign.sum()), "row")
        notes.append(f"Left out {count} of {table} with labels that training lacks: {labels}.")
        columns = filter_rows(columns, ~foreign)
    return columns


def filter_rows(columns: RawColumns, keep: Array) -> RawColumns:
    return columns if keep.all() else {name: cells.take(keep) for name, cells in columns.items()}
