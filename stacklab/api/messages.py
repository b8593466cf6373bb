"""The command line's messages in Python's terms: arguments in place of flags."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from stacklab.errors import StacklabError
from stacklab.recipe import Recipe

_FLAG = re.compile(
    r"--(?P<name>[a-z]+(?:-[a-z]+)*)"
    r"(?: (?P<value>'[^']*'|(?:FILE|DIR|N|\d+|cv|holdout|multilayer|naive|binary|multiclass|"
    r"regression|none|local|rmsle|labels|probabilities)\b))?"
)
_DASHED_KEY = re.compile(r"^[a-z]+(-[a-z]+)+(?=:)")
_FRAME_FILE = re.compile(
    r"\b(data|test|sample|labels|extra|\w+(?=\.frame\.parquet))\.frame(\.parquet|$)"
)
_NOTEBOOK_MODULE = re.compile(r"\bnotebook_[0-9a-f]{16}:")


def in_python_terms(message: str) -> str:
    """For example, "Pass --mode cv or --fold-column" becomes 'Pass mode="cv" or `fold_column`'.

    A command to type, which ends a message, stays as it is.
    """

    def argument(flag: re.Match[str]) -> str:
        name, value = flag["name"].replace("-", "_"), flag["value"] or ""
        if name == "trust":
            return "trust=True"
        if name not in (*Recipe.model_fields, "max_models"):
            return flag[0]
        if value.isdigit() or value.startswith("'"):
            return f"{name}={value}"
        return f'{name}="{value}"' if value.islower() else f"`{name}`"

    message, *command = re.split(r"(?=\bstacklab (?:--|clean |runs |export ))", message, maxsplit=1)
    message = _DASHED_KEY.sub(lambda key: key[0].replace("-", "_"), message)
    message = _NOTEBOOK_MODULE.sub("", message)
    return _FRAME_FILE.sub(r"`\1`", _FLAG.sub(argument, message)) + "".join(command)


@contextmanager
def python_errors() -> Iterator[None]:
    try:
        yield
    except StacklabError as error:
        raise type(error)(in_python_terms(str(error))) from error.__cause__
