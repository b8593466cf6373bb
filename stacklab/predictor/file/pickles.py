"""The pickles of a predictor file. They carry the user's own code along, but not its paths."""

import io
import pickle
import sys
import warnings
from contextlib import ExitStack
from functools import cache
from importlib import import_module, metadata
from importlib.util import find_spec
from itertools import accumulate
from pathlib import PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from stacklab.compat import allow_old_pickles
from stacklab.engine.cache_keys import installed
from stacklab.errors import InputError, RunError, first_line
from stacklab.predictor.file.manifest import PickleInfo, describe_changes, versions_of
from stacklab.user_code.modules import own_modules
from stacklab.user_code.objects import imports_in_body

_LOCATIONS = ("__file__", "__cached__", "__spec__", "__loader__")  # of a module


def dump_pickle(value: Any, holds: list[str]) -> tuple[bytes, PickleInfo]:
    with ExitStack() as cleanup:
        pickler = _Pickler(content := io.BytesIO(), cleanup)
        try:
            pickler.dump(value)
            pickler.dump_late_imports()
        except Exception as error:  # a user's object may raise anything
            raise RunError(f"Cannot store {', '.join(holds)}: {first_line(error)}") from error
    distributions = metadata.packages_distributions()
    names = {name for package in pickler.packages for name in distributions.get(package, [])}
    libraries = versions_of(names - {"stacklab"})
    python = installed("python") if pickler.has_code else None
    return content.getvalue(), PickleInfo(holds=holds, python=python, libraries=libraries)


def load_pickle(content: bytes, info: PickleInfo, *, trust: bool) -> Any:
    """This runs whatever code the pickle holds."""
    holds = ", ".join(info.holds)
    if not trust:
        raise InputError(
            f"It holds a pickle, and loading that can run any code: {holds}. "
            "If you trust whoever made the file, pass --trust, or trust=True in Python."
        )
    if info.python not in (None, installed("python")):  # its byte code would crash the process
        raise InputError(
            f"It holds code that Python {info.python} compiled, which Python "
            f"{installed('python')} cannot run. Load it under Python {info.python}."
        )
    try:
        return _unpickle(content)
    except Exception as error:  # a user's object, or another version of a library
        problem = f"{holds} did not load ({first_line(error)})."
        raise InputError(f"{problem} {describe_changes(info.libraries)}".strip()) from error


def _unpickle(content: bytes) -> Any:
    allow_old_pickles()
    unpickler = pickle.Unpickler(file := io.BytesIO(content))
    with warnings.catch_warnings(action="ignore"):  # about versions, which are checked
        value = unpickler.load()
        while file.tell() < len(content):
            for module in unpickler.load():
                _make_importable(module)
    return value


def _make_importable(module: ModuleType) -> None:
    """Unless this machine has a module of that name, which must not be hidden."""
    parent, _, name = module.__name__.rpartition(".")
    if module.__name__ not in sys.modules and not find_spec(module.__name__):
        sys.modules[module.__name__] = module
        if parent:
            setattr(sys.modules[parent], name, module)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Takes the user's modules by value, and libraries by name."""

    def __init__(self, file: io.BytesIO, cleanup: ExitStack) -> None:
        super().__init__(file, protocol=5)
        self.cleanup, self.has_code = cleanup, False
        self.packages: set[str] = set()
        self.imported_late: set[str] = set()
        self.is_own = cache(lambda name: bool(own_modules(name)))

    def dump_late_imports(self) -> None:
        """A function that imports in its body looks the module up by name, when it runs."""
        dumped: set[str] = set()
        while waiting := sorted(self.imported_late - dumped):
            self.dump([import_module(name) for name in waiting])
            dumped.update(waiting)

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            self.has_code = True
            nameless = value.replace(co_filename=PurePath(value.co_filename).name)
            return self.dispatch_table[CodeType](nameless)
        if isinstance(value, ModuleType):
            self._meet(value.__name__)
            return _without_locations(self.dispatch_table[ModuleType](value))
        if not isinstance(value, type | FunctionType):
            return NotImplemented
        self._meet(value.__module__ or "builtins")
        reduced = super().reducer_override(value)
        if reduced is NotImplemented:
            return reduced
        if isinstance(value, FunctionType):
            self._note_imports(value.__code__, value.__globals__.get("__package__") or "")
            return _without_locations(reduced)
        return _untracked(reduced)

    def _meet(self, name: str) -> None:
        if name not in sys.modules or name == "__main__" or not self.is_own(name):
            self.packages.add(name.partition(".")[0])
        elif name not in cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(module := sys.modules[name])
            self.cleanup.callback(cloudpickle.unregister_pickle_by_value, module)

    def _note_imports(self, code: CodeType, package: str) -> None:
        for name in filter(self.is_own, imports_in_body(code, package)):
            self.imported_late.update(accumulate(name.split("."), "{}.{}".format))


def _without_locations(reduced: tuple[Any, ...]) -> tuple[Any, ...]:
    """Of a function or a module, whose arguments hold cloudpickle's copy of a namespace."""
    for namespace in reduced[1]:
        if isinstance(namespace, dict):
            for key in _LOCATIONS:
                namespace.pop(key, None)
            if "__path__" in namespace:  # it marks a package
                namespace["__path__"] = []
    return reduced


def _untracked(reduced: tuple[Any, ...]) -> tuple[Any, ...]:
    """Without a class's tracking id. Loaded where it was dumped, it would overwrite the class."""
    build, arguments, *rest = reduced
    if build.__name__.startswith("_make_skeleton"):
        arguments = (*arguments[:-2], None, arguments[-1])
    return (build, arguments, *rest)
