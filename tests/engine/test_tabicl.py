"""tabicl's real code, on tiny untrained weights. So nothing here speaks of its accuracy."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

torch = pytest.importorskip("torch")
tabicl = pytest.importorskip("tabicl")

TINY = {"embed_dim": 16, "col_num_inds": 4, "row_num_cls": 2}
TINY |= {f"{stage}_num_blocks": 1 for stage in ("col", "row", "icl")}
TINY |= {f"{stage}_nhead": 2 for stage in ("col", "row", "icl")}
RECIPE = 'model.icl = { use = "tabicl", params = { checkpoint = "%s", n_estimators = 2 } }'


def write_weights(seed=0):
    """A folder with both files, named as on the hub."""
    from tabicl._model.tabicl import TabICL

    torch.manual_seed(seed)
    Path("weights").mkdir(exist_ok=True)
    for estimator, classes in [(tabicl.TabICLClassifier(), 10), (tabicl.TabICLRegressor(), 0)]:
        config = TINY | {"max_classes": classes}
        state = TabICL(**config).state_dict()
        # Its attention starts at zero, and would give every row the same prediction.
        state = {k: v + 0.3 * torch.randn_like(v) if "weight" in k else v for k, v in state.items()}
        file = Path("weights", estimator.checkpoint_version)
        torch.save({"config": config, "state_dict": state}, file)
    return file


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_predict_repeats_the_submission_row_by_row(run, stacklab, make_folder, task):
    write_weights()
    folder = make_folder(task)
    metric = "rmse" if task == "regression" else "logloss"
    submission = run(folder, f"--folds 2 --metric {metric}", RECIPE % "weights").submission
    assert submission.iloc[:, -1].std() > 1e-4
    pd.read_csv(folder / "test.csv")[3:4].to_csv("one.csv", index=False)
    assert stacklab("predict", "last", "one.csv").status == 0
    alone = pd.read_csv("predictions.csv", index_col=0)
    np.testing.assert_allclose(alone, submission[3:4], rtol=1e-3)


def test_other_weights_under_the_same_name_are_not_taken_for_the_first(run, stacklab, make_folder):
    folder, recipe = make_folder("regression"), RECIPE % write_weights()
    first = run(folder, "--folds 2", recipe)
    assert run(folder, "--folds 2", recipe).result["fits"]["trained"] == 0
    write_weights(seed=1)
    refused = stacklab("predict", "last", folder / "test.csv")
    assert refused.status and "are gone or have changed" in refused.err
    second = run(folder, "--folds 2", recipe)
    assert second.result["fits"]["trained"] == 2
    assert not np.allclose(first.submission, second.submission)


def test_weights_that_are_not_there_are_refused_before_training(stacklab, make_folder):
    Path("recipe.toml").write_text(RECIPE % "nowhere")
    outcome = stacklab(make_folder(), "--batch", "--config", "recipe.toml")
    assert outcome.status == 2 and "checkpoint nowhere does not exist" in outcome.err


def test_a_failed_download_names_the_way_round_it(stacklab, make_folder, monkeypatch):
    from huggingface_hub.errors import LocalEntryNotFoundError

    def offline(**_):
        raise LocalEntryNotFoundError("no connection")

    monkeypatch.setattr("tabicl._sklearn.classifier.hf_hub_download", offline)
    outcome = stacklab(make_folder(), "--batch", "--models", "tabicl")
    assert outcome.status == 1 and "parameter `checkpoint`" in outcome.err


def test_a_checkpoint_that_holds_no_weights_is_named(stacklab, make_folder):
    Path("recipe.toml").write_text(RECIPE % "recipe.toml")
    outcome = stacklab(make_folder(), "--batch", "--config", "recipe.toml")
    assert outcome.status == 1 and "recipe.toml is not a file of PyTorch weights" in outcome.err
