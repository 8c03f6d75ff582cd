"""The second stage: would a reader call a pair the same problem, or at least worth a look?

It is learnt once, from graded pairs of public trackers, since a team links only some of its duplicates.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from featsel.base.arrays import PLACES, rounded
from featsel.base.compiled import Kernel, allocating_helper, helper
from featsel.deciding.repeats.evidence.table import Evidence, numbers_of
from featsel.deciding.repeats.weights import Weights, log_odds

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
        return _read.suiting(200 * len(are_lookups))(*evidence, are_lookups, *self.arguments)

    @cached_property
    def arguments(self) -> tuple:
        """The last ones of `read`."""
        return self.same.terms, float(self.same.bias), self.useful.terms, float(self.useful.bias)


def variant_name(has_links: bool, embeds: bool) -> str:
    return f"{'links' if has_links else 'no links'}, {'meaning' if embeds else 'words'}"


@allocating_helper
def in_falling_order(
    queries: np.ndarray, chances: np.ndarray, same: np.ndarray, useful: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The order of the rows, and in that order probabilities that fall with the rank. The queries ascend.

    The second stage learnt from first hits alone, and ranks worse than the first. So only the rows that it
    calls the same go ahead. A later row is held down to the lowest probability above it.
    """
    # An insertion sort, since each query's rows are nearly in order.
    order = np.empty(len(queries), np.int64)
    for row, query in enumerate(queries):
        place, claim = row, _claim(chances, same, row)
        while place and queries[place - 1] == query and _claim(chances, same, order[place - 1]) < claim:
            order[place] = order[place - 1]
            place -= 1
        order[place] = row
    falling, useful_in_order = np.empty(len(order)), np.empty(len(order))
    for at in range(len(order)):
        is_first = at == 0 or queries[at - 1] != queries[at]
        falling[at] = same[order[at]] if is_first else min(same[order[at]], falling[at - 1])
        useful_in_order[at] = useful[order[at]]
    return order, falling, useful_in_order


@allocating_helper
def read(
    evidence: np.ndarray, of_fields: np.ndarray, are_lookups: np.ndarray, same_terms: np.ndarray,
    same_bias: float, useful_terms: np.ndarray, useful_bias: float,
) -> tuple[np.ndarray, np.ndarray]:  # fmt: skip
    """`Reader.probabilities`, for kernels."""
    same, useful, numbers = np.empty(len(evidence)), np.empty(len(evidence)), numbers_of(evidence)
    for at, pair in enumerate(evidence):
        same[at] = _logistic(log_odds(same_terms, same_bias, numbers[at], of_fields[at]))
        if _is_copy(pair) or (are_lookups[at] and _has_one_title(pair)):
            same[at] = max(same[at], _COPY_PROBABILITY)
        if _is_an_outage(pair):
            same[at] = max(same[at], _WAVE_PROBABILITY)
        useful[at] = max(same[at], _logistic(log_odds(useful_terms, useful_bias, numbers[at], of_fields[at])))
        if pair["told apart"] > 0 and pair["titles"] >= _SIBLING_COSINE:
            same[at] = min(same[at], _SIBLING_PROBABILITY)
    return same, useful


_read = Kernel(read)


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
def _logistic(value: float) -> float:
    return rounded(1 / (1 + math.exp(-value)), PLACES)


@helper
def _claim(chances: np.ndarray, same: np.ndarray, row: int) -> tuple[float, float]:
    """A row goes ahead of those whose claim is lower."""
    return same[row] if same[row] >= SAME_FROM else 0.0, chances[row]
