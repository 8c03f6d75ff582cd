"""`trends --hours`: the problems of which the last hours have brought several reports."""

import math
from dataclasses import replace

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from featsel.base.arrays import positions_in
from featsel.base.errors import FeatselError
from featsel.base.settings import EngineSettings
from featsel.engine.blocks import LocalBlocks
from featsel.model.answering import Search
from featsel.model.fitted import Fitted
from featsel.search.filters import Filters
from featsel.search.segment import Segment
from featsel.search.shortlist import Shortlist
from featsel.text.dates import DAY
from featsel.text.texts import Texts, hashes_in

BURST = "burst"
_CLOSE, _COPY, _NEIGHBOURS = 0.4, 0.95, 20
_LEAST_REPORTS, _PAST = 3, 30 * DAY
_MOST_CHANCE = 0.001
# The driver holds the reports of those hours.
_MOST_REPORTS = 5_000


def bursts(
    fitted: Fitted, filters: Filters, start: int, end: int, engine: EngineSettings
) -> list[tuple[Texts, float, float]]:
    """Each burst between two times, the largest first: its reports, how many were expected, and its score."""
    from scipy.stats import poisson

    cases, within = fitted.cases, replace(filters, period=(start, end), exclude_self=True)
    count = cases.segments.aggregate(lambda own: int(within.passes(own).sum()), "counting new cases")
    if count > _MOST_REPORTS:
        raise FeatselError(
            f"Those hours have {count:,} tickets, and the limit is {_MOST_REPORTS:,}. Lower `hours`."
        )
    if count < _LEAST_REPORTS:
        return []

    def recent(segment: Segment) -> list[Texts]:
        return [segment.texts.take(rows)] if len(rows := np.flatnonzero(within.passes(segment))) else []

    reports = Texts.joined(cases.segments.aggregate(recent, "reading new cases"))
    groups = _groups(reports, _closest(fitted, reports, within, _NEIGHBOURS, engine))
    if not groups:
        return []
    firsts = reports.take(np.array([group[0] for group in groups]))
    earlier = _closest(fitted, firsts, replace(filters, period=(start - _PAST, start - 1)), 1_000, engine)
    expected = (np.bincount(earlier.queries, minlength=len(groups)) + 1) * (end - start) / _PAST
    # Any problem has a first report. It is the others that chance must explain.
    scores = -poisson.logsf([len(group) - 2 for group in groups], expected) / math.log(10)
    found = [
        (reports.take(group), float(usual), float(min(score, 300)))
        for group, usual, score in zip(groups, expected, scores, strict=True)
        if score > -math.log10(_MOST_CHANCE)
    ]
    return sorted(found, key=lambda burst: (-len(burst[0]), -burst[2], burst[0].keys[0]))


def _closest(fitted: Fitted, queries: Texts, filters: Filters, k: int, engine: EngineSettings) -> Shortlist:
    model = replace(fitted.model, labeller=None, heads=(), decider=None)
    search = replace(Search.over(model, fitted.cases, k, filters=filters, min_similarity=_CLOSE), labels=())
    asked = LocalBlocks([search.ask(queries)], fitted.cases.segments.cluster)
    return (
        search.decisions(asked, fitted.cases, 1, engine)
        .map(lambda own: own.best)
        .collect("comparing cases")[0]
    )


def _groups(reports: Texts, closest: Shortlist) -> list[np.ndarray]:
    """The rows of each group of close reports, the most central first."""
    ours, theirs = closest.queries, positions_in(reports.keys, closest.keys)
    reporters = hashes_in(reports.table, "reporter")
    # One person's tasks for each component are no burst. A monitor's repeated alert is.
    counts = (reporters[ours] == 0) | (reporters[ours] != reporters[theirs]) | (closest.similarities >= _COPY)
    graph = sp.coo_matrix((closest.similarities[counts], (ours[counts], theirs[counts])), (len(reports),) * 2)
    numbers = connected_components(graph, directed=False)[1]
    central = np.argsort(
        -np.round(np.bincount(ours[counts], closest.similarities[counts], len(reports)), 6), kind="stable"
    )
    return [
        central[numbers[central] == number]
        for number in np.flatnonzero(np.bincount(numbers) >= _LEAST_REPORTS)
    ]
