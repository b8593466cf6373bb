"""Scoring new rows with a finished run."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from stacklab import files
from stacklab.core import Array
from stacklab.core.feature_table import FeatureTable
from stacklab.data.load import MOST_NOTES, read_rows
from stacklab.data.submission.write import (
    default_submission_format,
    final_answers,
    render_submission,
)
from stacklab.errors import InputError, RunError, StacklabError
from stacklab.lab.artifacts import RunArtifacts
from stacklab.lab.model_check import load_checked_model
from stacklab.lab.runs import RunFolder
from stacklab.lab.saved_model import SavedModel
from stacklab.lab.store import MemberRecord
from stacklab.run.outputs import check_out

_CHUNK_ROWS = 100_000
_CHUNK_CELLS = 10_000_000


def predict(run: RunFolder, path: Path, out: Path) -> tuple[int, list[str]]:
    """Write the submission for the rows of `path`. Returns their count, and the notes on them."""
    artifacts, notes = RunArtifacts(run), list[str]()
    check_out(out, [path, *artifacts.inputs], run.lab.folder)
    if outside := [label for label, record in artifacts.records[0].items() if not record.models]:
        raise InputError(
            f"The run {run.id} cannot predict new rows: {', '.join(outside[:3])} came from --oof, "
            "so the lab has the predictions but not the model."
        )
    model = load_checked_model(artifacts, notes)
    if not (chunks := list(_chunks(model, path, notes))):
        raise InputError(f"{path} has no rows to predict.")
    ids, answers = (np.concatenate(part) for part in zip(*chunks, strict=True))
    if artifacts.has_test and len(ids) == len(order := artifacts.arrays["order"]):
        # The test file's own rows are listed in the sample's order.
        own, wanted = pd.Index(ids, dtype=object), artifacts.ids("test_ids")[order]
        if own.is_unique and (indexes := own.get_indexer(wanted)).min() >= 0:
            ids, answers = ids[indexes], answers[indexes]
    schema, metric = artifacts.schema, artifacts.objective.metric
    layout = artifacts.manifest.layout or default_submission_format(schema, metric)
    files.write(out, render_submission(schema, layout, metric, ids, answers))
    return len(ids), list(dict.fromkeys(notes))[:MOST_NOTES]


def _chunks(model: SavedModel, path: Path, notes: list[str]) -> Iterator[tuple[Array, Array]]:
    """A member from the lab may have read other columns, so it gets its own reading of the file."""
    artifacts, schemas, indexes = model.artifacts, [model.artifacts.schema], {}
    for label, record in model.records[0].items():
        if (schema := model.schema_of(record)) not in schemas:
            schemas.append(schema)
        indexes[label] = schemas.index(schema)
    size = min(_CHUNK_ROWS, _CHUNK_CELLS // max(len(schema.kinds) + 1 for schema in schemas))
    readers = [read_rows(path, schema, artifacts.recipe, size, notes) for schema in schemas]
    for readings in zip(*readers, strict=True):
        tables = [FeatureTable.of(frame) for _, frame in readings]

        def first(label: str, record: MemberRecord, tables: list[FeatureTable] = tables) -> Array:
            return model.first_layer(record, tables[indexes[label]])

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
                artifacts.objective,
                predicted,
                artifacts.arrays.get("decision"),
                artifacts.rows.target,
            ),
        )
