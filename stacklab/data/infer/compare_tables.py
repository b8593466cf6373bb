"""What the names and the first rows of two tables say about their columns."""

from collections.abc import Iterable

from stacklab.data.names import is_index, match_names
from stacklab.data.parse.numbers import MISSING
from stacklab.data.read.table import TableFile
from stacklab.recipe import Recipe


def is_blank(table: TableFile, name: str) -> bool:
    return all(cell.lower() in MISSING for cell in table.head[name])


def is_constant(table: TableFile, name: str) -> bool:
    return len(set(table.head[name])) == 1


def has_row_for_each(table: TableFile, test: TableFile) -> bool:
    """It may seem one row short, if it has no header."""
    return test.n_rows - table.n_rows in (0, 1)


def added_columns(table: TableFile, base: TableFile) -> list[str]:
    """Those that `base` lacks or leaves blank."""
    shared = match_names(table.names, base.names)

    def is_added(name: str) -> bool:
        return name not in shared or is_blank(base, shared[name]) > is_blank(table, name)

    return [name for name in table.names if is_added(name) and not is_index(name)]


def among(names: Iterable[str], known: Iterable[str]) -> list[str]:
    """The known names that these mean."""
    return list(match_names(names, known).values())


def target_flag(recipe: Recipe) -> list[str]:
    """What --target may name: one column, or several with commas between."""
    if recipe.all_targets:
        return list(recipe.all_targets)
    text = recipe.target or ""
    return [name.strip() for name in dict.fromkeys([text, *text.split(",")]) if name]
