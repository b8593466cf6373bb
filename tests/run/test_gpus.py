"""--gpus, with a driver that is made up and a learner that records its device."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from stacklab.core import fit_resources
from stacklab.models.catalogue import CATALOGUE
from stacklab.models.entry import CatalogueEntry
from stacklab.models.learners.base import Checkpoint
from stacklab.models.learners.estimator import ConstantPredictor

FLAGS = ["data", "--batch", "--json", "--folds", 2]


@pytest.fixture
def recorder(make_folder, monkeypatch):
    def steps(inputs):
        learner.devices.append(fit_resources.current().gpu)
        yield Checkpoint(1, ConstantPredictor(np.array(0.4)))

    learner = SimpleNamespace(
        devices=[], steps=steps, parameters=lambda _: ["device"], supports_gpu=lambda: True
    )
    entry = CatalogueEntry("recorder", "", lambda: learner, "trees", {}, device="device")
    monkeypatch.setitem(CATALOGUE, "recorder", entry)
    monkeypatch.setattr("stacklab.engine.executors.gpus.count", lambda: 2)
    make_folder()
    return learner


def test_only_gpus_sends_a_member_to_a_device_and_its_fits_are_kept_apart(stacklab, recorder):
    stacklab(*FLAGS, "--models", "recorder,linear")
    result = stacklab(*FLAGS, "--models", "recorder,linear", "--gpus", 1).json
    assert recorder.devices == [None, None, 0, 0]
    assert result["fits"] == {"trained": 2, "reused": 2, "failed": 0}
    assert stacklab("predict", "last", "data/test.csv", "--out", "new.csv").status == 0
    assert Path("new.csv").read_bytes() == Path("submission.csv").read_bytes()


def test_a_parameter_that_names_a_device_has_the_last_word(stacklab, recorder):
    Path("r.toml").write_text('model.own = { use = "recorder", params.device = "cpu" }')
    stacklab(*FLAGS, "--config", "r.toml", "--models", "own,recorder", "--gpus", 1)
    assert sorted(recorder.devices, key=str) == [0, 0, None, None]


@pytest.mark.parametrize(
    ("flags", "told"),
    [
        (["--gpus", 3], "more than the 2 that NVIDIA's driver shows"),
        (["--gpus", 1, "--models", "linear"], "no model of the first layer would use one"),
        (["--gpus", 1, "--models", "recorder"], "built without CUDA"),
        (["--gpus", 1, "--cluster", "local"], "--gpus cannot go with --cluster"),
    ],
)
def test_gpus_that_cannot_be_used_are_refused_before_training(stacklab, recorder, flags, told):
    recorder.supports_gpu = lambda: False
    outcome = stacklab(*FLAGS, *flags)
    assert (outcome.status, told in outcome.err) == (2, True)
    assert not Path(".stacklab/runs").exists()


def test_without_a_visible_device_the_real_driver_check_refuses(stacklab_process, make_folder):
    hidden = {"CUDA_VISIBLE_DEVICES": ""}
    outcome = stacklab_process(make_folder(), "--batch", "--gpus", 1, env=hidden)
    assert outcome.status == 2
    assert "more than the 0" in outcome.err
