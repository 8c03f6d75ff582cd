"""What the similarities share that read only which of the vocabulary's terms a text has."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from featsel.base.arrays import positions_in
from featsel.base.columns import Columns, table_of
from featsel.base.errors import FeatselError
from featsel.documents.labels import label_numbers
from featsel.engine.block import Block
from featsel.ranking.feature_reasons import Explainer
from featsel.ranking.reasons import Reason
from featsel.ranking.similarity import Similarity
from featsel.search.filters import SegmentFilter
from featsel.search.picked import Picked
from featsel.search.scan import nearest
from featsel.search.shortlist import Shortlist
from featsel.search.vectors import Space, Vectors
from featsel.text.analysis import Analysis
from featsel.text.counting import counts_of
from featsel.text.counts import Counts
from featsel.text.texts import Texts
from featsel.vocabulary.corpus import Encoder
from featsel.vocabulary.features import Vocabulary


@dataclass(frozen=True)
class Encoded:
    vocabulary: Vocabulary
    block: Block
    vectors: Vectors


class ScannedSimilarity(Similarity):
    @abstractmethod
    def space(self, vocabulary: Vocabulary) -> Space: ...

    @abstractmethod
    def explainer(self, vocabulary: Vocabulary) -> Explainer: ...

    @property
    def variant(self) -> tuple[object, ...]:
        """Tells apart the vectors that one segment may be asked for."""
        return (type(self).__name__,)

    @staticmethod
    def read(documents: pa.Table | Columns, analysis: Analysis, vocabulary: Vocabulary) -> Texts:
        table = table_of(documents)
        block = Encoder(analysis.rules, vocabulary.terms, vocabulary.phrases).encode(table["content"])
        terms = present_terms(vocabulary, block.indptr, block.indices)
        return Texts(analysis.described(table, terms), terms)

    def index(self, cases: Texts) -> dict[str, np.ndarray]:
        return {}

    def prepare(self, queries: Texts, vocabulary: Vocabulary) -> Encoded:
        block = vocabulary.block(queries.terms)
        return Encoded(vocabulary, block, self.space(vocabulary).vectors(block))

    def candidates(self, k: int) -> int:
        return k

    def shortlist(
        self,
        prepared: Encoded,
        filtered: Sequence[SegmentFilter],
        size: int,
        labels: tuple[str, ...],
        only_best: int = 0,
    ) -> Shortlist:
        space, parts = self.space(prepared.vocabulary), []
        for segment_filter in filtered:
            segment = segment_filter.segment
            if self.variant not in segment.memo:
                segment.memo[self.variant] = space.vectors(prepared.vocabulary.block(segment.content.terms))
            allows = None if segment_filter.is_open else segment_filter.allows
            found = nearest(prepared.vectors, segment.memo[self.variant], space.weights, size, allows)
            numbers = label_numbers(segment.table["label"].take(found.cases), labels)
            scores = found.similarities
            parts.append(
                Shortlist(
                    found.queries,
                    segment.keys[found.cases],
                    numbers,
                    scores[:, None],
                    scores,
                    found.overlaps,
                    scores,
                )
            )
        return Shortlist.joined(parts).cut(size)

    def reasons(
        self,
        prepared: Encoded,
        queries: np.ndarray,
        picked: Picked,
        analysis: Analysis,
        vocabulary: Vocabulary,
    ) -> list[list[Reason]]:
        asked = prepared.block.term_lists().take(queries).to_pylist()
        cases = vocabulary.block(picked.terms).term_lists().to_pylist()
        return list(map(self.explainer(vocabulary).explain, asked, cases))

    def rarities(self, vocabulary: Vocabulary) -> Callable[[np.ndarray], np.ndarray]:
        if vocabulary.weights is None:
            raise FeatselError(
                "This model keeps only the few terms of its features, which cannot tell copies apart. "
                "Fit it again with `similarity='words'`."
            )
        order = np.argsort(vocabulary.keys)
        known, weights = vocabulary.keys[order], vocabulary.word_weights[order]
        return lambda keys: np.maximum(weights[positions_in(known, keys)], 1e-6)


def present_terms(vocabulary: Vocabulary, indptr: np.ndarray, indices: np.ndarray) -> Counts:
    """From each text's term numbers."""
    return counts_of(vocabulary.keys, (np.zeros_like(indptr), indices[:0]), (indptr, indices))
