"""The run on the screen: its events so far, and the members that the user has left out."""

import asyncio
from dataclasses import dataclass, field
from time import time

from stacklab.analysis.results import Members, Restacked
from stacklab.data.sources import find_sources
from stacklab.errors import StacklabError
from stacklab.events import (
    Event,
    Failed,
    Finished,
    ModelResult,
    StackResult,
    TargetStarted,
    mean_of,
)
from stacklab.lab.runs import RunFolder, State
from stacklab.lab.targets import TargetFolder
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
    stopped: bool = False  # it has ended, and sooner than it would have
    left_out: frozenset[str] = frozenset()
    restacked: Restacked | None = None
    targets: dict[str, "RunView"] = field(default_factory=dict)  # of several, those that started
    target_count: int = 0
    chosen: str | None = None  # the target on the screen; until one is chosen, the latest
    _offset: int = 0

    @property
    def shown_target(self) -> str:
        """Empty unless the run has several."""
        if self.chosen and self.chosen in self.targets:
            return self.chosen
        return next(reversed(self.targets), "")

    @property
    def shown(self) -> "RunView":
        """The run itself, or that of one of its targets."""
        return self.targets.get(self.shown_target, self)

    @property
    def _latest(self) -> "RunView":
        return next(reversed(self.targets.values()), self)

    @property
    def kept_by_target(self) -> Members:
        """What an export of the stack combines."""
        return {name: view.kept for name, view in self.targets.items()} or self.kept

    async def read_new_events(self) -> None:
        state, new_events, self._offset = await asyncio.to_thread(self._read)
        for event in new_events:
            self._apply(event)
        # The result is stored a moment before its event is, and a kill can fall between them.
        if state == "finished" and not self.progress.result and (result := self.run.result()):
            self.progress.finish(result)
        if state != "running":
            self.progress.mark_stopped()
        self.state = "failed" if self.progress.failure else state
        self.stopped = self.state != "running" and self.run.was_stopped(self.progress.result)
        for view in self.targets.values():
            view.state = "finished" if view.progress.result else self.state
            view.stopping, view.stopped = self.stopping, self.stopped
            if state != "running":
                view.progress.mark_stopped()

    def _apply(self, event: Event) -> None:
        match event:
            case TargetStarted():
                folder = TargetFolder.of(self.run, event.index, event.target)
                self.targets[event.target] = RunView(folder, self.recipe, "running")
                self.target_count = event.count
            case Finished():
                self.progress.apply(event)
            case Failed() if self.targets:
                self.progress.apply(event)
                self._latest.progress.apply(event)
            case _:
                self._latest.progress.apply(event)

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
        if any(view.left_out for view in self.targets.values()):
            return self._mean_of_targets()
        return self.progress.result.stack if self.progress.result else None

    @property
    def better_choice(self) -> str:
        """The stack, unless it clearly loses to its best member."""
        stack = self.stack
        is_loss = stack and stack.verdict == "clear loss" and not self.targets
        return stack.best_single if stack and is_loss else "stack"

    def _mean_of_targets(self) -> StackResult | None:
        stacks, result = [view.stack for view in self.targets.values()], self.progress.result
        if not (result and result.stack.score is not None and all(stacks)):
            return None
        mean = mean_of([stack.score if stack else None for stack in stacks])
        return result.stack.model_copy(update={"score": mean})

    def weight(self, member: ModelResult) -> float | None:
        if self.left_out:
            return self.restacked.weights.get(member.label) if self.restacked else None
        return member.weight

    def note_export(self, what: str) -> None:
        """A leaderboard score belongs to what was exported, which may not be the whole stack."""
        changed = [f"{name} of {len(v.kept)} models" for name, v in self.targets.items() if v.kept]
        parts = (self.kept or changed) if what == "stack" else [what]
        saved, note = self.run.annotations(), f"{_EXPORTED}{', '.join(parts)}" if parts else ""
        if note != saved.note and (not saved.note or saved.note.startswith(_EXPORTED)):
            self.run.save_annotations(saved.model_copy(update={"note": note}))
