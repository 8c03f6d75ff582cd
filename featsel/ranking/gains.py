"""What each term of a query added to a case's score under `words`."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from featsel.base.arrays import rounded
from featsel.base.compiled import Kernel, frozen
from featsel.base.key_table import place_of
from featsel.search.postings import Weighted
from featsel.text.counting import BODY, TITLE
from featsel.text.counts import Counts
from featsel.vocabulary.rules.titles import Vectors

# An entry of the query, what it added as a shared term and as an implied one, its place in the lexicon if it
# is implied, and whether the case has it other than in boilerplate.
Gain = tuple[int, float, float, int, bool]


class Widened(NamedTuple):
    """Some cases' own weights, and as cases × places their implied terms and the weights of those."""

    own: Vectors
    heads: np.ndarray
    gains: np.ndarray


def gains_of(
    asked: Weighted, queries: np.ndarray, cases: Counts, widened: Widened, lexicon_keys: np.ndarray
) -> list[list[Gain]]:
    """For each pair, the largest first."""
    starts, totals, *columns = _gains.suiting(30 * len(cases.indices))(
        queries, asked.indptr, asked.keys[asked.indices], asked.weights, *cases.arrays,
        widened.own[2], widened.heads.astype(np.int64, copy=False), widened.gains, frozen(lexicon_keys),
    )  # fmt: skip
    gains = list(zip(*[column.tolist() for column in columns], strict=True))
    total_of = totals.tolist().__getitem__
    runs = (sorted(range(*run), key=total_of, reverse=True) for run in pairwise(starts.tolist()))
    return [[gains[row] for row in run] for run in runs]


@Kernel
def _gains(
    queries: np.ndarray, query_indptr: np.ndarray, query_keys: np.ndarray, query_weights: np.ndarray,
    keys: np.ndarray, indptr: np.ndarray, indices: np.ndarray, values: np.ndarray, own: np.ndarray,
    case_heads: np.ndarray, head_gains: np.ndarray, lexicon_keys: np.ndarray,
) -> tuple:  # fmt: skip
    """Where each pair's gains start, their sizes, and their columns, in the order of the queries' entries."""
    most, count, no_slots = len(indices) + head_gains.size, 0, np.zeros(0, np.int32)
    starts, entries, heads = np.zeros(len(queries) + 1, np.int64), np.empty(most, np.int64), np.full(most, -1)
    totals, shared, implied, are_own = np.empty(most), np.zeros(most), np.zeros(most), np.ones(most, np.bool_)
    heads_by_entry = np.full(len(query_keys), -1)
    for pair in range(len(queries)):
        start, stop = query_indptr[queries[pair]], query_indptr[queries[pair] + 1]
        for head in range(head_gains.shape[1]):
            if head_gains[pair, head]:
                place = place_of(lexicon_keys[case_heads[pair, head]], query_keys[start:stop], no_slots)
                if place >= 0:
                    heads_by_entry[start + place] = head
        at = indptr[pair]
        for entry in range(start, stop):
            while at < indptr[pair + 1] and keys[indices[at]] < query_keys[entry]:
                at += 1
            is_shared = at < indptr[pair + 1] and keys[indices[at]] == query_keys[entry]
            head, heads_by_entry[entry] = heads_by_entry[entry], -1
            if not query_weights[entry] or not (is_shared or head >= 0):
                continue
            if is_shared:
                shared[count] = own[at] * query_weights[entry]
                are_own[count] = values[at, TITLE] > 0 or values[at, BODY] > 0
            if head >= 0:
                implied[count] = head_gains[pair, head] * query_weights[entry]
                heads[count] = case_heads[pair, head]
            entries[count], totals[count] = entry, rounded(shared[count] + implied[count], 6)
            count += 1
        starts[pair + 1] = count
    return (
        starts,
        totals[:count],
        entries[:count],
        shared[:count],
        implied[:count],
        heads[:count],
        are_own[:count],
    )
