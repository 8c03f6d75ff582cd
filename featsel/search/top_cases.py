"""The compiled scan of one segment: sum every case's score, and offer the high ones to each query's heap."""

from typing import NamedTuple

import numpy as np

from featsel.base.compiled import Kernel, helper
from featsel.base.key_table import places_of
from featsel.search.index import Postings
from featsel.text.dates import DAY, NO_TIME

UNKNOWN_AGE = 365 * DAY
# Case c lies in lane c % _LANES. The lanes' maxima show where the best cases are, with no pass that branches.
# With a power of two, a lane's cases would compete for one place in the processor's cache.
_LANES = 1056
# What single precision may have taken from a score below 2³¹.
_SLACK = 512
_HALVINGS = 10


class Queries(NamedTuple):
    indptr: np.ndarray
    terms: np.ndarray  # each entry's place in the segment's index, or -1
    weights: np.ndarray
    times: np.ndarray
    span: float  # the seconds and the power of the recency factor
    power: float


class Allowed(NamedTuple):
    """The cases' keys and times, and then the arrays of a `SegmentFilter`."""

    keys: np.ndarray
    times: np.ndarray
    arrivals: np.ndarray
    groups: np.ndarray
    wanted: np.ndarray
    latest: np.ndarray
    own: np.ndarray


class Scanned(NamedTuple):
    """One query's sum for each case, the cases' scales, and each lane's highest score."""

    sums: np.ndarray
    scales: np.ndarray
    maxima: np.ndarray
    lanes: np.ndarray  # this and the next are room for those that score high
    rows: np.ndarray


class Found(NamedTuple):
    """Queries × places. Each row is a heap with its worst case on top, and an empty place scores -1."""

    first_scores: np.ndarray  # the score times the recency factor
    scores: np.ndarray
    keys: np.ndarray
    places: np.ndarray  # the number of the segment × 2¹⁶ + the row


@helper
def add_postings(postings: Postings, term: int, weight: int, sums: np.ndarray) -> None:
    rows, weights = postings.rows, postings.weights
    for at in range(np.uint64(postings.starts[term]), np.uint64(postings.starts[term + 1])):
        sums[rows[at]] += np.int32(weight) * np.int32(weights[at])


@helper
def sum_columns(
    dense: np.ndarray, columns: np.ndarray, weights: np.ndarray, count: int, sums: np.ndarray
) -> None:
    """Up to four at a time, so that the sums are read and written less often. Spare weights must be 0."""
    if not count:
        sums[:] = 0
    for at in range(0, count, 4):
        a, b = dense[columns[at]], dense[columns[at + 1]]
        wa, wb = np.int32(weights[at]), np.int32(weights[at + 1])
        if count - at <= 2:
            for case in range(len(a)):
                sums[case] = np.int32(
                    (sums[case] if at else 0) + wa * np.int32(a[case]) + wb * np.int32(b[case])
                )
            return
        c, d = dense[columns[at + 2]], dense[columns[at + 3]]
        wc, wd = np.int32(weights[at + 2]), np.int32(weights[at + 3])
        for case in range(len(a)):
            sums[case] = np.int32(
                (sums[case] if at else 0)
                + wa * np.int32(a[case])
                + wb * np.int32(b[case])
                + wc * np.int32(c[case])
                + wd * np.int32(d[case])
            )


@helper
def sum_scores(
    queries: Queries, query: int, postings: Postings, common: np.ndarray, sums: np.ndarray
) -> None:
    """Each case's product with a query, in the case's own scale. `common` is room for columns and weights."""
    columns, weights, count = common[0], common[1], 0
    entries = range(queries.indptr[query], queries.indptr[query + 1])
    for entry in entries:
        term = queries.terms[entry]
        if term >= 0 and postings.columns[term] >= 0:
            columns[count], weights[count] = postings.columns[term], queries.weights[entry]
            count += 1
    columns[count : count + 3], weights[count : count + 3] = 0, 0
    sum_columns(postings.dense, columns, weights, count, sums)
    for entry in entries:
        term = queries.terms[entry]
        if term >= 0 and postings.columns[term] < 0:
            add_postings(postings, term, queries.weights[entry], sums)


@helper
def rough_score(total: int, scale: float) -> int:
    return np.int32(np.float32(total) * scale)


@helper
def exact_score(total: int, scale: float) -> int:
    return np.int64(total * np.float64(scale))


@helper
def find_maxima(sums: np.ndarray, scales: np.ndarray, maxima: np.ndarray) -> None:
    maxima[:] = -1
    for start in range(0, len(sums), _LANES):
        own, own_scales = sums[start : start + _LANES], scales[start : start + _LANES]
        for lane in range(len(own)):
            maxima[lane] = max(maxima[lane], rough_score(own[lane], own_scales[lane]))


@helper
def lanes_reaching(maxima: np.ndarray, score: int) -> int:
    least, count = np.int32(score), np.int32(0)
    for lane in range(len(maxima)):
        count = np.int32(count + np.int32(maxima[lane] >= least))
    return count


@helper
def reached_by(maxima: np.ndarray, size: int) -> int:
    """A high score that at least `size` lanes reach, or 0."""
    low, high = 0, 1
    for lane in range(len(maxima)):
        high = max(high, maxima[lane] + 1)
    for _ in range(_HALVINGS):
        middle = (low + high) // 2
        count = lanes_reaching(maxima, middle)
        low, high = (middle, high) if count >= size else (low, middle)
        if size <= count <= size + size // 16:
            break
    return low


@helper
def may_see(allowed: Allowed, query: int, row: int) -> bool:
    if allowed.groups[row] != allowed.wanted[query] or row == allowed.own[query]:
        return False
    latest, arrival = allowed.latest[query], allowed.arrivals[row]
    return latest == NO_TIME or (arrival <= latest and arrival != NO_TIME)


@helper
def with_age(score: int, queries: Queries, query: int, case_time: int) -> int:
    if queries.times[query] == NO_TIME:
        return score
    age = UNKNOWN_AGE if case_time == NO_TIME else abs(queries.times[query] - case_time)
    return np.int64(score * (1 + age / queries.span) ** -queries.power)


@helper
def is_worse(score: int, key: int, other_score: int, other_key: int) -> bool:
    return (score < other_score) | ((score == other_score) & (key > other_key))


@helper
def replace_worst(found: Found, query: int, first_score: int, score: int, key: int, place: int) -> None:
    firsts, scores = found.first_scores[query], found.scores[query]
    keys, places = found.keys[query], found.places[query]
    # Unsigned indices spare Numba its check for negative ones.
    at, last, one = np.uint64(0), np.uint64(len(keys) - 1), np.uint64(1)
    while at + at < last:
        child = at + at + one
        other = min(child + one, last)
        child += np.uint64(is_worse(firsts[other], keys[other], firsts[child], keys[child]))
        if not is_worse(firsts[child], keys[child], first_score, key):
            break
        firsts[at], keys[at], scores[at], places[at] = (
            firsts[child],
            keys[child],
            scores[child],
            places[child],
        )
        at = child
    firsts[at], keys[at], scores[at], places[at] = first_score, key, score, place


@helper
def offer(
    queries: Queries, query: int, allowed: Allowed, row: int, score: int, first: int, found: Found
) -> None:
    worst, worst_key, key = found.first_scores[query, 0], found.keys[query, 0], allowed.keys[row]
    if not is_worse(score, key, worst, worst_key) and may_see(allowed, query, row):
        first_score = with_age(score, queries, query, allowed.times[row])
        if not is_worse(first_score, key, worst, worst_key):
            replace_worst(found, query, first_score, score, key, first + row)


@helper
def offer_between(
    low: int,
    high: int,
    queries: Queries,
    query: int,
    allowed: Allowed,
    scanned: Scanned,
    first: int,
    found: Found,
) -> None:
    """Offer the cases whose rough scores lie from `low` up to `high`."""
    sums, scales, maxima, lanes, rows = scanned
    floor = max(low, found.first_scores[query, 0] - _SLACK)
    if floor >= high:
        return
    # The loops that list lanes and rows have no branch, which would be guessed wrong at each find.
    count = np.uint64(0)
    for lane in range(len(maxima)):
        lanes[count] = lane
        count += np.uint64(maxima[lane] >= floor)
    listed, count = lanes[: int(count)], np.uint64(0)
    for start in range(0, len(sums), _LANES):
        own, own_scales = sums[start : start + _LANES], scales[start : start + _LANES]
        for lane in listed:
            if lane >= len(own):
                break
            rows[count], score = start + lane, rough_score(own[lane], own_scales[lane])
            count += np.uint64((floor <= score) & (score < high))
    for row in rows[: int(count)]:
        offer(queries, query, allowed, row, exact_score(sums[row], scales[row]), first, found)


@Kernel
def improve(asked: tuple, terms: tuple, index: tuple, may_be_seen: tuple, first: int, heaps: tuple) -> None:
    """Put a segment's cases into each query's heap, where they beat what is there.

    `asked` are the queries' keys and each entry's place among those, and then the rest of `Queries`. `terms`
    are the index's `Slots`. All come as plain tuples, which Numba reads far sooner than named ones.
    """
    keys, indices, indptr, weights, times, span, power = asked
    places, entry_terms = places_of(keys, *terms), np.empty(len(indices), np.int64)
    for entry, key in enumerate(indices):
        entry_terms[entry] = places[key]
    queries = Queries(indptr, entry_terms, weights, times, span, power)
    postings, allowed, found = Postings(*index), Allowed(*may_be_seen), Found(*heaps)
    scales, size = postings.scales, found.keys.shape[1]
    sums, maxima = np.empty(len(scales), np.int32), np.empty(min(_LANES, len(scales)), np.int32)
    scanned = Scanned(
        sums, scales, maxima, np.empty(_LANES + 1, np.uint32), np.empty(len(sums) + 1, np.uint32)
    )
    common = np.empty((2, len(postings.dense) + 4), np.int16)
    for query in range(len(queries.times)):
        if allowed.wanted[query] < 0:
            continue
        sum_scores(queries, query, postings, common, sums)
        find_maxima(sums, scales, maxima)
        # Where many cases beat the heap's worst, the highest go first and leave the others no chance.
        threshold = np.int64(0)
        if lanes_reaching(maxima, found.first_scores[query, 0]) > size:
            threshold = np.int64(reached_by(maxima, size))
        offer_between(threshold, 2**31, queries, query, allowed, scanned, first, found)
        offer_between(0, threshold, queries, query, allowed, scanned, first, found)
