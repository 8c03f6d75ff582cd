"""Scores of terms and of rules."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from featsel.base.arrays import PLACES, ratio

if TYPE_CHECKING:  # a search needs no SciPy, which is slow to import
    import scipy.sparse as sp


def _plogp(p: np.ndarray) -> np.ndarray:
    # The floor gives 0 log 0 = 0, and absorbs a difference that rounding left just below 0.
    return p * np.log2(np.maximum(p, 1e-300))


def _row_sums(like: sp.csr_matrix, cells: np.ndarray) -> np.ndarray:
    import scipy.sparse as sp

    return sp.csr_matrix((cells, like.indices, like.indptr), shape=like.shape) @ np.ones(like.shape[1])


def entropy(shares: np.ndarray) -> np.ndarray:
    """Of each row, in bits."""
    return -_plogp(shares).sum(axis=1)


def presence_entropy(mass: np.ndarray, total: float, m: float) -> np.ndarray:
    """The entropy of a term's presence, which no information gain of that term can exceed."""
    p = (mass + m / 2) / (total + m)
    return -_plogp(p) - _plogp(1 - p)


def information_gain(present: sp.csr_matrix, totals: np.ndarray, m: float = 1.0) -> np.ndarray:
    """Mutual information in bits of each row's 2×C table, with m/(2C) added to every cell.

    `present` is terms × classes and `totals` the weight of each class. Empty cells contribute
    the same to every term, so the cost follows the stored cells and not terms × classes.
    """
    size = totals.sum() + m
    prior = m / (2 * len(totals)) / size
    shares, cells = totals / size, present.data / size
    if_empty = _plogp(np.full(len(totals), prior)) + _plogp(shares + prior)
    change = (
        _plogp(cells + prior) + _plogp(shares[present.indices] - cells + prior) - if_empty[present.indices]
    )
    joint = if_empty.sum() + _row_sums(present, change)
    presence = presence_entropy(_row_sums(present, present.data), totals.sum(), m)
    return np.maximum(joint + presence - _plogp(shares + 2 * prior).sum(), 0.0)


def chi_squared(present: sp.csr_matrix, totals: np.ndarray) -> np.ndarray:
    """Pearson's statistic of each row's 2×C table."""
    size, counts = totals.sum(), present.data.astype(float)
    share = _row_sums(present, counts) / size
    spread = _row_sums(present, counts**2 / totals[present.indices]) - size * share**2
    return np.maximum(ratio(spread, share * (1 - share)), 0.0)


def predictive_classes(present: sp.csr_matrix, totals: np.ndarray) -> np.ndarray:
    """The class with the highest P(term | class); the first of them in a tie."""
    rates = np.round(present.data / totals[present.indices], PLACES)
    filled = np.flatnonzero(np.diff(present.indptr))
    starts, best = present.indptr[filled], np.zeros(present.shape[0], np.int64)
    highest = np.repeat(np.maximum.reduceat(rates, starts), np.diff(present.indptr)[filled])
    best[filled] = np.minimum.reduceat(np.where(rates == highest, present.indices, len(totals)), starts)
    return best


def class_concentration(present: sp.csr_matrix, totals: np.ndarray) -> np.ndarray:
    """0 for a term that every class uses alike, towards 1 for a term of one class alone."""
    if (classes := len(totals)) == 1:
        return np.zeros(present.shape[0])
    if_empty = 1 / classes / totals
    rates = (present.data + 1 / classes) / totals[present.indices]
    mass = if_empty.sum() + _row_sums(present, rates - if_empty[present.indices])
    plogp = _plogp(if_empty).sum() + _row_sums(present, _plogp(rates) - _plogp(if_empty)[present.indices])
    return np.maximum(1 - (np.log2(mass) - plogp / mass) / np.log2(classes), 0.0)


def inverse_document_frequency(frequencies: np.ndarray, documents: int) -> np.ndarray:
    return np.log((1 + documents) / (1 + frequencies)) + 1


# Rule measures take P(body and head), P(body) and P(head).


def confidence(support: np.ndarray, coverage: np.ndarray, head: np.ndarray) -> np.ndarray:
    return ratio(support, coverage)


def relative_confidence(support: np.ndarray, coverage: np.ndarray, head: np.ndarray) -> np.ndarray:
    return ratio(ratio(support, coverage) - head, 1 - head)


def rule_ig(support: np.ndarray, coverage: np.ndarray, head: np.ndarray) -> np.ndarray:
    joint = sum(map(_plogp, (support, coverage - support, head - support, 1 - coverage - head + support)))
    return np.maximum(joint + presence_entropy(coverage, 1, 0) + presence_entropy(head, 1, 0), 0.0)


RULE_MEASURES = {"confidence": confidence, "relative_confidence": relative_confidence, "rule_ig": rule_ig}
