"""Early stopping by parts of the predicted fold, against an inner split of the training rows."""

import argparse
import time

import numpy as np
from inprocess import mean_and_error, noise, print_table, signal, trained

from stacklab.core.targets import Targets
from stacklab.metrics.builtin import METRICS
from stacklab.metrics.objective import Objective

AUC, LOSS = (Objective("binary", 2, METRICS[name]) for name in ("auc", "logloss"))
TEST_ROWS = 2000


def measured(name: str, stopping: str, seed: int, rows: int) -> tuple[float, float, float]:
    """The AUC on noise, the test loss on a table with signal, and the seconds of the first."""
    began = time.process_time()
    on_noise = trained(AUC, *noise(seed, rows), [name], stopping=stopping)
    seconds = time.process_time() - began
    features, values = signal(seed, rows + TEST_ROWS)
    target = (values > 0.3).astype(int)
    layer = trained(
        LOSS, features[:rows], target[:rows], [name], features[rows:], stopping=stopping
    )
    loss = LOSS.score(Targets(target[rows:]), layer.test[name])
    return AUC.score(on_noise.targets, on_noise.oof[name]), loss, seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=25)
    parser.add_argument("--rows", type=int, default=500)
    options, rows = parser.parse_args(), []
    for name in ("lgbm", "mlp"):
        trained(AUC, *noise(0, 50), [name])  # so that no import is timed
        found = {
            way: np.array([measured(name, way, n, options.rows) for n in range(options.tables)]).T
            for way in ("parts", "inner")
        }
        for way, (auc, loss, seconds) in found.items():
            more = "" if way == "parts" else mean_and_error(loss - found["parts"][1], "+.3f")
            cells = [mean_and_error(auc), f"{loss.mean():.3f}", more, f"{seconds.mean():.2f}"]
            rows.append([f"{name}, `{way}`", *cells])
    print_table(["", "AUC on noise", "test log loss", "against `parts`", "CPU seconds"], rows)


if __name__ == "__main__":
    main()
