"""How fast a predictor file loads and predicts, beside AutoGluon's predictor from the same 60 s.

python benchmarks/serving.py train TOOL KEPT FOLDER... [--python PEERS_ENV/bin/python]
python benchmarks/serving.py export KEPT FOLDER...
python benchmarks/serving.py time KEPT FOLDER... [--python PEERS_ENV/bin/python]

KEPT is the folder that holds what was trained, so that it can be timed again.
"""

import argparse
import statistics
import subprocess
import sys
import time
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from accuracy import loss
from peers import AUTOGLUON_PRESETS, fit_autogluon, has_classes
from watching import STACKLAB

SECONDS, SINGLE_ROWS, MANY_ROWS = 60, 21, 100_000
RUNS = {"stacklab": [], "stacklab_refit": ["--refit"]}
EXPORTS = {"whole": [], "three": ["--max-models", "3"]}
HEADER = "| table | predictor | test loss | one row, ms | 100,000 rows, s | load, s | size, MB |"


def read(folder: Path, name: str) -> pd.DataFrame:
    return pd.read_csv(folder / f"{name}.csv", index_col="id")


def run(*command: object) -> None:
    subprocess.run(list(map(str, command)), check=True)


def train(tool: str, kept: Path, folders: list[Path], python: str) -> None:
    for folder in folders:
        own = kept / folder.name
        if tool in RUNS:
            metric = "logloss" if has_classes(read(folder, "answers").iloc[:, 0]) else "rmse"
            options = ["--metric", metric, "--budget", SECONDS, "--lab", own / tool, *RUNS[tool]]
            own.mkdir(parents=True, exist_ok=True)
            run(*STACKLAB, folder, "--batch", *options, "--out", own / "submission.csv")
        else:
            run(python, __file__, "train-peer", own / tool, folder)


def train_peer(path: Path, folder: Path) -> None:
    """It keeps only what predicting needs, as AutoGluon advises for deployment."""
    rows = read(folder, "train")
    target = rows.pop(read(folder, "answers").columns[0])
    with TemporaryDirectory() as scratch:
        predictor = fit_autogluon(AUTOGLUON_PRESETS[path.name], rows, target, SECONDS, scratch)
        predictor.clone_for_deployment(str(path))


def export(kept: Path, folders: list[Path]) -> None:
    labs = (kept / folder.name / tool for folder in folders for tool in RUNS)
    for lab in filter(Path.exists, labs):
        whole, three = paths = [Path(f"{lab}-{name}.stacklab") for name in EXPORTS]
        for path, options in zip(paths, EXPORTS.values(), strict=True):
            run(*STACKLAB, "export", "--lab", lab, "--predictor", path, *options)
        if three.read_bytes() == whole.read_bytes():  # the stack was small enough already
            three.unlink()


def time_all(kept: Path, folders: list[Path], python: str) -> None:
    """Each predictor gets a new process."""
    print(HEADER, "| --- | --- |" + " ---: |" * 5, sep="\n", flush=True)
    for folder in folders:
        for path in sorted((kept / folder.name).glob("autogluon*")):
            run(python, __file__, "time-one", path, folder)
        for path in sorted((kept / folder.name).glob("*.stacklab")):
            run(sys.executable, __file__, "time-one", path, folder)


def load(path: Path):
    if path.suffix == ".stacklab":
        import stacklab

        return stacklab.load(path)
    from autogluon.tabular import TabularPredictor

    predictor = TabularPredictor.load(str(path), verbosity=0)
    predictor.persist()
    return predictor


def timed(predict, rows: pd.DataFrame):
    started = time.perf_counter()
    predicted = predict(rows)
    return time.perf_counter() - started, predicted


def time_one(path: Path, folder: Path) -> None:
    """Loading counts the imports and the first prediction, since both tools put work off."""
    warnings.simplefilter("ignore")
    test, answers = read(folder, "test"), read(folder, "answers").iloc[:, 0]
    started = time.perf_counter()
    model = load(path)
    predict = model.predict_proba if has_classes(answers) else model.predict
    predict(test.iloc[:1])
    loading = time.perf_counter() - started

    one = statistics.median(timed(predict, test.iloc[[row]])[0] for row in range(SINGLE_ROWS))
    rows = test.iloc[np.arange(MANY_ROWS) % len(test)].reset_index(drop=True)
    many, predicted = timed(predict, rows)
    predicted = pd.DataFrame(predicted)[: len(test)].sort_index(axis=1).set_axis(test.index)
    found = loss(answers, predicted.iloc[:, -1:] if predicted.shape[1] == 2 else predicted)
    size = sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file())
    figures = f"{found:.4g} | {1000 * one:.0f} | {many:.1f} | {loading:.1f} | {size / 1e6:.1f}"
    print(f"| {folder.name} | {path.stem} | {figures} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    for name, command in {"train": train, "export": export, "time": time_all}.items():
        step = commands.add_parser(name)
        if command is train:
            step.add_argument("tool", choices=[*RUNS, *AUTOGLUON_PRESETS])
        step.add_argument("kept", type=Path)
        step.add_argument("folders", type=Path, nargs="+")
        if command is not export:
            step.add_argument("--python", default=sys.executable, help="that of the peer")
        step.set_defaults(command=command)
    for name, command in {"train-peer": train_peer, "time-one": time_one}.items():
        step = commands.add_parser(name)
        step.add_argument("path", type=Path)
        step.add_argument("folder", type=Path)
        step.set_defaults(command=command)
    options = vars(parser.parse_args())
    options.pop("command")(**options)


if __name__ == "__main__":
    main()
