"""A damaged, foreign or newer predictor file gets one clear line, and runs no code."""

import io
import json
import pickle
import sys
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pytest

import stacklab as api
from stacklab.errors import InputError
from tests.compat.keep_predictors import EXAMPLES

FILE, ROWS = EXAMPLES / "1/binary-vote.stacklab", EXAMPLES / "1/rows.csv"
WHOLE = FILE.read_bytes()
with ZipFile(FILE) as example:
    ENTRIES = {name: example.read(name) for name in example.namelist()}


class LeavesAMark:
    def __reduce__(self):
        return Path.touch, (Path("mark"),)


def zipped(entries):
    with ZipFile(content := io.BytesIO(), "w", ZIP_DEFLATED) as archive:
        for name, entry in entries.items():
            if entry is not None:
                archive.writestr(name, entry)
    return content.getvalue()


def manifest(**keys):
    return {"stacklab.json": json.dumps(json.loads(ENTRIES["stacklab.json"]) | keys)}


def objects(old, new):
    assert old.encode() in ENTRIES["objects.json"]
    return {"objects.json": ENTRIES["objects.json"].replace(old.encode(), new.encode())}


def pickled_array():
    np.save(content := io.BytesIO(), np.array([LeavesAMark()]), allow_pickle=True)
    return content.getvalue()


def with_pickle(python=None):
    info = {"holds": ["mine (Mine)"], "python": python, "libraries": {}}
    return manifest(pickles={"models.pkl": info}) | {"models.pkl": pickle.dumps(LeavesAMark())}


@pytest.fixture
def refusal(stacklab):
    def refusal(content, *flags):
        Path("model.stacklab").write_bytes(content)
        Path("marking.py").write_text("open('mark', 'w').close()")
        outcome = stacklab("predict", "model.stacklab", ROWS, *flags)
        [line] = outcome.err.splitlines()
        assert outcome.status == 2 and "model.stacklab" in line
        assert not Path("mark").exists() and not Path("predictions.csv").exists()
        return line

    sys.path.append(str(Path.cwd()))
    return refusal


FOREIGN = {
    "empty": b"",
    "table": ROWS.read_bytes(),
    "pickle": pickle.dumps(LeavesAMark()),
    "zip": zipped({"data.pkl": pickle.dumps(LeavesAMark())}),
}


@pytest.mark.parametrize("kind", FOREIGN)
def test_a_foreign_file(refusal, kind):
    assert "It is not a predictor file" in refusal(FOREIGN[kind], "--trust")


@pytest.mark.parametrize("size", [60, len(WHOLE) // 2, len(WHOLE) - 1])
def test_a_truncated_file(refusal, size):
    assert "It is damaged" in refusal(WHOLE[:size])


CHANGED = {
    "newer": (manifest(version=99, pickles=0), "version 99 of the format"),
    "another format": (manifest(format="other"), "damaged"),
    "no objects": ({"objects.json": None}, "damaged"),
    "no predictor": ({"objects.json": "[]"}, "damaged"),
    "no booster": ({"lightgbm/0.txt": None}, "damaged"),
    "huge": ({"more": bytes(11_000_000)}, "would expand"),
    "pickle": (with_pickle(), "can run any code: mine (Mine). If you trust"),
    "unlisted pickle": (objects('{"booster":"lightgbm/0.txt"}', '{"pickled":0}'), "damaged"),
    "pickled array": ({"arrays/float64.npy": pickled_array()}, "damaged"),
    "class": (objects('["gam",', '["marking.Model",'), "unknown class 'marking.Model'"),
    "field": (objects('"sheet":', '"features":"marking:f","sheet":'), "unknown field 'features'"),
    "library": (objects("lightgbm/0.txt", "marking/0.txt"), "damaged"),
}


@pytest.mark.parametrize("kind", CHANGED)
def test_a_changed_file(refusal, kind):
    entries, words = CHANGED[kind]
    assert words in refusal(zipped(ENTRIES | entries))


def test_code_of_another_python_is_refused_even_with_trust(refusal):
    assert "under Python 3.1." in refusal(zipped(ENTRIES | with_pickle("3.1")), "--trust")


def test_other_predictions_under_other_libraries_are_refused(refusal):
    changed = manifest(libraries={"numpy": "1.0", "marking": "1.0"})
    changed |= objects('"regression":false', '"regression":true')
    line = refusal(zipped(ENTRIES | changed))
    assert "predicts its check rows differently. It was written with numpy 1.0 (here" in line


@pytest.mark.filterwarnings("ignore:.*new categories")
def test_no_flipped_bit_changes_a_prediction(tmp_path):
    expected, refused = api.load(FILE).predict_proba(ROWS), 0
    for place in np.linspace(0, len(WHOLE) - 1, 60).astype(int):
        content = bytearray(WHOLE)
        content[place] ^= 4
        (path := tmp_path / "model.stacklab").write_bytes(content)
        try:
            assert (api.load(path).predict_proba(ROWS) == expected).all()
        except InputError:
            refused += 1
    assert refused > 50


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"gone\.stacklab: No such file"):
        api.load(tmp_path / "gone.stacklab")
