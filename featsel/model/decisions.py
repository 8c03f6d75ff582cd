"""Some queries on their way through a search: as they are asked, and with what has been decided."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from featsel.deciding.labelling.suggestions import Ranked
from featsel.model.labelling import LabelScores
from featsel.search.originals import Originals
from featsel.search.shortlist import Shortlist
from featsel.text.texts import Texts


@dataclass(frozen=True)
class QueryBatch:
    """Some queries, ready for any segment."""

    texts: Texts
    prepared: Any
    scores: LabelScores


@dataclass(frozen=True)
class Decisions:
    """What has been decided for some queries."""

    asked: QueryBatch
    best: Shortlist
    labelled: tuple[Ranked, ...]  # for each label column
    served: np.ndarray  # the queries for which any case passed the filters
    originals: Originals
    # For each of the best, if the model has a decider. They are NaN for a case that its query named.
    probabilities: np.ndarray | None = None
    useful: np.ndarray | None = None

    def where(self, stays: np.ndarray) -> "Decisions":
        """With only some of the best."""
        rows = stays.nonzero()[0]
        if len(rows) == len(stays):
            return self
        same, useful = (None if own is None else own[rows] for own in (self.probabilities, self.useful))
        return replace(self, best=self.best.take(rows), probabilities=same, useful=useful)

    def first_label(self, column: str) -> tuple[list[str | None], list[float | None]]:
        """Each query's likeliest value in a column, and the probability of each, where it has one."""
        if not self.labelled or self.labelled[0].column != column:
            return [None] * len(self.asked.texts), [None] * len(self.asked.texts)
        values, probabilities = (
            self.labelled[0].values[:, 0].tolist(),
            self.labelled[0].probabilities[:, 0].tolist(),
        )
        for query, value in enumerate(values):
            if not value or (self.asked.scores.heads and not probabilities[query] > 0):
                values[query] = probabilities[query] = None
        return values, probabilities
