"""`stacklab --batch`, start to end."""

import os
from pathlib import Path

from pydantic import TypeAdapter

from stacklab import files
from stacklab.batch import printing
from stacklab.batch.progress import following
from stacklab.events import Noted
from stacklab.lab.runs import Lab
from stacklab.recipe import Recipe
from stacklab.run.starting import get_ready, input_files


def run_batch(asked: Recipe, began: float, config: Path | None = None) -> None:
    recipe, lab = asked.anchored(Path.cwd()), Lab(asked.lab)
    get_ready(recipe)
    from stacklab.run.hosting import execute
    from stacklab.run.setup import Setup
    from stacklab.run.submitting import check_out

    check_out(asked.out, [*input_files(recipe), *([config] if config else [])], recipe.lab)
    with files.output_to(Path(os.devnull)):  # importing the user's code may print
        setup = Setup.of(recipe).checked()
    with lab.new_run(recipe) as (run, _), following() as show, files.output_to(run.log):
        result = execute(run, setup, began, show)
    if result.submission:
        files.write(asked.out, run.submission.read_bytes())
        result = result.model_copy(update={"submission": str(asked.out)})
    if recipe.json_:
        print(result.model_dump_json())
    else:
        printing.result(result, run.log)


def run_comparison(asked: Recipe) -> None:
    get_ready(recipe := asked.anchored(Path.cwd()))
    from stacklab.study.compare import compare

    with following() as show, files.output_to(Path(os.devnull)):
        found = compare(recipe, lambda text: show(Noted(text=text)))
    if recipe.json_:
        print(TypeAdapter(type(found)).dump_json(found).decode())
        return
    rows = [[row.name, f"{row.estimate:#.4g}", f"{row.score:#.4g}"] for row in found.rows]
    outer = f"on {found.outer_rows:,} outer rows"
    printing.table([f"method ({found.metric})", "its own estimate", outer], rows, (1, 2))
