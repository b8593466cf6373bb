"""Finding the classes and functions that a recipe names as "package.module:name"."""

import hashlib
import pkgutil
import sys
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from stacklab.errors import InputError


def search_in(*folders: Path | None) -> None:
    """Let recipes name modules that stand in these folders."""
    sys.path += [str(folder) for folder in folders if folder and str(folder) not in sys.path]


def imported(reference: str) -> Any:
    try:
        return pkgutil.resolve_name(reference)
    except (Exception, SystemExit) as error:  # a user's module may raise anything
        raise InputError(f"Cannot load {reference!r}: {type(error).__name__}: {error}") from error


def source_stamp(reference: str) -> str:
    """A text that changes when the code behind `reference` does.

    That is a library's version, or else a hash of the user's module and of the user's modules
    that it imports, however deep, with the versions of the libraries that they name.
    """
    imported(reference)
    name = reference.partition(":")[0]
    if not (own := own_modules(name)):
        package = name.partition(".")[0]
        return f"{package} {getattr(sys.modules[package], '__version__', '')}"
    digest = hashlib.sha256()
    for module, path in sorted(own.items()):
        digest.update(path.read_bytes())
        packages = {used.partition(".")[0] for used in _imports_of(module, path)}
        for package in sorted(packages - {"stacklab", ""}):
            with suppress(metadata.PackageNotFoundError):
                digest.update(metadata.version(package).encode())
    return digest.hexdigest()


def own_modules(name: str) -> dict[str, Path]:
    """The user's own modules that module `name` consists of: none, if it is a library's."""
    found: dict[str, Path] = {}
    waiting = [name]
    while waiting:
        name = waiting.pop()
        if name not in found and (path := _own_source(name)):
            found[name] = path
            waiting += _imports_of(name, path)
    return found


def _own_source(name: str) -> Path | None:
    from importlib.util import find_spec

    top = name.partition(".")[0]
    if top in sys.stdlib_module_names or top == "stacklab":
        return None
    try:
        spec = find_spec(top)
        if spec and spec.origin and _installed(spec.origin):
            return None
        spec = find_spec(name)
    except (ImportError, ValueError):  # `from module import function` names no module
        return None
    if spec and spec.origin and spec.has_location and not _installed(spec.origin):
        return Path(spec.origin)
    return None


def _installed(origin: str) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(Path(origin).parts)


def _imports_of(name: str, path: Path) -> list[str]:
    import ast
    from importlib.util import resolve_name

    if path.suffix != ".py":
        return []
    package = name if path.stem == "__init__" else name.rpartition(".")[0]
    names = []
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = resolve_name("." * node.level + (node.module or ""), package)
            names += [base, *(f"{base}.{alias.name}" for alias in node.names)]
    return names
