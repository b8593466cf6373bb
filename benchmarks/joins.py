"""Time and memory of joining a large side table, beside pandas on the same files.

    python benchmarks/joins.py --rows 3000000

The tables are generated. Each figure is of a fresh process, and leaves out its imports.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from stacklab.data.load import load
from stacklab.recipe import Recipe

CASES = ("no join", "lookup", "pandas lookup", "summary", "pandas summary", "under --time")
_TRAIN_ROWS, _USERS = 200_000, 100_000


def write_tables(folder: Path, rows: int) -> None:
    random = np.random.default_rng(0)

    def events(count: int) -> pd.DataFrame:
        seconds = random.integers(1_700_000_000, 1_730_000_000, count)
        columns = {"user": random.integers(0, _USERS, count), "at": seconds.astype("datetime64[s]")}
        return pd.DataFrame(columns)

    def values() -> dict[str, np.ndarray]:
        numbers = {name: random.normal(size=rows).round(3) for name in "abc"}
        return numbers | {"item": np.char.add("item", random.integers(0, 500, rows).astype(str))}

    train = events(_TRAIN_ROWS).assign(key=random.integers(0, rows, _TRAIN_ROWS))
    train.assign(y=random.normal(size=_TRAIN_ROWS)).to_csv(folder / "train.csv", index=False)
    log = events(rows).assign(**values())
    log.to_csv(folder / "dated.csv", index=False)
    log.drop(columns="at").to_csv(folder / "log.csv", index=False)
    pd.DataFrame({"key": random.permutation(rows), **values()}).to_csv(
        folder / "lookup.csv", index=False
    )


def run_case(case: str, folder: Path) -> None:
    if case == "pandas lookup":
        pd.read_csv(folder / "train.csv").merge(pd.read_csv(folder / "lookup.csv"), "left", "key")
    elif case == "pandas summary":
        log = pd.read_csv(folder / "log.csv")
        summary = log.groupby("user")[["a", "b", "c"]].agg(["mean", "min", "max"])
        summary.columns = list(map("_".join, summary.columns))
        counts = log.groupby("user")["item"].value_counts().reset_index()
        summary["item"] = counts.drop_duplicates("user").set_index("user")["item"]
        summary["count"], summary["distinct"] = (t.groupby("user").size() for t in (log, counts))
        pd.read_csv(folder / "train.csv").join(summary, on="user")
    else:
        file = {"lookup": "lookup.csv", "summary": "log.csv", "under --time": "dated.csv"}.get(case)
        joins = (str(folder / file),) if file else ()
        load(Recipe(data=folder / "train.csv", join=joins, time="at" if "time" in case else None))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=3_000_000)
    parser.add_argument("--case", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.case:
        began = time.process_time()
        run_case(arguments.case[0], Path(arguments.case[1]))
        peak = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
        print(json.dumps([time.process_time() - began, int(peak) / 1000]))
        return
    with tempfile.TemporaryDirectory() as folder:
        write_tables(Path(folder), arguments.rows)
        for case in CASES:
            output = subprocess.check_output([sys.executable, __file__, "--case", case, folder])
            seconds, megabytes = json.loads(output)
            print(f"{case:16} {seconds:6.1f} CPU seconds {megabytes:6.0f} MB at the peak")


if __name__ == "__main__":
    main()
