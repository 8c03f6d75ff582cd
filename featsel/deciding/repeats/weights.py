"""The weights of a log-linear model, each under the name of its evidence."""

import json
import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib import resources

import numpy as np

from featsel.base.compiled import Kernel
from featsel.deciding.repeats.evidence.table import Evidence, places_of


@dataclass(frozen=True)
class Weights:
    """A pair's log odds are bias + values · standardised evidence."""

    centres: np.ndarray
    scales: np.ndarray
    values: np.ndarray
    bias: float
    names: tuple[str, ...] = ()

    @staticmethod
    def shipped(file: str, variant: str) -> "Weights":
        """As scripts/shipped_weights.py learnt them from public trackers."""
        stored = _shipped(file)[variant]
        centres, scales, values = np.array(list(stored["evidence"].values())).T.copy()
        return Weights(centres, scales, values, stored["bias"], tuple(stored["evidence"]))

    def without(self, names: Collection[str]) -> "Weights":
        """With that evidence always unknown."""
        stays = np.array([name not in names for name in self.names], bool)
        kept = tuple(name for name in self.names if name not in names)
        return replace(
            self,
            centres=self.centres[stays],
            scales=self.scales[stays],
            values=self.values[stays],
            names=kept,
        )

    def standardised(self, columns: np.ndarray) -> np.ndarray:
        """Of a matrix that starts with a column for each name. What is unknown counts as average."""
        scores = columns[:, : len(self.values)] - self.centres
        scores /= self.scales
        scores[np.isnan(scores)] = 0
        return scores

    def log_odds(self, evidence: Evidence) -> np.ndarray:
        matrix = evidence.matrix()
        return _log_odds.suiting(2 * matrix.size)(matrix, *self._arrays, float(self.bias))

    @cached_property
    def _arrays(self) -> list[np.ndarray]:
        """As the kernel takes them, whether they were shipped, learnt or stored."""
        return [
            places_of(self.names),
            np.array(self.centres, float),
            np.array(self.values / self.scales, float),
        ]


def spread_of(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation, over what is known."""
    known = np.ma.masked_invalid(columns.astype(float))
    return known.mean(axis=0).filled(0), np.maximum(known.std(axis=0).filled(1), 0.02)


@Kernel
def _log_odds(
    matrix: np.ndarray, columns: np.ndarray, centres: np.ndarray, slopes: np.ndarray, bias: float
) -> np.ndarray:
    """A matrix product would add in an order that depends on the number of pairs."""
    sums = np.empty(len(matrix))
    for pair in range(len(sums)):
        total = bias
        for at, column in enumerate(columns):
            value = matrix[pair, np.uint64(column)]
            total += 0.0 if math.isnan(value) else (value - centres[at]) * slopes[at]
        sums[pair] = min(max(total, -50.0), 50.0)
    return sums


@cache
def _shipped(file: str) -> dict:
    return json.loads(resources.files("featsel").joinpath("data", file).read_bytes())
