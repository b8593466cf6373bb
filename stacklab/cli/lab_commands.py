"""The commands that manage a lab: `runs` and `clean`."""

import json as json_text
import math
import sys
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from statistics import StatisticsError, correlation, fmean
from typing import Annotated

from cyclopts import Parameter
from rich.filesize import decimal

from stacklab.cli.flags import LAB, LabFolder
from stacklab.cli.output import print_line, print_table
from stacklab.cli.results import print_result
from stacklab.data.names import count_of
from stacklab.errors import InputError
from stacklab.events import Failed
from stacklab.lab import cleaning
from stacklab.lab.runs import Annotations, Lab, RunFolder
from stacklab.lab.targets import find_run
from stacklab.score_text import format_number, format_score

_KEEP_HELP = "Keep only the last N runs, and any with a note or a leaderboard score."


def runs(
    first: Annotated[str | None, Parameter(help="A run to show or to annotate.")] = None,
    second: Annotated[str | None, Parameter(help="A run to compare with the first.")] = None,
    /,
    *,
    note: Annotated[str | None, Parameter(help="Save a note on the run.")] = None,
    leaderboard: Annotated[float | None, Parameter(help="Save its leaderboard score.")] = None,
    json: Annotated[bool, Parameter(help="List the runs as JSON.")] = False,
    lab: LabFolder = LAB,
) -> None:
    named = [find_run(Lab(lab), name) for name in (first, second) if name]
    given = {k: v for k, v in (("note", note), ("leaderboard", leaderboard)) if v is not None}
    if given:
        if len(named) != 1:
            raise InputError("Name one run for --note or --leaderboard, such as: runs last.")
        if not math.isfinite(leaderboard or 0):
            raise InputError("--leaderboard takes a finite number.")
        named[0].save_annotations(named[0].annotations().model_copy(update=given))
    if json:
        print(json_text.dumps([_as_json(run) for run in named or Lab(lab).runs()]))
    elif len(named) == 2:
        _compare(*named)
    elif named and not given:
        _show(named[0])
    else:
        _list(named or Lab(lab).runs(), lab)


def _as_json(run: RunFolder) -> dict[str, object]:
    result = run.result()
    return {
        "run": run.id,
        "state": run.state(),
        **run.annotations().model_dump(),
        "result": result and result.model_dump(mode="json"),
    }


def _show(run: RunFolder) -> None:
    if result := run.result():
        print_result(result.model_copy(update={"submission": None}), run.log)
    else:
        errors = [f" {event.message}" for event in run.events()[0] if isinstance(event, Failed)]
        print_line(f"Run {run.id}: {run.state()}.{''.join(errors)}")
    for name, value in run.annotations().model_dump(exclude_defaults=True).items():
        print_line(f"{name.capitalize()}: {value}")


def _list(runs: list[RunFolder], lab: Path) -> None:
    if not runs:
        print_line(f"There are no runs in {lab} yet.")
        return
    header = ["run", "data", "metric", "score", "models", "leaderboard", "note"]
    print_table(header, map(_row, runs), align_right=(3, 4, 5))
    pairs = defaultdict(list)
    for run in runs:
        if (result := run.result()) and not result.stack.optimistic:
            pair = result.stack.score, run.annotations().leaderboard
            if None not in pair:
                pairs[result.metric].append(pair)
    for metric, scores in pairs.items():
        print_line(f"\n{metric}: {_cv_against_leaderboard(*zip(*scores, strict=True))}")


def _row(run: RunFolder) -> list[str]:
    result, annotations, data = run.result(), run.annotations(), ""
    with suppress(InputError):  # its recipe is damaged
        data = run.recipe().data_name
    metric, models = (result.metric, str(len(result.finished_models))) if result else ("", "")
    leaderboard = format_number(annotations.leaderboard)
    return [run.id, data, metric, _score(run), models, leaderboard, annotations.note]


def _score(run: RunFolder) -> str:
    if not (result := run.result()):
        return run.state()
    stack = result.stack
    score, caveat = format_score(stack.score), "naive" if stack.is_naive else "optimistic"
    return f"{score} ({caveat})" if stack.optimistic else score


def _cv_against_leaderboard(cv: tuple[float, ...], leaderboard: tuple[float, ...]) -> str:
    shift = fmean(leaderboard) - fmean(cv)
    size, side = format_number(abs(shift), ".3g"), "below" if shift < 0 else "above"
    average = f"on average, the leaderboard score is {size} {side} the CV score."
    with suppress(StatisticsError):  # one of them never varies
        if len(cv) >= 3:
            agreement = correlation(cv, leaderboard)
            return f"{average} Their correlation over {len(cv)} runs is {agreement:.2f}."
    return f"{average} A correlation needs three runs with different scores."


def _compare(first: RunFolder, second: RunFolder) -> None:
    from stacklab.analysis.diff import difference

    diff = difference(first, second)
    scores = ("score", _score(first), _score(second))
    notes = [run.annotations().note for run in (first, second)]
    noted = [("note", *notes)] if any(notes) else []
    print_table(["", first.id, second.id], [*noted, *diff.changes, scores])
    if diff.details:
        print()
    for sentence in diff.details:
        print_line(sentence)
    if diff.gain is not None and diff.gain_interval:
        print_line(f"\nSecond run: {diff.describe_gain()}")
        if diff.submissions:
            print_line(diff.submissions)
    else:
        print_line(f"\n{diff.verdict.capitalize()}.")


def clean(
    *names: Annotated[str, Parameter(name="RUN", help="Runs to remove.")],
    keep: Annotated[int | None, Parameter(help=_KEEP_HELP, metavar="N")] = None,
    models: Annotated[bool, Parameter(help="Remove the fitted models; keep predictions.")] = False,
    yes: Annotated[bool, Parameter(help="Do not ask.")] = False,
    lab: LabFolder = LAB,
) -> None:
    if keep is not None and keep < 0:
        raise InputError("--keep takes 0 or more.")
    all_runs = Lab(lab).runs()
    older = [] if keep is None else all_runs[: max(len(all_runs) - keep, 0)]
    unannotated = [run for run in older if run.annotations() == Annotations()]
    to_remove = [*map(Lab(lab).find, names), *unannotated]
    cleanup = cleaning.plan_cleanup(Lab(lab), to_remove, models=models)
    folders = [name for name in cleaning.FOLDERS if (lab / name).exists()]
    sizes = [[name, decimal(cleaning.size(lab / name))] for name in folders]
    print_table([str(lab), ""], sizes, align_right=[1])
    if not (cleanup.runs or cleanup.files):
        print("\nNothing is unused. --keep N removes older runs, and --models the fitted models.")
        return
    freed = decimal(cleanup.size)
    runs, files = count_of(len(cleanup.runs), "run"), count_of(len(cleanup.files), "stored file")
    print_line(f"\nTo remove: {runs} and {files}, {freed}.")
    if yes or _confirmed():
        cleanup.carry_out()
        print_line(f"Freed {freed}.")
    else:
        print_line("Nothing was removed. --yes removes it without asking.")


def _confirmed() -> bool:
    try:
        return sys.stdin.isatty() and input("Remove? [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False
