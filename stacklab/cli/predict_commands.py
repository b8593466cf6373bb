"""The commands that take a run or a predictor file to new rows."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from stacklab.cli.flags import LAB, AnswersFlag, LabFolder
from stacklab.cli.output import print_line, print_notes, print_table
from stacklab.errors import InputError
from stacklab.progress_line import progress_line
from stacklab.score_text import format_score

if TYPE_CHECKING:
    from stacklab.predictor.evaluation import Evaluation
    from stacklab.predictor.several_targets import Trained

Source = Annotated[
    str, Parameter(help='A run\'s id, a part of it or "last", or else a predictor file.')
]
Trust = Annotated[bool, Parameter(help="Load a predictor file that holds pickles or code.")]


def predict(
    run: Source,
    file: Annotated[Path, Parameter(help="The rows to predict.")],
    /,
    *,
    proba: Annotated[bool, Parameter(help="Write probabilities.")] = False,
    threshold: Annotated[
        float | None, Parameter(help="Write labels: the positive one above this probability.")
    ] = None,
    answers: AnswersFlag = None,
    interval: Annotated[
        float | None, Parameter(help="Regression: add bounds with this coverage, such as 0.9.")
    ] = None,
    explain: Annotated[
        int | None, Parameter(help="Add each row's N most telling columns, with their shares.")
    ] = None,
    join: Annotated[
        list[Path] | None, Parameter(help="A newer side table, in place of the run's.")
    ] = None,
    out: Annotated[Path, Parameter(help="The file to write.")] = Path("predictions.csv"),
    trust: Trust = False,
    lab: LabFolder = LAB,
) -> None:
    from stacklab.run.outputs import check_out

    predictor, inputs = _open(run, lab, trust, notes := list[str]())
    check_out(out, [file, *inputs, *(join or ())], lab)
    for newer in join or ():
        predictor = predictor.with_side_table(newer, notes)
    from stacklab.analysis.predict import PredictOptions, write_predictions
    from stacklab.predictor.predictions import notes_to_show

    options = PredictOptions(proba, answers, threshold, interval, explain)
    with progress_line() as progress:
        rows = write_predictions(predictor, file, out, options, notes, progress)
    print_notes(notes_to_show(notes))
    print_line(f"Wrote {out}: {rows:,} rows.")


def evaluate(
    run: Source,
    /,
    *rest: Annotated[
        str,
        Parameter(
            name="[OTHER] FILE",
            help="The labelled rows. Before them, a second run or predictor to compare.",
        ),
    ],
    json: Annotated[bool, Parameter(help="Print the result as JSON.")] = False,
    trust: Trust = False,
    lab: LabFolder = LAB,
) -> None:
    if len(rest) not in (1, 2):
        raise InputError(
            "evaluate takes one or two runs or predictors, and then a file of labelled rows."
        )
    names, notes = [run, *rest[:-1]], list[str]()
    first, *other = (_open(name, lab, trust, notes)[0] for name in names)
    from stacklab.predictor.several_targets import evaluate_targets

    evaluation = evaluate_targets(first, Path(rest[-1]), *other)
    evaluation = evaluation.model_copy(update={"notes": [*notes, *evaluation.notes]})
    print_notes(evaluation.notes)
    if json:
        print(evaluation.model_dump_json())
    elif evaluation.targets:
        _print_targets(evaluation, names)
    else:
        _print_evaluation(evaluation, names)


def _open(name: str, lab: Path, trust: bool, notes: list[str]) -> tuple["Trained", list[Path]]:
    """The predictor, and the files that it came from, which no output may replace."""
    from stacklab.engine.executors.pool import one_thread_each
    from stacklab.lab.runs import Lab
    from stacklab.lab.targets import find_run

    path, start = Path(name), Path(name.partition(":")[0])
    is_file = path.is_file() or bool(start.suffix) or len(start.parts) > 1  # no run is named so
    run = None if is_file else find_run(Lab(lab), name)
    one_thread_each()
    if run is None:
        from stacklab.predictor.file import load_predictor

        return load_predictor(path, trust, notes), [path]
    from stacklab.analysis.export import inputs_of
    from stacklab.predictor.several_targets import trained_of_run

    return trained_of_run(run, notes), inputs_of(run)


def _print_targets(evaluation: "Evaluation", names: list[str]) -> None:

    rows, mean = [], [("(mean)", evaluation)] if evaluation.score is not None else []
    for name, one in [*evaluation.targets.items(), *mean]:
        score, cv_score = (format_score(value) for value in (one.score, one.cv_score))
        cv_score += " (optimistic)" * one.cv_optimistic
        interval = one.describe_interval()
        rows.append([name, one.metric, score or "none", interval, cv_score, f"{one.rows:,}"])
    header = ["target", "metric", names[0], "95% interval", "CV score", "rows"]
    print_table(header, rows, (2, 4, 5))
    if len(names) == 2:
        print()
        for name, one in evaluation.targets.items():
            print_line(f"{names[1]} on {name}: {one.describe_gain(names[0])}")


def _print_evaluation(evaluation: "Evaluation", names: list[str]) -> None:
    from stacklab.data.names import count_of

    rows = []
    for name, scored in zip(names, (evaluation, evaluation.other), strict=False):
        assert scored
        remarks = [scored.cv_metric] if scored.cv_metric != evaluation.metric else []
        remarks += ["optimistic"] if scored.cv_optimistic else []
        score, cv_score = (format_score(one) for one in (scored.score, scored.cv_score))
        rows.append(
            [name, score or "none", scored.describe_interval(), cv_score, ", ".join(remarks)]
        )
    print_table(["model", evaluation.metric, "95% interval", "CV score", ""], rows, (1, 3))
    print(f"\nScored on {count_of(evaluation.rows, 'labelled row')}.")
    if evaluation.verdict:
        print_line(f"{names[1]}: {evaluation.describe_gain(names[0])}")
