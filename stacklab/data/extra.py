"""Rows from --extra, which train in every fold and are never scored."""

from stacklab.data.cells import TableFile
from stacklab.data.features import NamedCells
from stacklab.data.names import counted, listed, matched, shown
from stacklab.data.roles import Roles
from stacklab.data.target import Question, encoded, labelled
from stacklab.errors import InputError
from stacklab.models.rows import Array
from stacklab.recipe import Kind, Recipe


def read_extra(
    table: TableFile,
    roles: Roles,
    kinds: dict[str, Kind],
    goal: Question,
    recipe: Recipe,
    notes: list[str],
) -> NamedCells:
    """Its rows that have a usable target; nothing if none has."""
    special = [name for name in (roles.target, roles.weight, roles.group, roles.time) if name]
    own = matched(dict.fromkeys([*special, *kinds]), table.names)
    needed = {"target": roles.target, "--time column": roles.time, "--group column": roles.group}
    for what, name in needed.items():
        if name and name not in own:
            raise InputError(f"{table} (--extra) lacks the {what} {shown(name)}. Add it there.")
    if absent := [name for name in kinds if name not in own]:
        if len(absent) == len(kinds):
            raise InputError(
                f"{table} (--extra) has none of the features, such as {listed(kinds)}."
            )
        notes.append(f"{table} lacks {listed(absent)}, so its rows have missing values there.")
    if roles.weight and roles.weight not in own:
        notes.append(f"{table} lacks {shown(roles.weight)}, so its rows get the mean weight.")
    numbers = [own[n] for n in own if kinds.get(n) == "number" and n not in special]
    read = table.read(own.values(), numbers)
    columns = {name: read[spelled] for name, spelled in own.items()}
    columns = kept(columns, labelled(columns[roles.target], recipe, notes))
    if goal.classes and (foreign := encoded(columns[roles.target], goal) < 0).any():
        labels = listed(columns[roles.target].take(foreign).distinct()[0].to_pylist())
        if foreign.all():
            raise InputError(
                f"{table} (--extra) has the labels {labels}, and training has "
                f"{listed(goal.classes)}. Spell them alike."
            )
        count = counted(int(foreign.sum()), "row")
        notes.append(f"Left out {count} of {table} with labels that training lacks: {labels}.")
        columns = kept(columns, ~foreign)
    return columns


def kept(columns: NamedCells, keep: Array) -> NamedCells:
    return columns if keep.all() else {name: cells.take(keep) for name, cells in columns.items()}
