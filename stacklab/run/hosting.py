"""The frame around a run: its workers, its log, and the event that ends it."""

from contextlib import closing, suppress
from pathlib import Path

from stacklab import files
from stacklab.engine import machine
from stacklab.engine.executor import Executor
from stacklab.engine.pool import Pool
from stacklab.events import Emit, Event, Finished, FitEnded, Result
from stacklab.lab.archive import Archive
from stacklab.lab.checking import keep_rows
from stacklab.lab.runs import Run
from stacklab.lab.store import Store
from stacklab.run.failing import recording_failure
from stacklab.run.report import Report
from stacklab.run.setup import Setup
from stacklab.run.story import tell


def execute(run: Run, setup: Setup, began: float, listen: Emit = lambda _: None) -> Result:
    """`began` is the monotonic time from which a budget counts."""

    def emit(event: Event) -> None:
        run.append(event)
        if isinstance(event, FitEnded) and event.traceback:
            with suppress(OSError), run.log.open("a", encoding="utf-8") as log:
                log.write(f"\n{event.model}, fit {event.fit + 1}, failed:\n{event.traceback}\n")
        listen(event)

    with recording_failure(run):
        report: Report = Report(setup, Store(run.lab, run, lambda text: report.note(text)), emit)
        executor, note = executor_for(setup, run.folder, run.log)
        with closing(executor):
            report.opening(executor.slots)
            if note:
                report.note(note)
            result = tell(run, report, executor, began)
        keep_rows(Archive(run, result), setup.data)
        files.write(run.folder / "result.json", result.model_dump_json())
        emit(Finished(result=result))
        return result


def executor_for(setup: Setup, scratch: Path, log: Path) -> tuple[Executor, str | None]:
    """The executor that the recipe asks for, and a note if it is smaller than was wished."""
    slots, note = machine.slots(setup.recipe.jobs, setup.data.features.size)
    if setup.recipe.cluster:
        from stacklab.engine.cluster import Cluster

        return Cluster(setup.recipe.cluster, slots, log), None
    return Pool(slots, scratch, log), note
