"""The commands that look after a lab: `runs` and `clean`."""

import json as json_text
import math
import sys
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from statistics import StatisticsError, correlation, fmean
from typing import Annotated

from cyclopts import Parameter

from stacklab.cli import output
from stacklab.cli.flags import LAB, LabFolder
from stacklab.cli.output import format_number, print_line, print_table
from stacklab.errors import InputError
from stacklab.events import Failed, bracketed, signed
from stacklab.lab.runs import Lab, RunFolder


def runs(
    first: Annotated[str | None, Parameter(help="A run to show or to remark on.")] = None,
    second: Annotated[str | None, Parameter(help="A run to compare with the first.")] = None,
    /,
    *,
    note: Annotated[str | None, Parameter(help="Keep a note with the run.")] = None,
    leaderboard: Annotated[float | None, Parameter(help="Keep its leaderboard score.")] = None,
    json: Annotated[bool, Parameter(help="List the runs as JSON.")] = False,
    lab: LabFolder = LAB,
) -> None:
    found = [Lab(lab).find(name) for name in (first, second) if name]
    remarks = {k: v for k, v in (("note", note), ("leaderboard", leaderboard)) if v is not None}
    if remarks:
        if len(found) != 1:
            raise InputError("Name one run for --note or --leaderboard, such as: runs last.")
        if not math.isfinite(leaderboard or 0):
            raise InputError("--leaderboard takes a finite number.")
        found[0].save_remarks(found[0].remarks().model_copy(update=remarks))
    if json:
        print(json_text.dumps([_as_json(run) for run in found or Lab(lab).runs()]))
    elif len(found) == 2:
        _compare(*found)
    elif found and not remarks:
        _show(found[0])
    else:
        _list(found or Lab(lab).runs(), lab)


def _as_json(run: RunFolder) -> dict[str, object]:
    result = run.result()
    return {
        "run": run.id,
        "state": run.state(),
        **run.remarks().model_dump(),
        "result": result and result.model_dump(mode="json"),
    }


def _show(run: RunFolder) -> None:
    if result := run.result():
        output.print_result(result.model_copy(update={"submission": None}), run.log)
    else:
        said = [f" {event.message}" for event in run.events()[0] if isinstance(event, Failed)]
        print_line(f"Run {run.id}: {run.state()}.{''.join(said)}")
    for name, remark in run.remarks().model_dump(exclude_defaults=True).items():
        print_line(f"{name.capitalize()}: {remark}")


def _list(listed: list[RunFolder], lab: Path) -> None:
    if not listed:
        print_line(f"There are no runs in {lab} yet.")
        return
    rows, pairs = [], defaultdict(list)
    for run in listed:
        result, remarks = run.result(), run.remarks()
        about = ["", run.state(), ""]
        if result:
            flattered = " (naive)" if result.stack.verdict.startswith("flattered") else ""
            done = sum(model.status == "done" for model in result.models)
            about = [
                result.metric,
                format_number(result.stack.score, "#.6g") + flattered,
                str(done),
            ]
            if None not in (result.stack.score, remarks.leaderboard) and not flattered:
                pairs[result.metric].append((result.stack.score, remarks.leaderboard))
        data = ""
        with suppress(InputError):  # its recipe is damaged
            data = run.recipe().data_name
        rows.append([run.id, data, *about, format_number(remarks.leaderboard), remarks.note])
    print_table(
        ["run", "data", "metric", "score", "models", "leaderboard", "note"], rows, (3, 4, 5)
    )
    for metric, scores in pairs.items():
        print_line(f"\n{metric}: {_tracking(*zip(*scores, strict=True))}")


def _tracking(own: tuple[float, ...], board: tuple[float, ...]) -> str:
    gap = f"leaderboard less CV is {signed(fmean(board) - fmean(own))} on average"
    try:
        if len(own) >= 3:
            return (
                f"{gap}, with a correlation of {correlation(own, board):.2f} over {len(own)} runs."
            )
    except StatisticsError:  # one of them never varies
        pass
    return f"{gap}. A correlation needs three runs with different scores."


def _compare(first: RunFolder, second: RunFolder) -> None:
    from stacklab.analysis.diff import difference

    found = difference(first, second)
    scores = [
        format_number(r.stack.score) if (r := run.result()) else run.state()
        for run in (first, second)
    ]
    print_table(["", first.id, second.id], [*found.changes, ("score", *scores)])
    if found.gain is not None and found.gain_interval:
        gain = f"{signed(found.gain)} {bracketed(found.gain_interval)}"
        print_line(f"\nSecond over first: {gain} {found.verdict}")
    else:
        print_line(f"\n{found.verdict.capitalize()}.")


def clean(
    *dropped: Annotated[str, Parameter(name="RUN", help="Runs to remove.")],
    keep: Annotated[
        int | None, Parameter(help="Remove all but the last so many runs, and those with remarks.")
    ] = None,
    models: Annotated[bool, Parameter(help="Remove the fitted models; keep predictions.")] = False,
    yes: Annotated[bool, Parameter(help="Do not ask.")] = False,
    lab: LabFolder = LAB,
) -> None:
    from rich.filesize import decimal

    from stacklab.data.names import count_of
    from stacklab.lab import cleaning
    from stacklab.lab.runs import RunNotes

    if keep is not None and keep < 0:
        raise InputError("--keep takes 0 or more.")
    every = Lab(lab).runs()
    older = [] if keep is None else every[: max(len(every) - keep, 0)]
    going = [*map(Lab(lab).find, dropped), *(run for run in older if run.remarks() == RunNotes())]
    sweep = cleaning.plan_cleanup(Lab(lab), going, models=models)
    print_table(
        [str(lab), ""], [[n, decimal(cleaning.size(lab / n))] for n in cleaning.SHELVES], (1,)
    )
    if not (sweep.runs or sweep.files):
        print_line(
            "\nThe runs need it all. --keep N removes older runs, --models the fitted models."
        )
        return
    freed = decimal(sweep.size)
    things = f"{count_of(len(sweep.runs), 'run')} and {count_of(len(sweep.files), 'stored file')}"
    print_line(f"\nTo remove: {things}, {freed}.")
    if yes or _agreed():
        sweep.carry_out()
        print_line(f"Freed {freed}.")
    else:
        print_line("Nothing was removed. --yes removes it without asking.")


def _agreed() -> bool:
    try:
        return sys.stdin.isatty() and input("Remove? [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False
