"""Pretrained sentence embeddings. Nothing is fitted, so a text is embedded once for all folds."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from threading import RLock
from typing import Any

import numpy as np
import pandas as pd

from stacklab.core import Array
from stacklab.core.feature_table import FeatureTable, as_texts
from stacklab.errors import InputError, first_line
from stacklab.files import content_hash

_CHARACTERS = 20_000  # of a text; models read fewer, but would split all of it into tokens first
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_ONE_THREAD = RLock()  # a tokenizer takes one caller at a time


@dataclass(frozen=True)
class SentenceModel:
    """A model of sentence-transformers. It holds no weights, and loads them when it needs them."""

    name: str  # a hub id, or the absolute path of a folder
    revision: str  # the hub's commit, or a hash of the folder's files

    @classmethod
    def named(cls, name: str, beside: Path | None = None) -> "SentenceModel":
        """A folder is looked for `beside` the recipe first. A hub's model is downloaded once."""
        _require_extra()
        path = Path(name).expanduser()
        for folder in ((beside or Path()) / path, path):
            if folder.is_dir():
                return cls(str(folder.resolve()), content_hash(folder))
        if not _HUB_ID.fullmatch(name):
            raise InputError(
                f"There is no folder {name}. --embeddings takes a model's folder, or its id on the "
                "Hugging Face Hub, such as sentence-transformers/all-MiniLM-L6-v2."
            )
        if not (revision := _downloaded_revision(name)):
            _load(name, None)
        return cls(name, revision or _downloaded_revision(name) or "main")

    def encode(self, texts: Sequence[str], threads: int | None = None) -> Array:
        """A row of length 1 for each text."""
        with _ONE_THREAD:
            transformer = _loaded(self)
            if threads:
                _use_threads(threads)
            vectors = transformer.encode(
                [text[:_CHARACTERS] for text in texts],
                batch_size=16,
                normalize_embeddings=True,
                show_progress_bar=False,
            )
        return np.asarray(vectors, np.float32)


@dataclass
class KnownVectors:
    """The texts that a model has embedded for a table, by their hashes."""

    hashes: pd.Index = field(default_factory=lambda: pd.Index([], np.uint64))
    vectors: Array | None = None

    @classmethod
    def of(cls, table: FeatureTable, model: SentenceModel) -> "KnownVectors":
        known: KnownVectors = table.embedded.setdefault(model, cls())
        return known

    def add(self, texts: pd.Series, parts: Sequence[Array]) -> None:
        """The `texts` are new and distinct, and their vectors come in `parts`."""
        if parts:
            self.hashes = self.hashes.append(pd.Index(_hashes(texts)))
            self.vectors = np.concatenate(parts if self.vectors is None else [self.vectors, *parts])

    def lacking(self, texts: pd.Series) -> pd.Series:
        return texts[self.places(texts) < 0].drop_duplicates()

    def places(self, texts: pd.Series) -> Array:
        """Their rows among the vectors, or -1."""
        return np.asarray(self.hashes.get_indexer(_hashes(texts)))


@dataclass(frozen=True)
class Embedding:
    """Gives a dense matrix. A missing text counts as an empty one."""

    column: str
    model: SentenceModel

    def __call__(self, table: FeatureTable) -> Array:
        texts = as_texts(table.values(self.column))
        with _ONE_THREAD:
            known = KnownVectors.of(table, self.model)
            if len(new := known.lacking(texts)):
                known.add(new, [self.model.encode(new.tolist())])
            assert known.vectors is not None
            return np.asarray(known.vectors[known.places(texts)])


def _hashes(texts: pd.Series) -> Array:
    return np.asarray(pd.util.hash_pandas_object(texts, index=False, categorize=False))


def _use_threads(count: int) -> None:
    import torch

    torch.set_num_threads(count)


def _require_extra() -> None:
    if not find_spec("sentence_transformers"):
        raise InputError("Sentence embeddings need the text extra: pip install 'stacklab[text]'")


@lru_cache(maxsize=4)
def _loaded(model: SentenceModel) -> Any:
    _require_extra()
    if not (folder := Path(model.name)).is_absolute():
        return _load(model.name, model.revision)
    if not folder.is_dir() or content_hash(folder) != model.revision:
        raise InputError(
            f"The embedding model that training read from {folder} is gone or has changed. "
            "Put it back, or train again."
        )
    return _load(model.name, None)


def _load(name: str, revision: str | None) -> Any:
    """It asks the hub only if the model is not on this machine, and runs no code from there."""
    from sentence_transformers import SentenceTransformer
    from transformers.utils.logging import disable_progress_bar

    disable_progress_bar()
    for offline in (True, False):
        try:
            return SentenceTransformer(
                name, device="cpu", revision=revision, local_files_only=offline
            )
        except Exception as error:  # the hub's client and the loaders raise many kinds
            reason = first_line(error)
    if Path(name).is_absolute():
        raise InputError(f"{name} holds no model that sentence-transformers can load: {reason}")
    raise InputError(
        f"The embedding model {name} is not on this machine, and could not be downloaded. Check "
        f"its id and the network, or give --embeddings a folder that holds it. ({reason})"
    )


def _downloaded_revision(name: str) -> str | None:
    """That of the copy in the hub's cache, whose folder is named by it."""
    from huggingface_hub import try_to_load_from_cache

    for file in ("modules.json", "config.json"):
        with suppress(ValueError):  # an id that the hub would not take, which loading reports
            if isinstance(path := try_to_load_from_cache(name, file), str):
                return Path(path).parent.name
    return None
