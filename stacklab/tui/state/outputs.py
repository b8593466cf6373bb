"""What the app makes of a finished run beside a submission: the fields to fill, and the work."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from stacklab.lab.runs import RunFolder
from stacklab.recipe import Task
from stacklab.tui.state import jobs, typed
from stacklab.tui.state.backend import Backend, report

OUT = "write to"  # the field that names what is written
Values = dict[str, str]


@dataclass(frozen=True)
class FormField:
    name: str
    description: str
    default: str = ""
    tasks: tuple[Task, ...] = ()  # if it is only for some


@dataclass(frozen=True)
class Output:
    title: str
    description: str
    fields: tuple[FormField, ...]
    make: Callable[[Backend, RunFolder, Values], Awaitable[list[str]]]  # it returns any notes


async def _predictor(backend: Backend, run: RunFolder, values: Values) -> list[str]:
    out, most = typed.output_path(values[OUT]), typed.count(values["max models"])
    return await backend.call(jobs.export_predictor, run, out, most)


async def _report(backend: Backend, run: RunFolder, values: Values) -> list[str]:
    out, cost = typed.output_path(values[OUT]), typed.number(values["cost of a miss"])
    quick = typed.choice(values["quick"], "yes", "no") == "yes"
    await backend.call(jobs.report, run, out, quick, 1 if cost is None else cost, "", report)
    return []


async def _predictions(backend: Backend, run: RunFolder, values: Values) -> list[str]:
    rows, out = typed.path(values["rows"]), typed.output_path(values[OUT])
    side_table = typed.path(values["side table"]) if values["side table"] else None
    options = {
        "answers": typed.choice(values["answers"], "labels", "probabilities"),
        "threshold": typed.number(values["threshold"]),
        "interval": typed.number(values["interval"]),
        "explain": typed.count(values["reasons"]),
    }
    return await backend.call(jobs.predict, run, rows, out, side_table, report, options)


async def _evaluation(backend: Backend, run: RunFolder, values: Values) -> list[str]:
    return await backend.call(jobs.evaluate, run, typed.path(values["rows"]))


async def _oof(backend: Backend, run: RunFolder, values: Values) -> list[str]:
    await backend.call(jobs.export_oof, run, typed.path(values[OUT]))
    return []


async def _recipe(backend: Backend, run: RunFolder, values: Values) -> list[str]:
    await backend.call(jobs.export_recipe, run, typed.output_path(values[OUT]))
    return []


OUTPUTS = {
    "report": Output(
        "Report",
        "one web page with the score, the plots and the errors",
        (
            FormField(OUT, "The page's file", "report.html"),
            FormField("quick", "With yes, what has to predict again is left out", "no"),
            FormField(
                "cost of a miss", "What a miss costs, if a false alarm costs 1", "1", ("binary",)
            ),
        ),
        _report,
    ),
    "predictor file": Output(
        "Predictor",
        "the whole stack, as a file that predicts new rows",
        (
            FormField(OUT, "The file for the run's whole stack", "model.stacklab"),
            FormField("max models", "Keep at most so many members, for a smaller, quicker file"),
        ),
        _predictor,
    ),
    "predictions": Output(
        "Predict",
        "the stack's predictions for a file of new rows",
        (
            FormField("rows", "The file of rows to predict"),
            FormField(OUT, "The file for the predictions", "predictions.csv"),
            FormField(
                "answers",
                "labels or probabilities; the run's own if empty",
                tasks=("binary", "multiclass"),
            ),
            FormField(
                "threshold", "The probability above which a row is positive", tasks=("binary",)
            ),
            FormField(
                "interval",
                "Add a range that holds this share of true values, such as 0.9",
                tasks=("regression",),
            ),
            FormField("reasons", "Name so many columns that move each row's prediction most"),
            FormField("side table", "A newer version of a side table that the run joined"),
        ),
        _predictions,
    ),
    "evaluation": Output(
        "Evaluate",
        "the stack's score on a file of labelled rows",
        (FormField("rows", "The file of labelled rows"),),
        _evaluation,
    ),
    "OOF predictions": Output(
        "OOF predictions",
        "the stack's out-of-fold and test predictions, to blend",
        (FormField(OUT, "The folder for the two files", "oof"),),
        _oof,
    ),
    "recipe": Output(
        "Recipe",
        "the recipe that repeats this run",
        (FormField(OUT, "The recipe's file", "recipe.toml"),),
        _recipe,
    ),
}
