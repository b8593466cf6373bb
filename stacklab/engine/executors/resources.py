"""The cores and the memory that this machine has for a run.

This module is light, since it tells whether there is room to import the others.
"""

import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from stacklab.errors import RunError

# Bytes without which the libraries do not load, by the limit and the command that sets it.
_LEAST = {resource.RLIMIT_AS: (800e6, "ulimit -v"), resource.RLIMIT_DATA: (300e6, "ulimit -d")}
_LEAST_IN_CONTAINER = 250e6
_SIGNS_OF_NO_MEMORY = (
    "failed to map segment",
    "can't start new thread",
    "Cannot allocate memory",
    "Failed to launch worker thread",
)
NO_MEMORY = (
    "There is not enough memory. Free some, raise any limit on it (ulimit -v, a container's), "
    "or use fewer rows or --jobs."
)

_CGROUPS = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")
# By controller: the files with the limit and the usage, and the part of the usage that is cache.
_MEMORY_FILES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


def cores() -> int:
    """joblib heeds a container's CPU quota and the process's affinity."""
    import joblib

    return int(joblib.cpu_count())


def memory() -> int:
    """The bytes that are free, on the machine and within every limit on this process."""
    import psutil

    free = [int(psutil.virtual_memory().available)]
    for controller, (limit, usage, cache) in _MEMORY_FILES.items():
        for group in _groups(controller):
            with suppress(OSError, ValueError):  # no such limit, or "max"
                left = int((group / limit).read_text()) - int((group / usage).read_text())
                stats = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
                free.append(left + int(stats.get(cache, 0)))
    return min(free)


def memory_for_fits() -> float:
    """The run's own process grows too."""
    return 0.85 * memory()


def require_memory() -> None:
    """Refuse before the libraries load: short of memory, some of them hang or end the process."""
    limits = [(resource.getrlimit(kind)[0], *least) for kind, least in _LEAST.items()]
    for controller, (name, *_) in _MEMORY_FILES.items():
        for group in _groups(controller):
            with suppress(OSError, ValueError):  # no such limit, or "max"
                limit = int((group / name).read_text())
                limits.append((limit, _LEAST_IN_CONTAINER, "the container's limit"))
    for limit, least, source in limits:
        if 0 <= limit < least:
            raise RunError(
                f"There is not enough memory to start: {source} allows {limit / 1e6:.0f} MB. "
                "Raise it to 2 GB or more."
            )


def lacks_memory(error: BaseException) -> bool:
    """A library that cannot be mapped, or a thread that cannot start, raises no MemoryError."""
    return isinstance(error, MemoryError) or any(sign in str(error) for sign in _SIGNS_OF_NO_MEMORY)


def _groups(controller: str) -> Iterator[Path]:
    """This process's control group and those above it. A container sees its own as the root."""
    with suppress(OSError):
        for line in _MEMBERSHIP.read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if controller in controllers.split(","):
                own = Path(name.lstrip("/"))
                yield from (_CGROUPS / controller / group for group in (own, *own.parents))


def cores_for(jobs: int | None) -> int:
    return min(jobs, cores()) if jobs and jobs > 0 else cores()
