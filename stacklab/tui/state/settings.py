"""The recipe keys that the app lists as settings, and the choices for each."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stacklab.data.sources import find_sources, tables_beside
from stacklab.data.summary import Profile
from stacklab.errors import InputError
from stacklab.recipe import Recipe
from stacklab.recipe.names import COMBINERS, MODES, metrics_for


@dataclass(frozen=True)
class Setting:
    key: str
    prompt: str
    choices: Sequence[str] | Mapping[str, str] = ()  # in a mapping, each with its description
    unset: str = ""  # the choice that stands for no value
    free_text: bool = False  # whether a value outside the choices may be typed

    @property
    def options(self) -> list[str]:
        return [self.unset, *self.choices] if self.unset else list(self.choices)

    @property
    def descriptions(self) -> Mapping[str, str]:
        return self.choices if isinstance(self.choices, Mapping) else {}

    def describe(self, value: str) -> str:
        """What the value means, or else what the setting is for."""
        meaning = self.descriptions.get(value)
        return f"{value}: {meaning}" if meaning else self.prompt

    def value_text(self, recipe: Recipe) -> str:
        match value := getattr(recipe, self.key):
            case None:
                return self.unset
            case bool():
                return "yes" if value else "no"
            case float():
                return f"{value:g}"
        return str(value)

    def apply(self, recipe: Recipe, text: str) -> Recipe:
        changes: dict[str, Any] = {self.key: None if text == self.unset else text}
        if self.key == "mode" and text != "multilayer":
            changes["layer"] = ()
        if self.key == "time" and text == self.unset:
            changes["gap"] = None
        if self.key == "extra" and text == self.unset:
            changes["extra_as"] = "rows"
        if self.key == "target":  # these were about the old target
            changes |= {"task": None, "positive": None, "answers": None, "per_target": {}}
        return recipe.replace(**changes)

    def step(self, recipe: Recipe, by: int) -> Recipe:
        options, current = self.options, self.value_text(recipe)
        index = options.index(current) + by if current in options else 0
        return self.apply(recipe, options[index % len(options)])


class FileSetting(Setting):
    def apply(self, recipe: Recipe, text: str) -> Recipe:
        changed = super().apply(recipe, text)
        if text not in self.options:
            require_existing(getattr(changed.anchored(Path.cwd()), self.key), text)
        return changed


def require_existing(path: Path, typed: str) -> None:
    if not os.access(path, os.F_OK):
        raise InputError(f"There is no file or folder {typed}.")


class JoinSetting(Setting):
    """Choosing a value adds it to the list, and choosing it again takes it out."""

    def value_text(self, recipe: Recipe) -> str:
        return ", ".join(getattr(recipe, self.key)) or self.unset

    def apply(self, recipe: Recipe, text: str) -> Recipe:
        values = getattr(recipe, self.key)
        kept = [value for value in values if text not in (value, self.unset)]
        is_new = text not in (*values, self.unset)
        changed = recipe.replace(**{self.key: [*kept, text] if is_new else kept})
        if is_new:
            require_existing(changed.anchored(Path.cwd()).join_files[-1], text)
        return changed


_EMBEDDINGS = "sentence-transformers/all-MiniLM-L6-v2"
_SHARES = ("0.05", "0.1", "0.25")
_BUDGETS = ("30", "60", "300", "900", "3600")
_COMBINERS = COMBINERS | {"linear": "a linear model of the members' predictions"}
_TASKS = {
    "binary": "one of two classes",
    "multiclass": "one of several classes",
    "regression": "a number",
}
_ANSWERS = {"labels": "the predicted class", "probabilities": "the probability of a class"}
_EXTRA_USES = {
    "rows": "every fit trains on them too",
    "features": "their targets give each row new features",
    "both": "as rows and as features",
}
_ENCODINGS = ("utf-8", "utf-16", "cp1252", "latin-1")
_DATE_ORDERS = {"dmy": "the day first", "mdy": "the month first", "ymd": "the year first"}
STACK = (
    Setting("mode", "How the stack is trained and validated", MODES),
    Setting("folds", "The number of folds", ("2", "3", "5", "10"), free_text=True),
    Setting("holdout_share", "The share that holdout mode holds out", _SHARES, free_text=True),
    Setting("combiner", "How predictions are combined", _COMBINERS, free_text=True),
    Setting("budget", "Time limit, in seconds", _BUDGETS, "none", free_text=True),
    Setting("tune", "Tuning trials per model and fold", ("0", "10", "25", "50"), free_text=True),
    Setting("repeats", "Repeats of the cross-validation", ("1", "2", "3", "5"), free_text=True),
    Setting("refit", "Predict with models retrained on all rows", ("no", "yes")),
    Setting("passthrough", "Give later layers the features too", ("no", "yes")),
    Setting("features", "Features for every model, as module:function", (), "none", free_text=True),
    Setting("embeddings", "A model that embeds texts", (_EMBEDDINGS,), "none", free_text=True),
    Setting("seeds", "Average each model over this many seeds", ("1", "3", "5"), free_text=True),
    Setting("gap", "Rows, or a span such as 7d, before a time fold", (), "none", free_text=True),
    Setting("fit_timeout", "Give up a fit after so many seconds", _BUDGETS, "none", free_text=True),
    Setting("jobs", "The cores to use", ("1", "2", "4", "8"), "all", free_text=True),
    Setting("gpus", "GPUs for xgboost, catboost, tabm and tabicl", ("0", "1"), free_text=True),
    Setting("cluster", "A Dask scheduler's address, or local", ("local",), "none", free_text=True),
    Setting("note", "A note to keep with the run", (), "none", free_text=True),
    Setting("seed", "The seed of the folds and the models", ("0", "1", "42"), free_text=True),
)
MAIN = [setting for setting in STACK if setting.key in ("mode", "combiner", "budget")]

_ROLE_KEYS = ("target", "id", "group", "time", "weight")
TARGET_ROLES = ("target", "another target")
ROLES = {
    "feature": "the models learn from it",
    "dropped": "the models do not see it",
    "target": "the column to predict",
    "another target": "it is predicted too, by a stack of its own",
    "id": "it names the rows in the submission",
    "group": "rows that share a value stay in one fold",
    "time": "each fold trains only on earlier rows",
    "weight": "how much each row counts",
}
KINDS = {
    "(auto)": "as its cells suggest",
    "number": "amounts, where order and distance matter",
    "category": "names or codes, without an order",
    "date": "dates or times, from which the weekday, hour and so on are made",
    "text": "free text, of which the words are counted",
}


def with_role(recipe: Recipe, column: str, role: str, targets: Sequence[str] = ()) -> Recipe:
    """The recipe in which the column has this role and no other, given the present `targets`."""
    freed = {key: None for key in (*_ROLE_KEYS, "fold_column") if getattr(recipe, key) == column}
    drop = [name for name in recipe.drop if name != column]
    recipe = recipe.replace(drop=[*drop, column] if role == "dropped" else drop, **freed)
    if role == "another target":
        return _with_targets(recipe, list(dict.fromkeys([*targets, column])))
    if column in targets and role != "target":
        recipe = _with_targets(recipe, [name for name in targets if name != column])
    return Setting(role, "").apply(recipe, column) if role in _ROLE_KEYS else recipe


def _with_targets(recipe: Recipe, targets: Sequence[str]) -> Recipe:
    kept = {name: keys for name, keys in recipe.per_target.items() if name in targets}
    return Setting("target", "").apply(recipe, ",".join(targets)).replace(per_target=kept)


def roles(columns: Sequence[str], profile: Profile | None) -> list[Setting]:
    task = profile.task if profile and not profile.targets else None
    classes = [name for name, _ in profile.target_bars] if profile and task == "binary" else []
    return [
        Setting("target", "The column to predict, or A,B", columns, "(auto)", free_text=True),
        Setting("id", "The id column, or several as A,B", columns, "(auto)", free_text=True),
        Setting("metric", "The scoring metric", metrics_for(task), "(auto)", free_text=True),
        Setting("group", "Rows that share a value stay in one fold", columns, "(none)"),
        Setting("group_copies", "Duplicated rows stay in one fold", ("no", "yes")),
        Setting("time", "Split by time: train only on earlier rows", columns, "(none)"),
        Setting("weight", "The column of sample weights", columns, "(none)"),
        Setting("task", "The kind of target", _TASKS, "(auto)"),
        Setting("positive", "The class whose probability is predicted", classes, "(auto)"),
        Setting("answers", "What the submission holds", _ANSWERS, "(auto)"),
        Setting("fold_column", "A column that gives each row's fold", columns, "(none)"),
    ]


def files(recipe: Recipe) -> list[Setting]:
    tables = [str(path) for path in tables_beside(recipe.data)] if recipe.data else []
    joins = list(dict.fromkeys([*recipe.join, *tables]))
    join_prompt = "Add or remove a side table, as FILE or FILE:THEIRS=OURS"
    return [
        FileSetting("test", "The rows to predict", tables, "(auto)", free_text=True),
        FileSetting("sample", "The sample submission", ["none", *tables], "(auto)", free_text=True),
        FileSetting(
            "labels", "The targets, in a file of their own", tables, "(auto)", free_text=True
        ),
        JoinSetting("join", join_prompt, joins, "(none)", free_text=True),
        FileSetting("extra", "More training rows, never scored", tables, "(none)", free_text=True),
        Setting("extra_as", "How the extra rows are used", _EXTRA_USES),
        Setting(
            "sep", "The character between cells", (",", ";", "tab", "|"), "(auto)", free_text=True
        ),
        Setting("encoding", "The files' character set", _ENCODINGS, "(auto)", free_text=True),
        Setting("decimal", "The decimal mark", (".", ","), "(auto)"),
        Setting("date_order", "How to read a date such as 01/02/03", _DATE_ORDERS, "(auto)"),
        Setting(
            "header_row", "The row that names the columns", ("1", "2"), "(auto)", free_text=True
        ),
        Setting("drop_unlabelled", "Leave out the rows without a target", ("no", "yes")),
        Setting("sheet", "The sheet of a workbook", (), "(auto)", free_text=True),
    ]


def found_files(recipe: Recipe) -> dict[str, str | None]:
    """By key, the names of the files that a run would read."""
    try:
        sources = find_sources(recipe.anchored(Path.cwd()))
    except InputError:
        return {}
    return {key: str(getattr(sources, key) or "none") for key in ("test", "sample", "labels")}
