"""Making an object of a notebook or a script importable, so that a recipe can name it.

The object is pickled into a small module. That module is named by a hash of the object's code and
data, so the same definition has the same name in every session, and an edit gives a new one.
"""

import dis
import hashlib
import importlib
import io
import re
import sys
from importlib.util import resolve_name
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from stacklab import files
from stacklab.errors import InputError

_MODULE = '''"""Written by stacklab.train, for an object of a notebook or a script."""

import pickle
import sys

if False:  # read by stacklab, which retrains after a change in one of these
{imports}
if sys.version_info[:2] != {python}:  # byte code of another Python would crash the process
    raise ImportError("Another version of Python saved this object.")

{name} = pickle.loads({pickled!r})
'''
_CODE_FIELDS = (
    *("co_code", "co_consts", "co_names", "co_varnames", "co_freevars", "co_cellvars"),
    *("co_argcount", "co_posonlyargcount", "co_kwonlyargcount", "co_flags", "co_exceptiontable"),
)


def reference_to(value: Any, name: str, folder: Path) -> str:
    """A "module:name" that imports the object, once `folder` is on the path."""
    if _is_importable(value):
        return f"{value.__module__}:{value.__qualname__}"
    try:
        pickler = _ListingPickler(value)
        module = f"notebook_{_HashPickler(value).hash()}"
    except Exception as error:  # pickling calls the user's code
        raise InputError(f"{name} cannot be sent to a worker process: {error}") from error
    identifier = re.sub(r"\W|^(?=\d)", "_", getattr(value, "__name__", "").strip("<>")) or "value"
    identifier += "_" if identifier in ("lambda", "sys", "pickle") else ""
    if not (path := folder / f"{module}.py").exists():
        imported = sorted(pickler.modules - {"__main__"})
        source = _MODULE.format(
            imports="".join(f"    import {used}\n" for used in imported),
            python=tuple(sys.version_info[:2]),
            name=identifier,
            pickled=pickler.file.getvalue(),
        )
        files.write(path, source)
        importlib.invalidate_caches()
    return f"{module}:{identifier}"


def _is_importable(value: Any) -> bool:
    if not isinstance(value, type | FunctionType) or value.__module__ == "__main__":
        return False
    return getattr(sys.modules.get(value.__module__), value.__qualname__, None) is value


class _ListingPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Pickles a value, and lists the modules that it imports, when it is loaded or called."""

    def __init__(self, value: Any) -> None:
        self.file, self.modules = io.BytesIO(), {"builtins"}
        super().__init__(self.file)
        self.dump(value)

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, ModuleType) and value.__spec__:
            self.modules.add(value.__name__)
        elif isinstance(value, CodeType):
            self.modules.update(imports_in_body(value, package=""))
        elif _is_importable(value) and not value.__module__.startswith("cloudpickle"):
            self.modules.add(value.__module__)
        reduced = super().reducer_override(value)
        if not (isinstance(value, type) and isinstance(reduced, tuple) and len(reduced) == 6):
            return reduced
        # cloudpickle tags a class with a random id, and loading it where that id is known would
        # overwrite the methods of the user's own class. The other keys vary between sessions.
        make_class, (*arguments, _, extra), (attributes, slots), *rest = reduced
        varying = ("__firstlineno__", "__slotnames__", "__static_attributes__")
        attributes = {key: item for key, item in attributes.items() if key not in varying}
        return make_class, (*arguments, None, extra), (attributes, slots), *rest


class _HashPickler(_ListingPickler):
    """Leaves out what differs between two runs of one cell. Its pickle cannot be loaded."""

    def hash(self) -> str:
        return hashlib.sha256(self.file.getvalue()).hexdigest()[:16]

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):  # without its file and its line numbers
            return tuple, ([getattr(value, field) for field in _CODE_FIELDS],)
        return super().reducer_override(value)

    def persistent_id(self, value: Any) -> Any:
        if type(value) is str:  # pickle would tell equal strings from identical ones
            return value.encode(errors="surrogatepass")
        if isinstance(value, set | frozenset):  # the order of strings in it is random
            return sorted(_HashPickler(item).hash() for item in value)
        return None


def imports_in_body(code: CodeType, package: str) -> list[str]:
    """The modules that a function's body may import."""
    names, steps = [], [step for step in dis.get_instructions(code) if "EXT" not in step.opname]
    for index, step in enumerate(steps):
        if step.opname == "IMPORT_NAME":
            level, members = steps[index - 2].argval, steps[index - 1].argval or ()
            if package or not level:
                base = resolve_name("." * level + step.argval, package)
                names += [base, *(f"{base}.{member}" for member in members)]
    inner = [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return names + [name for each in inner for name in imports_in_body(each, package)]
