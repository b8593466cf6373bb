"""Train a pool of models on some tables, and keep their OOF predictions and times.

python benchmarks/pool.py POOL FOLDER... [--models A,B] [--recipe FILE]

By default the models are the portfolio's. A recipe's [model] tables define others to try.
What POOL already holds is not trained again.
Only training files are read. benchmarks/portfolio.py learns the portfolio from the pool.
"""

import argparse
import json
import time
import tomllib
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from stacklab.data.load import load
from stacklab.engine.fit import FitJob, LayerData, run_fit
from stacklab.engine.folds import CVConfig, make_folds
from stacklab.models import portfolio
from stacklab.models.catalogue import model_definition
from stacklab.models.spec import ModelSpec
from stacklab.models.stats import DatasetStats
from stacklab.recipe import Model, Recipe
from stacklab.run.prepare import prepare_run

MAX_ROWS = 24_000  # a longer table is sampled
MAX_SECONDS = 15  # after which a fit is cut short, as a budget would cut it
OOF_ROWS = 2_500  # of five folds, only so many are trained as predict this many rows


@cache
def first_layer(folder: Path) -> LayerData:
    recipe = Recipe(data=folder)
    whole = prepare_run(recipe, load(recipe)).first_layer
    rows = np.random.default_rng(0).permutation(len(whole.data.targets))[:MAX_ROWS]
    data, problem = whole.data[np.sort(rows)], whole.objective.problem
    [splits] = make_folds(CVConfig(stratify=problem.has_classes), data.targets, len(rows)).layers
    count = -(-OOF_ROWS // len(splits[0].validation))
    return LayerData(data, None, splits[:count], whole.objective)


def train(pool: Path, folder: Path, name: str, model: Model) -> None:
    if (file := pool / folder.name / f"{name}.npz").exists():
        return
    layer = first_layer(folder)
    problem, data = layer.objective.problem, layer.data
    stats = DatasetStats.of(data.features, data.targets, problem)
    if stats.trees > portfolio.MANY_CLASSES or not portfolio.suits(model, stats):
        return
    spec = ModelSpec.of(model.model_copy(update={"seed": 42}))
    spec.learner().parameters(problem)  # so that no import is timed
    with threadpool_limits(1):
        began = time.process_time()
        jobs = [FitJob(name, spec, i, seconds=MAX_SECONDS) for i in range(len(layer.splits))]
        fits = [run_fit(layer, job)[0] for job in jobs]
        seconds = (time.process_time() - began) / len(fits)
    oof = np.concatenate([fit.validation for fit in fits])
    target = np.concatenate([data.targets.target[split.validation] for split in layer.splits])
    file.parent.mkdir(parents=True, exist_ok=True)
    shape = vars(stats) | {"problem": vars(problem)}
    np.savez(file, oof=oof, target=target, seconds=seconds, stats=json.dumps(shape))
    print(f"{folder.name} {name}: {seconds:.2f} s a fit", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pool", type=Path)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--models", type=lambda text: text.split(","), default=[])
    parser.add_argument("--recipe", type=Path)
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    defined = Recipe(**tomllib.loads(options.recipe.read_text())).model if options.recipe else {}
    everything = next(iter(json.loads(portfolio.FILE.read_text()).values()))
    with ProcessPoolExecutor(options.jobs) as workers:
        jobs = [
            workers.submit(train, options.pool, folder, name, model_definition(name, defined))
            for folder, name in product(options.folders, options.models or defined or everything)
        ]
        for job in jobs:
            job.result()


if __name__ == "__main__":
    main()
