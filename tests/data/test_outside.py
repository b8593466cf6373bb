import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from stacklab.data.submission.oof import predictions_table, read_external
from stacklab.errors import InputError

IDS = ["07", "7", "a,b", "4", "5", "6"]
LABELS = {
    "binary": ["no", "yes"] * 3,
    "multiclass": ["ant", "Bee", "cat"] * 2,
    "regression": [0.5, 1, 2, 3, 4, 5],
}
VALUES = [0.1, 0.2, 0.3, 0.4, 0.5, 0.75]
OTHERS = [1 - value for value in VALUES]


@pytest.fixture
def dataset(loaded):
    def make(task="binary", test=None, **options):
        return loaded({"id": IDS, "x": range(6), "y": LABELS[task]}, test, **options)

    return make


@pytest.fixture
def read(tmp_path, dataset, as_csv):
    """The out-of-fold values read from an array, from columns or from text."""

    def values(content, *task, **options):
        if isinstance(content, np.ndarray):
            np.save(tmp_path / "m_oof.npy", content)
        else:
            text = as_csv(content) if isinstance(content, dict) else content
            (tmp_path / "m_oof.csv").write_text(text)
        (member,) = read_external(tmp_path, dataset(*task, **options))
        assert member.test is None
        return member.oof.tolist()

    return values


def test_pairs_are_found_by_name_and_tables_matched_by_id(tmp_path, dataset):
    oof = pd.DataFrame({"id": IDS, "p": VALUES})
    test = pd.DataFrame({"id": [10, 30], "p": [0.25, 0.5]})
    oof[::-1].to_csv(tmp_path / "a_oof.csv", index=False)
    test.to_csv(tmp_path / "a_test.csv.gz", index=False)
    oof.sample(frac=1, random_state=0).to_parquet(tmp_path / "oof_b.parquet")
    test.set_index("id").to_parquet(tmp_path / "test_b.parquet")
    np.save(tmp_path / "c_oof.npy", VALUES)
    np.save(tmp_path / "c_test.npy", np.float32([[0.5], [0.25]]))
    members = read_external(tmp_path, dataset(test="id,x\n30,1\n10,1\n"))
    found = [(member.name, member.oof.tolist(), member.test.tolist()) for member in members]
    assert found == [(name, VALUES, [0.5, 0.25]) for name in "abc"]


@pytest.mark.parametrize(
    "content",
    [
        {"id": IDS, "y": VALUES},
        {"ID": IDS, "fold": range(6), "y": [0, 1] * 3, "oof": VALUES, "model": ["lgb"] * 6},
        {"": range(6), "id": IDS[::-1], "p": VALUES[::-1]},
        {"key": IDS[::-1], "p": VALUES[::-1]},
        {"": range(6), "0": VALUES},
        {"oof": VALUES},
        {"y": [0, 1] * 3, "oof": VALUES},
        {"0": OTHERS, "1": VALUES},
        {"": IDS[::-1], "p": VALUES[::-1]},
        {"id": IDS, "yes": VALUES, "no": OTHERS},
        {"id": IDS, "pred_0": OTHERS, "pred_1": VALUES},
        "".join(f"{value:e}\n" for value in VALUES),
        '6,0.75\n5,0.5\n4,0.4\n"a,b",0.3\n7,0.2\n07,0.1\n',
        np.column_stack([OTHERS, VALUES]),
    ],
)
def test_predictions_are_found_as_notebooks_save_them(read, content):
    assert read(content) == VALUES


def test_the_positive_class_picks_its_column(read):
    assert read(np.column_stack([OTHERS, VALUES]), positive="no") == OTHERS


def test_a_table_exported_for_the_other_class_is_turned_round(read):
    assert read({"id": IDS, "y_yes": VALUES}, positive="no") == OTHERS


def test_unnamed_class_columns_stand_in_scikit_learns_order(read):
    assert np.unique(LABELS["multiclass"]).tolist() == ["Bee", "ant", "cat"]
    assert read(np.array([[0.5, 0.125, 0.375]] * 6), "multiclass")[0] == [0.125, 0.5, 0.375]


def test_named_class_columns_may_stand_in_any_order_and_need_not_sum_to_1(read):
    table = {"id": IDS, "p_cat": [1] * 6, "p_ant": [0.25] * 6, "p_Bee": [0.75] * 6}
    assert read(table, "multiclass")[0] == [0.125, 0.375, 0.5]


def test_under_qwk_a_regressed_grade_is_shared_between_its_neighbours(tmp_path, loaded):
    train = {"x": [1] * 4, "y": [3, 5, 6, 6]}
    np.save(tmp_path / "m_oof.npy", [2, 4, 5.25, 6])
    (member,) = read_external(tmp_path, loaded(train, metric="qwk"))
    assert member.oof.tolist() == [[1, 0, 0], [0.5, 0.5, 0], [0, 0.75, 0.25], [0, 0, 1]]
    with pytest.raises(InputError, match="a probability for each class"):
        next(read_external(tmp_path, loaded(train, metric="logloss")))


def test_any_score_will_do_for_auc_alone(read):
    scores = np.array([-3, 9, 0, 1, 2, 5])
    assert read(scores, metric="auc") == scores.tolist()
    with pytest.raises(InputError, match="'07' is not a probability"):
        read(scores, metric="logloss")


@pytest.mark.parametrize("task", LABELS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_an_exported_table_reads_back_exactly(read, dataset, task, dtype):
    data, values = dataset(task), np.random.default_rng(0).dirichlet([0.1] * 3, 6).astype(dtype)
    values = values if task == "multiclass" else values[:, 0]
    table = predictions_table(data.schema, data.ids[::-1], values[::-1])
    assert_array_equal(read(table.decode(), task), values)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (np.zeros(5), "m_oof.npy has 5 rows, and the training file has 6"),
        (np.zeros(0), "m_oof.npy has 0 rows"),
        (np.zeros((6, 3)), "m_oof.npy has 3 columns"),
        (np.array([0, 0, 0, np.nan, 0, 0]), "m_oof.npy: the prediction for the id '4' is missing"),
        (np.array(["0.5"] * 6), "m_oof.npy is not a plain array"),
        ({"p": VALUES[:4]}, "m_oof.csv has 4 rows"),
        ({"id": IDS[:5], "p": VALUES[:5]}, "m_oof.csv lacks the id '6'"),
        ({"id": [*IDS[:5], "5"], "p": VALUES}, "m_oof.csv lacks the id '6'"),
        ({"id": [*IDS, "9"], "p": [*VALUES, 0]}, "m_oof.csv has 7 rows"),
        ({"id": IDS, "p": [*VALUES[:5], ""]}, "m_oof.csv: the prediction for the id '6'"),
        ({"key": range(10, 16), "y": VALUES}, "m_oof.csv lacks the id '07'"),
        ({"p": VALUES, "key": list("uvwxyz")}, "m_oof.csv has no id column"),
        ({"": [0, 1, 2, 3, 5, 4], "p": VALUES}, "m_oof.csv lacks the id"),
        ({"id": IDS, "y": LABELS["binary"]}, "'no' is not a number"),
        ({"id": IDS, "lgb": VALUES, "xgb": VALUES}, "Which of 'lgb', 'xgb' in m_oof.csv"),
    ],
)
def test_a_faulty_member_is_refused_by_name(read, content, said):
    with pytest.raises(InputError, match=said):
        read(content)


@pytest.mark.parametrize(("there", "absent"), [("oof", "test"), ("test", "oof")])
def test_half_a_pair_is_refused(tmp_path, dataset, there, absent):
    np.save(tmp_path / f"m_{there}.npy", VALUES)
    with pytest.raises(InputError, match=f"Add m_{absent}.npy"):
        next(read_external(tmp_path, dataset(test="id,x\n30,1\n")))


def test_a_folder_without_predictions_is_refused(tmp_path, dataset):
    with pytest.raises(InputError, match="NAME_oof"):
        next(read_external(tmp_path, dataset()))


@pytest.mark.parametrize("as_array", [False, True])
def test_nothing_is_unpickled(tmp_path, dataset, as_array):
    class Marker:
        def __reduce__(self):
            return Path.touch, (tmp_path / "unpickled",)

    with (tmp_path / "m_oof.npy").open("wb") as file:
        np.save(file, np.array([Marker()] * 6)) if as_array else pickle.dump(Marker(), file)
    with pytest.raises(InputError, match="not a plain array"):
        next(read_external(tmp_path, dataset()))
    assert not (tmp_path / "unpickled").exists()


def test_members_are_read_only_when_asked_for(tmp_path, dataset):
    np.save(tmp_path / "a_oof.npy", VALUES)
    (tmp_path / "b_oof.npy").touch()
    assert next(read_external(tmp_path, dataset())).name == "a"


@pytest.mark.parametrize(
    ("folds", "validation", "differs"),
    [
        ("112233", [[4, 5], [0, 1], [2, 3]], False),
        ("123123", [[0, 1], [2, 3], [4, 5]], True),
        ("111122", [[0, 1], [2, 3], [4, 5]], True),
        ("aabbcc", [[0, 1], [2, 3], [4, 5], [0, 2], [1, 4], [3, 5]], False),  # repeats
        ("  0011", [[2, 3], [4, 5]], False),  # forward in time
        ("010122", [[4, 5]], False),  # holdout
        ("010121", [[4, 5]], True),
        ("      ", [[0, 1, 2], [3, 4, 5]], False),
    ],
)
def test_a_fold_column_is_compared_as_a_partition(
    tmp_path, dataset, as_csv, folds, validation, differs
):
    backwards = {"id": IDS[::-1], "fold": folds[::-1], "p": VALUES}
    (tmp_path / "m_oof.csv").write_text(as_csv(backwards))
    (member,) = read_external(tmp_path, dataset())
    assert member.has_other_folds([np.array(rows) for rows in validation]) == differs
