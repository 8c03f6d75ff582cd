"""The second look at a query's candidates under `words`: their openings, piece by piece."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from featsel.base.arrays import longest_row, text_buffers, whole
from featsel.base.compiled import Kernel, helper, is_warming_up, prefetch
from featsel.ranking.lexicon import Lexicon
from featsel.ranking.piece_weights import weighed_pieces
from featsel.search.index import UNIT
from featsel.search.segment import Segment
from featsel.text.distinctions import POLARITY, are_opposites
from featsel.text.piece_ceilings import (
    NO_SKETCHES,
    PLACES,
    Sketches,
    ceiling,
    clear_values,
    set_values,
    sketches_of,
)
from featsel.text.piece_products import (
    Opening,
    Query,
    load_query,
    product,
    room_for_opening,
    room_for_query,
)
from featsel.text.texts import Texts

# Scores above this share of the query's own are squeezed into the room that is left below 1.
_KNEE = 0.8
# Across languages only names and numbers match, which says less than it would within one.
_FOREIGN = 0.7
# Neither "not" nor a lone digit is a term, so this is all that parts "CentOS 7" from "CentOS 8".
_OPPOSITE = 0.9
_FEW_SEGMENTS = 8
_FETCHED_TOGETHER = 32
_MANY_PAIRS = 1_000
OUTDONE = -1.0
_TIE = 1e-9  # likenesses this close may be rounded to the same
# What tells texts apart beside their scores.
_MARKS = ("signature", POLARITY, "language")
_FACTS = np.dtype([*((name, np.int64) for name in _MARKS), ("length", float), ("cover", float)])


class Asked(NamedTuple):
    """What the second look reads of some queries."""

    indptr: np.ndarray  # this and the next two are their weighed pieces
    keys: np.ndarray
    values: np.ndarray
    own_scores: np.ndarray  # what each one's words would score against themselves
    marks: np.ndarray  # a column for each of _MARKS
    piece_share: float

    @staticmethod
    def of(queries: Texts, lexicon: Lexicon, own_scores: np.ndarray, piece_share: float) -> "Asked":
        pieces, marks = queries.pieces, queries.hash_columns(_MARKS)
        values, _ = weighed_pieces(pieces, lexicon)
        return Asked(pieces.indptr, pieces.keys, values, own_scores, marks, float(piece_share))


class Pairs(NamedTuple):
    """Of a query and a case. Those of one query and one segment are side by side."""

    queries: np.ndarray
    rows: np.ndarray
    scores: np.ndarray  # by words
    factors: np.ndarray  # for the case's age


class _Cases(NamedTuple):
    data: np.ndarray  # this and the next are the openings
    offsets: np.ndarray
    facts: np.ndarray  # records of _FACTS


class _Room(NamedTuple):
    """What a kernel works in."""

    query: Query
    opening: Opening
    place_values: np.ndarray
    ceilings: np.ndarray


def likenesses(
    asked: Asked, pairs: Pairs, runs: Sequence[tuple[Segment, slice]], only_best: int = 0
) -> np.ndarray:
    """From 0 to 1, in the order of the blend of words and pieces. Only the same words reach 1.

    `runs` say where each segment's pairs stand. With `only_best`, a pair that is surely not among so many
    best of its query may be OUTDONE.
    """
    found, best = np.empty(len(pairs.rows)), np.zeros((len(asked.own_scores), only_best))
    look = _look.suiting(500 * len(found))
    if len(runs) <= _FEW_SEGMENTS:
        for segment, run in runs:
            sketches = _sketches_for(segment, run.stop - run.start) if only_best else NO_SKETCHES
            look(*asked, *_cases_of(segment), *sketches, *pairs, run.start, run.stop, best, found)
        return found
    # From many segments the cases are gathered first, so that each query is set up only once.
    picked = [(segment, pairs.rows[run]) for segment, run in runs]
    openings = pa.concat_arrays([whole(segment.table["opening"].take(rows)) for segment, rows in picked])
    facts = np.concatenate([_cases_of(segment).facts[rows] for segment, rows in picked])
    order, in_order = np.argsort(pairs.queries, kind="stable"), np.empty(len(found))
    gathered = Pairs(pairs.queries[order], order, pairs.scores[order], pairs.factors[order])
    look(*asked, *text_buffers(openings), facts, *NO_SKETCHES, *gathered, 0, len(found), best, in_order)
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


def _sketches_for(segment: Segment, pairs: int) -> Sketches:
    """They pay only for many pairs at once. They take about twice the room of the openings."""
    memo = segment.content_memo
    if pairs < _MANY_PAIRS and not is_warming_up():
        return NO_SKETCHES
    if "sketches" not in memo:
        # Making them takes about as long as looking at each case twice.
        memo["pairs"] = memo.get("pairs", 0) + pairs
        if memo["pairs"] < 2 * len(segment) and not is_warming_up():
            return NO_SKETCHES
        memo["sketches"] = sketches_of(segment.bytes_of("opening"))
    return memo["sketches"]


@helper
def _blend(asked: Asked, query: int, case: np.void, score: int, product: float) -> float:
    """One pair's likeness, from its score by words and the product of its pieces."""
    signature, polarity, language = asked.marks[query, 0], asked.marks[query, 1], asked.marks[query, 2]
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
def _keep_highest(highest: np.ndarray, value: float) -> None:
    """Sorts a value into some that ascend, of which the lowest drops out."""
    for at in range(len(highest)):
        above = highest[at + 1] if at + 1 < len(highest) else math.inf
        highest[at] = max(highest[at], min(value, above))


@helper
def _likeness(asked: Asked, cases: _Cases, pairs: Pairs, pair: int, of_pieces: float) -> float:
    query, row = pairs.queries[pair], pairs.rows[pair]
    return _blend(asked, query, cases.facts[row], pairs.scores[pair], of_pieces) * pairs.factors[pair]


@helper
def _pieces_of(asked: Asked, pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
    """The keys and the values of the one query that some pairs have."""
    own = slice(asked.indptr[pairs.queries[0]], asked.indptr[pairs.queries[0] + 1])
    return asked.keys[own], asked.values[own]


@helper
def _product(cases: _Cases, row: int, room: _Room, windows: int) -> float:
    return product(room.query, windows, room.opening, cases.data, cases.offsets[row], cases.offsets[row + 1])


@helper
def _look_at_all(asked: Asked, cases: _Cases, pairs: Pairs, room: _Room, found: np.ndarray) -> None:
    keys, values = _pieces_of(asked, pairs)
    windows = load_query(room.query, keys, values)
    for pair, row in enumerate(pairs.rows):
        if pair % _FETCHED_TOGETHER == 0:
            for later in pairs.rows[pair : pair + _FETCHED_TOGETHER]:
                prefetch(cases.data, cases.offsets[later], cases.offsets[later + 1], room.opening.slots)
        found[pair] = _product(cases, row, room, windows)
    for pair in range(len(found)):
        found[pair] = _likeness(asked, cases, pairs, pair, found[pair])


@helper
def _look_at_best(
    asked: Asked, cases: _Cases, sketches: Sketches, pairs: Pairs, room: _Room, best: np.ndarray,
    found: np.ndarray,
) -> None:  # fmt: skip
    """Goes by falling ceilings, until none reaches `best`: the query's highest likenesses so far."""
    (keys, values), ceilings = _pieces_of(asked, pairs), room.ceilings[: len(found)]
    set_values(room.place_values, keys, values)
    # This loop only touches the start of each case's data, so that the waits for memory overlap.
    for pair, row in enumerate(pairs.rows):
        first = sketches.starts[row]
        ceilings[pair] = sketches.places[first] + cases.offsets[row] + cases.facts[row]["length"]
    for pair, row in enumerate(pairs.rows):
        ceilings[pair], found[pair] = ceiling(room.place_values, sketches, row), OUTDONE
    clear_values(room.place_values, keys)
    for pair in range(len(found)):
        ceilings[pair] = _likeness(asked, cases, pairs, pair, ceilings[pair])
    windows = -1
    while True:
        pair, highest = 0, OUTDONE
        for other, value in enumerate(ceilings):
            pair, highest = other if value > highest else pair, max(value, highest)
        if highest < best[0] - _TIE:
            return
        if windows < 0:
            windows = load_query(room.query, keys, values)
        found[pair] = _likeness(asked, cases, pairs, pair, _product(cases, pairs.rows[pair], room, windows))
        ceilings[pair] = OUTDONE
        _keep_highest(best, found[pair])


@Kernel
def _look(
    indptr: np.ndarray, keys: np.ndarray, values: np.ndarray, own_scores: np.ndarray, marks: np.ndarray,
    piece_share: float, data: np.ndarray, offsets: np.ndarray, facts: np.ndarray, sketch_starts: np.ndarray,
    sketch_places: np.ndarray, queries: np.ndarray, rows: np.ndarray, scores: np.ndarray, factors: np.ndarray,
    start: int, stop: int, best: np.ndarray, found: np.ndarray,
) -> None:  # fmt: skip
    """Fills `found` for a range of the pairs, one query at a time."""
    asked, cases = Asked(indptr, keys, values, own_scores, marks, piece_share), _Cases(data, offsets, facts)
    room = _Room(
        room_for_query(longest_row(indptr, queries[start:stop])),
        room_for_opening(longest_row(offsets, rows[start:stop])),
        np.zeros(PLACES if len(sketch_starts) else 0, np.uint16),
        np.empty(stop - start),
    )
    for last in range(start, stop):
        query = queries[last]
        if last + 1 < stop and queries[last + 1] == query:
            continue
        own, start = slice(start, last + 1), last + 1
        pairs = Pairs(queries[own], rows[own], scores[own], factors[own])
        if len(sketch_starts):
            _look_at_best(
                asked, cases, Sketches(sketch_starts, sketch_places), pairs, room, best[query], found[own]
            )
        else:
            _look_at_all(asked, cases, pairs, room, found[own])
