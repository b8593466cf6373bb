"""The boosters in their libraries' own formats, with no later rounds and no training options.

Those options may name files, and another release may not know them.
"""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from stacklab.errors import InputError
from stacklab.models.learners.lightgbm import lightgbm

_END_OF_TREES = "\nend of trees\n"


@dataclass(frozen=True)
class NativeModel:
    library: str
    content: bytes


@dataclass(frozen=True)
class _Format:
    suffix: str
    dump: Callable[[Any, int], bytes]  # a booster's first so many rounds
    load: Callable[[bytes], Any]


def dump_booster(library: str, booster: Any, rounds: int) -> NativeModel:
    return NativeModel(library, FORMATS[library].dump(booster, rounds))


def load_booster(model: NativeModel) -> Any:
    load = FORMATS[model.library].load
    if not find_spec(model.library):
        name = model.library
        raise InputError(f"It needs {name}, which is missing: pip install 'stacklab[{name}]'")
    return load(model.content)


def _dump_lightgbm(booster: Any, rounds: int) -> bytes:
    trees, _, _ = booster.model_to_string(num_iteration=rounds).partition(_END_OF_TREES)
    return f"{trees}{_END_OF_TREES}\npandas_categorical:null\n".encode()


def _load_lightgbm(content: bytes) -> Any:
    return lightgbm().Booster(model_str=content.decode())


def _dump_xgboost(booster: Any, rounds: int) -> bytes:
    return bytes(booster[:rounds].save_raw("ubj"))


def _load_xgboost(content: bytes) -> Any:
    from xgboost import Booster

    return Booster({"nthread": 1}, model_file=bytearray(content))


def _dump_catboost(model: Any, rounds: int) -> bytes:
    model = model.copy()
    model.shrink(min(rounds, model.tree_count_))
    metadata = model.get_metadata()
    for key in list(metadata.keys()):
        del metadata[key]
    with tempfile.TemporaryDirectory() as folder:  # it saves only to a path
        model.save_model(path := f"{folder}/model.cbm")
        return Path(path).read_bytes()


def _load_catboost(content: bytes) -> Any:
    from catboost import CatBoost

    return CatBoost().load_model(blob=content)


FORMATS = {
    "lightgbm": _Format("txt", _dump_lightgbm, _load_lightgbm),
    "xgboost": _Format("ubj", _dump_xgboost, _load_xgboost),
    "catboost": _Format("cbm", _dump_catboost, _load_catboost),
}
