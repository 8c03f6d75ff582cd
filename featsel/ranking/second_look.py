"""The second look at a query's candidates under `words`: their openings, piece by piece."""

import math
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from featsel.base.arrays import Utf8, text_buffers, whole
from featsel.base.compiled import Kernel
from featsel.base.key_table import place_of
from featsel.ranking.lexicon import Lexicon
from featsel.search.index import UNIT
from featsel.search.segment import Segment
from featsel.text.distinctions import POLARITY, are_opposites
from featsel.text.pieces import TEXTS_AT_ONCE, PieceVectors, piece_products, piece_vectors
from featsel.text.texts import Texts

# Scores above this share of the query's own are squeezed into the room that is left below 1.
_KNEE = 0.8
# Across languages only names and numbers match, which says less than it would within one.
_FOREIGN = 0.7
# Neither "not" nor a lone digit is a term, so this is all that parts "CentOS 7" from "CentOS 8".
_OPPOSITE = 0.9
_FEW_SEGMENTS = 8
_MARKS = ("signature", POLARITY, "language")


def piece_weights(openings: Utf8, lexicon: Lexicon) -> tuple[PieceVectors, np.ndarray]:
    """The openings as queries, and their lengths as cases.

    A query is a unit vector, and each value is also times the case's share of the IDF.
    """
    pieces = piece_vectors(openings)
    lengths = _weigh.suiting(20 * len(pieces.keys))(*pieces, *lexicon.layout(len(pieces.keys)))
    return pieces, lengths


def piece_lengths(openings: Utf8, lexicon: Lexicon) -> np.ndarray:
    """The lengths alone, for any number of cases."""
    return np.concatenate([piece_weights(part, lexicon)[1] for part in openings.in_parts(TEXTS_AT_ONCE)])


def all_products(
    pieces: PieceVectors, queries: np.ndarray, rows: np.ndarray, parts: Sequence[tuple[Segment, slice]]
) -> list[np.ndarray]:
    """For each segment and its run of the pairs, the products of the queries' pieces with the cases'."""
    if len(parts) <= _FEW_SEGMENTS:
        return [
            piece_products(pieces, queries[pairs], segment.bytes_of("opening"), rows[pairs])
            for segment, pairs in parts
        ]
    # From many segments the openings are gathered first, so that each query is set up only once.
    openings = pa.concat_arrays(
        [whole(segment.table["opening"].take(rows[pairs])) for segment, pairs in parts]
    )
    by_query, products = np.argsort(queries, kind="stable"), np.empty(len(queries))
    products[by_query] = piece_products(pieces, queries[by_query], text_buffers(openings), by_query)
    return [products[pairs] for _, pairs in parts]


def marks_of(queries: Texts) -> np.ndarray:
    """What tells texts apart beside their scores: a row for each of _MARKS, and a column for each query."""
    return np.array([queries.hashes(name) for name in _MARKS], np.int64)


def likenesses(
    marks: np.ndarray,
    own_scores: np.ndarray,
    segment: Segment,
    pairs: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    piece_share: float,
) -> np.ndarray:
    """From 0 to 1, in the order of the blend of words and pieces. Only the same words reach 1.

    `marks` are the queries' `marks_of`. `pairs` are their queries, their rows, their scores by words and
    their products of pieces.
    """
    if "second look" not in segment.content_memo:
        index = segment.content.index
        # In format 2, every opening stands for its whole text.
        covers = index.get("opening_covers", np.ones(len(segment), np.float32))
        case_marks = np.stack([segment.numbers(name, 0) for name in _MARKS], axis=1)
        arrays = case_marks, np.array(index["piece_lengths"]), np.array(covers)
        segment.content_memo["second look"] = arrays
    return _blend.suiting(30 * len(pairs[0]))(
        *pairs, own_scores, marks, *segment.content_memo["second look"], float(piece_share)
    )


@Kernel
def _weigh(
    indptr: np.ndarray, keys: np.ndarray, values: np.ndarray, known: np.ndarray, slots: np.ndarray,
    rarities: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """Turns counts into a query's values, and returns each text's length."""
    lengths = np.zeros(len(indptr) - 1)
    for text in range(len(lengths)):
        squares = 0.0
        for entry in range(indptr[text], indptr[text + 1]):
            rarity = rarities[place_of(keys[entry], known, slots)]
            weight = values[entry] * rarity
            values[entry] = weight * rarity
            squares += weight * weight
        lengths[text] = math.sqrt(squares)
        for entry in range(indptr[text], indptr[text + 1]):
            values[entry] /= lengths[text]
    return lengths


@Kernel
def _blend(
    queries: np.ndarray, rows: np.ndarray, scores: np.ndarray, products: np.ndarray, own_scores: np.ndarray,
    marks: np.ndarray, case_marks: np.ndarray, lengths: np.ndarray, covers: np.ndarray, share: float,
) -> np.ndarray:  # fmt: skip
    signatures, polarities, languages = marks[0], marks[1], marks[2]
    found = np.empty(len(rows))
    for pair in range(len(rows)):
        query, row = queries[pair], rows[pair]
        signature, polarity, language = case_marks[row, 0], case_marks[row, 1], case_marks[row, 2]
        words = scores[pair] / UNIT**2
        pieces = products[pair] / lengths[row] if lengths[row] else 0.0
        # The words stand in for the pieces of what the opening does not cover.
        cover = np.float64(covers[row])
        pieces = cover * pieces + (1 - cover) * words
        likeness = ((1 - share) * words + share * pieces) / ((1 - share) * own_scores[query] + share + 1e-300)
        if languages[query] and language and languages[query] != language:
            likeness *= _FOREIGN
        if signatures[query] and signatures[query] == signature:
            likeness = 1.0
        elif likeness > _KNEE:
            likeness = 1 - (1 - _KNEE) * math.exp((_KNEE - likeness) / (1 - _KNEE))
        found[pair] = likeness * _OPPOSITE if are_opposites(polarities[query], polarity) else likeness
    return found
