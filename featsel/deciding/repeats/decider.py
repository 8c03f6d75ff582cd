"""Deciding in two stages: a choice among the candidates and "new", and then a reader's verdict on each."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from featsel.base.arrays import PLACES, rounded
from featsel.base.compiled import Kernel, allocating_helper, helper
from featsel.deciding.repeats.evidence import times
from featsel.deciding.repeats.evidence.table import CHOICE, Evidence, numbers_of
from featsel.deciding.repeats.reader import Reader, in_falling_order, read
from featsel.deciding.repeats.weights import Weights, log_odds

# A few typed words came at no time.
_OF_ARRIVALS = (*times.COLUMNS, "days since")


class Judgement(NamedTuple):
    """The candidates in the order in which to show them, and what is thought of each."""

    order: np.ndarray
    same: np.ndarray  # the probability that it is the same problem
    useful: np.ndarray  # and that it is at least worth a look


@dataclass(frozen=True)
class Decider:
    """`plain` weights are for a query that has none of the fields."""

    plain: Weights
    with_fields: Weights | None = None
    links: int = 0  # that it was learnt from
    fields: int = 0
    reader: Reader | None = None  # formats up to 3 have only the first stage

    @staticmethod
    def starting_weights(embeds: bool) -> Weights:
        return Weights.shipped("starting_model.json", "meaning" if embeds else "words")

    @property
    def knows_closings(self) -> bool:
        return "open" in self.plain.names

    def judge(self, queries: np.ndarray, evidence: Evidence, are_lookups: np.ndarray) -> Judgement:
        """For candidates that come query by query, the closest first. `are_lookups` is of the queries.

        It fills in the evidence's CHOICE, and makes a lookup's times unknown.
        """
        if self.reader is None:
            chances = self.choose(queries, evidence)
            order = np.lexsort((-chances, queries))  # it is stable, so a tie goes to the closer case
            return Judgement(order, chances[order], chances[order])
        of_lookups = are_lookups.take(queries)
        if any(are_lookups.tolist()):
            evidence.forget(_OF_ARRIVALS, of_lookups.nonzero()[0])
        kernel = _both_stages.suiting(300 * len(queries))
        return Judgement(*kernel(queries, *evidence, of_lookups, self._arguments, self.reader.arguments))

    def choose(self, queries: np.ndarray, evidence: Evidence) -> np.ndarray:
        """The first stage: the chance that the team would link each pair. It also fills in CHOICE."""
        kernel = _first_stage.suiting(100 * len(queries))
        return kernel(queries.astype(np.int64, copy=False), *evidence, *self._arguments)

    @cached_property
    def _arguments(self) -> tuple:
        """The last ones of `_choose`."""
        plain, fielded = self.plain, self.with_fields or self.plain
        return plain.terms, float(plain.bias), fielded.terms, float(fielded.bias)


@helper
def _knows_any(values: np.ndarray) -> bool:
    count = 0
    for value in values:
        count += int(not math.isnan(value))
    return count > 0


@allocating_helper
def _choose(
    queries: np.ndarray, records: np.ndarray, of_fields: np.ndarray, plain: np.ndarray, plain_bias: float,
    fielded: np.ndarray, fielded_bias: float,
) -> np.ndarray:  # fmt: skip
    """A softmax over each query's candidates and "new", whose odds are 1. The queries ascend."""
    numbers = numbers_of(records)
    odds, chances = np.empty(len(queries)), np.empty(len(queries))
    totals = np.zeros(queries[-1] + 1 if len(queries) else 0)
    for at, query in enumerate(queries):
        if _knows_any(of_fields[at]):
            odds[at] = math.exp(log_odds(fielded, fielded_bias, numbers[at], of_fields[at]))
        else:
            odds[at] = math.exp(log_odds(plain, plain_bias, numbers[at], of_fields[at]))
        totals[query] += odds[at]
    for at, query in enumerate(queries):
        chances[at] = rounded(odds[at] / (1 + totals[query]), PLACES)
        records[at][CHOICE] = math.log((chances[at] + 1e-4) / (1 - chances[at] + 1e-4))
    return chances


_first_stage = Kernel(_choose)


@Kernel
def _both_stages(
    queries: np.ndarray, records: np.ndarray, of_fields: np.ndarray, are_lookups: np.ndarray, first: tuple,
    second: tuple,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:  # fmt: skip
    chances = _choose(queries, records, of_fields, *first)
    same, useful = read(records, of_fields, are_lookups, *second)
    for at, is_lookup in enumerate(are_lookups):
        chances[at] = 0.0 if is_lookup else chances[at]
    return in_falling_order(queries, chances, same, useful)
