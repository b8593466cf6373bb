"""Running a features function on a run's training, test and extra rows."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from stacklab.core import Array
from stacklab.data.dataset import Schema
from stacklab.data.features import checks
from stacklab.data.features.call import FeatureFunction
from stacklab.data.features.cells import as_frame, cell_types, check_codes_kept, read_cells, stacked
from stacklab.data.features.made_columns import as_arrow, made_columns, with_made
from stacklab.data.features.record import FunctionRecord
from stacklab.data.features.values import as_numbers, checksum
from stacklab.data.infer.roles import ROLE_KEYS, Roles, assign_roles_so_far, categorical_kinds
from stacklab.data.inputs import InputFiles
from stacklab.data.names import is_index, match_names, quote_list, resolve_column
from stacklab.data.read.arrow import table_to_bytes
from stacklab.data.read.table import Arrow, TableFile
from stacklab.data.summary import Role
from stacklab.errors import InputError
from stacklab.user_code.modules import import_object

_HIDDEN: dict[Role, str] = {
    "target": (
        "It never gets the target, which would leak into the scores. Make features from the "
        "target in a transformer's fit(X, y), which is fitted inside each fold."
    ),
    "train only": "It does not get that column, because the test file lacks it.",
    "weight": "It does not get the weights (--weight), which may tell the target.",
    "fold": "It does not get the folds (--fold-column), which may tell the target.",
}


@dataclass(frozen=True)
class AppliedFunction:
    """What loading needs to know of a function that has run."""

    record: FunctionRecord
    rows: bytes  # those that it saw, packed
    originals: pd.DataFrame  # the features without it, of the training, test and extra rows

    def original_rows(self, train: Array, extra: Sequence[int] | Array = ()) -> pd.DataFrame:
        """These rows of the training file, and then these of the extra file."""
        record = self.record
        rows = np.r_[train, record.n_train + record.n_test + np.asarray(extra, int)]
        return self.originals.take(rows).reset_index(drop=True)

    @property
    def original_test(self) -> pd.DataFrame | None:
        record = self.record
        return self.originals[record.n_train :][: record.n_test] if record.n_test else None


def apply_function(files: InputFiles, reference: str) -> tuple[InputFiles, Roles, AppliedFunction]:
    """The files as if they held the function's result, and the roles of their columns."""
    before = assign_roles_so_far(files)
    hidden = _hidden_columns(files, before)
    shown = [name for name in files.train.names if name not in hidden]
    names = [name for name in shown if name in before.id_names or not is_index(name)]
    function = FeatureFunction(reference, import_object(reference), hidden)
    if not names:
        raise InputError(f"{function} would get no column of {files.train}. Check --test.")

    frame = as_frame(cells := stacked(_read(files, before, names)))
    began = time.monotonic()
    result = function(frame)
    seconds = time.monotonic() - began
    checks.check_names(function, result, before)
    checks.check_order(function, frame, result)
    made = made_columns(frame, result)
    for name in [name for name in before.id_names if name in made]:
        made.remove(name)
        files.notes.extend(checks.about_id(function, frame[name], result[name]))

    changed = _with_made(files, as_arrow(result, made), names)
    roles = _roles_after(before, changed, frame, result)
    used = result[[name for name in roles.features if name not in before.id_names]]
    read = {*used, roles.weight, roles.group, roles.time}
    record = FunctionRecord(
        reference=reference,
        hidden=hidden,
        id_names=before.id_names if set(before.id_names) <= set(names) else (),
        n_train=files.train.n_rows,
        n_test=files.test.n_rows if files.test else 0,
        made=tuple(name for name in made if name in read),
        checksums={name: checksum(column) for name, column in used.items()},
    )
    files.inferred.append(_summary(function, frame, result, made))
    files.notes.extend(checks.about_missing_words(function, frame))
    files.notes.extend(checks.about_chance(function, frame, used, seconds))
    if roles.time:
        files.notes.append(checks.about_time(function, frame, used, changed, roles, seconds))
    compared = [name for name in before.features if name != before.id or name == before.time]
    originals = _comparable(frame[compared or names])
    return changed, roles, AppliedFunction(record, table_to_bytes(cells), originals)


def _hidden_columns(files: InputFiles, roles: Roles) -> dict[str, str]:
    """Those that the function may not see, each with the reason."""
    in_test = match_names(files.train.names, (files.test or files.train).names)
    return {
        name: _HIDDEN.get(role, _HIDDEN["train only"])
        for name, role in roles.by_column.items()
        if role in _HIDDEN or name not in in_test
    }


def _read(files: InputFiles, roles: Roles, names: Sequence[str]) -> list[Arrow]:
    train, tables = files.train, [t for t in (files.train, files.test, files.extra) if t]
    as_codes = [name for name, kind in roles.kinds.items() if kind in ("category", "text")]
    codes = {*as_codes, *(name for name in names if roles.by_column[name] != "feature")}
    types = cell_types(tables, names, codes)
    trained = Schema(
        target=roles.target,
        id=None,
        task="regression",
        classes=(),
        kinds={},
        sep=train.sep,
        decimal=train.info.decimal,
    )
    parts = [read_cells(table, types, trained, files.recipe, files.notes) for table in tables]
    for table, part in zip(tables[1:], parts[1:], strict=True):
        if not part.num_columns:
            raise InputError(f"{table} has none of the columns, such as {quote_list(names)}.")
        check_codes_kept(table, parts[0])
    parts[0] = parts[0].select(names)
    return parts


def _with_made(files: InputFiles, made: Arrow, inputs: Sequence[str]) -> InputFiles:
    def part(table: TableFile, start: int) -> TableFile:
        return with_made(table, made.slice(start, table.n_rows), inputs)

    old, test, extra = files.train, files.test, files.extra
    train, order = part(old, 0), dict.fromkeys([*old.names, *made.column_names])
    changed = old.categorical.intersection(made.column_names)
    train = replace(  # a changed column keeps its place, and stays a category if it keeps its type
        train,
        positions={name: train.positions[name] for name in order},
        head={name: train.head[name] for name in order},
        categorical=train.categorical | {n for n in changed if made[n].type == old.types.get(n)},
    )
    return replace(
        files,
        train=train,
        test=test and part(test, old.n_rows),
        extra=extra and part(extra, old.n_rows + (test.n_rows if test else 0)),
    )


def _roles_after(
    before: Roles, files: InputFiles, frame: pd.DataFrame, result: pd.DataFrame
) -> Roles:
    """New columns are features, and removed ones are dropped. Flags may name the new ones."""
    recipe, names = files.recipe, files.train.names
    dropped = {resolve_column(name, names, "--drop") for name in recipe.drop}
    dropped.update(name for name in frame if name not in result)
    added: list[str] = [name for name in result if name not in frame]
    by_column: dict[str, Role] = {**before.by_column, **dict.fromkeys(added, "feature")}
    by_column |= dict.fromkeys([n for n in dropped if by_column[n] == "feature"], "dropped")
    columns: dict[str, Any] = {}
    for key, role in ROLE_KEYS.items():
        columns[role] = getattr(before, role)
        if not columns[role] and (asked := getattr(recipe, key)):
            columns[role] = name = resolve_column(asked, names, f"--{key.replace('_', '-')}")
            by_column[name] = role
    offered = {*before.features, *added} - dropped
    features = [n for n in names if n in offered and by_column[n] in ("feature", "time", "id")]
    kinds = {resolve_column(name, names, "--kind"): kind for name, kind in recipe.kind.items()}
    kinds = categorical_kinds(files, by_column, before.id_names) | kinds
    return replace(before, **columns, kinds=kinds, by_column=by_column, features=features)


def _summary(
    function: FeatureFunction, frame: pd.DataFrame, result: pd.DataFrame, made: Sequence[str]
) -> str:
    lists = {
        "adds": [name for name in made if name not in frame],
        "changes": [name for name in made if name in frame],
        "removes": [name for name in frame if name not in result],
    }
    done = "; ".join(f"{verb} {quote_list(names, 8)}" for verb, names in lists.items() if names)
    return f"{function} ran on {len(frame):,} rows. It {done or 'changes nothing'}."


def _comparable(frame: pd.DataFrame) -> pd.DataFrame:
    """In the dtypes that the search for copies reads."""
    numbers = {name: as_numbers(column) for name, column in frame.items()}
    return pd.DataFrame({n: frame[n] if v is None else v for n, v in numbers.items()}, copy=False)
