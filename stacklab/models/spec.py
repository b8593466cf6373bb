"""A model of a recipe, resolved into what training needs."""

import json
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from stacklab.errors import InputError, RunError, suggestion
from stacklab.models.catalogue import CATALOGUE, Entry, Unit
from stacklab.models.encoding import SHAPING, Encoding
from stacklab.models.imports import imported, source_stamp
from stacklab.models.learner import Learner
from stacklab.models.rows import Problem
from stacklab.recipe import Model, Space


@dataclass(frozen=True)
class Spec:
    """`model` has its seed and trials filled in. `given` is an estimator from Python code."""

    model: Model
    given: Learner | None = None
    code: dict[str, Any] = field(default_factory=dict)  # the user's objects, by their references
    sources: dict[str, str] = field(default_factory=dict)  # their stamps, when they were imported

    @classmethod
    def of(cls, model: Model) -> "Spec":
        references = [text for text in (model.use, model.features) if text and ":" in text]
        code = {reference: imported(reference) for reference in references}
        return cls(model, code=code, sources={name: source_stamp(name) for name in code})

    @property
    def entry(self) -> Entry | None:
        return CATALOGUE.get(self.model.use)

    @property
    def unit(self) -> Unit | None:
        return self.entry.unit if self.entry else None

    @property
    def punctual(self) -> bool:
        """Whether a fit is quick, or can be cut short at any time."""
        return self.model.use in ("linear", "tree", "gam", "lgbm", "mlp", "xgboost")

    @property
    def seed(self) -> int:
        return self.model.seed or 0

    @property
    def space(self) -> Space:
        """What tuning may change: the recipe's own space, or what its params leave open."""
        if self.model.space is not None:
            return self.model.space
        usual = self.entry.space if self.entry else {}
        return {name: values for name, values in usual.items() if name not in self.model.params}

    @property
    def trials(self) -> int:
        return (self.model.tune or 0) if self.space else 0

    def learner(self) -> Learner:
        if self.given:
            return self.given
        if self.entry:
            return _learner(self.entry.learner)
        from stacklab.models.foreign import Named

        return Named(self.code[self.model.use])

    def encoding(self, params: dict[str, Any]) -> Encoding:
        entry, auto = self.entry, self.model.auto_features
        family = entry.family if entry else "scaled"
        if auto is None:
            auto = entry.auto_features if entry else ()
        shaping = {name: params[name] for name in SHAPING if name in params and entry}
        return Encoding(family, tuple(sorted(auto)), **shaping)

    def stamp(self) -> str:
        """A text that changes with anything that this model's fits depend on."""
        settings = self.model.model_dump(exclude={"cut", "also_refit"}) | {"tune": self.trials}
        return json.dumps([settings, self.sources], sort_keys=True)

    def check(self, name: str, problem: Problem) -> None:
        """Refuse what could only fail, or be ignored, in training."""
        model = self.model
        if self.entry and not self.entry.installed():
            raise InputError(f"{name} is not installed: pip install 'stacklab[{model.use}]'")
        if model.features and model.features not in self.code:
            raise InputError(f'{name}: features must look like "module:function".')
        for reference, found in self.code.items():
            if not callable(found):
                raise InputError(f"{name}: {reference} is not a class or a function.")
        if problem.task != "regression" and _is_regressor(self.code.get(model.use)):
            raise InputError(f"{name}: {model.use} is a regressor, and the target has classes.")
        if model.log_target and problem.task != "regression":
            raise InputError(f"{name} takes the log of the target, which needs a regression.")
        if model.params.get("start", "gam") != "gam" and model.use == "lgbm":
            raise InputError(f'{name}: start can only be "gam".')
        if not all(model.fill.values()):
            raise InputError(f"{name}: fill needs at least one column to group by.")

    def check_parameters(self, name: str, problem: Problem) -> None:
        if not (asked := [*self.model.params, *(self.model.space or {})]):
            return
        try:
            known = self.learner().parameters(problem)
        except RunError:  # its library does not load, which fails this model alone
            return
        for parameter in asked:
            if known and parameter not in known:
                hint = suggestion(parameter, known)
                raise InputError(f"{name} has no parameter {parameter!r}. {hint}")


def _is_regressor(kind: Any) -> bool:
    """By name, since importing scikit-learn for this would slow every refusal."""
    return any(base.__name__ == "RegressorMixin" for base in getattr(kind, "__mro__", ()))


@cache
def _learner(reference: str) -> Learner:
    learner: Learner = imported(f"stacklab.models.{reference}")
    return learner
