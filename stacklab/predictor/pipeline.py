"""All that it takes to get from new rows to a stack's predictions."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from stacklab.core import Array
from stacklab.core.feature_table import FeatureTable
from stacklab.data.dataset import Schema
from stacklab.data.derived import NOTHING_DERIVED, DerivedColumns
from stacklab.data.frames import read_frame
from stacklab.data.load import read_rows
from stacklab.engine.stack import FittedStack, Predictions, mean_prediction
from stacklab.errors import RunError, StacklabError, first_line
from stacklab.predictor.parallel import predict_in_threads
from stacklab.recipe import Recipe

_CHUNK_ROWS = 100_000
_CHUNK_CELLS = 10_000_000


@dataclass(frozen=True)
class NewRows:
    """New rows, parsed once by each schema of a pipeline."""

    frames: Sequence[pd.DataFrame]
    ids: Array | None = None

    @property
    def features(self) -> pd.DataFrame:
        return self.frames[0]


@dataclass(frozen=True)
class StackPipeline:
    schema: Schema
    stack: FittedStack
    member_schemas: dict[str, Schema]  # of the members from the lab that read rows another way
    read_options: Recipe  # its separator, encoding and the like
    derived: DerivedColumns = NOTHING_DERIVED

    @cached_property
    def schemas(self) -> list[Schema]:
        distinct = [self.schema]
        for schema in self.member_schemas.values():
            distinct += [] if schema in distinct else [schema]
        return distinct

    @cached_property
    def columns(self) -> list[str]:
        """Those that new rows must have."""
        return self.derived.inputs(name for schema in self.schemas for name in schema.kinds)

    def read_file(self, path: Path, notes: list[str]) -> Iterator[NewRows]:
        """Chunk by chunk, in the file's order."""
        size = min(_CHUNK_ROWS, _CHUNK_CELLS // max(len(s.kinds) + 1 for s in self.schemas))
        options, derived = self.read_options, self.derived
        readers = [read_rows(path, s, options, size, notes, derived) for s in self.schemas]
        for chunks in zip(*readers, strict=True):
            yield NewRows([frame for _, frame in chunks], ids=chunks[0][0])

    def read_frame(self, frame: Any, notes: list[str]) -> NewRows:
        frame = self.derived.add_to_frame(frame, self.schema, notes)
        return NewRows(
            [read_frame(frame, "rows", s, notes, note_new_categories=True) for s in self.schemas]
        )

    def predict(self, rows: NewRows) -> Array:
        """On the scale that the models learn."""
        tables, members = [FeatureTable.of(frame) for frame in rows.frames], self.stack.layers[0]
        with _model_errors():
            known = {
                name: mean_prediction(members[name], tables[self.schemas.index(schema)])
                for name, schema in self.member_schemas.items()
            }
        return predict_table(self.stack, tables[0], known)


def predict_table(stack: FittedStack, table: FeatureTable, known: Predictions) -> Array:
    """As `FittedStack.predict`, on all cores."""
    members = stack.layers[0]
    rest = {name: members[name] for name in stack.needed.intersection(members).difference(known)}
    with _model_errors():
        return stack.predict(table, {**known, **predict_in_threads(rest, table)})


@contextmanager
def _model_errors() -> Iterator[None]:
    try:
        yield
    except StacklabError:
        raise
    except Exception as error:  # a user's model may raise anything
        raise RunError(f"A model failed on the new rows. {first_line(error)}") from error
