"""Opening a recipe's files: the training, test and extra tables and the sample submission."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from stacklab.data.names import resolve_column
from stacklab.data.read.formats import open_table
from stacklab.data.read.limits import release_arrow_memory
from stacklab.data.read.table import RawColumns, TableFile
from stacklab.data.sources import Source, find_sources
from stacklab.data.submission.sample import SampleFile, read_sample
from stacklab.errors import InputError
from stacklab.recipe import Recipe


@dataclass(frozen=True)
class InputFiles:
    name: str
    recipe: Recipe
    train: TableFile
    test: TableFile | None
    extra: TableFile | None
    sample: SampleFile | None
    notes: list[str]  # each step of loading appends to these two
    inferred: list[str]
    all_targets: RawColumns = field(default_factory=dict)  # if this is one of several


@contextmanager
def open_inputs(recipe: Recipe) -> Iterator[InputFiles]:
    sources = find_sources(recipe)
    if sources.sample and not sources.test:
        raise InputError("--sample needs a test file. Pass one with --test.")
    with release_arrow_memory(), ExitStack() as stack:
        train = stack.enter_context(open_table(sources.train, recipe))
        if len(train.names) < 2:
            raise InputError(f"{train} has only one column. Pass its separator with --sep.")

        def open_other(source: Source | None, options: Recipe = recipe) -> TableFile | None:
            return stack.enter_context(open_table(source, options, train.names)) if source else None

        test, extra = open_other(sources.test), open_other(sources.extra)
        sample_table = open_other(sources.sample, recipe.model_copy(update={"header_row": None}))
        sample = None
        if sample_table and test:
            sample = read_sample(sample_table, train, test, requested_id(recipe, test))
        tables = filter(None, (train, test, extra, sample_table))
        notes = [note for table in tables for note in table.notes]
        yield InputFiles(sources.name, recipe, train, test, extra, sample, notes, inferred=[])


def requested_id(recipe: Recipe, table: TableFile) -> str | None:
    """The column that --id names. `table` is the test file if there is one."""
    if recipe.id is None or (recipe.id.lower() == "none" and recipe.id not in table.names):
        return None
    return resolve_column(recipe.id, table.names, f"{table} (--id)")
