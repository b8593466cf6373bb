"""The quick part of benchmarks/same_model.py: one case for each model."""

from dataclasses import astuple

import pytest

from benchmarks.same_model import PARAMETERS, draw_case, first_failure
from stacklab.models.catalogue import CATALOGUE, PRESETS
from tests.catalogue import skip_unless_trainable

# A model for which the benchmark lists no parameters is tried with its defaults.
NAMES = list(dict.fromkeys([*PARAMETERS, *CATALOGUE, *PRESETS]))


@pytest.mark.parametrize("name", NAMES)
def test_test_rows_and_predict_get_the_model_that_was_scored(stacklab, name):
    skip_unless_trainable(name)
    case = draw_case(NAMES.index(name), name)
    assert first_failure(case, lambda *arguments: astuple(stacklab(*arguments))) is None, case
