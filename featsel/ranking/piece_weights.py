"""The weight of each piece of an opening under `words`."""

import math

import numpy as np

from featsel.base.arrays import Utf8
from featsel.base.compiled import Kernel
from featsel.base.key_table import places_of
from featsel.ranking.lexicon import Lexicon
from featsel.text.pieces import TEXTS_AT_ONCE, PieceVectors, piece_vectors


def piece_lengths(openings: Utf8, lexicon: Lexicon) -> np.ndarray:
    """The length of each case's vector of pieces."""
    return np.concatenate(
        [weighed_pieces(piece_vectors(part), lexicon)[1] for part in openings.in_parts(TEXTS_AT_ONCE)]
    )


def weighed_pieces(pieces: PieceVectors, lexicon: Lexicon) -> tuple[np.ndarray, np.ndarray]:
    """The texts' values as queries, and their lengths as cases.

    A query is a unit vector, and each value is also times the case's share of the IDF.
    """
    values, lengths = np.empty(len(pieces.values)), np.empty(len(pieces.indptr) - 1)
    _weigh.suiting(20 * len(values))(*pieces, *lexicon.layout(len(values)), values, lengths)
    return values, lengths


@Kernel
def _weigh(
    indptr: np.ndarray, keys: np.ndarray, counts: np.ndarray, known: np.ndarray, slots: np.ndarray,
    rarities: np.ndarray, values: np.ndarray, lengths: np.ndarray,
) -> None:  # fmt: skip
    """Fills `values` and `lengths`."""
    places = places_of(keys, known, slots)
    for text in range(len(lengths)):
        squares = 0.0
        for entry in range(indptr[text], indptr[text + 1]):
            rarity = rarities[places[entry]]
            weight = counts[entry] * rarity
            values[entry] = weight * rarity
            squares += weight * weight
        lengths[text] = math.sqrt(squares)
        for entry in range(indptr[text], indptr[text + 1]):
            values[entry] /= lengths[text]
