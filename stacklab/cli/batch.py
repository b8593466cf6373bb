"""`stacklab --batch`, start to end."""

import os
from pathlib import Path

from pydantic import TypeAdapter

from stacklab import files
from stacklab.cli import output
from stacklab.cli.progress import show_progress, stderr_printer
from stacklab.lab.runs import Lab
from stacklab.recipe import Recipe
from stacklab.run.outputs import check_out
from stacklab.run.preflight import input_files, interruptible, preflight


@interruptible()
def run_batch(asked: Recipe, began: float, config: Path | None = None) -> None:
    preflight(recipe := asked.anchored(Path.cwd()))
    lab, out = Lab(recipe.lab), recipe.out if asked.out.parts[:1] == ("~",) else asked.out
    from stacklab.run.hosting import execute
    from stacklab.run.prepare import PreparedRun

    check_out(out, [*input_files(recipe), *([config] if config else [])], recipe.lab)
    with files.output_to(Path(os.devnull)):  # importing the user's code may print
        setup = PreparedRun.of(recipe).checked()
    with lab.new_run(recipe) as (run, _), show_progress() as show, files.output_to(run.log):
        result = execute(run, setup, began, show)
    if result.submission:
        files.write(out, run.submission.read_bytes())
        result = result.model_copy(update={"submission": str(out)})
    if recipe.json_:
        print(result.model_dump_json())
    else:
        output.print_result(result, run.log)


@interruptible()
def run_comparison(asked: Recipe) -> None:
    preflight(recipe := asked.anchored(Path.cwd()))
    from stacklab.analysis.compare import compare

    with stderr_printer() as tell, files.output_to(Path(os.devnull)):
        found = compare(recipe, tell)
    if recipe.json_:
        print(TypeAdapter(type(found)).dump_json(found).decode())
        return
    rows = [
        [row.name, *(output.format_number(score, "#.6g") for score in (row.estimate, row.score))]
        for row in found.rows
    ]
    outer = f"on {found.outer_rows:,} outer rows"
    output.print_table([f"method ({found.metric})", "its own estimate", outer], rows, (1, 2))
    print("\nThat is one split, so small differences are noise.")
