"""The options that fill in a recipe."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter

from stacklab.errors import InputError

if TYPE_CHECKING:
    from stacklab.recipe import Recipe

LAB = Path(".stacklab")
LabFolder = Annotated[Path, Parameter(help="The lab's folder.")]

_GROUPS = {
    name: Group(name, sort_key=place)
    for place, name in enumerate(("Data", "Stack", "Folds", "Run", "Reading files"), 1)
}


def _in(group: str, metavar: str | None, text: str, **more: Any) -> Parameter:
    return Parameter(group=_GROUPS[group], metavar=metavar, help=text, **more)


def _data(metavar: str | None, text: str, **more: Any) -> Parameter:
    return _in("Data", metavar, text, **more)


def _stack(metavar: str | None, text: str, **more: Any) -> Parameter:
    return _in("Stack", metavar, text, **more)


def _reading(metavar: str | None, text: str) -> Parameter:
    return _in("Reading files", metavar, text)


Text = str | None
Whole = int | None
Switch = bool | None
File = Path | None


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Flags:
    demo: Annotated[bool, _data(None, "Use the bundled Titanic sample.")] = False
    test: Annotated[File, _data("FILE", "The rows to predict.")] = None
    sample: Annotated[File, _data("FILE", "The sample submission.")] = None
    extra: Annotated[File, _data("FILE", "Rows that always train and are never scored.")] = None
    target: Annotated[Text, _data("COL", "The column to predict.")] = None
    id: Annotated[Text, _data("COL", "The column that names each row.")] = None
    drop: Annotated[list[str] | None, _data("A,B", "Columns to leave out.")] = None
    weight: Annotated[Text, _data("COL", "Each row's weight.")] = None
    task: Annotated[Text, _data("TASK", "binary, multiclass or regression.")] = None
    positive: Annotated[
        Text,
        _data("LABEL", "The positive class; by default it sorts last.", allow_leading_hyphen=True),
    ] = None
    metric: Annotated[Text, _data("NAME", "Such as auc, accuracy, logloss, rmse or map@3.")] = None
    kind: Annotated[list[str] | None, _data("COL=KIND", "number, category, date or text.")] = None
    drop_unlabelled: Annotated[Switch, _data(None, "Leave out rows without a target.")] = None

    mode: Annotated[Text, _stack("MODE", "holdout, cv (default), multilayer or naive.")] = None
    models: Annotated[list[str] | None, _stack("A,B", "See `stacklab models`.")] = None
    layer: Annotated[list[str] | None, _stack("A,B", "A later layer; give it once for each.")] = (
        None
    )
    combiner: Annotated[
        Text, _stack("NAME", "auto (default), greedy, mean, rank, vote or a model.")
    ] = None
    passthrough: Annotated[Switch, _stack(None, "Later layers also read the features.")] = None
    refit: Annotated[Switch, _stack(None, "Predict with models retrained on all rows.")] = None
    tune: Annotated[Whole, _stack("TRIALS", "Tune each model inside each fold.")] = None
    oof: Annotated[File, _stack("DIR", "Also stack its NAME_oof and NAME_test files.")] = None
    from_lab: Annotated[Switch, _stack(None, "Also stack the lab's stored models.")] = None

    folds: Annotated[Whole, _in("Folds", "K", "How many; 5 by default.")] = None
    repeats: Annotated[Whole, _in("Folds", "N", "Repeat the folds with other shuffles.")] = None
    group: Annotated[Text, _in("Folds", "COL", "Keep rows with one value together.")] = None
    group_copies: Annotated[Switch, _in("Folds", None, "Keep repeated rows together.")] = None
    time: Annotated[Text, _in("Folds", "COL", "Train only on earlier rows.")] = None
    fold_column: Annotated[Text, _in("Folds", "COL", "Your own fold for each row.")] = None
    seed: Annotated[Whole, _in("Folds", "N", "42 by default.")] = None

    budget: Annotated[float | None, _in("Run", "SECONDS", "Time for the whole run.")] = None
    fit_timeout: Annotated[float | None, _in("Run", "SECONDS", "Fail a slower fit.")] = None
    jobs: Annotated[Whole, _in("Run", "N", "Fits at once; by default one per core.")] = None
    cluster: Annotated[Text, _in("Run", "ADDRESS", "A Dask scheduler, or local.")] = None
    config: Annotated[File, _in("Run", "FILE", "A TOML recipe; flags override it.")] = None
    lab: Annotated[File, _in("Run", "DIR", "Keeps fits and runs; .stacklab by default.")] = None
    out: Annotated[File, _in("Run", "FILE", "submission.csv by default.")] = None
    json: Annotated[Switch, _in("Run", None, "Print the result as JSON.")] = None

    sep: Annotated[Text, _reading("CHAR", "The separator, or tab.")] = None
    encoding: Annotated[Text, _reading("NAME", "Such as utf-8 or cp932.")] = None
    decimal: Annotated[Text, _reading("CHAR", "The decimal mark: a point or a comma.")] = None
    date_order: Annotated[Text, _reading("ORDER", "dmy, mdy or ymd.")] = None
    header_row: Annotated[Whole, _reading("N", "The row of the column names.")] = None
    sheet: Annotated[Text, _reading("NAME", "The sheet of a workbook.")] = None

    def recipe(self, data: Path | None) -> "Recipe":
        from stacklab import recipe
        from stacklab.data.sources import samples

        keys = {f.name: value for f in fields(self) if (value := getattr(self, f.name)) is not None}
        if keys.pop("demo") and data is None:
            data = samples()["titanic"]
        elif self.demo:
            raise InputError(f"Pass either --demo or {data}, not both.")
        if data is not None:
            keys["data"] = data
        for listing in {"drop", "models"} & keys.keys():
            keys[listing] = ",".join(keys[listing])
        if "json" in keys:
            keys["json_"] = keys.pop("json")
        if config := keys.pop("config", None):
            known = recipe.load(config, **{k: v for k, v in keys.items() if k != "kind"})
            return known.replace(kind=known.kind | self._kinds()) if self.kind else known
        return recipe.parse(keys | {"kind": self._kinds()})

    def _kinds(self) -> dict[str, str]:
        pairs = [item.rpartition("=") for item in self.kind or ()]
        if not all(column for column, _, _ in pairs):
            raise InputError("--kind takes COL=KIND, such as --kind zip=category.")
        return {column: kind for column, _, kind in pairs}
