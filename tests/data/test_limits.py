import gzip
import subprocess
import sys

import pandas as pd
import pytest

from stacklab.data.load import load
from stacklab.data.read.limits import LIMITS
from stacklab.errors import InputError
from stacklab.recipe import Recipe


def wide(columns):
    return {**{f"c{n}": [n, 0.5] for n in range(columns - 1)}, "y": [0, 1]}


def test_5000_columns_are_ordinary(loaded):
    assert loaded(wide(5001)).features.iloc[0].tolist() == list(range(5000))


def test_too_many_columns(refusal):
    assert "limit of 20,000 columns" in refusal(wide(20_001))


def test_too_many_classes(refusal):
    labels = [f"c{n}" for n in range(1001)] * 2
    assert "limit of 1,000 classes" in refusal({"x": [1] * len(labels), "y": labels})


def test_a_cell_that_is_too_long_is_refused_unless_it_is_dropped(loaded, refusal):
    train = {"x": [1, 1], "blob": ["a", "b" * 1_000_001], "y": [0, 1]}
    assert "row 2 (line 3), column 'blob' is past the limit" in refusal(train)
    assert list(loaded(train, drop="blob").features) == ["x"]


@pytest.mark.parametrize(
    ("block", "limit"),
    [(b"1\n" * 1_000_000, "50,000,000 rows"), (b"a" * 2_000_000, "8,000,000 bytes in a row")],
    ids=["rows", "one row"],
)
def test_unpacking_stops_at_a_limit(tmp_path, block, limit):
    """The archive ends in damage, which a reader that went on would report instead."""
    (tmp_path / "train.csv.gz").write_bytes(gzip.compress(block) * 60 + b"damage")
    with pytest.raises(InputError, match=f"train.csv.gz is past the limit of {limit}"):
        load(Recipe(data=tmp_path))


@pytest.mark.parametrize("what", ["rows", "cells", "bytes unpacked"])
@pytest.mark.parametrize("name", ["train.csv", "train.csv.gz", "train.zip", "train.parquet"])
def test_each_format_meets_each_limit(tmp_path, monkeypatch, what, name):
    table = pd.DataFrame({"x": range(500), "y": [0, 1] * 250})
    (table.to_parquet if name.endswith("parquet") else table.to_csv)(tmp_path / name, index=False)
    monkeypatch.setitem(LIMITS, what, 499)
    with pytest.raises(InputError, match=f"past the limit of 499 {what}"):
        load(Recipe(data=tmp_path))


def test_loading_does_not_import_scikit_learn(recipe_of):
    code = (
        "import sys; from stacklab.data.load import load; from stacklab.recipe import Recipe;"
        "load(Recipe(data=sys.argv[1], metric='auc')); sys.exit('sklearn' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, recipe_of(wide(3)).data], check=True)
