"""The commands. Each imports what it needs, so that `--help` and the app start at once.

Pydantic waits until the flags are parsed: once it is imported, cyclopts checks each flag with it.
"""

import os
import sys
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import App, CycloptsError, Parameter, UnusedCliTokensError

from stacklab.cli.flags import LAB, AnswersFlag, Flags, LabFolder
from stacklab.cli.output import print_line, print_notes, print_table
from stacklab.cli.startup import (
    BEGAN,
    COMMANDS,
    EXPLAIN_COMMANDS,
    LAB_COMMANDS,
    PREDICT_COMMANDS,
    at_terminal,
)
from stacklab.errors import InputError, printable, unknown

if TYPE_CHECKING:
    from stacklab.lab.runs import RunFolder

Data = Annotated[Path | None, Parameter(help="A competition folder, its zip, or a training file.")]
RunName = Annotated[str, Parameter(help='A run\'s id, a part of it, or "last"; also RUN:TARGET.')]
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
_MODULES = dict.fromkeys(LAB_COMMANDS, "lab_commands")
_MODULES |= dict.fromkeys(PREDICT_COMMANDS, "predict_commands")
_MODULES |= dict.fromkeys(EXPLAIN_COMMANDS, "explain_commands")
for name, summary in COMMANDS.items():
    app.command(f"stacklab.cli.{_MODULES.get(name, 'commands')}:{name}", help=summary)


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

    return open_recipe(recipe, restore=flags.config is None)


def compare(
    data: Data = None,
    /,
    *,
    batch: Annotated[bool, Parameter(show=False)] = False,
    flags: Flags = _NO_FLAGS,
) -> None:
    from stacklab.cli.batch import run_comparison

    run_comparison(flags.recipe(data))


def export(
    run: RunName = "last",
    /,
    *,
    model: Annotated[str | None, Parameter(help="One model, such as lgbm or lgbm@2.")] = None,
    layer: Annotated[int | None, Parameter(help="One layer, by its number.")] = None,
    out: Annotated[Path | None, Parameter(help="Write the submission to this file.")] = None,
    answers: AnswersFlag = None,
    oof: Annotated[Path | None, Parameter(help="A folder for OOF and test predictions.")] = None,
    recipe: Annotated[Path | None, Parameter(help="Write a recipe that repeats the run.")] = None,
    predictor: Annotated[Path | None, Parameter(help="Write the stack as one file.")] = None,
    max_models: Annotated[int | None, Parameter(help="Keep at most so many in that file.")] = None,
    lab: LabFolder = LAB,
) -> None:
    from stacklab.engine.executors.pool import one_thread_each
    from stacklab.lab.runs import Lab
    from stacklab.lab.targets import find_run
    from stacklab.run.outputs import check_recipe_out

    if model and layer is not None:
        raise InputError("Pass either --model or --layer, not both.")
    if predictor and (model or layer is not None):
        raise InputError("--predictor holds the whole stack, so it takes no --model or --layer.")
    if max_models is not None and not predictor:
        raise InputError("--max-models shrinks a predictor file, so it needs --predictor FILE.")
    found = find_run(Lab(lab), run)
    what = model or ("stack" if layer is None else f"layer:{layer}")
    one_thread_each()
    from stacklab.analysis import export

    if recipe:  # refused before anything else is written
        check_recipe_out(recipe, found.lab.folder)
    print(printable(f"From the run {found.id}, on {found.recipe().data_name}."), file=sys.stderr)
    if predictor:
        _export_predictor(found, predictor, max_models)
    if out or answers or not (oof or recipe or predictor):
        export.export_submission(found, out := out or Path("submission.csv"), what, answers=answers)
        print_line(f"Wrote {out}.")
    for path in export.export_predictions(found, oof, what) if oof else ():
        print_line(f"Wrote {path}.")
    if recipe:
        export.export_recipe(found, recipe)
        print_line(f"Wrote {recipe}.")


def _export_predictor(run: "RunFolder", out: Path, max_models: int | None) -> None:
    from rich.filesize import decimal

    from stacklab.analysis.export import export_predictor

    report = export_predictor(run, out, notes := list[str](), max_models)
    print_notes(notes)
    for line in (*report, f"Wrote {out}: {decimal(out.stat().st_size)}."):
        print_line(line)


def models() -> None:
    from stacklab.models.catalogue import CATALOGUE, PRESETS, describe, entry_of
    from stacklab.recipe.names import COMBINERS

    summaries = {name: describe(name) for name in (*CATALOGUE, *PRESETS)}
    for name in summaries:
        if not (entry := entry_of(name)).installed():
            summaries[name] += f" ({entry.install_command})"
    print_table(["model", "what it is"], summaries.items())
    print()
    print_table(["combiner", "what it does"], [*COMBINERS.items(), ("any model", "such as linear")])


def dispatch(arguments: Sequence[str]) -> int:
    word = arguments[0] if arguments else ""
    if word.isalpha() and word not in COMMANDS and not os.path.lexists(word):
        if word == "help":
            arguments = [*arguments[1:], "--help"]
        elif word in ("run", "train", "fit"):
            hint = "A run starts with: stacklab DATA --batch"
            raise InputError(f"There is no command {word!r}. {hint}")
        elif get_close_matches(word.lower(), COMMANDS, cutoff=0.7):  # else it is mistyped DATA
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
