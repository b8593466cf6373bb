"""Reaching a Dask scheduler, and knowing which of its workers may take fits."""

import logging
import re
import time
from collections.abc import Callable
from contextlib import ExitStack
from importlib import metadata
from typing import Any

from stacklab.engine.allocation import Machine
from stacklab.engine.executors.dask_worker import describe, environment
from stacklab.errors import InputError, RunError

_CONNECT_SECONDS = 5.0
_FIRST_WORKER_SECONDS = 5.0
_NO_WORKERS_SECONDS = 60.0  # to wait for a worker, once all are gone
_REFRESH_SECONDS = 0.5

_ADDRESS = re.compile(r"local|((tcp|tls)://)?([\w.-]+|\[[\w:.%]+\]):\d{1,5}")


def connect(address: str, cores: int, cleanup: ExitStack) -> Any:
    """A Dask client, which `cleanup` closes. "local" starts a cluster in this process."""
    if not _ADDRESS.fullmatch(address):
        raise InputError(f"--cluster takes tcp://HOST:PORT or local, not {address!r}.")
    try:
        from distributed import Client, LocalCluster
    except ImportError:
        raise InputError("--cluster needs Dask: pip install 'stacklab[cluster]'") from None
    if address == "local":
        no_dashboard = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
        cluster = LocalCluster(
            n_workers=1,
            threads_per_worker=cores,
            processes=False,
            host="127.0.0.1",
            protocol="tcp://",
            dashboard_address=None,
            scheduler_kwargs=no_dashboard,
            memory_limit=0,
            silence_logs=logging.ERROR,
        )
        address = cleanup.enter_context(cluster).scheduler_address
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (ValueError, TypeError, OverflowError) as error:  # such as TLS without certificates
        raise InputError(f"Dask cannot use {address}: {error}") from None
    except OSError:
        raise RunError(
            f"No Dask scheduler answers at {address}. Start one, or pass --cluster local."
        ) from None
    cleanup.callback(client.close)
    try:
        client.run_on_scheduler(metadata.version, "stacklab")
    except ImportError:
        raise RunError(f"The scheduler at {address} lacks stacklab. Install it there.") from None
    return client


class WorkerRegistry:
    """A worker with other libraries stops a run at its start. If it joins later, it is left out."""

    def __init__(self, client: Any, log: Callable[[str], None]) -> None:
        self.client, self.log, self.address = client, log, client.scheduler.address
        self.machines: dict[str, Machine] = {}  # the accepted workers, by their addresses
        self.suspended: dict[str, Machine] = {}
        self.rejected: dict[str, str] = {}
        self.checked = self.last_had_workers = time.monotonic()
        try:
            client.wait_for_workers(1, _FIRST_WORKER_SECONDS)
        except TimeoutError:
            raise RunError(
                f"The scheduler at {self.address} has no workers. "
                f"Start some with `dask worker {self.address}`."
            ) from None
        self._update()
        if self.rejected:
            raise RunError(next(iter(self.rejected.values())))

    def refresh(self) -> bool:
        """Ask the scheduler again, unless it was asked just now. Tells whether it was."""
        if time.monotonic() - self.checked < _REFRESH_SECONDS:
            return False
        self._update()
        if self.machines:
            self.last_had_workers = self.checked
        elif self.checked - self.last_had_workers > _NO_WORKERS_SECONDS:
            raise RunError(f"Every worker of {self.address} is gone. The finished fits are kept.")
        return True

    def suspend(self, name: str) -> None:
        """It gets no fit until the scheduler has been asked again."""
        if name in self.machines:
            self.suspended[name] = self.machines.pop(name)

    def _update(self) -> None:
        self.machines, self.suspended = self.machines | self.suspended, {}
        present = self._ask(self.client.nthreads)
        known = {*self.machines, *self.rejected}
        if new := [name for name in present if name not in known]:
            answers = self._ask(self.client.run, describe, workers=new, on_error="return")
            ours = environment()
            for name, answer in answers.items():
                if isinstance(answer, OSError):  # it has just left, or cannot be reached yet
                    continue
                theirs = answer if isinstance(answer, Exception) else answer[0]
                if mismatch := _mismatch(ours, theirs):
                    self.rejected[name] = f"The worker at {name} {mismatch}"
                    self.log(self.rejected[name])
                else:
                    self.machines[name] = answer[1]
        self.machines = {name: each for name, each in self.machines.items() if name in present}
        self.rejected = {name: text for name, text in self.rejected.items() if name in present}
        self.checked = time.monotonic()

    def _ask(self, method: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        try:
            if self.client.status == "running":
                return method(*arguments, **options)
        except OSError as error:
            self.log(str(error))
        raise RunError(f"The scheduler at {self.address} is gone. The finished fits are kept.")


def _mismatch(ours: dict[str, str], theirs: dict[str, str] | Exception) -> str | None:
    remedy = "Install there what is installed here, and start it again."
    if isinstance(theirs, Exception):
        return f"cannot load stacklab ({theirs}). {remedy}"
    # An optional library that one side lacks fails only the models that need it.
    others = [
        f"{name} {theirs[name]}, not {version}"
        for name, version in ours.items()
        if theirs.get(name, version) != version
    ]
    return f"has {'; '.join(others)}. {remedy}" if others else None
