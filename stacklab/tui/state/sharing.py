"""A recipe as a TOML file, and as a command line."""

import shlex
from pathlib import Path

from stacklab import files
from stacklab.recipe import Recipe
from stacklab.run.outputs import check_recipe_out, relative_paths


def check_path(recipe: Recipe, path: Path) -> None:
    check_recipe_out(path, recipe.lab, flag="")


def save(recipe: Recipe, path: Path) -> None:
    check_path(recipe, path)
    files.write(path, _toml(recipe, path))


def is_saved(recipe: Recipe, path: Path) -> bool:
    try:
        return path.read_bytes() == _toml(recipe, path).encode()
    except OSError:
        return False


def _toml(recipe: Recipe, path: Path) -> str:
    """Its paths are written relative to the file, which is how they are read."""
    given = [(key, value) for key, value in recipe if key in recipe.keys_set()]
    relative = relative_paths([("code", Path()), *given], path.parent)
    code = None if relative["code"] == Path() else relative["code"]
    return recipe.model_copy(update={**relative, "code": code}).to_toml()


def needs_file(recipe: Recipe) -> bool:
    """Whether the recipe has settings that no flag can express."""
    own_code = (
        ":" in f"{recipe.metric}{recipe.combiner}{recipe.models}{recipe.layer}{recipe.features}"
    )
    return bool(
        recipe.model
        or recipe.per_target
        or isinstance(recipe.from_lab, tuple)
        or any("," in name or name != name.strip() for name in recipe.drop)
        or (own_code and recipe.code and recipe.code.resolve() != Path.cwd())
    )


def command(recipe: Recipe, file: Path) -> str:
    """The `--batch` command for this recipe. If flags are not enough, it names the `file`."""
    if needs_file(recipe):
        return shlex.join(["stacklab", *_flag("config", str(file)), "--batch"])
    keys = recipe.keys_set()
    keys.pop("code", None)
    data = str(keys.pop("data", "."))
    arguments = ["stacklab", f"./{data}" if data.startswith("-") else data]
    for key, value in keys.items():
        if value is True:
            arguments.append(f"--{key}")
        elif key == "layer":
            arguments += [part for names in value for part in _flag(key, ",".join(names))]
        elif key == "join":
            arguments += [part for join in value for part in _flag(key, join)]
        elif key == "kind":
            arguments += [part for pair in value.items() for part in _flag(key, "=".join(pair))]
        else:
            arguments += _flag(key, ",".join(value) if isinstance(value, list) else str(value))
    return shlex.join([*arguments, "--batch"])


def _flag(key: str, value: str) -> list[str]:
    return [f"--{key}={value}"] if value.startswith("-") else [f"--{key}", value]
