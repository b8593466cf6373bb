"""Folders as hosts ship them: which file is which, the labels file, and the files left unused."""

import os
import shlex
import zipfile

import pytest

from stacklab.data.inputs import column_names
from stacklab.data.load import load
from stacklab.data.sources import find_sources, is_competition
from stacklab.errors import InputError
from stacklab.recipe import parse

FEATURES = "id,x,k\n1,5,a\n2,6,b\n3,5,c\n4,7,a\n"
LABELS = "id,price\n4,4.5\n1,1.5\n3,3.5\n2,2.5\n"
TRAIN = "id,x,k,price\n1,5,a,1.5\n2,6,b,2.5\n3,5,c,3.5\n4,7,a,4.5\n"
TEST = "id,x,k\n7,1,a\n8,2,b\n9,3,a\n"
SAMPLE = "id,Answer\n9,0\n7,0\n8,0\n"
ANSWERS = "id,price\n7,70.5\n8,80.5\n9,90.5\n"
PRICES = [1.5, 2.5, 3.5, 4.5]
FOLLOWED, DEFAULT = "id,Answer\n9,3.0\n7,1.0\n8,2.0\n", "id,price\n7,1.0\n8,2.0\n9,3.0\n"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Writes files into the current folder, and gives the recipe for it."""
    monkeypatch.chdir(tmp_path)

    def write(files, **options):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return parse({"data": ".", **options}).anchored(tmp_path)

    return write


@pytest.fixture
def written(submitted):
    """The submission that predicts each row's x."""

    def text(recipe):
        data = load(recipe)
        assert data.target.tolist() == PRICES
        return submitted(data, data.test["x"])

    return text


def refused(recipe):
    with pytest.raises(InputError) as raised:
        load(recipe)
    return str(raised.value)


@pytest.mark.parametrize(
    "names",
    [
        "Train_aYb3.csv Test_Y3w_7g.csv SampleSubmission_Tm9y.csv",
        "ShopTrainData.csv ShopTestData.csv ShopSubmissionFormat.csv",
        "cs-training.csv cs-test.csv sampleEntry.csv",
        "train_v2.csv test_v2.csv SubmissionFile.csv",
        "train.csv test_lAU6.csv submission.csv",
        "train_with_labels.csv test_no_labels.csv example_output.csv",
        "power_output_train.csv power_output_test.csv sample.csv",
        "data/train.csv data/test.csv data/sample_submission.csv",
        "a/b/train.csv a/b/test.csv a/b/sample_submission.csv",
        "train/train.csv test/test.csv sample_submission.csv",
        "history.csv to_score.csv zeros.csv",
        "train.csv evaluation.csv sample_submission.csv",
    ],
)
def test_files_are_known_by_a_word_in_their_names_or_by_their_columns(folder, written, names):
    files = dict(zip(names.split(), (TRAIN, TEST, SAMPLE), strict=True))
    assert written(folder(files)) == FOLLOWED


@pytest.mark.parametrize(
    "names",
    [
        "train_values.csv train_labels.csv test_values.csv test_labels.csv",
        "flu_features_train.csv flu_labels_train.csv flu_features_test.csv solution.csv",
        "X_train.csv y_train.csv X_test.csv y_test.csv",
        "train.csv trainLabels.csv test.csv testLabels.csv",
        "train.csv labels.csv test.csv answers.csv",
    ],
)
def test_the_training_labels_are_found_and_never_the_test_labels(folder, written, names):
    files = dict(zip(names.split(), (FEATURES, LABELS, TEST, ANSWERS), strict=True))
    assert written(folder(files)) == DEFAULT


def test_names_may_say_nothing_at_all(folder, written):
    recipe = folder(
        {"49.csv": FEATURES.replace("6", ""), "0b.csv": LABELS, "70.csv": TEST, "e1.csv": SAMPLE}
    )
    assert written(recipe) == FOLLOWED
    assert len(find_sources(recipe).paths) == 4
    assert column_names(recipe) == ["id", "x", "k", "price"]


def test_of_two_training_files_the_one_with_the_target_is_taken(folder, written):
    visits = {"visits_train.csv": "id,day\n1,3\n1,4\n", "visits_test.csv": "id,day\n7,3\n"}
    files = {"shop_train.csv": TRAIN, "shop_test.csv": TEST, "sample.csv": ANSWERS}
    assert written(folder(files | visits)) == DEFAULT


@pytest.mark.parametrize(
    ("files", "said"),
    [
        (
            {"a/train.csv": TRAIN, "a/test.csv": TEST, "b/train.csv": "p,q\n1,2\n"},
            "a/train.csv and b/train.csv",
        ),
        (
            {"a_train.csv": TRAIN, "a_test.csv": TEST}
            | {"b_train.csv": "p,q\n1,2\n", "b_test.csv": "p\n1\n"},
            "a_train.csv and b_train.csv",
        ),
        ({"train.csv": TRAIN, "test_a.csv": TEST, "test_b.csv": TEST}, "Pass one with --test"),
        ({"a.csv": TRAIN, "b.csv": "p,q\n1,2\n"}, "has no training file"),
    ],
)
def test_what_neither_names_nor_columns_decide_is_asked_for(folder, files, said):
    assert said in refused(folder(files))


def test_a_folder_may_hold_the_hosts_archive(folder, written, tmp_path):
    with zipfile.ZipFile(tmp_path / "train_x7.zip", "w") as archive:
        archive.writestr("set/train.csv", TRAIN)
        archive.writestr("set/notes.csv", "a,b\n1,2\n")
    assert written(folder({"test_k2.csv": TEST, "sample_submission_9.csv": SAMPLE})) == FOLLOWED


def test_a_word_in_a_stray_files_name_makes_no_competition_and_no_test_file(folder, tmp_path):
    folder({"training_log.txt": "a,b\n1,2\n"})
    assert not is_competition(tmp_path)
    recipe = folder({"train.csv": TRAIN, "test_scores.csv": ANSWERS[:9] + "7,1\n"}, target="price")
    assert load(recipe).test is None


@pytest.mark.parametrize(
    "labels",
    [
        LABELS,
        LABELS.replace("id,", "Row Key,"),
        LABELS.replace(",", ";").replace(".", ","),
        LABELS.replace("\n1,", "\n001,") + "5,9.5\n",
        "price\n1.5\n2.5\n3.5\n4.5\n",
        ",price\n0,1.5\n1,2.5\n2,3.5\n3,4.5\n",
        "0\n1.5\n2.5\n3.5\n4.5\n",
        "1.5\n2.5\n3.5\n4.5\n",
        LABELS.removeprefix("id,price\n"),
    ],
)
def test_labels_are_matched_by_key_or_else_by_order(folder, labels):
    data = load(folder({"x.csv": FEATURES, "l.csv": labels}, data="x.csv", labels="l.csv"))
    assert data.target.tolist() == PRICES
    assert list(data.features) == ["x", "k"]


@pytest.mark.parametrize("labels", ["0 1 1 0", "no yes yes no", "0 0 1 1 0", "1,0 1,1 1,1 1,0"])
def test_a_label_that_equals_the_first_line_is_no_repeated_header(folder, labels):
    files = {"X_train.csv": FEATURES, "y_train.csv": labels.replace(" ", "\n")}
    assert load(folder(files, target="y")).target.tolist() == [0, 1, 1, 0]


def test_a_column_of_labels_may_have_spaces(folder):
    files = {"X_train.csv": FEATURES, "y_train.csv": "state\nin use\nto mend\nin use\nto mend\n"}
    assert load(folder(files)).schema.classes == ("in use", "to mend")


@pytest.mark.parametrize(
    ("labels", "said"),
    [
        (LABELS.replace("3,3.5\n", ""), "row 3 (line 4), column 'id': '3' is not in labels.csv"),
        (LABELS + "1,9\n", "labels.csv, row 5 (line 6), column 'id': '1' is also in row 2"),
        (ANSWERS, "labels.csv (--labels) has no row of train.csv"),
        ("price\n1\n2\n", "has 2 rows, and train.csv has 4"),
        (LABELS.replace("4.5", "NA"), "labels.csv, row 1 (line 2), column 'price': 'NA'"),
    ],
)
def test_labels_that_do_not_fit_are_refused_by_their_own_file_and_row(folder, labels, said):
    assert said in refused(folder({"train.csv": FEATURES, "labels.csv": labels}))


def test_rows_without_labels_are_left_out_on_request(folder):
    files = {"train.csv": FEATURES, "labels.csv": LABELS.replace("3,3.5\n2", "02")}
    data = load(folder(files, drop_unlabelled=True))
    assert (data.ids.tolist(), data.target.tolist()) == (["1", "2", "4"], [1.5, 2.5, 4.5])


def test_no_column_of_the_labels_file_is_a_feature(folder):
    labels = "id,price,tax\n1,1.5,1\n2,2.5,2\n3,3.5,3\n4,4.5,4\n"
    data = load(folder({"train.csv": FEATURES, "train_labels.csv": labels}, target="price"))
    assert list(data.features) == ["x", "k"]


def test_a_training_file_with_its_target_takes_no_labels(folder, written):
    files = {"train.csv": TRAIN, "test.csv": TEST, "labels.csv": "code,meaning\n0,low\n1,high\n"}
    assert written(folder(files)) == DEFAULT


def test_a_sample_beside_a_training_file_is_followed_unless_declined(folder, written):
    files = {"a.csv": TRAIN, "b.csv": TEST, "sample_submission.csv": SAMPLE}
    assert written(folder(files, data="a.csv", test="b.csv")) == FOLLOWED
    assert written(folder(files, data="a.csv", test="b.csv", sample="none")) == DEFAULT


@pytest.mark.parametrize(
    "sample",
    [
        "id,price\n21,0\n22,0\n23,0\n",
        "id,price,k2\n7,0,0\n8,0,0\n9,0,0\n",
        "id,cat,dog\n7,0,0\n8,0,0\n9,0,0\n",
        "id,Survived\n1,0\n",
        "",
    ],
)
def test_a_sample_for_something_else_gets_a_note_beside_a_file(folder, written, sample):
    train = TRAIN.replace("\n", ",1\n").replace("price,1", "price,k2")
    files = {"train.csv": train, "test.csv": TEST, "sample_submission.csv": sample}
    recipe = folder(files, data="train.csv", test="test.csv", target="price")
    assert written(recipe) == DEFAULT
    assert "does NOT follow sample_submission.csv" in load(recipe).notes[0]


def test_a_folders_sample_that_does_not_fit_names_the_way_out(folder, written):
    files = {"train.csv": TRAIN, "test.csv": TEST, "sample.csv": "key,p\na,0\nb,0\nc,0\n"}
    assert "--sample none" in refused(folder(files))
    assert written(folder(files, sample="none")) == DEFAULT


def test_the_hosts_submission_csv_is_an_input_and_an_earlier_output_is_not(folder, tmp_path):
    recipe = folder({"train.csv": TRAIN, "test.csv": TEST, "submission.csv": SAMPLE})
    os.utime(tmp_path / "train.csv", (1e9, 1e9))
    assert recipe.out in find_sources(recipe).paths
    folder({".stacklab/runs/1/submission.csv": SAMPLE})
    assert find_sources(recipe).sample is None
    folder({"submission.csv": FOLLOWED})  # which no lab has
    assert find_sources(recipe).sample is None
    os.utime(recipe.out, (1e9, 1e9))  # as old as the data
    assert recipe.out in find_sources(recipe).paths


@pytest.mark.parametrize("out", ["test.csv", "train_labels.csv"])
def test_test_rows_and_labels_are_inputs_though_they_are_newer_than_the_training_file(folder, out):
    recipe = folder({"train.csv": FEATURES, "train_labels.csv": LABELS, "test.csv": TEST}, out=out)
    os.utime("train.csv", (1e9, 1e9))
    assert recipe.out in find_sources(recipe).paths


def test_each_unused_file_is_named_with_a_flag_to_paste(folder):
    files = {"train.csv": TRAIN, "test.csv": TEST, "answers.csv": ANSWERS}
    files |= {
        "last year's.csv": "x,k,price\n8,a,9\n",
        "kinds.csv": "code name,size\na,1\nb,2\nc,3\n",
        "visits.csv": "ID,day\n1,3\n1,4\n",
        "words.csv": "word,meaning\nx,a number\n",
    }
    data = load(folder(files))
    assert [shlex.split(note.partition(", pass ")[2]) for note in data.notes] == [
        ["--join", "kinds.csv:code name=k"],
        ["--extra", "last year's.csv"],
        ["--join", "visits.csv:ID=id"],
    ]
    assert "Not used: answers.csv, words.csv." in data.inferred
    recipe = folder(files, extra="last year's.csv", join=["kinds.csv:code name=k", "visits.csv"])
    assert [file.name for file in find_sources(recipe).others] == ["answers.csv", "words.csv"]


ONE_TABLE = "id,x,price\n1,5,1.5\n9,3,\n2,6,2.5\n7,1,\n3,5,3.5\n5,2,\n8,2,\n4,7,4.5\n"


@pytest.mark.parametrize("sample", [SAMPLE, "9,0\n7,0\n8,0\n", "price,id\n0,9\n0,7\n0,8\n"])
@pytest.mark.parametrize("name", ["data.csv", "train.csv"])
def test_the_sample_may_list_the_test_rows_of_the_only_table(folder, name, sample):
    files = {name: ONE_TABLE, "sample_submission.csv": sample, "towns.csv": "town,n\na,1\nb,2\n"}
    data = load(folder(files))
    assert (data.schema.target, data.target.tolist()) == ("price", PRICES)
    assert data.test_ids[data.order].tolist() == ["9", "7", "8"]
    assert data.test["x"][data.order].tolist() == [3, 1, 2]


def test_a_sample_of_labelled_rows_does_not_split_the_training_file(folder):
    files = {"train.csv": TRAIN, "sample_submission.csv": "id,price\n1,0\n2,0\n"}
    data = load(folder(files, target="price"))
    assert (data.test, data.target.tolist()) == (None, PRICES)


def test_a_sample_named_for_its_competition_is_followed_beside_a_file(folder, submitted):
    recipe = folder({"a_train.csv": TRAIN, "a_test.csv": TEST, "a_submit.csv": SAMPLE})
    data = load(recipe.replace(data="a_train.csv", test="a_test.csv"))
    assert submitted(data, [1.0, 2.0, 3.0]) == FOLLOWED


def test_a_side_table_is_not_taken_for_the_training_file(folder, tmp_path):
    files = {"shop_train.csv": TRAIN, "shop_test.csv": TEST, "kinds_train.csv": "k,n\na,1\nb,2\n"}
    recipe = folder(files, join=["kinds_train.csv"]).replace(data=tmp_path)
    assert load(recipe.anchored(tmp_path.parent)).test["n"].tolist() == [1, 2, 1]


def test_blank_cells_between_spaces_are_missing_values(folder):
    data = load(
        folder({"train.csv": "id x z price\n1  5 1.5\n2 6  2.5\n3   5 6 3.5\n"}, target="price")
    )
    assert data.features.fillna(0).to_numpy().tolist() == [[0, 5], [6, 0], [5, 6]]


def test_labels_are_matched_by_a_renamed_key_wherever_it_stands(folder):
    labels = "price,key\n4.5,4\n1.5,1\n3.5,3\n2.5,2\n"
    recipe = folder({"train.csv": FEATURES, "y.csv": labels}, labels="y.csv", target="price")
    assert load(recipe).target.tolist() == PRICES


@pytest.mark.parametrize(
    ("table", "said"), [(TRAIN, "does not list rows of it"), ("id,x\n", "a header and no rows")]
)
def test_the_only_table_says_why_it_has_no_test_rows(folder, table, said):
    with pytest.raises(InputError, match=said):
        load(folder({"data.csv": table, "sample_submission.csv": SAMPLE}))
