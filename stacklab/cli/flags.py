"""The options that fill in a recipe."""

from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

from stacklab.errors import InputError

if TYPE_CHECKING:
    from stacklab.recipe import Recipe

LAB = Path(".stacklab")
LabFolder = Annotated[Path, Parameter(help="Where runs are stored.")]
AnswersFlag = Annotated[
    Literal["labels", "probabilities"] | None,
    Parameter(help="What the file holds; by default what the run's submission does."),
]


def _option(group: Group, metavar: str | None, text: str, **options: Any) -> Parameter:
    return Parameter(group=group, metavar=metavar, help=text, **options)


_data = partial(_option, Group("Data", sort_key=1))
_stack = partial(_option, Group("Stack", sort_key=2))
_folds = partial(_option, Group("Folds", sort_key=3))
_run = partial(_option, Group("Run", sort_key=4))
_reading = partial(_option, Group("Reading files", sort_key=5))

Names = list[str] | None
Text = str | None
Integer = int | None
Switch = bool | None
File = Path | None


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Flags:
    demo: Annotated[bool, _data(None, "Use the bundled Titanic sample.")] = False
    test: Annotated[File, _data("FILE", "The rows to predict.")] = None
    sample: Annotated[File, _data("FILE", "The sample submission.")] = None
    labels: Annotated[File, _data("FILE", "The targets, in a file of their own.")] = None
    join: Annotated[Names, _data("FILE[:THEIRS=OURS]", "A side table; can be repeated.")] = None
    extra: Annotated[File, _data("FILE", "More training rows, which are never scored.")] = None
    extra_as: Annotated[Text, _data("USE", "Use --extra as rows, features or both.")] = None
    target: Annotated[Text, _data("A,B", "The column or columns to predict.")] = None
    id: Annotated[Text, _data("A,B", "The id column, or those that together are the id.")] = None
    drop: Annotated[Names, _data("A,B", "Columns to leave out.")] = None
    weight: Annotated[Text, _data("COL", "The column of sample weights.")] = None
    task: Annotated[Text, _data("TASK", "binary, multiclass or regression.")] = None
    positive: Annotated[
        Text,
        _data("LABEL", "The positive class; default: last sorted.", allow_leading_hyphen=True),
    ] = None
    metric: Annotated[Text, _data("NAME", "Such as auc, accuracy, logloss, rmse or map@3.")] = None
    answers: Annotated[
        Text, _data("KIND", "Submit labels or probabilities, whatever the metric.")
    ] = None
    kind: Annotated[Names, _data("COL=KIND", "number, category, date or text.")] = None
    drop_unlabelled: Annotated[Switch, _data(None, "Leave out rows without a target.")] = None

    mode: Annotated[Text, _stack("MODE", "holdout, cv (default), multilayer or naive.")] = None
    models: Annotated[Names, _stack("A,B", "See `stacklab models`.")] = None
    layer: Annotated[Names, _stack("A,B", "The models of one more layer; can be repeated.")] = None
    combiner: Annotated[
        Text, _stack("NAME", "auto (default), greedy, mean, rank, vote or a model.")
    ] = None
    features: Annotated[str | None, _stack("MODULE:NAME", "Features for every model.")] = None
    embeddings: Annotated[Text, _stack("MODEL", "Embed texts: a hub id or a folder.")] = None
    passthrough: Annotated[Switch, _stack(None, "Give later layers the features too.")] = None
    refit: Annotated[Switch, _stack(None, "Predict with models retrained on all rows.")] = None
    tune: Annotated[Integer, _stack("TRIALS", "Tuning trials per model and fold.")] = None
    oof: Annotated[File, _stack("DIR", "Also stack DIR's NAME_oof and NAME_test files.")] = None
    from_lab: Annotated[Switch, _stack(None, "Also stack the models of earlier runs.")] = None

    folds: Annotated[Integer, _folds("K", "The number of folds; 5 by default.")] = None
    holdout_share: Annotated[
        float | None, _folds("SHARE", "Of the rows, in holdout mode; 0.25 by default.")
    ] = None
    repeats: Annotated[Integer, _folds("N", "Repeat the cross-validation N times.")] = None
    group: Annotated[Text, _folds("COL", "Keep each value's rows in one fold.")] = None
    group_copies: Annotated[Switch, _folds(None, "Keep duplicated rows in one fold.")] = None
    time: Annotated[Text, _folds("COL", "Split by time: train only on earlier rows.")] = None
    gap: Annotated[Text, _folds("N", "Rows, or a span such as 7d, before each time fold.")] = None
    fold_column: Annotated[Text, _folds("COL", "Take each row's fold from this column.")] = None
    seed: Annotated[Integer, _folds("N", "The random seed; 42 by default.")] = None
    seeds: Annotated[Integer, _folds("N", "Average each model over N seeds.")] = None

    budget: Annotated[float | None, _run("SECONDS", "A time limit for the whole run.")] = None
    fit_timeout: Annotated[float | None, _run("SECONDS", "A time limit for each fit.")] = None
    jobs: Annotated[Integer, _run("N", "The cores to use; by default all.")] = None
    gpus: Annotated[Integer, _run("N", "GPUs for xgboost, catboost, tabm and tabicl.")] = None
    cluster: Annotated[Text, _run("ADDRESS", "A Dask scheduler, or local.")] = None
    config: Annotated[File, _run("FILE", "A TOML recipe; flags override it.")] = None
    lab: Annotated[File, _run("DIR", "Where runs are stored; .stacklab by default.")] = None
    out: Annotated[File, _run("FILE", "The file to write; submission.csv by default.")] = None
    json: Annotated[Switch, _run(None, "Print the result as JSON.")] = None
    note: Annotated[Text, _run("TEXT", "A note to keep with the run.")] = None

    sep: Annotated[Text, _reading("CHAR", "The separator, or tab.")] = None
    encoding: Annotated[Text, _reading("NAME", "Such as utf-8 or cp932.")] = None
    decimal: Annotated[Text, _reading("CHAR", "The decimal mark: a point or a comma.")] = None
    date_order: Annotated[Text, _reading("ORDER", "dmy, mdy or ymd.")] = None
    header_row: Annotated[Integer, _reading("N", "The row of the column names.")] = None
    sheet: Annotated[Text, _reading("NAME", "The sheet of a workbook.")] = None

    def recipe(self, data: Path | None) -> "Recipe":
        from stacklab import recipe
        from stacklab.data.sources import samples

        keys = {f.name: value for f in fields(self) if (value := getattr(self, f.name)) is not None}
        if keys.pop("demo"):
            if data is not None:
                raise InputError(f"Pass either --demo or {data}, not both.")
            data = samples()["titanic"]
        if data is not None:
            keys["data"] = data
        for key in {"drop", "models"} & keys.keys():
            keys[key] = ",".join(keys[key])
        if "json" in keys:
            keys["json_"] = keys.pop("json")
        if config := keys.pop("config", None):
            loaded = recipe.load(config, **{k: v for k, v in keys.items() if k != "kind"})
            return loaded.replace(kind=loaded.kind | self._kinds()) if self.kind else loaded
        return recipe.parse(keys | {"kind": self._kinds()})

    def _kinds(self) -> dict[str, str]:
        pairs = [item.rpartition("=") for item in self.kind or ()]
        if not all(column for column, _, _ in pairs):
            raise InputError("--kind takes COL=KIND, such as --kind zip=category.")
        return {column: kind for column, _, kind in pairs}
