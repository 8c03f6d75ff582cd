"""Each query's labels: from the heads, from the labeller, or by the vote of its nearest cases."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from featsel.deciding.labelling.cues import Cues
from featsel.deciding.labelling.suggestions import Ranked
from featsel.deciding.labelling.vote import vote
from featsel.engine.block import NO_LABEL
from featsel.model.erasing import ERASED
from featsel.model.model import Model
from featsel.search.shortlist import Shortlist
from featsel.text.texts import Texts


class LabelScores(NamedTuple):
    """All that some queries' labels rest on, but for their neighbours."""

    linear: np.ndarray  # the scores of the labeller's linear model
    heads: tuple[Ranked, ...] = ()

    @staticmethod
    def of(model: Model, texts: Texts, top: int) -> "LabelScores":
        if texts.cues is None:
            return LabelScores(np.zeros((len(texts), 0)))
        linear = model.labeller.scores(texts) if model.labeller else np.zeros((len(texts), 0))
        if not model.heads:
            return LabelScores(linear)
        cues, ranked = Cues.for_heads(texts), []
        spans = pairwise(texts.terms.indptr.tolist())
        without_terms = [text for text, (start, stop) in enumerate(spans) if start == stop]
        for head in model.heads:
            probabilities = head.probabilities(cues)
            if without_terms:
                probabilities[without_terms] = 0
            if ERASED in head.values:
                probabilities *= np.array(head.values) != ERASED
            ranked.append(Ranked.of(head.column, head.is_set, head.values, probabilities, top))
        return LabelScores(linear, tuple(ranked))


def needs_neighbours(model: Model, labels: tuple[str, ...], column: str) -> bool:
    """Whether the nearest cases have a say. A head needs them only for labels newer than the fit."""
    if not model.heads or model.heads[0].column != column:
        return bool(labels)
    return any(map(model.heads[0].lacks, labels))


def labels_for(
    model: Model,
    texts: Texts,
    scores: LabelScores,
    near: Shortlist,
    labels: tuple[str, ...],
    column: str,
    top: int,
) -> tuple[Ranked, ...]:
    """A ranking for each label column. `labels` are those of the first, which has the name `column`."""
    if model.labeller:
        places, probabilities = model.labeller.suggest(texts, scores.linear, near, labels, top)
    else:
        places, probabilities = (values[:, None] for values in vote(near, len(texts)))
    values = np.array([*labels, None], object)[places]
    by_cases = Ranked(column, False, values, np.where(places == NO_LABEL, 0, probabilities))
    if not model.heads or model.heads[0].column != column:
        return by_cases, *scores.heads

    # Only the nearest cases know of a label that has come since the fit.
    head, first = model.heads[0], scores.heads[0]
    is_new = np.array([bool(value) and head.lacks(value) for value in values[:, 0]], bool)
    if is_new.any():
        first = first._replace(values=first.values.copy(), probabilities=first.probabilities.copy())
        chances = by_cases.probabilities[is_new, :1]
        others = np.minimum(first.probabilities[is_new, :-1] * (1 - chances), chances)
        first.values[is_new] = np.column_stack([values[is_new, 0], first.values[is_new, :-1]])
        first.probabilities[is_new] = np.column_stack([chances, others]).round(6)
    return first, *scores.heads[1:]
