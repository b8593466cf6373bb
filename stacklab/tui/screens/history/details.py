"""One run in words, or two side by side."""

from rich.cells import cell_len, set_cell_size

from stacklab.analysis.results import Difference
from stacklab.events import Result
from stacklab.tui import format as fmt
from stacklab.tui.state.history import HistoryEntry
from stacklab.tui.styles import MUTED, Span


def of_run(entry: HistoryEntry) -> list[Span]:
    if not (result := entry.result):
        endings = {"running": "is in progress", "stopped": "was stopped"}
        return [(f"This run {endings.get(entry.remark, entry.remark)}.", "")]
    stack = result.stack
    scores = [f"{n} {r.metric} {fmt.score(r.stack.score)}" for n, r in result.targets.items()]
    own = f"{result.metric} {fmt.score(stack.score)}, combined by {stack.combiner}"
    stopped = ", and then stopped" if entry.stopped else ""
    lines = {
        "stack": ", ".join(scores) or own,
        "labels": stack.describe_decision(),
        "mean" if scores else "gain": result.sentence(),
        "test": " ".join(result.remarks()),
        "models": ", ".join(entry.model_names),
        "work": f"{result.fits.summary()}, in {fmt.duration(result.seconds)}{stopped}",
        "note": entry.annotations.note,
    }
    return _labelled({title: text for title, text in lines.items() if text})


def of_pair(diff: Difference, first: Result | None, second: Result | None) -> list[Span]:
    sentences = "".join(f"{text}\n" for text in (diff.submissions, *diff.details) if text)
    changes = _labelled({name: f"{old} → {new}" for name, old, new in diff.changes})
    return [
        *fmt.verdict(diff.describe_gain(), diff.verdict),
        (f"\n{sentences}", ""),
        *(changes or [("The recipes are the same.", MUTED)]),
        ("\n\n", ""),
        *(_side_by_side(first, second) if first and second else []),
    ]


def _side_by_side(first: Result, second: Result) -> list[Span]:
    left, right = _scores(first), _scores(second)
    lines = {"": f"{'first':12}{'weight':10}{'second':12}weight"}
    lines |= {name: f"{left.get(name, '-'):22}{right.get(name, '-')}" for name in left | right}
    return _labelled(lines)


def _scores(result: Result) -> dict[str, str]:
    """Of the stack and its members, or of each target."""
    scores = {"stack": fmt.score(result.stack.score)}
    scores |= {name: fmt.score(own.stack.score) for name, own in result.targets.items()}
    for model in result.finished_models:
        weight = "" if model.weight is None else f"{model.weight:.2f}"
        scores[model.label] = f"{fmt.score(model.score):12}{weight}"
    return scores


def _labelled(lines: dict[str, str]) -> list[Span]:
    width = max(map(cell_len, lines), default=0) + 2
    titled = (((set_cell_size(title, width), MUTED), text) for title, text in lines.items())
    return fmt.marked_lines(titled)
