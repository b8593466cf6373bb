"""Parquet files, and folders of parts as Spark and Dask write them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from stacklab.data.names import quote_list
from stacklab.data.read.arrow import typed_table
from stacklab.data.read.limits import check_limit, check_table_size
from stacklab.data.read.table import Arrow, TableFile
from stacklab.data.sources import parquet_parts
from stacklab.errors import InputError
from stacklab.recipe import Recipe


def open_parquet(path: Path, name: str, recipe: Recipe) -> TableFile:
    with _opened(path, name) as file:
        schema, meta = file.schema_arrow, file.metadata
        check_table_size(meta.num_rows, len(schema), name)
        size = sum(meta.row_group(group).total_byte_size for group in range(meta.num_row_groups))
        check_limit("bytes unpacked", size, name)
        indexes = (schema.pandas_metadata or {}).get("index_columns", [])
    stored = schema.names
    if len(set(stored)) < len(stored):
        repeated = sorted({field for field in stored if stored.count(field) > 1})
        raise InputError(
            f"{name} has more than one column named {quote_list(repeated)}. Rename them."
        )
    index = range(0)  # a named RangeIndex, which pandas stores as metadata, becomes the last column
    for entry in indexes:
        if isinstance(entry, dict) and entry.get("name") and entry["name"] not in stored:
            index = range(entry["start"], entry["stop"], entry["step"])
            if len(index) == meta.num_rows:
                schema = schema.append(pa.field(str(entry["name"]), pa.int64()))

    def fetch(columns: list[int], size: int | None) -> Iterator[list[Arrow]]:
        fields, start = [stored[min(column, len(stored) - 1)] for column in columns], 0
        with _opened(path, name) as file:
            for batch in file.iter_batches(size, columns=fields) if size else [file.read(fields)]:
                table, part = pa.table(batch), index[start : start + len(batch)]
                index_values = pa.chunked_array([np.arange(part.start, part.stop, part.step)])
                yield [table[stored[c]] if c < len(stored) else index_values for c in columns]
                start += len(batch)

    return typed_table(name, schema, meta.num_rows, fetch, recipe)


@contextmanager
def _opened(path: Path, name: str) -> Iterator[Arrow]:
    with _input_errors(name), pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 16) as file:
        yield file


@contextmanager
def _input_errors(name: str) -> Iterator[None]:
    """Turns Arrow's errors into one line that names the file."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except (pa.ArrowException, OSError, ValueError) as error:
        reason = " ".join(str(error).split())[:200]
        raise InputError(f"{name} cannot be read as Parquet: {reason!r}.") from None


def join_parts(folder: Path, out: Path) -> Path:
    """Folders such as year=2024 give columns. One part may type a column more narrowly."""
    import pyarrow.dataset as ds  # slow to import, and only folders need it

    if not (files := [str(part) for part in parquet_parts(folder)]):
        raise InputError(f"{folder} holds no Parquet files.")
    options = {"format": "parquet", "partitioning": "hive", "partition_base_dir": str(folder)}
    with _input_errors(folder.name):
        parts = ds.dataset(files, **options)
        schemas = [parts.schema, *(part.physical_schema for part in parts.get_fragments())]
        schema = pa.unify_schemas(schemas, promote_options="permissive")
        check_table_size(parts.count_rows(), len(schema), folder.name)
        with pq.ParquetWriter(out, schema) as writer:
            for batch in ds.dataset(files, schema, **options).to_batches():
                writer.write_batch(batch)
    return out
