"""How busy a default run would keep a larger machine: measured here, and then simulated.

python benchmarks/cores.py measure FOLDER times.json
python benchmarks/cores.py simulate FOLDER times.json [CORES ...]

`measure` times each fit of a default run, with one fit on each core. For each model that takes
threads it also times a fit on all cores, which gives the serial share of Amdahl's law.
`simulate` runs the real scheduler, which does not know those times, on a made-up clock.
"""

import json
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np
from watching import STACKLAB, watch

from stacklab.data.load import load
from stacklab.engine.allocation import Machine
from stacklab.engine.context import TrainingContext
from stacklab.engine.demand import demand_of
from stacklab.engine.executors.resources import cores as cores_here
from stacklab.engine.fit import FitJob, FitResult, LayerData
from stacklab.engine.layers import train_layers
from stacklab.events import FitEnded
from stacklab.lab.runs import Lab
from stacklab.recipe import Recipe
from stacklab.run.prepare import PreparedRun, prepare_run


def fit_seconds(folder: Path, recipe: str = "") -> dict[str, list[float]]:
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "recipe.toml").write_text(f'data = "{folder}"\n{recipe}')
        cost = watch([*STACKLAB, "--config", "recipe.toml", "--batch"], scratch, every=2)
        print(f"{cost.output}{cost.wall:.1f} s, {cost.memory / 1e6:.0f} MB", file=sys.stderr)
        events = Lab(Path(scratch, ".stacklab")).find("last").events()[0]
    seconds = defaultdict(list)
    for fit in sorted((e for e in events if isinstance(e, FitEnded)), key=lambda e: e.fit):
        seconds[fit.model].append(fit.seconds)
    return seconds


def serial_share(folder: Path, name: str) -> float:
    """One fit on all cores, against as many such fits as there are cores."""
    recipe = f'mode = "holdout"\nmodel.m = {{ use = "{name}", params.n_estimators = 150 }}\n'
    threaded = fmean(fit_seconds(folder, recipe)["m"])
    alone = fmean(fit_seconds(folder, f"repeats = {(count := cores_here())}\n{recipe}")["m"])
    return max((count * threaded / alone - 1) / (count - 1), 0)


def measure(folder: Path, prepared: PreparedRun) -> dict[str, dict[str, object]]:
    specs, stats = prepared.stack_spec.layers[0], prepared.first_layer.stats
    return {
        name: {
            "seconds": seconds,
            "serial": serial_share(folder, name)
            if demand_of(specs[name], stats).most_threads > 1
            else 1.0,
        }
        for name, seconds in fit_seconds(folder).items()
    }


@dataclass
class SimulatedFit:
    left: float  # seconds, on one thread
    serial: float
    threads: int
    result: FitResult

    @property
    def speed(self) -> float:
        return 1 / (self.serial + (1 - self.serial) / self.threads)


class Simulation:
    """An executor whose clock jumps to the end of the next fit."""

    def __init__(self, cores: int, times: dict) -> None:
        self.machines, self.times = {"": Machine(cores)}, times
        self.fits: dict[Future, SimulatedFit] = {}
        self.clock = self.held = 0.0  # seconds, and the core seconds that fits had
        self.is_due = False

    def submit(self, layer_data: LayerData, job: FitJob, machine: str) -> Future:
        own, rows = self.times[job.label], len(layer_data.splits[job.index].validation)
        result = FitResult(np.full((rows, *layer_data.objective.problem.shape), 0.5), None, 0.0)
        future: Future = Future()
        self.fits[future] = SimulatedFit(
            own["seconds"][job.index], own["serial"], job.threads, result
        )
        return future

    def set_threads(self, future: Future, threads: int) -> None:
        self.fits[future].threads = threads

    def progress(self) -> list:
        self.is_due = not self.is_due  # the scheduler asks before and after it waits
        if self.is_due and self.fits:
            future, first = min(self.fits.items(), key=lambda item: item[1].left / item[1].speed)
            step = first.left / first.speed
            for fit in self.fits.values():
                fit.left -= step * fit.speed
                self.held += step * fit.threads
            self.clock += step
            future.set_result((self.fits.pop(future).result, b""))
        return []


def simulate(prepared: PreparedRun, times: dict, cores: int) -> str:
    run = Simulation(cores, times)
    train_layers(TrainingContext(run), prepared.first_layer, prepared.folds, prepared.stack_spec)
    work, offered = sum(sum(own["seconds"]) for own in times.values()), cores * run.clock
    return f"| {cores} | {run.clock:.0f} | {run.held / offered:.0%} | {work / offered:.0%} |"


def main(command: str, folder: Path, file: Path, *cores: int) -> None:
    recipe = Recipe(data=folder)
    if command == "measure":
        file.write_text(json.dumps(measure(folder, prepare_run(recipe, load(recipe))), indent=1))
        return
    times, data = json.loads(file.read_text()), load(recipe)
    threaded = {name: own for name, own in times.items() if own["serial"] < 1}
    print("| models | cores | seconds | cores that fits hold | work over cores and seconds |")
    for chosen, models in ((times, None), (threaded, tuple(threaded))):
        prepared = prepare_run(recipe.replace(models=models), data)
        for count in cores or (8, 32, 64):
            print(f"| {', '.join(chosen)}", simulate(prepared, chosen, count))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]).absolute(), Path(sys.argv[3]), *map(int, sys.argv[4:]))
