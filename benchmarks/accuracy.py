"""Test loss against seconds, for stacklab and its peers.

python benchmarks/accuracy.py run TOOL SECONDS FOLDER... >> results.csv
python benchmarks/accuracy.py report results.csv... [--plot FILE]
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from peers import PEERS, has_classes
from watching import STACKLAB, watch

COLUMNS = ["table", "tool", "budget", "loss", "seconds", "peak_mb", "cpu_use"]
FLOOR = 0.9  # a table's ratio counts as at least this, so that no one table carries the mean


def loss(answers: pd.Series, submission: pd.DataFrame) -> float:
    given = submission.loc[answers.index].to_numpy()
    if not has_classes(answers):
        return float(np.sqrt(np.mean((given[:, 0] - answers) ** 2)))
    labels, codes = np.unique(answers, return_inverse=True)
    likely = np.hstack([1 - given, given]) if len(labels) == 2 else given
    right = likely[np.arange(len(codes)), codes] / likely.sum(axis=1)
    return float(-np.log(right.clip(np.finfo(float).eps)).mean())


def run(tool: str, seconds: int, folders: list[Path], python: str) -> None:
    for folder in map(Path.resolve, folders):
        answers = pd.read_csv(folder / "answers.csv", index_col="id").iloc[:, 0]
        if tool == "stacklab":
            metric = "logloss" if has_classes(answers) else "rmse"
            command = [*STACKLAB, folder, "--batch", "--metric", metric, "--out", "out.csv"]
            command += ["--budget", seconds] if seconds else []
        else:
            command = [python, Path(__file__).with_name("peers.py"), tool, folder, seconds]
            command.append("out.csv")
        with tempfile.TemporaryDirectory() as scratch:
            cost = watch(command, scratch, every=1)
            found = loss(answers, pd.read_csv(Path(scratch, "out.csv"), index_col="id"))
        print(cost.output, file=sys.stderr)
        spent = f"{cost.wall:.1f},{cost.memory / 1e6:.0f},{cost.cpu / cost.offered:.3f}"
        print(f"{folder.name},{tool},{seconds},{found:.6g},{spent}", flush=True)


def report(files: list[Path], plot: Path | None) -> None:
    """Each loss is set against the table's best peer at 60 s. A later line replaces an earlier."""
    runs = pd.concat(pd.read_csv(file, names=COLUMNS) for file in files)
    runs = runs.drop_duplicates(["table", "tool", "budget"], keep="last").reset_index(drop=True)
    peers = runs[(runs.tool != "stacklab") & (runs.budget == 60)]
    best = peers.loc[peers.groupby("table").loss.idxmin()].set_index("table")
    runs = runs[runs.table.isin(best.index)]
    runs = runs.assign(ratio=runs.loss / runs.table.map(best.loss))
    ours = runs[runs.tool == "stacklab"]
    cells = ours.assign(cell=[f"{run.loss:.5g} ({run.ratio:.3f})" for run in ours.itertuples()])
    losses = best[["tool", "loss"]].join(cells.pivot(index="table", columns="budget")["cell"])
    summary = runs.groupby(["tool", "budget"]).agg(
        tables=("ratio", "size"),
        ratio=("ratio", lambda ratios: np.exp(np.log(ratios.clip(FLOOR)).mean())),
        worst=("ratio", "max"),
        ahead=("ratio", lambda ratios: (ratios < 1).sum()),
        seconds=("seconds", "median"),
        longest=("seconds", "max"),
        peak_mb=("peak_mb", "max"),
        least_cpu_use=("cpu_use", "min"),
    )
    print(losses.to_string(na_rep=""), summary.round(3).to_string(na_rep=""), sep="\n\n")
    if plot:
        draw(runs, plot)


def draw(runs: pd.DataFrame, file: Path) -> None:
    import matplotlib.pyplot as plt

    tables = runs.groupby("table")
    figure, panels = plt.subplots(-(-len(tables) // 4), 4, figsize=(12, 8), layout="constrained")
    for panel, (name, own) in zip(np.ravel(panels), tables, strict=False):
        for tool, marker in zip(["stacklab", *PEERS], ["o-", "s", "D", "^", "v", "x"], strict=True):
            line = own[own.tool == tool].sort_values("seconds")
            panel.semilogx(line.seconds, line.loss, marker, label=tool)
        panel.set(title=name, xlim=(1, 500))
    figure.legend(*panel.get_legend_handles_labels(), loc="outside upper center", ncols=6)
    figure.supxlabel("seconds, for the whole process")
    figure.supylabel("test loss")
    figure.savefig(file, dpi=80)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    running, reporting = commands.add_parser("run"), commands.add_parser("report")
    running.add_argument("tool", choices=["stacklab", *PEERS])
    running.add_argument("seconds", type=int, help="0 gives stacklab no budget")
    running.add_argument("folders", type=Path, nargs="+")
    running.add_argument("--python", default=sys.executable, help="that of the peer's environment")
    running.set_defaults(command=run)
    reporting.add_argument("files", type=Path, nargs="+")
    reporting.add_argument("--plot", type=Path)
    reporting.set_defaults(command=report)
    options = vars(parser.parse_args())
    options.pop("command")(**options)


if __name__ == "__main__":
    main()
