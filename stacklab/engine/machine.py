"""How many fits this machine can take at once. Each fit uses one thread."""

from contextlib import suppress
from pathlib import Path

import joblib
import psutil

_PER_WORKER = 150e6  # bytes, before any data
_PER_CELL = 24  # bytes that a fit may need for each cell of the table


def cores() -> int:
    """joblib heeds a container's CPU quota and the process's affinity."""
    return int(joblib.cpu_count())


def memory() -> int:
    """The bytes that are free, within a container's limit."""
    free = int(psutil.virtual_memory().available)
    for limit in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):  # no such limit, or "max"
            free = min(free, int(Path("/sys/fs/cgroup", limit).read_text()))
    return free


def slots(jobs: int | None, cells: int) -> tuple[int, str | None]:
    """The number of workers, and a note if that is fewer than was wished for."""
    wished = jobs if jobs and jobs > 0 else cores()
    room = max(1, int(memory() // (_PER_WORKER + _PER_CELL * cells)))
    if room < min(wished, cores()):
        return room, f"Memory allows {room} of {wished} fits at once."
    if wished > cores():
        return cores(), f"--jobs {wished} is more than the {cores()} cores here, so {cores()} run."
    return wished, None
