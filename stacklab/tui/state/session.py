"""The app's state: the recipe being edited, and the run being watched."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any

from stacklab.analysis.results import Members, Plan
from stacklab.data.sources import find_sources, is_competition
from stacklab.data.summary import Profile
from stacklab.errors import InputError, StacklabError
from stacklab.lab.app_settings import AppSettings
from stacklab.lab.runs import Lab, RunFolder
from stacklab.recipe import Answers, Recipe
from stacklab.run.launch import launch
from stacklab.tui import format as fmt
from stacklab.tui.state import jobs
from stacklab.tui.state.backend import Backend
from stacklab.tui.state.outdated import changed_since
from stacklab.tui.state.recipe_editor import RecipeEditor
from stacklab.tui.state.recipe_history import RecipeHistory, changed_keys, data_key
from stacklab.tui.state.run_view import RunView

POLL_SECONDS = 0.25
RECENT_RUNS = 30  # among which the latest of the open data is looked for
DEBOUNCE_SECONDS = 0.1  # draw an edit first, and skip its check if another follows
CHANGED_DATA = "The data has changed since this run. Its submission is for the old rows."


def same_data(one: Recipe, other: Recipe) -> bool:
    """Whether both name the same training rows, test rows and sample submission."""
    first, second = (
        [path and path.resolve() for path in (recipe.data, recipe.test, recipe.sample)]
        for recipe in (one, other)
    )
    return first == second


def _with_code_and_joins_found(recipe: Recipe) -> Recipe:
    """As a run finds them. Other paths stay as the user gave them, for the messages."""
    found = recipe.anchored(Path.cwd())
    return recipe.model_copy(update={"code": found.code, "join": found.join})


def _code_versions(recipe: Recipe) -> dict[Path, int]:
    """When each of the user's modules was last saved."""
    versions = {}
    for path in (recipe.code or Path()).glob("*.py"):
        with suppress(OSError):
            versions[path] = path.stat().st_mtime_ns
    return versions


class Session:
    def __init__(
        self, recipe: Recipe, changed: Callable[[], None], notify: Callable[[str, bool], None]
    ) -> None:
        """`notify(message, is_error)` reports how a background task ended."""
        in_competition = recipe.data is None and is_competition(Path())
        self.lab = Lab(recipe.lab)
        self.saved = AppSettings(self.lab)
        given = recipe.replace(data=Path()) if in_competition else recipe
        self._recipes = RecipeHistory(given, self.saved)
        self.backend = Backend()
        self.profile: Profile | None = None
        self.columns: list[str] = []
        self.plan: Plan | None = None
        self.error = ""  # why the recipe cannot run
        self.watched: RunView | None = None
        self.undo_in_history: list[Callable[[], None]] = []  # of deletions, notes and scores
        self.changed, self._notify = changed, notify
        self._profiled: Recipe | None = None
        self._code: dict[Path, int] = {}
        self._tasks: dict[str, asyncio.Task[None]] = {}

    @property
    def recipe(self) -> Recipe:
        return self._recipes.current

    @property
    def editor(self) -> RecipeEditor:
        return RecipeEditor(self.recipe, self.plan)

    @property
    def outdated(self) -> list[str]:
        """The settings that have changed since the watched run."""
        return changed_since(self.watched, self.editor, self.profile) if self.watched else []

    @property
    def needs_target(self) -> bool:
        return self.recipe.target is None and "--target" in self.error and bool(self.columns)

    @property
    def run_view(self) -> RunView | None:
        """What the screens show: the watched run or, of several targets, that of one."""
        return self.watched and self.watched.shown

    @property
    def running(self) -> bool:
        return self.watched is not None and self.watched.state == "running"

    @property
    def finished(self) -> RunView | None:
        return self.run_view if self.run_view and self.run_view.progress.result else None

    def require_finished(self, *, whole: bool = False) -> RunView:
        """That of the target on the screen, unless the `whole` run is asked for."""
        if (run_view := self.watched if whole else self.run_view) and run_view.progress.result:
            return run_view
        if self.running and self.watched and self.watched.targets:
            raise InputError("The run has not finished. T shows how far its targets are.")
        if self.running:
            raise InputError("The run has not finished. x stops it and stacks the finished models.")
        raise InputError("There is no result yet. Press r to run, or h for earlier runs.")

    def busy(self, work: str) -> bool:
        return work in self._tasks and not self._tasks[work].done()

    def open(self, *, restore: bool) -> None:
        """Start on the recipe that was given. With `restore`, saved settings fill its gaps."""
        if restore:
            self._restore()
        self._attach(keep_recipe=self._recipes.has_flags)

    def _restore(self) -> None:
        if keys := self._recipes.restore():
            self._notify(f"Restored {fmt.setting_names(keys)}. R resets them.", False)

    def _attach(self, *, keep_recipe: bool) -> None:
        """Watch the lab's live run on this data, or else show its latest one."""
        runs, data = self.lab.runs()[::-1], data_key(self.recipe)
        for run in [*filter(RunFolder.alive, runs), *(runs[:RECENT_RUNS] if data else [])]:
            try:
                recipe = run.recipe()
            except StacklabError:
                continue
            if data in (None, data_key(recipe)):
                edited = data and self.saved.saved_at(data) > run.started.timestamp()
                if run.alive() and not (data and (keep_recipe or edited)):
                    self._switch_to(self._recipes.as_given_here(recipe))
                if same_data(recipe, self.recipe):
                    return self.watch(run)
        return None

    def edit(self, recipe: Recipe) -> None:
        """A change by the user, which is saved and can be undone."""
        self._switch_to(self._recipes.with_last_layers(recipe))
        self._save()

    async def edit_if_readable(self, recipe: Recipe) -> None:
        """Refuse a change under which data that could be read no longer can be."""
        if not self.error:
            found = _with_code_and_joins_found(recipe)
            self.profile = await self.backend.call(jobs.profile, found)
            self._profiled = found.for_reading()
        self.edit(recipe)

    def undo(self, *, redo: bool = False) -> list[str]:
        """It returns the keys that changed."""
        before = self.recipe
        self._recipes.undo(redo=redo)
        self._follow_recipe(before)
        self._save()
        return changed_keys(before, self.recipe)

    def reset(self) -> None:
        self.edit(self._recipes.defaults())

    def _switch_to(self, recipe: Recipe) -> None:
        before = self.recipe
        self._recipes.switch_to(recipe)
        self._follow_recipe(before)

    def _follow_recipe(self, before: Recipe) -> None:
        if data_key(before) != data_key(self.recipe):
            self.profile, self.plan, self.columns = None, None, []
        if self.watched and not same_data(self.watched.recipe, self.recipe):
            self._stop_watching(self.watched)  # results belong to their data
        self.error = ""
        self.inspect()

    def _save(self) -> None:
        try:
            self._recipes.save()
        except StacklabError as error:
            self._notify(f"The settings could not be saved. {error}", True)

    def stop_showing(self, run: RunFolder) -> None:
        if self.watched and self.watched.run.id == run.id:
            self._stop_watching(self.watched)

    def _stop_watching(self, run_view: RunView) -> None:
        if run_view.state == "running":
            self._notify(f"The run on {run_view.recipe.data_name} goes on. h lists it.", False)
        for name, task in self._tasks.items():
            if name.startswith(("poll", "restack")):
                task.cancel()
        self.watched = None

    def load_recipe(self, recipe: Recipe) -> None:
        self._switch_to(self._recipes.as_given_here(recipe))
        self._save()

    def open_data(self, path: Path) -> None:
        if path.resolve() != data_key(self.recipe):
            recipe = self._recipes.for_other_data(path)
            if not self.saved.saved_at(path):  # or else its own settings may name its files
                find_sources(recipe)
            defaults = self._recipes.defaults().replace(data=recipe.data)
            if self.recipe.data and (kept := changed_keys(defaults, recipe)):
                self._notify(f"Kept {fmt.setting_names(kept)} from before. R resets them.", False)
            self._switch_to(recipe)
            self._restore()
        self.error = ""
        self.inspect()
        if not self.watched:
            self._attach(keep_recipe=False)

    def open_run(self, run: RunFolder) -> None:
        """Show a run, and switch to its recipe. The saved settings stay the user's own."""
        self._switch_to(self._recipes.as_given_here(run.recipe()))
        self.watch(run)

    def inspect(self) -> None:
        """Profile the data and plan the recipe, in the background."""
        if self.recipe.data is not None:
            self._start_task("inspect", self._inspect(_with_code_and_joins_found(self.recipe)))
        self.changed()

    async def _inspect(self, recipe: Recipe) -> None:
        await asyncio.sleep(DEBOUNCE_SECONDS)
        reading, code = recipe.for_reading(), _code_versions(recipe)
        if any(self._code.get(path, version) != version for path, version in code.items()):
            self.backend.restart()
            self._profiled, self.error = None, ""
        self._code |= code
        try:
            if reading != self._profiled or not self.profile:
                self.profile = await self.backend.call(jobs.profile, recipe)
                self._profiled = reading
            self.columns = [column.name for column in self.profile.columns]
            self.changed()
            self.plan = await self.backend.call(jobs.plan, recipe)
        except StacklabError as error:
            self.error = str(error)
            self.changed()
        if not self.columns:  # with their names, the user can still say which is the target
            with suppress(StacklabError):
                self.columns = await self.backend.call(jobs.column_names, recipe)

    async def default_params(self, model: str, names: list[str]) -> dict[str, object]:
        recipe = _with_code_and_joins_found(self.recipe)
        return await self.backend.call(jobs.default_params, recipe, model, names)

    def start(self) -> None:
        if (recipe := self.recipe).data is None:
            raise InputError("Open some data first.")
        if self.running:
            raise InputError("A run is in progress. Wait for it, or stop it with x.")
        try:
            self.watch(launch(recipe))
            self._save()
        except OSError as error:
            raise InputError(f"Could not start a run in {recipe.lab}: {error.strerror}.") from None

    def watch(self, run: RunFolder) -> None:
        self.watched = RunView(run, run.recipe(), run.state())
        self._start_task("poll", self._poll(self.watched))
        self.changed()

    async def _poll(self, run_view: RunView) -> None:
        live = run_view.state == "running"
        await run_view.read_new_events()
        while run_view.state == "running":
            self.changed()
            await asyncio.sleep(POLL_SECONDS)
            await run_view.read_new_events()
        if live:  # the lab now holds more fits to reuse
            self.inspect()

    def stop(self, label: str = "") -> None:
        if not (self.watched and self.running):
            raise InputError("No run is in progress.")
        try:
            (self.watched.shown if label else self.watched).run.request_stop(label)
        except OSError as error:
            raise InputError(f"Could not ask the run to stop: {error.strerror}.") from None
        self.watched.stopping |= not label
        self.changed()

    def show_target(self, target: str) -> None:
        if self.watched:
            self.watched.chosen = target
            self.changed()

    def toggle_member(self, label: str) -> None:
        if not (run_view := self.finished):
            raise InputError("Members can be left out once the run has finished.")
        if label not in run_view.candidates:
            raise InputError(f"{label} is not an input of the combiner, so it cannot be left out.")
        if len(left_out := run_view.left_out ^ {label}) == len(run_view.candidates):
            raise InputError("The stack needs at least one member.")
        run_view.left_out, run_view.restacked = left_out, None
        self._start_task(f"restack {run_view.run.id}", self._restack(run_view))
        self.changed()

    async def _restack(self, run_view: RunView) -> None:
        try:
            if kept := run_view.kept:
                run_view.restacked = await self.backend.call(jobs.restack, run_view.run, kept)
        except StacklabError:
            run_view.left_out = frozenset()
            raise

    def check_out(self, out: Path) -> None:
        """Guard the current recipe's inputs. The export itself guards the run's."""
        from stacklab.run.outputs import check_out
        from stacklab.run.preflight import input_files

        inputs = [path for key, path in self.recipe if key != "out" and isinstance(path, Path)]
        with suppress(InputError):  # an input is gone, and the recipe's own paths must do
            inputs += input_files(self.recipe)
        check_out(out, inputs, self.lab.folder, flag="")

    async def data_changed(self, run_view: RunView) -> bool:
        if not run_view.inputs_modified():
            return False
        return not await self.backend.call(jobs.data_is_unchanged, run_view.shown.run)

    def export(self, run_view: RunView, out: Path, what: str, answers: Answers | None) -> None:
        async def write(members: Members) -> None:
            await self.backend.call(jobs.export, run_view.run, out, what, members, answers)
            run_view.note_export(what)
            stale = await self.data_changed(run_view)
            self._notify(f"Wrote {fmt.path(out)}." + (f" {CHANGED_DATA}" if stale else ""), stale)

        self._start_task(
            f"export {out}", write(run_view.kept_by_target if what == "stack" else None)
        )

    async def finish_exports(self) -> None:
        exports = [task for name, task in self._tasks.items() if name.startswith("export")]
        await asyncio.gather(*exports, return_exceptions=True)

    def close(self) -> None:
        for task in self._tasks.values():
            task.cancel()
        self.backend.close()

    def _start_task(self, name: str, work: Coroutine[Any, Any, None]) -> None:
        """Start a background task, and cancel any earlier one of the same name."""
        if name in self._tasks:
            self._tasks[name].cancel()
        self._tasks[name] = asyncio.create_task(work)
        self._tasks[name].add_done_callback(self._on_task_done)

    def _on_task_done(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled():
            if error := task.exception():
                self._notify(str(error) or type(error).__name__, True)
            self.changed()
