"""Noticing that an installed package has changed, whatever it says of its version."""

import hashlib
import sys
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

# Their versions can be trusted, and they are large.
_KNOWN = {"stacklab", "numpy", "scipy", "pandas", "pyarrow", "sklearn", "lightgbm"}
# These differ between machines that have the same release.
_COMPILED = {".pyc", ".so", ".dylib", ".dll", ".pyd", ".a", ".nbi", ".nbc"}
_MAX_BYTES = 10_000_000  # of a larger file only the size counts


def is_installed(origin: str) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(Path(origin).parts)


def files_of(package: str) -> list[Path]:
    """The code and data of a top-level package, if it is installed and not a well-known one."""
    if not package or package in _KNOWN or package in sys.stdlib_module_names:
        return []
    try:
        spec = find_spec(package)
    except ValueError:  # `__main__`, or a module that was made by hand
        return []
    roots = [*(spec.submodule_search_locations or [spec.origin or ""])] if spec else []
    found = [Path(root) for root in roots if is_installed(root)]
    found += [path for root in found for path in sorted(root.rglob("*"))]
    return [path for path in found if path.is_file() and path.suffix not in _COMPILED]


def package_fingerprint(package: str, files: list[Path]) -> str:
    """A hash of its files and of its distributions' versions."""
    folders = {path for path in map(Path, sys.path) if path.is_dir() and is_installed(str(path))}
    modified = tuple((path, path.stat().st_mtime_ns) for path in (*files, *sorted(folders)))
    return _hash_package(package, tuple(files), modified)


@cache
def _hash_package(package: str, files: tuple[Path, ...], modified: object) -> str:
    """`modified` is there only to renew the cache when a file changes."""
    names = metadata.packages_distributions().get(package, [])
    digest = hashlib.sha256(repr(sorted({metadata.version(name) for name in names})).encode())
    for path in files:
        size = path.stat().st_size
        digest.update(f"{path.name} {size}".encode())
        digest.update(path.read_bytes() if size <= _MAX_BYTES else b"")
    return digest.hexdigest()
