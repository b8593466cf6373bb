"""The run on the screen: its events so far, and the members that the user has left out."""

import asyncio
from dataclasses import dataclass, field
from time import time

from stacklab.analysis.results import Restacked
from stacklab.data.sources import find_sources
from stacklab.errors import StacklabError
from stacklab.events import Event, ModelResult, StackResult
from stacklab.lab.runs import RunFolder, State
from stacklab.recipe import Recipe
from stacklab.tui.state.progress import RunProgress

_EXPORTED = "exported: "


@dataclass
class RunView:
    run: RunFolder
    recipe: Recipe
    state: State
    progress: RunProgress = field(default_factory=RunProgress)
    stopping: bool = False
    left_out: frozenset[str] = frozenset()
    restacked: Restacked | None = None
    _offset: int = 0

    async def read_new_events(self) -> None:
        state, new_events, self._offset = await asyncio.to_thread(self._read)
        for event in new_events:
            self.progress.apply(event)
        # The result is stored a moment before its event is, and a kill can fall between them.
        if state == "finished" and not self.progress.result and (result := self.run.result()):
            self.progress.finish(result)
        if state != "running":
            self.progress.mark_stopped()
        self.state = "failed" if self.progress.failure else state

    def _read(self) -> tuple[State, list[Event], int]:
        return self.run.state(), *self.run.events(self._offset)

    def inputs_modified(self) -> bool:
        """Whether an input file may have changed since the run began. It reads none of them."""
        try:
            started = (self.run.folder / "recipe.toml").stat().st_mtime
            return any(path.stat().st_ctime > started for path in find_sources(self.recipe).paths)
        except (OSError, StacklabError):
            return True

    def seconds_left(self) -> float | None:
        if self.recipe.budget:
            return max(self.run.started.timestamp() + self.recipe.budget - time(), 0)
        return self.progress.seconds_left(time())

    @property
    def finished_members(self) -> list[ModelResult]:
        results = (member.result for member in self.progress.members.values())
        return [result for result in results if result and result.status == "done"]

    @property
    def candidates(self) -> list[str]:
        """The members that the combiner reads, once the run has finished."""
        return self.progress.result.combined if self.progress.result else []

    @property
    def kept(self) -> list[str] | None:
        """The candidates that are not left out, or None if all of them are kept."""
        return [c for c in self.candidates if c not in self.left_out] if self.left_out else None

    @property
    def stack(self) -> StackResult | None:
        if self.left_out:
            return self.restacked.stack if self.restacked else None
        return self.progress.result.stack if self.progress.result else None

    def weight(self, member: ModelResult) -> float | None:
        if self.left_out:
            return self.restacked.weights.get(member.label) if self.restacked else None
        return member.weight

    def note_export(self, parts: list[str]) -> None:
        """A leaderboard score belongs to what was exported, which may not be the whole stack."""
        saved, note = self.run.annotations(), f"{_EXPORTED}{', '.join(parts)}" if parts else ""
        if note != saved.note and (not saved.note or saved.note.startswith(_EXPORTED)):
            self.run.save_annotations(saved.model_copy(update={"note": note}))
