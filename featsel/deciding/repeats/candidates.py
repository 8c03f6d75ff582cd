"""The candidates of each query, one for each known problem, with the evidence as it stood when it came."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from featsel.base.arrays import as_records, repeated
from featsel.deciding.repeats.evidence import fields
from featsel.deciding.repeats.evidence.facts import FACTS, note_facts
from featsel.deciding.repeats.evidence.table import Evidence
from featsel.deciding.repeats.evidence.tallies import tallies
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
from featsel.text.texts import IS_ANONYMOUS, Texts

# The similarity of a candidate that had not come yet. It is dropped only once all segments are added up.
NOT_YET = -1


class Candidates(NamedTuple):
    """Of the near cases, the best of each problem. They come query by query, the closest first."""

    near: Shortlist
    rows: np.ndarray
    evidence: Evidence  # of those rows

    @property
    def cases(self) -> Shortlist:
        return self.near.take(self.rows)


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

    def with_problems(self, texts: Texts, found: Shortlist, all_carried: Sequence[Carried]) -> Shortlist:
        """With each case's problem, as its query knew it."""
        known, moments = standing_alone(found.keys), self.moments(texts)
        for carried in all_carried:
            carried.problems.describe(found.keys, found.queries, moments, known)
            if len(carried.distinct):
                are_distinct = carried.are_distinct(texts.keys[found.queries], found.keys)
                known[:, IS_DISTINCT] |= are_distinct & ~texts.flags(IS_ANONYMOUS)[found.queries]
        return found._replace(problems=known)

    def observe(
        self, texts: Texts, found: Shortlist, filtered: Sequence[SegmentFilter]
    ) -> tuple[Shortlist, np.ndarray]:
        """All that needs the cases at hand: facts about each candidate, and each query's tallies."""
        facts = np.empty((len(found.keys), FACTS.itemsize // 8))
        same_values = np.empty((len(found.keys), self.fields), bool)
        queries = found.queries.astype(np.int64, copy=False)
        similarities = found.similarities.copy() if self.in_order else found.similarities
        for picked in picks(found.keys, [own.segment for own in filtered]):
            note_facts(self.lexicon, texts, queries, picked, as_records(facts, FACTS))
            if self.fields:
                same_values[picked.places] = fields.same_values(
                    self.fields, texts, queries[picked.places], picked
                )
            if self.in_order:
                similarities[picked.places[_are_later(texts, queries[picked.places], picked)]] = NOT_YET
        observed = found._replace(similarities=similarities, facts=facts, same_values=same_values)
        return observed, tallies(filtered, texts, self.fields, self.moments(texts), self.now)

    def candidates(self, prepared: Prepared, near: Shortlist, sums: np.ndarray) -> Candidates:
        """The near cases come query by query, and best first."""
        leaders = near.leaders()
        return Candidates(near, leaders, Evidence.of(prepared, near, leaders, sums, self.now))


def carried_by(segments: Sequence[Segment]) -> list[Carried]:
    """What some segments carry. Where the driver holds the links, that is one and the same."""
    carried = list(dict.fromkeys([segment.carried for segment in segments]))
    assert None not in carried, "A search with a probability takes `Cases.with_problems`."
    return carried  # type: ignore[return-value]


def _are_later(texts: Texts, queries: np.ndarray, picked: Picked) -> np.ndarray:
    """The pairs whose case has the query's time and a later id."""
    case_times = np.concatenate([segment.times[rows] for segment, rows in picked.runs])
    tied = np.flatnonzero((case_times == texts.column("time")[queries]) & (case_times != NO_TIME))
    if not len(tied):
        return tied
    query_ids = texts.table["id"].take(queries[tied]).to_pylist()
    case_ids = picked.columns(pa.schema({"id": pa.string()}))["id"].take(tied).to_pylist()
    is_later = [
        natural_key(ours) < natural_key(theirs) for ours, theirs in zip(query_ids, case_ids, strict=True)
    ]
    return tied[np.array(is_later, bool)]
