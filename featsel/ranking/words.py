"""`words`: weighted counts, widened by title rules, and checked against the pieces of the opening words."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featsel.base.arrays import (
    PLACES,
    on_grid,
    ratio,
    row_sums,
    sorted_distinct,
)
from featsel.base.columns import Columns
from featsel.base.compiled import Kernel
from featsel.base.settings import Settings, WordSettings
from featsel.engine.block import NO_LABEL
from featsel.engine.blocks import Blocks
from featsel.ranking.lexicon import Lexicon, count_lexicons
from featsel.ranking.piece_weights import piece_lengths
from featsel.ranking.pruning import least_impacts
from featsel.ranking.reasons import Reason
from featsel.ranking.second_look import OUTDONE, Asked, Pairs, likenesses
from featsel.ranking.similarity import Similarity
from featsel.ranking.weighting import Weighting, lengths_of
from featsel.ranking.word_reasons import WordReasons
from featsel.search.filters import SegmentFilter
from featsel.search.index import UNIT, index_of
from featsel.search.picked import Picked
from featsel.search.postings import Weighted, best_cases, in_runs
from featsel.search.shortlist import Shortlist
from featsel.text.analysis import Analysis
from featsel.text.counting import BODY
from featsel.text.counts import Counts
from featsel.text.dates import DAY, NO_TIME
from featsel.text.texts import Texts
from featsel.vocabulary.features import Vocabulary
from featsel.vocabulary.rules.titles import TitleRules, Vectors, has_title, mine_title_rules

_LONGEST = 2.0**14


@dataclass(frozen=True)
class Prepared:
    texts: Texts
    vectors: Weighted
    own_scores: np.ndarray  # what each query's words would score against themselves


@dataclass(frozen=True)
class WordSimilarity(Similarity):
    name: ClassVar[str] = "words"
    reads_every_word: ClassVar[bool] = True
    settings: WordSettings
    terms: Lexicon
    pieces: Lexicon
    rules: TitleRules
    mean_length: float
    weighting: Weighting = field(default_factory=Weighting)
    pruning: float | None = None  # None: the search is exact

    @classmethod
    def learn(
        cls, texts: Blocks[Texts], documents: int, vocabulary: Vocabulary, settings: Settings
    ) -> WordSimilarity:
        terms, pieces = count_lexicons(texts, documents)
        weighting = Weighting.current()

        def sums(block: Texts) -> tuple[float, int]:
            _, lengths = weighting.of(block.terms, terms, settings.words)
            return on_grid(np.minimum(lengths, _LONGEST), documents * _LONGEST).sum(), has_title(
                block.terms
            ).sum()

        length, titled = texts.aggregate(sums, "measuring the cases")
        rules = mine_title_rules(texts, titled, terms.keys, terms.rarities(terms.keys), settings)
        return cls(settings.words, terms, pieces, rules, float(length / documents), weighting)

    @staticmethod
    def read(documents: pa.Table | Columns, analysis: Analysis, vocabulary: Vocabulary) -> Texts:
        return analysis(documents)

    def index(self, cases: Texts) -> dict[str, np.ndarray]:
        import scipy.sparse as sp

        (causes, lengths), settings = self._causes(cases.terms), self.settings
        heads, gains = self.rules.implied(causes, settings.implied_terms, settings.rule_share * lengths)
        is_implied = np.zeros(len(self.terms.keys), bool)
        is_implied[heads[gains > 0]] = True
        keys = sorted_distinct(cases.terms.keys, self.terms.keys[is_implied])
        columns = np.zeros(len(is_implied), np.int32)
        columns[is_implied] = np.searchsorted(keys, self.terms.keys[is_implied])
        rows, _ = filled = np.nonzero(gains)
        implied = sp.csr_matrix((gains[filled], (rows, columns[heads[filled]])), (len(cases), len(keys)))
        vectors = cases.terms.over(keys, causes[2]) + implied
        scales = ratio(1.0, self._pivoted(lengths_of(vectors.indptr, vectors.data)))
        vectors.data *= scales.repeat(np.diff(vectors.indptr))
        lengths = piece_lengths(cases.openings, self.pieces)
        covers = {"opening_covers": _opening_covers(cases)} if self.weighting.weighs_openings else {}
        return {**index_of(keys, vectors), "piece_lengths": lengths, **covers}

    def prepare(self, queries: Texts, vocabulary: Vocabulary) -> Prepared:
        terms, settings = queries.terms, self.settings
        weights, lengths = self.weighting.of(terms, self.terms, settings)
        indptr = terms.indptr.astype(np.int64)
        units, own_scores = _in_units.suiting(5 * len(weights))(
            indptr, weights, lengths, float(settings.pivot), self.mean_length
        )
        recency = settings.recency_days * DAY, settings.recency_power
        (keys, _, indices, _), times = terms.arrays, queries.column("time").copy()
        is_timed = max(times.tolist(), default=NO_TIME) != NO_TIME
        vectors = Weighted(keys, indptr, indices, units, times, recency, is_timed)
        if self.pruning:
            vectors = replace(vectors, floors=least_impacts(vectors, self.terms, self.pruning))
        return Prepared(queries, vectors, own_scores)

    def for_second_look(self, prepared: Prepared) -> Asked:
        """It is no part of `Prepared`, since cutting pieces again is quicker than sending them."""
        return Asked.of(prepared.texts, self.pieces, prepared.own_scores, self.settings.piece_share)

    def candidates(self, k: int) -> int:
        return max(k, self.settings.candidates)

    def shortlist(
        self,
        prepared: Prepared,
        filtered: Sequence[SegmentFilter],
        size: int,
        labels: tuple[str, ...],
        only_best: int = 0,
    ) -> Shortlist:
        vectors = prepared.vectors
        found = in_runs(best_cases(vectors, filtered, size), len(filtered))
        queries, rows, word_scores = found.queries, found.rows, found.first_scores
        runs = [(filtered[number].segment, pairs) for number, pairs in found.runs]
        factors, numbers = np.empty(len(rows)), np.empty(len(rows), np.int32)
        factors.fill(1)
        for segment, run in runs:
            numbers[run] = segment.label_numbers(labels).take(rows[run]) if labels else NO_LABEL
            if vectors.is_timed:
                factors[run] = vectors.factors(queries[run], segment.times[rows[run]])
        if self.pruning:
            word_scores = (found.scores * factors).astype(np.int64)
        pairs = Pairs(queries, rows, found.scores, factors)
        similarities = likenesses(self.for_second_look(prepared), pairs, runs, only_best).round(PLACES)
        columns = found.keys, numbers, found.first_scores[:, None], similarities, similarities > 0
        listed = Shortlist(queries, *columns, word_scores)
        if only_best and len(vectors) > 1:  # for one query, dropping rows costs more than it saves
            return listed.take((similarities != OUTDONE).nonzero()[0])
        return listed

    def reasons(
        self,
        prepared: Prepared,
        queries: np.ndarray,
        picked: Picked,
        analysis: Analysis,
        vocabulary: Vocabulary,
    ) -> list[list[Reason]]:
        explainer = WordReasons(prepared.texts, prepared.vectors, self._cause, analysis.rules, vocabulary)
        reasons: list[list[Reason]] = []
        for segment, rows in picked.runs:
            reasons += explainer.explain(queries[len(reasons) : len(reasons) + len(rows)], segment, rows)
        return reasons

    def rarities(self, vocabulary: Vocabulary) -> Callable[[np.ndarray], np.ndarray]:
        return self.terms.rarities

    def for_queries(self, given: Mapping[str, Any]) -> WordSimilarity:
        pruning = given.get("retrieval.pruning")
        return replace(self, pruning=float(pruning)) if pruning else self

    @property
    def lexicon(self) -> Lexicon:
        return self.terms

    def with_spellings(self, words: pa.Array) -> WordSimilarity:
        return replace(self, terms=replace(self.terms, words=words))

    @property
    def title_rules(self) -> TitleRules:
        return self.rules

    def _causes(self, terms: Counts) -> tuple[Vectors, np.ndarray]:
        """Some cases' own weights as title rules read them, and the length of each case."""
        weights, lengths = self.weighting.of(terms, self.terms, self.settings)
        # Boilerplate implies nothing.
        places = np.where(terms.are_own, self.terms.places(terms.keys)[terms.indices], -1)
        return (terms.arrays[1], places, weights), lengths

    def _cause(self, case: Counts, key: int) -> str:
        """The word of one case that does most to imply a term, or none."""
        cause = self.rules.chief_cause(self._causes(case)[0], int(self.terms.places(np.array([key]))[0]))
        return "" if cause is None else self.terms.words[cause].as_py()

    def _pivoted(self, lengths: np.ndarray) -> np.ndarray:
        """Plain cosine favours short cases."""
        return (1 - self.settings.pivot) * lengths + self.settings.pivot * self.mean_length


def _opening_covers(cases: Texts) -> np.ndarray:
    """How far each opening stands for its text: wholly with a title, and else by its share of the words."""
    if (is_titled := has_title(cases.terms)).all():
        return np.ones(len(cases), np.float32)
    words = pc.count_substring(cases.table["opening"], " ").to_numpy() + 1
    shares = ratio(words, row_sums(cases.terms.indptr, cases.terms.values[:, BODY].astype(np.int64)))
    return np.where(is_titled, 1, np.minimum(shares, 1)).astype(np.float32)


@Kernel
def _in_units(
    indptr: np.ndarray, weights: np.ndarray, lengths: np.ndarray, pivot: float, mean_length: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each query as a unit vector in UNITs, and what it would score against itself."""
    units, own_scores = np.empty(len(weights), np.int16), np.zeros(len(lengths))
    for query in range(len(lengths)):
        for entry in range(indptr[query], indptr[query + 1]):
            units[entry] = np.rint(weights[entry] / lengths[query] * UNIT)
        if lengths[query]:
            own_scores[query] = lengths[query] / ((1 - pivot) * lengths[query] + pivot * mean_length)
    return units, own_scores
