"""The sizes past which a file is refused. docs/data.md lists them."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from stacklab.errors import InputError

LIMITS = {
    "rows": 50_000_000,
    "columns": 20_000,
    "cells": 2_000_000_000,
    "classes": 1_000,
    "bytes in a cell": 1_000_000,
    "bytes in a row": 8_000_000,
    "bytes unpacked": 20_000_000_000,
    "bytes of unpacked workbook": 1_000_000_000,
}
_ADVICE = {
    "rows": "Use fewer rows.",
    "columns": "Use fewer columns.",
    "cells": "Use fewer rows or columns.",
    "classes": "If it is a quantity, pass --task regression and a metric such as rmse.",
    "bytes in a cell": "Shorten it, or leave the column out with --drop.",
    "bytes in a row": "Is it a table?",
    "bytes of unpacked workbook": "Save it as CSV.",
}


def check_limit(what: str, count: int, where: object) -> None:
    if count > LIMITS[what]:
        message = f"{where} is past the limit of {LIMITS[what]:,} {what}. {_ADVICE.get(what, '')}"
        raise InputError(message.strip())


def check_table_size(rows: int, columns: int, where: object) -> None:
    check_limit("columns", columns, where)
    check_limit("rows", rows, where)
    check_limit("cells", rows * columns, where)


@contextmanager
def release_arrow_memory() -> Iterator[None]:
    """Arrow keeps the memory that reading took unless it is told not to, and training needs it."""
    try:
        yield
    except MemoryError:
        raise InputError("The data does not fit in memory. Use fewer rows or columns.") from None
    finally:
        pa.default_memory_pool().release_unused()
