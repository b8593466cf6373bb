"""What the app makes of a finished run beside a submission. Each returns sentences to show."""

from pathlib import Path
from typing import Any

from stacklab.analysis import export
from stacklab.analysis.predict import PredictOptions, write_predictions
from stacklab.data.names import count_of
from stacklab.lab.runs import RunFolder
from stacklab.predictor.evaluation import Evaluation
from stacklab.predictor.predictions import notes_to_show
from stacklab.predictor.several_targets import evaluate_targets, trained_of_run
from stacklab.progress_line import Progress
from stacklab.run.outputs import check_out
from stacklab.score_text import format_score, metric_title


def predictor(run: RunFolder, out: Path, max_models: int | None) -> list[str]:
    pruning = export.export_predictor(run, out, notes := list[str](), max_models, flag="")
    return [*pruning, *notes]


def predictions(
    run: RunFolder,
    rows: Path,
    out: Path,
    side_table: Path | None,
    progress: Progress,
    options: dict[str, Any],
) -> list[str]:
    """`options` are the fields of `PredictOptions`."""
    inputs = [rows, *export.inputs_of(run), *([side_table] if side_table else [])]
    check_out(out, inputs, run.lab.folder, flag="")
    trained = trained_of_run(run, notes := list[str]())
    if side_table:
        trained = trained.with_side_table(side_table, notes)
    write_predictions(trained, rows, out, PredictOptions(**options), notes, progress)
    return notes_to_show(notes)


def evaluation(run: RunFolder, rows: Path) -> list[str]:
    found = evaluate_targets(trained_of_run(run, notes := list[str]()), rows)
    scores = [f"{name}: {_sentence(one)}" for name, one in found.targets.items()]
    return [*(scores or [_sentence(found)]), *notes, *found.notes]


def _sentence(found: Evaluation) -> str:
    own = format_score(found.cv_score) + " (optimistic)" * found.cv_optimistic
    return (
        f"{metric_title(found.metric)} is {format_score(found.score) or 'undefined'} on "
        f"{count_of(found.rows, 'labelled row')} (95%: {found.describe_interval() or 'none'}). "
        f"The run's own score was {own}."
    )
