"""A model of a recipe, resolved into what training needs."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from stacklab.core import Array
from stacklab.core.targets import ProblemType
from stacklab.errors import InputError, RunError, suggestion
from stacklab.files import content_hash
from stacklab.models.catalogue import CATALOGUE, aliases_of, with_params
from stacklab.models.entry import FROM_RANKING, CatalogueEntry, Unit
from stacklab.models.learners.base import Learner
from stacklab.models.parameters.aliases import by_main_name, check_named_once, without
from stacklab.models.parameters.class_labels import encode_class_params
from stacklab.models.parameters.constraints import check_allowed, constraints_in, for_matrix
from stacklab.models.parameters.objectives import (
    BoosterObjective,
    boosting_of,
    check_booster,
    needs_squared_error,
)
from stacklab.models.parameters.seeds import later_seed, later_seeds
from stacklab.models.preprocess.embeddings import SentenceModel
from stacklab.models.preprocess.encoder import ENCODING_PARAMS, Encoding
from stacklab.recipe import Kind, Model, Space
from stacklab.recipe.parts import Stopping
from stacklab.user_code.modules import import_object, source_fingerprint

_MIXED_FEATURES = {*FROM_RANKING, "splines"}  # a column's constraint would miss these


@dataclass(frozen=True)
class ModelSpec:
    """`model` has its seed and trials filled in. `given` is an estimator from Python code."""

    model: Model
    given: Learner | None = None
    code: dict[str, Any] = field(default_factory=dict)  # the user's objects, by their references
    sources: dict[str, str] = field(default_factory=dict)  # their fingerprints, as imported
    labels: tuple[str, ...] = ()  # the user's name for each class; without them, codes are meant
    seed_number: int = 0  # under --seeds, how far to move the seeds inside a user's estimator
    embeddings: SentenceModel | None = None  # what the model's key of that name stands for
    on_gpu: bool = False

    @classmethod
    def of(cls, model: Model) -> "ModelSpec":
        references = [text for text in (model.use, model.features) if text and ":" in text]
        code = {reference: import_object(reference) for reference in references}
        return cls(model, code=code, sources={name: source_fingerprint(name) for name in code})

    @property
    def entry(self) -> CatalogueEntry | None:
        return CATALOGUE.get(self.model.use)

    @property
    def unit(self) -> Unit | None:
        return self.entry.unit if self.entry else None

    @property
    def interruptible(self) -> bool:
        return self.entry is not None and self.entry.interruptible

    @property
    def fixed_threads(self) -> int:
        """As many as a parameter asks for. 0 if it leaves that to the scheduler, as -1 does."""
        asked = self.params.get(self.entry.threads or "") if self.entry else None
        return max(asked, 0) if isinstance(asked, int) else 0

    @property
    def wants_gpu(self) -> bool:
        """Whether --gpus applies to it. A parameter that names a device has the last word."""
        device = self.entry and self.entry.device
        return bool(device) and device not in self.params

    @property
    def raw_frame(self) -> bool:
        """Whether the user's class, factory or instance asks for the frame instead of a matrix."""
        code = self.code.get(self.model.use)
        return any(
            getattr(c, "raw_frame", None) is True for c in (code, getattr(code, "estimator", None))
        )

    @property
    def checkpoint(self) -> Path | None:
        """The file or folder of a pretrained model's weights, where a parameter names one."""
        name = self.entry and self.entry.checkpoint
        return Path(str(self.params[name])).expanduser() if name and name in self.params else None

    @property
    def seed(self) -> int:
        return self.model.seed or 0

    @property
    def seeds(self) -> int:
        """How many its member averages."""
        return self.model.seeds or 1

    def for_seed(self, number: int) -> "ModelSpec":
        """Number 0 is the model as it stands. Others also move a seed that a parameter fixes."""
        if not number:
            return self
        params = self.model.params | later_seeds(self.model.params, number)
        changed = self.with_settings(seed=later_seed(self.seed, number), params=params)
        return replace(changed, seed_number=0 if self.entry else number)

    def is_random(self, rows: int) -> bool:
        """Whether another seed may give another model, beyond moving its inner splits."""
        if self.trials or self.model.features or rows > (self.model.max_rows or rows):
            return True
        if self.entry:  # a shortcut samples the rows
            return self.entry.random or any(rows > limit for limit in self.entry.shortcuts)
        from stacklab.models.learners.estimator import may_be_random

        return may_be_random(self.code[self.model.use])

    @property
    def params(self) -> dict[str, Any]:
        """Under their main names."""
        return by_main_name(self.model.params, aliases_of(self.model))

    @property
    def constraints(self) -> dict[str, str]:
        """The parameters that speak of columns, with their main names."""
        return constraints_in(self.model.params, aliases_of(self.model))

    @property
    def is_dart(self) -> bool:
        return self.entry is not None and boosting_of(self.params) == "dart"

    @property
    def stopping(self) -> Stopping:
        """dart rescales its earlier trees as it goes on, so it has no way back to a best round."""
        return "off" if self.is_dart else self.model.stopping or "parts"

    @property
    def stops_early(self) -> bool:
        return self.unit is not None and self.stopping != "off"

    @property
    def objective(self) -> BoosterObjective | None:
        """That of a booster whose parameters name one."""
        objectives = self.entry and self.entry.objectives
        return objectives.chosen_by(self.params) if objectives else None

    @property
    def has_relative_loss(self) -> bool:
        """Whether the loss of an error depends on how large the target is."""
        if self.params.get("reg_sqrt") or self.params.get("criterion") == "poisson":
            return True
        return self.objective is not None and self.objective.relative

    @property
    def follows_metric(self) -> bool:
        """Whether stacklab chooses its loss. A user's class or objective keeps its own."""
        return self.entry is not None and self.objective is None

    @property
    def learns_quantiles(self) -> bool:
        can = self.entry is not None and self.entry.quantiles
        return can and self.follows_metric and not needs_squared_error(self.params)

    @property
    def space(self) -> Space:
        """What tuning may change: the recipe's own space, or what its params leave open."""
        if self.model.space is not None:
            return self.model.space
        return without(self.entry.space, self.params, self.entry.aliases) if self.entry else {}

    @property
    def trials(self) -> int:
        return (self.model.tune or 0) if self.space else 0

    def learner(self) -> Learner:
        if self.given:
            return self.given
        if self.entry:
            return self.entry.learner()
        from stacklab.models.learners.estimator import ImportedLearner

        return ImportedLearner(self.code[self.model.use], self.seed_number)

    def encoding(self, params: dict[str, Any]) -> Encoding:
        entry, auto = self.entry, self.model.auto_features
        if not entry:
            return Encoding("scaled", tuple(sorted(auto or ())), embeddings=self.embeddings)
        auto = entry.auto_features if auto is None else auto
        options = {name: params[name] for name in ENCODING_PARAMS if name in params}
        return Encoding(entry.encoding, tuple(sorted(auto)), embeddings=self.embeddings, **options)

    @cached_property
    def matrix_key(self) -> str:
        """Models with the same text may have the same matrix. With the same seed, they do."""
        encoding = replace(self.encoding(self.model.params), embeddings=None)
        settings = self.model.model_dump(
            include={"columns", "fill", "features", "log_target", "max_rows"}
        )
        seed = self.seed if encoding.auto or encoding.focus else None
        revision = self.embeddings and self.embeddings.revision
        return repr((encoding, settings, seed, revision, self.raw_frame, bool(self.constraints)))

    def fingerprint(self) -> str:
        """A text that changes with anything that this model's fits depend on."""
        settings = self.model.model_dump(exclude={"cut", "also_refit", "seeds", "max_rows"})
        settings |= {"max_rows": self.model.max_rows} if self.model.max_rows else {}
        settings |= {"tune": self.trials}
        settings |= {"seed_number": self.seed_number} if self.seed_number else {}
        settings |= {"gpu": True} if self.on_gpu else {}
        settings["embeddings"] = self.embeddings and self.embeddings.revision
        settings |= {"checkpoint": content_hash(self.checkpoint)} if self.checkpoint else {}
        return json.dumps([settings, self.sources, self.labels], sort_keys=True)

    def check(self, name: str, problem: ProblemType) -> None:
        """Refuse what could only fail, or be ignored, in training."""
        model = self.model
        if self.entry and not self.entry.installed():
            raise InputError(f"{model.use} is not installed: {self.entry.install_command}")
        if self.checkpoint and not self.checkpoint.exists():
            raise InputError(f"{name}: its checkpoint {self.checkpoint} does not exist.")
        if model.features and model.features not in self.code:
            raise InputError(f'{name}: features must look like "module:function".')
        for reference, found in self.code.items():
            if not callable(found):
                raise InputError(f"{name}: {reference} is not a class or a function.")
        if problem.has_classes and _is_regressor(self.code.get(model.use)):
            raise InputError(f"{name}: {model.use} is a regressor, and the target has classes.")
        if not problem.has_classes and getattr(self.code.get(model.use), "is_classifier", False):
            raise InputError(f"{name} is a classifier, and here the models learn numbers.")
        if self.raw_frame and model.auto_features:
            raise InputError(f"{name} asks for the raw frame, which has no auto-features.")
        if model.log_target and problem.has_classes:
            raise InputError(f"{name} takes the log of the target, which needs a regression.")
        start = self.entry and self.entry.start
        if start and model.params.get("start", start) != start:
            raise InputError(f'{name}: start can only be "{start}".')
        if "ngrams" in (model.auto_features or ()) and not (self.entry and self.entry.reads_sparse):
            raise InputError(
                f'{name}: only linear and gam can have "ngrams" among their auto-features. '
                "Other models get a dense reduction of each text without it."
            )
        if not all(model.fill.values()):
            raise InputError(f"{name}: fill needs at least one column to group by.")

    def check_parameters(self, name: str, problem: ProblemType) -> None:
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
        with _naming(name):
            for params in (self.model.params, self.model.space or {}):
                check_named_once(params, aliases_of(self.model))
            for choice in self._choices():
                choice._check_values(problem)

    def for_data(
        self, name: str, labels: tuple[str, ...], target: Array, kinds: Mapping[str, Kind] | None
    ) -> "ModelSpec":
        """The model with the user's labels, unless a parameter cannot suit their data.

        `target` is as models learn it. A model that reads predictions has no `kinds` of columns.
        """
        model = self.model
        if kinds and model.columns is not None:
            kinds = {column: kinds[column] for column in model.columns}
        with _naming(name):
            for choice in self._choices():
                encode_class_params(choice.params, labels, range(len(labels)))
                if choice.objective:
                    choice.objective.check(target.min(), target.max(), bool(model.log_target))
                for parameter, main in choice.constraints.items():
                    value = choice.model.params[parameter]
                    if kinds is None and isinstance(value, dict):
                        raise InputError(
                            f"{parameter} names columns, and above the first layer a model reads "
                            "predictions. Use another model there."
                        )
                    if kinds and not model.features:  # a transformer's are known once it has run
                        for_matrix(main, value, kinds, [])
        return replace(self, labels=labels)

    def with_params(self, params: dict[str, Any]) -> "ModelSpec":
        return replace(self, model=with_params(self.model, params))

    def with_settings(self, **settings: Any) -> "ModelSpec":
        return replace(self, model=self.model.model_copy(update=settings))

    def _choices(self) -> Iterator["ModelSpec"]:
        """The model as it stands, and with each value that its own space lists."""
        yield self
        for parameter, values in (self.model.space or {}).items():
            if isinstance(values, list):
                yield from (self.with_params({parameter: value}) for value in values)

    def _check_values(self, problem: ProblemType) -> None:
        params = self.params
        check_allowed(params, user_class=not self.entry)
        if self.entry and self.entry.objectives:
            check_booster(params, self.entry.objectives, problem.task)
        has_start = self.entry and "start" in params
        if self.constraints and (has_start or _MIXED_FEATURES & set(self.encoding({}).auto)):
            raise InputError(
                f"{next(iter(self.constraints))} would not hold for its automatic features or its "
                'start. Use a model without them, such as "lgbm".'
            )


@contextmanager
def _naming(name: str) -> Iterator[None]:
    """Put the model's name before an error's message."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _is_regressor(factory: Any) -> bool:
    """By name, since importing scikit-learn for this would slow every refusal."""
    bases = [base.__name__ for base in getattr(factory, "__mro__", ())]
    return "RegressorMixin" in bases or getattr(factory, "is_regressor", False) is True
