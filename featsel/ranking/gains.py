"""What each term of a query added to a case's score under `words`, as the index has it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from featsel.base.arrays import longest_row, shell_sort
from featsel.base.compiled import Kernel
from featsel.base.key_table import places_of
from featsel.search.index import Postings, postings_at_hand, weight_in
from featsel.search.postings import Weighted, term_table
from featsel.search.segment import Segment
from featsel.text.counting import BODY, MUTED, TITLE

# The kinds of gains: by a word that both texts have as their own, by one that a title rule gives
# the case, and by one that is banned or is boilerplate in either text.
_OWN, _IMPLIED, _UNNAMED, _KINDS = range(4)
_ENTRIES = 2**32


class Gains(NamedTuple):
    """Of one pair. The kinds follow each other, and within each the largest gain comes first."""

    entries: list[int]  # of the query
    amounts: list[int]
    own: int  # how many are by both texts' own words
    implied: int  # and how many by a rule


def gains_of(
    asked: Weighted, words: np.ndarray, queries: np.ndarray, segment: Segment, rows: np.ndarray
) -> Iterator[Gains]:
    """For pairs of a query and a row. `words` are the queries' own for each entry, or MUTED."""
    steps = 20 * len(rows) * len(words) // len(asked)
    table, sizes = _gains.suiting(steps)(
        asked.keys.take(asked.indices), asked.indptr, asked.weights, words, queries,
        *term_table(segment).layout(len(asked.keys)), *postings_at_hand(segment),
        *segment.content.terms.arrays, rows,
    )  # fmt: skip
    (entries, amounts), stop = table.tolist(), 0
    for own, implied, unnamed in sizes.tolist():
        start, stop = stop, stop + own + implied + unnamed
        yield Gains(entries[start:stop], amounts[start:stop], own, implied)


@Kernel
def _gains(
    entry_keys: np.ndarray, query_indptr: np.ndarray, query_weights: np.ndarray,
    words: np.ndarray, queries: np.ndarray, known: np.ndarray, slots: np.ndarray, starts: np.ndarray,
    posting_rows: np.ndarray, weights: np.ndarray, columns: np.ndarray, dense: np.ndarray, scales: np.ndarray,
    keys: np.ndarray, indptr: np.ndarray, indices: np.ndarray, values: np.ndarray, rows: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:  # fmt: skip
    """The entries over their amounts, pair by pair, and how many of each kind each pair has."""
    postings, most = Postings(starts, posting_rows, weights, columns, dense, scales), 0
    for query in queries:
        most += query_indptr[query + 1] - query_indptr[query]
    table, sizes = np.empty((2, most), np.int64), np.zeros((len(rows), _KINDS), np.int64)
    by_kind, end = np.empty((_KINDS, longest_row(query_indptr, queries)), np.int64), 0
    query, terms = -1, np.empty(0, np.int64)
    for pair, row in enumerate(rows):
        if queries[pair] != query:
            query = queries[pair]
            terms = places_of(entry_keys[query_indptr[query] : query_indptr[query + 1]], known, slots)
        at, stop = indptr[row], indptr[row + 1]
        for entry in range(query_indptr[query], query_indptr[query + 1]):
            key, term = entry_keys[entry], terms[entry - query_indptr[query]]
            amount = int(query_weights[entry]) * weight_in(postings, term, row) if term >= 0 else 0
            if not amount:
                continue
            # The terms of both texts ascend.
            while at < stop and keys[indices[at]] < key:
                at += 1
            is_shared = at < stop and keys[indices[at]] == key
            if is_shared or words[entry] != MUTED:
                is_own = is_shared and words[entry] != MUTED and values[at, TITLE] | values[at, BODY] > 0
                kind = _OWN if is_own else _UNNAMED if is_shared else _IMPLIED
                # Both in one number, which sorts the largest first.
                by_kind[kind, sizes[pair, kind]] = entry - amount * _ENTRIES
                sizes[pair, kind] += 1
        for kind in range(_KINDS):
            shell_sort(by_kind[kind, : sizes[pair, kind]])
            for both in by_kind[kind, : sizes[pair, kind]]:
                table[0, end], table[1, end] = both % _ENTRIES, -(both // _ENTRIES)
                end += 1
    return table[:, :end], sizes
