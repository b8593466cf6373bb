"""A run's events on stderr: live bars on a terminal, plain lines in a log."""

import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, TextIO

from stacklab import events
from stacklab.cli.output import format_number, score_remark
from stacklab.errors import printable
from stacklab.events import Emit, Event

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


@contextmanager
def show_progress() -> Iterator[Emit]:
    with _screen() as stream:
        if stream.isatty() and os.environ.get("TERM") != "dumb":
            with _bars(stream) as show:
                yield show
        else:
            yield _Lines(stream)


@contextmanager
def stderr_printer() -> Iterator[Callable[[str], None]]:
    with _screen() as stream:
        yield lambda line: print(printable(line), file=stream)


def _screen() -> TextIO:
    """A copy of stderr, which stays on the screen while the run's own output is logged."""
    file = _Undaunted(os.dup(2), "w")  # a buffer would repeat a line that Ctrl-C lands on
    return io.TextIOWrapper(file, sys.stderr.encoding, "backslashreplace", line_buffering=True)


class _Undaunted(io.FileIO):
    """A reader that goes away, such as `head` or a terminal, does not end the run."""

    def write(self, content: "ReadableBuffer", /) -> int:
        with suppress(OSError):
            return super().write(content)
        return memoryview(content).nbytes


def _remarks(event: Event) -> list[str]:
    """The lines that stay on the screen."""
    match event:
        case events.Loaded():
            folds = f", {event.folds} folds" if event.folds > 1 else ""
            head = f"{event.name}: {event.rows:,} rows, {event.task}, {event.metric}, {event.mode}"
            return [head + folds, *(f"  {line}" for line in event.inferred)]
        case events.Noted():
            return [f"note: {event.text}"]
        case events.ModelEnded(result=model) if model.status == "done":
            spread = (
                f" +/- {format_number(model.spread, '.2g')}" if model.spread is not None else ""
            )
            beside = f" ({text})" if (text := score_remark(model)) else ""
            return [f"{model.label}: {format_number(model.score) or 'no score'}{spread}{beside}"]
    return []


class _Lines:
    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self.planned: dict[str, events.ModelPlanned] = {}
        self.fits_threshold = False
        self.told: dict[tuple[str, int], float] = {}

    def __call__(self, event: Event) -> None:
        for line in [*self._about_fits(event), *_remarks(event)]:
            print(printable(line), file=self.stream)

    def _about_fits(self, event: Event) -> Iterator[str]:
        match event:
            case events.Loaded():
                self.fits_threshold = event.fits_threshold
            case events.ModelPlanned():
                self.planned[event.label] = event
            case events.FitStarted():
                self.told[event.model, event.fit] = event.at
            case events.FitProgressed():
                first_trial = (event.unit, event.step) == ("trial", 1)
                if first_trial or event.at - self.told.get((event.model, event.fit), 0) > 10:
                    self.told[event.model, event.fit] = event.at
                    yield f"{self._cell(event.model, event.fit)} {event.unit} {event.step}"
            case events.FitEnded():
                took = f"{event.seconds:.1f} s" if event.status == "done" else event.status
                score = format_number(event.score)
                score += " with no threshold fitted" if score and self.fits_threshold else ""
                facts = [score, took, *(f"{k}={v}" for k, v in event.chosen.items())]
                yield f"{self._cell(event.model, event.fit)} {', '.join(filter(None, facts))}"

    def _cell(self, model: str, fit: int) -> str:
        planned = self.planned[model]
        return f"  {model} fit {fit + 1}/{planned.fits}{' (nested)' * (fit in planned.nested)}:"


@contextmanager
def _bars(stream: TextIO) -> Iterator[Emit]:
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
    whole = bars.add_task("all fits", total=None, step="")
    left: dict[str, int] = {}  # for each model, the fits that have not ended
    tasks: dict[str, progress.TaskID] = {}

    def show(event: Event) -> None:
        """A model has a bar only while it trains, since hundreds may be planned."""
        for line in _remarks(event):
            bars.console.print(printable(line), soft_wrap=True)
        match event:
            case events.ModelPlanned() if event.fits:
                left[event.label] = event.fits
                tasks[event.label] = bars.add_task(
                    printable(event.label), start=False, total=event.fits, visible=False, step=""
                )
                bars.update(whole, total=(bars.tasks[0].total or 0) + event.fits, step="")
            case events.FitStarted() if event.model in tasks:
                bars.start_task(tasks[event.model])
                bars.update(tasks[event.model], visible=True)
            case events.FitProgressed() if event.model in tasks:
                bars.update(tasks[event.model], step=f"{event.unit} {event.step}")
            case events.FitEnded() if event.model in tasks:
                left[event.model] -= 1
                bars.advance(tasks[event.model])
                bars.advance(whole)
            case events.ModelEnded(result=model) if model.label in tasks:
                bars.remove_task(tasks.pop(model.label))
                bars.update(whole, advance=left[model.label], step="" if tasks else "combining")

    with bars:
        yield show
