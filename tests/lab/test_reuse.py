"""Which changes of code and libraries make the lab train again."""

import importlib
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from stacklab.engine import cache_keys
from stacklab.engine.fit import FitResult
from stacklab.lab.runs import Lab
from stacklab.lab.store import Store
from stacklab.models.catalogue import CATALOGUE
from stacklab.user_code.modules import is_unchanged
from tests.lab.test_store import counts

FEATURES = """
from sklearn.preprocessing import FunctionTransformer
from {module} import POWER

def added(frame):
    return frame.assign(c=frame.a**POWER)

def make():
    return FunctionTransformer(added)
"""


@pytest.mark.parametrize(
    ("library", "trained"), [("optuna", 3), ("lightgbm", 6), ("xgboost", 0), ("numpy", 12)]
)
def test_a_library_retrains_only_the_models_that_use_it(batch, monkeypatch, library, trained):
    Path("recipe.toml").write_text(
        '[model.tuned]\nuse = "linear"\ntune = 2\n'
        '[model.crossed]\nuse = "tree"\nauto-features = "crosses"'  # LightGBM finds those
    )
    asked = "--config recipe.toml", "linear,tuned,crossed,lgbm"
    batch(*asked)
    installed = cache_keys.installed
    monkeypatch.setattr(
        cache_keys, "installed", lambda name: "99" if name == library else installed(name)
    )
    assert counts(batch(*asked)) == (trained, 12 - trained)


def test_a_learners_version_retrains_its_models_and_that_of_training_all(batch, monkeypatch):
    batch(models="linear,tree")
    monkeypatch.setitem(CATALOGUE, "tree", replace(CATALOGUE["tree"], version=99))
    assert counts(batch(models="linear,tree")) == (3, 3)
    monkeypatch.setattr(cache_keys, "TRAINING_VERSION", 99)
    assert counts(batch(models="linear,tree")) == (6, 0)


@pytest.fixture
def install(tmp_path, stacklab):
    """Lay out the distribution house-tools as pip does. Its modules are `tools` and `constants`."""
    (site := tmp_path / "site-packages").mkdir()
    sys.path.append(str(site))

    def install(version, power):
        (site / "tools").mkdir(exist_ok=True)
        (site / "tools/__init__.py").write_text(FEATURES.format(module="constants"))
        (site / "constants.py").write_text(f"POWER = {power}\n")
        info = next(site.glob("*.dist-info"), site / "new.dist-info")
        info.mkdir(exist_ok=True)
        info = info.rename(site / f"house_tools-{version}.dist-info")
        (info / "METADATA").write_text(f"Name: house-tools\nVersion: {version}\n")
        (info / "RECORD").write_text("tools/__init__.py,,\nconstants.py,,\n")
        shutil.rmtree(site / "__pycache__", ignore_errors=True)
        for module in ("tools", "constants", "mine"):
            sys.modules.pop(module, None)
        importlib.invalidate_caches()

    return install


@pytest.mark.slow
@pytest.mark.parametrize("module", ["tools", "mine"])
def test_another_release_or_build_of_a_users_package_reuses_nothing(batch, install, module):
    Path("mine.py").write_text(FEATURES.format(module="constants"))
    Path("recipe.toml").write_text(f'[model.own]\nuse = "linear"\nfeatures = "{module}:make"')
    trained = []
    for version, power in [("1.0", 2), ("1.0", 2), ("2.0", 2), ("2.0", 10)]:
        install(version, power)
        trained.append(counts(batch("--config recipe.toml", "own"))[0])
    assert trained == [3, 0, 3, 3]


def test_the_stamp_that_0_1_gave_a_package_still_counts_as_its_own(install):
    install("1.0", 2)
    assert is_unchanged("tools:make", "tools ")


def test_a_fit_without_a_model_is_reused_and_needs_no_file_for_it(tmp_path):
    store, key = Store(Lab(tmp_path)), "0" * 32
    store.save(key, FitResult(np.arange(3.0), None, 1.0), b"")
    assert store.has(key) and store.load(key).validation.tolist() == [0, 1, 2]
    assert not (tmp_path / "models").exists()


def test_a_random_model_that_is_trained_again_changes_no_finished_run(batch, stacklab):
    Path("mine.py").write_text(
        "import random\nfrom sklearn.linear_model import LogisticRegression\n"
        "class Mine(LogisticRegression):\n"
        "    def fit(self, X, y):\n"
        "        self.class_weight = {1: random.SystemRandom().uniform(1, 2)}\n"
        "        return super().fit(X, y)\n"
    )
    first = batch("--metric auc --out first.csv", "mine:Mine")["run"]
    stacklab("clean", "--models", "--yes")
    batch("--metric auc", "mine:Mine")
    assert stacklab("predict", "last", "data/test.csv").status == 0
    assert Path("predictions.csv").read_bytes() == Path("submission.csv").read_bytes()
    stacklab("export", first, "--model", "mine:Mine", "--out", "again.csv")
    assert Path("again.csv").read_bytes() == Path("first.csv").read_bytes()
