"""A text column as TF-IDF weights of its words, pairs of words and runs of characters.

Counting is by hashes and fits nothing, so a column is counted once for all folds and models.
Fitted models hold those hashes, which makes the way a text is split a stored format.
"""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from threading import Lock
from typing import Any, Literal

import numpy as np
from scipy import sparse

from stacklab.core import Array
from stacklab.core.feature_table import FeatureTable, as_texts

_HASHES = 2**20
# A cell is cut to the first of these lengths that keeps its column within the next one.
_CELL_CHARACTERS = (6_000, 3_000, 1_500, 750, 375, 200)
_COLUMN_CHARACTERS = 50_000_000
_FEW_CHARACTERS = 5_000_000  # in a larger column, runs of characters cost more than they give
_CHUNK_CHARACTERS = 1_000_000  # counted at a time
_ONE_THREAD = Lock()  # or else each thread that predicts a chunk would count the whole column

# Thai, Lao, Burmese, Khmer, Japanese and Chinese have no spaces, so each character is a word.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff"
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff"  # \w lacks vowel signs
_LETTERS = rf"[^\W\d{_UNSPACED}]"
_WORD = re.compile(rf"{_LETTERS}+(?:(?:[{_MARKS}]|'(?=\w)){_LETTERS}*)*|\d+|\S")


@dataclass(frozen=True)
class NGrams:
    """Gives a sparse matrix with a column for each hash, which holds 1 + log(count)."""

    column: str
    unit: Literal["words", "characters"]
    limit: int  # of a cell with more characters, it reads the start and the end

    def __call__(self, table: FeatureTable) -> Any:
        with _ONE_THREAD:
            if self not in table.whole:
                table.whole[self] = sparse.vstack([*map(self._count, self._chunks(table))], "csr")
        return table.whole[self][table.rows]

    def _chunks(self, table: FeatureTable) -> Iterator[Any]:
        """Of the cells of all the table's rows."""
        cells, lengths = table.columns[self.column], table.lengths(self.column)
        numbers = np.cumsum(lengths.clip(0, self.limit)) // _CHUNK_CHARACTERS
        starts = [0, *np.flatnonzero(np.diff(numbers)) + 1, len(cells)]
        return (cells[start:end] for start, end in pairwise(starts))

    def _count(self, cells: Any) -> Any:
        from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer

        hasher = partial(
            HashingVectorizer, n_features=_HASHES, norm=None, alternate_sign=False, dtype=np.float32
        )
        texts = [self._normalised(text) for text in as_texts(cells)]
        if not any(map(str.strip, texts)):
            return sparse.csr_matrix((len(texts), _HASHES), dtype=np.float32)
        if self.unit == "words":
            counts = hasher(token_pattern=_WORD.pattern, ngram_range=(1, 2)).transform(texts)
        else:  # by way of the distinct words, which is several times faster
            words = CountVectorizer(token_pattern=r"\S+", dtype=np.float32)
            by_text, runs = (
                words.fit_transform(texts),
                hasher(analyzer="char_wb", ngram_range=(3, 5)),
            )
            counts = (by_text @ runs.transform(words.get_feature_names_out())).sorted_indices()
        counts.data = 1 + np.log(counts.data)
        return counts

    def _normalised(self, text: str) -> str:
        if len(text) > self.limit:
            text = f"{text[: self.limit * 3 // 4]} {text[-self.limit // 4 :]}"
        return unicodedata.normalize("NFKC", text).casefold().replace("’", "'")


def ngrams_of(column: str, table: FeatureTable) -> list[NGrams]:
    """Those that the column's size allows. They are the same in all folds."""
    sizes = {limit: table.lengths(column).clip(0, limit).sum() for limit in _CELL_CHARACTERS}
    limit = next((n for n, size in sizes.items() if size <= _COLUMN_CHARACTERS), min(sizes))
    words, characters = NGrams(column, "words", limit), NGrams(column, "characters", limit)
    return [words, characters] if sizes[limit] <= _FEW_CHARACTERS else [words]


@dataclass(frozen=True, eq=False)
class TfIdf:
    """Gives a sparse matrix, in which a row with any of the terms has a length of 1."""

    ngrams: NGrams
    terms: Array  # hashes, the commonest first
    weights: Array

    @classmethod
    def fitted(cls, ngrams: NGrams, table: FeatureTable, most: int) -> "TfIdf":
        """On the `most` commonest terms that stand in more than one row."""
        rows = np.bincount(ngrams(table).indices)
        terms = np.flatnonzero(rows > 1)
        terms = terms[np.argsort(-rows[terms], kind="stable")[:most]]
        idf = 1 + np.log((1 + len(table)) / (1 + rows[terms]))
        return cls(ngrams, terms.astype(np.int32), idf.astype(np.float32))

    def __call__(self, table: FeatureTable) -> Any:
        from sklearn.utils.sparsefuncs_fast import inplace_csr_row_normalize_l2

        matrix = self.ngrams(table)[:, self.terms]
        matrix.data *= self.weights[matrix.indices]
        inplace_csr_row_normalize_l2(matrix)
        return matrix
