"""The wheel, built here and used from outside the checkout with this environment's libraries."""

import ast
import os
import re
import subprocess
import sys
import tomllib
import zipfile
from importlib import metadata
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
SCRIPT = """
import sys, stacklab
from importlib.metadata import distribution
assert stacklab.__file__.startswith(sys.argv.pop(1))
sys.modules.update(distributed=None, python_calamine=None)  # the extras
sys.exit(distribution("stacklab").entry_points["stacklab"].load()())
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(folder), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    return folder


@pytest.fixture
def installed(site, tmp_path):
    def run(*arguments):
        command = [sys.executable, "-c", SCRIPT, site, *arguments]
        environment = os.environ | {"PYTHONPATH": str(site), "HOME": str(tmp_path)}
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode()

    return run


def test_the_wheel_holds_types_styles_samples_and_the_licence(site):
    for pattern in (
        "py.typed",
        "models/portfolio.json",
        "tui/app.tcss",
        "sample_data/titanic/train.csv",
    ):
        assert (site / "stacklab" / pattern).is_file()
    assert list(site.glob("*.dist-info/licenses/LICENSE"))


def test_the_demo_runs_from_the_wheel(installed, tmp_path):
    installed("--demo", "--batch", "--models", "lgbm", "--folds", "2", "--jobs", "1")
    assert len((tmp_path / "submission.csv").read_text().splitlines()) == 1 + 328


def test_the_version_is_the_projects(installed):
    assert installed("--version").strip() == PROJECT["version"]


def test_shell_completion_knows_the_flags(installed, tmp_path):
    installed("--install-completion", "--shell", "bash", "--output", "completion")
    assert "--fit-timeout" in (tmp_path / "completion").read_text()


def test_the_dependencies_are_what_the_code_imports():
    imported = set()
    for path in (ROOT / "stacklab").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                name = node.module if isinstance(node, ast.ImportFrom) else node.names[0].name
                imported.add(name.partition(".")[0])
    imported -= {*sys.stdlib_module_names, "stacklab", "_typeshed"}
    extras = {"catboost", "distributed", "python_calamine", "tabicl", "tabm", "xgboost"}
    extras |= {"huggingface_hub", "sentence_transformers", "torch", "transformers"}
    providers = metadata.packages_distributions()
    needed = {providers[name][0].lower().replace("_", "-") for name in imported - extras}
    assert needed == {re.match(r"[\w-]+", line)[0] for line in PROJECT["dependencies"]}
