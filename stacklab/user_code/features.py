"""What a run's `features` names: a function from frame to frame, a transformer, or one of each."""

from dataclasses import dataclass
from inspect import signature
from typing import Any

from stacklab.errors import InputError
from stacklab.recipe import Recipe
from stacklab.user_code.modules import add_to_path, import_object


@dataclass(frozen=True)
class FeatureCode:
    """Each is a "module:name"."""

    function: str | None = None  # runs on all the rows, before they are split
    transformer: str | None = None  # is fitted inside each fold


def feature_code(recipe: Recipe) -> FeatureCode:
    references = [name.strip() for name in (recipe.features or "").split(",") if name.strip()]
    if not references:
        return FeatureCode()
    add_to_path(*recipe.code_folders)
    match [makes_transformer(_imported(reference)) for reference in references]:
        case [True]:
            return FeatureCode(transformer=references[0])
        case [False] | [False, True]:
            return FeatureCode(*references)
    raise InputError(
        "--features takes a function, a transformer, or a function and then a transformer. "
        "Call several functions from one, and join several transformers with make_pipeline."
    )


def makes_transformer(code: Any) -> bool:
    """A class does, and so does a function that needs no argument. Any other takes the frame."""
    try:
        signature(code).bind()
    except (TypeError, ValueError):  # a built-in function may have no signature
        return isinstance(code, type)
    return True


def _imported(reference: str) -> Any:
    if ":" not in reference:
        raise InputError(
            f'--features must look like "module:function", not {reference!r}. '
            "To leave out columns, pass --drop."
        )
    if not callable(code := import_object(reference)):
        raise InputError(f"--features {reference} is not a class or a function.")
    return code
