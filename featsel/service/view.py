"""One version of the model, as far as it may be seen: what every route answers from."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from featsel.answers.answer import Answer, Case
from featsel.answers.comments import Commenter
from featsel.answers.replies import Json, answer_json, case_json
from featsel.base.arrays import id_keys
from featsel.base.errors import FeatselError
from featsel.base.settings import RetrievalSettings
from featsel.model.answering import Search
from featsel.model.fitted import Fitted
from featsel.model.rows import DETAILS
from featsel.operations.reading import Reading
from featsel.operations.retrieve import cases_as_queries, commenter_of, search_of, texts_as_queries
from featsel.search.facts import CASE_FACTS
from featsel.search.filters import Filters, period_of
from featsel.search.segment import Segment
from featsel.service.trackers.delivery import BadField
from featsel.text.terms import terms_of

_WORD = re.compile(r"\w+")
_DESCRIBED = pa.schema([("key", pa.int64()), ("id", pa.string()), ("excerpt", pa.string()), *CASE_FACTS])


@dataclass(frozen=True)
class Narrowing:
    """What one request asks for."""

    k: int = 3
    where: Mapping[str, Any] | Sequence[str] | None = None
    since: str | None = None
    until: str | None = None


@dataclass(frozen=True, eq=False)
class View:
    fitted: Fitted
    version: int
    given: Mapping[str, Any]  # the service's settings, but for the pinned filter

    @cached_property
    def settings(self) -> RetrievalSettings:
        return self.fitted.settings_under(self.given).retrieval

    @cached_property
    def segments(self) -> list[Segment]:
        cases = self.fitted.cases
        return (cases.with_problems if self.fitted.model.decider else cases.segments).collect("searching")

    @property
    def count(self) -> int:
        return self.fitted.cases.census.cases

    @cached_property
    def commenter(self) -> Commenter:
        return commenter_of(self.fitted, self.fitted.settings_under(self.given))

    @cached_property
    def search(self) -> Search:
        """Thresholds decide the verdict and the comment. The nearest cases are shown regardless."""
        search = search_of(
            self.fitted, {**self.given, "retrieval.k": 1, "retrieval.comment": None}, shown=tuple(DETAILS)
        )
        return replace(search, min_similarity=None, min_probability=None)

    def answer_texts(self, texts: Sequence[str], asked: Narrowing) -> list[Answer]:
        """Several texts take little longer than one."""
        search = self._narrowed(asked, Filters())
        return search.answers(texts_as_queries(texts, self.fitted, search), self.segments)

    def answer_ticket(self, reading: Reading, asked: Narrowing, has_id: bool, is_arrival: bool) -> Answer:
        """From the other cases. For a ticket that is being stored, only from those that came before it."""
        is_dated = self.fitted.cases.is_timed and bool(reading.columns.time)
        older = self.search.filters.older or (is_arrival and is_dated)
        search = self._narrowed(asked, replace(self.search.filters, exclude_self=has_id, older=older))
        (queries,) = cases_as_queries(reading, self.fitted, search).collect("reading")
        return search.answers(queries, self.segments)[0]

    def reply(self, answer: Answer, markup: str | None, usual_markup: str = "markdown") -> Json:
        return answer_json(
            answer, replace(self.commenter, markup=markup or self.settings.comment or usual_markup)
        )

    def filters(self, asked: Narrowing) -> Filters:
        """The request's own."""
        try:
            settings = self.fitted.settings_under({"retrieval.where": asked.where}) if asked.where else None
            where = self.fitted.filters(settings).where if settings else ()
        except FeatselError as error:
            raise BadField("where", str(error)) from None
        try:
            return Filters(where=where, period=period_of(asked.since, asked.until))
        except FeatselError as error:
            raise BadField("since" if "`since`" in str(error) else "until", str(error)) from None

    def marks(self, text: str, shown: str) -> list[str]:
        """The words of what is shown that match some of the text's."""
        rules = self.fitted.model.analysis.rules
        ours, theirs = (
            sorted(set(_WORD.findall(own.lower())) - set(rules.stop_words)) for own in (text, shown)
        )
        asked, terms = (terms_of(pa.array(own, pa.string()), rules).to_pylist() for own in (ours, theirs))
        return [word for word, term in zip(theirs, terms, strict=True) if term in asked]

    def has(self, name: str) -> bool:
        return bool(self.are_live(id_keys([name]))[0])

    def are_live(self, keys: np.ndarray) -> np.ndarray:
        return np.any([segment.rows_of(keys) >= 0 for segment in self.segments], axis=0)

    def case_of(self, facts: Json) -> Case:
        decider = self.fitted.model.decider
        return Case.of(facts["id"], facts, self.fitted.roles.url, bool(decider and decider.knows_closings))

    def facts(self, keys: Sequence[int] | np.ndarray) -> dict[int, Json]:
        """What the index has of those of some cases that are there, in the order of the keys."""
        wanted, found = np.array(keys, np.int64), dict[int, Json]()
        for segment in self.segments if len(wanted) else ():
            rows = segment.rows_of(wanted)
            if (rows >= 0).any():
                found |= {row["key"]: row for row in segment.columns(_DESCRIBED, rows[rows >= 0]).to_pylist()}
        return {key: found[key] for key in wanted.tolist() if key in found}

    def cases(self, keys: Sequence[int] | np.ndarray) -> dict[int, Json]:
        """The same as the API shows it."""
        return {
            key: case_json(self.case_of(row))
            | {"title": row["title"] or row["excerpt"], "excerpt": row["excerpt"]}
            for key, row in self.facts(keys).items()
        }

    def marked_with(self, name: str, distinct: bool = False) -> list[str]:
        """The cases that a link joins to this one, or else those that are marked as distinct from it."""
        return sorted(filter(self.has, self.fitted.cases.links.whole.partners(name, distinct)))

    def _narrowed(self, asked: Narrowing, filters: Filters) -> Search:
        own = self.filters(asked)
        period = own.period or self.search.filters.period
        return self.search.asking(asked.k, replace(filters, where=own.where, period=period))
