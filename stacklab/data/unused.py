"""The files of a folder that a run does not use, and the flag that would use each."""

import shlex
from collections.abc import Iterable
from pathlib import Path

from stacklab.data.file_names import Source, named, names_labels, split_name
from stacklab.data.infer.compare_tables import added_columns, among, has_row_for_each, target_flag
from stacklab.data.infer.files import MOST_FILES, Peek, has_features, is_small
from stacklab.data.names import is_index, match_names, quote_list
from stacklab.data.parse.categories import match_categories
from stacklab.data.read.table import TableFile
from stacklab.errors import InputError, printable
from stacklab.recipe import Recipe
from stacklab.recipe.names import FORMATS

_MOST_HINTS = 8


def describe_unused(
    files: Iterable[Source],
    train: TableFile,
    test: TableFile | None,
    recipe: Recipe,
    peek: Peek,
    *,
    has_sample: bool,
) -> tuple[list[str], list[str]]:
    """A note for each file that a flag would use, and one sentence for the rest."""
    targets = among(target_flag(recipe), train.names)
    targets = targets or (added_columns(train, test) if test else [])
    notes: list[str] = []
    rest = []
    for number, file in enumerate(files):
        hint = None
        if len(notes) < _MOST_HINTS and number < MOST_FILES:
            if is_small(file) and (table := peek(file)):
                hint = _hint(file, table, train, test, targets)
            elif not is_small(file) and split_name(file.name)[1] in FORMATS:
                hint = "If it is a side table, pass {}", "--join", ""
        if hint is None or (hint[1] == "--sample" and has_sample):
            rest.append(file)
            continue
        advice, flag, key = hint
        path = Path(file.member) if file.member else _from_here(file.path)
        command = f"{flag} {shlex.quote(f'{path}{key}')}"
        unpack = " It must be unpacked first." * bool(file.member)
        notes.append(printable(f"{file} is not used.{unpack} {advice.format(command)}"))
    return notes, [printable(f"Not used: {quote_list(rest, 12, str)}.")] if rest else []


def _hint(
    file: Source, table: TableFile, train: TableFile, test: TableFile | None, targets: list[str]
) -> tuple[str, str, str] | None:
    """A sentence with a place for the flag; the flag; and what follows the file's name."""
    has_target = bool(among(targets, table.names))
    if named("sample", [file]):
        return None if test else ("It needs a test file: pass --test FILE {}", "--sample", "")
    is_for_test = bool(test and has_row_for_each(table, test))
    if has_features(table, train) and len(among(table.names, train.names)) > 2:
        if has_target or not added_columns(train, table):
            if is_for_test and names_labels(file):
                return None
            if named("test", [file]):
                return "To predict its rows, pass {}", "--test", ""
            return "To train on its rows too, pass {}", "--extra", ""
        return "To predict its rows, pass {}", "--test", ""
    if named("labels", [file]):
        return "To take the targets from it, pass {}", "--labels", ""
    if has_target or names_labels(file):  # answers or predictions, which a join would leak
        is_submission = is_for_test and not names_labels(file)
        return ("To take it as the sample, pass {}", "--sample", "") if is_submission else None
    try:
        key = _key(table, train, targets)
    except InputError:
        return None
    if key is None:
        return None
    advice = "To add its columns, pass {}"
    if named("train", [file]) and test:
        advice = "To add its columns, append the same for the test rows to it and pass {}"
    has_more_keys = key[0] == key[1] and len(among(table.names, train.names)) > 1
    return advice, "--join", "" if has_more_keys else f":{key[0]}={key[1]}"


def _key(table: TableFile, train: TableFile, targets: list[str]) -> tuple[str, str] | None:
    """Its column and the training file's that share the most values. Numbers must share a name."""
    ours = [name for name in train.names if name not in targets and not is_index(name)]
    pairs = list(match_names(table.names, ours).items())
    if len(pairs) == len(table.names):
        return None
    words = [name for name in ours if name not in train.numeric][:200]
    pairs += [(theirs, own) for theirs in table.names[:3] for own in words]
    pairs += [(table.names[0], own) for own in ours if own.lower().endswith("id")]
    values = {name: table.column(name).distinct()[0] for name in dict(pairs)}

    def n_matches(pair: tuple[str, str]) -> int:
        cells = sorted(set(train.head[pair[1]]) - {""})
        count = int((match_categories(cells, values[pair[0]]) >= 0).sum()) if cells else 0
        is_named = bool(match_names(pair[:1], pair[1:]))
        return count * (1 + is_named) if is_named or count > max(len(cells) / 2, 2) else 0

    best = max(pairs, key=n_matches, default=None)
    return best if best and n_matches(best) else None


def _from_here(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
