"""Where a run's fits are trained: on this machine or on a cluster."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from stacklab.engine.allocation import Machine
from stacklab.engine.executors import pool, resources
from stacklab.engine.executors.base import Executor
from stacklab.lab.runs import Lab
from stacklab.lab.scratch import scratch_folder
from stacklab.recipe import Recipe


def local_machine(recipe: Recipe) -> Machine:
    cores = resources.cores_for(recipe.jobs)
    return Machine(cores, resources.memory_for_fits(), recipe.gpus)


@contextmanager
def open_executor(recipe: Recipe, lab: Lab, log: Path) -> Iterator[Executor]:
    machine = local_machine(recipe)
    if recipe.cluster:
        from stacklab.engine.executors.dask_client import DaskExecutor

        with closing(DaskExecutor(recipe.cluster, machine.cores, log)) as cluster:
            yield cluster
    else:
        with scratch_folder(lab) as scratch, closing(pool.WorkerPool(machine, scratch, log)) as own:
            yield own
