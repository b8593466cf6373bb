"""The commands. Each imports what it needs, so that `--help` and the app start at once.

Pydantic waits until the flags are parsed: once it is imported, cyclopts checks each flag with it.
"""

import os
import sys
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated

from cyclopts import App, CycloptsError, Parameter, UnusedCliTokensError

from stacklab.cli import BEGAN, COMMANDS, at_terminal
from stacklab.cli.flags import LAB, Flags, LabFolder
from stacklab.errors import InputError, printable, unknown

Data = Annotated[Path | None, Parameter(help="A competition folder, its zip, or a training file.")]
RunName = Annotated[str, Parameter(help='A run\'s id, a part of it, or "last".')]
_NO_FLAGS = Flags()


def _version() -> str:
    from importlib.metadata import version

    return version("stacklab")


app = App(
    name="stacklab",
    help="Stacked ensembles on tabular data. Without --batch, it opens the app.",
    version=_version,
    help_format="plaintext",
    default_parameter=Parameter(negative=(), show_default=False),
)
app.register_install_completion_command()


@app.default
def start(
    data: Data = None,
    /,
    *,
    batch: Annotated[bool, Parameter(help="Run without the app.")] = False,
    flags: Flags = _NO_FLAGS,
) -> int:
    recipe = flags.recipe(data)
    if batch:
        from stacklab.cli.batch import run_batch

        run_batch(recipe, BEGAN, flags.config)
        return 0
    if flags.json or not at_terminal():
        cause = "--json is for a run without the app" if flags.json else "The app needs a terminal"
        raise InputError(f"{cause}. Pass --batch to run headless.")
    from stacklab.cli.open_app import open_recipe

    return open_recipe(recipe)


@app.command
def compare(
    data: Data = None,
    /,
    *,
    batch: Annotated[bool, Parameter(show=False)] = False,
    flags: Flags = _NO_FLAGS,
) -> None:
    """Score every way of stacking on the same untouched rows."""
    from stacklab.cli.batch import run_comparison

    run_comparison(flags.recipe(data))


@app.command
def predict(
    run: RunName,
    file: Annotated[Path, Parameter(help="The rows to predict.")],
    /,
    *,
    out: Annotated[Path, Parameter(help="The file to write.")] = Path("predictions.csv"),
    lab: LabFolder = LAB,
) -> None:
    """Score new rows with a finished run."""
    from stacklab.cli.output import print_line
    from stacklab.engine.executors.pool import one_thread_each
    from stacklab.lab.runs import Lab

    found = Lab(lab).find(run)
    one_thread_each()
    from stacklab.analysis.predict import predict

    rows, notes = predict(found, file, out)
    for note in notes:
        print(f"note: {printable(note)}", file=sys.stderr)
    print_line(f"Wrote {out}: {rows:,} rows.")


@app.command
def export(
    run: RunName = "last",
    /,
    *,
    model: Annotated[str | None, Parameter(help="One model, such as lgbm or lgbm@2.")] = None,
    layer: Annotated[int | None, Parameter(help="One layer, by its number.")] = None,
    out: Annotated[Path | None, Parameter(help="Write the submission to this file.")] = None,
    oof: Annotated[Path | None, Parameter(help="Write OOF and test predictions here.")] = None,
    recipe: Annotated[Path | None, Parameter(help="Write the recipe that repeats it.")] = None,
    lab: LabFolder = LAB,
) -> None:
    """Write a run's submission, its predictions or its recipe."""
    from stacklab.cli.output import print_line
    from stacklab.engine.executors.pool import one_thread_each
    from stacklab.lab.runs import Lab
    from stacklab.run.outputs import check_recipe_out

    if model and layer is not None:
        raise InputError("Pass either --model or --layer, not both.")
    found, what = Lab(lab).find(run), model or ("stack" if layer is None else f"layer:{layer}")
    one_thread_each()
    from stacklab.analysis import export

    if recipe:  # refused before anything else is written
        check_recipe_out(recipe, found.lab.folder)
    print(printable(f"From the run {found.id}, on {found.recipe().data_name}."), file=sys.stderr)
    if out or not (oof or recipe):
        export.export_submission(found, out := out or Path("submission.csv"), what)
        print_line(f"Wrote {out}.")
    for path in export.export_predictions(found, oof, what) if oof else ():
        print_line(f"Wrote {path}.")
    if recipe:
        export.export_recipe(found, recipe)
        print_line(f"Wrote {recipe}.")


@app.command
def models() -> None:
    """List the models and the combiners."""
    from stacklab.cli.output import print_table
    from stacklab.models.catalogue import CATALOGUE, PRESETS, describe
    from stacklab.recipe.names import COMBINERS

    missing = {
        n: f" (pip install 'stacklab[{n}]')" for n, e in CATALOGUE.items() if not e.installed()
    }
    print_table(
        ["model", "what it is"],
        [[n, describe(n) + missing.get(n, "")] for n in (*CATALOGUE, *PRESETS)],
    )
    print()
    print_table(["combiner", "what it does"], [*COMBINERS.items(), ("any model", "such as linear")])


app.command(
    "stacklab.cli.lab_commands:runs",
    help="List the runs, show or compare them, or keep a note and a leaderboard score.",
)
app.command(
    "stacklab.cli.lab_commands:clean",
    help="Show the lab's disk use, and remove what no kept run needs.",
)


def dispatch(arguments: Sequence[str]) -> int:
    word = arguments[0] if arguments else ""
    if word == "help" and not os.path.lexists(word):
        arguments = [*arguments[1:], "--help"]
    if word in ("run", "train", "fit") and not os.path.lexists(word):
        raise InputError(f"There is no command {word!r}. A run starts with: stacklab DATA --batch")
    mistyped = word.isalpha() and word not in COMMANDS and not os.path.lexists(word)
    if mistyped and get_close_matches(word.lower(), COMMANDS, cutoff=0.7):  # else it is DATA
        raise unknown("command", word, COMMANDS)
    try:
        command, bound, _ = app.parse_args(arguments, print_error=False, exit_on_error=False)
    except UnusedCliTokensError as error:
        extra = " ".join(error.unused_tokens or ())
        hint = "Lists take commas, as in --models a,b."
        if os.path.lexists(extra):
            hint = "Name one folder or training file, and any others with --test or --sample."
        raise InputError(f"Unexpected {extra!r}. {hint}") from None
    except CycloptsError as error:
        raise InputError(" ".join(str(error).split())) from None
    return int(command(*bound.args, **bound.kwargs) or 0)
