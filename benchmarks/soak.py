"""Kill runs at random moments, and check that the lab loses nothing. Exits with 1 if it does.

python benchmarks/soak.py [--kills 100] [--seed 0] [--interrupts 3] [--folds 10]
"""

import argparse
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path

import psutil

from stacklab import cli, files
from stacklab.data.sources import samples
from stacklab.engine.executors.pool import one_thread_each
from stacklab.events import Event, FitEnded, FitStarted
from stacklab.lab.runs import Lab

DATA = str(samples()["diabetes"])
STACK = ["--models", "linear,tree,lgbm", "--layer", "linear,knn", "--refit"]
MODELS = 5
PATIENCE = 120


def wait_for(condition: Callable[[], object], what: str) -> float:
    began = time.monotonic()
    while not condition():
        check(time.monotonic() - began < PATIENCE, what)
        time.sleep(0.01)
    return time.monotonic() - began


def check(holds: object, what: str) -> None:
    if not holds:
        raise SystemExit(f"This did not hold: {what}.")


def working_in(folder: Path) -> bool:
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.cwd() == str(folder):
                return True
    return False


class Bench:
    """A folder with a lab. Its runs are forked from here, which spares each its imports."""

    def __init__(self, home: Path, folds: int) -> None:
        self.folder = Path(tempfile.mkdtemp(dir=home)).resolve()
        self.lab, self.folds = Lab(self.folder / ".stacklab"), folds
        self.finished: set[tuple[str, int]] = set()
        self.stored: dict[Path, int] = {}
        self.seen = 0
        (self.folder / "temp").mkdir()

    def start(self) -> None:
        self.seen = len(self.lab.runs())
        self.process = get_context("fork").Process(target=self._run)
        self.process.start()

    def _run(self) -> None:
        os.chdir(self.folder)
        tempfile.tempdir = str(self.folder / "temp")
        with files.output_to(self.folder / "output.txt"):
            sys.exit(cli.main([DATA, "--batch", "--folds", str(self.folds), *STACK]))

    def events(self) -> list[Event]:
        return [event for run in self.lab.runs()[self.seen :] for event in run.events()[0]]

    def trained(self) -> set[tuple[str, int]]:
        ended = [event for event in self.events() if isinstance(event, FitEnded)]
        return {(event.model, event.fit) for event in ended if event.status == "done"}

    def inspect(self) -> float:
        """After a run has ended, however it did. Returns how long its other processes stayed."""
        self.process.join()
        stayed = wait_for(lambda: not working_in(self.folder), "no worker is left behind")
        check(self.process.exitcode in (0, -signal.SIGKILL), "a run ends well unless it is killed")
        with files.output_to(self.folder / "output.txt"):
            check(cli.main(["runs", "--lab", str(self.lab.folder)]) == 0, "the lab opens")
        check(not any(run.alive() for run in self.lab.runs()), "no run looks alive")
        started = {(e.model, e.fit) for e in self.events() if isinstance(e, FitStarted)}
        check(not self.finished & (started | self.trained()), "no finished fit is trained again")
        stored = {path: path.stat().st_mtime_ns for path in self.lab.folder.glob("fits/*.npz")}
        check(self.stored.items() <= stored.items(), "no stored fit is lost or written again")
        self.finished, self.stored = self.finished | self.trained(), stored
        return stayed

    def kill(self, chance: random.Random) -> str | None:
        """When the kill landed, or None if the run finished first."""
        self.start()
        if chance.random() < 0.1:
            time.sleep(chance.uniform(0, 2))
        else:
            wanted = chance.randint(1, 3)
            wait_for(
                lambda: len(self.trained()) >= wanted or not self.process.is_alive(), "a run trains"
            )
            time.sleep(chance.uniform(0, 0.05))
        self.process.kill()
        self.process.join()
        if self.process.exitcode == 0:
            return None
        if len(self.finished | self.trained()) == MODELS * (self.folds + 1):
            return "after the last fit"
        training = any(isinstance(event, FitStarted) for event in self.events())
        return "while fits were trained and stored" if training else "before the first fit"

    def submission(self) -> bytes:
        self.start()
        self.inspect()
        return (self.folder / "submission.csv").read_bytes()


def soak(home: Path, kills: int, seed: int, folds: int) -> dict[str, object]:
    chance, moments = random.Random(seed), Counter[str]()
    unbroken, stayed, labs, litter = Bench(home, folds).submission(), [0.0], 0, 0
    while moments.total() < kills:
        bench, labs = Bench(home, folds), labs + 1
        while moments.total() < kills and (moment := bench.kill(chance)):
            moments[moment] += 1
            seconds = bench.inspect()  # a fork server that is still importing stays longer
            stayed += [seconds] if moment.startswith("while") else []
        if bench.process.exitcode == 0:
            bench.inspect()
        check(bench.submission() == unbroken, "the submission equals that of an unbroken run")
        litter += len(list((bench.folder / "temp").iterdir()))
    return {
        "kills, all checks held": moments.total(),
        **moments,
        "labs finished, with the bytes of an unbroken run": labs,
        "longest stay of a process after a kill in training": f"{max(stayed):.2f} s",
        "entries left in the temp folder": litter,
    }


def interrupt(home: Path) -> float:
    """The seconds from Ctrl-C, in the middle of tuning, to exit status 130."""
    bench, flags = Bench(home, 0), ["--batch", "--models", "lgbm", "--tune", "10000"]
    with subprocess.Popen(
        [sys.executable, "-m", "stacklab", DATA, *flags],
        cwd=bench.folder,
        stderr=subprocess.DEVNULL,
        process_group=0,
    ) as run:
        wait_for(lambda: any(e.event == "fit_progressed" for e in bench.events()), "a run tunes")
        began = time.monotonic()
        os.killpg(run.pid, signal.SIGINT)
        check(run.wait() == 130, "Ctrl-C gives exit status 130")
        return time.monotonic() - began


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name, usual in {"kills": 100, "seed": 0, "interrupts": 3, "folds": 10}.items():
        parser.add_argument(f"--{name}", type=int, default=usual)
    asked = parser.parse_args()
    one_thread_each()
    for module in ("stacklab.cli.commands", "stacklab.cli.batch", "stacklab.run.hosting"):
        import_module(module)
    with tempfile.TemporaryDirectory() as home:
        figures = soak(Path(home), asked.kills, asked.seed, asked.folds)
        if waits := [interrupt(Path(home)) for _ in range(asked.interrupts)]:
            figures[f"Ctrl-C to exit, the slowest of {len(waits)}"] = f"{max(waits):.2f} s"
    print("| measure | result |\n| --- | --- |")
    for measure, result in figures.items():
        print(f"| {measure} | {result} |")
    check(max(waits, default=0) <= 2, "Ctrl-C ends a run within 2 s")
