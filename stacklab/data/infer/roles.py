"""The role of each column: which is the id, and which are features."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc

from stacklab.data.infer.target_names import find_target
from stacklab.data.inputs import InputFiles
from stacklab.data.join.side_table import added_names
from stacklab.data.names import (
    is_index,
    match_names,
    normalize_name,
    quote,
    quote_list,
    resolve_column,
)
from stacklab.data.parse.columns import infer_kind
from stacklab.data.parse.dates import look_like_dates
from stacklab.data.read.added import without_columns
from stacklab.data.read.table import RawColumns, TableFile
from stacklab.data.submission.ids import is_unique, paste
from stacklab.data.submission.sample import requested_id
from stacklab.data.summary import Role
from stacklab.errors import InputError
from stacklab.recipe import Kind

# The recipe's keys that give one column a role, which is also its field in `Roles`.
ROLE_KEYS: dict[str, Role] = {
    "time": "time",
    "fold_column": "fold",
    "group": "group",
    "weight": "weight",
}
_ID_NAMES = r"(?i:(.*[\W_])?(id|uuid)|id[\W_].*|index|row_?id)|.*[^A-Z](Id|ID)"


@dataclass(frozen=True)
class Roles:
    """All names are as in the training file."""

    target: str
    id_names: tuple[str, ...]  # each may be a column of the test file alone
    weight: str | None
    group: str | None
    time: str | None
    fold: str | None
    kinds: dict[str, Kind]  # those that the recipe or a frame's dtypes set
    by_column: dict[str, Role]  # of every training column
    features: list[str]  # includes the id, which `feature_kinds` may leave out

    @property
    def id(self) -> str | None:
        return ",".join(self.id_names) or None

    def fold_columns(self, columns: RawColumns) -> RawColumns:
        names = filter(None, (self.weight, self.group, self.time, self.fold))
        return {name: columns[name] for name in names if name in columns}


def feature_kinds(train: RawColumns, roles: Roles, files: InputFiles) -> dict[str, Kind]:
    """The id is a feature only if it is a date or the --time column, or if --kind names it.

    The columns of a joint id are features, but for one that could be the id alone.
    """
    kinds: dict[str, Kind] = {}
    for name in roles.features:
        column = train[name]
        is_id = name in roles.id_names and (len(roles.id_names) == 1 or _is_id_alone(name, files))
        if not is_id or name == roles.time or name in roles.kinds:
            kinds[name] = roles.kinds.get(name) or infer_kind(column)
        elif look_like_dates(column.values[:20]).any() and infer_kind(column) == "date":
            kinds[name] = "date"
    if not (kinds or files.recipe.oof or files.recipe.from_lab):
        raise InputError(f"{files.train} has no feature left. Check --drop, --id and --test.")
    counts = ", ".join(f"{count:,} {kind}" for kind, count in Counter(kinds.values()).items())
    files.inferred.append(f"Features: {counts} (--kind).")
    return kinds


def assign_roles(files: InputFiles) -> Roles:
    recipe, train, test, notes = files.recipe, files.train, files.test, files.notes

    def column(name: str | None, flag: str) -> str | None:
        return None if name is None else resolve_column(name, train.names, flag)

    weight, group = column(recipe.weight, "--weight"), column(recipe.group, "--group")
    time, fold = column(recipe.time, "--time"), column(recipe.fold_column, "--fold-column")
    dropped = {resolve_column(name, train.names, "--drop") for name in recipe.drop}
    kinds = {resolve_column(n, train.names, "--kind"): kind for n, kind in recipe.kind.items()}
    own = _without_joined_columns(files)
    target = find_target(own, taken={weight, group, time, fold, *dropped})
    found = _find_id(own, taken={target, weight, group, fold})
    id_names = tuple(match_names(found, train.names).get(name, name) for name in found)
    flags = {"--id": target if target in id_names else None}
    flags |= {"--weight": weight, "--group": group, "--time": time}
    flags |= {"--fold-column": fold, "--drop": target if target in dropped else None}
    for flag, name in flags.items():
        if name == target:
            raise InputError(f"{quote(target)} is the target, so {flag} cannot name it.")

    # Where a column has two roles, the later one here wins.
    given: dict[str | None, Role] = dict.fromkeys(dropped, "dropped")
    labels = files.labels.names if files.labels else []
    given |= dict.fromkeys(labels, "train only")  # even without a test file to show it
    given[time] = "time"
    given |= dict.fromkeys(id_names, "id")
    given |= {fold: "fold", group: "group", weight: "weight"}
    given[target] = "target"
    in_test = match_names(train.names, (test or train).names)
    free = [name for name in train.names if name not in given]
    indexes = [name for name in free if is_index(name) and name not in kinds]
    binary = [n for n in in_test if n in train.binary and n not in given and n not in kinds]
    given |= dict.fromkeys([*indexes, *binary], "dropped")
    by_column = {n: given.get(n, "feature" if n in in_test else "train only") for n in train.names}

    unknown = [name for name, role in by_column.items() if role == "train only"]
    if other_labels := [name for name in unknown if name in labels and name not in dropped]:
        notes.append(f"Left out, as labels that are not the target: {quote_list(other_labels)}.")
    if train_only := [name for name in unknown if name not in labels]:
        notes.append(f"Left out, because {test} lacks them: {quote_list(train_only)}.")
    if indexes:
        notes.append(f"Left out, as row numbers saved with the table: {quote_list(indexes)}.")
    if binary:
        notes.append(f"Left out, as UUIDs or bytes: {quote_list(binary)}. To use one, pass --kind.")
    usable = [name for name in train.names if name in in_test and name not in dropped]
    features = [name for name in usable if by_column[name] in ("feature", "time", "id")]
    kinds = categorical_kinds(files, by_column, id_names) | kinds
    return Roles(target, id_names, weight, group, time, fold, kinds, by_column, features)


def assign_roles_so_far(files: InputFiles) -> Roles:
    """Flags that name other columns are ignored, since a join or --features may yet add those."""
    recipe = files.recipe

    def is_known(name: str | None) -> bool:
        return bool(name and match_names([name], files.train.names))

    unknown = dict.fromkeys(key for key in ROLE_KEYS if not is_known(getattr(recipe, key)))
    kinds = {name: kind for name, kind in recipe.kind.items() if is_known(name)}
    drop = tuple(filter(is_known, recipe.drop))
    known = recipe.model_copy(update={**unknown, "kind": kinds, "drop": drop})
    return assign_roles(replace(files, recipe=known))


def categorical_kinds(
    files: InputFiles, by_column: Mapping[str, Role], id_names: Sequence[str]
) -> dict[str, Kind]:
    """For the features whose dtype in a data frame says that they are categories."""
    categorical = files.train.categorical
    names = [name for name in categorical if by_column[name] == "feature"]
    if len(id_names) > 1:
        names += [name for name in categorical & {*id_names} if not _is_id_alone(name, files)]
    return dict.fromkeys(names, "category")


def _without_joined_columns(files: InputFiles) -> InputFiles:
    """A side table gives neither the target nor the id."""
    joined = added_names(files.side_tables)
    test = files.test and without_columns(files.test, joined)
    return replace(files, train=without_columns(files.train, joined), test=test)


def _find_id(files: InputFiles, taken: set[str | None]) -> tuple[str, ...]:
    train, sample, inferred = files.train, files.sample, files.inferred
    table = files.test or train
    if sample and sample.id_index is not None:
        if sample.id_names != requested_id(files.recipe, table):
            _say_id(sample.id_names, f"{sample.name} lists its values", files)
        return sample.id_names
    if files.recipe.id is not None:
        return requested_id(files.recipe, table)
    keys = list(match_names(files.labels.keys if files.labels else [], table.names).values())
    if keys and is_unique(paste(list(table.read(keys).values()))):
        return _say_id(keys, "the labels are listed by it", files)
    taken = set(match_names([name for name in taken if name], table.names).values())
    free = [name for name in table.names if name not in taken]
    named = [name for name in free if re.fullmatch(_ID_NAMES, name)]
    for name in sorted(named, key=lambda name: normalize_name(name) != "id"):
        if _is_unique(_in_each_file(name, files)):
            return _say_id([name], "by its name, and no value repeats", files)
    first = match_names(train.names[:1], free).get(train.names[0])
    if first and len(free) > 1 and _is_unique(columns := _in_each_file(first, files)):
        is_key_type = is_index(first) or first in train.binary
        if is_key_type or _is_serial(columns):
            return _say_id([first], "it comes first, and no value repeats", files)
    inferred.append("No column is an id, so rows are numbered from 0 (--id).")
    return ()


def _say_id(names: Sequence[str], reason: str, files: InputFiles) -> tuple[str, ...]:
    together = " together" * (len(names) > 1)
    files.inferred.append(f"The id is {quote_list(names)}{together}: {reason}.")
    return tuple(names)


def _is_id_alone(name: str, files: InputFiles) -> bool:
    columns = _in_each_file(name, files)
    if not _is_unique(columns):
        return False
    has_words = any(" " in cell for cell in files.train.head[name])
    return bool(re.fullmatch(_ID_NAMES, name)) or (not has_words and _is_serial(columns))


def _in_each_file(name: str, files: InputFiles) -> list[tuple[TableFile, str]]:
    tables = filter(None, (files.train, files.test))
    return [(table, n) for table in tables for n in match_names([name], table.names).values()]


def _is_unique(columns: list[tuple[TableFile, str]]) -> bool:
    for table, name in columns:
        head = table.head[name]
        if "" in head or len(set(head)) < len(head):
            return False
        if len(pc.unique(table.column(name).values)) < table.n_rows:
            return False
    return True


def _is_serial(columns: list[tuple[TableFile, str]]) -> bool:
    """Whether a column has codes or consecutive numbers, and not measurements."""
    train, train_name = columns[0]
    if train_name not in train.numeric:
        return all(re.search(r"\d", cell) for cell in train.head[train_name])
    read = [table.read([name], numbers=[name])[name] for table, name in columns]
    if any(column.is_text for column in read):
        return False
    values = np.unique(np.concatenate([column.values.to_numpy() for column in read]))
    return bool((np.diff(values) == 1).all())
