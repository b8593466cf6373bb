"""Scoring new rows with a finished run."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from stacklab import files
from stacklab.core import Array
from stacklab.core.feature_table import FeatureTable
from stacklab.data.load import MOST_NOTES, read_rows
from stacklab.engine.stack import mean_prediction
from stacklab.errors import InputError, RunError, StacklabError
from stacklab.lab.artifacts import RunArtifacts
from stacklab.lab.model_check import load_checked_model
from stacklab.lab.runs import RunFolder
from stacklab.lab.saved_model import SavedModel
from stacklab.lab.submission import assemble_submission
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
    if not (chunks := list(_predict_in_chunks(model, path, notes))):
        raise InputError(f"{path} has no rows to predict.")
    ids, predicted = (np.concatenate(part) for part in zip(*chunks, strict=True))
    files.write(out, assemble_submission(artifacts, predicted, model.final.decision, ids).to_csv())
    return len(ids), list(dict.fromkeys(notes))[:MOST_NOTES]


def _predict_in_chunks(
    model: SavedModel, path: Path, notes: list[str]
) -> Iterator[tuple[Array, Array]]:
    """The ids and predictions. The file is read again for each member with a schema of its own."""
    artifacts, stack = model.artifacts, model.stack()
    schemas = {name: model.schema_of(record) for name, record in artifacts.records[0].items()}
    others = {n: s for n, s in schemas.items() if s is not artifacts.schema and n in stack.needed}
    distinct = [artifacts.schema]
    for schema in others.values():
        distinct += [] if schema in distinct else [schema]

    size = min(_CHUNK_ROWS, _CHUNK_CELLS // max(len(schema.kinds) + 1 for schema in distinct))
    readers = [read_rows(path, schema, artifacts.recipe, size, notes) for schema in distinct]
    for chunks in zip(*readers, strict=True):
        tables = [FeatureTable.of(frame) for _, frame in chunks]
        try:
            known = {
                name: mean_prediction(stack.layers[0][name], tables[distinct.index(schema)])
                for name, schema in others.items()
            }
            predicted = stack.predict(tables[0], known)
        except StacklabError:
            raise
        except Exception as error:  # a user's model may raise anything
            message = f"{type(error).__name__}: {error}".partition("\n")[0]
            raise RunError(f"A model failed on the rows of {path}. {message}") from error
        yield chunks[0][0], predicted
