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

_GAIN = np.dtype(
    [
        ("entry", np.int64),  # of the query
        ("shared", float),  # what it added as a term that the case has
        ("implied", float),  # and as one that a title rule implies
        ("head", np.int64),  # its place in the lexicon, if it is implied
        ("is_own", bool),  # whether the case has it other than as boilerplate
    ]
)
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
    gains = np.empty(len(cases.indices) + widened.gains.size, _GAIN)
    pairs, totals = _gains.suiting(30 * len(cases.indices))(
        queries, asked.indptr, asked.keys[asked.indices], asked.weights, *cases.arrays,
        widened.own[2], widened.heads, widened.gains, frozen(lexicon_keys), gains,
    )  # fmt: skip
    in_order = gains.take(np.lexsort((-totals, pairs))).tolist()
    starts = pairs.searchsorted(np.arange(len(queries) + 1)).tolist()
    return [in_order[start:stop] for start, stop in pairwise(starts)]


@Kernel
def _gains(
    queries: np.ndarray, query_indptr: np.ndarray, query_keys: np.ndarray, query_weights: np.ndarray,
    keys: np.ndarray, indptr: np.ndarray, indices: np.ndarray, values: np.ndarray, own: np.ndarray,
    case_heads: np.ndarray, head_gains: np.ndarray, lexicon_keys: np.ndarray, gains: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:  # fmt: skip
    """Fills `gains` pair by pair, in the order of the queries' entries. Returns each one's pair and size."""
    pairs, totals = np.empty(len(gains), np.int64), np.empty(len(gains))
    count, no_slots = 0, np.zeros(0, np.int32)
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
            gain = gains[count]
            gain["entry"] = entry
            gain["shared"] = own[at] * query_weights[entry] if is_shared else 0.0
            gain["implied"] = head_gains[pair, head] * query_weights[entry] if head >= 0 else 0.0
            gain["head"] = case_heads[pair, head] if head >= 0 else -1
            gain["is_own"] = not is_shared or values[at, TITLE] > 0 or values[at, BODY] > 0
            pairs[count], totals[count] = pair, rounded(gain["shared"] + gain["implied"], 6)
            count += 1
    return pairs[:count], totals[:count]
