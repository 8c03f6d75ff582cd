"""The likeliest values of each label column for some queries."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from featsel.deciding.labelling.heads import is_suggested

MOST_VALUES = 50
_LEAST_PROBABILITY = 0.01


@dataclass(frozen=True)
class Ranked:
    """Of one column. The arrays are queries × places, the likeliest first."""

    column: str
    is_set: bool
    values: np.ndarray  # of objects
    probabilities: np.ndarray

    @staticmethod
    def of(column: str, is_set: bool, values: Sequence[str], probabilities: np.ndarray, top: int) -> "Ranked":
        order = (-probabilities).argsort(axis=1, kind="stable")[:, :top]
        queries = np.arange(len(order))[:, None]
        return Ranked(column, is_set, np.array(values, object)[order], probabilities[queries, order])

    def without(self, queries: np.ndarray) -> "Ranked":
        """With nothing for some queries, such as those that are only an id."""
        values, probabilities = self.values.copy(), self.probabilities.copy()
        values[queries], probabilities[queries] = None, 0
        return Ranked(self.column, self.is_set, values, probabilities)

    @property
    def suggested(self) -> np.ndarray:
        return is_suggested(self.probabilities, np.arange(self.probabilities.shape[1]), self.is_set)


def suggestions_of(columns: Sequence[Ranked]) -> list[list[dict[str, Any]]]:
    """For each query: the column, the value, the probability, and whether it is suggested."""
    found: list[list[dict[str, Any]]] = [[] for _ in range(len(columns[0].values))]
    for ranked in columns:
        rows = ranked.values.tolist(), ranked.probabilities.tolist()
        for suggestions, *of_query in zip(found, *rows, strict=True):
            suggestions += [
                {
                    "column": ranked.column,
                    "value": value,
                    "probability": probability,
                    "suggested": is_suggested(probability, place, ranked.is_set),
                }
                for place, (value, probability) in enumerate(zip(*of_query, strict=True))
                if probability >= _LEAST_PROBABILITY
            ]
    return found
