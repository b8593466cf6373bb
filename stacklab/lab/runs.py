"""A lab and the folders of its runs. This module is light enough for the app to import."""

import fcntl
import json
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import BinaryIO, Literal
from urllib.parse import quote, unquote

from stacklab import events, files, recipe
from stacklab.errors import InputError, unknown
from stacklab.events import ALL_MODELS, Event, Loaded, Record, Result
from stacklab.lab.locks import is_held, locked
from stacklab.recipe import Recipe

FORMAT = 1
State = Literal["running", "finished", "failed", "died"]


class Annotations(Record):
    """What the user has said about a run. Its notes, by contrast, are stacklab's own."""

    note: str = ""
    leaderboard: float | None = None


@dataclass(frozen=True)
class RunFolder:
    folder: Path

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def lab(self) -> "Lab":
        return Lab(self.folder.parent.parent)

    @property
    def log(self) -> Path:
        return self.folder / "log.txt"

    @property
    def submission(self) -> Path:
        return self.folder / "submission.csv"

    @property
    def uses(self) -> Path:
        """The keys of the fits and members that it needs, one to a line."""
        return self.folder / "uses.txt"

    @property
    def repeat(self) -> Path:
        """The recipe that repeats a finished run, with all that a budget chose spelled out."""
        return self.folder / "repeat.toml"

    @property
    def started(self) -> datetime:
        """When the run was made, in local time."""
        moment = datetime.strptime(self.id[:15], "%Y%m%d-%H%M%S")
        return moment.replace(tzinfo=UTC).astimezone()

    def recipe(self) -> Recipe:
        """As it was asked for, with any holdout that a budget chose, in the lab of today."""
        return self._relocated(recipe.load(self.folder / "recipe.toml"))

    def save_recipe(self, anchored: Recipe) -> None:
        stored = anchored.model_copy(update={"note": None})
        files.write(self.folder / "recipe.toml", stored.to_toml())

    def replay_recipe(self) -> Recipe:
        return self._relocated(recipe.load(self.repeat))

    def possible_paths(self, *paths: Path) -> list[Path]:
        """Where some paths of the run are if they moved along with its lab, and where they were."""
        then = recipe.load(self.folder / "recipe.toml").lab
        return [found for path in paths for found in self._possible_paths(path, then)]

    def _possible_paths(self, path: Path, lab: Path) -> list[Path]:
        now, then = (os.path.normpath(folder.absolute()) for folder in (self.lab.folder, lab))
        if now == then:
            return [path]
        return [Path(os.path.normpath(Path(now, os.path.relpath(path, then)))), path]

    def _relocated(self, stored: Recipe) -> Recipe:
        """A project's folder may have moved with its lab, or the lab may have moved alone."""

        def presence(key: str, path: Path) -> tuple[bool, ...]:
            has_code = key == "code" and any(path.glob("*.py"))
            return has_code, os.access(path, os.F_OK), os.access(path.parent, os.F_OK)

        def found(path: Path, key: str = "") -> Path:
            places = self._possible_paths(path, stored.lab) if path.is_absolute() else [path]
            return max(places, key=partial(presence, key))

        paths = recipe.changed_paths(stored, found)
        paths |= recipe.changed_paths([("code", stored.code)], partial(found, key="code"))
        return stored.model_copy(update=paths | {"lab": self.lab.folder})

    def result(self) -> Result | None:
        try:
            return Result.model_validate_json((self.folder / "result.json").read_bytes())
        except (OSError, ValueError):
            return None

    def annotations(self) -> Annotations:
        try:
            return Annotations.model_validate_json((self.folder / "remarks.json").read_bytes())
        except (OSError, ValueError):
            return Annotations()

    def save_annotations(self, annotations: Annotations) -> None:
        note = annotations.note.encode(errors="replace").decode()  # a shell may pass any bytes
        stored = annotations.model_copy(update={"note": note})
        files.write(self.folder / "remarks.json", stored.model_dump_json())

    def alive(self) -> bool:
        return is_held(self.folder / "lock")

    def state(self) -> State:
        alive = self.alive()  # asked first: a run that ends meanwhile must not look dead
        if (self.folder / "result.json").exists():
            return "finished"
        if alive:
            return "running"
        failed = any(isinstance(event, events.Failed) for event in self.events()[0][-1:])
        return "failed" if failed else "died"

    def append(self, event: Event) -> None:
        path = self.folder / "events.jsonl"
        with files.write_errors(path), path.open("ab") as file:
            file.write(event.model_dump_json().encode() + b"\n")

    def events(self, offset: int = 0) -> tuple[list[Event], int]:
        """The whole events written after byte `offset`, and the offset to ask for next."""
        try:
            with (self.folder / "events.jsonl").open("rb") as file:
                file.seek(offset)
                whole, end, _ = file.read().rpartition(b"\n")
        except FileNotFoundError:
            return [], offset
        found = []
        for line in whole.splitlines():
            with suppress(ValueError):  # a line torn by a full disk
                found.append(events.parse(line))
        return found, offset + len(whole) + len(end)

    def request_stop(self, model: str = ALL_MODELS) -> None:
        """Ask the run to give up one model, by its label, or all that are unfinished."""
        (self.folder / f"stop-{quote(model, safe='')}").touch()

    def was_stopped(self, result: Result | None) -> bool:
        """Whether the user stopped it before its end, given what it has of a result."""
        if ALL_MODELS not in self.stop_requests():
            return False
        results = (result, *result.targets.values()) if result else ()
        return not result or any(m.status == "skipped" for one in results for m in one.models)

    def loaded(self) -> Loaded | None:
        """What it found in its data, or in that of its first target. It reads few events."""
        with suppress(OSError, ValueError), (self.folder / "events.jsonl").open("rb") as file:
            return next((e for e in map(events.parse, file) if isinstance(e, Loaded)), None)
        return None

    def stop_requests(self) -> set[str]:
        return {unquote(path.name.removeprefix("stop-")) for path in self.folder.glob("stop-*")}


@dataclass(frozen=True)
class Lab:
    """Nothing is written until the first run is made."""

    folder: Path

    def __post_init__(self) -> None:
        marker = self.folder / "lab.json"
        try:
            newer = json.loads(marker.read_bytes())["format"] > FORMAT
        except FileNotFoundError:
            return
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise InputError(f"{marker} cannot be read ({error}). Pass another --lab.") from None
        if newer:
            raise InputError(
                f"The lab {self.folder} has a newer format than this stacklab reads ({FORMAT}). "
                "Upgrade stacklab, or pass another --lab."
            )

    def create(self) -> None:
        if not (self.folder / "lab.json").exists():
            files.write(self.folder / "lab.json", json.dumps({"format": FORMAT}))

    def shared_lock(self) -> BinaryIO:
        """A lock, as a context manager, that keeps `clean` away. It waits for one in progress."""
        self.create()
        return locked(self.folder / "lab.lock", fcntl.LOCK_SH)

    def exclusive_lock(self) -> BinaryIO:
        """A lock, as a context manager, under which nothing trains. It refuses if anything does."""
        advice = "Clean the lab when it has ended."
        try:
            lock = locked(self.folder / "lab.lock", fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"A comparison or another command is still going. {advice}") from None
        if busy := [run.id for run in self.runs() if run.alive()]:
            lock.close()
            raise InputError(f"The run {busy[0]} is still going. {advice}")
        return lock

    def runs(self) -> list[RunFolder]:
        """Every run, the oldest first."""
        folders = sorted(path.parent for path in self.folder.glob("runs/*/recipe.toml"))
        return [RunFolder(folder) for folder in folders if re.match(r"\d{8}-\d{6}", folder.name)]

    @property
    def deleted_runs(self) -> Path:
        """Where they stay until the lab is cleaned."""
        return self.folder / "deleted-runs"

    def delete(self, run: RunFolder) -> None:
        if run.alive():
            raise InputError("This run is still going. Stop it first.")
        with files.write_errors(self.deleted_runs):
            self.deleted_runs.mkdir(exist_ok=True)
            run.folder.rename(self.deleted_runs / run.id)

    def restore(self, run: RunFolder) -> None:
        with files.write_errors(run.folder):
            (self.deleted_runs / run.id).rename(run.folder)

    def find(self, name: str) -> RunFolder:
        """The run with this id, or with a part of it; "last" is the latest finished one."""
        runs = self.runs()
        if name == "last":
            if finished := [run for run in runs if run.state() == "finished"]:
                return finished[-1]
            raise InputError(
                f"No run has finished in {self.folder}. Pass --lab if it is elsewhere."
            )
        matching = [run for run in runs if name in run.id]
        if len(matching) > 1:
            raise InputError(f"{name!r} fits {len(matching)} runs. `stacklab runs` lists them.")
        if not matching and name.endswith(".stacklab"):
            raise InputError(f"{name} names a predictor file, and this needs a run.")
        if not matching:
            raise unknown("run", name, [run.id for run in reversed(runs)])
        return matching[0]

    @contextmanager
    def new_run(self, asked: Recipe) -> Iterator[tuple[RunFolder, BinaryIO]]:
        """Make a run, which is alive while this process or a child holds the yielded lock open."""
        now = datetime.now(UTC)
        name = f"{now:%Y%m%d-%H%M%S}-{now.microsecond // 1000:03}{secrets.token_hex(2)}"
        run = RunFolder(self.folder.absolute() / "runs" / name)
        with ExitStack() as stack:
            with self.shared_lock():
                files.write(run.folder / "lock", str(os.getpid()))
                lock = stack.enter_context(locked(run.folder / "lock", fcntl.LOCK_EX))
                if asked.note:  # it belongs to this run, and not to those that repeat its recipe
                    run.save_annotations(Annotations(note=asked.note))
                run.save_recipe(asked.anchored(Path.cwd()))
            yield run, lock
