"""What the linear model reads of a text: its terms, its opening's phrases and pieces, and any embedding."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featsel.base.arrays import (
    NO_KEYS,
    id_keys,
    mixed,
    offsets_of,
    spans,
)
from featsel.base.compiled import Kernel, helper
from featsel.text.counting import BODY, TITLE
from featsel.text.counts import LOG_COUNTS
from featsel.text.label_words import ASIDE, PHRASE
from featsel.text.pieces import PieceVectors
from featsel.text.texts import Texts

# The kinds of cues. Each salts its keys with its number.
_TERM, _PHRASE, _PIECE, _IN_TITLE, _FIRST_WORD, _REPORTER = range(6)
_WEIGHTS = (1.0, 0.8, 0.4, 2.0, 2.0, 3.0)
_TITLE_WEIGHT = 3


class Cues(NamedTuple):
    """A sparse row for each text, whose order owes nothing to other rows."""

    keys: np.ndarray
    indptr: np.ndarray
    indices: np.ndarray  # places in `keys`
    values: np.ndarray  # log counts × the weight of their kind
    dense: np.ndarray

    @staticmethod
    def of(texts: Texts) -> Cues:
        return _cues_of(texts, NO_KEYS, NO_KEYS)

    @staticmethod
    def for_heads(texts: Texts) -> Cues:
        """With what tells labels and people apart: the title's terms, its first word and the reporter."""
        openings = map(texts.openings.text_at, range(len(texts)))
        first_words = id_keys([opening.partition(" ")[0] for opening in openings])
        return _cues_of(texts, first_words, texts.hashes("reporter").copy())

    def merged(self) -> Cues:
        """With each key once, as learning needs them."""
        encoded = pc.dictionary_encode(pa.array(self.keys))
        return self._replace(
            keys=encoded.dictionary.to_numpy(), indices=encoded.indices.to_numpy()[self.indices]
        )

    def take(self, rows: np.ndarray) -> Cues:
        sizes = np.diff(self.indptr)[rows]
        places = spans(self.indptr[rows], sizes)
        return Cues(self.keys, offsets_of(sizes), self.indices[places], self.values[places], self.dense[rows])


def _cues_of(texts: Texts, first_words: np.ndarray, reporters: np.ndarray) -> Cues:
    """The two arrays are empty if the cues are not for heads."""
    assert texts.cues is not None
    pieces = texts.pieces
    size = 2 * (len(texts.terms.indices) + len(texts.cues.indices) + len(reporters)) + len(pieces.keys)
    kernel = _cues.suiting(15 * size)
    found = kernel(*texts.terms.arrays, *texts.cues.arrays, *pieces, first_words, reporters, size)
    return Cues._make((*found, texts.embeddings))


class _Rows(NamedTuple):
    indptr: np.ndarray
    keys: np.ndarray
    values: np.ndarray


@helper
def _append(rows: _Rows, text: int, kind: int, key: int, value: float) -> None:
    at = rows.indptr[text + 1]
    rows.keys[at], rows.values[at] = mixed(key, kind), _WEIGHTS[kind] * value
    rows.indptr[text + 1] = at + 1


@helper
def _append_terms(rows: _Rows, text: int, terms: tuple, aside: tuple) -> None:
    """Merges the ranked terms with those that were set aside, which may be the same. Both ascend."""
    keys, indptr, indices, values = terms
    aside_keys, aside_indptr, aside_indices, aside_values = aside
    at, aside_at, stop, aside_stop = (
        indptr[text],
        aside_indptr[text],
        indptr[text + 1],
        aside_indptr[text + 1],
    )
    while at < stop or aside_at < aside_stop:
        key = keys[indices[at]] if at < stop else aside_keys[aside_indices[aside_at]]
        if aside_at < aside_stop:
            key = min(key, aside_keys[aside_indices[aside_at]])
        in_title = in_body = 0
        if at < stop and keys[indices[at]] == key:
            in_title = int(values[at, TITLE])
            for field in range(BODY, values.shape[1]):
                in_body += int(values[at, field])
            at += 1
        if aside_at < aside_stop and aside_keys[aside_indices[aside_at]] == key:
            in_body = max(in_body, int(aside_values[aside_at, ASIDE]))
            aside_at += 1
        if in_title or in_body:
            _append(rows, text, _TERM, key, LOG_COUNTS[_TITLE_WEIGHT * in_title + in_body])


@helper
def _fill(
    terms: tuple, own: tuple, pieces: PieceVectors, singles: tuple[np.ndarray, np.ndarray], rows: _Rows
) -> None:
    keys, indptr, indices, values = terms
    phrase_keys, phrase_indptr, phrase_indices, phrase_counts = own
    for text in range(len(indptr) - 1):
        rows.indptr[text + 1] = rows.indptr[text]
        _append_terms(rows, text, terms, own)
        for at in range(phrase_indptr[text], phrase_indptr[text + 1]):
            count = phrase_counts[at, PHRASE]
            if count:
                _append(rows, text, _PHRASE, phrase_keys[phrase_indices[at]], LOG_COUNTS[count])
        for at in range(pieces.indptr[text], pieces.indptr[text + 1]):
            _append(rows, text, _PIECE, pieces.keys[at], pieces.values[at])
        if not len(singles[0]):
            continue
        for at in range(indptr[text], indptr[text + 1]):
            if values[at, TITLE]:
                _append(rows, text, _IN_TITLE, keys[indices[at]], 1.0)
        for at in range(2):
            if singles[at][text]:
                _append(rows, text, _FIRST_WORD + at, singles[at][text], 1.0)


@Kernel
def _cues(
    keys: np.ndarray, indptr: np.ndarray, indices: np.ndarray, values: np.ndarray, own_keys: np.ndarray,
    own_indptr: np.ndarray, own_indices: np.ndarray, own_values: np.ndarray, piece_indptr: np.ndarray,
    piece_keys: np.ndarray, piece_values: np.ndarray, first_words: np.ndarray, reporters: np.ndarray,
    most: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:  # fmt: skip
    """The first four of `Cues`, from the arrays of the terms, of the label words and of the pieces."""
    rows = _Rows(np.zeros(len(indptr), np.int64), np.empty(most, np.uint64), np.empty(most, np.float32))
    terms, own = (keys, indptr, indices, values), (own_keys, own_indptr, own_indices, own_values)
    _fill(terms, own, PieceVectors(piece_indptr, piece_keys, piece_values), (first_words, reporters), rows)
    size = rows.indptr[-1]
    return rows.keys[:size].view(np.int64), rows.indptr, np.arange(size, dtype=np.int32), rows.values[:size]
