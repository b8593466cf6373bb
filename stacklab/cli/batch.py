"""`stacklab --batch`, start to end."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from stacklab import files
from stacklab.analysis.results import Comparison
from stacklab.cli.output import print_table
from stacklab.cli.results import print_result
from stacklab.errors import SeveralTargets
from stacklab.lab.runs import Lab, RunFolder
from stacklab.recipe import Recipe
from stacklab.recipe.targets import for_target
from stacklab.run.failures import recording_failure
from stacklab.run.outputs import check_out
from stacklab.run.preflight import early_warnings, input_files, interruptible, preflight
from stacklab.run.progress import show_progress, stderr_printer
from stacklab.score_text import format_score


@interruptible()
def run_batch(requested: Recipe, began: float, config: Path | None = None) -> None:
    preflight(recipe := requested.anchored(Path.cwd()))
    out = recipe.out if requested.out.parts[:1] == ("~",) else requested.out
    from stacklab.run.runner import execute_run

    check_out(out, [*input_files(recipe), *([config] if config else [])], recipe.lab)
    lab = Lab(recipe.lab)
    # Importing the user's code may print, before the run has a log to take that.
    with show_progress() as show, files.output_to(Path(os.devnull)):
        for warning in early_warnings(recipe):
            show(warning)
        result = execute_run(recipe, _new_run(lab, recipe), began, show)
    run = lab.find(result.run)
    if result.submission:
        files.write(out, run.submission.read_bytes())
        result = result.model_copy(update={"submission": str(out)})
    if recipe.json_:
        print(result.model_dump_json())
    else:
        print_result(result, run.log)


@contextmanager
def _new_run(lab: Lab, recipe: Recipe) -> Iterator[RunFolder]:
    with lab.new_run(recipe) as (run, _), files.output_to(run.log), recording_failure(run):
        yield run


@interruptible()
def run_comparison(requested: Recipe) -> None:
    preflight(recipe := requested.anchored(Path.cwd()))
    from stacklab.analysis.compare import compare

    def compared(recipe: Recipe) -> Comparison:
        with stderr_printer() as report, files.output_to(Path(os.devnull)):
            return compare(recipe, report)

    try:
        comparisons = {"": compared(recipe)}
    except SeveralTargets as several:
        names = several.names
        comparisons = {name: compared(for_target(recipe, name, names)) for name in names}
    if recipe.json_:
        shown = comparisons.get("") or {"targets": comparisons}
        print(TypeAdapter(Any).dump_json(shown).decode())
        return
    for target, comparison in comparisons.items():
        rows = [
            [row.name, *(format_score(score) for score in (row.estimate, row.score))]
            for row in comparison.rows
        ]
        title = f"{target or 'method'} ({comparison.metric})"
        outer = f"on {comparison.outer_rows:,} outer rows"
        print_table([title, "its own estimate", outer], rows, (1, 2))
        print()
    print("No method saw the outer rows. They are one split, so small differences are noise.")
