"""Choosing the sample to follow, among files that no flag has named."""

from collections.abc import Callable, Sequence

from stacklab.data.file_names import Source, rank
from stacklab.data.infer.compare_tables import among, has_row_for_each, target_flag
from stacklab.data.names import quote_list
from stacklab.data.read.table import TableFile
from stacklab.data.sources import ambiguity
from stacklab.data.submission.class_columns import class_columns, numbered_columns
from stacklab.data.submission.sample import SampleFile, read_sample, requested_id
from stacklab.errors import InputError
from stacklab.recipe import Recipe


def choose_sample(
    candidates: Sequence[Source],
    open_sample: Callable[[Source], TableFile],
    train: TableFile,
    test: TableFile,
    recipe: Recipe,
    notes: list[str],
    *,
    is_folder: bool,
) -> tuple[Source, SampleFile] | None:
    """A competition's own sample must fit. One that may be for something else gets a note."""
    requested_id(recipe, test)  # a mistyped --id is no fault of a sample's
    fitting, refusals, warnings = [], [], []
    for source in candidates:
        may_be_other = not is_folder or rank("sample", source) in (3, None)
        has_test_rows = False
        try:
            table = open_sample(source)
            has_test_rows = has_row_for_each(table, test)
            sample = read_sample(table, train, test, recipe)
            if may_be_other:
                _check_targets(sample, train, recipe)
            fitting.append((source, sample))
        except InputError as error:
            if may_be_other and (recipe.target or not has_test_rows):
                warnings.append(
                    f"The submission does NOT follow {source}, which seems to be for something "
                    f"else. {error} To silence this, pass --sample none."
                )
            else:
                refusals.append(InputError(f"{error} To go without a sample, pass --sample none."))
    if len({tuple(sample.header or ()) for _, sample in fitting}) > 1:
        raise ambiguity("sample", [source for source, _ in fitting], "with --sample")
    if fitting:
        return fitting[0]
    if refusals:
        raise refusals[0]
    notes += warnings
    return None


def _check_targets(sample: SampleFile, train: TableFile, recipe: Recipe) -> None:
    """Refuses a sample that asks for other targets than this run's."""
    headings, targets = sample.prediction_names, among(target_flag(recipe), train.names)
    if asked := among(headings, train.names):
        fits = not targets or set(asked) == set(targets)
    elif len(sample.predictions) > 1 and len(targets) == 1:
        classes = [*filter(None, train.column(targets[0]).distinct()[0][:1001].to_pylist())]
        is_numbered = not headings or numbered_columns(headings)
        fits = bool(class_columns(headings, classes)) or bool(
            is_numbered and len(sample.predictions) == len(classes)
        )
    else:
        fits = not sample.rows.is_example  # neither its ids nor its headings tie it to this data
    if not fits:
        raise InputError(f"It asks for {quote_list(headings) or 'other columns'}.")
