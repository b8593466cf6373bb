"""scikit-learn reads its pickles only in the release that wrote them, or by luck."""

from pathlib import Path

import pytest
import sklearn

WROTE_THE_PICKLES = "1.9.1"


@pytest.fixture
def same_sklearn():
    return sklearn.__version__ == WROTE_THE_PICKLES


@pytest.fixture
def predicts(stacklab, same_sklearn):
    """Whether a stored run predicted. The one other end is a refusal that names scikit-learn."""

    def predict(run):
        outcome = stacklab("predict", run, "data/test.csv", "--lab", "lab")
        if outcome.status == 0:
            return True
        assert not same_sklearn and outcome.status == 2, outcome.err
        assert f"scikit-learn {WROTE_THE_PICKLES} (now {sklearn.__version__})" in outcome.err
        assert "train afresh" in outcome.err
        assert "stacklab." not in outcome.err  # as it would be, had a class of ours gone missing
        assert not Path("predictions.csv").exists()
        return False

    return predict
