"""The likeliest values of each label column for some queries."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from featsel.base.compiled import Kernel
from featsel.deciding.labelling.heads import is_suggested

MOST_VALUES = 50
_LEAST_PROBABILITY = 0.01


class Ranked(NamedTuple):
    """Of one column. The arrays are queries × places, the likeliest first."""

    column: str
    is_set: bool
    values: np.ndarray  # of objects
    probabilities: np.ndarray

    @staticmethod
    def of(column: str, is_set: bool, values: Sequence[str], probabilities: np.ndarray, top: int) -> "Ranked":
        places, highest = _highest.suiting(3 * probabilities.size)(probabilities, min(top, len(values)))
        return Ranked(column, is_set, np.array(values, object).take(places), highest)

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


@Kernel
def _highest(probabilities: np.ndarray, top: int) -> tuple[np.ndarray, np.ndarray]:
    """The places of each row's highest, and those, by an insertion sort. A tie goes to the earlier."""
    places, highest = (
        np.zeros((len(probabilities), top + 1), np.int64),
        np.empty((len(probabilities), top + 1)),
    )
    for row in range(len(probabilities)):
        for value, probability in enumerate(probabilities[row]):
            at = min(value, top)
            while at and highest[row, at - 1] < probability:
                places[row, at], highest[row, at] = places[row, at - 1], highest[row, at - 1]
                at -= 1
            places[row, at], highest[row, at] = value, probability
    return places[:, :top], highest[:, :top]
