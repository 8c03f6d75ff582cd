"""Search, decide, explain. `Searcher` runs these steps on a model's segments, and Spark on its partitions."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from featsel.answers.answer import Answer
from featsel.answers.comments import Commenter
from featsel.base.arrays import NO_KEYS, among_first
from featsel.base.columns import Columns
from featsel.base.errors import FeatselError
from featsel.base.progress import log
from featsel.base.settings import EngineSettings, RetrievalSettings
from featsel.deciding.repeats.candidates import NOT_YET, Candidates, PairFeatures, carried_by
from featsel.documents.kept import Kept
from featsel.engine.blocks import Blocks, LocalBlocks, union
from featsel.model.decisions import Decisions, QueryBatch
from featsel.model.labelling import LabelScores, labels_for, needs_neighbours
from featsel.model.model import Model
from featsel.model.rows import Layout
from featsel.search.cases import Cases
from featsel.search.filters import Filters
from featsel.search.named import name_cases, names_any, with_named
from featsel.search.originals import Originals
from featsel.search.problems import FIRST, IS_DISTINCT, pair_keys
from featsel.search.segment import Segment
from featsel.search.shortlist import Shortlist
from featsel.text.analysis import Analysis
from featsel.text.dates import NO_TIME
from featsel.text.texts import IS_LOOKUP, Texts

Done = TypeVar("Done")
_MOST_CANDIDATES = 500_000
# So that the reports of one problem leave room for others among the candidates.
_MOST_OF_A_PROBLEM = 25
# A case with no word of a lookup is shown only if its spelling or its meaning is this close.
_LEAST_WITHOUT_WORDS = 0.1
RELATED_FROM = 0.75
_NO_ORIGINALS = Originals()


@dataclass(frozen=True)
class Gathering:
    """What some segments hold for some queries. Those of different segments add up."""

    asked: QueryBatch
    found: Shortlist
    size: int
    most_of_a_problem: int | None
    tallies: np.ndarray
    originals: Originals  # among which are those of the candidates' problems

    def __add__(self, other: "Gathering") -> "Gathering":
        found = Shortlist.joined([self.found, other.found]).cut(self.size, self.most_of_a_problem)
        originals = Originals.joined([self.originals, other.originals])
        return replace(self, found=found, tallies=self.tallies + other.tallies, originals=originals).light

    @property
    def light(self) -> "Gathering":
        """With no other originals than its own, to be sent."""
        return replace(self, originals=self.originals.only(self.found.problems[:, FIRST]))

    @property
    def arrived(self) -> "Gathering":
        """Without the candidates that came after their query."""
        return replace(self, found=self.found.take(np.flatnonzero(self.found.similarities != NOT_YET)))


@dataclass(frozen=True)
class Search:
    model: Model
    labels: tuple[str, ...]
    kept: Kept
    k: int
    filters: Filters = Filters()
    min_similarity: float | None = None
    min_probability: float | None = None
    explain: bool = True
    shown: tuple[str, ...] = ()  # any of rows.DETAILS
    url: str | None = None
    label_column: str = "label"  # the first
    top: int = 5  # values of each label column
    related_from: float = RELATED_FROM  # the probability of being useful
    commenter: Commenter | None = None
    pair_features: PairFeatures | None = None

    @staticmethod
    def over(model: Model, cases: Cases, k: int, **options: Any) -> "Search":
        search = Search(model, cases.labels, cases.kept, k, **options)
        if model.decider is None:
            return search
        assert model.similarity.lexicon is not None
        now = cases.census.newest + 1 if cases.is_timed else NO_TIME
        features = PairFeatures(model.similarity.lexicon, model.decider.fields, search.filters, now)
        return replace(search, pair_features=features)

    @staticmethod
    def of(
        model: Model, cases: Cases, asked: RetrievalSettings, filters: Filters, **options: Any
    ) -> "Search":
        if asked.min_probability is not None and not model.decider:
            raise no_probability()
        if asked.k > (count := cases.census.cases):
            log.warning(
                "There are only %d cases, so each query gets that many rows and not %d", count, asked.k
            )
        least = {"min_similarity": asked.min_similarity, "min_probability": asked.min_probability}
        return Search.over(model, cases, min(asked.k, count), filters=filters, **least, **options)

    def asking(self, k: int, filters: Filters) -> "Search":
        pair_features = self.pair_features and replace(self.pair_features, filters=filters)
        return replace(self, k=k, filters=filters, pair_features=pair_features)

    def replaying(self, batches: np.ndarray | None = None) -> "Search":
        """For stored cases as queries, each of which sees only those that came before it."""
        assert self.pair_features
        return replace(self, pair_features=replace(self.pair_features, in_order=True, batches=batches))

    @cached_property
    def layout(self) -> Layout:
        return Layout(
            self.model, self.label_column, self.kept, self.filters, self.explain, self.shown, self.url,
            self.related_from, self.commenter,
        )  # fmt: skip

    @property
    def most_queries(self) -> int:
        """In one block. Evidence takes far more room than a similarity."""
        return min(_MOST_CANDIDATES // self._size, 1_000 if self.pair_features else 5_000)

    @cached_property
    def _size(self) -> int:
        return self.model.similarity.candidates(self.k)

    @cached_property
    def _usual_size(self) -> int:
        return self.model.similarity.candidates(1)

    @cached_property
    def _most_of_a_problem(self) -> int | None:
        return _MOST_OF_A_PROBLEM if self.model.decider and self.model.decider.reader else None

    def segments_of(self, cases: Cases) -> Blocks[Segment]:
        """With what this search needs of the links."""
        return cases.with_problems if self.pair_features else cases.segments

    def rows(self, queries: pa.Table | Columns, segments: Sequence[Segment]) -> pa.Table:
        """Query by query, best first."""
        layout, decided = self.layout, self._decided(queries, segments)
        return layout.finished(layout.rows(decided, [*segments, None]))

    def answers(self, queries: pa.Table | Columns, segments: Sequence[Segment]) -> list[Answer]:
        """The same as objects, with no table on the way. The search must show all the details."""
        layout, decided = self.layout, self._decided(queries, segments)
        return layout.answers(layout.cells(decided, [*segments, None]))

    def joined(
        self, queries: Blocks[pa.Table], cases: Cases, groups: int, engine: EngineSettings
    ) -> Blocks[pa.Table]:
        """The same rows, in no order, where neither side need fit anywhere.

        The queries are searched in `groups`, each of which reads all the segments.
        """
        layout, decided = self.layout, self.decisions(queries.map(self.read), cases, groups, engine)
        segments = cases.segments
        everywhere: list[Blocks[Any]] = [segments.gathered_for(groups), LocalBlocks([None], segments.cluster)]
        tables = decided.across(union(everywhere), lambda done, own: [layout.rows(done, own)])
        return layout.all_finished(tables, groups)

    def decisions(
        self, asked: Blocks[QueryBatch], cases: Cases, groups: int, engine: EngineSettings
    ) -> Blocks[Decisions]:
        decided = self.gatherings(asked, cases, groups, engine, self.decide)
        if isinstance(self.segments_of(cases), LocalBlocks):
            return decided
        return _once(decided, lambda done: _key_of(done.asked), groups, engine)

    def gatherings(
        self,
        asked: Blocks[QueryBatch],
        cases: Cases,
        groups: int,
        engine: EngineSettings,
        finish: Callable[[Gathering], Done],
    ) -> Blocks[Done]:
        """`finish` gets each block of queries with all that the whole case base holds for it."""
        segments = self.segments_of(cases)
        if isinstance(segments, LocalBlocks):
            held = segments.items
            return asked.map(lambda block: finish(self.gather(block, held)))
        # Each partition of the cases gives every query a whole shortlist, so fewer are quicker.
        parts = _once(asked, _key_of, groups, engine).across(
            segments.gathered_for(groups),
            lambda block, own: [(_key_of(block), self.gather(block, own).light)],
        )
        return parts.summed_by_key(max(groups, segments.fan_out // 4)).map(lambda pair: finish(pair[1]))

    def read(self, queries: pa.Table | Columns) -> QueryBatch:
        return self.ask(self.model.read(queries, self._analysis))

    @cached_property
    def _analysis(self) -> Analysis:
        with_cues = bool((self.model.labeller and self.labels) or self.model.heads)
        return replace(
            self.model.analysis,
            with_excerpts=False,
            with_cues=with_cues,
            with_own_words=self.explain,
            with_codes=bool(self.model.decider),
        )

    @cached_property
    def _needs_neighbours(self) -> bool:
        return needs_neighbours(self.model, self.labels, self.label_column)

    def ask(self, texts: Texts) -> QueryBatch:
        model = self.model
        scores = LabelScores.of(model, texts, self.top)
        return QueryBatch(texts, model.similarity.prepare(texts, model.vocabulary), scores)

    def _decided(self, queries: pa.Table | Columns, segments: Sequence[Segment]) -> Decisions:
        """From all the segments at once, so that it is known early which candidates are outdone."""
        only_best = 0 if self._reads_near else self.k
        return self.decide(self.gather(self.read(queries), segments, only_best))

    @cached_property
    def _reads_near(self) -> bool:
        """Whether all the candidates have a say, and not just the best k."""
        return bool(self.model.decider or (self.model.labeller and self._needs_neighbours))

    def gather(self, asked: QueryBatch, segments: Sequence[Segment], only_best: int = 0) -> Gathering:
        filtered = [self.filters.on_segment(segment, asked.texts) for segment in segments]
        found = self.model.similarity.shortlist(asked.prepared, filtered, self._size, self.labels, only_best)
        found = with_named(found, asked.texts, filtered, self.labels, self._size)
        if not self.pair_features:
            return Gathering(asked, found, self._size, None, NO_KEYS, _NO_ORIGINALS)
        carried, most = carried_by(segments), self._most_of_a_problem
        found = self.pair_features.with_problems(asked.texts, found, carried)
        if most and len(crowded := found.crowded(most)):
            found = self._with_room(asked.texts, found, crowded, segments)
            found = found.cut(self._size, most)
        found, tallies = self.pair_features.observe(asked.texts, found, filtered)
        originals = [own.originals for own in carried]
        if len(originals) != 1:
            originals = [Originals.joined([own.only(found.problems[:, FIRST]) for own in originals])]
        return Gathering(asked, found, self._size, most, tallies, originals[0])

    def candidates(self, gathered: Gathering, near: Shortlist | None = None) -> Candidates:
        assert self.pair_features
        near = self._near(gathered.found) if near is None else near
        return self.pair_features.candidates(gathered.asked.prepared, near, gathered.tallies)

    def decide(self, gathered: Gathering) -> Decisions:
        asked, texts = gathered.asked, gathered.asked.texts
        near = self._near(gathered.found) if self._reads_near else None
        if near is not None and self.model.decider:
            best, same, useful = self._judged(gathered, near)
        else:
            best, same, useful = gathered.found.best(self.k), None, None
        labelled = asked.scores.heads
        if self._needs_neighbours:
            voters = near if near is not None and self.model.labeller else best
            labelled = labels_for(
                self.model, texts, asked.scores, voters, self.labels, self.label_column, self.top
            )
        if names_any(texts):
            labelled = tuple(ranked.without(name_cases(texts)) for ranked in labelled)
        decided = Decisions(asked, best, labelled, best.queries, gathered.originals, same, useful)
        if self.min_similarity:
            decided = decided.where(best.similarities >= self.min_similarity)
            decided = replace(decided, served=decided.best.queries)
        if self.min_probability and decided.probabilities is not None:
            decided = decided.where(~(decided.probabilities < self.min_probability))
        # Under the papers' similarities, a case with no feature in common can be the nearest.
        if self.model.similarity.reads_every_word and IS_LOOKUP in texts.columns:
            decided = _worth_showing(decided)
        return decided

    def _with_room(
        self, texts: Texts, found: Shortlist, crowded: np.ndarray, segments: Sequence[Segment]
    ) -> Shortlist:
        """Search deeper for the queries whose candidates are mostly one problem, until others have room."""
        assert self.pair_features
        crowded = crowded[~name_cases(texts)[crowded]]
        if not len(crowded):
            return found
        similarity, asked = self.model.similarity, texts.take(crowded)
        prepared = similarity.prepare(asked, self.model.vocabulary)
        filtered = [self.filters.on_segment(segment, asked) for segment in segments]
        size = self._size
        while True:
            size *= 4
            deeper = similarity.shortlist(prepared, filtered, size, self.labels)
            deeper = self.pair_features.with_problems(asked, deeper, carried_by(segments))
            counts = np.bincount(deeper.queries, minlength=len(asked))
            surplus = counts - np.bincount(
                deeper.cut(2 * size, _MOST_OF_A_PROBLEM).queries, minlength=len(asked)
            )
            if ((counts < size) | (size - surplus >= self._size)).all():
                break
        others = found.take(np.flatnonzero(~np.isin(found.queries, crowded)))
        return Shortlist.joined([others, deeper._replace(queries=crowded[deeper.queries])])

    def _near(self, found: Shortlist) -> Shortlist:
        """However many cases are wanted, the label and the probabilities rest on the same ones."""
        if self._size > self._usual_size:
            found = found.cut(self._usual_size, self._most_of_a_problem)
        return found.best(math.inf)

    def _judged(self, gathered: Gathering, near: Shortlist) -> tuple[Shortlist, np.ndarray, np.ndarray]:
        """Each query's best problems, each with the probabilities that it is the same, and useful."""
        assert self.pair_features and self.model.decider
        texts, candidates = gathered.asked.texts, self.candidates(gathered, near)
        queries = near.queries.take(candidates.rows)
        order, same, useful = self.model.decider.judge(queries, candidates.evidence, texts.flags(IS_LOOKUP))
        cases, rows = near, candidates.rows.take(order)
        if self._size > self._usual_size:
            cases = _with_outsiders(cases.take(rows), gathered.found)
            same, useful = (np.pad(values, (0, len(cases.keys) - len(values))) for values in (same, useful))
            rows = cases.queries.argsort(kind="stable")
            same, useful = same[rows], useful[rows]
        if names_any(texts):
            is_named = name_cases(texts)[cases.queries[rows]]
            order = np.lexsort((np.where(is_named, -cases.similarities[rows], 0), cases.queries[rows]))
            same, useful = (np.where(is_named, np.nan, values)[order] for values in (same, useful))
            rows = rows[order]
        if len(marked := gathered.found.problems[:, IS_DISTINCT].nonzero()[0]):
            # A mark holds for the whole of its case's problem.
            stays = ~np.isin(cases.problem_numbers[rows], gathered.found.problem_numbers[marked])
            rows, same, useful = rows[stays], same[stays], useful[stays]
        shown = among_first(cases.queries.take(rows), self.k)
        return cases.take(rows.take(shown)), same.take(shown), useful.take(shown)


def _with_outsiders(judged: Shortlist, found: Shortlist) -> Shortlist:
    """After the judged cases, the problems that only a longer shortlist has."""
    found = found.best(math.inf)
    is_outsider = ~np.isin(pair_keys(found.queries, found.keys), pair_keys(judged.queries, judged.keys))
    cases = Shortlist.joined([judged, found.take(np.flatnonzero(is_outsider))])
    return cases.take(cases.leaders())


def _worth_showing(decided: Decisions) -> Decisions:
    """A lookup is shown only the cases that share something with it."""
    best = decided.best
    if all(best.word_scores.tolist()) and all(best.overlaps.tolist()):
        return decided
    shares_some = best.overlaps & ((best.word_scores > 0) | (best.similarities >= _LEAST_WITHOUT_WORDS))
    return decided.where(shares_some | ~decided.asked.texts.flags(IS_LOOKUP)[best.queries])


def no_probability() -> FeatselError:
    return FeatselError(
        "This model has no probability, because it was fitted with neither times nor links, or with "
        "`retrieval.probability` off. Fit it with `timeCol` or `links`, or use `minSimilarity`."
    )


def _once(
    blocks: Blocks[Done], key_of: Callable[[Done], int], groups: int, engine: EngineSettings
) -> Blocks[Done]:
    """A cross product recomputes its sides, unless they lie on the driver or in a shuffle."""
    if groups == 1 and engine.budget_bytes:
        return LocalBlocks(blocks.collect("searching"), blocks.cluster)
    return blocks.map(lambda item: (key_of(item), item)).summed_by_key(groups).map(lambda pair: pair[1])


def _key_of(asked: QueryBatch) -> int:
    return int(asked.texts.keys.min())
