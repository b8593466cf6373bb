"""`train` and `open_run` give the command line's run, as frames."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import Ridge
from sklearn.metrics import accuracy_score, log_loss, root_mean_squared_log_error
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

from stacklab import InputError, load, open_run
from stacklab.api.messages import in_python_terms
from stacklab.lab.artifacts import RunArtifacts
from stacklab.lab.runs import Lab

CELL = """
from sklearn.base import BaseEstimator, RegressorMixin
import numpy as np

class Mean(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.mean_ = np.mean(y) + SHIFT
        return self

    def predict(self, X):
        return np.full(len(X), self.mean_) if "a" in {"a", "b", "c"} else None

def doubled(frame):
    return frame.assign(twice=frame["a"] * 2)

def worst(truth, predicted):
    return np.abs(truth - predicted).max()

SHIFT = 0
"""


def frames(folder, read=pd.read_csv):
    return read(folder / "train.csv"), read(folder / "test.csv")


def run_cell(source, file="cell"):
    exec(compile(source, file, "exec"), namespace := {"__name__": "__main__"})
    return namespace


def schema_of(run):
    return RunArtifacts(Lab(Path(".stacklab")).find(run.id)).schema


@pytest.mark.parametrize("read", [pd.read_csv, pl.scan_csv, str], ids=["pandas", "polars", "paths"])
def test_it_gives_the_result_and_the_file_of_the_command_line(train, stacklab, make_folder, read):
    folder = make_folder()
    flags = "--batch --json --folds 2 --models linear,tree --metric auc --lab other"
    batch = stacklab(folder, *flags.split()).json
    run = train(*frames(folder, read), models=["linear", "tree"], metric="auc", out="mine.csv")
    assert run.score == batch["stack"]["score"] and run.result.keys() == batch.keys()
    assert Path("mine.csv").read_bytes() == Path("submission.csv").read_bytes()
    pd.testing.assert_frame_equal(run.submission, pd.read_csv("submission.csv"))
    assert run.leaderboard["model"].tolist() == ["stack", "linear", "tree"]
    assert open_run(lab="other").oof.equals(run.oof)


@pytest.mark.parametrize(
    ("task", "metric", "score"),
    [
        ("binary", "accuracy", lambda oof: accuracy_score(oof.truth, oof.prediction)),
        ("multiclass", "logloss", lambda oof: log_loss(oof.truth, oof.filter(like="probability"))),
        ("regression", "rmsle", lambda oof: root_mean_squared_log_error(oof.truth, oof.prediction)),
    ],
)
def test_the_oof_table_gives_the_score_again(train, make_folder, task, metric, score):
    data, _ = frames(make_folder(task))
    run = train(data.set_index("id"), target="y", metric=metric, models="linear")
    assert score(run.oof) == pytest.approx(run.score)
    assert np.allclose(run.oof.truth, data.y, rtol=1e-14) and run.oof.id.equals(data.id)
    assert set(run.oof.fold) == {0, 1} and run.submission is None
    assert not Path("submission.csv").exists()


def test_dtypes_are_heeded_and_ids_keep_their_zeros(train, make_folder):
    codes = np.arange(150) % 30
    data, test = (
        frame.assign(
            id=frame.id.map("{:04}".format),
            shop=frame.shop.astype("category"),
            postcode=frame.postcode.astype(str),
        )
        for frame in frames(make_folder(shop=codes, postcode=codes + 1000, count=codes))
    )
    run = train(data.assign(y=pd.Categorical(codes[:120])), test, models="tree")
    kinds = {"shop": "category", "postcode": "category", "count": "number"}
    assert schema_of(run).kinds.items() >= kinds.items() and "id" not in schema_of(run).kinds
    assert run.result["task"] == "multiclass"
    assert run.submission.id.tolist() == test.id.tolist()


@pytest.mark.parametrize(
    ("edit", "trained"),
    [
        (("\nimport numpy", "\n# a comment\n\nimport numpy"), 0),
        (("SHIFT = 0", "SHIFT = 1"), 2),
        (("np.mean(y)", "np.median(y)"), 2),
        (("* 2", "* 3"), 2),
        ((".max()", ".mean()"), 0),
    ],
)
def test_editing_an_object_retrains_just_what_it_touches(train, make_folder, edit, trained):
    data, _ = frames(make_folder("regression"))

    def run(cell):
        models = ["linear", ("mean", cell["Mean"]()), ("tree", {"features": cell["doubled"]})]
        return train(data, target="y", models=models, metric=cell["worst"])

    first, second = run(run_cell(CELL)), run(run_cell(CELL.replace(*edit), "another cell"))
    assert first.result["fits"] == {"trained": 6, "reused": 0, "failed": 0}
    assert second.result["fits"]["trained"] == trained
    if "* 2" not in edit:  # a tree splits any multiple of a column alike
        assert first.leaderboard.score.equals(second.leaderboard.score) == ("comment" in edit[1])


def test_using_a_run_leaves_the_callers_classes_and_path_alone(train, stacklab, make_folder):
    cell, path = run_cell(CELL), list(sys.path)
    data, test = frames(folder := make_folder("regression"))
    fit = cell["Mean"].fit
    run = train(
        data, test, models=["linear", cell["Mean"]()], features=cell["doubled"], out="a.csv"
    )
    assert run.importance()["importance"].idxmax() in ("a", "twice")
    assert cell["Mean"].fit is fit and sys.path == path
    assert stacklab("predict", "last", folder / "test.csv").status == 0
    assert Path("predictions.csv").read_bytes() == Path("a.csv").read_bytes()


def test_a_notebooks_function_and_transformer_go_together(train, stacklab, make_folder):
    data, test = frames(make_folder("regression"))
    picked = ColumnTransformer([("twice", "passthrough", ["twice"])])
    first, second = (
        train(data, test, models="linear", features=[run_cell(cell)["doubled"], picked])
        for cell in (CELL, CELL.replace("* 2", "** 2"))
    )
    assert first.importance()["importance"].ne(0).sum() == 1
    assert first.predict(test[:3]) == pytest.approx(first.submission.y[:3], rel=1e-6)
    printed = stacklab("runs", first.id, second.id).out
    assert "other values: 'twice'.\nCode edited: doubled (features)." in printed
    with pytest.raises(InputError, match=r"asks for 'y' \(.*, line \d+\).*transformer"):
        train(data, test, features=lambda frame: frame["y"])


def test_a_pipeline_can_select_columns_by_name(train, make_folder):
    pipeline = make_pipeline(ColumnTransformer([("a", "passthrough", ["a"])]), Ridge())
    run = train(make_folder("regression"), models=[pipeline], combiner=("top", Ridge()))
    assert run.leaderboard.model.tolist() == ["stack", "ridge"]
    assert run.importance()["importance"].to_dict() == {
        "a": pytest.approx(0.5, 1),
        "b": 0,
        "colour": 0,
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fold_colum": "a"}, "Unknown argument 'fold_colum'. Did you mean 'fold_column'"),
        ({"fit_timeout": -1}, "^fit_timeout: "),
        ({"time": "a", "fold_column": "b"}, "`time` cannot go with `fold_column`"),
        ({"target": None}, "Which column of `data` is the target. Pass `target`"),
        ({"models": [("mine", Ridge())]}, "mine: .* is a regressor"),
        ({"models": [("lgbm", {"num_leafs": 4})]}, "no parameter 'num_leafs'"),
        ({"models": [("mine", 3)]}, "must be a name, an estimator or a function"),
        ({"cv": 3}, "Here it is `folds`"),
        ({"target": "a", "models": [GaussianNB()]}, "gaussiannb is a classifier"),
        ({"test": np.zeros((2, 2))}, "`test` must be a pandas or polars data frame"),
    ],
)
def test_errors_name_arguments_and_leave_no_run(train, make_folder, options, message):
    data = frames(make_folder())[0].rename(columns={"y": "churn"})
    with pytest.raises(InputError, match=message) as error:
        train(data, **{"target": "churn", **options})
    assert "--" not in str(error.value)
    assert Lab(Path(".stacklab")).runs() == []


def test_a_name_stays_text_in_the_table_that_a_notebook_shows(train, make_folder):
    Path("outside").mkdir()
    np.save("outside/<b>x_oof.npy", np.linspace(0.1, 0.9, 120))
    data, _ = frames(make_folder())
    html = train(data, target="y", models="linear", oof="outside")._repr_html_()
    assert "&lt;b&gt;x" in html and "<b>" not in html


def test_a_run_predicts_scores_and_saves_itself(train, make_folder, capfd):
    data, test = frames(make_folder("regression"))
    run = train(data, test, models=["linear", "knn"])
    assert run.predict(test) == pytest.approx(run.submission.y.to_numpy(), rel=1e-6)
    bounds = run.predict_interval(test)
    assert (bounds.lower < run.predict(test)).all() and (run.predict(test) < bounds.upper).all()
    with pytest.warns(match="those of the training rows"):
        assert run.evaluate(data, other=open_run())["gain"] == 0

    with pytest.warns(match="No row has a value in 'b'"):
        run.predict(test.assign(b=np.nan))

    run.save("one.stacklab", max_models=1)
    assert "linear" in capfd.readouterr().out
    assert load("one.stacklab").predict(test) == pytest.approx(run.predict(test), abs=0.5)
    with pytest.raises(InputError, match="`max_models` must be at least 1"):
        run.save("none.stacklab", max_models=0)


def test_cleaning_removes_a_frame_with_the_last_run_that_used_it(train, stacklab, make_folder):
    data, test = frames(make_folder())
    train(data, test, models="linear")
    kept = train(data[:100], test, models="linear")
    assert stacklab("clean", "--keep", "1", "--yes").status == 0
    assert sorted(map(len, map(pd.read_parquet, Path().glob(".stacklab/frames/*/*")))) == [30, 100]
    assert len(kept.importance()) == 3


def test_flags_in_a_message_become_arguments():
    message = "data.frame.parquet: pass --time 'a b', --mode cv, --oof DIR or --folds 3."
    expected = "`data`: pass time='a b', mode=\"cv\", `oof` or folds=3."
    assert in_python_terms(message) == expected


def test_editing_a_module_that_a_function_imports_retrains_it(train, make_folder, monkeypatch):
    data, _ = frames(make_folder("regression"))
    cell = run_cell("def pick(frame):\n    from helpers import COLUMN\n    return frame[[COLUMN]]")
    monkeypatch.syspath_prepend(Path.cwd())
    scores = []
    for column in ("a", "colour"):
        Path("helpers.py").write_text(f"COLUMN = {column!r}")
        sys.modules.pop("helpers", None)
        scores.append(train(data, target="y", models="linear", features=cell["pick"]).score)
    assert scores[0] < scores[1]


def test_a_tuple_of_two_names_is_two_models_and_labels_keep_their_type(train, make_folder):
    data, test = frames(make_folder())
    run = train(data.assign(y=data.y.astype(str)), test, models=("linear", "tree"))
    assert run.leaderboard.model.tolist() == ["stack", "linear", "tree"]
    assert set(run.oof.truth) == set(run.submission.y) == set(run.predict(test)) == {"0", "1"}


def test_labels_may_be_a_series_of_their_own(train, make_folder):
    rows = pd.read_csv(make_folder() / "train.csv")
    run = train(rows.drop(columns="y"), labels=rows["y"] == 1, models=["linear"])
    assert run.oof["truth"].equals(rows["y"] == 1)
