"""Parameters that speak of classes. Users write their labels, and models learn codes from 0."""

from collections.abc import Mapping, Sequence
from typing import Any

from stacklab.errors import InputError, suggestion

_WEIGHTS = ("class_weight", "class_weights")
_LISTS = ("class_weights", "priors", "class_prior")  # one number for each class


def encode_class_params(
    params: Mapping[str, Any], labels: Sequence[str], present: Sequence[int]
) -> dict[str, Any]:
    """Those of `params` that speak of classes, for a model that knows just the codes `present`.

    It counts them from 0. A list follows the sorted labels, as in the libraries.
    """
    encoded: dict[str, Any] = {}
    for key, value in params.items() if labels else ():
        name = key.rpartition("__")[2]  # a pipeline puts its step's name first
        if name in _WEIGHTS and isinstance(value, Mapping):
            weights = {_code(name, label, labels): weight for label, weight in value.items()}
            encoded[key] = {index: weights.get(code, 1) for index, code in enumerate(present)}
        elif name in _LISTS and isinstance(value, list | tuple):
            if len(value) != len(labels):
                raise InputError(f"{name} needs one number for each of the {len(labels)} classes.")
            by_label = dict(zip(_sorted(labels), value, strict=True))
            encoded[key] = [by_label[labels[code]] for code in present]
    return encoded


def _code(parameter: str, label: object, labels: Sequence[str]) -> int:
    if str(label) in labels:
        return labels.index(str(label))
    normalised = [_normalised(known) for known in labels]
    if normalised.count(_normalised(label)) != 1:
        hint = suggestion(str(label), labels)
        raise InputError(f"{parameter} names {str(label)!r}, which is not a class. {hint}")
    return normalised.index(_normalised(label))


def _normalised(label: object) -> float | str:
    """The same for 1, "1.0" and True, and for each case of a word."""
    text = str(label).strip().casefold()
    try:
        return float({"true": "1", "false": "0"}.get(text, text))
    except ValueError:
        return text


def _sorted(labels: Sequence[str]) -> list[str]:
    numeric = all(isinstance(_normalised(label), float) for label in labels)
    return sorted(labels, key=_normalised if numeric else str)
