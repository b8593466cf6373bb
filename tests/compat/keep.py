"""Store what a release writes, once, as it is released: python tests/compat/keep.py FOLDER.

FOLDER holds a recipe.toml. It gains the data, a lab with one run, and that run's outputs.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd


def write_data(folder):
    random = np.random.default_rng(0)
    age, spent, noise = random.normal(size=(3, 60)).round(2)
    frame = pd.DataFrame({"id": [f"{row:03}" for row in range(60)], "age": age, "spent": spent})
    frame = frame.assign(town=random.integers(1, 6, 60), home=np.arange(60) // 2, note="x")
    frame = frame.assign(weight=1 + np.arange(60) % 2, age=frame.age.mask(frame.index % 9 == 0))
    frame["bought"] = np.where(age + spent + noise > 0, "yes", "no")
    folder.mkdir()
    frame[:48].to_csv(folder / "train.csv", index=False)
    frame[48:].drop(columns="bought").to_csv(folder / "test.csv", index=False)


def keep(folder):
    with tempfile.TemporaryDirectory(prefix="stacklab-") as scratch:

        def stacklab(arguments):
            command = [sys.executable, "-m", "stacklab", *arguments.split(), "--lab", "lab"]
            return subprocess.run(command, cwd=scratch, check=True, stdout=subprocess.PIPE).stdout

        shutil.copy(folder / "recipe.toml", scratch)
        write_data(Path(scratch, "data"))
        result = stacklab("--config recipe.toml --batch --json")
        Path(scratch, "result.json").write_bytes(result)
        stacklab("runs last --note kept --leaderboard 0.75")
        stacklab("export --layer 1 --oof exported")
        shutil.copytree(scratch, folder, dirs_exist_ok=True)


if __name__ == "__main__":
    keep(Path(sys.argv[1]))
