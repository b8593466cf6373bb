"""Scoring new rows with a finished run."""

from pathlib import Path

import numpy as np

from stacklab import files
from stacklab.data.load import MOST_NOTES
from stacklab.errors import InputError
from stacklab.lab.artifacts import RunArtifacts
from stacklab.lab.runs import RunFolder
from stacklab.lab.submission import assemble_submission
from stacklab.predictor.from_run import predictor_of_run
from stacklab.run.outputs import check_out


def predict(run: RunFolder, path: Path, out: Path) -> tuple[int, list[str]]:
    """Write the submission for the rows of `path`. Returns their count, and the notes on them."""
    artifacts, notes = RunArtifacts(run), list[str]()
    check_out(out, [path, *artifacts.inputs], run.lab.folder)
    pipeline = predictor_of_run(artifacts, notes).pipeline
    chunks = [(rows.ids, pipeline.predict(rows)) for rows in pipeline.read_file(path, notes)]
    if not chunks:
        raise InputError(f"{path} has no rows to predict.")
    ids, predicted = (np.concatenate(part) for part in zip(*chunks, strict=True))
    decision = pipeline.stack.final.decision
    files.write(out, assemble_submission(artifacts, predicted, decision, ids).to_csv())
    return len(ids), list(dict.fromkeys(notes))[:MOST_NOTES]
