"""A head for one label column: the probability of each of its values, as the team uses them now."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from featsel.base.arrays import rounded
from featsel.base.compiled import Kernel, allocating_helper
from featsel.deciding.labelling.cues import Cues
from featsel.deciding.labelling.linear import LinearModel
from featsel.deciding.labelling.outcomes import is_outcome

# A set takes each value from this probability on, which about gives the best F1. One value needs the second.
_IN_A_SET, _ALONE = 0.35, 0.2


@dataclass(frozen=True)
class Head:
    column: str
    is_set: bool  # whether a ticket may have several values
    linear: LinearModel  # its classes are the values that can be suggested
    shares: tuple[float, ...]  # the log of each value's share of the latest tickets
    calibration: tuple[float, ...]  # the weights of `features`
    unsuggested: tuple[str, ...] = ()  # the values that were rare, out of use or outcomes at the fit

    @property
    def values(self) -> tuple[str, ...]:
        return self.linear.classes

    def lacks(self, value: str) -> bool:
        """Whether a value has come since the fit."""
        return value.casefold() not in self._known and not is_outcome(value)

    @cached_property
    def _known(self) -> frozenset[str]:
        return frozenset(value.casefold() for value in (*self.values, *self.unsuggested))

    def probabilities(self, cues: Cues) -> np.ndarray:
        """Texts × values."""
        scores = self.linear.scores(cues)
        return _calibrated.suiting(20 * scores.size)(scores, *self._arrays, self.is_set)

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, np.ndarray]:
        return np.array(self.shares), np.array(self.calibration)


def features(scores: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Texts × values × (1, the score, its distance behind the best, the log of the value's share)."""
    return _all_features.suiting(5 * scores.size)(scores, shares)


def is_suggested(probability: Any, place: Any, is_set: bool) -> Any:
    """For numbers, or for arrays of them. The likeliest value has place 0."""
    return ((place == 0) & (probability >= _ALONE)) | (is_set & (probability >= _IN_A_SET))


@allocating_helper
def _features(scores: np.ndarray, shares: np.ndarray) -> np.ndarray:
    found = np.empty((len(scores), len(shares), 4))
    for text in range(len(scores)):
        best = -math.inf
        for score in scores[text]:
            best = max(best, score)
        for value, score in enumerate(scores[text]):
            own = found[text, value]
            own[0], own[1], own[2], own[3] = 1, score, best - score, shares[value]
    return found


_all_features = Kernel(_features)


@Kernel
def _calibrated(scores: np.ndarray, shares: np.ndarray, weights: np.ndarray, is_set: bool) -> np.ndarray:
    found = _features(scores, shares)
    odds, probabilities = np.empty(found.shape[1]), np.empty(found.shape[:2])
    for text in range(len(found)):
        total = 0.0
        for value in range(len(odds)):
            log_odds = 0.0
            for at, weight in enumerate(weights):
                log_odds += found[text, value, at] * weight
            odds[value] = math.exp(min(max(log_odds, -30.0), 30.0))
            total += odds[value]
        for value, own in enumerate(odds):
            # The 1 stands for none of these: for a value that is rare, or has yet to come.
            probabilities[text, value] = rounded(own / (1 + (own if is_set else total)), 6)
    return probabilities
