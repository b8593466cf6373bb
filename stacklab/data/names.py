"""Column names: matching them despite case or separators, and quoting them in messages."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from stacklab.errors import InputError, printable, suggestion

TARGET_NAMES = {"target", "label", "class", "y", "目的変数"}
ID_SEPARATOR = "\x1f"  # between the cells of a joint id, which is kept as one string


def normalize_name(name: str) -> str:
    """What "PassengerId", "passenger_id" and "Passenger ID" have in common."""
    return re.sub(r"[\s_.-]+", "", unicodedata.normalize("NFKC", name).casefold()) or name


def match_names(wanted: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """Each wanted name's known name: the same one, or else an unambiguous normalized match."""
    wanted, known = list(wanted), set(known)
    matched = {name: name for name in wanted if name in known}
    if rest := [name for name in wanted if name not in matched]:
        candidates = _by_unique_key(known - set(matched))
        for key, name in _by_unique_key(rest).items():
            if key in candidates:
                matched[name] = candidates[key]
    return matched


def _by_unique_key(names: Iterable[str]) -> dict[str, str]:
    pairs = [(normalize_name(name), name) for name in names]
    counts = Counter(key for key, _ in pairs)
    return {key: name for key, name in pairs if counts[key] == 1}


def resolve_column(name: str, known: Sequence[str], asked_by: str = "") -> str:
    """The column that a user means."""
    if found := match_names([name], known):
        return found[name]
    where = f" in {asked_by}" if asked_by else ""
    hint = printable(suggestion(name, known))
    raise InputError(f"Unknown column {quote(name)}{where}. {hint}".strip())


def unique_names(header: Sequence[str]) -> list[str]:
    """A second "age" becomes "age (2)". A blank name becomes "Unnamed: 3", as in pandas."""
    names: dict[str, None] = {}
    copies: Counter[str] = Counter()
    for position, written in enumerate(header):
        name = stem = written or f"Unnamed: {position}"
        while name in names:
            copies[stem] += 1
            name = f"{stem} ({copies[stem] + 1})"
        names[name] = None
    return list(names)


def is_index(name: str) -> bool:
    """Whether this is what pandas or R calls the row numbers that it adds to a file."""
    pattern = r"Unnamed: 0(\.\d+)?|__index_level_\d+__|__null_dask_index__|\.\.\.1"
    return bool(re.fullmatch(pattern, name))


def quote(value: object) -> str:
    text = str(value).replace(ID_SEPARATOR, ", ")
    return f"'{printable(text[:60])}{'...' if len(text) > 60 else ''}'"


def quote_list(values: Iterable[object], most: int = 5, show: Callable[..., str] = quote) -> str:
    values = list(values)
    more = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(show, values[:most])) + more


def count_of(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def resolve_columns(text: str, known: Sequence[str], asked_by: str = "") -> list[str]:
    """The columns of a list such as "a,b". A name that holds commas itself matches first."""
    parts, columns = text.split(","), []
    while parts:
        names = [",".join(parts[:end]).strip() for end in range(len(parts), 0, -1)]
        name = next((name for name in names if match_names([name], known)), names[-1])
        columns.append(resolve_column(name, known, asked_by))
        del parts[: name.count(",") + 1]
    return list(dict.fromkeys(columns))
