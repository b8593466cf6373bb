"""Some hosts ship one table, in which the rows to predict have a blank target."""

import numpy as np

from stacklab.core import Array
from stacklab.data.infer.compare_tables import added_columns
from stacklab.data.names import match_names
from stacklab.data.read.some_rows import with_rows
from stacklab.data.read.table import RawColumn, TableFile
from stacklab.data.submission.ids import is_unique, rows_by_id


def split_by_sample(table: TableFile, sample: TableFile) -> tuple[TableFile, TableFile] | None:
    """The training and test rows, if the sample lists rows in which some column is blank."""
    if not 0 < sample.n_rows < table.n_rows - 1:
        return None
    distinct = [name for name, cells in table.head.items() if len(set(cells)) == len(cells)]
    by_name = list(match_names(sample.names, distinct).items())
    for heading, name in by_name or [(sample.names[0], name) for name in distinct[:3]]:
        wanted = sample.read_headerless()[sample.names.index(heading)]
        listed = _listed_rows(wanted, table.column(name), may_lack_header=not by_name)
        if listed is not None:
            rest = np.setdiff1d(np.arange(table.n_rows), listed)
            train, test = with_rows(table, rest), with_rows(table, listed)
            if added_columns(train, test):
                return train, test
    return None


def _listed_rows(wanted: RawColumn, ids: RawColumn, *, may_lack_header: bool) -> Array | None:
    """`wanted` starts with the sample's first line."""
    rows = rows_by_id(wanted, ids)
    if not is_unique(ids) or (rows[1:] < 0).any():
        return None
    return np.unique(rows if may_lack_header and rows[0] >= 0 else rows[1:])
