"""Opening a recipe's files: the training, test and extra tables and the sample submission."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace

import pyarrow as pa

from stacklab.data.file_names import Source, named, split_name
from stacklab.data.infer.files import MOST_FILES, find_labels, unnamed_samples, with_train_and_test
from stacklab.data.infer.one_table import split_by_sample
from stacklab.data.join.side_table import SideTable
from stacklab.data.labels_file import LabelsFile, join_labels
from stacklab.data.read.arrow import table_in_memory
from stacklab.data.read.csv import NoRows
from stacklab.data.read.formats import open_other_table, open_table
from stacklab.data.read.limits import release_arrow_memory
from stacklab.data.read.table import RawColumns, TableFile
from stacklab.data.sources import Sources, declines_sample, find_sources
from stacklab.data.submission.choice import choose_sample
from stacklab.data.submission.sample import SampleFile, read_sample
from stacklab.data.unused import describe_unused
from stacklab.errors import InputError
from stacklab.recipe import Recipe
from stacklab.recipe.names import WORKBOOKS


@dataclass(frozen=True)
class InputFiles:
    name: str
    recipe: Recipe
    train: TableFile
    test: TableFile | None
    extra: TableFile | None
    sample: SampleFile | None
    labels: LabelsFile | None  # its columns are already in `train`
    notes: list[str]  # each step of loading appends to these two
    inferred: list[str]
    side_tables: tuple[SideTable, ...] = ()
    all_targets: RawColumns = field(default_factory=dict)  # if this is one of several


@dataclass
class _Opener:
    """Opens each file once, and keeps it open as long as `stack`."""

    recipe: Recipe
    stack: ExitStack
    train_names: list[str] = field(default_factory=list)
    tables: dict[Source, TableFile] = field(default_factory=dict)

    def rows(self, source: Source) -> TableFile:
        """A file that is laid out as the training file is."""
        return self.stack.enter_context(open_table(source, self.recipe, self.train_names))

    def other(self, source: Source) -> TableFile:
        if source not in self.tables:
            opened = open_other_table(source, self.recipe, self.train_names)
            self.tables[source] = self.stack.enter_context(opened)
        return self.tables[source]

    def sample(self, source: Source) -> TableFile:
        """A header alone gets one blank row."""
        try:
            return self.other(source)
        except NoRows as error:
            blank = pa.table([[""]] * len(error.header), names=error.header)
            return replace(table_in_memory(blank, str(source)), sep=error.sep)

    def peek(self, source: Source) -> TableFile | None:
        try:
            return self.other(source)
        except InputError:
            return None


@contextmanager
def open_inputs(recipe: Recipe) -> Iterator[InputFiles]:
    with release_arrow_memory(), ExitStack() as stack:
        opener = _Opener(recipe, stack)
        sources, files = _open_training(opener)
        if recipe.sample and sources.sample and not files.test:
            raise InputError("--sample needs a test file. Pass one with --test.")
        sources, files = _with_sample(sources, files, opener)
        if sources.is_folder:
            notes, rest = describe_unused(
                sources.others,
                files.train,
                files.test,
                recipe,
                opener.peek,
                has_sample=bool(files.sample),
            )
            files.notes.extend(notes)
            files.inferred.extend(rest)
        yield files


def column_names(recipe: Recipe) -> list[str]:
    """The training file's, even when their roles cannot be inferred or other files are refused."""
    with release_arrow_memory(), ExitStack() as stack:
        opener = _Opener(recipe, stack)
        try:
            return _open_training(opener)[1].train.names
        except InputError:
            if opener.train_names:
                return opener.train_names
            raise


def _open_training(opener: _Opener) -> tuple[Sources, InputFiles]:
    """All but the sample. The sources' `others` are those that are still unused."""
    recipe, inferred = opener.recipe, list[str]()
    by_name = find_sources(recipe)
    if in_one_file := _open_one_file(by_name, opener):
        return in_one_file
    sources = with_train_and_test(by_name, recipe, opener.peek)
    assert sources.train
    if sources != by_name:
        inferred.append(
            f"By their columns, {sources.train} is the training file and {sources.test} the test "
            "file (--test)."
        )
    train = opener.rows(sources.train)
    opener.train_names = train.names
    test, extra = (opener.rows(file) if file else None for file in (sources.test, sources.extra))
    notes = [note for table in (train, test, extra) if table for note in table.notes]
    labels = None
    if source := sources.labels or find_labels(sources, train, test, recipe, opener.peek):
        notes += opener.other(source).notes
        train, labels = join_labels(train, opener.other(source), recipe, notes)
        inferred.append(labels.summary)
        if not labels.keys and named("test", [source]):
            notes.append(
                f"{source} labels the training rows, though its name says test (--labels)."
            )
        sources = replace(sources, others=tuple(file for file in sources.others if file != source))
    if len(train.names) < 2:
        raise InputError(f"{train} has only one column. Pass its separator with --sep.")
    return sources, InputFiles(
        sources.name, recipe, train, test, extra, None, labels, notes, inferred
    )


def _open_one_file(sources: Sources, opener: _Opener) -> tuple[Sources, InputFiles] | None:
    """Without a test file of its own, the sample may list the test rows among the training rows."""
    has_test_file = sources.test not in (None, sources.train) or named("test", sources.others)
    if has_test_file or sources.labels or not sources.sample:
        return None
    candidates = [sources.train] if sources.train else sources.others[:MOST_FILES]
    is_only_way = not sources.train and len(candidates) == 1  # so its faults are the cause
    if not (sample := (opener.sample if is_only_way else opener.peek)(sources.sample)):
        return None
    for source in candidates:
        whole = opener.rows(source) if len(candidates) == 1 else opener.peek(source)
        if whole and (parts := split_by_sample(whole, sample)):
            train, test = parts
            opener.train_names = train.names
            extra = opener.rows(sources.extra) if sources.extra else None
            notes = [*whole.notes, *(extra.notes if extra else ())]
            why = f"The test rows are the {test.n_rows:,} of {source} that {sample} lists (--test)."
            recipe = opener.recipe.model_copy(update={"drop_unlabelled": True})
            files = InputFiles(sources.name, recipe, train, test, extra, None, None, notes, [why])
            others = tuple(file for file in sources.others if file != source)
            return replace(sources, train=source, test=source, others=others), files
    if is_only_way:
        raise InputError(
            f"{candidates[0]} is the only table, and {sample} does not list rows of it whose "
            "target is blank. Pass the training file itself, with --test FILE."
        )
    return None


def _with_sample(
    sources: Sources, files: InputFiles, opener: _Opener
) -> tuple[Sources, InputFiles]:
    recipe, train, test = files.recipe, files.train, files.test
    if test is None:
        return replace(sources, others=(*sources.samples, *sources.others)), files
    if recipe.sample and sources.sample:
        source = sources.sample
        sample = read_sample(opener.sample(source), train, test, recipe)
    elif declines_sample(recipe):
        return sources, files
    else:
        candidates = sources.samples or unnamed_samples(sources, train, test, opener.peek)
        chosen = choose_sample(
            candidates, opener.sample, train, test, recipe, files.notes, is_folder=sources.is_folder
        )
        if chosen is None:
            return sources, files
        source, sample = chosen
    files.notes.extend([*opener.sample(source).notes, *sample.rows.notes])
    if split_name(source.name)[1] in WORKBOOKS:
        files.notes.append(f"{source} is a workbook. The submission has its columns, but is CSV.")
    others = tuple(file for file in (*sources.samples, *sources.others) if file != source)
    return replace(sources, others=others), replace(files, sample=sample)
