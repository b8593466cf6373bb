"""What the app keeps in a lab between its starts: each data set's recipes, and the theme."""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stacklab import files
from stacklab.errors import InputError
from stacklab.lab.runs import Lab
from stacklab.recipe import Recipe, changed_paths, parse

MAX_RECIPES = 50
OF_ONE_START = ("lab", "json", "note", "cluster")  # these keys are never saved


@dataclass(frozen=True)
class AppSettings:
    """Paths are stored relative to the lab, so that a project's folder can move."""

    lab: Lab

    def recipes(self, data: Path) -> list[Recipe]:
        """The last ones, the oldest first, with absolute paths. A damaged one is skipped."""
        lines, found = [], []
        with suppress(OSError):
            lines = [line for line in self._file(data).read_bytes().splitlines() if line]
        for line in lines[-MAX_RECIPES:]:
            with suppress(ValueError, TypeError, InputError):
                found.append(self._recipe(json.loads(line)))
        return found

    def saved_at(self, data: Path) -> float:
        return file.stat().st_mtime if os.access(file := self._file(data), os.F_OK) else 0

    def add_recipe(self, data: Path, recipe: Recipe) -> None:
        """Lines are only ever added, so that two apps in one lab lose none of each other's."""
        self.lab.create()
        with files.write_errors(path := self._file(data)):
            path.parent.mkdir(exist_ok=True)
            with path.open("a") as file:
                file.write(f"\n{json.dumps(self._keys(recipe))}")  # also after a torn line

    def theme(self) -> str:
        with suppress(OSError, ValueError):
            return self._theme_file.read_text().strip()
        return ""

    def save_theme(self, name: str) -> None:
        self.lab.create()
        files.write(self._theme_file, name)

    @property
    def _theme_file(self) -> Path:
        return self.lab.folder / "app" / "theme.txt"

    def _file(self, data: Path) -> Path:
        name = hashlib.sha256(os.fsencode(self._relative(data.resolve()))).hexdigest()[:32]
        return self.lab.folder / "app" / f"{name}.jsonl"

    def _relative(self, path: Path) -> Path:
        return Path(os.path.relpath(path, self.lab.folder.resolve()))

    def _keys(self, recipe: Recipe) -> dict[str, Any]:
        paths = changed_paths(recipe.anchored(Path.cwd()), self._relative)
        given = {key: paths[key] for key in recipe.keys_set() if key in paths}
        keys = recipe.model_copy(update=given).keys_set()
        return {key: value for key, value in keys.items() if key not in OF_ONE_START}

    def _recipe(self, keys: dict[str, Any]) -> Recipe:
        recipe, lab = parse(keys), self.lab.folder.resolve()
        given = [(key, value) for key, value in recipe if key in keys]
        paths = changed_paths(given, lambda path: Path(os.path.normpath(lab / path)))
        return recipe.model_copy(update=paths)
