"""Scoring new rows with a finished run."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from stacklab import files
from stacklab.data.load import MOST_NOTES, read_rows
from stacklab.data.submission import default_layout, render
from stacklab.errors import InputError, RunError, StacklabError
from stacklab.lab.archive import Archive
from stacklab.lab.checking import checked_model
from stacklab.lab.runs import Run
from stacklab.lab.saved_model import SavedModel
from stacklab.lab.store import MemberRecord
from stacklab.models.columns import Columns
from stacklab.models.rows import Array
from stacklab.run.outputs import check_out
from stacklab.run.submitting import final_answers

_CHUNK_ROWS = 100_000
_CHUNK_CELLS = 10_000_000


def predict(run: Run, path: Path, out: Path) -> tuple[int, list[str]]:
    """Write the submission for the rows of `path`. Returns their count, and the notes on them."""
    archive, notes = Archive(run), list[str]()
    check_out(out, [path, *archive.inputs], run.lab.folder)
    if outside := [label for label, record in archive.records[0].items() if not record.models]:
        raise InputError(
            f"The run {run.id} cannot predict new rows: {', '.join(outside[:3])} came from --oof, "
            "so the lab has the predictions but not the model."
        )
    model = checked_model(archive, notes)
    if not (chunks := list(_chunks(model, path, notes))):
        raise InputError(f"{path} has no rows to predict.")
    ids, answers = (np.concatenate(part) for part in zip(*chunks, strict=True))
    if archive.has_test and len(ids) == len(order := archive.arrays["order"]):
        # The test file's own rows are listed in the sample's order.
        own, wanted = pd.Index(ids, dtype=object), archive.ids("test_ids")[order]
        if own.is_unique and (places := own.get_indexer(wanted)).min() >= 0:
            ids, answers = ids[places], answers[places]
    schema, metric = archive.schema, archive.goal.metric
    layout = archive.manifest.layout or default_layout(schema, metric)
    files.write(out, render(schema, layout, metric, ids, answers))
    return len(ids), list(dict.fromkeys(notes))[:MOST_NOTES]


def _chunks(model: SavedModel, path: Path, notes: list[str]) -> Iterator[tuple[Array, Array]]:
    """A member from the lab may have read other columns, so it gets its own reading of the file."""
    archive, schemas, places = model.archive, [model.archive.schema], {}
    for label, record in model.records[0].items():
        if (schema := model.schema_of(record)) not in schemas:
            schemas.append(schema)
        places[label] = schemas.index(schema)
    size = min(_CHUNK_ROWS, _CHUNK_CELLS // max(len(schema.kinds) + 1 for schema in schemas))
    readers = [read_rows(path, schema, archive.recipe, size, notes) for schema in schemas]
    for readings in zip(*readers, strict=True):
        tables = [Columns.of(frame) for _, frame in readings]

        def first(label: str, record: MemberRecord, tables: list[Columns] = tables) -> Array:
            return model.first_layer(record, tables[places[label]])

        try:
            predicted = model.predicted(first, tables[0])
        except StacklabError:
            raise
        except Exception as error:  # a user's model may raise anything
            said = f"{type(error).__name__}: {error}".partition("\n")[0]
            raise RunError(f"A model failed on the rows of {path}. {said}") from error
        yield (
            readings[0][0],
            final_answers(
                archive.goal, predicted, archive.arrays.get("decision"), archive.rows.target
            ),
        )
