"""What every similarity does. Nothing outside this package asks which one a model has."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from featsel.base.columns import Columns
from featsel.base.settings import Settings
from featsel.engine.blocks import Blocks
from featsel.ranking.lexicon import Lexicon
from featsel.ranking.reasons import Reason
from featsel.search.filters import SegmentFilter
from featsel.search.picked import Picked
from featsel.search.shortlist import Shortlist
from featsel.text.analysis import Analysis
from featsel.text.texts import Texts
from featsel.vocabulary.features import Vocabulary
from featsel.vocabulary.rules.titles import TitleRules


class Similarity(ABC):
    """A frozen dataclass of arrays and numbers, which the store writes as it is."""

    name: ClassVar[str]
    # Whether it reads every word and no vocabulary. Only such a one learns labels and links.
    reads_every_word: ClassVar[bool] = False
    reads_phrases: ClassVar[bool] = False
    own_method: ClassVar[str | None] = None  # the only method that gives it its weights

    @classmethod
    @abstractmethod
    def learn(
        cls, texts: Blocks[Texts], documents: int, vocabulary: Vocabulary, settings: Settings
    ) -> "Similarity": ...

    @staticmethod
    @abstractmethod
    def read(documents: pa.Table | Columns, analysis: Analysis, vocabulary: Vocabulary) -> Texts: ...

    @abstractmethod
    def index(self, cases: Texts) -> dict[str, np.ndarray]: ...

    @abstractmethod
    def prepare(self, queries: Texts, vocabulary: Vocabulary) -> Any:
        """All about some queries that is the same for every segment."""

    @abstractmethod
    def candidates(self, k: int) -> int:
        """How long a shortlist must be for the best k."""

    @abstractmethod
    def shortlist(
        self,
        prepared: Any,
        filtered: Sequence[SegmentFilter],
        size: int,
        labels: tuple[str, ...],
        only_best: int = 0,
    ) -> Shortlist:
        """Each query's `size` candidates. With `only_best`, any but so many best may be left out."""

    @abstractmethod
    def reasons(
        self, prepared: Any, queries: np.ndarray, picked: Picked, analysis: Analysis, vocabulary: Vocabulary
    ) -> list[list[Reason]]:
        """For each pair of a query and a picked case."""

    @abstractmethod
    def rarities(self, vocabulary: Vocabulary) -> Callable[[np.ndarray], np.ndarray]:
        """A function from the keys of terms to their weights."""

    def shares(self, vocabulary: Vocabulary) -> dict[str, float | None]:
        """The weights of concepts and of the class profile, as `inspect` shows them."""
        return dict.fromkeys(("share", "class_share"), None if vocabulary.weights is None else 0.0)

    def for_queries(self, given: Mapping[str, Any]) -> "Similarity":
        """With those of its weights that a query's settings may change."""
        return self

    @property
    def lexicon(self) -> Lexicon | None:
        """Every term of the cases, if it reads every word."""
        return None

    @property
    def spellings(self) -> tuple[np.ndarray, pa.Array]:
        """The keys of the terms for which it stores a word, and those words."""
        if self.lexicon is None:
            return np.zeros(0, np.int64), pa.array([], pa.string())
        return self.lexicon.keys, self.lexicon.words

    def with_spellings(self, words: pa.Array) -> "Similarity":
        return self

    @property
    def title_rules(self) -> TitleRules | None:
        """Their terms are places in `spellings`."""
        return None
