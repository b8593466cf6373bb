"""Joining a recipe's side tables to its training, test and extra rows, as they are opened."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

import pyarrow as pa

from stacklab.data.infer.roles import assign_roles_so_far
from stacklab.data.inputs import InputFiles
from stacklab.data.join.key_choice import KeyChooser
from stacklab.data.join.leaks import history_notes, target_copies
from stacklab.data.join.messages import describe, match_notes, no_match_error
from stacklab.data.join.plan import JoinPlan
from stacklab.data.join.planning import plan_join
from stacklab.data.join.reading import read_side
from stacklab.data.names import match_names, quote
from stacklab.data.read.added import with_columns
from stacklab.data.read.arrow import mark_categorical
from stacklab.data.read.formats import open_other_table
from stacklab.data.read.table import Arrow, TableFile
from stacklab.data.sources import source_at
from stacklab.errors import InputError
from stacklab.recipe import Recipe
from stacklab.recipe.joins import JoinRequest


def join_side_tables(files: InputFiles) -> InputFiles:
    """As if the files held the added columns. A join may use those of the joins before it."""
    if not (requests := files.recipe.joins):
        return files
    with ExitStack() as stack:
        recipe, known = files.recipe, files.train.names
        opened = (open_other_table(source_at(one.file), recipe, known) for one in requests)
        tables = list(map(stack.enter_context, opened))
        outcomes = _outcomes(files, tables)
        for request, table in zip(requests, tables, strict=True):
            files = _join(files, request, table, outcomes)
    return replace(files, recipe=_with_added_names(files))


def _outcomes(files: InputFiles, sides: Sequence[TableFile]) -> list[str]:
    """The target, and then any other targets and the columns that the test file lacks."""
    recipe, names = files.recipe, files.train.names
    if recipe.target and not match_names([recipe.target], names):
        for side in sides:
            if match_names([recipe.target], side.names):
                raise InputError(
                    f"The target {quote(recipe.target)} is in {side}, and --join adds only "
                    "features. Pass that file with --labels."
                )
    roles = assign_roles_so_far(replace(files, notes=[], inferred=[]))
    in_test = match_names(names, (files.test or files.train).names)
    absent = [name for name in names if name not in in_test]
    return list(dict.fromkeys([roles.target, *files.all_targets, *absent]))


def _join(
    files: InputFiles, request: JoinRequest, table: TableFile, outcomes: Sequence[str]
) -> InputFiles:
    train, test, extra, notes = files.train, files.test, files.extra, files.notes
    notes += table.notes
    chooser = KeyChooser(request, table, train, files.recipe, outcomes)
    side = read_side(*plan_join(chooser, [*train.names, *(test or train).names], notes), notes)
    pa.default_memory_pool().release_unused()

    in_train, in_test = side.match(train), side.match(test) if test else None
    for rows, matches in ((train, in_train), (test, in_test)):
        if rows and matches and not matches.found.any():
            raise no_match_error(side, rows, matches, is_test=rows is test)
    added = side.columns(in_train)
    targets = files.all_targets.values() or [train.column(outcomes[0])]
    copies = set().union(*(target_copies(side, in_train, added, one, notes) for one in targets))
    kept = side.without(copies, matched=float(in_train.found.mean()))
    if not (names := [column.name for column in kept.plan.columns]):
        raise InputError(f"{table} adds only a copy of the target. Leave out its --join.")
    notes += match_notes(side, train, in_train, in_test)
    notes += history_notes(side, in_test, outcomes)

    counted = {"training": in_train}
    train = with_columns(train, _with_categories_marked(added.select(names), kept.plan, table))
    if test and in_test:
        counted["test"] = in_test
        test = with_columns(test, side.columns(in_test).select(names))
    needed = {pair.ours for pair in side.plan.pairs}
    if extra and len(match_names(needed, extra.names)) == len(needed):
        counted["extra"] = side.match(extra)
        extra = with_columns(extra, side.columns(counted["extra"]).select(names))
    files.inferred.append(describe(kept.plan, counted, under_time=bool(files.recipe.time)))
    sides = (*files.side_tables, kept)
    return replace(files, train=train, test=test, extra=extra, side_tables=sides)


def _with_categories_marked(added: Arrow, plan: JoinPlan, table: TableFile) -> Arrow:
    """The commonest of some codes is a code. A lookup's columns are typed as the rows' own are."""
    mask = (
        (plan.is_summary or column.source in table.categorical) and pa.types.is_large_string(dtype)
        for column, dtype in zip(plan.columns, added.schema.types, strict=True)
    )
    return mark_categorical(added, mask)


def _with_added_names(files: InputFiles) -> Recipe:
    """--drop and --kind may name a column that was summed up, which the rows do not have."""
    recipe, summed_up = files.recipe, dict[str, list[str]]()
    for side in files.side_tables:
        for column in side.plan.columns if side.plan.is_summary else ():
            summed_up.setdefault(column.source or column.name, []).append(column.name)
    asked = dict.fromkeys([*recipe.drop, *recipe.kind])
    own = match_names(asked, files.train.names)
    sources = match_names([name for name in asked if name not in own], summed_up)
    drop = [n for name in recipe.drop for n in summed_up.get(sources.get(name, ""), [name])]
    kind = {name: kind for name, kind in recipe.kind.items() if name not in sources}
    return recipe.model_copy(update={"drop": tuple(drop), "kind": kind})
