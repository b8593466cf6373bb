"""A run's events on stderr: live bars on a terminal, plain lines in a log."""

import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING, TextIO

from stacklab import events
from stacklab.errors import printable
from stacklab.events import Emit, Event, score_notes
from stacklab.score_text import format_number, format_score

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


@contextmanager
def show_progress() -> Iterator[Emit]:
    with _stderr_copy() as stream, progress_on(stream) as show:
        yield without_repeats(show)


def progress_on(stream: TextIO) -> AbstractContextManager[Emit]:
    is_terminal = stream.isatty() and os.environ.get("TERM") != "dumb"
    return _progress_bars(stream) if is_terminal else nullcontext(_LinePrinter(stream))


def without_repeats(show: Emit) -> Emit:
    """Several targets have most of their notes in common, and each is shown once."""
    seen: set[str] = set()

    def show_once(event: Event) -> None:
        if isinstance(event, events.Loaded):
            inferred = [line for line in event.inferred if line not in seen]
            seen.update(inferred)
            event = event.model_copy(update={"inferred": inferred})
        elif isinstance(event, events.Noted):
            if event.text in seen:
                return
            seen.add(event.text)
        show(event)

    return show_once


@contextmanager
def stderr_printer() -> Iterator[Callable[[str], None]]:
    with _stderr_copy() as stream:
        yield lambda line: print(printable(line), file=stream)


def _stderr_copy() -> TextIO:
    """A copy of stderr, which stays on the screen while the run's own output is logged."""
    file = _ErrorIgnoringFile(os.dup(2), "w")  # a buffer would repeat a line that Ctrl-C lands on
    return io.TextIOWrapper(file, sys.stderr.encoding, "backslashreplace", line_buffering=True)


class _ErrorIgnoringFile(io.FileIO):
    """A reader that goes away, such as `head` or a terminal, does not end the run."""

    def write(self, content: "ReadableBuffer", /) -> int:
        with suppress(OSError):
            return super().write(content)
        return memoryview(content).nbytes


def _summary_lines(event: Event) -> list[str]:
    """The lines that are printed with and without a terminal."""
    match event:
        case events.Loaded():
            folds = f", {event.folds} folds" if event.folds > 1 else ""
            head = f"{event.name}: {event.rows:,} rows, {event.task}, {event.metric}, {event.mode}"
            return [head + folds, *(f"  {line}" for line in event.inferred)]
        case events.TargetStarted():
            return event.lines()
        case events.Estimated() if event.is_notable:
            return [event.sentence()]
        case events.Noted():
            return [f"note: {event.text}"]
        case events.ModelEnded(result=model) if model.status == "done":
            spread = "" if model.spread is None else f" +/- {format_number(model.spread, '.2g')}"
            notes = f" ({text})" if (text := score_notes(model)) else ""
            return [f"{model.label}: {format_score(model.score) or 'no score'}{spread}{notes}"]
    return []


class _LinePrinter:
    """Prints a line for each fit that ends, and one every ten seconds for a slow fit."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self.planned: dict[str, events.ModelPlanned] = {}
        self.fits_threshold = False
        self.last_printed: dict[tuple[str, int], float] = {}

    def __call__(self, event: Event) -> None:
        for line in [*self._fit_lines(event), *_summary_lines(event)]:
            print(printable(line), file=self.stream)

    def _fit_lines(self, event: Event) -> Iterator[str]:
        match event:
            case events.Loaded():
                self.fits_threshold = event.fits_threshold
            case events.ModelPlanned():
                self.planned[event.label] = event
            case events.FitStarted():
                self.last_printed[event.model, event.fit] = event.at
            case events.FitProgressed():
                silent_for = event.at - self.last_printed.get((event.model, event.fit), 0)
                if silent_for > 10 or (event.unit, event.step) == ("trial", 1):
                    self.last_printed[event.model, event.fit] = event.at
                    yield f"{self._fit_name(event.model, event.fit)} {event.unit} {event.step}"
            case events.FitEnded():
                outcome = f"{event.seconds:.1f} s" if event.status == "done" else event.status
                score = format_score(event.score)
                score += " before threshold tuning" if score and self.fits_threshold else ""
                details = [score, outcome, *(f"{k}={v}" for k, v in event.chosen.items())]
                yield f"{self._fit_name(event.model, event.fit)} {', '.join(filter(None, details))}"

    def _fit_name(self, model: str, fit: int) -> str:
        planned = self.planned[model]
        nested = " (nested)" if fit in planned.nested else ""
        seed = f" (seed {fit * planned.seeds // planned.fits + 1})" if planned.seeds > 1 else ""
        return f"  {model} fit {fit + 1}/{planned.fits}{seed}{nested}:"


@contextmanager
def _progress_bars(stream: TextIO) -> Iterator[Emit]:
    from rich import progress
    from rich.console import Console

    bars = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(bar_width=24),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.fields[step]}", markup=False),
        console=Console(file=stream, markup=False, highlight=False, emoji=False),
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    overall = bars.add_task("all fits", total=None, step="")
    remaining: dict[str, int] = {}  # for each model, the fits that have not ended
    tasks: dict[str, progress.TaskID] = {}

    def show(event: Event) -> None:
        """A model has a bar only while it trains, since hundreds may be planned."""
        for line in _summary_lines(event):
            bars.console.print(printable(line), soft_wrap=True)
        match event:
            case events.ModelPlanned() if event.fits:
                remaining[event.label] = event.fits
                tasks[event.label] = bars.add_task(
                    printable(event.label), start=False, total=event.fits, visible=False, step=""
                )
                bars.update(overall, total=(bars.tasks[0].total or 0) + event.fits, step="")
            case events.FitStarted() if event.model in tasks:
                bars.start_task(tasks[event.model])
                bars.update(tasks[event.model], visible=True)
            case events.FitProgressed() if event.model in tasks:
                bars.update(tasks[event.model], step=f"{event.unit} {event.step}")
            case events.FitEnded() if event.model in tasks:
                remaining[event.model] -= 1
                bars.advance(tasks[event.model])
                bars.advance(overall)
            case events.ModelEnded(result=model) if model.label in tasks:
                bars.remove_task(tasks.pop(model.label))
                step = "" if tasks else "combining"
                bars.update(overall, advance=remaining[model.label], step=step)

    with bars:
        yield show
