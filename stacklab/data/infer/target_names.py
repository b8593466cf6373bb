"""Which column is the target, or which several are."""

from collections.abc import Iterator

from stacklab.data.infer.compare_tables import added_columns, among
from stacklab.data.inputs import InputFiles
from stacklab.data.names import (
    TARGET_NAMES,
    match_names,
    normalize_name,
    quote,
    quote_list,
    resolve_columns,
)
from stacklab.data.read.table import TableFile
from stacklab.data.submission.class_columns import class_columns
from stacklab.data.submission.sample import SampleFile
from stacklab.data.submission.target_columns import named_targets
from stacklab.errors import InputError, SeveralTargets


def find_target(files: InputFiles, taken: set[str | None]) -> str:
    """Raises `SeveralTargets` if there are. The `taken` columns have other roles."""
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
    in_sample = among(headings, train.names)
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
    names, reason = absent, f"{test} lacks them or leaves them blank"
    if labels := files.labels:
        names, reason = list(labels.names), f"{labels.name} holds them"
    free = [name for name in names if name not in taken]
    if len(free) > 1 and (sample is None or _has_column_for_each(sample, free, train)):
        return free, reason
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
    if labels := files.labels:
        yield [name for name in labels.names if name in train.names], f"{labels.name} holds it"
    yield absent, f"it is the only column that {test} lacks or leaves blank"
    if sample and len(headings := sample.prediction_names) > 1:
        reason = f"the columns of {sample.name} name its classes"
        keys = [normalize_name(heading) for heading in headings]
        yield [n for n in absent if all(key.startswith(normalize_name(n)) for key in keys)], reason
        yield [n for n in absent if class_columns(headings, list({*train.head[n]} - {""}))], reason
    yield _named_as_targets(absent or train.names), "by its name"


def _named_as_targets(names: list[str]) -> list[str]:
    """Beside an x, a y may be a coordinate, so a name such as target_2015 then rivals it."""
    keys = {name: normalize_name(name) for name in names}
    usual = [name for name, key in keys.items() if key in TARGET_NAMES]
    if [keys[name] for name in usual] == ["y"] and "x" in keys.values():
        return usual + [name for name, key in keys.items() if key.startswith(("target", "label"))]
    return usual


def _absent_from_test(train: TableFile, test: TableFile | None) -> list[str]:
    """Those that it lacks. Only if there are none, those that it leaves blank."""
    if test is None:
        return []
    added, in_test = added_columns(train, test), match_names(train.names, test.names)
    return [name for name in added if name not in in_test] or added
