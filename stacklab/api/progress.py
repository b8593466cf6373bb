"""A run's progress while `train` waits: a table in Jupyter, and elsewhere that of `--batch`."""

import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from typing import Any

from stacklab import events
from stacklab.api.messages import in_python_terms
from stacklab.events import Emit, Event
from stacklab.run.progress import progress_on, without_repeats
from stacklab.score_text import format_score

_REDRAW_SECONDS = 0.3
_MOST_ROWS = 12


@contextmanager
def live_progress(*, enabled: bool) -> Iterator[Emit]:
    ipython = sys.modules.get("IPython")
    if not enabled:
        yield lambda _: None
    elif ipython and hasattr(ipython.get_ipython(), "kernel"):
        table = _NotebookTable(ipython.display.display)
        try:
            yield without_repeats(lambda event: table.update(_reworded(event)))
        finally:
            table.draw()
    else:
        with progress_on(sys.stderr) as show:
            yield without_repeats(lambda event: show(_reworded(event)))


def _reworded(event: Event) -> Event:
    if isinstance(event, events.Noted):
        return event.model_copy(update={"text": in_python_terms(event.text)})
    if isinstance(event, events.Loaded):
        name, metric, *inferred = map(in_python_terms, [event.name, event.metric, *event.inferred])
        return event.model_copy(update={"name": name, "metric": metric, "inferred": inferred})
    return event


class _NotebookTable:
    """One output that is redrawn in place. It needs no widgets, so every front end shows it."""

    def __init__(self, display: Any) -> None:
        self.lines: list[str] = []
        self.planned: dict[str, int] = {}  # each model's fits
        self.ended = Counter[str]()
        self.outcomes: dict[str, str] = {}
        self.drawn = 0.0
        self.handle = display({"text/plain": "Reading the data"}, raw=True, display_id=True)

    def update(self, event: Event) -> None:
        match event:
            case events.Loaded():
                self.lines += [
                    f"{event.rows:,} rows, {event.task}, {event.metric}",
                    *event.inferred,
                ]
            case events.TargetStarted():
                self.lines += event.lines()
                self.planned, self.ended, self.outcomes = {}, Counter(), {}
            case events.Noted():
                self.lines.append(f"Note: {event.text}")
            case events.ModelPlanned():
                self.planned[event.label] = event.fits
            case events.FitEnded():
                self.ended[event.model] += 1
            case events.ModelEnded(result=model):
                self.outcomes[model.label] = format_score(model.score) or model.status
        is_rare = not isinstance(event, events.FitEnded | events.FitProgressed | events.FitStarted)
        if is_rare or time.monotonic() - self.drawn > _REDRAW_SECONDS:
            self.draw()

    def draw(self) -> None:
        """Under a budget there may be hundreds of models, so it shows the latest."""
        self.drawn = time.monotonic()
        rows = [
            f"<tr><td>{escape(name)}</td>"
            f'<td><progress value="{self.ended[name]}" max="{fits}"></progress></td>'
            f"<td>{self.ended[name]}/{fits}</td><td>{self.outcomes.get(name, '')}</td></tr>"
            for name, fits in list(self.planned.items())[-_MOST_ROWS:]
        ]
        total = f"{self.ended.total()} of {sum(self.planned.values())} fits"
        text = "<br>".join(map(escape, [*self.lines, total]))
        html = f'<div class="mathjax_ignore"><p>{text}</p><table>{"".join(rows)}</table></div>'
        plain = "\n".join([*self.lines, total])
        self.handle.update({"text/html": html, "text/plain": plain}, raw=True)
