"""A segment's inverted index: as it is stored, and as the scan reads it.

Weights are whole numbers, so a score does not depend on the order of addition and a tie is a true tie.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from featsel.base.arrays import owners_of
from featsel.base.compiled import frozen, helper
from featsel.base.key_table import sorted_place
from featsel.search.segment import Segment

if TYPE_CHECKING:  # a search needs no SciPy, which is slow to import
    import scipy.sparse as sp

# The weight 1. Vectors are at most twice as long, so a weight fits 16 bits and a score 31.
UNIT = 2**14
_LEVELS = 255
# A column of weights is added many cases at a time, which beats the postings of a term from this share on.
_COMMON_SHARE, _MOST_COMMON = 0.08, 128


class Postings(NamedTuple):
    """A term has a column if it is common, and else postings. A case's weights are in its own scale."""

    starts: np.ndarray
    rows: np.ndarray
    weights: np.ndarray
    columns: np.ndarray  # of each term, or -1
    dense: np.ndarray  # columns × cases
    scales: np.ndarray


def index_of(keys: np.ndarray, vectors: sp.csr_matrix) -> dict[str, np.ndarray]:
    """Each case's largest weight is stretched to fill a byte."""
    import scipy.sparse as sp

    filled, scales = np.flatnonzero(np.diff(vectors.indptr)), np.zeros(vectors.shape[0], np.float32)
    if len(filled):
        scales[filled] = np.maximum.reduceat(vectors.data, vectors.indptr[filled]) * (UNIT / _LEVELS)
    levels = (
        np.rint(vectors.data * UNIT / scales[owners_of(vectors.indptr)]).clip(1, _LEVELS).astype(np.uint8)
    )
    by_term = sp.csr_matrix((levels, vectors.indices, vectors.indptr), vectors.shape).tocsc()
    return {
        "keys": keys,
        "starts": by_term.indptr.astype(np.uint32),
        "rows": by_term.indices.astype(np.uint16),
        "weights": by_term.data,
        "scales": scales,
    }


def stored_postings(segment: Segment) -> Postings:
    """As they lie in the segment, which costs nothing."""
    if "stored postings" not in segment.content_memo:
        segment.content_memo["stored postings"] = Postings(*map(frozen, _stored_arrays(segment)))
    return segment.content_memo["stored postings"]


def _stored_arrays(segment: Segment) -> tuple[np.ndarray, ...]:
    """Format 2 stored its common terms as rows."""
    index = segment.content.index
    if "dense" in index:
        own = index["columns"], index["dense"].T, np.ones(len(segment), np.float32)
    else:
        own = (
            np.full(len(index["keys"]), -1, np.int16),
            np.zeros((0, len(segment)), np.uint8),
            index["scales"],
        )
    return index["starts"], index["rows"], index["weights"], *own


@helper
def weight_in(postings: Postings, term: int, row: int) -> int:
    """A case's weight for a term of the index, or 0."""
    if postings.columns[term] >= 0:
        return int(postings.dense[postings.columns[term], row])
    start = int(postings.starts[term])
    place = sorted_place(row, postings.rows[start : postings.starts[term + 1]])
    return int(postings.weights[start + place]) if place >= 0 else 0


def quick_postings(segment: Segment) -> Postings:
    """With columns for the common terms, which are laid out once for a process that goes on searching."""
    if "postings" not in segment.content_memo:
        stored = stored_postings(segment)
        stored = stored if len(stored.dense) or "dense" in segment.content.index else _with_columns(stored)
        segment.content_memo["postings"] = Postings(
            *(frozen(np.ascontiguousarray(array)) for array in stored)
        )
    return segment.content_memo["postings"]


def postings_at_hand(segment: Segment) -> Postings:
    """The quick ones if they are laid out, and else the stored ones."""
    return segment.content_memo.get("postings") or stored_postings(segment)


def _with_columns(postings: Postings) -> Postings:
    sizes, cases = np.diff(postings.starts.astype(np.int64)), len(postings.scales)
    common = np.flatnonzero(sizes >= max(int(_COMMON_SHARE * cases), 16))
    common = common[np.argsort(-sizes[common], kind="stable")[:_MOST_COMMON]]
    columns, dense = postings.columns.copy(), np.zeros((len(common), cases), np.uint8)
    columns[common] = np.arange(len(common))
    for column, term in zip(dense, common, strict=True):
        own = slice(*postings.starts[term : term + 2])
        column[postings.rows[own]] = postings.weights[own]
    return postings._replace(columns=columns, dense=dense)
