"""Fits in the calling process, or through joblib, for the estimators."""

import sys
from concurrent.futures import Future

from sklearn.utils.parallel import Parallel, delayed

from stacklab.engine.allocation import Machine
from stacklab.engine.fit import FitJob, LayerData, Outcome, run_fit
from stacklab.events import FitProgressed, FitStarted


class InProcessExecutor:
    """The submitted fits run together when progress is asked for. A model's error is raised."""

    def __init__(self, n_jobs: int | None, cores: int = sys.maxsize) -> None:
        self.n_jobs, self.machines = n_jobs, {"": Machine(cores)}
        self.submitted: dict[Future[Outcome], tuple[LayerData, FitJob]] = {}

    def submit(self, layer_data: LayerData, job: FitJob, machine: str) -> Future[Outcome]:
        future: Future[Outcome] = Future()
        self.submitted[future] = layer_data, job
        return future

    def set_threads(self, future: Future[Outcome], threads: int) -> None:
        """Each fit keeps to one thread, since `n_jobs` counts processes."""

    def cancel(self, future: Future[Outcome]) -> None:
        self.submitted.pop(future, None)

    def progress(self) -> list[FitStarted | FitProgressed]:
        batch, self.submitted = self.submitted, {}
        if batch:
            parallel = Parallel(self.n_jobs, batch_size=1)
            outcomes = parallel(delayed(run_fit)(*fit) for fit in batch.values())
            for future, outcome in zip(batch, outcomes, strict=True):
                future.set_result(outcome)
        return []

    def close(self) -> None:
        self.submitted.clear()
