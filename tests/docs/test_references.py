"""What the manual names exists, and what a user can set or read is in the manual."""

import re
import shlex

import pytest

from stacklab.cli import COMMANDS
from stacklab.cli.commands import app
from stacklab.events import FitCounts, ModelResult, Result, StackResult
from stacklab.predictor.evaluation import Evaluation
from stacklab.recipe import Model, Recipe
from tests.docs.manual import PAGES, ROOT, blocks_of, name_of, prose_of

DOCS = ROOT / "docs"
FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]*")
OTHER_PROGRAMS_FLAGS = {"--nthreads", "--memory-limit"}  # Dask's
each_page = pytest.mark.parametrize("page", PAGES, ids=name_of)


def stacklab_flags():
    commands = [app, *(app[name] for name in COMMANDS)]
    arguments = [one for command in commands for one in command.assemble_argument_collection()]
    own = {name for argument in arguments for name in argument.parameter.name}
    return own | {name for name in app if name.startswith("--")}


def script_flags(text):
    """Those of the benchmark scripts that a text names."""
    scripts = re.findall(r"benchmarks/\w+\.py", text)
    sources = "".join((ROOT / script).read_text("utf-8") for script in scripts)
    return set(re.findall(r'add_argument\(\s*"(--[a-z-]+)"', sources))


def keys_of(section):
    return {field.alias or name for name, field in section.model_fields.items()}


def first_column(text):
    """The names in backticks in the first column of every table."""
    cells = re.findall(r"^\| ([^|]*) \|", text, re.MULTILINE)
    return set(re.findall(r"`([^`]+)`", " ".join(cells)))


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)$", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_every_flag_exists(page):
    prose = prose_of(page)
    known = stacklab_flags() | script_flags(prose) | OTHER_PROGRAMS_FLAGS
    assert set(FLAG.findall(prose)) - known == set()


@each_page
def test_commands_that_cannot_run_here_are_spelled_right(page):
    makefile = (ROOT / "Makefile").read_text("utf-8")
    commands = [line for block in blocks_of(page) if block.excuse for line, _ in block.commands]
    for command in commands:
        program, *arguments = shlex.split(command, comments=True)
        if program == "stacklab":
            app.parse_args(arguments, print_error=False, exit_on_error=False)
        elif program == "python":
            assert set(FLAG.findall(command)) <= script_flags(command)
        elif program == "make":
            assert f"\n{arguments[0]}:" in makefile


@pytest.mark.parametrize(
    "page", [*PAGES, ROOT / "CONTRIBUTING.md", ROOT / "sample_data" / "README.md"], ids=name_of
)
def test_every_relative_link_leads_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose_of(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target), link


@each_page
def test_every_test_and_benchmark_that_it_names_exists(page):
    named = re.findall(r"\b(?:tests|benchmarks)/[\w/]+\.py", prose_of(page))
    assert [path for path in named if not (ROOT / path).exists()] == []


def test_the_code_that_the_architecture_names_exists():
    prose, package = prose_of(DOCS / "architecture.md"), ROOT / "stacklab"
    paths = re.findall(r"`(?!tests/|stacklab/)([\w/]+(?:\.py|/))`", prose)
    assert [path for path in paths if not (package / path).exists()] == []
    for name, path in re.findall(r"`(\w+)` in\s`([\w/]+\.py)`", prose):
        assert re.search(rf"(def|class) {name}\b", (package / path).read_text("utf-8")), name


def test_the_readme_links_every_page():
    linked = set(re.findall(r"\((docs/[\w-]+\.md)", prose_of(ROOT / "README.md")))
    assert linked == {name_of(page) for page in DOCS.glob("*.md")}


def test_every_flag_is_documented():
    as_recipe_keys = {f"--{key}" for key in keys_of(Recipe)}
    documented = set(FLAG.findall(prose_of(DOCS / "cli.md"))) | as_recipe_keys
    assert {flag for flag in stacklab_flags() if flag.startswith("--")} - documented == set()


def test_the_recipe_keys_in_the_manual_are_those_that_exist():
    of_the_run, of_a_model = prose_of(DOCS / "recipes.md").split("\n## Models\n")
    assert first_column(of_the_run) == keys_of(Recipe)
    assert first_column(of_a_model) == keys_of(Model)


def test_the_json_keys_in_the_manual_are_those_that_exist():
    _, section = prose_of(DOCS / "cli.md").split("\n## JSON\n")
    section, of_evaluate = section.split("\n## JSON of evaluate\n")
    assert first_column(of_evaluate) == keys_of(Evaluation)
    assert first_column(section) == keys_of(Result) | keys_of(ModelResult) | keys_of(StackResult)
    assert all(f"`{key}`" in section for key in keys_of(FitCounts))
