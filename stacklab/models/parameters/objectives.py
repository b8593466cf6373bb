"""What the boosters' objectives predict, and which targets each can learn."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf, log, ulp
from typing import Any, Literal

from stacklab.errors import InputError, suggestion
from stacklab.recipe import Task


@dataclass(frozen=True)
class BoosterObjective:
    """`link` leads from a prediction to the sum of the trees."""

    link: Literal["identity", "log", "logit", "softmax", "one-vs-all"]
    tasks: tuple[Task, ...]
    lowest: float = -inf  # of the target
    highest: float = inf
    needs: str = ""  # those bounds in words
    relative: bool = True  # what an error costs depends on how large the target is

    def check(self, lowest: float, highest: float, logged: bool) -> None:
        """Refuse a target with this range, whose log is learned if `logged`."""
        if logged:
            lowest, highest = (log(end) if end > 0 else -inf for end in (lowest, highest))
        if lowest < self.lowest or highest > self.highest:
            advice = "Set log-target = false." if logged else "Choose another objective."
            raise InputError(
                f"its objective needs a target {self.needs}, and the {'log of the ' * logged}"
                f"target runs from {lowest:.6g} to {highest:.6g}. {advice}"
            )


ANY_VALUE = BoosterObjective("identity", ("regression", "binary"), relative=False)
PERCENTAGE = BoosterObjective("identity", ANY_VALUE.tasks)
ABOVE_MINUS_ONE = BoosterObjective("identity", ANY_VALUE.tasks, lowest=-1 + 1e-6, needs="above -1")
NON_NEGATIVE = BoosterObjective("log", ANY_VALUE.tasks, lowest=0, needs="of at least 0")
POSITIVE = BoosterObjective("log", ("regression",), lowest=ulp(0), needs="above 0")
PROPORTION = BoosterObjective("logit", ANY_VALUE.tasks, lowest=0, highest=1, needs="from 0 to 1")
BINARY = BoosterObjective("logit", ("binary",))
HINGE = BoosterObjective("identity", ("binary",))
SOFTMAX = BoosterObjective("softmax", ("multiclass",))
ONE_VS_ALL = BoosterObjective("one-vs-all", ("multiclass",))


@dataclass(frozen=True)
class BoosterObjectives:
    """One library's objectives that give a value or a probability for each row."""

    parameter: str
    groups: Mapping[str, BoosterObjective]  # by their names, with spaces between

    @property
    def table(self) -> dict[str, BoosterObjective]:
        return {name: kind for names, kind in self.groups.items() for name in names.split()}

    def chosen_by(self, params: Mapping[str, Any]) -> BoosterObjective | None:
        """CatBoost's settings follow the name, as in "Tweedie:variance_power=1.5"."""
        lowered = {name.lower(): objective for name, objective in self.table.items()}
        text = str(params.get(self.parameter)).lower()
        return lowered.get(text) or lowered.get(text.partition(":")[0])


def boosting_of(params: Mapping[str, Any]) -> str:
    """A booster's kind, such as "dart", in LightGBM's or XGBoost's words."""
    return str(params.get("boosting") or params.get("booster") or "").lower()


def needs_squared_error(params: Mapping[str, Any]) -> bool:
    """Whether they rule out an absolute or quantile loss, which sets the leaves' values afresh."""
    return bool(params.get("linear_tree") or params.get("monotone_constraints"))


def check_booster(params: Mapping[str, Any], known: BoosterObjectives, task: Task) -> None:
    """Refuse parameters under which a booster's predictions would not be the task's."""
    name, objective = params.get(known.parameter), known.chosen_by(params)
    if name is not None and not (objective and task in objective.tasks):
        suited = [option for option, found in known.table.items() if task in found.tasks]
        raise InputError(
            f"the objective {name!r} gives no predictions for a {task} task. "
            f"{suggestion(str(name), suited)}"
        )
    if isinstance(quantiles := params.get("quantile_alpha"), list) and len(quantiles) > 1:
        raise InputError("quantile_alpha must be one number, since a row gets one prediction.")
    if boosting_of(params) == "gblinear":
        raise InputError('gblinear cannot read category codes or unscaled numbers. Use "linear".')
    if "start" not in params:
        return
    links = ("identity", "log") if task == "regression" else ("logit", "softmax")
    clashes = {
        f"the objective {name!r}": objective and objective.link not in links,
        "a random forest": boosting_of(params) in ("rf", "random_forest"),
        "reg_sqrt": params.get("reg_sqrt"),
        "sigmoid": params.get("sigmoid", 1) != 1,
    }
    for what, clash in clashes.items():
        if clash:
            raise InputError(f'a start from the scores of gam cannot go with {what}. Use "lgbm".')
