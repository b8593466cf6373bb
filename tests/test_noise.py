"""A seeded, quick part of benchmarks/noise.py: on noise, stacklab finds nothing."""

from itertools import combinations

import pytest

from benchmarks import noise
from benchmarks.noise import Configuration, Findings

FILES = "train.csv --test test.csv --target y --id id --batch --json"


@pytest.mark.parametrize("repeats", [1, 5])
def test_a_later_layer_with_passthrough_scores_as_chance_does(stacklab, repeats):
    noise.write_tables(Configuration(), seed=0, rows=1000)
    flags = f"--metric auc --models linear --layer linear --passthrough --repeats {repeats}"
    stack = stacklab(*f"{FILES} {flags}".split()).json["stack"]
    assert stack["score"] == pytest.approx(0.5, abs=0.06)  # its standard error is about 0.025
    assert stack["verdict"] != "clear gain" and not stack.get("optimistic")


def test_a_model_as_combiner_does_not_learn_the_level_of_a_held_out_site(stacklab):
    noise.write_tables(Configuration(folds="10-groups", task="regression"), seed=1, rows=5000)
    flags = "--metric r2 --group site --models linear,lgbm --combiner linear"
    stack = stacklab(*f"{FILES} {flags}".split()).json["stack"]
    assert stack["score"] <= 0
    assert stack["verdict"] != "clear gain" and not stack.get("optimistic")


@pytest.mark.parametrize(
    "configuration",
    [
        Configuration("multilayer", "mean", 2, passthrough=True, folds="repeats"),
        Configuration(combiner="linear", passthrough=True),
        Configuration(combiner="greedy", folds="own", extra="both", task="regression"),
        Configuration(folds="time-gap", join=True, labels=True, features="function", seeds=True),
        Configuration(join=True, two_targets=True),
        Configuration("holdout", folds="copies", task="multiclass"),
    ],
    ids=str,
)
def test_the_score_is_that_of_fresh_rows_and_no_gain_is_claimed(configuration):
    found = noise.examine(configuration, tables=4, rows=600)
    assert found.failures() == []
    assert len(found.excess) == 4


@pytest.mark.slow
def test_the_design_holds_every_pair_that_is_not_listed_as_left_out():
    every = {
        ((one, a), (other, b))
        for one, other in combinations(noise.FACTORS, 2)
        for a in noise.FACTORS[one]
        for b in noise.FACTORS[other]
    }
    design = noise.design()
    clean = [c for c in design if not noise.may_be_optimistic(c)]
    assert every - set().union(*map(noise.pairs_of, design)) == set(noise.pairs_left_out())
    only_optimistic = (
        set().union(*map(noise.pairs_of, design)).difference(*map(noise.pairs_of, clean))
    )
    assert all(("oof", True) in pair for pair in only_optimistic)


@pytest.mark.parametrize(
    ("score", "claims", "optimistic", "failures"),
    [
        (0.51, 4, False, []),
        (0.53, 0, False, ["the stack's score flatters", "stack scores above chance"]),
        (0.50, 5, False, ["too many gains claimed"]),
        (0.70, 0, True, []),
        (0.70, 1, True, ["a gain claimed beside an optimistic score"]),
    ],
)
def test_the_sweep_fails_what_it_should(score, claims, optimistic, failures):
    found = Findings(chance=0.5)
    for table in range(30):
        verdict = "clear gain" if table < claims else "no clear gain"
        stack = {"score": score, "verdict": verdict, "optimistic": optimistic}
        found.add({"stack": stack, "models": []}, fresh=0.5 + 0.02 * (-1) ** table)
    assert found.failures() == failures
