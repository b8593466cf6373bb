"""Which rows train and which are predicted, and what weights do to both."""

import sys

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics, model_selection
from sklearn.dummy import DummyRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from stacklab import StackRegressor
from stacklab.core.targets import Targets
from stacklab.engine.folds import CVConfig, make_folds

TARGET = np.random.default_rng(0).integers(0, 3, 60)


@pytest.mark.parametrize(
    ("scheme", "splitter"),
    [
        (
            CVConfig(stratify=True),
            model_selection.StratifiedKFold(5, shuffle=True, random_state=42),
        ),
        (CVConfig(), model_selection.KFold(5, shuffle=True, random_state=42)),
        (
            CVConfig(folds=3, repeats=2, seed=7, stratify=True),
            model_selection.RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=7),
        ),
        (
            CVConfig("holdout", stratify=True),
            model_selection.StratifiedShuffleSplit(1, test_size=0.25, random_state=42),
        ),
    ],
    ids=["classes", "regression", "repeats", "holdout"],
)
def test_the_folds_are_scikit_learns_row_for_row(scheme, splitter):
    [ours] = make_folds(scheme, Targets(TARGET), 60).layers
    expected = [
        (list(train), list(validation)) for train, validation in splitter.split(TARGET, TARGET)
    ]
    assert [(list(split.train), list(split.validation)) for split in ours] == expected


def test_shuffled_folds_give_their_predictions_back_in_input_order(run, write_folder):
    x = np.random.default_rng(0).permutation(40) + 0.5
    recipe = 'model.echo = { use = "sklearn.linear_model:LinearRegression" }'
    ran = run(write_folder({"x": x, "y": x * 2}), "--target y --repeats 2", recipe)
    np.testing.assert_allclose(ran.oof("echo"), x * 2, atol=1e-3)


@pytest.mark.parametrize("mode", ["cv", "holdout"])
@pytest.mark.parametrize("stratify", [False, True])
def test_none_of_six_groups_is_on_both_sides_of_any_split(mode, stratify):
    rows = Targets(TARGET, groups=np.arange(60) % 6)
    folds = make_folds(CVConfig(mode, stratify=stratify), rows, 60)
    sides = [(rows[s.train], rows[s.validation]) for s in folds.layers[0] + folds.scoring_splits]
    inner = [(own[s.train], own[s.validation]) for own, _ in sides for s in own.splits(3, 0)]
    assert len(inner) >= 3
    assert not any(
        set(train.groups) & set(validation.groups) for train, validation in sides + inner
    )


RECORDER = """
from sklearn.dummy import DummyRegressor

SEEN = []

class Recorder(DummyRegressor):
    def fit(self, X, y):
        SEEN.append(sorted(y.astype(int)))
        return super().fit(X, y)
"""


def test_three_forward_splits_of_40_rows_leave_the_last_30_to_the_combiner(run, write_folder):
    day = np.random.default_rng(0).permutation(40)
    folder = write_folder({"day": day, "x": np.sin(day), "y": day})
    flags = "--target y --metric rmse --time day --folds 3"
    run(folder, f"{flags} --models mine:Recorder --combiner mine:Recorder", code=RECORDER)
    models = [(0, 10), (0, 20), (0, 30), (0, 40)]  # the last is the refit
    combiners = [(10, 20), (10, 30), (10, 40)]
    assert [list(range(*span)) for span in models + combiners] == sys.modules["mine"].SEEN


@pytest.mark.parametrize(
    "member",
    [
        DummyRegressor(),
        make_pipeline(StandardScaler(), DummyRegressor()),
        make_pipeline(StandardScaler(), make_pipeline(DummyRegressor())),
        KNeighborsRegressor(3),
    ],
    ids=["plain", "pipeline", "nested", "takes no weights"],
)
@pytest.mark.parametrize("final", ["auto", "mean", DummyRegressor()], ids=str)
def test_a_mean_predictor_ignores_rows_of_weight_zero(member, final):
    x, y = np.arange(20.0)[:, None], np.tile([0, 10], 10)
    stack = StackRegressor([("mean", member)], final, mode="multilayer", refit=True)
    np.testing.assert_allclose(stack.fit(x, y, np.tile([1, 0], 10)).predict(x), 0, atol=1e-9)


@pytest.mark.parametrize("flags", ["", "--mode holdout", "--mode multilayer --refit"])
def test_the_weight_column_reaches_every_fit_and_the_combiner(run, write_folder, flags):
    train = {"x": np.arange(80) // 2, "w": np.tile([0.9, 0.1], 40), "y": np.tile([0, 10], 40)}
    folder = write_folder(train, {"x": [3, 4]})
    flags += " --metric rmse --weight w --models sklearn.dummy:DummyRegressor,linear,lgbm"
    ran = run(folder, flags)
    for name in ran.artifacts.labels:
        assert np.nanmean(ran.oof(name)) < 2  # 1 by weight, and 5 without
    assert (ran.submission["y"] < 2).all()


def test_scores_are_weighted(run, make_folder):
    folder = make_folder(w=np.random.default_rng(1).uniform(0, 5, 150))
    ran = run(folder, "--models linear,tree --metric auc --weight w")
    train = pd.read_csv(folder / "train.csv")
    for name, scored in (("linear", ran.models["linear"]), ("stack", ran.result["stack"])):
        expected = metrics.roc_auc_score(train["y"], ran.oof(name), sample_weight=train["w"])
        assert scored["score"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--time a --repeats 2", "time splits are the same"),
        ("--time a --group colour", "may cut through a group"),
        ("--fold-column part --repeats 2", "its folds are fixed"),
        ("--fold-column part --group colour", "one --group in two folds"),
        ("--group colour", "5 folds need at least 5 groups, and training has 3"),
        ("--time part", "at least 6 different times"),
        ("--time a --folds 2 --layer linear", "need --folds 3 or more"),
        ("--mode holdout --group colour", "to score a combiner"),
        ("--folds 121", "at least 121 rows"),
    ],
)
def test_folds_that_have_no_meaning_are_refused(stacklab, make_folder, flags, words):
    folder = make_folder(part=np.arange(150) % 3)
    outcome = stacklab(folder, "--batch", "--models", "linear", *flags.split())
    assert outcome.status == 2 and words in outcome.err


@pytest.mark.parametrize("by_time", [False, True])
@pytest.mark.parametrize("share", [0.07, 0.29, 0.4])
def test_the_share_that_is_asked_for_is_held_out(share, by_time):
    targets = Targets(np.arange(1000.0), times=np.arange(1000) if by_time else None)
    [[split]] = make_folds(CVConfig("holdout", holdout_share=share), targets, 1000).layers
    assert len(split.validation) == pytest.approx(1000 * share, abs=1)
