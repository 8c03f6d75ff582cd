"""The second look at a query's candidates under `words`: their openings, piece by piece."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from featsel.base.arrays import Utf8, longest_row, text_buffers, whole
from featsel.base.compiled import Kernel, helper, prefetch
from featsel.base.key_table import place_of
from featsel.ranking.lexicon import Lexicon
from featsel.search.index import UNIT
from featsel.search.segment import Segment
from featsel.text.distinctions import POLARITY, are_opposites
from featsel.text.piece_products import Opening, Query, load_query, product, room_for_opening, room_for_query
from featsel.text.pieces import TEXTS_AT_ONCE, PieceVectors, piece_vectors
from featsel.text.texts import Texts

# Scores above this share of the query's own are squeezed into the room that is left below 1.
_KNEE = 0.8
# Across languages only names and numbers match, which says less than it would within one.
_FOREIGN = 0.7
# Neither "not" nor a lone digit is a term, so this is all that parts "CentOS 7" from "CentOS 8".
_OPPOSITE = 0.9
_FEW_SEGMENTS = 8
_FETCHED_TOGETHER = 16
# What tells texts apart beside their scores.
_MARKS = ("signature", POLARITY, "language")
_FACTS = np.dtype([*((name, np.int64) for name in _MARKS), ("length", float), ("cover", float)])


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


class Asked(NamedTuple):
    """What the second look reads of some queries."""

    indptr: np.ndarray  # this and the next two are their `piece_weights`
    keys: np.ndarray
    values: np.ndarray
    own_scores: np.ndarray  # what each one's words would score against themselves
    marks: np.ndarray  # a row for each of _MARKS
    piece_share: float

    @staticmethod
    def of(queries: Texts, lexicon: Lexicon, own_scores: np.ndarray, piece_share: float) -> "Asked":
        marks = np.array([queries.hashes(name) for name in _MARKS], np.int64)
        return Asked(*piece_weights(queries.openings, lexicon)[0], own_scores, marks, float(piece_share))


class Pairs(NamedTuple):
    """Of a query and a case. Those of one query and one segment are side by side."""

    queries: np.ndarray
    rows: np.ndarray
    scores: np.ndarray  # by words


class _Cases(NamedTuple):
    data: np.ndarray  # this and the next are the openings
    offsets: np.ndarray
    facts: np.ndarray  # records of _FACTS


def likenesses(asked: Asked, pairs: Pairs, runs: Sequence[tuple[Segment, slice]]) -> np.ndarray:
    """From 0 to 1, in the order of the blend of words and pieces. Only the same words reach 1.

    `runs` say where each segment's pairs stand.
    """
    found = np.empty(len(pairs.rows))
    look = _look.suiting(500 * len(found))
    if len(runs) <= _FEW_SEGMENTS:
        for segment, run in runs:
            look(*asked, *_cases_of(segment), *pairs, run.start, run.stop, found)
        return found
    # From many segments the cases are gathered first, so that each query is set up only once.
    picked = [(segment, pairs.rows[run]) for segment, run in runs]
    openings = pa.concat_arrays([whole(segment.table["opening"].take(rows)) for segment, rows in picked])
    facts = np.concatenate([_cases_of(segment).facts[rows] for segment, rows in picked])
    order, in_order = np.argsort(pairs.queries, kind="stable"), np.empty(len(found))
    gathered = Pairs(pairs.queries[order], order, pairs.scores[order])
    look(*asked, *text_buffers(openings), facts, *gathered, 0, len(found), in_order)
    found[order] = in_order
    return found


def _cases_of(segment: Segment) -> _Cases:
    if "second look" not in segment.content_memo:
        index, facts = segment.content.index, np.empty(len(segment), _FACTS)
        for name in _MARKS:
            facts[name] = segment.numbers(name, 0)
        facts["length"] = index["piece_lengths"]
        # In format 2, every opening stands for its whole text.
        facts["cover"] = index.get("opening_covers", 1)
        segment.content_memo["second look"] = _Cases(*segment.bytes_of("opening"), facts)
    return segment.content_memo["second look"]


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


@helper
def _blend(asked: Asked, query: int, case: np.void, score: int, product: float) -> float:
    """One pair's likeness, from its score by words and the product of its pieces."""
    signature, polarity, language = asked.marks[0, query], asked.marks[1, query], asked.marks[2, query]
    words, share = score / UNIT**2, asked.piece_share
    pieces = product / case["length"] if case["length"] else 0.0
    # The words stand in for the pieces of what the opening does not cover.
    pieces = case["cover"] * pieces + (1 - case["cover"]) * words
    likeness = ((1 - share) * words + share * pieces) / (
        (1 - share) * asked.own_scores[query] + share + 1e-300
    )
    if language and case["language"] and language != case["language"]:
        likeness *= _FOREIGN
    if signature and signature == case["signature"]:
        likeness = 1.0
    elif likeness > _KNEE:
        likeness = 1 - (1 - _KNEE) * math.exp((_KNEE - likeness) / (1 - _KNEE))
    return likeness * _OPPOSITE if are_opposites(polarity, case[POLARITY]) else likeness


@helper
def _look_at_all(
    asked: Asked, cases: _Cases, pairs: Pairs, room: tuple[Query, Opening], found: np.ndarray
) -> None:
    (pieces, opening), (data, offsets, facts) = room, cases
    held, windows = -1, 0
    for pair, row in enumerate(pairs.rows):
        if pair % _FETCHED_TOGETHER == 0:
            for later in pairs.rows[pair : pair + _FETCHED_TOGETHER]:
                prefetch(data, offsets[later], offsets[later + 1], opening.slots)
        if pairs.queries[pair] != held:
            held = pairs.queries[pair]
            own = slice(asked.indptr[held], asked.indptr[held + 1])
            windows = load_query(pieces, asked.keys[own], asked.values[own])
        found[pair] = product(pieces, windows, opening, data, offsets[row], offsets[row + 1])
    for pair, row in enumerate(pairs.rows):
        found[pair] = _blend(asked, pairs.queries[pair], facts[row], pairs.scores[pair], found[pair])


@Kernel
def _look(
    indptr: np.ndarray, keys: np.ndarray, values: np.ndarray, own_scores: np.ndarray, marks: np.ndarray,
    piece_share: float, data: np.ndarray, offsets: np.ndarray, facts: np.ndarray, queries: np.ndarray,
    rows: np.ndarray, scores: np.ndarray, start: int, stop: int, found: np.ndarray,
) -> None:  # fmt: skip
    """Fills `found` for a range of the pairs."""
    asked = Asked(indptr, keys, values, own_scores, marks, piece_share)
    pairs = Pairs(queries[start:stop], rows[start:stop], scores[start:stop])
    room = (
        room_for_query(longest_row(indptr, pairs.queries)),
        room_for_opening(longest_row(offsets, pairs.rows)),
    )
    _look_at_all(asked, _Cases(data, offsets, facts), pairs, room, found[start:stop])
