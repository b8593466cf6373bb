"""Where scheduling stops scaling: fits that only sleep, on more and more Dask workers.

python benchmarks/scheduling.py

The schedule, the store, the event file, the Dask scheduler and its workers are the real ones, on
127.0.0.1. To keep the workers light, they share one process, and sleep in place of their pools.
"""

import asyncio
import logging
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from multiprocessing import get_context
from pathlib import Path
from types import SimpleNamespace

import dask
import numpy as np
import psutil
from distributed import Scheduler, Worker

from stacklab.core.feature_table import FeatureTable
from stacklab.core.targets import Targets
from stacklab.engine.context import TrainingContext
from stacklab.engine.executors import dask_worker
from stacklab.engine.executors.dask_client import DaskExecutor
from stacklab.engine.fit import FitResult, LayerData
from stacklab.engine.members import LayerState
from stacklab.engine.scheduler import Scheduler as FitScheduler
from stacklab.events import FitStarted
from stacklab.lab.runs import Lab
from stacklab.lab.store import Store
from stacklab.metrics.builtin import METRICS
from stacklab.metrics.objective import Objective
from stacklab.models.spec import ModelSpec
from stacklab.models.training import TrainingData
from stacklab.recipe import Model, Recipe

WORKERS = (4, 8, 16, 32, 100)
SLOTS, SLEEP, ROWS, FOLDS = 5, 1.0, 10_000, 5
LOOPBACK = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
# A hundred workers that watched themselves would leave their one process no time for fits.
UNWATCHED = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "10s",
    "distributed.admin.system-monitor.interval": "60s",
}


class SleepingPool:
    def __init__(self, machine, scratch: Path, log: Path) -> None:
        self.scratch, self.log, self.threads = scratch, log, ThreadPoolExecutor(machine.cores)
        self.close, self.reports = self.threads.shutdown, []

    def submit(self, table, job):
        self.reports.append(FitStarted(model="m0", fit=0))
        fit = FitResult(np.linspace(0, 1, ROWS // FOLDS), np.zeros(ROWS // 2), SLEEP)
        return self.threads.submit(lambda: time.sleep(SLEEP) or (fit, bytes(100_000)))

    def progress(self):
        reports, self.reports = self.reports, []
        return reports


def serve(pipe, address: str | None = None) -> None:
    """The scheduler or, given its address, as many more workers as the pipe asks for."""

    async def nodes() -> None:
        if not address:
            pipe.send((await Scheduler(port=0, **LOOPBACK)).address)
        while more := await asyncio.to_thread(pipe.recv):
            for _ in range(more):
                await Worker(address, nthreads=SLOTS, memory_limit=0, **LOOPBACK)
            pipe.send(None)

    logging.disable(logging.WARNING)
    dask.config.set(UNWATCHED if address else {})
    dask_worker.WorkerPool = SleepingPool
    asyncio.run(nodes())


def started(*arguments: str) -> SimpleNamespace:
    near, far = get_context("fork").Pipe()
    (process := get_context("fork").Process(target=serve, args=(far, *arguments))).start()
    return SimpleNamespace(pipe=near, process=psutil.Process(process.pid))


def measure(address: str, workers: int, processes: list[psutil.Process]) -> str:
    rows = Targets(np.arange(ROWS) % 2)
    sample = TrainingData(FeatureTable.of(np.zeros((ROWS, 1))), rows)
    table = LayerData(
        sample, sample.features, rows.splits(FOLDS, 0), Objective("binary", 2, METRICS["auc"])
    )
    with (
        tempfile.TemporaryDirectory() as folder,
        (lab := Lab(Path(folder))).new_run(Recipe()) as (run, _),
        closing(DaskExecutor(address, 0, run.log)) as cluster,
    ):
        context = TrainingContext(
            cluster, Store(lab, run), run.append, stop_requests=run.stop_requests
        )
        seeds = range(min(6 * workers, 150))
        specs = {f"m{seed}": ModelSpec(Model(use="linear", seed=seed)) for seed in seeds}
        before, began = [sum(p.cpu_times()[:2]) for p in processes], time.monotonic()
        members = FitScheduler(context, LayerState(1, table, refit=False)).train(specs)
        wall, fits = time.monotonic() - began, FOLDS * len(members)
        spent = np.array([sum(p.cpu_times()[:2]) for p in processes]) - before
    busy = fits * SLEEP / (workers * SLOTS * wall)
    each = " | ".join(f"{1000 * seconds / fits:.1f}" for seconds in spent)
    return f"| {workers} | {workers * SLOTS} | {fits} | {fits / wall:.0f} | {busy:.0%} | {each} |"


def main() -> None:
    dask_worker.environment()  # so that the forked workers have it ready
    scheduler = started()
    fleet = started(address := scheduler.pipe.recv())
    processes = [psutil.Process(), scheduler.process, fleet.process]
    print("| workers | slots | fits | fits a second | slots busy ", end="")
    print("| run: CPU ms a fit | scheduler | workers |\n" + "| ---: " * 8 + "|")
    try:
        for workers, before in zip(WORKERS, (0, *WORKERS), strict=False):
            fleet.pipe.send(workers - before)
            fleet.pipe.recv()
            print(measure(address, workers, processes), flush=True)
    finally:
        fleet.process.kill()
        scheduler.process.kill()


if __name__ == "__main__":
    main()
