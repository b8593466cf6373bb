"""What a run refuses in a features function's result, and what it warns of."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd

from stacklab.data.features.call import FeatureFunction, RowOrderError
from stacklab.data.features.values import differing, tells_rows_apart
from stacklab.data.frames import MISSING_TO_PANDAS
from stacklab.data.infer.roles import Roles
from stacklab.data.inputs import InputFiles
from stacklab.data.names import normalize_name, quote, quote_list
from stacklab.data.parse.fold_columns import parse_times
from stacklab.errors import InputError

_QUICK_SECONDS = 5  # a slower function is not run again just for a note


def check_names(function: FeatureFunction, result: pd.DataFrame, roles: Roles) -> None:
    if result.columns.empty:
        raise InputError(f"{function} returned no columns.")
    taken = {roles.target, *roles.id_names, roles.weight, roles.group, roles.time, roles.fold}
    for name in result:
        is_target = normalize_name(name) == normalize_name(roles.target)
        is_hidden = name in function.hidden or name not in roles.by_column
        if (is_hidden and name in taken) or (is_target and name not in roles.by_column):
            role = "target" if is_target else roles.by_column.get(name, "id")
            raise InputError(
                f"{function} returned {quote(name)}, which is the name of the {role} column. "
                "Give it another name."
            )


def check_order(function: FeatureFunction, frame: pd.DataFrame, result: pd.DataFrame) -> None:
    """Where too few columns came back to show the rows' order, it is given them backwards.

    A function that sorts the rows and renumbers them then returns a column just as it did before,
    and none that is reversed. One that numbers the rows does the former, but not the latter.
    """
    kept = [name for name in frame if name in result and result[name].equals(frame[name])]
    if tells_rows_apart(frame[kept]):
        return
    try:
        again = function(frame[::-1].reset_index(drop=True))
    except RowOrderError:
        raise
    except InputError:
        return  # it may insist on the order that it was written for
    names = [name for name in result if name in again and result[name].nunique(dropna=False) > 1]
    follows = any(not differing(result[name], again[name][::-1]).any() for name in names)
    if not follows and any(not differing(result[name], again[name]).any() for name in names):
        raise RowOrderError(
            f"{function} seems to sort the rows and renumber them. {RowOrderError.advice}"
        )


def about_id(function: FeatureFunction, before: pd.Series, after: pd.Series) -> Iterator[str]:
    if after.dtype.kind != "M" and not before.astype(str).equals(after.astype(str)):
        yield (
            f"{function} changes the id {quote(before.name)}, which stays as the files have it. "
            "To make those values a feature, give them a column of their own."
        )


def about_missing_words(function: FeatureFunction, frame: pd.DataFrame) -> Iterator[str]:
    texts = [name for name, column in frame.items() if column.dtype.kind == "O"]
    if words := {n: found for n in texts if (found := MISSING_TO_PANDAS & {*frame[n].unique()})}:
        yield (
            f"{function} gets words such as {quote(min(next(iter(words.values()))))} as text, "
            f"where pandas.read_csv gives missing values: in {quote_list(words)}."
        )


def about_chance(
    function: FeatureFunction, frame: pd.DataFrame, used: pd.DataFrame, seconds: float
) -> Iterator[str]:
    if seconds > _QUICK_SECONDS:
        return
    again = function(frame)
    if varying := [n for n in used if n not in again or differing(used[n], again[n]).any()]:
        yield (
            f"{function} gives other values of {quote_list(varying)} each time. So no fit will be "
            "reused, and this run cannot predict new rows. Give its random numbers a seed."
        )


def about_time(
    function: FeatureFunction,
    frame: pd.DataFrame,
    used: pd.DataFrame,
    files: InputFiles,
    roles: Roles,
    seconds: float,
) -> str:
    """The earlier half of the training rows must get the same features without the later rows."""
    assert roles.time
    sees = f"{function} sees later rows too, whatever --time says"
    flatters = "That flatters the scores, unless later rows are also known when you predict."
    if seconds <= _QUICK_SECONDS:
        with suppress(InputError):  # a row without a time, or a function that needs all the rows
            times = parse_times([files.train.column(roles.time)], roles.kinds.get(roles.time))
            rows = np.flatnonzero(times <= times.max() // 2)
            alone = function(frame.take(rows).reset_index(drop=True))
            shared = [name for name in used if name in alone]
            if ahead := [n for n in shared if differing(used[n].take(rows), alone[n]).any()]:
                return f"{sees}, and they change {quote_list(ahead)} in earlier ones. {flatters}"
            return f"{sees}. Without them, the earlier half of the rows got the same features."
    return f"{sees}, and a count or a mean over all rows looks ahead. {flatters}"
