"""--extra-as: the extra file's target means as features, which no row's own target reaches."""

import numpy as np
import pandas as pd
import pytest

import stacklab as package
from stacklab.analysis.compare import _with_outer_rows_as_test
from stacklab.core.feature_table import FeatureTable
from stacklab.core.targets import Split
from stacklab.data.load import load
from stacklab.errors import InputError
from stacklab.models.preprocess.extra_means import extra_means_for
from stacklab.models.spec import ModelSpec
from stacklab.recipe import Model, parse
from stacklab.run.prepare import prepare_run


def rows_of(count, seed, **columns):
    """The target follows a code that is written as a number, and that is in no order."""
    random = np.random.default_rng(seed)
    code = random.integers(0, 150, count)
    y = np.random.default_rng(0).normal(size=150)[code] + random.normal(0, 0.2, count)
    return pd.DataFrame({"code": code / 10, "noise": random.random(count), "y": y}).assign(
        **columns
    )


@pytest.fixture
def keys_for(tmp_path):
    def write(train, extra, **keys):
        train.to_csv(tmp_path / "train.csv", index=False)
        extra.to_csv(tmp_path / "original.csv", index=False)
        files = {"data": tmp_path / "train.csv", "extra": tmp_path / "original.csv"}
        return files | {"target": "y", "id": "none", "extra_as": "features"} | keys

    return write


@pytest.fixture
def prepared(keys_for):
    def prepare(*tables, **keys):
        recipe = parse(keys_for(*tables, models="linear", **keys))
        return prepare_run(recipe, load(recipe))

    return prepare


def means_of(prepared, column="code"):
    table = prepared.first_layer.data.features
    [means] = [each for each in table.extra.columns if each.column == column]
    return means(table)


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("kind", ["number", "category", "text", "date"])
def test_a_value_gets_the_weighted_and_smoothed_mean_of_each_class(prepared, kind, classes):
    train, extra = rows_of(80, 1, w=1.0), rows_of(200, 2, w=np.arange(200) % 3)
    for frame in (train, extra):
        if classes:
            frame["y"] = np.digitize(frame["y"], [-0.3, 0.4][: classes - 1])
        if kind == "date":
            frame["code"] = pd.to_datetime(frame["code"] * 10, unit="D").dt.round("D")
        frame.loc[::9, "code"] = None
    run = prepared(train, extra, weight="w", kind={"code": kind})
    assert len(run.targets) == 80 and [m.column for m in run.data.extra_features.columns] == [
        "code"
    ]

    weights = extra["w"] / extra["w"][extra["w"] > 0].mean()
    truths = [extra["y"] == c for c in range(classes)][classes == 2 :] or [extra["y"]]
    for index, truth in enumerate(truths):
        centred = weights * (truth - np.average(truth, weights=weights))
        by_code = pd.DataFrame({"sum": centred, "n": weights}).groupby(extra["code"], dropna=False)
        expected = by_code["sum"].sum() / (by_code["n"].sum() + 3)
        assert means_of(run)[:, index] == pytest.approx(expected.reindex(train["code"]).fillna(0))


def test_a_number_is_found_although_one_file_holds_it_as_float32(prepared):
    train, extra = rows_of(80, 1), rows_of(300, 2)
    exact = means_of(prepared(train, extra))
    rounded = extra.assign(code=extra["code"].astype("float32").astype(float))
    assert exact.any() and (means_of(prepared(train, rounded)) == exact).all()


@pytest.mark.parametrize("scheme", ["", "group", "time"])
def test_an_extra_row_that_trains_reads_no_target_of_its_own_its_group_or_later(prepared, scheme):
    train, extra = (
        rows_of(80, 1, key=1000 + np.arange(80)),
        rows_of(600, 2, key=np.arange(600) // 4),
    )
    keys = {"extra_as": "both"} | ({scheme: "key"} if scheme else {"drop": "key"})
    kin = {"": extra.index == 400, "group": extra["key"] == 100, "time": extra["key"] >= 100}[
        scheme
    ]
    usual = prepared(train, extra, **keys)
    changed = prepared(train, extra.assign(y=extra["y"] + 5 * kin), **keys)
    assert len(usual.targets) == 680
    assert means_of(usual)[480] == means_of(changed)[480] != 0
    assert not np.allclose(means_of(usual), means_of(changed))

    # It is so in every view of the table: an inner split, a chunk, or the rows of `compare`.
    table, [means, *_] = usual.first_layer.data.features, usual.data.extra_features.columns
    rows = np.r_[0:60, 100:680]
    chunks = np.concatenate([means(chunk) for chunk in table[rows].chunks(100)])
    inner = _with_outer_rows_as_test(usual.data, Split(rows, np.arange(60, 80)))
    assert (chunks == means_of(usual)[rows]).all()
    assert (means_of(prepare_run(usual.recipe, inner)) == chunks).all()
    assert means(FeatureTable.of(usual.data.features))[480] != means_of(usual)[480]


@pytest.mark.parametrize("scheme", ["group", "time"])
def test_rows_of_a_training_group_or_time_give_no_means(prepared, scheme):
    train, extra = rows_of(80, 1, key=np.arange(80)), rows_of(300, 2, key=np.arange(300) % 150 - 70)
    keys = {scheme: "key"} | ({"gap": "5units"} if scheme == "time" else {})
    apart = extra[extra["key"] < (-5 if scheme == "time" else 0)]
    run = prepared(train, extra, **keys)
    assert (means_of(run) == means_of(prepared(train, apart, **keys))).all()
    assert any(f"leave out {300 - len(apart)} rows" in note for note in run.data.notes)
    with pytest.raises(InputError, match=f"--{scheme}.* has none. Pass --extra-as rows"):
        prepared(train, extra[extra["key"] >= 0], **keys)


def test_copies_of_training_rows_give_no_means(prepared):
    train, extra = rows_of(80, 1), rows_of(300, 2)
    with_copies = prepared(train, pd.concat([extra, train.round(3)]))
    assert (means_of(with_copies) == means_of(prepared(train, extra))).all()


@pytest.mark.parametrize("is_copy", [True, False])
def test_a_column_that_singles_out_copies_in_other_units_gives_no_means(prepared, is_copy):
    """Where the target truly follows the column, equal targets are no sign of copying."""
    random = np.random.default_rng(0)
    train = pd.DataFrame(random.normal(size=(200, 8)).round(5)).add_prefix("x")
    train["y"] = random.integers(0, 2, 200) if is_copy else (train["x0"] > 0).astype(int)
    data = prepared(train, train * [1, *[2.54] * 7, 1]).data
    assert (data.extra_features is None) == is_copy
    assert any("no target means for 'x0'" in note for note in data.notes) == is_copy


def test_a_model_gets_the_means_of_its_own_columns_unless_it_has_constraints(prepared):
    table = prepared(rows_of(80, 1), rows_of(300, 2)).first_layer.data.features
    models = [{}, {"columns": ("noise",)}, {"params": {"monotone_constraints": [1, 0]}}]
    specs = [ModelSpec.of(Model(use="lgbm", **keys)) for keys in models]
    assert [len(extra_means_for(spec, table)) for spec in specs] == [1, 0, 0]


def test_other_extra_rows_give_other_fits(prepared):
    keys = {prepared(rows_of(80, 1), rows_of(300, seed)).first_layer.key for seed in (2, 3)}
    assert len(keys) == 2


def test_it_needs_an_extra_file_and_says_if_that_gives_nothing(prepared):
    with pytest.raises(InputError, match="--extra-as both needs --extra FILE"):
        parse({"extra_as": "both"})
    notes = prepared(rows_of(80, 1), rows_of(300, 2, code=np.arange(300) + 99)).data.notes
    assert any("gives no features" in note for note in notes)


@pytest.mark.parametrize("use", ["features", "both"])
def test_new_rows_get_the_means_without_the_file(stacklab, keys_for, tmp_path, use):
    keys, test = keys_for(rows_of(150, 1), rows_of(900, 2)), rows_of(100, 3)
    test.drop(columns="y").to_csv("test.csv", index=False)
    flags = f"--batch --json --target y --test test.csv --models linear --folds 2 --extra-as {use}"
    result = stacklab(keys["data"], *flags.split(), "--extra", keys["extra"]).json
    submitted = pd.read_csv("submission.csv")["y"].to_numpy()
    assert result["stack"]["score"] < 0.4 > np.sqrt(((submitted - test["y"]) ** 2).mean())

    keys["extra"].unlink()
    assert stacklab("predict", "last", "test.csv", "--out", "again.csv").status == 0
    assert pd.read_csv("again.csv")["y"].to_numpy() == pytest.approx(submitted)
    assert "pickled" not in stacklab("export", "--predictor", "model.stacklab").err
    model = package.load(tmp_path / "model.stacklab")
    assert model.predict(test) == pytest.approx(submitted)
    assert model.predict(test.iloc[0].to_dict()) == pytest.approx(submitted[:1])
