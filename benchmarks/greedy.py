"""Greedy selection over many outside members, against the plain loop over `roc_auc_score`.

python benchmarks/greedy.py [--members 500] [--rows 700000] [--part speed|quality]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from stacklab.core.targets import Targets
from stacklab.engine.ensemble import greedy
from stacklab.engine.meta_features import MetaFeatures
from stacklab.metrics.builtin import METRICS
from stacklab.metrics.objective import Objective

FOLDS = 5
FAMILIES = 12
QUALITY = 100, 101_000  # members and rows: just past the size at which the shortlist starts


def competition(members: int, rows: int, seed: int = 0) -> tuple[np.ndarray, Iterator[np.ndarray]]:
    """A target and its predictions. Errors are shared by all, within a family, or a model's own."""
    random = np.random.default_rng(seed)

    def noise(*shape: int) -> np.ndarray:
        return random.standard_normal(shape, np.float32)

    odds = 2 * noise(rows) - 1
    target = (random.logistic(size=rows) < odds).astype(int)
    known = odds + 0.4 * noise(rows)
    families = noise(FAMILIES, rows) * random.uniform(0.2, 0.6, (FAMILIES, 1)).astype(np.float32)

    def member(index: int) -> np.ndarray:
        scores = known + families[index % FAMILIES] + random.uniform(0.1, 0.6) * noise(rows)
        return 1 / (1 + np.exp(-random.uniform(0.8, 1.1) * scores))

    return target, map(member, range(members))


def plain_loop(members: list[np.ndarray], target: np.ndarray, steps: int) -> list[int]:
    total, picks, scores = np.zeros(len(target)), [], []
    for step in range(1, steps + 1):
        tried = [roc_auc_score(target, (total + member) / step) for member in members]
        picks.append(int(np.argmax(tried)))
        scores.append(max(tried))
        total += members[picks[-1]]
    return picks[: np.argmax(scores) + 1]


def write(folder: Path, members: int, rows: int) -> None:
    """A competition with 3 test rows to every 7 training rows, and its members as .npy files."""
    target, predictions = competition(members, rows + rows * 3 // 7)
    table = pd.DataFrame({"id": range(len(target)), "x": np.arange(len(target)) % 7, "y": target})
    table[:rows].to_csv(folder / "train.csv", index=False)
    table[rows:].drop(columns="y").to_csv(folder / "test.csv", index=False)
    (folder / "oof").mkdir()
    for index, member in enumerate(predictions):
        np.save(folder / "oof" / f"m{index:03}_oof.npy", member[:rows])
        np.save(folder / "oof" / f"m{index:03}_test.npy", member[rows:])


def speed(members: int, rows: int) -> Iterator[tuple[str, str]]:
    flags = "--batch --json --models none --oof oof --metric auc --combiner greedy"
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder), members, rows)
        with subprocess.Popen(
            [sys.executable, "-m", "stacklab", ".", *flags.split()],
            cwd=folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        ) as run:
            printed, usage = run.stdout.read(), os.wait4(run.pid, 0)[2]
    stack, seconds = json.loads(printed)["stack"], usage.ru_utime + usage.ru_stime
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)

    # Cross-fitting selects once without each fold, and then once on all rows.
    plain, sample, steps = 0.0, 10, 3
    for size, times in ((rows - rows // FOLDS, FOLDS), (rows, 1)):
        target, some = competition(sample, size)
        some, began = list(some), process_time()
        plain_loop(some, target, steps)
        plain += (process_time() - began) * times * members / sample * greedy.STEPS / steps
    yield f"the whole run, {members} members of {rows:,} rows", f"{seconds:.0f} CPU s"
    yield "its peak memory", f"{peak / 1e9:.2f} GB"
    yield (
        "its AUC, and the gain over the best member",
        f"{stack['score']:.5f}, {stack['gain']:+.5f}",
    )
    yield "the plain loop alone, scaled up", f"{plain:,.0f} CPU s"
    yield "ratio", f"{plain / seconds:.0f} times"


def quality(count: int, rows: int) -> Iterator[tuple[str, str]]:
    """Both select on the same rows, and are scored there and on 700,000 fresh ones."""
    target, members = competition(count, rows + 700_000)
    members, own, fresh = list(members), slice(rows), slice(rows, None)
    seen, objective = [member[own] for member in members], Objective("binary", 2, METRICS["auc"])
    quick = greedy.selection_order(MetaFeatures(seen), Targets(target[own]), objective)
    plain = plain_loop(seen, target[own], greedy.STEPS)
    for name, part in ((f"the {rows:,} rows that select", own), ("700,000 fresh rows", fresh)):
        theirs, ours = (
            roc_auc_score(target[part], sum(members[index][part].astype(float) for index in picks))
            for picks in (plain, quick)
        )
        yield f"AUC lost with {count} members, on {name}", f"{theirs - ours:.7f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--members", type=int, default=500)
    parser.add_argument("--rows", type=int, default=700_000)
    parser.add_argument("--part", choices=["speed", "quality"])
    asked = parser.parse_args()
    print("| measure | result |\n| --- | --- |")
    parts = {"speed": speed(asked.members, asked.rows), "quality": quality(*QUALITY)}
    for part in [asked.part] if asked.part else parts:
        for measure, result in parts[part]:
            print(f"| {measure} | {result} |", flush=True)
