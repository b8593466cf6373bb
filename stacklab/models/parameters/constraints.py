"""Parameters that speak of columns. Users write their own columns, and models read a matrix.

The matrix has its categories first, several columns for a date and none for a constant, so a
position in it means nothing to a user.
"""

from ast import literal_eval
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from stacklab.errors import InputError, suggestion
from stacklab.models.parameters.aliases import Aliases
from stacklab.recipe import Kind

_MONOTONE = ("monotone_constraints", "monotonic_cst")
_GROUPS = ("interaction_constraints", "interaction_cst")
# These hold one number for each column. A column that is left out gets this one.
_DEFAULTS = dict.fromkeys(_MONOTONE, 0) | {
    "feature_weights": 1.0,
    "feature_contri": 1.0,
    "cegb_penalty_feature_lazy": 0.0,
    "cegb_penalty_feature_coupled": 0.0,
    "first_feature_use_penalties": 0.0,
    "per_object_feature_penalties": 0.0,
}

# The parameters that cannot mean the user's columns, and what to do instead.
_REFUSED = {
    "categorical_feature categorical_features cat_features text_features feature_types": (
        "stacklab tells each model which columns are categories. Pass --kind COLUMN=category."
    ),
    "ignore_column ignored_features": "List the columns that the model reads in its `columns`.",
    "label_column weight_column group_column": "Pass --target, --weight or --group.",
    "missing zero_as_missing": "A model reads centred numbers. Leave missing values blank.",
    "class_names target_border": "stacklab tells each model the classes. Pass --positive.",
    "max_bin_by_feature forcedsplits_filename forcedbins_filename per_feature_ctr input_borders "
    "per_float_feature_quantization fixed_binary_splits embedding_features": (
        "A model reads encoded columns, whose positions and values are not yours."
    ),
}


@dataclass(frozen=True)
class ColumnSource:
    """Where a column of the matrix comes from."""

    column: str
    is_monotone: bool  # it is the column's number, at most shifted and scaled


def constraints_in(params: Mapping[str, Any], aliases: Aliases) -> dict[str, str]:
    """The parameters that speak of columns, with their main names."""
    mains = {name: aliases.get(name, name) for name in params}
    unset: list[Any] = [None, "None", "", "pairwise", "no_interactions", [], {}]  # name no column
    return {
        name: main
        for name, main in mains.items()
        if (main in _DEFAULTS or main in _GROUPS) and params[name] not in unset
    }


def check_allowed(params: Mapping[str, Any], *, user_class: bool) -> None:
    """A user's own class may mean anything by a word such as "missing"."""
    for names, advice in _REFUSED.items():
        for name in names.split():
            value = params.get(name)
            unset = value is False or value in (None, "None", "auto", "from_dtype")
            if not unset and (not user_class or "feature" in name):
                raise InputError(f"{name} cannot be set. {advice}")


def for_matrix(
    name: str, value: Any, kinds: Mapping[str, Kind], sources: Sequence[ColumnSource]
) -> Any:
    """A parameter's value for the matrix. `kinds` are those of the model's columns, in order."""
    if isinstance(value, str):
        value = _parse_list(name, value)
    if name in _GROUPS:
        return _groups(name, value, list(kinds), sources)
    numbers = _by_column(name, value, list(kinds))
    if name not in _MONOTONE:
        return [numbers.get(source.column, _DEFAULTS[name]) for source in sources]
    for column, direction in numbers.items():
        if direction and kinds[column] != "number":
            raise InputError(f"{name} needs numbers, and {column!r} is a {kinds[column]} column.")
    return [int(numbers.get(source.column, 0)) if source.is_monotone else 0 for source in sources]


def _parse_list(name: str, text: str) -> list[Any]:
    """The libraries also take lists as text, such as "(1,0,-1)" or "[0,1],[2]"."""
    try:
        value = literal_eval(text)
    except (ValueError, SyntaxError):
        raise InputError(f"{name} must be a list or a table, not {text!r}.") from None
    return list(value) if isinstance(value, list | tuple) else [value]


def _by_column(name: str, value: Any, columns: list[str]) -> dict[str, float]:
    if isinstance(value, Mapping):
        numbers = {_column(name, str(key), columns): number for key, number in value.items()}
    elif isinstance(value, list) and len(value) == len(columns):
        numbers = dict(zip(columns, value, strict=True))
    else:
        raise InputError(
            f"{name} needs one number for each of the model's {len(columns)} columns, "
            f'or a table by name such as {{ "{columns[0]}" = 1 }}.'
        )
    if not all(isinstance(number, int | float) for number in numbers.values()):
        raise InputError(f"{name} needs a number for each column that it names.")
    return numbers


def _groups(
    name: str, value: Any, columns: list[str], sources: Sequence[ColumnSource]
) -> list[list[int]]:
    if not isinstance(value, list) or not all(isinstance(group, list | tuple) for group in value):
        raise InputError(f'{name} needs lists of columns, such as [["{columns[0]}"]].')
    groups = [{_column(name, key, columns) for key in group} for group in value]
    indexes = [[i for i, s in enumerate(sources) if s.column in group] for group in groups]
    return [group for group in indexes if group]


def _column(parameter: str, key: object, columns: list[str]) -> str:
    """By its name in any case, or else by its position from 0."""
    text = str(key)
    named = [text] if text in columns else [c for c in columns if c.casefold() == text.casefold()]
    if named and isinstance(key, str):
        return named[0]
    if text.isdecimal() and int(text) < len(columns):
        return columns[int(text)]
    hint = suggestion(text, columns)
    raise InputError(f"{parameter} names {key!r}, which is not a column of the model. {hint}")
