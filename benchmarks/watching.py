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
    offered: float  # CPU seconds that the machine had to give: a virtual one loses some to others
    memory: float  # the peak of all processes' PSS together
    output: str


def watch(command: Sequence[object], folder: Path | str, every: float = 0.1) -> Cost:
    """Memory is sampled only `every` so many seconds, since reading it costs CPU time."""
    with tempfile.TemporaryFile("w+") as output:
        started, stolen = time.monotonic(), psutil.cpu_times().steal
        run = subprocess.Popen(list(map(str, command)), cwd=folder, stdout=output, stderr=output)
        processes, last_sampled, peak, cpu = [psutil.Process(run.pid)], started, 0, {}
        while run.returncode is None:
            if time.monotonic() - last_sampled >= every:
                last_sampled = time.monotonic()
                with suppress(psutil.Error):
                    processes[1:] = processes[0].children(recursive=True)
                    peak = max(peak, sum(process.memory_full_info().pss for process in processes))
            for process in processes:
                with suppress(psutil.Error):
                    cpu[process.pid] = sum(process.cpu_times()[:2])
            time.sleep(0.1)
            run.poll()
        wall, stolen = time.monotonic() - started, psutil.cpu_times().steal - stolen
        output.seek(0)
        if run.returncode:
            sys.exit(output.read())
        return Cost(
            wall, sum(cpu.values()), wall * psutil.cpu_count() - stolen, peak, output.read()
        )
