"""On noise no score above chance and no gain is real. Does any way of running stacklab claim one?

Every allowed pair of values of the FACTORS stands in at least one configuration. Each one runs on
many tables through the command line, and the stack's reported score is set against the score of
its submission on fresh rows. A configuration fails if, beyond sampling error,

- the stack's score is on average more than 0.015 above its score on fresh rows, or
- the stack's or a member's score is on average more than 0.015 above chance, or
- "clear gain" is claimed on more than 5% of the tables.

Each is a one-sided test at 2.5%: a t test for the scores, and a binomial test for the claims.
A score that is marked as optimistic is not judged, but a single claim beside one fails.
"""

import argparse
import io
import json
import os
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import ExitStack, chdir, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass, field, is_dataclass, replace
from functools import partial
from itertools import combinations
from pathlib import Path
from random import Random
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd
import tomli_w
from scipy.stats import binom, sem, t
from sklearn.metrics import r2_score, roc_auc_score
from threadpoolctl import threadpool_limits

from stacklab import cli, files

try:
    from stacklab.engine.fit import try_fit

    FORK_SERVER = "stacklab.engine.executors.pool.start_fork_server"
    POOL = "stacklab.engine.executors.pool.WorkerPool"
    PROBE_ROWS = "stacklab.engine.model_search._PROBE_ROWS"
except ImportError:  # release 0.1, on which the sweep has to fail
    from stacklab.engine.fit import attempt as try_fit

    FORK_SERVER, POOL = "stacklab.engine.pool.warm_up", "stacklab.run.hosting.Pool"
    PROBE_ROWS = ""

TOLERANCE, CLAIM_RATE, SIGNIFICANCE = 0.015, 0.05, 0.025
COLUMNS, FRESH_ROWS, FRESH_GROUPS = 8, 1000, 100
BUDGET_SECONDS = 0.8
WORDS = [f"{start}{end}" for start in ("ba", "ko", "mi", "su", "te") for end in "dglnprstvz"]


class Configuration(NamedTuple):
    mode: str = "cv"
    combiner: str = "auto"
    layers: int = 0  # after the first
    passthrough: bool = False
    folds: str = "plain"
    extra: str = "none"
    oof: bool = False
    tune: bool = False
    budget: bool = False
    features: str = "none"
    task: str = "binary"
    seeds: bool = False
    join: bool = False
    labels: bool = False
    text: bool = False
    two_targets: bool = False
    wide: bool = False  # two more members, on the features that are screened against the target

    def __str__(self) -> str:
        switches = [name for name, value in self._asdict().items() if value is True]
        layers = [f"layers={self.layers}"] if self.layers else []
        given = {"extra": self.extra, "features": self.features}
        switches += [f"{name}={value}" for name, value in given.items() if value != "none"]
        return " ".join([self.task, self.mode, self.folds, self.combiner, *layers, *switches])

    @property
    def by_time(self) -> bool:
        return self.folds.startswith("time")

    @property
    def slow_options(self) -> int:
        return self.tune + self.budget + self.two_targets + self.wide

    @property
    def fold_count(self) -> int:
        return 5 if self.groups == 5 else 4 if self.layers else 3

    @property
    def groups(self) -> int:
        return int(self.folds.removesuffix("-groups")) if self.folds.endswith("-groups") else 0


SWITCH = (False, True)
MODEL_COMBINERS = ("linear", "shallow-tree")
FACTORS = {
    "mode": ("holdout", "cv", "multilayer"),
    "combiner": ("auto", "greedy", "mean", "rank", "vote", *MODEL_COMBINERS),
    "layers": (0, 1, 2),
    "passthrough": SWITCH,
    "folds": ("plain", "repeats", "5-groups", "50-groups", "time", "time-gap", "own", "copies"),
    "extra": ("none", "rows", "features", "both"),
    "oof": SWITCH,
    "tune": SWITCH,
    "budget": SWITCH,
    "features": ("none", "transformer", "function"),
    "task": ("binary", "multiclass", "regression"),
    "seeds": SWITCH,
    "join": SWITCH,
    "labels": SWITCH,
    "text": SWITCH,
    "two_targets": SWITCH,
    "wide": SWITCH,
}
CANDIDATES = 10_000  # enough to hold every allowed pair, which a test checks
# Two leaks that take more than a pair of options to show. The design starts from them.
KNOWN_LEAKS = (
    Configuration("multilayer", layers=1, passthrough=True),
    Configuration(combiner="linear", folds="5-groups", task="regression"),
)
Pair = tuple[tuple[str, Any], tuple[str, Any]]


# The design


def left_out(c: Configuration) -> str | None:
    """Why stacklab refuses a configuration, or runs it as another one."""
    if c.wide and c.budget:
        return "another spelling: a budget picks its own models"
    if c.mode == "holdout" and c.layers:
        return "refused: --layer needs --mode multilayer"
    if (c.mode == "multilayer") != (c.layers > 0):
        return "another spelling: --layer and --mode multilayer imply each other"
    if c.passthrough and not c.layers and c.combiner == "auto":
        return "another spelling: with --passthrough and no later layer, auto is linear"
    if c.passthrough and not c.layers and c.combiner not in MODEL_COMBINERS:
        return "refused: --passthrough needs a model to read the features"
    return None


def may_be_optimistic(c: Configuration) -> bool:
    """Outside predictions and repeated holdouts have no nested fits for a model to learn from."""
    not_nested = c.oof or (c.mode, c.folds) == ("holdout", "repeats")
    return not_nested and (c.layers > 0 or c.combiner in MODEL_COMBINERS)


def pairs_of(c: Configuration) -> set[Pair]:
    return set(combinations(c._asdict().items(), 2))


def candidates() -> list[Configuration]:
    """A sample of all the configurations, which are millions."""
    random = Random(0)
    return [Configuration(*map(random.choice, FACTORS.values())) for _ in range(CANDIDATES)]


def design() -> list[Configuration]:
    """A greedy cover. Runs that may be optimistic stand only for pairs that no other run has."""
    allowed = [c for c in candidates() if not left_out(c)]
    # Of those that add as many pairs, the quickest is taken.
    allowed.sort(key=lambda c: c.layers + c.oof + c.text + 2 * c.slow_options)
    chosen = list(KNOWN_LEAKS)
    covered = set().union(*map(pairs_of, chosen))
    for optimistic in (False, True):
        adds = {c: pairs_of(c) - covered for c in allowed if may_be_optimistic(c) == optimistic}
        while adds := {c: new for c, pairs in adds.items() if (new := pairs - covered)}:
            chosen.append(max(adds, key=lambda c: len(adds[c])))
            covered |= adds[chosen[-1]]
    return chosen


def pairs_left_out() -> dict[Pair, str]:
    reasons: dict[Pair, list[str | None]] = defaultdict(list)
    for c in candidates():
        for pair in pairs_of(c):
            reasons[pair].append(left_out(c))
    return {pair: str(own[0]) for pair, own in sorted(reasons.items()) if all(own)}


# The tables


def noise(c: Configuration, random: np.random.Generator, rows: int, groups: int) -> pd.DataFrame:
    """With groups, the target is a group's level plus noise, and the features tell the group."""
    features, level = random.normal(size=(rows, COLUMNS)), random.normal(size=rows)
    group = np.arange(rows) % max(groups, 1)
    if groups:
        features = 0.3 * features + random.normal(size=(groups, COLUMNS))[group]
        level = (level + random.normal(size=groups)[group]) / np.sqrt(2)
    frame = pd.DataFrame(features.round(4)).add_prefix("x")
    frame["x0"] = frame.x0.mask(random.random(rows) < 0.05)
    cuts = {"binary": [0], "multiclass": [-0.43, 0.43]}
    frame["y"] = np.digitize(level, cuts[c.task]) if c.task in cuts else level.round(4)
    if groups:
        frame["site"] = np.array([f"site-{n}" for n in random.integers(2**40, size=groups)])[group]
    if c.by_time:
        frame["day"] = random.integers(1000, size=rows)
    if c.join:
        frame["shop"] = random.integers(20, size=rows)
    if c.text:
        frame["remark"] = [" ".join(words) for words in random.choice(WORDS, size=(rows, 6))]
    if c.two_targets:  # as a feature, it would give the first one away
        frame["other"] = frame.y.mask(random.random(rows) < 0.1)
    return frame


def write_tables(c: Configuration, seed: int, rows: int) -> pd.Series:
    """Write the input files to the working folder, and return the test rows' targets."""
    random, groups = np.random.default_rng(seed), c.groups
    train = noise(c, random, rows, groups)
    test = noise(c, random, FRESH_ROWS, groups and FRESH_GROUPS)
    if c.folds == "copies":
        train = pd.concat([train[: rows // 3]] * 3).sample(frac=1, random_state=seed)
    if c.extra != "none":
        fresh = noise(c, random, rows // 2, groups)
        if c.extra != "rows":  # means are looked up by exact values, and only from earlier rows
            train, test, fresh = train.round(2), test.round(2), fresh.round(2)
            fresh = fresh.assign(day=fresh.day - 1000) if c.by_time else fresh
        extra = pd.concat([fresh, train.sample(frac=0.5, random_state=seed).round(2)])
        extra.rename(columns=str.upper).to_csv("extra.csv", index=False, na_rep="NA")
    if c.folds == "own":
        train["part"] = random.binomial(c.fold_count - 1, 0.5, len(train))
    if c.by_time:
        test["day"] += 1000
    train, targets = train.reset_index(drop=True), ["y", "other"] if c.two_targets else ["y"]
    test.index += len(train)
    if c.join:
        side_table(c, train, test, random).to_csv("side.csv", index=False)
    if c.labels:
        train[targets].sample(frac=1, random_state=seed).to_csv("labels.csv", index_label="id")
    train.drop(columns=targets if c.labels else []).to_csv("train.csv", index_label="id")
    test.drop(columns=targets).to_csv("test.csv", index_label="id")
    return test.y


def side_table(
    c: Configuration, train: pd.DataFrame, test: pd.DataFrame, random: np.random.Generator
) -> pd.DataFrame:
    """It holds the training rows' targets: as a history under --time, and else for each id."""
    if c.by_time:
        return train[["shop", "day"]].assign(outcome=train.y)
    ids = np.arange(len(train) + len(test))
    return pd.DataFrame({"id": ids, "z": random.normal(size=len(ids))}).assign(outcome=train.y)


def score_on_fresh_rows(c: Configuration, truth: pd.Series) -> float:
    answers = pd.read_csv("submission.csv", index_col="id").loc[truth.index]
    answers = answers.filter(regex="^(?!other)").to_numpy()
    if c.task == "regression":
        return float(r2_score(truth, answers))
    classes = [1] if c.task == "binary" else range(3)
    return float(roc_auc_score(np.column_stack([truth == k for k in classes]), answers))


# The runs


FOLD_FLAGS = {
    "repeats": "--repeats 2",
    "time": "--time day",
    "time-gap": "--time day --gap 20",
    "own": "--fold-column part",
    "copies": "--group-copies",
}
FEATURES = {"transformer": "noise_features:TargetMean", "function": "noise_features:counts"}
MODELS = {
    # It stops early on noise, and learns a copy by heart if a copy reaches it.
    "small-lgbm": {
        "use": "lgbm",
        "params": {"n_estimators": 8, "learning_rate": 0.3, "num_leaves": 31, "max_bin": 15},
        "tune": 0,
    },
    "wide-lgbm": {
        "use": "lgbm",
        "params": {"n_estimators": 8, "learning_rate": 0.3, "max_bin": 15},
        "auto-features": "wide-arithmetic,wide-crosses,values,digits,group-means,counts",
        "max-rows": 100,
        "tune": 0,
    },
    "small-local-kernel": {
        "use": "local-kernel",
        "params": {"n_neighbors": 150, "max_samples": 100, "knots": 1},
        "tune": 0,
    },
    "shallow-tree": {"use": "tree", "params": {"max_depth": 3}, "tune": 0},
    # On R² a stack would truly gain over members that overfit. Over the mean it cannot.
    "the-mean": {"use": "linear", "params": {"alpha": 1e9}, "tune": 0},
}


def data_flags(c: Configuration) -> str:
    metric = "r2" if c.task == "regression" else "auc"
    folds = "--group site" if c.groups else FOLD_FLAGS.get(c.folds, "")
    flags = [
        f"train.csv --test test.csv --id id --task {c.task} --metric {metric} --batch --json",
        f"--target {'y,other' if c.two_targets else 'y'} --folds {c.fold_count} {folds}",
        f"--extra extra.csv --extra-as {c.extra}" * (c.extra != "none"),
        f"--join side.csv:{'shop:summary' if c.by_time else 'id'}" * c.join,
        "--labels labels.csv" * c.labels,
        "--holdout-share 0.35" * (c.mode == "holdout" and c.task != "binary"),
        "--kind remark=text" * c.text,
    ]
    return " ".join(flags)


def write_recipe(c: Configuration) -> None:
    first = ["linear", "small-lgbm", *(["the-mean"] if c.task == "regression" else [])]
    first += ["gam-text-focus"] if c.text else []  # it weighs the words by the target
    first += ["wide-lgbm", "small-local-kernel"] if c.wide else []
    later = [["linear", "shallow-tree"], ["linear"]][: c.layers]
    seconds = BUDGET_SECONDS * (1 + c.two_targets)
    keys = {"mode": c.mode, "layer": later, "combiner": c.combiner, "passthrough": c.passthrough}
    keys |= {"budget": seconds} if c.budget else {"models": first}  # a budget picks its own
    keys |= {"tune": 2} if c.tune else {}
    keys |= {"seeds": 2} if c.seeds else {}
    if c.features != "none":
        keys |= {"features": FEATURES[c.features], "code": str(Path(__file__).resolve().parent)}
    keys |= {"oof": "outside"} if c.oof else {}
    used = [c.combiner, *(later[0] if later else []), *([] if c.budget else first)]
    keys["model"] = {name: MODELS[name] for name in used if name in MODELS}
    Path("recipe.toml").write_text(tomli_w.dumps(keys))


class Inline:
    """An executor that runs each fit at once: starting workers would cost more than the fits."""

    slots = 1  # as release 0.1 asks

    def __init__(self, machine: Any, scratch: Path, *_: object) -> None:
        self.machines, self.sharing = {}, []
        if is_dataclass(machine):  # the fits share their work, as those of real workers do
            self.machines, self.sharing = {"": replace(machine, cores=1)}, [scratch]

    def submit(self, table: Any, job: Any, *_: object) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(try_fit(table, job, lambda _: None, *self.sharing))
        return future

    def progress(self) -> list[Any]:
        return []

    def cancel(self, future: Future[Any]) -> None:
        pass

    def close(self) -> None:
        pass


@contextmanager
def scratch_folder() -> Iterator[None]:
    with ExitStack() as stack:
        stack.enter_context(chdir(stack.enter_context(tempfile.TemporaryDirectory())))
        stack.enter_context(patch(FORK_SERVER))
        stack.enter_context(patch(POOL, Inline))
        if PROBE_ROWS:  # so that a budget probes on these small tables too
            stack.enter_context(patch(PROBE_ROWS, 0))
        stack.enter_context(patch("os.fsync"))  # the lab is thrown away
        stack.enter_context(threadpool_limits(1))
        yield


class RunFailed(Exception):
    pass


def stacklab(arguments: str) -> str:
    """What the command line prints. A budget counts from now, not from the start of the sweep."""
    with (
        patch("stacklab.cli.commands.BEGAN", time.monotonic()),
        files.output_to(Path(os.devnull)),
        redirect_stdout(io.StringIO()) as out,
        redirect_stderr(io.StringIO()) as err,
    ):
        status = cli.main(arguments.split())
    if status:
        raise RunFailed(err.getvalue().strip().rpartition("\n")[2])
    return out.getvalue()


def run_table(c: Configuration, seed: int, rows: int) -> tuple[dict[str, Any], float]:
    """The run's JSON, and the score of its submission."""
    with scratch_folder():
        truth = write_tables(c, seed, rows)
        if c.oof:  # an earlier run on the same folds makes them
            mode = "holdout" if c.mode == "holdout" else "cv"
            other = "--models knn --combiner mean --lab other --out other.csv"
            stacklab(f"{data_flags(c)} --mode {mode} {other}")
            stacklab("export --lab other --layer 1 --oof outside")
        write_recipe(c)
        result = json.loads(stacklab(f"{data_flags(c)} --config recipe.toml"))
        return result["targets"]["y"] if c.two_targets else result, score_on_fresh_rows(c, truth)


# The judgement


@dataclass
class Findings:
    """Of one configuration. An excess is a reported score less the honest one, on one table."""

    chance: float
    excess: list[float] = field(default_factory=list)
    above_chance: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    claims: int = 0
    optimistic: int = 0
    errors: list[str] = field(default_factory=list)
    seconds: float = 0.0

    def add(self, result: dict[str, Any], fresh: float) -> None:
        stack = result["stack"]
        claimed = stack["verdict"] == "clear gain"
        if stack.get("optimistic"):
            self.optimistic += 1
            self.errors += ["a gain claimed beside an optimistic score"] * claimed
        else:
            self.excess.append(stack["score"] - fresh)
            self.above_chance["stack"].append(stack["score"] - self.chance)
            self.claims += claimed
        for model in result["models"]:
            name = f"{model['name']}@{model['layer']}"
            if model["status"] == "failed":
                self.errors.append(f"{name} failed: {model['reason']}")
            elif model["score"] is not None and not model.get("optimistic"):
                self.above_chance[name].append(model["score"] - self.chance)

    def highest_score(self) -> tuple[str, list[float]]:
        """Members that a budget bought on only a few tables say little, and are passed over."""
        most = max(map(len, self.above_chance.values()), default=0)
        usual = [item for item in self.above_chance.items() if len(item[1]) >= most / 2]
        return max(usual, key=lambda item: least_mean(item[1]), default=("", []))

    def failures(self) -> list[str]:
        member, excess = self.highest_score()
        as_many_claims = binom.sf(self.claims - 1, len(self.excess), CLAIM_RATE)
        faults = {
            "the stack's score flatters": least_mean(self.excess) > TOLERANCE,
            f"{member} scores above chance": least_mean(excess) > TOLERANCE,
            "too many gains claimed": as_many_claims < SIGNIFICANCE,
        }
        return [*dict.fromkeys(self.errors), *(fault for fault, found in faults.items() if found)]


def least_mean(values: list[float]) -> float:
    """The lower end of the mean's confidence interval."""
    if len(values) < 2:
        return -np.inf
    return float(np.mean(values) - t.isf(SIGNIFICANCE, len(values) - 1) * sem(values))


def examine(c: Configuration, tables: int, rows: int) -> Findings:
    findings, began = Findings(0.0 if c.task == "regression" else 0.5), time.process_time()
    for table in range(tables):
        seed = Random(f"{c} {table}").getrandbits(32)
        try:
            findings.add(*run_table(c, seed, rows))
        except RunFailed as error:
            findings.errors.append(str(error))
    findings.seconds = time.process_time() - began
    return findings


def mean_and_error(values: list[float]) -> str:
    return f"{np.mean(values):+.3f} ± {sem(values):.3f}" if len(values) > 1 else ""


def table_row(number: int, c: Configuration, found: Findings) -> str:
    member, excess = found.highest_score()
    cells = [
        number,
        c,
        mean_and_error(found.excess),
        f"{member} {mean_and_error(excess)}",
        f"{found.claims} of {len(found.excess)}",
        found.optimistic,
        f"{found.seconds:.0f}",
        "; ".join(found.failures()) or "passes",
    ]
    return f"| {' | '.join(map(str, cells))} |"


def spelled(pair: Pair) -> str:
    return " with ".join(f"{factor}={value}" for factor, value in pair)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("numbers", type=int, nargs="*", help="only these configurations")
    parser.add_argument("--tables", type=int, default=30)
    parser.add_argument("--rows", type=int, default=600)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--list", action="store_true", help="show the design, and run nothing")
    options = parser.parse_args()
    chosen = {n: c for n, c in enumerate(design(), 1) if n in (options.numbers or [n])}
    if options.list:
        print(*(f"{number:2} {c}" for number, c in chosen.items()), sep="\n")
        print(*(f"{spelled(pair)}: {why}" for pair, why in pairs_left_out().items()), sep="\n")
        return 0

    print(
        "| | configuration | reported less fresh | highest score less chance | gains claimed "
        "| optimistic | CPU s | |\n" + "| --- " * 8 + "|"
    )
    work = partial(examine, tables=options.tables, rows=options.rows)
    findings = {}
    with ProcessPoolExecutor(options.jobs) as pool:
        for (number, c), found in zip(chosen.items(), pool.map(work, chosen.values()), strict=True):
            findings[c] = found
            print(table_row(number, c, found), flush=True)

    failed = sum(bool(found.failures()) for found in findings.values())
    judged = [c for c, found in findings.items() if not found.optimistic]
    claims = sum(found.claims for found in findings.values())
    runs = sum(len(found.excess) for found in findings.values())
    print(f"\n{failed} of {len(findings)} configurations fail. Gains claimed: {claims} of {runs}.")
    print(f"{len(findings) - len(judged)} mark their score as optimistic on some table.")
    unjudged = set().union(*map(pairs_of, findings)).difference(*map(pairs_of, judged))
    if unjudged:
        print("Only those hold:", "; ".join(map(spelled, sorted(unjudged))))
    return int(failed > 0)


if __name__ == "__main__":
    raise SystemExit(main())
