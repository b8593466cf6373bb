"""Embedding a run's texts before any fit, and keeping the vectors in the lab."""

import time
from collections.abc import Callable, Iterable
from functools import partial

from stacklab.core import Array
from stacklab.core.feature_table import FeatureTable, as_texts
from stacklab.engine.cache_keys import digest
from stacklab.engine.executors import resources
from stacklab.errors import Stopped
from stacklab.events import ALL_MODELS
from stacklab.lab.store import Store
from stacklab.models.preprocess.embeddings import Embedding, KnownVectors, SentenceModel
from stacklab.models.preprocess.text import text_columns
from stacklab.models.spec import ModelSpec
from stacklab.run.prepare import PreparedRun

_CHUNK_TEXTS = 512  # in one file, so that a stopped run loses little

Encode = Callable[[SentenceModel, list[str]], Array]


def embeddings_read(specs: Iterable[ModelSpec], table: FeatureTable) -> list[Embedding]:
    found = (
        Embedding(column, spec.embeddings)
        for spec in specs
        if spec.embeddings
        for column in text_columns(table.select(spec.model.columns))
    )
    return list(dict.fromkeys(found))


def embed_texts(prepared: PreparedRun, store: Store, encode: Encode = SentenceModel.encode) -> None:
    """The tables then carry the vectors to every worker, which needs no model of its own."""
    train, test = prepared.first_layer.data.features, prepared.first_layer.test
    for embedding in embeddings_read(prepared.stack_spec.layers[0].values(), train):
        model = embedding.model
        for table in (train,) if test is None else (train, test):
            known = table.embedded[model] = KnownVectors.of(train, model)
            new = known.lacking(as_texts(table.values(embedding.column)))
            chunks = [new[i : i + _CHUNK_TEXTS].tolist() for i in range(0, len(new), _CHUNK_TEXTS)]
            vectors = [
                store.embeddings(digest(model.revision, texts), partial(encode, model, texts))
                for texts in chunks
            ]
            known.add(new, vectors)


def embed_for_run(
    prepared: PreparedRun,
    store: Store,
    note: Callable[[str], None],
    stop_requests: Callable[[], set[str]],
) -> float:
    """Returns the seconds that it took, which a budget does not count."""
    began, recipe = time.monotonic(), prepared.recipe

    def encode(model: SentenceModel, texts: list[str]) -> Array:
        if ALL_MODELS in stop_requests():
            raise Stopped("The run was stopped. The lab keeps the texts that were embedded.")
        uncounted = " --budget does not count this time." if recipe.budget else ""
        note(f"The texts are embedded with {model.name}, and kept in the lab.{uncounted}")
        return model.encode(texts, threads=resources.cores_for(recipe.jobs))

    embed_texts(prepared, store, encode)
    return time.monotonic() - began
