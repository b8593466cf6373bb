"""The sample submission: which of its columns is what, and which test row each of its rows is."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from stacklab.core import Array
from stacklab.data.infer.compare_tables import among, target_flag
from stacklab.data.names import quote_list, resolve_columns
from stacklab.data.read.table import RawColumn, TableFile
from stacklab.data.submission.ids import check_ids
from stacklab.data.submission.sample_columns import IdColumn, columns_from_test, first_row_number
from stacklab.data.submission.sample_rows import SampleRows, match_rows
from stacklab.errors import InputError
from stacklab.recipe import Recipe


@dataclass(frozen=True)
class SampleFile:
    name: str
    sep: str
    header: list[str] | None
    columns: list[RawColumn]
    templates: list[str]  # for each column, as in SubmissionFormat; "" for one of predictions
    id_names: tuple[str, ...]  # the test columns that the templates number
    rows: SampleRows

    @property
    def id_index(self) -> int | None:
        return next((index for index, template in enumerate(self.templates) if template), None)

    @property
    def prediction_indexes(self) -> list[int]:
        return [index for index, template in enumerate(self.templates) if not template]

    @property
    def predictions(self) -> list[RawColumn]:
        return [self.columns[index] for index in self.prediction_indexes]

    @property
    def prediction_names(self) -> list[str]:
        return [self.header[index] for index in self.prediction_indexes] if self.header else []

    def with_predictions(self, indexes: Collection[int]) -> "SampleFile":
        """With only these of `predictions`, and with all that comes from the test file."""
        dropped = {at for index, at in enumerate(self.prediction_indexes) if index not in indexes}
        kept = [at for at in range(len(self.columns)) if at not in dropped]
        return replace(
            self,
            header=self.header and [self.header[at] for at in kept],
            columns=[self.columns[at] for at in kept],
            templates=[self.templates[at] for at in kept],
        )


def requested_id(recipe: Recipe, table: TableFile) -> tuple[str, ...]:
    """The columns that --id names. `table` is the test file if there is one."""
    if recipe.id is None or (recipe.id.lower() == "none" and recipe.id not in table.names):
        return ()
    return tuple(resolve_columns(recipe.id, table.names, f"{table} (--id)"))


def read_sample(table: TableFile, train: TableFile, test: TableFile, recipe: Recipe) -> SampleFile:
    header: list[str] | None = [table.header[position] for position in table.positions.values()]
    if _is_headerless(table, train, test):
        header, columns = None, table.read_headerless()
        columns = [replace(column, name=f"#{n}") for n, column in enumerate(columns, 1)]
    else:
        columns = list(table.read(table.names).values())
    requested = requested_id(recipe, test)
    sources = columns_from_test(columns, train, test, requested, target_flag(recipe))
    if recipe.id is not None and not requested:
        sources = _as_row_numbers(sources, columns, train, test)
    listed = [name for source in sources.values() for name in source.names]
    id_names = tuple(dict.fromkeys([*requested, *listed]))
    templates = [
        _template(sources[index], id_names) if index in sources else ""
        for index in range(len(columns))
    ]
    rows = match_rows(columns, sources, id_names, train, test)
    return SampleFile(str(table), table.sep, header, columns, templates, id_names, rows)


def row_order(sample: SampleFile | None, ids: RawColumn) -> tuple[Array, Array]:
    """The test row for each row of the submission, and the test ids as the sample writes them."""
    if sample and sample.rows.ids is not None:
        return sample.rows.order, sample.rows.ids
    check_ids(ids, "Fix it, or pass another --id. Several columns may be the id, as in --id A,B.")
    return np.arange(len(ids.rows)), ids.to_numpy()


def _is_headerless(table: TableFile, train: TableFile, test: TableFile) -> bool:
    """The headings 0 and 1 may be those of classes, so the number of rows counts most."""
    known = among(table.header, [*train.names, *test.names])
    if table.n_rows + 1 == test.n_rows:
        return all(name.isdigit() for name in known)
    if table.n_rows == test.n_rows or known:
        return False
    first, cells = table.names[0], table.head[table.names[0]]
    is_numbered = table.header == list(map(str, range(len(table.header))))
    if is_numbered and (len(set(cells)) < len(cells) or not cells[0].isdigit()):
        return False
    return first.replace(".", "", 1).isdigit() or any(first in head for head in test.head.values())


def _as_row_numbers(
    sources: dict[int, IdColumn], columns: list[RawColumn], train: TableFile, test: TableFile
) -> dict[int, IdColumn]:
    """Under --id none, the submission can repeat no test column."""
    for index, source in sources.items():
        if first_row_number(columns[index], train, test) is None:
            raise InputError(
                f"{columns[index].file.name} lists {quote_list(source.names)} of {test}, so leave "
                "out --id none. To make an id a feature, name it in --kind."
            )
    return dict.fromkeys(sources, IdColumn())


def _template(source: IdColumn, id_names: Sequence[str]) -> str:
    if source.names:
        return source.glue.join(f"{{{id_names.index(name)}}}" for name in source.names)
    return "{row}" if id_names else "{0}"  # without an id, the rows' numbers are theirs
