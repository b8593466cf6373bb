"""Finding the classes and functions that a recipe names as "package.module:name"."""

import ast
import hashlib
import pkgutil
import sys
from contextlib import suppress
from functools import lru_cache
from importlib import metadata
from importlib.util import find_spec, resolve_name
from itertools import accumulate
from pathlib import Path
from typing import Any

from stacklab.errors import InputError
from stacklab.user_code.packages import files_of, is_installed, package_fingerprint

_SMALL_PACKAGE = 100  # files; it may be the user's own, so what it imports counts too


def add_to_path(*folders: Path | None) -> None:
    """Let recipes name modules that stand in these folders."""
    sys.path += [str(folder) for folder in folders if folder and str(folder) not in sys.path]


def import_object(reference: str) -> Any:
    try:
        return pkgutil.resolve_name(reference)
    except (Exception, SystemExit) as error:  # a user's module may raise anything
        module, _, name = reference.partition(":")
        problem = f"{type(error).__name__}: {error}"
        if module.endswith(".py"):
            problem = f"name the module without .py or a folder, as in {Path(module).stem}:{name}."
        raise InputError(f"Cannot load {reference!r}: {problem}") from error


def source_fingerprint(reference: str) -> str:
    """A text that changes when the code behind `reference` does, or what that imports."""
    import_object(reference)
    direct, indirect = _direct_fingerprint(reference), _indirect_fingerprints(reference)
    return f"{direct} +{_sha256(repr(indirect).encode())}" if indirect else direct


def _direct_fingerprint(reference: str) -> str:
    """A library's version, or else a hash of the user's module and of the user's modules that it
    imports, however deep, with the versions of the libraries that they name.

    Labs of release 0.1 hold just this part of a fingerprint.
    """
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


def _indirect_fingerprints(reference: str) -> list[tuple[str, str]]:
    """Of the installed packages that its module needs, and of the user's packages around it."""
    name = reference.partition(":")[0]
    own, found = own_modules(name), {}
    for module in list(own):
        for above in accumulate(module.split(".")[:-1], "{}.{}".format):
            for other, path in own_modules(above).items():
                if own.setdefault(other, path) is path:
                    found[other] = _sha256(path.read_bytes())
    waiting = [name, *(used for module, path in own.items() for used in _imports_of(module, path))]
    seen = set()
    while waiting:
        if (package := waiting.pop().partition(".")[0]) in seen:
            continue
        seen.add(package)
        if files := files_of(package):
            found[package] = package_fingerprint(package, files)
        for path in files if len(files) <= _SMALL_PACKAGE else ():
            with suppress(SyntaxError, ImportError):  # a file that nothing imports
                waiting += _imports_of(package, path)
    return sorted(found.items())


def own_fingerprint(reference: str) -> str:
    """As `source_fingerprint`, but the libraries that the user's modules import do not count."""
    if not (own := own_modules(reference.partition(":")[0])):
        return source_fingerprint(reference)
    return _sha256(b"".join(own[name].read_bytes() for name in sorted(own)))


def is_unchanged(reference: str, fingerprint: str) -> bool:
    try:
        return fingerprint in (now := source_fingerprint(reference), now.rpartition(" +")[0])
    except InputError:  # it is gone, or does not load
        return False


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


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _own_source(name: str) -> Path | None:
    top = name.partition(".")[0]
    if top in sys.stdlib_module_names or top == "stacklab":
        return None
    try:
        spec = find_spec(top)
        if spec and spec.origin and is_installed(spec.origin):
            return None
        spec = find_spec(name)
    except (ImportError, ValueError):  # `from module import function` names no module
        return None
    if spec and spec.origin and spec.has_location and not is_installed(spec.origin):
        return Path(spec.origin)
    return None


def _imports_of(name: str, path: Path) -> list[str]:
    package = name if path.stem == "__init__" else name.rpartition(".")[0]
    return list(_imports_in(path.read_bytes(), package)) if path.suffix == ".py" else []


@lru_cache(maxsize=1000)
def _imports_in(source: bytes, package: str) -> tuple[str, ...]:
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = resolve_name("." * node.level + (node.module or ""), package)
            names += [base, *(f"{base}.{alias.name}" for alias in node.names)]
    return tuple(names)
