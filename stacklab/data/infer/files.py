"""Which file is which, where their names do not decide and their columns do."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from stacklab.data.file_names import Source, has_word, named, names_labels
from stacklab.data.infer.compare_tables import (
    added_columns,
    among,
    has_row_for_each,
    is_blank,
    is_constant,
    target_flag,
)
from stacklab.data.names import TARGET_NAMES, is_index, normalize_name
from stacklab.data.read.table import TableFile
from stacklab.data.sources import Sources, ambiguity, no_training_file
from stacklab.recipe import Recipe

Peek = Callable[[Source], TableFile | None]  # None for a file that cannot be read as a table
Tables = dict[Source, TableFile]

MOST_FILES = 30  # a folder with more holds images or logs, and they are not all opened


def with_train_and_test(sources: Sources, recipe: Recipe, peek: Peek) -> Sources:
    """The test file has the training file's columns, but for the target."""
    others = list(sources.others)
    if not sources.is_folder or (sources.train and sources.test):
        return sources
    plain = [file for file in others if not names_labels(file)]
    trains = [sources.train] if sources.train else named("train", plain)
    tests = [sources.test] if sources.test else named("test", plain)
    if sources.train and not (tests or (sources.samples and others)):
        return sources
    tables = _opened(filter(None, [sources.train, sources.test, *trains, *tests, *others]), peek)
    samples = _opened(sources.samples, peek).values()
    wanted = [*target_flag(recipe), *(name for sample in samples for name in sample.names)]

    def has_target(train: Source, test: Source) -> bool:
        labels = _unnamed_labels(tables[train], tables, tables[test])
        is_named = train in trains and test in tests
        return bool(is_named or labels or added_columns(tables[train], tables[test]))

    def has_wanted(train: Source, test: Source) -> bool:
        return bool(among(wanted, added_columns(tables[train], tables[test])))

    def has_sample_rows(_: Source, test: Source) -> bool:
        return any(has_row_for_each(sample, tables[test]) for sample in samples)

    def n_shared(train: Source, test: Source) -> int:
        """Without names, a labels file and a sample make a pair too, but a narrower one."""
        return 0 if trains else len(among(tables[test].names, tables[train].names))

    pairs = [
        (train, test)
        for train in trains or plain
        for test in tests or plain
        if train != test and train in tables and test in tables
        if has_features(tables[test], tables[train]) and has_target(train, test)
        if tests or not sources.train or has_sample_rows(train, test)
    ]
    for evidence in (has_wanted, has_sample_rows, n_shared):
        most = max((evidence(*pair) for pair in pairs), default=0)
        pairs = [pair for pair in pairs if evidence(*pair) == most]
    if not pairs and sources.train:
        return sources
    if len({train for train, _ in pairs}) != 1:
        assert recipe.data
        raise no_training_file(recipe.data, others)
    if len(pairs) > 1:
        raise ambiguity("test", [test for _, test in pairs], "with --test")
    rest = tuple(file for file in others if file not in pairs[0])
    return replace(sources, train=pairs[0][0], test=pairs[0][1], others=rest)


def has_features(table: TableFile, train: TableFile) -> bool:
    """Whether a table has most of the training file's columns, and few others."""
    names = [name for name in table.names if not is_index(name)]
    n_shared = len(among(names, train.names))
    has_most = n_shared > len(train.names) / 2 or n_shared == len(names) == len(train.names) - 1
    return has_most and n_shared >= min(0.8 * len(names), len(names) - 1)


def find_labels(
    sources: Sources, train: TableFile, test: TableFile | None, recipe: Recipe, peek: Peek
) -> Source | None:
    """Only for a training file that lacks its target."""
    train_only = added_columns(train, test) if test else []
    candidates = _opened(named("labels", sources.others), peek)
    if not candidates and sources.is_folder and test and not train_only:
        candidates = _unnamed_labels(train, _opened(sources.others, peek), test)
    if not candidates:
        return None
    samples = _opened(sources.samples, peek).values()
    wanted = target_flag(recipe) or [name for sample in samples for name in sample.names]
    if recipe.target:
        has_target = any(not is_blank(train, name) for name in among(wanted, train.names))
    else:
        usual = TARGET_NAMES.intersection(map(normalize_name, train_only if test else train.names))
        has_target = bool(usual or among(wanted, train_only))
    if has_target:
        return None
    adding = {file: added_columns(table, train) for file, table in candidates.items()}
    found = [file for file in adding if among(wanted, adding[file])]
    if not found and (not train_only or named("train", candidates)):
        found = [file for file in adding if adding[file] or len(candidates[file].names) == 1]
    if len(found) > 1:
        raise ambiguity("labels", found, "with --labels")
    return next(iter(found), None)


def unnamed_samples(
    sources: Sources, train: TableFile, test: TableFile, peek: Peek
) -> list[Source]:
    """Those with a row for each test row, and only a placeholder or a benchmark as the answer."""

    def is_sample(file: Source, table: TableFile) -> bool:
        answers = added_columns(table, test)
        answers = answers[1:] if answers[:1] == table.names[:1] and len(answers) > 1 else answers
        is_benchmark = has_word(file, "benchmark|baseline|random")
        is_placeholder = all(is_constant(table, name) for name in answers)
        has_rows = has_row_for_each(table, test) and not has_features(table, train)
        is_own = names_labels(file) and not is_benchmark
        return bool(answers) and has_rows and (is_placeholder or is_benchmark) and not is_own

    tables = _opened(filter(is_small, sources.others), peek)
    return [file for file, table in tables.items() if is_sample(file, table)]


def is_small(file: Source) -> bool:
    """Whether opening it is cheap enough to do on the chance that it helps."""
    return file.path.stat().st_size < 1 << 26


def _unnamed_labels(train: TableFile, tables: Tables, test: TableFile) -> Tables:
    """Those with a row for each training row, and few columns besides its keys.

    A column that another file gives for the test rows too is a feature.
    """
    about_test_rows = [
        table
        for table in tables.values()
        if table.n_rows == test.n_rows and not is_constant(table, table.names[-1])
    ]

    def is_labels(file: Source, table: TableFile) -> bool:
        answers = added_columns(table, train)
        is_narrow = len(answers) < len(train.names) and not has_features(table, train)
        has_rows = table.n_rows == train.n_rows != test.n_rows
        varies = not all(is_constant(table, name) for name in answers)
        is_features = any(among(answers, other.names) for other in about_test_rows)
        return has_rows and is_narrow and varies and not is_features and not named("test", [file])

    return {file: table for file, table in tables.items() if is_labels(file, table)}


def _opened(files: Iterable[Source], peek: Peek) -> Tables:
    some = list(dict.fromkeys(files))[:MOST_FILES]
    return {file: table for file in some if (table := peek(file))}
