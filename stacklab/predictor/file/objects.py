"""Turning the objects of a predictor into JSON and arrays, and back, without running any code.

Objects stand in one list, each after those that it refers to, so what is shared stays shared.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from stacklab.core import Array
from stacklab.data.read.arrow import table_from_bytes, table_to_bytes
from stacklab.lab.saved_metric import LoadedOnUse
from stacklab.metrics.builtin import Metric
from stacklab.metrics.lookup import metric_named
from stacklab.metrics.objective import Objective
from stacklab.predictor.file.boosters import FORMATS, NativeModel, load_booster
from stacklab.predictor.file.classes import CLASSES, OPERATIONS, stored_fields
from stacklab.predictor.file.forms import stored_form

_NAMES = {kind: name for name, kind in CLASSES.items()}
_MISSING = {"NA": pd.NA, "NaT": pd.NaT}


class ObjectWriter:
    def __init__(self) -> None:
        self.objects: list[Any] = []
        self.boosters: dict[str, bytes] = {}  # by their names in the zip
        self.foreign: list[Any] = []  # what has no form in the format, and is left to a pickle
        self.metric: Any = None  # the function of a user's metric
        self._parts: dict[str, list[Array]] = defaultdict(list)  # of the one array for each dtype
        self._sizes: dict[str, int] = defaultdict(int)
        self._seen: dict[int, tuple[Any, Any]] = {}  # each value is kept, so its id stays its own

    @property
    def arrays(self) -> dict[str, Array]:
        return {dtype: np.concatenate(parts) for dtype, parts in self._parts.items()}

    def write(self, value: Any) -> Any:
        """The JSON that stands for `value`."""
        if value is None or type(value) in (bool, int, str):
            return value
        if type(value) is float:
            return value if math.isfinite(value) else {"float": str(value)}
        if id(value) not in self._seen:
            self._seen[id(value)] = value, self._write_new(stored_form(value))
        return self._seen[id(value)][1]

    def _write_new(self, value: Any) -> Any:
        if type(value) in _NAMES:
            return self._write_object(value)
        if type(value) is list:
            return [self.write(item) for item in value]
        if type(value) is tuple:
            return {"tuple": [self.write(item) for item in value]}
        if type(value) is dict:
            return {"dict": [[self.write(key), self.write(item)] for key, item in value.items()]}
        match value:
            case np.str_():
                return str(value)
            case np.generic():
                return {"scalar": self._write_array(np.asarray(value))}
            case np.ndarray():
                return self._write_array(value)
            case pd.Index():
                return {"index": self._write_array(value.to_numpy())}
            case pa.Table():
                content = table_to_bytes(value, compression=None)
                return {"table": self._write_array(np.frombuffer(content, np.uint8))}
            case pd.Timestamp(tz=None):
                return {"timestamp": self._write_array(np.asarray(value.to_datetime64()))}
            case _ if value is pd.NA or value is pd.NaT:
                return {"missing": "NA" if value is pd.NA else "NaT"}
            case np.ufunc() if value in OPERATIONS.values():
                return {"operation": value.__name__}
            case NativeModel(library, content):
                name = f"{library}/{len(self.boosters)}.{FORMATS[library].suffix}"
                self.boosters[name] = content
                return {"booster": name}
        self.foreign.append(value)
        return {"pickled": len(self.foreign) - 1}

    def _write_object(self, value: Any) -> Any:
        fields = {name: getattr(value, name) for name in stored_fields(type(value))}
        if isinstance(value, Metric):
            function = fields["function"]
            if _is_users(value.name):
                self.metric = function.load() if isinstance(function, LoadedOnUse) else function
            fields["function"] = None
        written = {name: self.write(field) for name, field in fields.items()}
        self.objects.append([_NAMES[type(value)], written])
        return {"object": len(self.objects) - 1}

    def _write_array(self, array: Array) -> Any:
        if array.dtype.kind in "OU":
            return {"values": [self.write(item) for item in array.tolist()]}
        dtype, order = array.dtype.name, "F" if np.isfortran(array) else "C"
        start = self._sizes[dtype]
        self._parts[dtype].append(array.T.ravel() if order == "F" else array.ravel())
        self._sizes[dtype] += array.size
        return {"array": [dtype, start, list(array.shape), order]}


class UnknownPart(Exception):
    """A file names a class or a field that the format does not have."""


class ObjectReader:
    def __init__(
        self,
        arrays: Mapping[str, Array],
        entries: Mapping[str, bytes],
        foreign: Sequence[Any],
        users_metric: LoadedOnUse,
    ) -> None:
        self.arrays, self.entries = arrays, entries
        self.foreign, self.users_metric = foreign, users_metric
        self.objects: list[Any] = []

    def read_all(self, objects: list[Any]) -> Any:
        """The last of them, which holds the others."""
        for name, fields in objects:
            if name not in CLASSES:
                raise UnknownPart(f"class {name!r}")
            kind = CLASSES[name]
            if unknown := sorted(fields.keys() - stored_fields(kind)):
                raise UnknownPart(f"field {unknown[0]!r} of {name!r}")
            value = kind(**{field: self._read(each) for field, each in fields.items()})
            self.objects.append(self._with_function(value) if kind is Objective else value)
        return self.objects[-1]

    def _with_function(self, objective: Objective) -> Objective:
        """A user's metric is never looked up by its name, which would import a module."""
        name, task = objective.metric.name, objective.task
        function = self.users_metric if _is_users(name) else metric_named(name, task).function
        return replace(objective, metric=replace(objective.metric, function=function))

    def _read(self, written: Any) -> Any:
        if isinstance(written, list):
            return [self._read(item) for item in written]
        if not isinstance(written, dict):
            return written
        [(tag, content)] = written.items()
        match tag:
            case "object":
                return self.objects[content]
            case "array":
                dtype, start, shape, order = content
                values = self.arrays[dtype][start : start + math.prod(shape)]
                return values.reshape(shape, order=order)
            case "tuple":
                return tuple(self._read(content))
            case "dict":
                return dict(self._read(content))
            case "float":
                return float(content)
            case "scalar":
                return self._read(content)[()]
            case "values":
                return np.fromiter(self._read(content), object, len(content))
            case "index":
                values = self._read(content)
                return pd.Index(values, dtype=values.dtype)
            case "table":
                return table_from_bytes(self._read(content).tobytes())
            case "timestamp":
                return pd.Timestamp(self._read(content)[()])
            case "missing":
                return _MISSING[content]
            case "operation":
                return OPERATIONS[content]
            case "booster":
                return load_booster(NativeModel(content.partition("/")[0], self.entries[content]))
            case "pickled":
                return self.foreign[content]
        raise UnknownPart(f"kind of value {tag!r}")


def _is_users(metric: str) -> bool:
    return ":" in metric
