"""Predictor files of every version predict what their runs did, under any supported libraries."""

import json
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest

import stacklab
from stacklab.predictor.file.classes import CLASSES, stored_fields
from stacklab.predictor.file.manifest import FORMAT_VERSION
from tests.compat.keep_predictors import EXAMPLES, predictions


@pytest.mark.filterwarnings("ignore:.*new categories")
@pytest.mark.parametrize(
    "file", sorted(EXAMPLES.glob("*/*.stacklab")), ids=lambda f: f"{f.parent.name}/{f.stem}"
)
def test_a_stored_file_predicts_what_its_run_did(file):
    if file.stem.endswith("optional"):
        pytest.importorskip("xgboost")
        pytest.importorskip("catboost")
    predictor, rows = stacklab.load(file), file.with_name("rows.csv")
    then = pd.read_csv(file.with_suffix(".csv"))
    span = np.ptp(then.select_dtypes("number").to_numpy())
    for given in (rows, pd.read_csv(rows)):
        now = predictions(predictor, given)
        pd.testing.assert_frame_equal(now, then, check_dtype=False, rtol=0, atol=1e-6 * span)


def test_the_classes_have_the_fields_of_their_version():
    stored = {}
    for file in EXAMPLES.glob(f"{FORMAT_VERSION}/*.stacklab"):
        with ZipFile(file) as archive:
            stored |= {
                name: set(fields) for name, fields in json.loads(archive.read("objects.json"))
            }
    now = {name: set(stored_fields(kind)) for name, kind in CLASSES.items()}
    assert now == stored, "See 'Versions' in docs/predictor-file.md."
