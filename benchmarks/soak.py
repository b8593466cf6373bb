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
TIMEOUT = 120


def wait_for(condition: Callable[[], object], what: str) -> float:
    began = time.monotonic()
    while not condition():
        check(time.monotonic() - began < TIMEOUT, what)
        time.sleep(0.01)
    return time.monotonic() - began


def check(condition: object, what: str) -> None:
    if not condition:
        raise SystemExit(f"This did not hold: {what}.")


def working_in(folder: Path) -> bool:
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.cwd() == str(folder):
                return True
    return False


class TrialLab:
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

    def check_lab(self) -> float:
        """After a run has ended, however it did. Returns how long its other processes stayed."""
        self.process.join()
        lingered = wait_for(lambda: not working_in(self.folder), "no worker is left behind")
        check(self.process.exitcode in (0, -signal.SIGKILL), "a run ends well unless it is killed")
        with files.output_to(self.folder / "output.txt"):
            check(cli.main(["runs", "--lab", str(self.lab.folder)]) == 0, "the lab opens")
        check(not any(run.alive() for run in self.lab.runs()), "no run looks alive")
        started = {(e.model, e.fit) for e in self.events() if isinstance(e, FitStarted)}
        check(not self.finished & (started | self.trained()), "no finished fit is trained again")
        stored = {path: path.stat().st_mtime_ns for path in self.lab.folder.glob("fits/*.npz")}
        check(self.stored.items() <= stored.items(), "no stored fit is lost or written again")
        self.finished, self.stored = self.finished | self.trained(), stored
        return lingered

    def kill(self, rng: random.Random) -> str | None:
        """When the kill landed, or None if the run finished first."""
        self.start()
        if rng.random() < 0.1:
            time.sleep(rng.uniform(0, 2))
        else:
            wanted = rng.randint(1, 3)
            wait_for(
                lambda: len(self.trained()) >= wanted or not self.process.is_alive(), "a run trains"
            )
            time.sleep(rng.uniform(0, 0.05))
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
        self.check_lab()
        return (self.folder / "submission.csv").read_bytes()


def soak(home: Path, kills: int, seed: int, folds: int) -> dict[str, object]:
    rng, phases = random.Random(seed), Counter[str]()
    expected, lingered, labs, leftovers = TrialLab(home, folds).submission(), [0.0], 0, 0
    while phases.total() < kills:
        trial, labs = TrialLab(home, folds), labs + 1
        while phases.total() < kills and (phase := trial.kill(rng)):
            phases[phase] += 1
            seconds = trial.check_lab()  # a fork server that is still importing stays longer
            lingered += [seconds] if phase.startswith("while") else []
        if trial.process.exitcode == 0:
            trial.check_lab()
        check(trial.submission() == expected, "the submission equals that of an unbroken run")
        leftovers += len(list((trial.folder / "temp").iterdir()))
    return {
        "kills, all checks held": phases.total(),
        **phases,
        "labs finished, with the bytes of an unbroken run": labs,
        "longest stay of a process after a kill in training": f"{max(lingered):.2f} s",
        "entries left in the temp folder": leftovers,
    }


def interrupt(home: Path) -> float:
    """The seconds from Ctrl-C, in the middle of tuning, to exit status 130."""
    trial, flags = TrialLab(home, 0), ["--batch", "--models", "lgbm", "--tune", "10000"]
    with subprocess.Popen(
        [sys.executable, "-m", "stacklab", DATA, *flags],
        cwd=trial.folder,
        stderr=subprocess.DEVNULL,
        process_group=0,
    ) as run:
        wait_for(lambda: any(e.event == "fit_progressed" for e in trial.events()), "a run tunes")
        began = time.monotonic()
        os.killpg(run.pid, signal.SIGINT)
        check(run.wait() == 130, "Ctrl-C gives exit status 130")
        return time.monotonic() - began


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"kills": 100, "seed": 0, "interrupts": 3, "folds": 10}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    one_thread_each()
    for module in ("stacklab.cli.commands", "stacklab.cli.batch", "stacklab.run.runner"):
        import_module(module)
    with tempfile.TemporaryDirectory() as home:
        figures = soak(Path(home), options.kills, options.seed, options.folds)
        if waits := [interrupt(Path(home)) for _ in range(options.interrupts)]:
            figures[f"Ctrl-C to exit, the slowest of {len(waits)}"] = f"{max(waits):.2f} s"
    print("| measure | result |\n| --- | --- |")
    for measure, result in figures.items():
        print(f"| {measure} | {result} |")
    check(max(waits, default=0) <= 2, "Ctrl-C ends a run within 2 s")
