"""Column names: telling that two spellings mean one column, and quoting them in messages."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from stacklab.errors import InputError, printable, suggestion


def normalize_name(name: str) -> str:
    """What "PassengerId", "passenger_id" and "Passenger ID" have in common."""
    return re.sub(r"[\s_.-]+", "", unicodedata.normalize("NFKC", name).casefold()) or name


def match_names(wanted: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """For each wanted name its known one: the same, or else the only one that is loosely so."""
    wanted, known = list(wanted), set(known)
    found = {name: name for name in wanted if name in known}
    rest = [name for name in wanted if name not in found]
    free = {name: normalize_name(name) for name in known - set(found)} if rest else {}
    offers, bids = Counter(free.values()), Counter(map(normalize_name, rest))
    by_key = {key: name for name, key in free.items() if offers[key] == bids[key] == 1}
    return found | {
        name: by_key[normalize_name(name)] for name in rest if normalize_name(name) in by_key
    }


def resolve_column(name: str, known: Sequence[str], asked_by: str = "") -> str:
    """The column that a user means."""
    if found := match_names([name], known):
        return found[name]
    where = f" in {asked_by}" if asked_by else ""
    hint = printable(suggestion(name, known))
    raise InputError(f"Unknown column {quote(name)}{where}. {hint}".strip())


def unnamed(position: int) -> str:
    """The name of a column without one. pandas calls it so too, and writes that into files."""
    return f"Unnamed: {position}"


def unique_names(header: Sequence[str]) -> list[str]:
    """A name of its own for each column: a second "age" becomes "age (2)"."""
    names: dict[str, None] = {}
    copies: Counter[str] = Counter()
    for position, written in enumerate(header):
        name = stem = written or unnamed(position)
        while name in names:
            copies[stem] += 1
            name = f"{stem} ({copies[stem] + 1})"
        names[name] = None
    return list(names)


def is_index(name: str) -> bool:
    """Whether this is what pandas or R calls the row numbers that it adds to a file."""
    return bool(
        re.fullmatch(r"Unnamed: 0(\.\d+)?|__index_level_\d+__|__null_dask_index__|\.\.\.1", name)
    )


def quote(value: object) -> str:
    text = str(value)
    return f"'{printable(text[:60])}{'...' if len(text) > 60 else ''}'"


def quote_list(values: Iterable[object], most: int = 5) -> str:
    values = list(values)
    more = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(quote, values[:most])) + more


def count_of(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
