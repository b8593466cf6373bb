"""The commands that explain a finished run."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from stacklab.cli.commands import RunName
from stacklab.cli.flags import LAB, LabFolder
from stacklab.cli.output import print_line, print_table
from stacklab.errors import InputError, for_the_target
from stacklab.progress_line import Progress, progress_line

if TYPE_CHECKING:
    from stacklab.analysis.explanations import TextTable
    from stacklab.lab.runs import RunFolder

Cost = Annotated[float | None, Parameter(help="What a miss costs, if a false alarm costs 1.")]
_WORST_ROWS = 20


def explain(
    run: RunName = "last",
    /,
    *,
    column: Annotated[
        str | None, Parameter(help="Show how the prediction moves with this column.")
    ] = None,
    errors: Annotated[bool, Parameter(help="Show the weak slices and the worst rows.")] = False,
    drift: Annotated[
        bool, Parameter(help="Compare training and test rows, in all columns or in --column.")
    ] = False,
    thresholds: Annotated[bool, Parameter(help="Two classes: precision, recall and cost.")] = False,
    cost: Cost = None,
    lab: LabFolder = LAB,
) -> None:
    found = _open(run, lab)
    from stacklab.analysis import explain as show
    from stacklab.lab.targets import finished_targets

    def tables_of(run: "RunFolder", progress: Progress) -> list["TextTable"]:
        tables = []
        if thresholds or cost is not None:
            tables.append(show.thresholds(run, 1 if cost is None else cost).table())
        if drift:
            tables.append((show.column_drift(run, column) if column else show.drift(run)).table())
        elif column:
            tables.append(show.dependence(run, column, progress).table())
        if errors:
            tables += [show.slices(run).table(), show.worst_rows(run, _WORST_ROWS).table()]
        return tables or [show.importance(run, progress).table()]

    targets = finished_targets(found)
    if targets and (thresholds or cost is not None):
        raise InputError(f"Thresholds are for one target. Name it, as in {run}:TARGET.")
    print_line(f"From the run {found.id}, on {found.recipe().data_name}.")
    for target, own in targets.items() or [("", found)]:
        with progress_line() as progress, for_the_target(target) if target else nullcontext():
            tables = tables_of(own, progress)
        for table in tables:
            print_line(f"\n{table.title}{target and f' for {target}'}")
            if table.rows:
                print_table(table.header, table.rows, table.numeric)
            for note in table.notes:
                print_line(note)


def report(
    run: RunName = "last",
    /,
    *,
    out: Annotated[Path, Parameter(help="The page to write.")] = Path("report.html"),
    quick: Annotated[bool, Parameter(help="Leave out the parts that have to predict.")] = False,
    cost: Cost = None,
    lab: LabFolder = LAB,
) -> None:
    found = _open(run, lab)
    from stacklab.analysis.report import write_report

    with progress_line() as progress:
        write_report(found, out, quick, 1 if cost is None else cost, progress=progress)
    print_line(f"Wrote {out}, about the run {found.id}.")


def _open(name: str, lab: Path) -> "RunFolder":
    from stacklab.engine.executors.pool import one_thread_each
    from stacklab.lab.runs import Lab
    from stacklab.lab.targets import find_run

    run = find_run(Lab(lab), name)
    one_thread_each()
    return run
