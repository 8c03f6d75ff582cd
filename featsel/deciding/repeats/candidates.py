"""The candidates of each query, one for each known problem, with the evidence as it stood when it came."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from featsel.base.arrays import repeated
from featsel.deciding.repeats.evidence import (
    distinctions,
    fields,
    likeness,
    meaning,
    reporter,
    reports,
    times,
    views,
    waves,
)
from featsel.deciding.repeats.evidence.pairs import Evidence, Pairs, Stored, seconds_or_nan
from featsel.deciding.repeats.evidence.tallies import tallies
from featsel.documents.cells import field_name
from featsel.documents.ids import natural_key
from featsel.ranking.lexicon import Lexicon
from featsel.ranking.words import Prepared
from featsel.search.carrying import Carried
from featsel.search.filters import Filters, SegmentFilter
from featsel.search.picked import Picked, picks
from featsel.search.problems import IS_DISTINCT, NEVER, standing_alone
from featsel.search.segment import Segment
from featsel.search.shortlist import Shortlist
from featsel.text.dates import NO_TIME
from featsel.text.distinctions import CODES, POLARITY
from featsel.text.texts import IS_ANONYMOUS, Texts

_KINDS = (likeness, times, views, meaning, reports, reporter, waves, distinctions)
# Each name, with what a high value says. The fields' columns come on top.
EVIDENCE: dict[str, str] = {name: said for kind in _KINDS for name, said in kind.COLUMNS.items()}
_OTHER_FACTS = ("time", "closed", "meaning", "same reporter", "told apart")
# The similarity of a candidate that had not come yet. It is dropped only once all segments are added up.
NOT_YET = -1


@dataclass(frozen=True)
class Candidates:
    """Query by query, the closest first."""

    cases: Shortlist
    evidence: Evidence

    def take(self, rows: np.ndarray) -> "Candidates":
        return Candidates(self.cases.take(rows), {name: own[rows] for name, own in self.evidence.items()})


@dataclass(frozen=True)
class PairFeatures:
    """Gathers the evidence about pairs of a query and a case."""

    lexicon: Lexicon
    fields: int
    filters: Filters
    now: int  # the time of a query that has none, or NO_TIME if no case has one
    in_order: bool = False  # whether, of reports with the same time, those with a later id have not come yet
    batches: np.ndarray | None = None  # if given, links are known only from the next of these times on

    def moments(self, texts: Texts) -> np.ndarray:
        """Each query knows of the links before its moment. Its own come only with it."""
        if not self.filters.older and self.batches is None:
            return repeated(NEVER, len(texts))
        latest = self.filters.latest(texts)
        moments = np.where(latest == NO_TIME, NEVER, latest)
        if self.batches is None:
            return moments
        return self.batches[np.searchsorted(self.batches, moments, "right") - 1]

    def with_problems(self, texts: Texts, found: Shortlist, segments: Sequence[Segment]) -> Shortlist:
        """With each case's problem, as its query knew it."""
        known, moments = standing_alone(found.keys), self.moments(texts)[found.queries]
        for carried in carried_by(segments):
            carried.problems.describe(found.keys, moments, known)
            if len(carried.distinct):
                are_distinct = carried.are_distinct(texts.keys[found.queries], found.keys)
                known[:, IS_DISTINCT] |= are_distinct & ~texts.flags(IS_ANONYMOUS)[found.queries]
        return replace(found, problems=known)

    def observe(
        self, texts: Texts, found: Shortlist, filtered: Sequence[SegmentFilter]
    ) -> tuple[Shortlist, np.ndarray]:
        """All that needs the cases at hand: facts about each candidate, and each query's tallies."""
        facts = np.full((len(found.keys), len(self._fact_names)), np.nan)
        similarities = found.similarities.copy() if self.in_order else found.similarities
        for picked in picks(found.keys, [own.segment for own in filtered]):
            queries, stored = found.queries[picked.places], picked.numbers(self._stored)
            if self.in_order:
                similarities[picked.places[_are_later(texts, queries, picked, stored["time"])]] = NOT_YET
            facts[picked.places] = self._facts(texts, queries, picked, stored)
        records = np.frombuffer(facts.ravel(), self._fact_type)
        return replace(found, similarities=similarities, facts=records), self._tallies(texts, filtered)

    def candidates(self, prepared: Prepared, near: Shortlist, sums: np.ndarray) -> Candidates:
        """Of the near cases, which come query by query and best first, the best of each problem."""
        case_times = np.where(np.isnan(near.facts["time"]), NO_TIME, near.facts["time"]).astype(np.int64)
        factors = prepared.vectors.factors(near.queries, case_times)
        query_times = seconds_or_nan(self._times(prepared.texts))
        pairs = Pairs(prepared.texts, near, factors, query_times, sums)
        evidence = fields.evidence(self.fields, pairs)
        for kind in _KINDS:
            evidence |= kind.evidence(pairs)
        leaders = near.leaders()
        everyone = Candidates(near, evidence)
        return everyone if len(leaders) == len(near.keys) else everyone.take(leaders)

    @cached_property
    def _fact_names(self) -> tuple[str, ...]:
        return *views.FACTS, *_OTHER_FACTS, *fields.fact_names(self.fields)

    @cached_property
    def _fact_type(self) -> np.dtype:
        return np.dtype([(name, float) for name in self._fact_names])

    @cached_property
    def _stored(self) -> tuple[tuple[str, int], ...]:
        """The columns of the index that facts rest on, each with the number that stands for no value."""
        hashes = (CODES, POLARITY, "reporter", *map(field_name, range(self.fields)))
        return ("time", NO_TIME), ("closed", NO_TIME), *[(name, 0) for name in hashes]

    def _facts(self, texts: Texts, queries: np.ndarray, picked: Picked, stored: Stored) -> np.ndarray:
        """A row for each pair, and a column for each name."""
        facts = np.full((len(queries), len(self._fact_names)), np.nan)
        facts[:, : len(views.FACTS)] = views.facts(self.lexicon, texts.terms, queries, picked)
        others = {
            **times.facts(stored),
            **meaning.facts(texts, queries, picked),
            **distinctions.facts(texts, queries, stored),
            **reporter.facts(texts, queries, stored),
            **fields.facts(self.fields, texts, queries, stored),
        }
        for name, column in others.items():
            facts[:, self._fact_names.index(name)] = column
        return facts

    def _tallies(self, texts: Texts, filtered: Sequence[SegmentFilter]) -> np.ndarray:
        known_until, query_times = self.moments(texts), self._times(texts)
        if self.now != NO_TIME:
            known_until = np.minimum(known_until, query_times)
        return tallies(filtered, texts, self.fields, known_until, query_times)

    def _times(self, texts: Texts) -> np.ndarray:
        return np.where(texts.column("time") == NO_TIME, self.now, texts.column("time"))


def carried_by(segments: Sequence[Segment]) -> list[Carried]:
    """What some segments carry. Where the driver holds the links, that is one and the same."""
    carried = list(dict.fromkeys([segment.carried for segment in segments]))
    assert None not in carried, "A search with a probability takes `Cases.with_problems`."
    return carried  # type: ignore[return-value]


def _are_later(texts: Texts, queries: np.ndarray, picked: Picked, case_times: np.ndarray) -> np.ndarray:
    """The pairs whose case has the query's time and a later id."""
    tied = np.flatnonzero((case_times == texts.column("time")[queries]) & (case_times != NO_TIME))
    if not len(tied):
        return tied
    query_ids = texts.table["id"].take(queries[tied]).to_pylist()
    case_ids = picked.columns(pa.schema({"id": pa.string()}))["id"].take(tied).to_pylist()
    is_later = [
        natural_key(ours) < natural_key(theirs) for ours, theirs in zip(query_ids, case_ids, strict=True)
    ]
    return tied[np.array(is_later, bool)]
