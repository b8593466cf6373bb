"""The quick part of benchmarks/same_model.py: one case for each model."""

from dataclasses import astuple

import pytest

from benchmarks.same_model import PARAMETERS, drawn, fault
from stacklab.models.catalogue import CATALOGUE, PRESETS


def test_the_sweep_covers_the_catalogue():
    assert set(PARAMETERS) == {*CATALOGUE, *PRESETS}


@pytest.mark.parametrize("seed", range(len(PARAMETERS)), ids=list(PARAMETERS))
def test_test_rows_and_predict_get_the_model_that_was_scored(stacklab, seed):
    if (case := drawn(seed)) is None:
        pytest.skip("the model is not installed")
    assert fault(case, lambda *arguments: astuple(stacklab(*arguments))) is None, case
