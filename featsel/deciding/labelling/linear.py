"""The label model: a linear support vector machine for each class against the rest."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from featsel.base.arrays import best_first
from featsel.base.compiled import Kernel, allocating_helper, frozen, helper
from featsel.base.key_table import KeyTable, places_of
from featsel.deciding.labelling.cues import Cues
from featsel.ranking.svm import train_svm
from featsel.vocabulary.measures import class_concentration, inverse_document_frequency

if TYPE_CHECKING:  # a search needs no SciPy, which is slow to import
    import scipy.sparse as sp

MOST_CLASSES = 500
_MOST_COEFFICIENTS = 8_000_000
_LEAST_CONCENTRATION = 0.1
_BIAS = 0.5


@dataclass(frozen=True)
class LinearModel:
    classes: tuple[str, ...]
    keys: np.ndarray  # ascending
    weights: np.ndarray  # of each key, and last of a key that is not among them
    coefficients: np.ndarray  # keys, then the bias, then an embedding's dimensions × classes

    @staticmethod
    def fit(
        cues: Cues, members: np.ndarray, classes: tuple[str, ...], costs: np.ndarray | float
    ) -> LinearModel:
        """From `merged` cues. `members` are texts × classes. `costs` are an error's, for all or each."""
        import scipy.sparse as sp

        shape = len(members), len(cues.keys)
        present = sp.csr_matrix((np.ones(len(cues.values), np.float32), cues.indices, cues.indptr), shape)
        count, totals = len(members), members.sum(axis=0)
        counts = (sp.csr_matrix(members.T, dtype=np.float32) @ present).T.tocsr().astype(float)
        frequencies = counts @ np.ones(len(classes))
        known = np.flatnonzero(frequencies >= min(2, frequencies.max(initial=1)))
        focus = class_concentration(counts[known], np.maximum(totals, 1.0)) + _LEAST_CONCENTRATION
        weights = inverse_document_frequency(frequencies[known], count) * np.sqrt(focus)
        chosen = best_first(frequencies[known] * focus)[: _MOST_COEFFICIENTS // len(classes)]
        chosen = chosen[np.argsort(cues.keys[known[chosen]])]
        unknown = inverse_document_frequency(np.ones(1), count) * np.sqrt(_LEAST_CONCENTRATION)
        untrained = LinearModel(
            classes, cues.keys[known[chosen]], np.r_[weights[chosen], unknown].astype(np.float32), np.zeros(0)
        )
        return replace(untrained, coefficients=train_svm(untrained._rows(cues), members, costs))

    def scores(self, cues: Cues) -> np.ndarray:
        """Texts × classes."""
        kernel = _scores.suiting(len(cues.values) * (8 + len(self.classes)))
        return kernel(*self._arguments(cues), cues.dense, self._arrays[1])

    def _rows(self, cues: Cues) -> sp.csr_matrix:
        import scipy.sparse as sp

        indptr, columns, values = _all_unit_rows.suiting(5 * len(cues.values))(*self._arguments(cues))
        known = sp.csr_matrix((values, columns, indptr), (len(cues.dense), len(self.keys)))
        rest = np.column_stack([np.full(len(cues.dense), _BIAS), cues.dense])
        return sp.hstack([known, sp.csr_matrix(rest)], format="csr", dtype=np.float32)

    def _arguments(self, cues: Cues) -> tuple[np.ndarray, ...]:
        """Those of `_unit_rows`."""
        layout = self._table.layout(len(cues.keys))
        return cues.indptr, cues.indices, cues.values, frozen(cues.keys), *layout, self._arrays[0]

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, np.ndarray]:
        return frozen(self.weights), frozen(self.coefficients)

    @cached_property
    def _table(self) -> KeyTable:
        return KeyTable(self.keys)

    def __reduce__(self) -> tuple:
        return LinearModel, (self.classes, self.keys, self.weights, self.coefficients)


@allocating_helper
def _unit_rows(
    indptr: np.ndarray, indices: np.ndarray, values: np.ndarray, keys: np.ndarray, known: np.ndarray,
    slots: np.ndarray, weights: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:  # fmt: skip
    """Where each text's entries start, their columns and their values.

    An unknown cue, whose column is -1, counts in the length alone.
    """
    key_columns, starts, size = places_of(keys, known, slots), np.zeros(len(indptr), np.int64), 0
    columns, units = np.empty(len(indices), np.int32), np.empty(len(indices), np.float32)
    # This loop stands alone, so that its waits for memory overlap.
    for entry in range(len(indices)):
        columns[entry] = key_columns[indices[entry]]
        units[entry] = values[entry] * weights[columns[entry]]
    for text in range(len(indptr) - 1):
        squares = 0.0
        for entry in range(indptr[text], indptr[text + 1]):
            column = columns[entry]
            columns[size], units[size] = column, units[entry]
            squares += np.float64(units[size]) * np.float64(units[size])
            size += int(column >= 0)
        for at in range(starts[text], size):
            units[at] = np.float64(units[at]) / math.sqrt(squares)
        starts[text + 1] = size
    return starts, columns[:size], units[:size]


_all_unit_rows = Kernel(_unit_rows)


@Kernel
def _scores(
    cue_indptr: np.ndarray, indices: np.ndarray, cue_values: np.ndarray, keys: np.ndarray, known: np.ndarray,
    slots: np.ndarray, weights: np.ndarray, dense: np.ndarray, coefficients: np.ndarray,
) -> np.ndarray:  # fmt: skip
    indptr, columns, values = _unit_rows(cue_indptr, indices, cue_values, keys, known, slots, weights)
    touched = np.empty(len(columns), np.float32)
    scores, bias = np.zeros((len(dense), coefficients.shape[1])), len(coefficients) - dense.shape[1] - 1
    for text in range(len(dense)):
        sums = scores[text]
        # A first pass only touches the rows, so that the waits for memory overlap.
        for entry in range(indptr[text], indptr[text + 1]):
            row = np.uint64(columns[entry])
            touched[entry] = coefficients[row, 0] + coefficients[row, len(sums) - 1]
        for entry in range(indptr[text], indptr[text + 1]):
            _add_times(sums, coefficients, columns[entry], values[entry])
        _add_times(sums, coefficients, bias, _BIAS)
        for column in range(dense.shape[1]):
            _add_times(sums, coefficients, bias + 1 + column, dense[text, column])
    return scores


@helper
def _add_times(sums: np.ndarray, coefficients: np.ndarray, row: int, factor: float) -> None:
    for at in range(len(sums)):
        sums[at] += np.float64(factor) * np.float64(coefficients[np.uint64(row), at])
