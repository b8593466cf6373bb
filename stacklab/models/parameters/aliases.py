"""The several names that a library takes for one parameter."""

from collections.abc import Mapping
from typing import Any

from stacklab.errors import InputError

Aliases = Mapping[str, str]  # each name of a parameter, and its main name


def by_main_name(params: Mapping[str, Any], aliases: Aliases) -> dict[str, Any]:
    return {aliases.get(name, name): value for name, value in params.items()}


def without(
    params: Mapping[str, Any], taken: Mapping[str, Any], aliases: Aliases
) -> dict[str, Any]:
    """Those of `params` that `taken` does not hold under any name."""
    fixed = by_main_name(taken, aliases)
    return {name: value for name, value in params.items() if aliases.get(name, name) not in fixed}


def check_named_once(params: Mapping[str, Any], aliases: Aliases) -> None:
    first: dict[str, str] = {}
    for name in params:
        other = first.setdefault(aliases.get(name, name), name)
        if params[other] != params[name]:
            raise InputError(f"{other} and {name} are one parameter. Keep one of them.")


def parse_aliases(text: str) -> Aliases:
    """From words such as "main=alias=alias"."""
    groups = [word.split("=") for word in text.split()]
    return {name: group[0] for group in groups for name in group}
