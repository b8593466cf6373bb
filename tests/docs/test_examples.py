"""Each page's examples run in order, in a folder with the sample data, as a reader would run them.

A shell block must succeed. A console block must also print the lines that it shows, where `...`
stands for any lines and measured numbers may differ. A block that starts with a file's name is
saved. Any other Python block is executed, and any other recipe is run on the Titanic sample.
"""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.docs.manual import PAGES, ROOT, blocks_of, name_of

RUN_ID = re.compile(r"\d{8}-\d{6}-[0-9a-f]{7}")
MEASURED = re.compile(r"[+-]\d+(\.\d+)?(e-\d+)?|\d+\.\d+")
SHORT_BUDGET = "1"
LANGUAGES = ("sh", "console", "python", "toml")


class Reader:
    """Follows one page."""

    def __init__(self, stacklab):
        self.stacklab = stacklab
        self.variables = {}
        self.run_ids = {}  # the real id for each one that the page shows

    def follow(self, block):
        if block.file_name:
            Path(block.file_name).write_text(block.text, "utf-8")
        elif block.language == "python":
            exec(block.text, self.variables)
        elif block.language == "toml":
            self.run_recipe(block.text)
        for command, shown in block.commands:
            self.run_command(command, shown)

    def run_recipe(self, text):
        Path("example.toml").write_text(text, "utf-8")
        models = [] if "[model." in text else ["--models", "linear"]
        self.run_stacklab(["--demo", "--batch", "--config", "example.toml", *models], [])

    def run_command(self, command, shown):
        program, *arguments = shlex.split(command, comments=True)
        if program == "stacklab":
            self.run_stacklab(arguments, shown)
        elif program == "cd":
            os.chdir(*arguments)
        else:
            subprocess.run([program, *arguments], check=True)

    def run_stacklab(self, arguments, shown):
        if "--budget" in arguments:
            arguments[arguments.index("--budget") + 1] = SHORT_BUDGET
        outcome = self.stacklab(*map(self.with_real_id, arguments))
        printed = outcome.err + outcome.out
        shows_an_error = any(line.startswith("stacklab: ") for line in shown)
        assert outcome.status == (2 if shows_an_error else 0), f"{arguments}\n{printed}"
        assert not re.search(r"\b[1-9]\d* failed", outcome.out), printed
        assert not not_printed(shown, printed), printed
        ids = RUN_ID.findall("\n".join(shown)), RUN_ID.findall(outcome.out)
        self.run_ids.update(zip(*ids, strict=False))

    def with_real_id(self, argument):
        named = [real for shown, real in self.run_ids.items() if shown.endswith(argument)]
        return named[0] if named and len(argument) >= 4 else argument


def not_printed(shown, printed):
    """The shown lines that do not occur, in their order, among the printed ones."""

    def outline(line):
        return MEASURED.sub("0.0", RUN_ID.sub("ID", line)).split()

    remaining = map(outline, printed.splitlines())
    return [line for line in shown if line != "..." and outline(line) not in remaining]


def examples_of(page):
    return [block for block in blocks_of(page) if block.language in LANGUAGES and not block.excuse]


@pytest.fixture
def follow(stacklab, tmp_path):
    def follow(page):
        shutil.copytree(ROOT / "sample_data", tmp_path / "sample_data")
        reader = Reader(stacklab)
        for block in examples_of(page):
            reader.follow(block)
        return reader

    return follow


TUTORIAL = ROOT / "docs" / "tutorial.md"
SLOW_PAGES = ("explaining.md", "targets.md")


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=[pytest.mark.slow] if page.name in SLOW_PAGES else [])
        for page in PAGES
        if examples_of(page) and page != TUTORIAL
    ],
    ids=name_of,
)
def test_the_examples_run(follow, page):
    follow(page)


@pytest.mark.slow
def test_the_tutorial_reaches_the_test_scores_that_it_states(follow):
    found = follow(TUTORIAL).variables
    stated = dict(re.findall(r"^(first|second) (0\.\d+)$", TUTORIAL.read_text("utf-8"), re.M))
    truth = found["truth"]
    for name in ("first", "second"):
        score = found["roc_auc_score"](truth, found[name][truth.index])
        assert score == pytest.approx(float(stated[name]), abs=0.01)
    assert found["gain"](truth.index) > 0


def test_other_words_or_counts_in_the_output_are_noticed_and_other_scores_are_not():
    shown = ["...", "lgbm  0.81", "+0.02 clear gain", "5 fits trained"]
    assert not_printed(shown, "note\nlgbm 0.7934\n+0.031 clear gain\n5 fits trained") == []
    assert not_printed(shown, "lgbm 0.81\n+0.02 clear gain\n6 fits trained") == ["5 fits trained"]
    assert "+0.02 clear gain" in not_printed(shown, "lgbm 0.81\n+0.02 no clear gain")
