"""`words` blended with the cosine of sentence embeddings. Each of the two names candidates of its own."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from featsel.base.arrays import PLACES, ratio
from featsel.base.columns import Columns
from featsel.base.settings import Settings
from featsel.engine.blocks import Blocks
from featsel.ranking.lexicon import Lexicon
from featsel.ranking.reasons import MEANING, SHARED, Reason
from featsel.ranking.second_look import Asked, Pairs, likenesses
from featsel.ranking.similarity import Similarity
from featsel.ranking.words import Prepared, WordSimilarity
from featsel.search.filters import SegmentFilter
from featsel.search.index import UNIT
from featsel.search.picked import Picked
from featsel.search.postings import all_scores, best_rows, terms_in
from featsel.search.shortlist import Shortlist
from featsel.text.analysis import Analysis
from featsel.text.texts import Texts, embedding_bytes
from featsel.vocabulary.features import Vocabulary
from featsel.vocabulary.rules.titles import TitleRules

_TILE = 256
# A reason names meaning when the cosine is this high and few words are shared.
_CLOSE, _FEW_WORDS = 0.4, 3


@dataclass(frozen=True)
class MeaningSimilarity(Similarity):
    name: ClassVar[str] = "meaning"
    reads_every_word: ClassVar[bool] = True

    words: WordSimilarity
    share: float

    @classmethod
    def learn(
        cls, texts: Blocks[Texts], documents: int, vocabulary: Vocabulary, settings: Settings
    ) -> "MeaningSimilarity":
        return cls(WordSimilarity.learn(texts, documents, vocabulary, settings), settings.embed.share)

    @staticmethod
    def read(documents: pa.Table | Columns, analysis: Analysis, vocabulary: Vocabulary) -> Texts:
        return WordSimilarity.read(documents, analysis, vocabulary)

    def index(self, cases: Texts) -> dict[str, np.ndarray]:
        return self.words.index(cases)

    def prepare(self, queries: Texts, vocabulary: Vocabulary) -> Prepared:
        return self.words.prepare(queries, vocabulary)

    def candidates(self, k: int) -> int:
        return self.words.candidates(k)

    def rarities(self, vocabulary: Vocabulary) -> Callable[[np.ndarray], np.ndarray]:
        return self.words.rarities(vocabulary)

    @property
    def lexicon(self) -> Lexicon:
        return self.words.lexicon

    def with_spellings(self, words: pa.Array) -> "MeaningSimilarity":
        return replace(self, words=self.words.with_spellings(words))

    @property
    def title_rules(self) -> TitleRules:
        return self.words.title_rules

    def shortlist(
        self,
        prepared: Prepared,
        filtered: Sequence[SegmentFilter],
        size: int,
        labels: tuple[str, ...],
        only_best: int = 0,
    ) -> Shortlist:
        if not self.share:
            return self.words.shortlist(prepared, filtered, size, labels, only_best)
        looking = self.words.for_second_look(prepared)
        parts = [self._in_one(prepared, looking, own, size, labels) for own in filtered]
        return Shortlist.joined(parts).cut(size)

    def reasons(
        self,
        prepared: Prepared,
        queries: np.ndarray,
        picked: Picked,
        analysis: Analysis,
        vocabulary: Vocabulary,
    ) -> list[list[Reason]]:
        sides = embedding_bytes(prepared.texts.table)[queries], picked.embedding_bytes
        left, right = (side.astype(float) for side in sides)
        cosines = ratio((left * right).sum(axis=1), _lengths(left) * _lengths(right)) * bool(self.share)
        reasons = self.words.reasons(prepared, queries, picked, analysis, vocabulary)
        for own, cosine in zip(reasons, cosines.tolist(), strict=True):
            has_few_words = not own or own[0].kind != SHARED or len(own[0].query_words) <= _FEW_WORDS
            if has_few_words and cosine >= (_CLOSE if own else 1e-12):
                own.append(Reason(MEANING, cosine=cosine))
        return reasons

    def for_queries(self, given: Mapping[str, Any]) -> "MeaningSimilarity":
        return replace(self, share=given.get("embed.share", self.share))

    def _in_one(
        self,
        prepared: Prepared,
        looking: Asked,
        segment_filter: SegmentFilter,
        size: int,
        labels: tuple[str, ...],
    ) -> Shortlist:
        segment, vectors, terms = (
            segment_filter.segment,
            prepared.vectors,
            terms_in(segment_filter.segment, prepared.vectors.keys),
        )
        # Sums of products of bytes are exact in single precision, so no blocking changes them.
        asked, cases = (
            embedding_bytes(table).astype(np.float32) for table in (prepared.texts.table, segment.table)
        )
        lengths, found = _lengths(cases), []
        for start in range(0, len(asked), _TILE):
            tile = asked[start : start + _TILE]
            for query, products, length in zip(
                range(start, len(asked)), tile @ cases.T, _lengths(tile), strict=False
            ):
                only, scores = np.array([query]), all_scores(segment, vectors, terms, query)
                cosines = np.clip(ratio(products, length * lengths), 0, 1)
                factors, allowed = vectors.factors(only, segment.times), segment_filter.allows(only)[0]
                first_scores = [(own * factors).astype(np.int64) for own in (scores, cosines * UNIT**2)]
                rows = np.union1d(*(best_rows(np.where(allowed, own, -1), size) for own in first_scores))
                found.append(
                    (
                        only.repeat(len(rows)),
                        rows,
                        scores[rows],
                        cosines[rows],
                        np.c_[first_scores[0][rows], first_scores[1][rows]],
                    )
                )
        queries, rows, scores, cosines, both = map(np.concatenate, zip(*found, strict=True))
        pairs = Pairs(queries, rows, scores, np.ones(len(rows)))
        closer = likenesses(looking, pairs, [(segment, slice(0, len(rows)))])
        blend = (1 - self.share) * closer + self.share * cosines
        similarities = np.round(blend * vectors.factors(queries, segment.times[rows]), PLACES)
        return Shortlist(
            queries,
            segment.keys[rows],
            segment.label_numbers(labels)[rows],
            both,
            similarities,
            similarities > 0,
            both[:, 0].copy(),
        )


def _lengths(rows: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", rows, rows).astype(float))
