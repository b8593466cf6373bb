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

from stacklab.batch import printing
from stacklab.batch.printing import number, say, table
from stacklab.cli.flags import LAB, LabFolder
from stacklab.errors import InputError
from stacklab.events import Failed, bracketed, signed
from stacklab.lab.runs import Lab, Run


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


def _as_json(run: Run) -> dict[str, object]:
    result = run.result()
    return {
        "run": run.id,
        "state": run.state(),
        **run.remarks().model_dump(),
        "result": result and result.model_dump(mode="json"),
    }


def _show(run: Run) -> None:
    if result := run.result():
        printing.result(result.model_copy(update={"submission": None}), run.log)
    else:
        said = [f" {event.message}" for event in run.events()[0] if isinstance(event, Failed)]
        say(f"Run {run.id}: {run.state()}.{''.join(said)}")
    for name, remark in run.remarks().model_dump(exclude_defaults=True).items():
        say(f"{name.capitalize()}: {remark}")


def _list(listed: list[Run], lab: Path) -> None:
    if not listed:
        say(f"There are no runs in {lab} yet.")
        return
    rows, pairs = [], defaultdict(list)
    for run in listed:
        result, remarks = run.result(), run.remarks()
        about = ["", run.state(), ""]
        if result:
            flattered = " (naive)" if result.stack.verdict.startswith("flattered") else ""
            done = sum(model.status == "done" for model in result.models)
            about = [result.metric, number(result.stack.score, "#.6g") + flattered, str(done)]
            if None not in (result.stack.score, remarks.leaderboard) and not flattered:
                pairs[result.metric].append((result.stack.score, remarks.leaderboard))
        data = ""
        with suppress(InputError):  # its recipe is damaged
            data = run.recipe().data_name
        rows.append([run.id, data, *about, number(remarks.leaderboard), remarks.note])
    table(["run", "data", "metric", "score", "models", "leaderboard", "note"], rows, (3, 4, 5))
    for metric, scores in pairs.items():
        say(f"\n{metric}: {_tracking(*zip(*scores, strict=True))}")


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


def _compare(first: Run, second: Run) -> None:
    from stacklab.study.history import difference

    found = difference(first, second)
    scores = [
        number(r.stack.score) if (r := run.result()) else run.state() for run in (first, second)
    ]
    table(["", first.id, second.id], [*found.changes, ("score", *scores)])
    if found.gain is not None and found.gain_interval:
        gain = f"{signed(found.gain)} {bracketed(found.gain_interval)}"
        say(f"\nSecond over first: {gain} {found.verdict}")
    else:
        say(f"\n{found.verdict.capitalize()}.")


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

    from stacklab.data.names import counted
    from stacklab.lab import cleaning
    from stacklab.lab.runs import Remarks

    if keep is not None and keep < 0:
        raise InputError("--keep takes 0 or more.")
    every = Lab(lab).runs()
    older = [] if keep is None else every[: max(len(every) - keep, 0)]
    going = [*map(Lab(lab).find, dropped), *(run for run in older if run.remarks() == Remarks())]
    sweep = cleaning.sweep(Lab(lab), going, models=models)
    table([str(lab), ""], [[n, decimal(cleaning.size(lab / n))] for n in cleaning.SHELVES], (1,))
    if not (sweep.runs or sweep.files):
        say("\nThe runs need it all. --keep N removes older runs, --models the fitted models.")
        return
    freed = decimal(sweep.size)
    things = f"{counted(len(sweep.runs), 'run')} and {counted(len(sweep.files), 'stored file')}"
    say(f"\nTo remove: {things}, {freed}.")
    if yes or _agreed():
        sweep.carry_out()
        say(f"Freed {freed}.")
    else:
        say("Nothing was removed. --yes removes it without asking.")


def _agreed() -> bool:
    try:
        return sys.stdin.isatty() and input("Remove? [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False
