"""A folder of Parquet parts, as Spark and Dask write one table, joined into one file."""

from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from stacklab.data.read.limits import check_table_size
from stacklab.data.read.parquet import reading
from stacklab.data.sources import parts_in
from stacklab.errors import InputError


def joined(folder: Path, out: Path) -> Path:
    """Folders such as year=2024 give columns. One part may type a column more narrowly."""
    if not (files := [str(part) for part in parts_in(folder)]):
        raise InputError(f"{folder} holds no Parquet files.")
    options = {"format": "parquet", "partitioning": "hive", "partition_base_dir": str(folder)}
    with reading(folder.name):
        parts = ds.dataset(files, **options)
        schemas = [parts.schema, *(part.physical_schema for part in parts.get_fragments())]
        schema = pa.unify_schemas(schemas, promote_options="permissive")
        check_table_size(parts.count_rows(), len(schema), folder.name)
        with pq.ParquetWriter(out, schema) as writer:
            for batch in ds.dataset(files, schema, **options).to_batches():
                writer.write_batch(batch)
    return out
