"""Results and tables on stdout."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from shlex import quote

from rich.cells import cell_len

from stacklab.errors import printable
from stacklab.events import ModelResult, Result, StackResult

_MOST_ROWS = 40


def print_line(text: str) -> None:
    print("\n" * text.startswith("\n") + printable(text.removeprefix("\n")))


def format_number(value: float | None, spec: str = ".6g") -> str:
    if value is None:
        return ""
    text = format(value, spec).removesuffix(".")
    return f"{float(text):.0f}" if "e+0" in text else text


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], right: Iterable[int] = ()
) -> None:
    """Columns as wide as their cells, so that nothing is ever cut off in a log."""
    lines = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    aligned = set(right)
    for line in lines:
        pads = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        cells = [
            pad + cell if index in aligned else cell + pad
            for index, (cell, pad) in enumerate(zip(line, pads, strict=True))
        ]
        print("  ".join(cells).rstrip())


def score_remark(scored: ModelResult | StackResult) -> str:
    """What must stand beside a score."""
    remarks = ["optimistic" if scored.optimistic else "", scored.decision_in_words()]
    return ", ".join(filter(None, remarks))


def print_result(found: Result, log: Path) -> None:
    stack, models = found.stack, found.models
    if len(models) > _MOST_ROWS:
        telling = sorted(
            models,
            key=lambda m: (m.label != stack.best_single, m.status == "done", -(m.weight or 0)),
        )
        models = [model for model in models if model in telling[:_MOST_ROWS]]
    rows = [
        [
            model.label,
            format_number(model.score, "#.6g") if model.status == "done" else model.status,
            format_number(model.spread, "#.2g"),
            f"{model.seconds:.1f}" if model.source == "trained" else model.source,
            format_number(model.weight, ".2f"),
            score_remark(model),
        ]
        for model in models
    ]
    top = [
        f"stack ({stack.combiner})",
        format_number(stack.score, "#.6g"),
        format_number(stack.spread, "#.2g"),
    ]
    header = ["model", found.metric, "spread", "seconds", "weight", ""]
    print_table(header, [[*top, "", "", score_remark(stack)], *rows], range(1, 5))
    if hidden := len(found.models) - len(models):
        print(f"and {hidden} more with less weight, which --json lists")
    fits = found.fits
    print_line(f"\n{stack.sentence()}")
    if stack.verdict == "clear loss":
        print_line(f"To submit that model: stacklab export --model {quote(stack.best_single)}")
    print(
        f"Run {found.run}: {fits.trained} fits trained, {fits.reused} reused, {fits.failed} failed."
    )
    if fits.failed:
        print_line(f"The tracebacks are in {log}.")
    if found.submission:
        print_line(f"Wrote {found.submission}.")
