"""What runs inside a Dask worker: the same pool of processes that a local run has.

Dask runs its tasks in threads, which cannot be ended and which crash together. Here a task only
watches over a process of the pool, so a fit is cancelled, or dies, alone.
"""

import math
import multiprocessing
import pickle
import shutil
import tempfile
import weakref
from concurrent.futures import wait
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import Any

from stacklab.engine.allocation import Machine
from stacklab.engine.executors import resources
from stacklab.engine.executors.payload import Payload
from stacklab.engine.executors.pool import WorkerPool, one_thread_each
from stacklab.errors import RunError

_POLL_SECONDS = 0.25
_threads: dict[object, int] = {}  # by task: the numbers that have yet to reach their fits


def environment() -> dict[str, str]:
    """What must be the same on a worker, for its fits to be the ones that their keys promise."""
    from stacklab.engine import cache_keys
    from stacklab.models.catalogue import CATALOGUE

    optional = [name for entry in CATALOGUE.values() for name in entry.libraries]
    names = (*optional, "optuna", "stacklab", "distributed")
    others = {name: version for name in names if (version := cache_keys.installed(name))}
    code = {f"{name} code": str(version) for name, version in cache_keys.code_versions().items()}
    return cache_keys.versions() | others | code


def describe(dask_worker: Any) -> tuple[dict[str, str], Machine]:
    """Dask passes the worker to an argument of this name."""
    memory = min(resources.memory_for_fits(), dask_worker.memory_manager.memory_limit or math.inf)
    return environment(), Machine(dask_worker.state.nthreads, memory)


def set_threads(task: str, threads: int) -> None:
    _threads[task] = threads


class DaskWorkerPool:
    """One worker's processes for one table. Dask drops it when the run lets go of it, or dies."""

    def __init__(self, table: Payload) -> None:
        self.table, self.lock, self.log_sent = table, Lock(), 0

    def __reduce__(self) -> tuple[Any, ...]:
        return DaskWorkerPool, (self.table,)  # Dask moves what a retiring worker holds

    def fit(self, job: bytes, topic: str) -> tuple[bytes, bytes]:
        """The pickled outcome and what models have printed. Progress is published to `topic`."""
        from distributed import get_worker

        worker = get_worker()
        task = worker.state.tasks[worker.get_current_task()]
        with self.lock:
            pool = self._pool
            payloads = self.table, pickle.loads(job)
            try:
                future = pool.submit(*(payload.unpack_in(pool.scratch) for payload in payloads))
            except RunError as error:  # its log is on this machine, where the user is not
                last_line = self._printed().decode(errors="replace").splitlines()[-1:]
                raise RunError(" ".join([str(error), *last_line])) from None
        while True:
            done = wait([future], _POLL_SECONDS).done
            with self.lock:
                if threads := _threads.pop(task.key, None):
                    pool.set_threads(future, threads)
                if reports := pool.progress():
                    worker.log_event(topic, pickle.dumps(reports))
                if done:
                    return pickle.dumps(future.result()), self._printed()
                if task.state == "cancelled" or worker.status.name.startswith("clos"):
                    pool.cancel(future)
                    return b"", b""

    @cached_property
    def _pool(self) -> WorkerPool:
        from distributed import get_worker

        one_thread_each()
        # A daemon may have no children, lest they outlive it. Those of a pool never do.
        multiprocessing.current_process().daemon = False
        folder = Path(tempfile.mkdtemp(dir=get_worker().local_directory))
        pool = WorkerPool(Machine(get_worker().state.nthreads), folder, folder / "models.log")
        pool.log.touch()
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        weakref.finalize(self, pool.close)
        return pool

    def _printed(self) -> bytes:
        with self._pool.log.open("rb") as log:
            log.seek(self.log_sent)
            printed, self.log_sent = log.read(), log.tell()
        return printed
