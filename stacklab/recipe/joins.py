"""What one --join says: FILE[:KEYS[:OPTIONS]]. See docs/joins.md."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator

from stacklab.recipe.names import COMPRESSIONS, FORMATS
from stacklab.recipe.parts import check_path

# A path may hold colons, and a column's name anything. So the file ends with its suffix, or else
# at the first colon after its last slash.
_SUFFIX = "|".join(map(re.escape, FORMATS + COMPRESSIONS))
_FILE = re.compile(rf"(?is).*?(?:{_SUFFIX})/?(?=:|$)|(?:.*/)?[^:]*")
_OPTION = r"\s*(?:lookup|summary|time=[^,]+|lag=[^,]+)\s*"
_FORM = "FILE[:THEIRS=OURS[:OPTIONS]]"


@dataclass(frozen=True)
class JoinRequest:
    file: Path
    keys: str = ""  # as written, since only the tables can tell a name that holds "," or "="
    how: Literal["lookup", "summary"] | None = None
    time: str | None = None  # the side table's time column, or "none"
    lag: str | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        file, rest = split_join(text)
        if not file.strip():
            raise ValueError(f"{text!r} names no file. Write {_FORM}")
        keys, colon, options = rest[1:].rpartition(":")
        if not colon or not re.fullmatch(rf"{_OPTION}(,{_OPTION})*|", options):
            keys, options = rest[1:], ""
        pairs = [option.strip().partition("=") for option in options.split(",")]
        given = {name: value.strip() for name, _, value in pairs}
        if {"lookup", "summary"} <= given.keys():
            raise ValueError(f"{text!r} asks for both a lookup and a summary. Choose one")
        return cls(
            check_path(Path(file)),
            keys.strip(),
            "lookup" if "lookup" in given else "summary" if "summary" in given else None,
            given.get("time"),
            given.get("lag"),
        )


def split_join(text: str) -> tuple[str, str]:
    """The file, and the rest from its colon on."""
    found = _FILE.match(text)
    assert found
    return found[0], text[found.end() :]


def with_changed_path(text: str, change: Callable[[Path], Path]) -> str:
    """The file keeps its name even if it is a link, since columns are named after it."""
    written, rest = split_join(text)
    new = change(file := Path(written))
    return f"{new if new.name == file.name else change(file.parent) / file.name}{rest}"


def _as_texts(value: object) -> object:
    items = [value] if isinstance(value, str | os.PathLike) else value
    if not isinstance(items, list | tuple):
        return items
    return [os.fspath(item) if isinstance(item, os.PathLike) else item for item in items]


def _checked(texts: tuple[str, ...]) -> tuple[str, ...]:
    for text in texts:
        JoinRequest.parse(text)
        if texts.count(text) > 1:
            raise ValueError(f"{text!r} is given twice")
    return texts


Joins = Annotated[tuple[str, ...], BeforeValidator(_as_texts), AfterValidator(_checked)]
