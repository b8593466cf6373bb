"""The example in CONTRIBUTING.md, saved into a copy of the package as it says."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def python(tmp_path):
    """Run Python with the copy, and give its output."""
    shutil.copytree(ROOT / "stacklab", tmp_path / "stacklab")
    guide = (ROOT / "CONTRIBUTING.md").read_text(encoding="utf-8")
    folder, name, code = re.search(
        r"one file in `(.+?)`.*?as `(.+?)`:\s+```python\n(.*?)```", guide, re.DOTALL
    ).groups()
    (tmp_path / folder / name).write_text(code, encoding="utf-8")

    def run(*arguments):
        command, env = [sys.executable, *arguments], os.environ | {"PYTHONPATH": str(tmp_path)}
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.mark.slow
def test_one_file_adds_a_model_that_is_listed_tuned_and_predicts(python, make_folder, tmp_path):
    assert "hist-gbm" in python("-m", "stacklab", "models")
    flags = "--batch --json --models hist-gbm --tune 2 --folds 2 --jobs 1 --metric auc"
    result = json.loads(python("-m", "stacklab", make_folder(rows=300), *flags.split()))
    [model] = result["models"]
    assert model["name"] == "hist-gbm" and model["score"] > 0.75
    assert len((tmp_path / "submission.csv").read_text().splitlines()) == 31


def test_the_catalogue_loads_without_numpy(python):
    code = "import sys, stacklab.models.catalogue as c; print(*c.CATALOGUE, *sys.modules)"
    loaded = set(python("-c", code).split())
    assert "hist-gbm" in loaded
    assert not loaded & {"numpy", "pandas", "sklearn", "lightgbm"}


@pytest.mark.parametrize("taken", ["adaboost", "lgbm-extra"])
def test_a_name_that_is_taken_is_refused(python, tmp_path, taken):
    added = tmp_path / "stacklab" / "models" / "catalogue" / "hist_gbm.py"
    added.write_text(added.read_text().replace('name="hist-gbm"', f'name="{taken}"'))
    with pytest.raises(AssertionError, match=f"Two models of the catalogue are named '{taken}'"):
        python("-c", "import stacklab.models.catalogue")
