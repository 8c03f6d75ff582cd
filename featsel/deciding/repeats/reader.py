"""The second stage: would a reader call a pair the same problem, or at least worth a look?

It is learnt once, from graded pairs of public trackers, since a team links only some of its duplicates.
"""

import math
from dataclasses import dataclass

import numpy as np

from featsel.base.arrays import PLACES, rounded
from featsel.base.compiled import Kernel, helper
from featsel.deciding.repeats.evidence.table import Evidence
from featsel.deciding.repeats.weights import Weights

SAME_FROM = 0.5
# The grades hold few copies. A copy has nearly all of a ticket's own words, and at least three.
_COPY_COSINE, _COPY_WORDS, _COPY_PROBABILITY = 0.99, 3, 0.95
# Nor do they hold many outages. Of their pairs by two people within an hour, 14 in 15 are the same.
_WAVE_PROBABILITY, _WAVE_COVER, _PASTED_COSINE = 0.7, 0.9, 0.9
# Titles that are alike but for a code or a "not" are of different problems.
_SIBLING_COSINE, _SIBLING_PROBABILITY = 0.6, 0.2


@dataclass(frozen=True)
class Reader:
    same: Weights
    useful: Weights

    @staticmethod
    def shipped(has_links: bool, embeds: bool) -> "Reader":
        variant = variant_name(has_links, embeds)
        return Reader(Weights.shipped("same.json", variant), Weights.shipped("useful.json", variant))

    def probabilities(self, evidence: Evidence, are_lookups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each pair, that it is the same problem, and useful. The first stage must have run."""
        log_odds = self.same.log_odds(evidence), self.useful.log_odds(evidence)
        return _probabilities.suiting(50 * len(are_lookups))(evidence.records, are_lookups, *log_odds)


def variant_name(has_links: bool, embeds: bool) -> str:
    return f"{'links' if has_links else 'no links'}, {'meaning' if embeds else 'words'}"


def in_falling_order(
    queries: np.ndarray, chances: np.ndarray, same: np.ndarray, useful: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The order of the rows, and in that order probabilities that fall with the rank.

    The second stage learnt from first hits alone, and ranks worse than the first. So only the rows that it
    calls the same go ahead. A later row is held down to the lowest probability above it.
    """
    order = np.lexsort((-chances, -same * (same >= SAME_FROM), queries))
    return order, _never_rising.suiting(3 * len(order))(queries, same, order), useful[order]


@Kernel
def _probabilities(
    evidence: np.ndarray, are_lookups: np.ndarray, same_log_odds: np.ndarray, useful_log_odds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    same, useful = np.empty(len(evidence)), np.empty(len(evidence))
    for at, pair in enumerate(evidence):
        same[at] = _logistic(same_log_odds[at])
        if _is_copy(pair) or (are_lookups[at] and _has_one_title(pair)):
            same[at] = max(same[at], _COPY_PROBABILITY)
        if _is_an_outage(pair):
            same[at] = max(same[at], _WAVE_PROBABILITY)
        useful[at] = max(same[at], _logistic(useful_log_odds[at]))
        if pair["told apart"] > 0 and pair["titles"] >= _SIBLING_COSINE:
            same[at] = min(same[at], _SIBLING_PROBABILITY)
    return same, useful


@helper
def _is_copy(pair: np.void) -> bool:
    """A copy of a form shares too few of its own words, and another error code makes another problem.

    Nor does a task count that comes round again: one of a checklist, or one that has been filed often.
    """
    is_of_another_day = pair["days apart"] > math.log1p(1) and pair["dated"] > 0
    is_routine = is_of_another_day and (pair["batch"] > 0 or pair["namesakes"] > 0)
    return pair["own words"] >= _COPY_COSINE and _has_one_title(pair) and not is_routine


@helper
def _is_an_outage(pair: np.void) -> bool:
    """Whether the two are reports of one outage, and not tasks that were filed in one sitting."""
    if pair["wave"] == 0 or pair["batch"] > 0:
        return False
    # People who plan together file several tasks each, whose titles share only a prefix.
    covers_a_title = max(pair["title in case"], pair["title in query"]) >= _WAVE_COVER
    # Where the reporters are not known, it may well be one person, who pastes one text into each task.
    if math.isnan(pair["same reporter"]):
        return pair["wave"] >= 2 and covers_a_title and pair["bodies"] < _PASTED_COSINE
    return covers_a_title or pair["shared words"] >= math.log1p(_COPY_WORDS)


@helper
def _has_one_title(pair: np.void) -> bool:
    return pair["same title"] > pair["told apart"] and pair["shared words"] >= math.log1p(_COPY_WORDS)


@helper
def _logistic(log_odds: float) -> float:
    return rounded(1 / (1 + math.exp(-log_odds)), PLACES)


@Kernel
def _never_rising(queries: np.ndarray, values: np.ndarray, order: np.ndarray) -> np.ndarray:
    held = np.empty(len(order))
    for at, row in enumerate(order):
        is_first = at == 0 or queries[order[at - 1]] != queries[row]
        held[at] = values[row] if is_first else min(values[row], held[at - 1])
    return held
