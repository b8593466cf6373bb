"""Columns that stand for classes, in a sample submission or in an --oof file."""

import re
from collections.abc import Sequence

import numpy as np

from stacklab.data.dataset import Schema
from stacklab.data.names import match_names
from stacklab.data.parse.categories import are_numerals, match_categories, sort_categories


def class_columns(names: Sequence[str], classes: Sequence[str]) -> tuple[int, ...] | None:
    """The code of the class that each column names, if every class has exactly one column.

    The names may share a prefix or a suffix, as in "Status_C" and "C_proba". A column for a class
    that training never showed gets -1.
    """
    if not names:
        return None
    reversed_names = [name[::-1] for name in names]
    for start in range(_shared_prefix_length(names) + 1):
        for end in range(_shared_prefix_length(reversed_names) + 1):
            codes = _codes([name[start : len(name) - end] for name in names], classes)
            if sorted(code for code in codes if code >= 0) == list(range(len(classes))):
                return codes
    return None


def numbered_columns(names: Sequence[str]) -> tuple[int, ...] | None:
    """Each column's place from 0, if the names only count them, as 0, 1, 2 or p1, p2, p3 do."""
    counts = ([str(first + place) for place in range(len(names))] for first in (0, 1))
    return next(filter(None, (class_columns(names, numbers) for numbers in counts)), None)


def sorted_codes(schema: Schema) -> tuple[int, ...]:
    """The codes in the order that scikit-learn gives their labels: capitals come first."""
    classes = schema.classes
    labels = sort_categories(classes) if are_numerals(classes) else sorted(classes)
    return tuple(map(classes.index, labels))


def _shared_prefix_length(names: Sequence[str]) -> int:
    same = [len(set(letters)) == 1 for letters in zip(*names, strict=False)][:40]
    return [*same, False].index(False)


def _codes(names: list[str], classes: Sequence[str]) -> tuple[int, ...]:
    codes = match_categories(names, classes)
    # "Low_Risk" matches "Low Risk". Numbers are left out, or -1 would match 1.
    words = [label for label in classes if not re.fullmatch(r"[-+\d.]*", label)]
    loose = match_names(names, words)
    for index in np.flatnonzero(codes < 0):
        if names[index] in loose:
            codes[index] = classes.index(loose[names[index]])
    return tuple(codes.tolist())
