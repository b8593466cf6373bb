"""The frame around a run: its workers, its log, and the event that ends it."""

from contextlib import closing, suppress
from pathlib import Path

from stacklab import files
from stacklab.engine.executors import pool, resources
from stacklab.engine.executors.base import Executor
from stacklab.events import Emit, Event, Finished, FitEnded, Result
from stacklab.lab.artifacts import RunArtifacts
from stacklab.lab.model_check import save_check_rows
from stacklab.lab.runs import RunFolder
from stacklab.lab.store import Store
from stacklab.run.failures import recording_failure
from stacklab.run.prepare import PreparedRun
from stacklab.run.report import Report
from stacklab.run.runner import execute_run


def execute(
    run: RunFolder, prepared: PreparedRun, began: float, listen: Emit = lambda _: None
) -> Result:
    """`began` is the monotonic time from which a budget counts."""

    def emit(event: Event) -> None:
        run.append(event)
        if isinstance(event, FitEnded) and event.traceback:
            with suppress(OSError), run.log.open("a", encoding="utf-8") as log:
                log.write(f"\n{event.model}, fit {event.fit + 1}, failed:\n{event.traceback}\n")
        listen(event)

    with recording_failure(run):
        report: Report = Report(prepared, Store(run.lab, run, lambda text: report.note(text)), emit)
        executor, note = executor_for(prepared, run.folder, run.log)
        with closing(executor):
            report.opening(executor.slots)
            if note:
                report.note(note)
            result = execute_run(run, report, executor, began)
        save_check_rows(RunArtifacts(run, result), prepared.data)
        files.write(run.folder / "result.json", result.model_dump_json())
        emit(Finished(result=result))
        return result


def executor_for(prepared: PreparedRun, scratch: Path, log: Path) -> tuple[Executor, str | None]:
    """The executor that the recipe asks for, and a note if it is smaller than was wished."""
    slots, note = resources.slots(prepared.recipe.jobs, prepared.data.features.size)
    if prepared.recipe.cluster:
        from stacklab.engine.executors.dask_client import DaskExecutor

        return DaskExecutor(prepared.recipe.cluster, slots, log), None
    return pool.WorkerPool(slots, scratch, log), note
