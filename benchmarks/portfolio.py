"""Learn the order of the portfolio from a pool, and judge it leaving one table out.

python benchmarks/portfolio.py POOL [--write]

benchmarks/pool.py trains the pool. --write stores the orders in stacklab/models/portfolio.json.
A stack is judged by its cross-validated squared error on the pool's OOF predictions.
"""

import argparse
import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from inprocess import print_table
from scipy.optimize import nnls

from stacklab.core import Array
from stacklab.core.targets import ProblemType
from stacklab.models import portfolio
from stacklab.models.catalogue import entry_of, model_definition
from stacklab.models.stats import DatasetStats

FIRST = "lgbm-extra"  # it is good alone on any table, and a budget can cut it short
PARTS = 5
MOST_GAIN = 0.02  # that one model counts for on one table, so that no table decides alone
OTHER_SIZE, OTHER_TASK = 0.3, 0.4  # the weight of a table that differs from a shape
BUDGETS = (2, 4, 8, 16)  # in times of the table's lgbm-extra


@dataclass
class Table:
    name: str
    stats: DatasetStats
    models: list[str]
    costs: dict[str, float]  # in times of lgbm-extra
    grams: Array  # for each part of the rows, the products of the models' errors
    rows: int
    known: dict[frozenset[str], float] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> "Table":
        files = {file.stem: np.load(file) for file in sorted(folder.glob("*.npz"))}
        shape, target = json.loads(str(files["lgbm"]["stats"])), files["lgbm"]["target"]
        stats = DatasetStats(**shape | {"problem": ProblemType(**shape["problem"])})
        files = {n: f for n, f in files.items() if portfolio.suits(model_definition(n, {}), stats)}
        errors = np.array([file["oof"] - stats.problem.one_hot(target) for file in files.values()])
        parts = [errors[:, part::PARTS].reshape(len(files), -1) for part in range(PARTS)]
        grams = np.array([part @ part.T for part in parts]) / (errors**2).mean() / len(target)
        seconds = {name: float(file["seconds"]) for name, file in files.items()}
        costs = {name: own / seconds[FIRST] for name, own in seconds.items()}
        return cls(folder.name, stats, list(files), costs, grams, len(target))

    def error(self, models: list[str]) -> float:
        """The log of the stack's RMSE. Its weights are shrunk, and sum to 1."""
        if (key := frozenset(models) & set(self.models)) not in self.known:
            chosen = [self.models.index(name) for name in sorted(key)]
            grams, total = self.grams[:, chosen][:, :, chosen], 0.0
            for own in grams:
                gram = grams.sum(axis=0) - own
                ridge = 14 * np.sqrt(len(key)) * gram.diagonal().min() / self.rows
                root = np.linalg.cholesky(gram + ridge * np.eye(len(key)))
                weights = nnls(root.T, np.linalg.solve(root, np.ones(len(key))))[0]
                total += weights @ own @ weights / weights.sum() ** 2
            self.known[key] = np.log(total) / 2
        return self.known[key]

    def likeness(self, shape: str) -> float:
        (size, task), (own_size, own_task) = shape.split(), portfolio.shape_of(self.stats).split()
        sizes = list(portfolio.SIZES)
        steps = abs(sizes.index(size) - sizes.index(own_size))
        return OTHER_SIZE**steps * (1 if task == own_task else OTHER_TASK)


def learn(tables: list[Table], shape: str) -> list[str]:
    """After the first, always the model with the most gain per second.

    A core model's gain is over the core models alone, so the order also holds without the extras.
    """

    def mean(name: str, value) -> float:
        own = [table for table in tables if name in table.models]
        return np.average([value(t) for t in own], weights=[t.likeness(shape) for t in own])

    def gain_per_second(name: str) -> float:
        before = [other for other in order if entry_of(name).extra or not entry_of(other).extra]
        gain = mean(name, lambda t: min(t.error(before) - t.error([*before, name]), MOST_GAIN))
        return gain / np.exp(mean(name, lambda table: np.log(table.costs[name])))

    order, size = [FIRST], shape.split()[0]
    of_size = [table for table in tables if portfolio.shape_of(table.stats).startswith(size)]
    names = sorted({name for table in of_size for name in table.models})
    while left := [name for name in names if name not in order]:
        order.append(max(left, key=gain_per_second))
    return order


def within(table: Table, order: list[str], budget: float) -> list[str]:
    """The models that fit into the budget, in their order. The first always does."""
    chosen: list[str] = []
    for name in order:
        if name in table.models and (not chosen or table.costs[name] <= budget):
            chosen.append(name)
            budget -= table.costs[name]
    return chosen


def judge(tables: list[Table]) -> None:
    """Each error is over that of lgbm-extra alone, and counts as at least 0.9 of it."""
    errors: dict[str, list[list[float]]] = {}
    for table in tables:
        shape = portfolio.shape_of(table.stats)
        learned = learn([other for other in tables if other is not table], shape)
        orders = {
            "the default models, without a budget": portfolio.default_order(table.stats),
            "learned without the table, core": [n for n in learned if not entry_of(n).extra],
            "learned without the table, all extras": learned,
        }
        alone = table.error([FIRST])
        for label, order in orders.items():
            found = [table.error(within(table, order, each)) for each in (*BUDGETS, np.inf)]
            errors.setdefault(label, []).append(np.array(found) - alone)
    means = {label: np.exp(np.clip(own, -0.1, None).mean(axis=0)) for label, own in errors.items()}
    rows = [[label, *(f"{each:.4f}" for each in own)] for label, own in means.items()]
    print_table([f"{len(tables)} tables", *map(str, BUDGETS), "any"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pool", type=Path)
    parser.add_argument("--write", action="store_true")
    options = parser.parse_args()
    tables = [Table.read(folder) for folder in sorted(options.pool.iterdir())]
    shapes = [f"{size} {task}" for size in portfolio.SIZES for task in ("classes", "values")]
    orders = {shape: learn(tables, shape) for shape in shapes}
    print(*(f"{shape}: {', '.join(order)}\n" for shape, order in orders.items()), sep="\n")
    judge(tables)
    if options.write:
        portfolio.FILE.write_text(json.dumps(orders, indent=1) + "\n")


if __name__ == "__main__":
    main()
