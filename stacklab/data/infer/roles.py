"""Which column is the target, which the id, and which are features."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from stacklab.data.names import (
    is_index,
    match_names,
    normalize_name,
    quote,
    quote_list,
    resolve_column,
)
from stacklab.data.parse.numbers import MISSING
from stacklab.data.read.table import TableFile
from stacklab.data.submission.class_columns import class_columns
from stacklab.data.submission.sample import SampleFile
from stacklab.data.summary import Role
from stacklab.errors import InputError
from stacklab.recipe import Kind, Recipe

_TARGET_NAMES = {"target", "label", "class", "y", "目的変数"}
_ID_NAMES = r"(?i:(.*[\W_])?(id|uuid)|id[\W_].*|index|row_?id)|.*[^A-Z](Id|ID)"


@dataclass(frozen=True)
class Roles:
    """All names are spelled as in the training file."""

    target: str
    id: str | None  # may be a column of the test file alone
    weight: str | None
    group: str | None
    time: str | None
    fold: str | None
    kinds: dict[str, Kind]  # those that the recipe sets
    of: dict[str, Role]  # every training column
    features: list[str]  # the id is among them until its kind shows that it is not a date


def asked_id(recipe: Recipe, train: TableFile, test: TableFile | None) -> str | None:
    """The column that --id names, in the test file if there is one."""
    table = test or train
    if recipe.id is None or (recipe.id.lower() == "none" and recipe.id not in table.names):
        return None
    return resolve_column(recipe.id, table.names, f"{table} (--id)")


def assign_roles(
    recipe: Recipe,
    train: TableFile,
    test: TableFile | None,
    sample: SampleFile | None,
    inferred: list[str],
    notes: list[str],
) -> Roles:
    def column(name: str | None, flag: str) -> str | None:
        return None if name is None else resolve_column(name, train.names, flag)

    weight, group = column(recipe.weight, "--weight"), column(recipe.group, "--group")
    time, fold = column(recipe.time, "--time"), column(recipe.fold_column, "--fold-column")
    dropped = {resolve_column(name, train.names, "--drop") for name in recipe.drop}
    kinds = {
        resolve_column(name, train.names, "--kind"): kind for name, kind in recipe.kind.items()
    }
    in_test = match_names(train.names, (test or train).names)
    spoken_for = {weight, group, time, fold, *dropped}
    target = _target(recipe, train, test, sample, spoken_for, inferred)
    id_name = _id(recipe, train, test, sample, {target, weight, group, fold}, inferred)
    if id_name is not None:
        id_name = match_names([id_name], train.names).get(id_name, id_name)
    flags = {"--id": id_name, "--weight": weight, "--group": group, "--time": time}
    for flag, name in (flags | {"--fold-column": fold}).items():
        if name == target:
            raise InputError(f"{quote(target)} is the target, so {flag} cannot name it.")
    if target in dropped:
        raise InputError(f"{quote(target)} is the target, so --drop cannot name it.")

    of: dict[str, Role] = {n: "feature" if n in in_test else "train only" for n in train.names}
    indexes = [name for name in train.names if is_index(name) and name not in kinds]
    keys = [name for name in in_test if name in train.keys and name not in {*kinds, *dropped}]
    of |= dict.fromkeys([*dropped, *indexes, *keys], "dropped")
    special: list[tuple[str | None, Role]] = [
        *((time, "time"), (id_name, "id"), (fold, "fold")),
        *((group, "group"), (weight, "weight"), (target, "target")),
    ]
    of |= {name: role for name, role in special if name is not None and name in of}
    if only := [name for name in of if of[name] == "train only"]:
        notes.append(f"Left out, because {test} lacks them: {quote_list(only)}.")
    if indexes := [name for name in indexes if of[name] == "dropped" and name not in dropped]:
        notes.append(
            f"Left out, as row numbers that were saved with the table: {quote_list(indexes)}."
        )
    if keys := [name for name in keys if of[name] == "dropped"]:
        notes.append(f"Left out, as UUIDs or bytes: {quote_list(keys)}. To read one, pass --kind.")
    usable = [name for name in of if name in in_test and name not in dropped]
    features = [name for name in usable if of[name] in ("feature", "time", "id")]
    return Roles(target, id_name, weight, group, time, fold, kinds, of, features)


def _target(
    recipe: Recipe,
    train: TableFile,
    test: TableFile | None,
    sample: SampleFile | None,
    spoken_for: set[str | None],
    inferred: list[str],
) -> str:
    answers = list(match_names(sample.answer_names if sample else [], train.names).values())
    if recipe.target is None:
        for found, why in _target_clues(train, test, sample, answers):
            if len(found := [name for name in found if name not in spoken_for]) == 1:
                target = found[0]
                inferred.append(f"The target is {quote(target)}: {why}.")
                break
        else:
            raise _no_target(train, test, sample, answers)
    else:
        several = [name.strip() for name in recipe.target.split(",")]
        if recipe.target not in train.names and len(match_names(several, train.names)) > 1:
            raise InputError("Several target columns are not supported. Give --target one of them.")
        target = resolve_column(recipe.target, train.names, "--target")
    if train.header.count(train.header[train.positions[target]]) > 1:
        raise InputError(
            f"{train} has the target {quote(target)} twice in its header, and the copy would "
            "give the answer away. Remove or rename one."
        )
    return target


def _target_clues(
    train: TableFile, test: TableFile | None, sample: SampleFile | None, answers: list[str]
) -> Iterator[tuple[list[str], str]]:
    """The columns that each rule points to, the surest rule first."""
    unknown = _unknown_in_test(train, test)
    if len([name for name in answers if name in unknown]) > 1:
        return
    if sample and len(sample.answers) == 1:
        yield answers, f"{sample.name} asks for it"
    yield unknown, f"it is the only column that {test} does not give"
    if sample and len(names := sample.answer_names) > 1:
        why = f"the columns of {sample.name} name its classes"
        yield (
            [
                n
                for n in unknown
                if all(normalize_name(c).startswith(normalize_name(n)) for c in names)
            ],
            why,
        )
        yield [n for n in unknown if class_columns(names, list({*train.head[n]} - {""}))], why
    yield (
        [name for name in unknown or train.names if normalize_name(name) in _TARGET_NAMES],
        "by its name",
    )


def _unknown_in_test(train: TableFile, test: TableFile | None) -> list[str]:
    if test is None:
        return []
    in_test = match_names(train.names, test.names)
    if absent := [name for name in train.names if name not in in_test and not is_index(name)]:
        return absent

    def is_blank(cells: list[str]) -> bool:
        return all(cell.lower() in MISSING for cell in cells)

    return [n for n in in_test if is_blank(test.head[in_test[n]]) and not is_blank(train.head[n])]


def _no_target(
    train: TableFile, test: TableFile | None, sample: SampleFile | None, answers: list[str]
) -> InputError:
    if sample and len(answers) > 1:
        return InputError(
            f"{sample.name} asks for {quote_list(answers)}. Several target columns are not "
            "supported: pass the training file, --test and one --target at a time."
        )
    if test and not match_names(train.names, test.names):
        return InputError(
            f"{train} ({quote_list(train.names, 3)}) and {test} ({quote_list(test.names, 3)}) "
            "have no column in common. Check --sep and --header-row, then pass --target."
        )
    choices = _unknown_in_test(train, test) or train.names
    return InputError(
        f"Which column of {train} is the target? Pass --target: {quote_list(choices, 12)}."
    )


def _id(
    recipe: Recipe,
    train: TableFile,
    test: TableFile | None,
    sample: SampleFile | None,
    taken: set[str | None],
    inferred: list[str],
) -> str | None:
    if recipe.id is not None:
        return asked_id(recipe, train, test)
    if sample and sample.id_at is not None:
        if sample.id is not None:
            inferred.append(f"The id is {quote(sample.id)}: {sample.name} lists its values.")
        return sample.id
    table = test or train
    taken = set(match_names([name for name in taken if name], table.names).values())
    free = [name for name in table.names if name not in taken]
    named = [name for name in free if re.fullmatch(_ID_NAMES, name)]
    for name in sorted(named, key=lambda name: normalize_name(name) != "id"):
        if _is_key(name, train, test):
            inferred.append(f"The id is {quote(name)}: by its name, and no value repeats.")
            return name
    first = match_names(train.names[:1], free).get(train.names[0])
    if first and len(free) > 1 and _is_key(first, train, test) and _is_serial(first, train, test):
        inferred.append(f"The id is {quote(first)}: it comes first, and no value repeats.")
        return first
    inferred.append("No column is an id, so rows are numbered from 0 (--id).")
    return None


def _holders(name: str, train: TableFile, test: TableFile | None) -> list[tuple[TableFile, str]]:
    tables = [train, test] if test else [train]
    return [(table, own) for table in tables for own in match_names([name], table.names).values()]


def _is_key(name: str, train: TableFile, test: TableFile | None) -> bool:
    for table, own in _holders(name, train, test):
        if "" in (head := table.head[own]) or len(set(head)) < len(head):
            return False
        if len(pc.unique(table.read([own])[own].values)) < table.rows:
            return False
    return True


def _is_serial(name: str, train: TableFile, test: TableFile | None) -> bool:
    """Whether a column holds codes, or whole numbers that leave none out: not measurements."""
    holders = _holders(name, train, test)
    if is_index(name) or name in train.keys:
        return True
    if holders[0][1] not in train.numeric:
        return all(re.search(r"\d", cell) for cell in train.head[holders[0][1]])
    columns = [table.read([own], [own])[own] for table, own in holders]
    if any(cells.is_text for cells in columns):
        return False
    values = np.unique(np.concatenate([cells.values.to_numpy() for cells in columns]))
    return bool((np.diff(values) == 1).all())
