"""What a recipe is made of: the types of its fields, and the [model.NAME] tables."""

from pathlib import Path
from typing import Annotated, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    model_validator,
)

Task = Literal["binary", "multiclass", "regression"]
Mode = Literal["holdout", "cv", "multilayer", "naive"]
Answers = Literal["labels", "probabilities"]
Kind = Literal["number", "category", "date", "text"]
AutoFeature = Literal[
    "arithmetic",
    "target",
    "crosses",
    "counts",
    "splines",
    "ngrams",
    "wide-arithmetic",
    "ratios",
    "wide-crosses",
    "group-means",
    "values",
    "digits",
]
Stopping = Literal["parts", "inner", "off"]

T = TypeVar("T")


def _split_commas(value: object) -> object:
    if isinstance(value, str):
        return [name.strip() for name in value.split(",") if name.strip()]
    return value


def lowercase(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def check_path(path: Path) -> Path:
    if "\0" in str(path):
        raise ValueError("a path cannot hold a null character")
    return path


Names = Annotated[tuple[str, ...], BeforeValidator(_split_commas)]
AnyCase = Annotated[T, BeforeValidator(lowercase)]
File = Annotated[Path, AfterValidator(check_path)]
Seconds = Annotated[float, Field(gt=0, le=1e8)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Seeds = Annotated[int, Field(ge=1, le=100)]
Trials = Annotated[int, Field(ge=0, le=100_000)]


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        defer_build=True,
        alias_generator=lambda name: name.rstrip("_").replace("_", "-"),
        validate_by_name=True,
        coerce_numbers_to_str=True,
    )


class Range(Section):
    """The values that tuning may try for a parameter. Two whole bounds give whole values."""

    low: int | float
    high: int | float
    log: bool = False

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if not self.low <= self.high or (self.log and self.low <= 0):
            raise ValueError("low must be at most high, and above 0 on a log scale")
        return self


Space = dict[str, Range | Annotated[list[JsonValue], Field(min_length=1)]]


class Model(Section):
    """A named estimator with its preprocessing and parameters. See docs/recipes.md."""

    use: str
    params: dict[str, JsonValue] = {}
    columns: Names | None = None
    features: str | None = None
    embeddings: str | None = None
    auto_features: Annotated[tuple[AutoFeature, ...], BeforeValidator(_split_commas)] | None = None
    fill: dict[str, Names] = {}
    log_target: bool | None = None
    tune: Trials | None = None
    space: Space | None = None
    stopping: Stopping | None = None
    seed: Seed | None = None
    seeds: Seeds | None = None
    max_rows: Annotated[int, Field(ge=10)] | None = None
    also_refit: bool = False
    cut: tuple[Annotated[int, Field(ge=0)], ...] = ()

    @property
    def reads(self) -> tuple[str, ...] | None:
        """The columns that it depends on, if not all."""
        if self.columns is None:
            return None
        return tuple(sorted({*self.columns, *self.fill}.union(*self.fill.values())))
