"""Some hosts ship one table, in which the rows to predict have a blank target."""

import numpy as np

from stacklab.core import Array
from stacklab.data.infer.compare_tables import added_columns, among
from stacklab.data.read.some_rows import with_rows
from stacklab.data.read.table import TableFile
from stacklab.data.submission.ids import is_unique, rows_by_id


def split_by_sample(table: TableFile, sample: TableFile) -> tuple[TableFile, TableFile] | None:
    """The training and test rows, if the sample lists rows in which some column is blank."""
    if not 0 < sample.n_rows < table.n_rows - 1:
        return None
    same_name = among(sample.names[:1], table.names)
    distinct = [name for name, cells in table.head.items() if len(set(cells)) == len(cells)]
    for name in same_name or distinct[:3]:
        if (listed := _listed_rows(table, name, sample, may_lack_header=not same_name)) is not None:
            rest = np.setdiff1d(np.arange(table.n_rows), listed)
            train, test = with_rows(table, rest), with_rows(table, listed)
            if added_columns(train, test):
                return train, test
    return None


def _listed_rows(
    table: TableFile, id_name: str, sample: TableFile, *, may_lack_header: bool
) -> Array | None:
    ids = table.column(id_name)
    rows = rows_by_id(sample.read_headerless()[0], ids)  # the first may be a heading
    if not is_unique(ids) or (rows[1:] < 0).any():
        return None
    return np.unique(rows if may_lack_header and rows[0] >= 0 else rows[1:])
