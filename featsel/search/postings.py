"""The best cases of each query in some segments' indexes: by the plain scan, or by the compiled one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from featsel.base.arrays import spans
from featsel.base.compiled import Kernel
from featsel.base.key_table import KeyTable
from featsel.search.filters import SegmentFilter
from featsel.search.impacts import impacts_of, pruning_layout
from featsel.search.index import quick_postings, stored_postings
from featsel.search.pruned_scan import TO_SCORE, improve_pruned, sum_pairs
from featsel.search.segment import Segment
from featsel.search.top_cases import UNKNOWN_AGE, Allowed, Found, Queries, improve
from featsel.text.dates import NO_TIME

# Up to this many pairs of a query and a case, NumPy is done before Numba has loaded.
_PLAIN_PAIRS = 5_000_000
_SEGMENT_COST = 20_000


@dataclass(frozen=True)
class Weighted:
    """Queries as vectors in UNITs."""

    keys: np.ndarray
    indptr: np.ndarray
    indices: np.ndarray
    weights: np.ndarray
    times: np.ndarray
    recency: tuple[float, float]  # the seconds and the power of the recency factor
    is_timed: bool  # whether any has a time
    floors: np.ndarray | None = None  # for a pruned search, the least impact that each entry reads

    def __len__(self) -> int:
        return len(self.times)

    def factors(self, queries: np.ndarray, case_times: np.ndarray) -> np.ndarray:
        if not self.is_timed:
            return np.ones(max(len(queries), len(case_times)))
        times = self.times[queries]
        ages = np.where(case_times == NO_TIME, UNKNOWN_AGE, np.abs(times - case_times))
        return (1 + np.where(times == NO_TIME, 0, ages) / self.recency[0]) ** -self.recency[1]


def term_table(segment: Segment) -> KeyTable:
    """The terms of a segment's index."""
    if "term keys" not in segment.content_memo:
        segment.content_memo["term keys"] = KeyTable(segment.content.index["keys"])
    return segment.content_memo["term keys"]


def terms_in(segment: Segment, keys: np.ndarray) -> np.ndarray:
    """For each key, its place in the segment's index, or -1."""
    return term_table(segment).places(keys)


def rows_with_all(segment: Segment, keys: np.ndarray) -> np.ndarray:
    """The live cases that have each of some terms. Not for format 2."""
    postings, has_all = stored_postings(segment), segment.is_live.copy()
    for term in terms_in(segment, keys).tolist():
        has_it = np.zeros(len(has_all), bool)
        if term >= 0:
            has_it[postings.rows[postings.starts[term] : postings.starts[term + 1]]] = True
        has_all &= has_it
    # The postings also have the cases to which a title rule gives a term.
    rows = np.flatnonzero(has_all)
    for key in keys.tolist():
        rows = rows[segment.content.terms.entries_of(key, rows) >= 0]
    return rows


def as_queries(queries: Weighted, segment: Segment) -> Queries:
    """As the kernels read them, for one segment."""
    terms = terms_in(segment, queries.keys)[queries.indices]
    return Queries(queries.indptr, terms, queries.weights, queries.times, *queries.recency)


def all_scores(segment: Segment, queries: Weighted, terms: np.ndarray, query: int) -> np.ndarray:
    """The plain scan: one query against every case of a segment."""
    entries, rows, weights = _postings_of(segment, queries, terms, query)
    sums = np.bincount(rows, weights * queries.weights[entries].astype(np.float64), len(segment))
    return (sums * stored_postings(segment).scales).astype(np.int64)


def pruned_scores(segment: Segment, queries: Weighted, terms: np.ndarray, query: int) -> np.ndarray:
    """The same by impacts, and without the postings that are below their floor."""
    assert queries.floors is not None
    entries, rows, weights = _postings_of(segment, queries, terms, query)
    impacts = impacts_of(weights, stored_postings(segment).scales[rows])
    gains = (impacts >= queries.floors[entries]) * impacts * queries.weights[entries].astype(np.float64)
    return np.bincount(rows, gains, len(segment)).astype(np.int64) * TO_SCORE


def _postings_of(
    segment: Segment, queries: Weighted, terms: np.ndarray, query: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each posting of a query's terms: the query's entry, the row and the weight."""
    postings, entries = stored_postings(segment), np.arange(*queries.indptr[query : query + 2])
    entries = entries[terms[queries.indices[entries]] >= 0]
    terms = terms[queries.indices[entries]]
    starts, columns = postings.starts[terms].astype(np.int64), postings.columns[terms]
    sizes = postings.starts[terms + 1] - starts
    places, dense = spans(starts, sizes), postings.dense[columns[columns >= 0]]
    lines, rows = dense.nonzero()
    return (
        np.concatenate([entries.repeat(sizes), entries[columns >= 0][lines]]),
        np.concatenate([postings.rows[places], rows]),
        np.concatenate([postings.weights[places], dense[lines, rows]]),
    )


def best_rows(scores: np.ndarray, size: int) -> np.ndarray:
    """The rows of the highest scores that are not negative. A tie goes to the earlier row."""
    rows = np.flatnonzero(scores >= 0)
    return rows[np.argpartition(rows - (scores[rows] << 16), size)[:size]] if len(rows) > size else rows


def best_cases(
    queries: Weighted, filtered: Sequence[SegmentFilter], size: int, compiles: bool | None = None
) -> Found:
    """Each query's best cases in all the segments. A tie goes to the lower key.

    A pruned search chooses by pruned scores, and still returns whole ones beside those.
    """
    found, kernel = _nothing(len(queries), size), improve if queries.floors is None else improve_pruned
    if compiles is None:
        work = len(queries) * sum([len(own.groups) + _SEGMENT_COST for own in filtered])
        compiles = kernel.is_worth(work, _PLAIN_PAIRS)
    for number, own in enumerate(filtered):
        if not own.is_shut:
            (_improve_quickly if compiles else _improve_plainly)(queries, own, number << 16, found)
    if compiles and queries.floors is not None:
        owners, _ = filled = np.nonzero(found.first_scores >= 0)
        scores = np.zeros(len(owners), np.int64)
        for number, pairs, rows in by_segment(found.places[filled], len(filtered)):
            asked = as_queries(queries, filtered[number].segment)
            scores[pairs] = _whole_scores(filtered[number].segment, asked, owners[pairs], rows)
        found.scores[filled] = scores
    return found


def by_segment(places: np.ndarray, segments: int) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """The number of each segment that some places of `Found` lie in, with their positions and their rows."""
    numbers = places >> 16
    order = np.argsort(numbers.astype(np.uint16 if segments < 2**16 else np.int64), kind="stable")
    ends = numbers[order].searchsorted(np.arange(segments + 1)).tolist()
    for number, (start, stop) in enumerate(pairwise(ends)):
        if start < stop:
            yield number, order[start:stop], places[order[start:stop]] & 0xFFFF


class Listed(NamedTuple):
    """The cases that were found, segment by segment and then query by query."""

    queries: np.ndarray
    rows: np.ndarray
    first_scores: np.ndarray
    scores: np.ndarray
    keys: np.ndarray
    runs: list[tuple[int, slice]]  # the number of each segment that has any, and where they stand


def in_runs(found: Found, segments: int) -> Listed:
    listed, ends = _in_runs.suiting(10 * found.keys.size)(*found, segments)
    runs = [(number, slice(*run)) for number, run in enumerate(pairwise(ends.tolist())) if run[0] < run[1]]
    return Listed(listed[0], listed[1], listed[2], listed[3], listed[4], runs)


@Kernel
def _in_runs(
    first_scores: np.ndarray, scores: np.ndarray, keys: np.ndarray, places: np.ndarray, segments: int
) -> tuple:
    """A counting sort. It gives the columns of `Listed`, and where each segment's run starts."""
    starts = np.zeros(segments + 2, np.int64)
    for query in range(len(keys)):
        for at in range(keys.shape[1]):
            starts[(places[query, at] >> 16) + 2] += first_scores[query, at] >= 0
    for number in range(segments):
        starts[number + 2] += starts[number + 1]
    listed = np.empty((5, starts[-1]), np.int64)
    for query in range(len(keys)):
        for at in range(keys.shape[1]):
            if first_scores[query, at] >= 0:
                to = starts[(places[query, at] >> 16) + 1]
                starts[(places[query, at] >> 16) + 1] += 1
                listed[0, to], listed[1, to] = query, places[query, at] & 0xFFFF
                listed[2, to], listed[3, to] = first_scores[query, at], scores[query, at]
                listed[4, to] = keys[query, at]
    return listed, starts[:-1]


def _whole_scores(segment: Segment, asked: Queries, queries: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """What the exact scan would give some pairs of a query and a case."""
    sums, width = np.zeros(len(rows), np.int64), len(segment.content.index["keys"])
    sum_pairs.suiting(500 * len(rows))(asked, pruning_layout(segment)[1], width, queries, rows, sums)
    return (sums * stored_postings(segment).scales[rows].astype(np.float64)).astype(np.int64)


def _nothing(queries: int, size: int) -> Found:
    arrays = np.zeros((4, queries, size), np.int64)
    arrays[0] = -1
    return Found(arrays[0], arrays[1], arrays[2], arrays[3])


def _improve_quickly(queries: Weighted, own: SegmentFilter, first: int, found: Found) -> None:
    segment = own.segment
    allowed = segment.keys, segment.times, own.arrivals, own.groups, own.wanted, own.latest, own.own
    if queries.floors is not None:
        impacts = pruning_layout(segment)[0]
        improve_pruned.compiled(
            as_queries(queries, segment), queries.floors, impacts, Allowed(*allowed), first, found
        )
        return
    asked = queries.keys, queries.indices, queries.indptr, queries.weights, queries.times, *queries.recency
    terms = tuple(term_table(segment).layout(len(queries.keys)))
    improve.compiled(asked, terms, tuple(quick_postings(segment)), allowed, first, tuple(found))


def _improve_plainly(queries: Weighted, own: SegmentFilter, first: int, found: Found) -> None:
    segment, size, terms = own.segment, found.keys.shape[1], terms_in(own.segment, queries.keys)
    for query in range(len(queries)):
        scores, only = all_scores(segment, queries, terms, query), np.array([query])
        firsts = scores if queries.floors is None else pruned_scores(segment, queries, terms, query)
        is_timed = queries.times[query] != NO_TIME
        aged = (firsts * queries.factors(only, segment.times)).astype(np.int64) if is_timed else firsts
        rows = best_rows(np.where(own.allows(only)[0], aged, -1), size)
        new = aged[rows], scores[rows], segment.keys[rows], first + rows
        both = [np.concatenate([held[query], more]) for held, more in zip(found, new, strict=True)]
        order = np.lexsort((both[2], -both[0]))[:size]
        for held, values in zip(found, both, strict=True):
            held[query] = values[order]
    segment.rest()
