"""What a command costs, with all the processes that it starts (Linux)."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

STACKLAB = [sys.executable, "-m", "stacklab"]


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    memory: float  # the peak of all processes' PSS together
    output: str


def watch(command: Sequence[object], folder: Path | str, every: float = 0.1) -> Cost:
    """A process's last `every` seconds of CPU time may be missed."""
    with tempfile.TemporaryFile("w+") as said:
        began, peak, cpu = time.monotonic(), 0, {}
        run = subprocess.Popen(list(map(str, command)), cwd=folder, stdout=said, stderr=said)
        first = psutil.Process(run.pid)
        while run.returncode is None:
            held = 0
            with suppress(psutil.Error):
                for process in (first, *first.children(recursive=True)):
                    held += process.memory_full_info().pss
                    cpu[process.pid] = sum(process.cpu_times()[:2])
            peak = max(peak, held)
            with suppress(subprocess.TimeoutExpired):
                run.wait(every)
        wall = time.monotonic() - began
        said.seek(0)
        if run.returncode:
            sys.exit(said.read())
        return Cost(wall, sum(cpu.values()), peak, said.read())
