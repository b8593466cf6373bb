"""A recipe in the forms that leave the app: a file, and a command line."""

import os
import shlex
from pathlib import Path

from stacklab import files
from stacklab.recipe import Recipe
from stacklab.run.outputs import check_recipe_out


def check_file(recipe: Recipe, path: Path) -> None:
    check_recipe_out(path, recipe.lab, flag="")


def save(recipe: Recipe, path: Path) -> None:
    check_file(recipe, path)
    files.write(path, _toml(recipe, path))


def is_saved(recipe: Recipe, path: Path) -> bool:
    try:
        return path.read_bytes() == _toml(recipe, path).encode()
    except OSError:
        return False


def _toml(recipe: Recipe, path: Path) -> str:
    """Its paths are written relative to the file, which is how they are read."""
    given = {key: value for key, value in recipe if key in recipe.keys_set()}
    paths = {"code": Path(), **{k: v for k, v in given.items() if isinstance(v, Path)}}
    home = path.parent.resolve()
    moved = {key: Path(os.path.relpath(value.resolve(), home)) for key, value in paths.items()}
    code = None if moved["code"] == Path() else moved["code"]
    return recipe.model_copy(update={**moved, "code": code}).to_toml()


def needs_file(recipe: Recipe) -> bool:
    """Whether the recipe says something that flags cannot."""
    own_code = ":" in f"{recipe.metric}{recipe.combiner}{recipe.models}{recipe.layer}"
    return bool(
        recipe.model
        or isinstance(recipe.from_lab, tuple)
        or any("," in name or name != name.strip() for name in recipe.drop)
        or (own_code and recipe.code and recipe.code.resolve() != Path.cwd())
    )


def command(recipe: Recipe, file: Path) -> str:
    """The same run, headless. `file` is where the recipe is saved if flags cannot say it all."""
    if needs_file(recipe):
        return shlex.join(["stacklab", *_flag("config", str(file)), "--batch"])
    keys = recipe.keys_set()
    keys.pop("code", None)
    data = str(keys.pop("data", "."))
    words = ["stacklab", f"./{data}" if data.startswith("-") else data]
    for key, value in keys.items():
        if value is True:
            words.append(f"--{key}")
        elif key == "layer":
            words += [word for names in value for word in _flag(key, ",".join(names))]
        elif key == "kind":
            words += [word for pair in value.items() for word in _flag(key, "=".join(pair))]
        else:
            words += _flag(key, ",".join(value) if isinstance(value, list) else str(value))
    return shlex.join([*words, "--batch"])


def _flag(key: str, value: str) -> list[str]:
    return [f"--{key}={value}"] if value.startswith("-") else [f"--{key}", value]
