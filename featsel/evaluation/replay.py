"""Judging by replay: every one of the newest reports is asked, with only what was known when it came.

Stored cases never change, so adding them all and asking with `older` gives what adding batch by batch would.
"""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featsel.base.arrays import (
    hash_fractions,
    id_keys,
    places_in_runs,
    positions_in,
    ratio,
    run_starts,
    with_columns,
)
from featsel.base.errors import FeatselError
from featsel.base.progress import log
from featsel.base.settings import Settings
from featsel.deciding.repeats.decider import Decider
from featsel.deciding.repeats.reader import SAME_FROM
from featsel.documents.ids import natural_key
from featsel.documents.links import PairTable
from featsel.engine.blocks import Blocks
from featsel.evaluation.bm25 import bm25
from featsel.evaluation.decisions import DEPTH, Outcomes
from featsel.evaluation.grades import GRADED_DEPTH, GradeFigures, Grades
from featsel.evaluation.timeline import between
from featsel.model import fitting
from featsel.model.answering import RELATED_FROM, Gathering, Search
from featsel.model.decisions import Decisions
from featsel.model.fitting import Plan
from featsel.model.model import Model
from featsel.model.repeats import as_they_came, own_queries, with_decider
from featsel.operations.arrivals import Arrivals, Comments
from featsel.operations.comment_links import links_in_comments
from featsel.operations.engines import EMBEDDING, TOKENISING, Engine
from featsel.operations.linking import LinkSource
from featsel.operations.reading import Reading
from featsel.operations.retrieve import query_groups
from featsel.record.tickets import Shape
from featsel.search.cases import Cases
from featsel.search.link_states import EXPORTED
from featsel.search.links import Links
from featsel.search.problems import Problems
from featsel.search.segment import Segment
from featsel.text.analysis import Analysis
from featsel.text.dates import NO_TIME, seconds_of
from featsel.text.terms import TextRules
from featsel.vocabulary.features import NO_VOCABULARY

_PAST_SHARE, _BATCHES = 0.6, 20
_SUREST, _EXAMPLES = 30, 10
# The driver holds the peer's queries.
_MOST_FOR_BM25 = 20_000
# Each level of a first hit, from the surest down. The default comments on the first two.
LEVELS = SAME, RELATED, NEARLY = "same", "related", "just under the line"
_NEARLY_FROM, _SHOWN = 0.6, 3

Sums = TypeVar("Sums")
Example = dict[str, Any]  # a probability, a query and a case


@dataclass(frozen=True)
class Replay:
    systems: dict[str, Outcomes]
    decider: Decider
    fields: tuple[str, ...]
    past_cases: int
    start: int
    levels: dict[
        str, tuple[int, int]
    ]  # the tickets at each level, and how many of their hits a link confirms
    examples: dict[str, list[Example]]  # drawn at random from each level
    unlinked: list[Example]  # the surest pairs that no link joins
    grades: GradeFigures | None = None


@dataclass(frozen=True)
class _Highest:
    """The pairs with the highest priority so far."""

    size: int
    pairs: list[tuple[float, float, int, int]]  # priority, probability, query, case

    def __add__(self, other: "_Highest") -> "_Highest":
        return _Highest(self.size, sorted(self.pairs + other.pairs, reverse=True)[: self.size])

    @staticmethod
    def of(size: int, *columns: np.ndarray) -> "_Highest":
        return _Highest(size, []) + _Highest(size, list(zip(*(own.tolist() for own in columns), strict=True)))


@dataclass(frozen=True)
class History:
    """A tracker cut in two: a model of its past, and all its reports as cases."""

    model: Model
    old: Cases
    new: Cases
    cases: Cases
    batches: np.ndarray
    documents: Blocks[pa.Table]
    fields: tuple[str, ...]
    settings: Settings

    @staticmethod
    def of(
        engine: Engine,
        reading: Reading,
        source: LinkSource,
        given: Mapping[str, Any],
        rules: TextRules,
        comments: Comments | None = None,
    ) -> "History":
        settings, plan = Settings().updated(given), Plan.of(given, False)
        if not reading.columns.time:
            raise FeatselError(
                "A replay takes the reports in the order they came. Name their times with `time_col`."
            )
        if plan.is_the_papers:
            raise FeatselError(
                "A replay judges the probability, which the papers' similarities lack. Leave them out."
            )
        documents = reading.balanced(engine, EMBEDDING if settings.embed.model else TOKENISING).map(_as_cases)
        batches = _batches(documents)
        analysis = Analysis(rules, settings.retrieval.excerpt, reading.dates.order)
        past = between(documents, NO_TIME + 1, batches[0])
        model, old = fitting.fit(past, analysis, plan, settings, NO_VOCABULARY, has_labels=False)
        new = fitting.new_cases(between(documents, batches[0], math.inf), model, settings.engine)
        assert new
        cases = replace(old, parts=old.parts + new.parts, census=old.census + new.census).dated()
        pairs, mentions = source.with_those_of(reading, cases), PairTable()
        if comments or "comments" in reading.columns.facts:
            shape = Shape(reading.kept, reading.roles.field_cols, reading.roles.label_cols)
            tickets = Arrivals.of(reading, shape).with_comments(comments).tickets
            mentions = links_in_comments(tickets, reading.roles)

        def linked(some: Cases) -> Cases:
            links = Links(engine=settings.engine).with_pairs(pairs, EXPORTED, some.segments)
            return replace(some, links=links.with_known_mentions(mentions, some.segments))

        old, cases = linked(old), linked(cases)
        return History(
            model.for_queries(given), old, new, cases, batches, documents, reading.roles.field_cols, settings
        )

    def search(self, k: int, shipped: Decider | None = None) -> Search:
        """With a decider that has learnt from the past. `shipped` stands in for featsel's own weights."""
        model = with_decider(self.model, self.old, self.fields, self.settings, shipped)
        return as_they_came(model, self.cases, k).replaying(self.batches)

    def summed(self, search: Search, judge: Callable[[Gathering], Sums]) -> Sums:
        """Ask each of the later reports, and add up what `judge` makes of them."""
        segments, engine = self.cases.segments, self.settings.engine
        asked = own_queries(self.new.segments, lambda own: own.is_live, self.new.census.cases).map(search.ask)
        groups = query_groups(self.new.census.cases, search.most_queries, segments, engine)
        sums = search.gatherings(asked, self.cases, groups, engine, lambda gathered: judge(gathered.arrived))
        return sums.aggregate(lambda own: own, "replaying")


def replay(history: History, grades: Grades | None = None, shipped: Decider | None = None) -> Replay:
    search, problems = (
        history.search(GRADED_DEPTH if grades else DEPTH, shipped),
        history.cases.links.whole.problems,
    )
    judge = _Judge(problems)
    assert search.model.decider

    def judged(gathered: Gathering) -> tuple[Any, ...]:
        keys, decided, closest = (
            gathered.asked.texts.keys,
            search.decide(gathered),
            gathered.found.best(DEPTH),
        )
        assert decided.probabilities is not None
        shown = places_in_runs(decided.best.queries) < DEPTH
        return (
            judge(keys, decided.best.queries[shown], decided.best.keys[shown], decided.probabilities[shown]),
            judge(keys, closest.queries, closest.keys, closest.similarities),
            grades.probabilities(decided, problems) if grades else np.zeros(0),
            *judge.first_hits(decided),
        )

    ours, similarity, graded, counts, surest, *drawn = history.summed(search, judged)
    cases, start = history.cases, int(history.batches[0])
    past, future = between(history.documents, NO_TIME + 1, start), between(history.documents, start, math.inf)
    peer = _by_bm25(
        past,
        future,
        history.documents,
        history.new.census.cases,
        history.model.analysis.rules.language,
        judge,
    )
    unlinked, *examples = _described([surest, *drawn], cases)
    return Replay(
        {"featsel": ours, "similarity": similarity, "bm25": peer},
        search.model.decider,
        history.fields,
        history.old.census.cases,
        start,
        dict(zip(LEVELS, map(tuple, counts.tolist()), strict=True)),
        dict(zip(LEVELS, examples, strict=True)),
        unlinked,
        grades.figures(graded) if grades else None,
    )


def _as_cases(documents: pa.Table) -> pa.Table:
    """Without labels and comments, which came after each report."""
    unread = [name for name in ("updated", "address", "comments") if name in documents.column_names]
    return with_columns(documents.drop(unread), label=pa.nulls(len(documents), pa.string()))


class _Judge:
    """A hit is right if it is a report of the query's problem, by all the links."""

    def __init__(self, problems: Problems) -> None:
        self._problems = problems

    def __call__(
        self, asked: np.ndarray, queries: np.ndarray, keys: np.ndarray, scores: np.ndarray
    ) -> Outcomes:
        """`asked` are the queries' keys. The rest are their hits, query by query and best first."""
        places = places_in_runs(queries) + 1
        right = np.flatnonzero(self._are_joined(asked[queries], keys))[::-1]
        ranks, firsts = np.zeros(len(asked), int), np.full(len(asked), np.nan)
        ranks[queries[right]], firsts[queries[places == 1]] = places[right], scores[places == 1]
        return Outcomes.of(self._problems.first_keys(asked) != asked, ranks, firsts)

    def first_hits(self, decided: Decisions) -> tuple[Any, ...]:
        """The tickets at each level, those that a link confirms, the surest unlinked hits and examples."""
        assert decided.probabilities is not None and decided.useful is not None
        best, starts = decided.best, run_starts(decided.best.queries)
        # A comment is for any of the cases that are shown, and the most useful one stands for them.
        useful = np.where(places_in_runs(best.queries) < _SHOWN, decided.useful, -1)
        is_same = decided.probabilities[starts] >= SAME_FROM
        rows = np.where(is_same, starts, np.lexsort((-useful, best.queries))[starts])
        levels = np.select(
            [is_same, useful[rows] >= RELATED_FROM, useful[rows] >= _NEARLY_FROM], [0, 1, 2], -1
        )
        columns = decided.probabilities[rows], decided.asked.texts.keys[best.queries[rows]], best.keys[rows]
        is_linked, draws = self._are_joined(*columns[1:]), hash_fractions(columns[1], 0)
        return (
            np.array(
                [[(levels == at).sum(), (is_linked & (levels == at)).sum()] for at in range(len(LEVELS))]
            ),
            _Highest.of(_SUREST, *(own[~is_linked] for own in (columns[0], *columns))),
            *(
                _Highest.of(_EXAMPLES, *(own[levels == at] for own in (draws, *columns)))
                for at in range(len(LEVELS))
            ),
        )

    def _are_joined(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return self._problems.first_keys(left) == self._problems.first_keys(right)


def _batches(documents: Blocks[pa.Table]) -> np.ndarray:
    """The time at which each batch starts. Reports of the same hour are never parted."""
    counts = documents.aggregate(
        lambda own: Counter((seconds_of(own["time"]) // 3600).tolist()), "reading times"
    )
    if unknown := counts.pop(NO_TIME // 3600, 0):
        log.warning("%s rows have no time that can be read, and take no part", f"{unknown:,}")
    hours = np.array(sorted(counts), np.int64)
    ends = np.cumsum([counts[hour] for hour in hours])
    shares = _PAST_SHARE + (1 - _PAST_SHARE) * np.arange(_BATCHES) / _BATCHES
    places = np.searchsorted(ends, shares * counts.total(), "right")
    if not len(hours) or not places[0]:
        raise FeatselError(
            "The rows have too few different times to tell a past from a future. Check `time_col`."
        )
    return np.unique(hours[places]) * 3600


def _by_bm25(
    past: Blocks[pa.Table],
    future: Blocks[pa.Table],
    documents: Blocks[pa.Table],
    count: int,
    language: str,
    judge: _Judge,
) -> Outcomes:
    """It decides by a hit's score over the query's score against itself."""

    def drawn(table: pa.Table) -> pa.Table:
        fractions = hash_fractions(id_keys(table["id"].to_pylist()), 0)
        return table.select(["id", "content", "time"]).filter(fractions < _MOST_FOR_BM25 / count)

    asked = pa.concat_tables(future.map(drawn).collect("reading the queries"))
    keys, best = id_keys(asked["id"].to_pylist()), bm25(asked, documents, 2 * DEPTH, language, past)
    is_own = best.keys == keys[:, None]
    own_scores = np.where(
        is_own.any(axis=1), best.scores[np.arange(len(keys)), is_own.argmax(axis=1)], best.scores[:, 0]
    )
    # Of reports with the same time, those with a later id have not come yet.
    arrivals = list(
        zip(seconds_of(asked["time"]).tolist(), map(natural_key, asked["id"].to_pylist()), strict=True)
    )
    places, by_key = np.argsort(sorted(range(len(keys)), key=arrivals.__getitem__)), np.argsort(keys)
    hit_places = np.r_[places[by_key], -1][positions_in(keys[by_key], best.keys.ravel())].reshape(
        best.keys.shape
    )
    is_hit = (hit_places < places[:, None]) & (best.scores > -np.inf)
    is_hit &= is_hit.cumsum(axis=1) <= DEPTH
    queries = np.nonzero(is_hit)[0]
    shares = ratio(best.scores[is_hit], own_scores[queries])
    return judge(keys, queries, best.keys[is_hit], shares / (1 + shares))


def _described(lists: Sequence[_Highest], cases: Cases) -> list[list[Example]]:
    keys = pa.array([key for highest in lists for pair in highest.pairs for key in pair[2:]], pa.int64())

    def named(segment: Segment) -> list[dict[str, Any]]:
        table = segment.table.select(["key", "id", "time", "title", "excerpt"])
        return table.filter(pc.is_in(table["key"], keys)).to_pylist()

    known = {case["key"]: case for case in cases.segments.aggregate(named, "reading cases")}
    return [
        [
            {"probability": chance, "query": known[query], "case": known[case]}
            for _, chance, query, case in highest.pairs
        ]
        for highest in lists
    ]
