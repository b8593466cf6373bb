"""Outside predictions that were made on other folds."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest


@pytest.mark.parametrize(
    ("folds", "differ"), [(lambda i: 7 - i % 3, False), (lambda i: i % 4, True)]
)
def test_other_folds_get_a_warning(stacklab, make_folder, folds, differ):
    make_folder(part=np.arange(150) % 3)
    train, guesses = pd.read_csv("data/train.csv"), np.random.default_rng(1).random(120)
    Path("oof").mkdir()
    table = pd.DataFrame({"id": train.id, "fold": folds(train.id), "p": guesses})
    table.to_csv("oof/mine_oof.csv", index=False)
    flags = ["--target=y", "--models=linear", "--oof=oof", "--fold-column=part"]
    result = stacklab("data/train.csv", "--batch", "--json", *flags).json
    assert any("mine shows other folds" in note for note in result["notes"]) == differ
    assert result["stack"]["optimistic"] == differ
