"""All the evidence about some pairs of a query and a case."""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from featsel.base.arrays import as_records
from featsel.base.compiled import Kernel, allocating_helper
from featsel.deciding.repeats.evidence import (
    facts,
    fields,
    likeness,
    meaning,
    reporter,
    reports,
    times,
    views,
    waves,
)
from featsel.deciding.repeats.evidence.pairs import Pairs, seconds_or_nan
from featsel.ranking.words import Prepared
from featsel.search.index import UNIT
from featsel.search.shortlist import Shortlist
from featsel.text.dates import NO_TIME

_KINDS = (facts, likeness, times, views, meaning, reports, reporter, waves)
# Each name, with what a high value says. The fields' columns come on top.
EVIDENCE: dict[str, str] = {name: said for kind in _KINDS for name, said in kind.COLUMNS.items()}
CHOICE = "choice"  # the first stage's log odds, which the second reads
_NAMES = (*EVIDENCE, CHOICE)
_PLAIN_FACTS = len(facts.COLUMNS)
_NO_FACTORS = np.zeros(0)
_RECORD = np.dtype([(name, float) for name in _NAMES])


class Evidence(NamedTuple):
    """A row for each pair. What is unknown is NaN."""

    records: np.ndarray  # with a number under each name of EVIDENCE, and under CHOICE
    of_fields: np.ndarray  # a column for each of `fields.names`

    @staticmethod
    def of(asked: Prepared, near: Shortlist, rows: np.ndarray, tallies: np.ndarray, now: int) -> "Evidence":
        """Of some ascending rows of the near cases, which come query by query and best first.

        `now` is the time of a query that has none.
        """
        texts, vectors, count = asked.texts, asked.vectors, len(near.keys)
        factors = vectors.factors(near.queries, _case_times(near)) if vectors.is_timed else _NO_FACTORS
        known, records = (
            as_records(near.facts, facts.FACTS),
            as_records(np.empty((count, len(_NAMES))), _RECORD),
        )
        _fill.suiting(200 * count)(
            near.queries.astype(np.int64, copy=False), known, near.problems, near.similarities,
            near.word_scores, factors, vectors.times, now, texts.hashes("reporter").copy(), tallies, rows,
            records,
        )  # fmt: skip
        if not near.same_values.shape[1]:
            return Evidence(records[: len(rows)], np.empty((len(rows), 0)))
        have_times = (vectors.times != NO_TIME) | (now != NO_TIME)
        return Evidence(records[: len(rows)], fields.evidence(texts, near, tallies, have_times).take(rows, 0))

    def take(self, rows: np.ndarray) -> "Evidence":
        return Evidence(self.records.take(rows), self.of_fields.take(rows, 0))

    def columns(self, names: Sequence[str]) -> np.ndarray:
        return np.hstack([numbers_of(self.records), self.of_fields]).take(places_of(tuple(names)), 1)

    def forget(self, names: tuple[str, ...], rows: np.ndarray) -> None:
        """Makes some of EVIDENCE unknown in some rows."""
        numbers_of(self.records)[rows[:, None], places_of(names)] = np.nan


@cache
def places_of(names: tuple[str, ...]) -> np.ndarray:
    """Where some evidence stands among the records' numbers, which the fields' columns follow."""
    known = (*_NAMES, *fields.names(len(names)))
    return np.array([known.index(name) for name in names], np.int64)


@allocating_helper
def numbers_of(records: np.ndarray) -> np.ndarray:
    """The same memory as a matrix."""
    return records.view(np.float64).reshape(len(records), records.itemsize // 8)


def _case_times(near: Shortlist) -> np.ndarray:
    case_times = as_records(near.facts, facts.FACTS)["time"]
    return np.where(np.isnan(case_times), NO_TIME, case_times).astype(np.int64)


@Kernel
def _fill(
    queries: np.ndarray, known: np.ndarray, problems: np.ndarray, similarities: np.ndarray, words: np.ndarray,
    age_factors: np.ndarray, query_times: np.ndarray, now: int, reporters: np.ndarray, tallies: np.ndarray,
    rows: np.ndarray, records: np.ndarray,
) -> None:  # fmt: skip
    """Fills a record for each pair, and then moves those of `rows` to the start."""
    alike, by_words, apart = np.empty(len(queries)), np.empty(len(queries)), np.empty(len(queries))
    # Both kinds of record start with the facts that are evidence as they stand.
    numbers, known_numbers, start = numbers_of(records), numbers_of(known), 0
    for at, query in enumerate(queries):
        for column in range(_PLAIN_FACTS):
            numbers[at, column] = known_numbers[at, column]
        records[at][CHOICE] = math.nan
        is_dated = query_times[query] != NO_TIME
        asked = seconds_or_nan(query_times[query] if is_dated else now)
        factor = age_factors[at] if is_dated else 1.0
        alike[at], by_words[at] = similarities[at] / factor, words[at] / UNIT**2 / factor
        apart[at] = abs(asked - known[at]["time"])
        if at + 1 < len(queries) and queries[at + 1] == query:
            continue  # to the query's last pair, at which all its evidence is filled in
        own, start = slice(start, at + 1), at + 1
        pairs = Pairs(
            known[own], problems[own], alike[own], by_words[own], apart[own], asked, is_dated,
            reporters[query] != 0, tallies[query],
        )  # fmt: skip
        evidence = records[own]
        likeness.fill(pairs, evidence)
        times.fill(pairs, evidence)
        views.fill(pairs, evidence)
        meaning.fill(pairs, evidence)
        reports.fill(pairs, evidence)
        reporter.fill(pairs, evidence)
        waves.fill(pairs, evidence)
    for at, row in enumerate(rows):
        records[at] = records[row]
