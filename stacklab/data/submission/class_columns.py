"""Columns that stand for classes, in a sample submission or in outside predictions."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from stacklab.data.dataset import Schema
from stacklab.data.names import match_names
from stacklab.data.parse.categories import NUMERAL, match_categories, sort_categories
from stacklab.data.parse.numbers import matches


def class_columns(names: Sequence[str], classes: Sequence[str]) -> tuple[int, ...] | None:
    """The code of the class that each column names, if every class has exactly one column.

    The names may share a prefix or a suffix, as in "Status_C" and "C_proba". A column for a class
    that training never showed gets -1.
    """
    if not names:
        return None
    backwards = [name[::-1] for name in names]
    for start in range(_shared(names) + 1):
        for end in range(_shared(backwards) + 1):
            codes = _codes([name[start : len(name) - end] for name in names], classes)
            if sorted(code for code in codes if code >= 0) == list(range(len(classes))):
                return codes
    return None


def sorted_codes(schema: Schema) -> tuple[int, ...]:
    """The codes in the order that scikit-learn gives their labels: capitals come first."""
    are_numbers = matches(pa.array(schema.classes), NUMERAL).all()
    return tuple(
        map(schema.classes.index, (sort_categories if are_numbers else sorted)(schema.classes))
    )


def _shared(names: Sequence[str]) -> int:
    """The length of the start that all names have in common, up to what a prefix may be."""
    same = [len(set(letters)) == 1 for letters in zip(*names, strict=False)][:40]
    return [*same, False].index(False)


def _codes(names: list[str], classes: Sequence[str]) -> tuple[int, ...]:
    codes = match_categories(pa.array(names, pa.string()), pa.array(classes, pa.string()))
    # "Low_Risk" for "Low Risk"; but no sign or point may go, or -1 would pass for 1.
    worded = [label for label in classes if not re.fullmatch(r"[-+\d.]*", label)]
    loosely = match_names(names, worded)
    for at in np.flatnonzero(codes < 0):
        codes[at] = classes.index(loosely[names[at]]) if names[at] in loosely else -1
    return tuple(codes.tolist())
