"""The weights of a log-linear model, each under the name of its evidence."""

import json
import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib import resources

import numpy as np

from featsel.base.compiled import helper
from featsel.deciding.repeats.evidence.table import places_of

_TERM = np.dtype([("column", np.int64), ("centre", float), ("slope", float)])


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

    @cached_property
    def terms(self) -> np.ndarray:
        """As `log_odds` takes them, whether they were shipped, learnt or stored."""
        terms = np.empty(len(self.names), _TERM)
        terms["column"] = places_of(self.names)
        terms["centre"], terms["slope"] = self.centres, self.values / self.scales
        return terms


def spread_of(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation, over what is known."""
    known = np.ma.masked_invalid(columns.astype(float))
    return known.mean(axis=0).filled(0), np.maximum(known.std(axis=0).filled(1), 0.02)


@helper
def log_odds(terms: np.ndarray, bias: float, numbers: np.ndarray, of_fields: np.ndarray) -> float:
    """Of one pair's evidence. A matrix product would add in an order that depends on the number of pairs."""
    total = bias
    for term in terms:
        column = term["column"]
        value = numbers[np.uint64(column)] if column < len(numbers) else of_fields[column - len(numbers)]
        total += 0.0 if math.isnan(value) else (value - term["centre"]) * term["slope"]
    return min(max(total, -50.0), 50.0)


@cache
def _shipped(file: str) -> dict:
    return json.loads(resources.files("featsel").joinpath("data", file).read_bytes())
