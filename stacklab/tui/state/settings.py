"""The recipe's keys that can be changed from a list, and the values that each offers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, get_args

from stacklab.recipe import MODES, Recipe, Task
from stacklab.recipe.names import COMBINERS, METRIC_NAMES


@dataclass(frozen=True)
class Setting:
    key: str
    about: str
    choices: Sequence[str] = ()
    unset: str = ""  # the choice that stands for no value
    free: bool = False  # whether a value outside the choices may be typed

    @property
    def options(self) -> list[str]:
        return [self.unset, *self.choices] if self.unset else list(self.choices)

    def shown(self, recipe: Recipe) -> str:
        match value := getattr(recipe, self.key):
            case None:
                return self.unset
            case bool():
                return "yes" if value else "no"
            case float():
                return f"{value:g}"
        return str(value)

    def put(self, recipe: Recipe, text: str) -> Recipe:
        changes: dict[str, Any] = {self.key: None if text == self.unset else text}
        if self.key == "mode" and text != "multilayer":
            changes["layer"] = ()
        if self.key == "target":  # these were about the old target
            changes |= {"task": None, "positive": None}
        return recipe.replace(**changes)

    def step(self, recipe: Recipe, by: int) -> Recipe:
        options, now = self.options, self.shown(recipe)
        place = options.index(now) + by if now in options else 0
        return self.put(recipe, options[place % len(options)])


MODE = Setting("mode", "How the combiner gets its training rows", MODES)
FOLDS = Setting("folds", "How many folds", ("2", "3", "5", "10"), free=True)
COMBINER = Setting(
    "combiner", "What turns the last layer into one prediction", (*COMBINERS, "linear"), free=True
)
BUDGET = Setting(
    "budget", "Seconds that the run may take", ("30", "60", "300", "900", "3600"), "none", True
)
MAIN = (MODE, COMBINER, BUDGET)
STACK = (
    MODE,
    FOLDS,
    COMBINER,
    BUDGET,
    Setting("tune", "Trials for each model, in each fold", ("0", "10", "25", "50"), free=True),
    Setting("repeats", "How often the folds are drawn anew", ("1", "2", "3", "5"), free=True),
    Setting("refit", "Predict the test rows with one fit on all rows", ("no", "yes")),
    Setting("passthrough", "Give later layers the features too", ("no", "yes")),
    Setting("seed", "The seed of the folds and the models", ("0", "1", "42"), free=True),
)


ROLES = ("feature", "dropped", "target", "id", "group", "time", "weight")


def with_role(recipe: Recipe, column: str, role: str) -> Recipe:
    """The recipe in which the column has this role, and no other."""
    freed = {key: None for key in (*ROLES[2:], "fold_column") if getattr(recipe, key) == column}
    drop = [name for name in recipe.drop if name != column] + [column] * (role == "dropped")
    recipe = recipe.replace(drop=drop, **freed)
    return recipe if role in ROLES[:2] else Setting(role, "").put(recipe, column)


def roles(columns: Sequence[str], classes: Sequence[str]) -> list[Setting]:
    return [
        Setting("target", "The column to predict", columns, "(auto)"),
        Setting("id", "The column that names each row", columns, "(auto)"),
        Setting("group", "Rows that share a value stay in one fold", columns, "(none)"),
        Setting("group_copies", "Rows that repeat stay in one fold", ("no", "yes")),
        Setting("time", "Folds run forward along this column", columns, "(none)"),
        Setting("weight", "The column of row weights", columns, "(none)"),
        Setting("metric", "How predictions are scored", tuple(METRIC_NAMES), "(auto)", True),
        Setting("task", "The kind of target", get_args(Task), "(auto)"),
        Setting("positive", "The class whose probability is predicted", classes, "(auto)"),
    ]
