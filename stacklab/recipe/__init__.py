"""The recipe: everything that decides a run, as one validated object that is saved as TOML."""

import os
import re
import tomllib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

import tomli_w
from pydantic import BeforeValidator, Field, ValidationError, model_validator

from stacklab.errors import InputError, suggestion
from stacklab.recipe.joins import JoinRequest, Joins, with_changed_path
from stacklab.recipe.parts import Answers as Answers
from stacklab.recipe.parts import (
    AnyCase,
    File,
    Names,
    Seconds,
    Section,
    Seed,
    Seeds,
    Trials,
    lowercase,
)
from stacklab.recipe.parts import AutoFeature as AutoFeature
from stacklab.recipe.parts import Kind as Kind
from stacklab.recipe.parts import Mode as Mode
from stacklab.recipe.parts import Model as Model
from stacklab.recipe.parts import Range as Range
from stacklab.recipe.parts import Space as Space
from stacklab.recipe.parts import Task as Task
from stacklab.recipe.spans import gap_as_text, parse_gap

HOLDOUT_SHARE = 0.25
# The keys that have no say in how the data is read.
TRAINING_KEYS = frozenset(
    {"mode", "models", "layer", "combiner", "passthrough", "refit", "tune", "model"}
    | {
        "repeats",
        "seed",
        "seeds",
        "budget",
        "fit_timeout",
        "jobs",
        "gpus",
        "cluster",
        "holdout_share",
    }
    | {"lab", "out", "note", "embeddings"}
)
# The keys that each of several targets may set for itself.
TargetKey = Literal[
    "task",
    "metric",
    "positive",
    "answers",
    "drop",
    "mode",
    "models",
    "layer",
    "model",
    "combiner",
    "passthrough",
    "tune",
    "from-lab",
]
PER_TARGET_KEYS: tuple[TargetKey, ...] = get_args(TargetKey)


def _join_commas(value: object) -> object:
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else value


class Recipe(Section):
    """Its keys are the command line's option names. See docs/recipes.md."""

    data: File | None = None
    test: File | None = None
    sample: File | None = None
    labels: File | None = None
    join: Joins = ()
    extra: File | None = None
    extra_as: AnyCase[Literal["rows", "features", "both"]] = "rows"
    target: Annotated[str, BeforeValidator(_join_commas)] | None = None
    id: Annotated[str, BeforeValidator(_join_commas)] | None = None
    drop: Names = ()
    weight: str | None = None
    task: AnyCase[Task] | None = None
    positive: Annotated[str, BeforeValidator(str)] | None = None
    metric: str | None = None
    answers: AnyCase[Answers] | None = None
    kind: dict[str, AnyCase[Kind]] = {}  # noqa: RUF012 (pydantic copies it)
    drop_unlabelled: bool = False
    sep: str | None = None
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    date_order: AnyCase[Literal["dmy", "mdy", "ymd"]] | None = None
    header_row: Annotated[int, Field(ge=1)] | None = None
    sheet: str | None = None

    mode: AnyCase[Mode] = "cv"
    models: Names | None = None
    layer: tuple[Names, ...] = ()
    features: Annotated[str, BeforeValidator(_join_commas)] | None = None
    embeddings: str | None = None
    combiner: str = "auto"
    passthrough: bool = False
    refit: bool = False
    tune: Trials = 0
    oof: File | None = None
    from_lab: bool | tuple[str, ...] = False

    folds: Annotated[int, Field(ge=2, le=1000)] = 5
    holdout_share: Annotated[float, Field(ge=0.001, le=0.5)] = HOLDOUT_SHARE
    repeats: Annotated[int, Field(ge=1, le=100)] = 1
    group: str | None = None
    group_copies: bool = False
    time: str | None = None
    gap: Annotated[str, BeforeValidator(gap_as_text)] | None = None
    fold_column: str | None = None
    seed: Seed = 42
    seeds: Seeds = 1

    budget: Seconds | None = None
    fit_timeout: Seconds | None = None
    jobs: Annotated[int, Field(ge=-1)] | None = None
    gpus: Annotated[int, Field(ge=0)] = 0
    cluster: str | None = None
    lab: File = Path(".stacklab")
    out: File = Path("submission.csv")
    json_: bool = False
    note: str | None = None
    code: File | None = None

    model: dict[str, Model] = {}  # noqa: RUF012 (pydantic copies it)
    per_target: dict[str, dict[TargetKey, Any]] = {}  # noqa: RUF012 (pydantic copies it)
    all_targets: tuple[str, ...] = ()  # in the recipe of one target: those that share its folds

    @model_validator(mode="before")
    @classmethod
    def _layers_imply_multilayer(cls, keys: Any) -> Any:
        if (
            isinstance(keys, dict)
            and keys.get("layer")
            and lowercase(keys.get("mode", "cv")) == "cv"
        ):
            return {**keys, "mode": "multilayer"}
        return keys

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        repeated, has_external = self.repeats > 1, bool(self.oof or self.from_lab)
        naive = self.mode == "naive"
        if self.layer and self.mode != "multilayer":
            raise ValueError(f"--layer needs --mode multilayer, not {self.mode}")
        if not all(self.layer):
            raise ValueError("--layer needs at least one model")
        if self.gap is not None and parse_gap(self.gap).size and not self.time:
            raise ValueError("--gap needs --time COL, which says what comes before a fold")
        if self.extra_as != "rows" and not self.extra:
            raise ValueError(f"--extra-as {self.extra_as} needs --extra FILE")
        conflicts = [
            (self.time and repeated, "--time", "--repeats: time splits are the same every time"),
            (self.time and self.group, "--time", "--group: a time split may cut through a group"),
            (
                self.time and self.group_copies,
                "--time",
                "--group-copies: copies may differ in time",
            ),
            (self.time and self.fold_column, "--time", "--fold-column: each decides the folds"),
            (self.fold_column and repeated, "--fold-column", "--repeats: its folds are fixed"),
            (self.gpus and self.cluster, "--gpus", "--cluster: only this machine's are counted"),
            (naive and self.gap, "--mode naive", "--gap: it has no folds"),
            (naive and repeated, "--mode naive", "--repeats: it has no folds"),
            (naive and self.fold_column, "--mode naive", "--fold-column: it has no folds"),
            (naive and has_external, "--mode naive", "--oof or --from-lab: they need folds"),
        ]
        for is_conflict, flag, other in conflicts:
            if is_conflict:
                raise ValueError(f"{flag} cannot go with {other}")
        if self.models in ((), ("none",)) and not has_external:
            raise ValueError("--models none leaves nothing to stack: add --oof DIR or --from-lab")
        for name in self.model:
            if name == "none" or not re.fullmatch(r"\w[\w.+ -]{0,79}", name):
                raise ValueError(f"{name!r} cannot name a model: use letters, digits and - _ . +")
        return self

    def keys_set(self) -> dict[str, Any]:
        """The keys that say more than their defaults do, under their names in TOML."""
        return self.model_dump(mode="json", by_alias=True, exclude_defaults=True) | self._kept_cv()

    def replace(self, **changes: Any) -> "Recipe":
        """A checked copy with other values for some keys."""
        return parse({**self.model_dump(exclude_defaults=True), **self._kept_cv(), **changes})

    @property
    def leaves_folds_open(self) -> bool:
        """Whether it has no word on them, so that a budget may choose."""
        return not {"mode", "folds"} & self.model_fields_set

    def _kept_cv(self) -> dict[str, Any]:
        """Beside a budget, even a default that was spelled out says something."""
        given = [key for key in ("mode", "folds") if key in self.model_fields_set]
        return {key: getattr(self, key) for key in given if self.budget}

    def for_reading(self) -> "Recipe":
        """A copy without its training keys. Recipes that are then equal load the same dataset."""
        unused = TRAINING_KEYS - {"lab", "out"}  # these tell an earlier submission from a sample
        defaults = {key: Recipe.model_fields[key].default for key in unused}
        return self.model_copy(update=defaults)

    @property
    def data_name(self) -> str:
        if not (data := self.data):
            return ""
        if data.name.endswith(".frame.parquet"):  # from `stacklab.train`, in a folder for its hash
            return f"frame {data.parent.name[:6]}"
        return data.parent.name if data.name.lower().startswith("train.") else data.name

    @property
    def joins(self) -> list[JoinRequest]:
        return list(map(JoinRequest.parse, self.join))

    @property
    def join_files(self) -> list[Path]:
        return [join.file for join in self.joins]

    @property
    def notebook_code(self) -> Path:
        """Where `stacklab.train` keeps the objects of notebooks, as modules."""
        return self.lab / "code"

    @property
    def code_folders(self) -> list[Path]:
        """Those that hold the modules which it names."""
        return [path for path in (self.code, self.notebook_code) if path and path.is_dir()]

    def anchored(self, folder: Path) -> "Recipe":
        """A copy whose relative paths are read from `folder`, so that it runs from anywhere."""
        return self.model_copy(update=_absolute_paths(self, folder))

    def to_toml(self) -> str:
        return tomli_w.dumps(_none_as_string(self.keys_set()))


def parse(keys: Mapping[str, Any], source: str = "", **overrides: Any) -> Recipe:
    """An error names the `source` of the keys, unless one of the `overrides` is at fault."""
    try:
        return Recipe.model_validate({**keys, **overrides})
    except ValidationError as error:
        overridden = any(_field_name(str(key)) in overrides for key in error.errors()[0]["loc"][:1])
        prefix = f"{source}: " if source and not overridden else ""
        raise InputError(prefix + _explain(error)) from None


def model_keys(name: str, keys: Mapping[str, Any]) -> dict[str, Any]:
    """A model as Python code gives it: `use` may be left out, and other keys are its parameters."""
    known = {key: value for key, value in keys.items() if _field_name(key) in Model.model_fields}
    params = {key: value for key, value in keys.items() if key not in known}
    params = {key: _plain(value) for key, value in {**known.get("params", {}), **params}.items()}
    return {"use": name, **known, "params": params}


def _plain(value: Any) -> Any:
    """A search may give NumPy's numbers, or tuples, where a recipe has plain values."""
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return value.tolist() if hasattr(value, "tolist") else value


def load(path: Path, **overrides: Any) -> Recipe:
    """Read a recipe. Its own paths are relative to it; `overrides` win over its keys."""
    try:
        keys = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        nearby = suggestion(path.name, (file.name for file in path.parent.glob("*.toml")))
        raise InputError(f"There is no recipe {path}. {nearby}".strip()) from None
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{path} cannot be read as a TOML recipe: {error}") from None
    keys = {_field_name(key): value for key, value in keys.items()}
    if lowercase(overrides.get("mode", "multilayer")) != "multilayer":
        keys.pop("layer", None)
    if "layer" in overrides:
        keys.pop("mode", None)
    recipe = parse(keys, str(path), **overrides)
    paths = _absolute_paths(recipe, path.parent)
    own = {*keys, "code"}.difference(overrides).intersection(paths)
    return recipe.model_copy(update={key: paths[key] for key in own})


def changed_paths(
    keys: Iterable[tuple[str, Any]], change: Callable[[Path], Path]
) -> dict[str, Any]:
    """Those of a recipe's keys that hold paths, with `change` applied to each path."""
    changed: dict[str, Any] = {}
    for key, value in keys:
        if key == "join":
            changed[key] = tuple(with_changed_path(text, change) for text in value)
        elif isinstance(value, Path):
            changed[key] = change(value)
    return changed


def _field_name(key: str) -> str:
    return "json_" if key == "json" else key.replace("-", "_")


def _absolute_paths(recipe: Recipe, folder: Path) -> dict[str, Any]:
    """Without --code, user code is looked for in `folder`."""

    def resolve(path: Path) -> Path:
        if path.parts[:1] == ("~",):
            return Path.home().joinpath(*path.parts[1:])
        return folder.absolute() / path

    def resolve_side_table(path: Path) -> Path:
        """Messages name it without its folder, so it is also looked for with the data."""
        data = resolve(recipe.data or Path())
        places = resolve(path), data / path, data.parent / path
        return next(filter(os.path.exists, places), places[0])

    paths = changed_paths([("code", Path()), *recipe], resolve)
    return paths | changed_paths([("join", recipe.join)], resolve_side_table)


def _none_as_string(value: Any) -> Any:
    """TOML has no null, so a parameter that is None is written as "None"."""
    if isinstance(value, dict):
        return {key: _none_as_string(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_none_as_string(item) for item in value]
    return "None" if value is None else value


_WANTED = {  # by the type of pydantic's error
    "int_parsing": "a whole number",
    "int_from_float": "a whole number",
    "int_type": "a whole number",
    "float_parsing": "a number",
    "float_type": "a number",
    "finite_number": "a finite number",
    "bool_parsing": "true or false",
    "string_type": "a text",
    "greater_than": "more than {gt:g}",
    "greater_than_equal": "at least {ge}",
    "less_than": "less than {lt}",
    "less_than_equal": "at most {le}",
}


def _explain(error: ValidationError) -> str:
    first = error.errors()[0]
    where = [str(part) for part in first["loc"]]
    if first["type"] == "extra_forbidden":
        section = Recipe if len(where) == 1 else Model if len(where) == 3 else Range
        known = [field.alias or name for name, field in section.model_fields.items()]
        return f"Unknown key {'.'.join(where)!r}. {suggestion(where[-1], known)}"
    key = ".".join(where).replace("_", "-") if len(where) == 1 else ".".join(where)
    if first["type"] == "literal_error":
        choices = re.findall(r"'([^']+)'", first["ctx"]["expected"])
        return f"Unknown {key} {first['input']!r}. {suggestion(str(first['input']), choices)}"
    message = first["msg"].removeprefix("Value error, ")
    if wanted := _WANTED.get(first["type"]):
        message = f"give {wanted.format_map(first.get('ctx', {}))}, not {first['input']!r}"
    return f"{key}: {message}." if key else f"{message}."


MODES: tuple[Mode, ...] = get_args(Mode)
KINDS: tuple[Kind, ...] = get_args(Kind)
