"""Which column is the target, which the id, and which are features."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from stacklab.data.inputs import InputFiles, requested_id
from stacklab.data.names import (
    is_index,
    match_names,
    normalize_name,
    quote,
    quote_list,
    resolve_column,
    resolve_columns,
)
from stacklab.data.parse.columns import infer_kind
from stacklab.data.parse.dates import look_like_dates
from stacklab.data.parse.numbers import MISSING
from stacklab.data.read.table import RawColumns, TableFile
from stacklab.data.submission.class_columns import class_columns
from stacklab.data.submission.sample import SampleFile
from stacklab.data.submission.target_columns import named_targets
from stacklab.data.summary import Role
from stacklab.errors import InputError, SeveralTargets
from stacklab.recipe import Kind

_TARGET_NAMES = {"target", "label", "class", "y", "目的変数"}
_ID_NAMES = r"(?i:(.*[\W_])?(id|uuid)|id[\W_].*|index|row_?id)|.*[^A-Z](Id|ID)"


@dataclass(frozen=True)
class Roles:
    """All names are as in the training file."""

    target: str
    id: str | None  # may be a column of the test file alone
    weight: str | None
    group: str | None
    time: str | None
    fold: str | None
    kinds: dict[str, Kind]  # those that the recipe or a frame's dtypes set
    by_column: dict[str, Role]  # of every training column
    features: list[str]  # includes the id, which `feature_kinds` keeps only if it is a date

    def fold_columns(self, columns: RawColumns) -> RawColumns:
        names = filter(None, (self.weight, self.group, self.time, self.fold))
        return {name: columns[name] for name in names if name in columns}


def feature_kinds(train: RawColumns, roles: Roles, files: InputFiles) -> dict[str, Kind]:
    """The id is a feature only if it is a date or the --time column, or if --kind names it."""
    kinds: dict[str, Kind] = {}
    for name in roles.features:
        column = train[name]
        if name != roles.id or name == roles.time or name in roles.kinds:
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
    target = _find_target(files, taken={weight, group, time, fold, *dropped})
    id_name = _find_id(files, taken={target, weight, group, fold})
    if id_name is not None:
        id_name = match_names([id_name], train.names).get(id_name, id_name)
    flags = {"--id": id_name, "--weight": weight, "--group": group, "--time": time}
    flags |= {"--fold-column": fold, "--drop": target if target in dropped else None}
    for flag, name in flags.items():
        if name == target:
            raise InputError(f"{quote(target)} is the target, so {flag} cannot name it.")

    # Where a column has two roles, the later one here wins.
    given: dict[str | None, Role] = dict.fromkeys(dropped, "dropped")
    given |= {time: "time", id_name: "id", fold: "fold", group: "group", weight: "weight"}
    given[target] = "target"
    in_test = match_names(train.names, (test or train).names)
    free = [name for name in train.names if name not in given]
    indexes = [name for name in free if is_index(name) and name not in kinds]
    binary = [n for n in in_test if n in train.binary and n not in given and n not in kinds]
    given |= dict.fromkeys([*indexes, *binary], "dropped")
    by_column = {n: given.get(n, "feature" if n in in_test else "train only") for n in train.names}

    if train_only := [name for name, role in by_column.items() if role == "train only"]:
        notes.append(f"Left out, because {test} lacks them: {quote_list(train_only)}.")
    if indexes:
        notes.append(f"Left out, as row numbers saved with the table: {quote_list(indexes)}.")
    if binary:
        notes.append(f"Left out, as UUIDs or bytes: {quote_list(binary)}. To use one, pass --kind.")
    usable = [name for name in train.names if name in in_test and name not in dropped]
    features = [name for name in usable if by_column[name] in ("feature", "time", "id")]
    categorical = [name for name in train.categorical if by_column[name] == "feature"]
    kinds = {**dict.fromkeys(categorical, "category"), **kinds}
    return Roles(target, id_name, weight, group, time, fold, kinds, by_column, features)


def _find_target(files: InputFiles, taken: set[str | None]) -> str:
    recipe, train = files.recipe, files.train
    if recipe.target is None:
        targets, reason = _infer_target_columns(files, taken)
        files.inferred.append(f"The target is {quote(targets[0])}: {reason}.")
    else:
        targets, reason = resolve_columns(recipe.target, train.names, "--target"), ""
    for target in targets:
        if train.header.count(train.header[train.positions[target]]) > 1:
            raise InputError(
                f"{train} has the target {quote(target)} twice in its header, and the copy would "
                "leak it. Remove or rename one."
            )
    if len(targets) == 1:
        return targets[0]
    if clash := [target for target in targets if target in taken]:
        raise InputError(
            f"{quote(clash[0])} is a target, so --drop, --weight, --group, --time and "
            "--fold-column cannot name it. Choose the targets with --target."
        )
    raise SeveralTargets(targets, reason)


def _infer_target_columns(files: InputFiles, taken: set[str | None]) -> tuple[list[str], str]:
    """The targets, and the reason for choosing them."""
    train, test, sample = files.train, files.test, files.sample
    absent = _absent_from_test(train, test)
    headings = sample.prediction_names if sample else []
    in_sample = list(match_names(headings, train.names).values())
    # A test file may hold the targets, filled in or with a placeholder.
    named = named_targets(headings, absent or in_sample)
    asked = [name for name in dict.fromkeys(named) if name]
    if sample and len(asked) > 1 and (None not in named or len(set(in_sample) & set(absent)) > 1):
        return asked, f"{sample.name} asks for them"
    for names, reason in _target_candidates(files, in_sample, absent):
        if len(free := [name for name in names if name not in taken]) == 1:
            return free, reason
    if test and not match_names(train.names, test.names):
        raise InputError(
            f"{train} ({quote_list(train.names, 3)}) and {test} ({quote_list(test.names, 3)}) "
            "have no column in common. Check --sep and --header-row, then pass --target."
        )
    free = [name for name in absent if name not in taken]
    if len(free) > 1 and (sample is None or _has_column_for_each(sample, free, train)):
        return free, f"{test} lacks them or leaves them blank"
    choices = quote_list(absent or train.names, 12)
    raise InputError(f"Which column of {train} is the target? Pass --target: {choices}.")


def _has_column_for_each(sample: SampleFile, names: list[str], train: TableFile) -> bool:
    """Not if the sample's columns could as well be the classes of one of them."""
    width = len(sample.predictions)
    return width == len(names) and all(len({*train.head[n]} - {""}) != width for n in names)


def _target_candidates(
    files: InputFiles, in_sample: list[str], absent: list[str]
) -> Iterator[tuple[list[str], str]]:
    """The columns that each rule points to, and its reason. The surest rule comes first."""
    train, test, sample = files.train, files.test, files.sample
    if sample and len(sample.predictions) == 1:
        yield in_sample, f"{sample.name} asks for it"
    yield absent, f"it is the only column that {test} lacks or leaves blank"
    if sample and len(headings := sample.prediction_names) > 1:
        reason = f"the columns of {sample.name} name its classes"
        keys = [normalize_name(heading) for heading in headings]
        yield [n for n in absent if all(key.startswith(normalize_name(n)) for key in keys)], reason
        yield [n for n in absent if class_columns(headings, list({*train.head[n]} - {""}))], reason
    yield [n for n in absent or train.names if normalize_name(n) in _TARGET_NAMES], "by its name"


def _absent_from_test(train: TableFile, test: TableFile | None) -> list[str]:
    if test is None:
        return []
    in_test = match_names(train.names, test.names)
    if absent := [name for name in train.names if name not in in_test and not is_index(name)]:
        return absent

    def is_blank(cells: list[str]) -> bool:
        return all(cell.lower() in MISSING for cell in cells)

    return [n for n in in_test if is_blank(test.head[in_test[n]]) and not is_blank(train.head[n])]


def _find_id(files: InputFiles, taken: set[str | None]) -> str | None:
    train, sample, inferred = files.train, files.sample, files.inferred
    table = files.test or train
    if files.recipe.id is not None:
        return requested_id(files.recipe, table)
    if sample and sample.id_index is not None:
        if sample.id is not None:
            inferred.append(f"The id is {quote(sample.id)}: {sample.name} lists its values.")
        return sample.id
    taken = set(match_names([name for name in taken if name], table.names).values())
    free = [name for name in table.names if name not in taken]
    named = [name for name in free if re.fullmatch(_ID_NAMES, name)]
    for name in sorted(named, key=lambda name: normalize_name(name) != "id"):
        if _is_unique(_in_each_file(name, files)):
            inferred.append(f"The id is {quote(name)}: by its name, and no value repeats.")
            return name
    first = match_names(train.names[:1], free).get(train.names[0])
    if first and len(free) > 1 and _is_unique(columns := _in_each_file(first, files)):
        is_key_type = is_index(first) or first in train.binary
        if is_key_type or _is_serial(columns):
            inferred.append(f"The id is {quote(first)}: it comes first, and no value repeats.")
            return first
    inferred.append("No column is an id, so rows are numbered from 0 (--id).")
    return None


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
