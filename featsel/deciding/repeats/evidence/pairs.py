"""Pairs of a query and a candidate case, with all that the kinds of evidence are worked out from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from featsel.base.arrays import run_starts
from featsel.search.shortlist import Shortlist
from featsel.text.dates import NO_TIME
from featsel.text.texts import Texts

# A column for each name, with a row for each pair. What is unknown is NaN.
Evidence = dict[str, np.ndarray]
# The same for the whole numbers that the index holds of each pair's case.
Stored = dict[str, np.ndarray]


@dataclass(frozen=True)
class Pairs:
    """They come query by query, and best first."""

    texts: Texts  # the queries
    cases: Shortlist
    age_factors: np.ndarray  # by which each similarity was lowered
    query_times: np.ndarray  # of each query, in seconds or NaN
    tallies: np.ndarray  # of each query, as `tallies.py` gives them

    @property
    def queries(self) -> np.ndarray:
        return self.cases.queries

    @cached_property
    def asked(self) -> np.ndarray:
        """When each pair's query came."""
        return self.query_times[self.queries]

    @cached_property
    def apart(self) -> np.ndarray:
        """The seconds between the query and the case."""
        return np.abs(self.asked - self.cases.facts["time"])

    @cached_property
    def is_dated(self) -> np.ndarray:
        """Whether the query says when it came. One that does not is taken to come now."""
        return (self.texts.column("time") != NO_TIME)[self.queries]

    @cached_property
    def unknown(self) -> np.ndarray:
        """A column of evidence that no pair has."""
        return np.full(len(self.queries), np.nan)

    @cached_property
    def likeness(self) -> np.ndarray:
        """The similarity, whatever the case's age."""
        return self.cases.similarities / self.age_factors

    @cached_property
    def starts(self) -> np.ndarray:
        """The first row of each query that has any."""
        return run_starts(self.queries)

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.queries)[self.queries[self.starts]]

    def highest(self, values: np.ndarray) -> np.ndarray:
        """For each pair, the highest value among its query's pairs."""
        return np.maximum.reduceat(values, self.starts).repeat(self.sizes) if len(values) else values

    def mean(self, values: np.ndarray) -> np.ndarray:
        """For each pair, the mean value of its query's pairs."""
        return (
            (np.add.reduceat(values, self.starts) / self.sizes).repeat(self.sizes) if len(values) else values
        )


def seconds_or_nan(times: np.ndarray) -> np.ndarray:
    return np.where(times == NO_TIME, np.nan, times)
