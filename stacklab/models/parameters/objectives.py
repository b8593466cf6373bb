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
            cure = "Set log-target = false." if logged else "Choose another objective."
            raise InputError(
                f"its objective needs a target {self.needs}, and the {'log of the ' * logged}"
                f"target runs from {lowest:.6g} to {highest:.6g}. {cure}"
            )


_ANY = BoosterObjective("identity", ("regression", "binary"), relative=False)
_PERCENTAGE = BoosterObjective("identity", _ANY.tasks)
_COUNTS = BoosterObjective("log", _ANY.tasks, lowest=0, needs="of at least 0")
_AMOUNTS = BoosterObjective("log", ("regression",), lowest=ulp(0), needs="above 0")
_SHARES = BoosterObjective("logit", _ANY.tasks, lowest=0, highest=1, needs="from 0 to 1")
_BINARY = BoosterObjective("logit", ("binary",))
_SOFTMAX = BoosterObjective("softmax", ("multiclass",))
_ONE_VS_ALL = BoosterObjective("one-vs-all", ("multiclass",))


@dataclass(frozen=True)
class BoosterObjectives:
    """One library's objectives that give a value or a probability for each row."""

    parameter: str
    table: Mapping[str, BoosterObjective]

    def named(self, name: object) -> BoosterObjective | None:
        """CatBoost's settings follow the name, as in "Tweedie:variance_power=1.5"."""
        spelled = {known.lower(): objective for known, objective in self.table.items()}
        text = str(name).lower()
        return spelled.get(text) or spelled.get(text.partition(":")[0])


def _objectives(parameter: str, names: dict[str, BoosterObjective]) -> BoosterObjectives:
    table = {name: objective for some, objective in names.items() for name in some.split()}
    return BoosterObjectives(parameter, table)


LIGHTGBM = _objectives(
    "objective",
    {
        "regression regression_l1 huber fair quantile l1 l2 mae mse rmse l2_root": _ANY,
        "regression_l2 mean_squared_error root_mean_squared_error mean_absolute_error": _ANY,
        "mape mean_absolute_percentage_error": _PERCENTAGE,
        "poisson tweedie": _COUNTS,
        "gamma": _AMOUNTS,
        "binary": _BINARY,
        "cross_entropy xentropy": _SHARES,
        "multiclass softmax": _SOFTMAX,
        "multiclassova multiclass_ova ova ovr": _ONE_VS_ALL,
    },
)

XGBOOST = _objectives(
    "objective",
    {
        "reg:squarederror reg:absoluteerror reg:pseudohubererror reg:quantileerror": _ANY,
        "reg:linear": _ANY,
        "reg:squaredlogerror": BoosterObjective(
            "identity", _ANY.tasks, -1 + 1e-6, needs="above -1"
        ),
        "count:poisson reg:tweedie": _COUNTS,
        "reg:gamma": _AMOUNTS,
        "binary:logistic reg:logistic binary:logitraw": _SHARES,
        "binary:hinge": BoosterObjective("identity", ("binary",)),
        "multi:softprob multi:softmax": _SOFTMAX,
    },
)

CATBOOST = _objectives(
    "loss_function",
    {
        "RMSE MAE Quantile Huber Expectile Lq LogCosh RMSEWithUncertainty": _ANY,
        "MAPE": _PERCENTAGE,
        "Poisson Tweedie LogLinQuantile": _COUNTS,
        "Logloss Focal": _BINARY,
        "CrossEntropy": _SHARES,
        "MultiClass": _SOFTMAX,
        "MultiClassOneVsAll": _ONE_VS_ALL,
    },
)


def boosting_of(params: Mapping[str, Any]) -> str:
    """A booster's kind, such as "dart", in LightGBM's or XGBoost's words."""
    return str(params.get("boosting") or params.get("booster") or "").lower()


def check_booster(params: Mapping[str, Any], known: BoosterObjectives, task: Task) -> None:
    """Refuse parameters under which a booster's predictions would not be the task's."""
    name = params.get(known.parameter)
    objective = known.named(name)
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
