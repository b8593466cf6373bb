"""Lines, numbers and tables on stdout."""

import sys
from collections.abc import Container, Iterable, Sequence

from rich.cells import cell_len

from stacklab.errors import printable


def print_line(text: str) -> None:
    """Print text that may hold users' names. Only a leading newline is kept as one."""
    print("\n" * text.startswith("\n") + printable(text.removeprefix("\n")))


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], align_right: Container[int] = ()
) -> None:
    """Columns are as wide as their cells, so that nothing is ever cut off in a log."""
    lines = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        for index, cell in enumerate(line):
            padding = " " * (widths[index] - cell_len(cell))
            line[index] = padding + cell if index in align_right else cell + padding
        print("  ".join(line).rstrip())


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print(f"note: {printable(note)}", file=sys.stderr)
