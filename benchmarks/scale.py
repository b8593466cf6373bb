"""How a whole run's time and memory grow with the rows, the columns and the members (Linux).

python benchmarks/scale.py [rows] [columns] [members]
"""

import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv
from watching import STACKLAB, Cost, watch

PAIR = """
model.lgbm{seed} = {{ use = "lgbm", seed = {seed}, stopping = "off", params.n_estimators = 20 }}
model.linear{seed} = {{ use = "linear", params.C = {seed} }}
"""


@dataclass(frozen=True)
class Case:
    rows: int = 100_000
    columns: int = 50
    members: int = 2


IDLE, BASE = Case(rows=200), Case()
LARGER = {"rows": Case(rows=1_000_000), "columns": Case(columns=500), "members": Case(members=20)}


def write_competition(folder: Path, case: Case) -> None:
    """CSV files of noisy numbers and a binary target. The test file has a tenth of the rows."""
    random, count = np.random.default_rng(0), case.rows * 11 // 10
    x = random.standard_normal((case.columns, count)).round(4)
    y = x[:10].sum(0) / 2 + x[0] * x[1] > random.logistic(size=count)
    columns = {f"x{index}": values for index, values in enumerate(x)}
    table = pa.table({"id": np.arange(count), **columns, "y": y.astype(int)})
    csv.write_csv(table[: case.rows], folder / "train.csv")
    csv.write_csv(table[case.rows :].drop_columns("y"), folder / "test.csv")
    pairs = (PAIR.format(seed=seed + 1) for seed in range(case.members // 2))
    (folder / "recipe.toml").write_text('data = "."\nmetric = "auc"\njobs = 2' + "".join(pairs))


def measure(case: Case) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        write_competition(Path(folder), case)
        cost = watch([*STACKLAB, "--config", "recipe.toml", "--batch"], folder)
    if f"{5 * case.members} fits trained, 0 reused, 0 failed" not in cost.output:
        sys.exit(cost.output)
    return cost


def main() -> None:
    idle, base = measure(IDLE), measure(BASE)
    print(f"Idle, on 200 rows: {idle.wall:.1f} s, {idle.cpu:.1f} CPU s, {idle.memory / 1e6:.0f} MB")
    print("\n| rows | columns | members | wall s | CPU s | MB above idle | times the table |")
    print("| ---: " * 7 + "|")
    for case in (BASE, *(LARGER[name] for name in sys.argv[1:] or LARGER)):
        cost = base if case is BASE else measure(case)
        memory, least = cost.memory - idle.memory, base.memory - idle.memory
        cells = [
            f"{case.rows:,} | {case.columns} | {case.members}",
            f"{cost.wall:.1f} ({cost.wall / base.wall:.1f}x)",
            f"{cost.cpu:.1f} ({cost.cpu / base.cpu:.1f}x)",
            f"{memory / 1e6:,.0f} ({memory / least:.1f}x)",
            f"{memory / (case.rows * case.columns * 8):.1f}",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
