"""Data frames from Python code, typed as the command line types the same table."""

from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stacklab.data.dataset import Schema
from stacklab.data.names import match_names, quote
from stacklab.data.parse.changed_types import as_trained, is_like
from stacklab.data.parse.columns import infer_all_parse_options, infer_kind, parse_features
from stacklab.data.parse.new_rows import NewRowParser
from stacklab.data.read.arrow import mark_categorical, stored_columns, table_in_memory
from stacklab.data.read.table import Arrow, TableFile
from stacklab.recipe import Recipe

FRAME_SUFFIX = ".frame.parquet"  # of the file that a run reads a frame from
# The words that pandas.read_csv takes for missing values, and stacklab for categories.
MISSING_TO_PANDAS = frozenset(
    {"NA", "N/A", "n/a", "#N/A", "#NA", "<NA>", "NaN", "nan", "None", "NULL", "null"}
)


def infer_schema(data: Any, name: str, notes: list[str]) -> tuple[Schema, pd.DataFrame]:
    """The schema of a frame that has only features, and its parsed rows."""
    table = table_in_memory(_with_categories_marked(_to_arrow(data)), name)
    categorical = table.categorical
    usable = [column for column in table.names if column not in table.binary]
    columns = table.read(usable, numbers=set(usable) - categorical)
    kinds = {n: "category" if n in categorical else infer_kind(columns[n]) for n in columns}
    schema = Schema(
        target="",
        id=None,
        task="regression",
        classes=(),
        kinds=kinds,
        readings=infer_all_parse_options(kinds, [columns], notes),
        decimal=".",
        new_is_missing=False,
    )
    notes += table.notes
    return schema, parse_features(columns, schema, notes)


def read_frame(
    data: Any, name: str, schema: Schema, notes: list[str], *, note_new_categories: bool = False
) -> pd.DataFrame:
    """New rows, parsed as the training rows were. Columns are matched by name."""
    arrow = _converted(_to_arrow(data), schema.kinds, schema)
    without_id = schema.model_copy(update={"id": None})
    parser = NewRowParser(table_in_memory(arrow, name), without_id, Recipe(), notes)
    features = parser.parse(parser.read())
    if note_new_categories:
        parser.note_new_categories()
        notes += _lost_category_notes(arrow, name, schema)
    return features


def with_trained_types(
    test: TableFile, train: TableFile, schema: Schema, recipe: Recipe, notes: list[str]
) -> TableFile:
    """A run's test frame gets the conversions and refusals of `read_frame`. A file stays as is."""
    if not str(test).endswith(FRAME_SUFFIX):
        return test
    changed = [
        feature
        for feature, column in match_names(schema.kinds, test.names).items()
        if not is_like(test.types[column], train.types.get(feature, pa.string()))
    ]
    if not changed and train.types:
        return test
    arrow = _converted(stored_columns(test), changed, schema)
    if not train.types:
        notes += _lost_category_notes(arrow, str(test), schema)
    return table_in_memory(arrow, str(test), recipe)


def frame_table(data: Any, name: str) -> TableFile:
    return table_in_memory(_to_arrow(data), name)


def as_stored_table(frame: Any) -> Arrow:
    """A frame that a run will read from a file."""
    return _with_categories_marked(_to_arrow(with_index_columns(frame)))


def with_index_columns(frame: Any) -> Any:
    """A named pandas index becomes a column."""
    levels = frame.index.names if isinstance(frame, pd.DataFrame) else []
    if named := [name for name in levels if name is not None and name not in frame.columns]:
        return frame.reset_index(named)
    return frame


def _converted(table: Arrow, features: Iterable[str], schema: Schema) -> Arrow:
    for feature, column in match_names(features, table.column_names).items():
        index = table.column_names.index(column)
        table = table.set_column(index, column, as_trained(table.column(index), feature, schema))
    return table


def _lost_category_notes(table: Arrow, name: str, schema: Schema) -> Iterator[str]:
    """For a category such as "NA" that the frame lacks, while it has missing values."""
    for feature in schema.features_of("category"):
        words = MISSING_TO_PANDAS.intersection(schema.options_for(feature).categories)
        for column in match_names([feature], table.column_names).values() if words else ():
            values = set(table.column(table.column_names.index(column)).to_pylist())
            if None in values and values.isdisjoint(words):
                yield (
                    f"{name} has missing values in {quote(feature)}, where training had the "
                    f"category {quote(min(words))}. They do not count as that category. If "
                    "pandas.read_csv made them from it, pass the path or keep_default_na=False."
                )


def _with_categories_marked(table: Arrow) -> Arrow:
    """Categories by their dtype, and digits that are kept as strings, such as postal codes."""

    def is_categorical(values: Arrow) -> bool:
        if values.type not in (pa.string(), pa.large_string(), pa.string_view()):
            return bool(pa.types.is_dictionary(values.type))
        return pc.all(pc.ascii_is_decimal(values.cast(pa.large_string()))).as_py() is True

    return mark_categorical(table, map(is_categorical, table.columns))


def _to_arrow(data: Any) -> Arrow:
    """From a pandas or polars frame, or an array. A column of mixed objects becomes text."""
    if isinstance(data, pa.Table):
        return data
    if hasattr(data, "to_arrow"):
        return data.to_arrow()
    data = pd.DataFrame(data)
    columns = [_arrow_column(column) for _, column in data.items()]
    return pa.table(columns, names=list(map(str, data.columns)))


def _arrow_column(column: pd.Series) -> Arrow:
    if isinstance(column.dtype, pd.IntervalDtype):
        column = column.astype("category")
    if isinstance(getattr(column.dtype, "categories", None), pd.IntervalIndex):  # from pandas.cut
        column = column.cat.rename_categories(str)
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        return pa.array(column.astype(object).map(str, na_action="ignore"), from_pandas=True)
