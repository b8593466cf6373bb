import gzip
import subprocess
import sys
import zipfile

import pandas as pd
import pytest

from stacklab.data.load import load
from stacklab.data.read import compression
from stacklab.data.read.limits import LIMITS
from stacklab.data.sources import Source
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


@pytest.mark.parametrize("name", ["train.csv", "train.csv.gz", "train.zip"])
def test_a_long_file_is_refused_before_it_is_read_up_to_the_limit(tmp_path, monkeypatch, name):
    text = b"x,y\n" + b"".join(b"%d,1\n" % (row * 7919 % 10**6) for row in range(900_000))
    if name.endswith("zip"):
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr("train.csv.gz", gzip.compress(text, 1))
    else:
        (tmp_path / name).write_bytes(gzip.compress(text, 1) if name.endswith("gz") else text)
    monkeypatch.setattr(compression, "_JUDGED_BYTES", 1_000_000)
    monkeypatch.setitem(LIMITS, "rows", 700_000)
    read, blocks = [], compression._blocks
    monkeypatch.setattr(
        compression, "_blocks", lambda *a: (read.append(b) or b for b in blocks(*a))
    )
    with pytest.raises(InputError, match="past the limit of 700,000 rows"):
        load(Recipe(data=tmp_path))
    assert not read
    monkeypatch.setitem(LIMITS, "rows", 1_000_000)
    assert (
        compression.scan_file(
            compression.decompress(source := Source(tmp_path / name), tmp_path), source
        )[0]
        == 900_001
    )
