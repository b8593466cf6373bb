"""Plot the error against seconds, for runs on TabArena's tables and for its published results.

python benchmarks/arena_plot.py FILE.png RESULTS.csv...

Each file has the columns name, method, error and seconds. A table counts only if every method
has a result for it. Methods whose names differ only in a last "N s" are joined by a line.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

BASELINE = "LightGBM (tuned + ensemble)"
LEFT_OUT = "anneal"  # its errors are tiny, so one ratio would swing the mean
SHOWN = ("stacklab", "AutoGluon", BASELINE)


def main(picture: str, *files: str) -> None:
    runs = pd.concat(map(pd.read_csv, files))
    runs = runs[(runs.name != LEFT_OUT) & runs.method.str.startswith(SHOWN)]
    errors = runs.pivot_table("error", "name", "method").dropna()
    ratios = np.exp(np.log(errors.div(errors[BASELINE], axis=0)).mean())
    seconds = runs.pivot_table("seconds", "name", "method").loc[errors.index].median()
    points = pd.DataFrame({"seconds": seconds, "error": ratios}).dropna().sort_values("seconds")
    print(points.round(3).to_string())
    figure, axes = plt.subplots(figsize=(9, 4.5), layout="constrained")
    for label, line in points.groupby(points.index.str.replace(r",? \d+ s$", "", regex=True)):
        style = "o-" if label.startswith("stacklab") else "s"
        axes.semilogx(line.seconds, line.error, style, label=label)
    axes.set(xlabel="seconds, median of the tables", ylabel="error over tuned LightGBM's")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(picture, dpi=90)


if __name__ == "__main__":
    main(*sys.argv[1:])
