"""A label from two witnesses, the linear model and the nearest cases, with the chance that it is right."""

from dataclasses import dataclass

import numpy as np

from featsel.base.arrays import places_in_runs, ratio
from featsel.deciding.labelling.cues import Cues
from featsel.deciding.labelling.linear import LinearModel
from featsel.engine.block import NO_LABEL
from featsel.search.shortlist import Shortlist
from featsel.text.label_words import have_phrases
from featsel.text.texts import Texts

_NEIGHBOURS, _SHARPNESS = 10, 4
# The score of a class that the linear model does not know: its margin, on the side of "not this one".
_NOT_THIS = -1.0
_MOST_CELLS = 2_000_000


@dataclass(frozen=True)
class Evidence:
    """Each is queries × labels."""

    scores: np.ndarray  # of the linear model
    votes: np.ndarray  # shares of the neighbours' weight
    nearness: np.ndarray  # the similarity of the label's nearest case
    commonness: np.ndarray  # the log of the label's share of the cases, for when the text says little

    @staticmethod
    def of(scores: np.ndarray, neighbours: Shortlist, commonness: np.ndarray) -> "Evidence":
        """`neighbours` are query by query, best first."""
        labelled = neighbours.take(np.flatnonzero(neighbours.labels != NO_LABEL))
        near = labelled.take(np.flatnonzero(places_in_runs(labelled.queries) < _NEIGHBOURS))
        votes, nearness = np.zeros(scores.shape), np.zeros(scores.shape)
        np.add.at(votes, (near.queries, near.labels), near.similarities**_SHARPNESS)
        np.maximum.at(nearness, (labelled.queries, labelled.labels), labelled.similarities)
        shares = ratio(votes, votes.sum(axis=1, keepdims=True))
        return Evidence(scores, shares, nearness, np.broadcast_to(commonness, scores.shape))

    def stacked(self) -> np.ndarray:
        return np.stack([self.scores, self.votes, self.nearness, self.commonness], axis=2)


@dataclass(frozen=True)
class Calibrator:
    """`weights` make a softmax of the evidence. `calibration` is a logistic regression on `features`."""

    weights: tuple[float, ...]
    calibration: tuple[float, ...] = (0.0, 1.0, 0.0, 0.0, 0.0)

    def features(self, evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
        """The likeliest label; and 1, its log odds, its linear score, its votes and its nearness."""
        stacked, rows = evidence.stacked(), np.arange(len(evidence.votes))
        logits = (stacked * self.weights).sum(axis=2)
        best = logits.argmax(axis=1)
        others = np.exp(logits - logits[rows, best][:, None]).sum(axis=1) - 1
        own = stacked[rows, best, :3] * [self.weights[0] != 0, 1, 1]
        return best, np.c_[np.ones(len(rows)), -np.log(others + 1e-4), own]

    def probabilities(self, evidence: Evidence) -> np.ndarray:
        """Queries × labels. The likeliest has its calibrated chance, and the others share what is left."""
        best, features = self.features(evidence)
        rows, chances = np.arange(len(best)), 1 / (1 + np.exp(-(features * self.calibration).sum(axis=1)))
        logits = (evidence.stacked() * self.weights).sum(axis=2)
        others = np.exp(logits - logits[rows, best][:, None])
        others[rows, best] = 0
        shares = ratio(others, others.sum(axis=1, keepdims=True)) * (1 - chances[:, None])
        shares = np.minimum(shares, 0.999 * chances[:, None])
        shares[rows, best] = chances
        return shares


@dataclass(frozen=True)
class Labeller:
    """The defaults are those of a model that had too few labels to learn any of this from."""

    linear: LinearModel | None = None
    both: Calibrator = Calibrator((2.5, 1.5, 1.0, 0.0))
    neighbours: Calibrator = Calibrator(
        (0.0, 3.0, 2.0, 0.0)
    )  # for a label that the linear model does not know
    ceiling: float = 0.8
    familiar: float = 0.1  # below this best similarity, confidence falls in proportion
    wordless: float = 0.0  # what is left of the confidence in a text of stop words alone
    commonness: tuple[float, ...] = ()  # of each class of the linear model

    def scores(self, texts: Texts) -> np.ndarray:
        return self.linear.scores(Cues.of(texts)) if self.linear else np.zeros((len(texts), 0))

    def suggest(
        self, texts: Texts, scores: np.ndarray, neighbours: Shortlist, labels: tuple[str, ...], top: int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each text's `top` labels, as positions in those that the cases have now, and their probabilities.

        A text of which nothing can be said has NO_LABEL.
        """
        shape = len(texts), min(top, len(labels))
        predicted, confidence = np.full(shape, NO_LABEL), np.zeros(shape)
        known = {name: at for at, name in enumerate(self.linear.classes if self.linear else ())}
        columns = np.array([known.get(name, -1) for name in labels], int)
        scores, step = np.c_[scores, np.full(len(texts), _NOT_THIS)], _MOST_CELLS // max(len(labels), 1)
        commonness = np.r_[self.commonness or np.zeros(len(known)), min(self.commonness, default=0)][columns]
        has_terms = np.diff(texts.terms.indptr) > 0
        for start in range(0, len(texts) if labels else 0, step):
            part = slice(start, start + step)
            near = neighbours.take(np.arange(*np.searchsorted(neighbours.queries, [start, start + step])))
            near.queries[:] -= start
            evidence = Evidence.of(scores[part][:, columns], near, commonness)
            both, alone = self.both.probabilities(evidence), self.neighbours.probabilities(evidence)
            is_new = (columns[alone.argmax(axis=1)] < 0) & evidence.votes.any(axis=1)
            chances = np.where(is_new[:, None], alone, both)
            predicted[part] = np.argsort(-chances, axis=1, kind="stable")[:, :top]
            chances = np.take_along_axis(chances, predicted[part], 1)
            nearness = np.minimum(ratio(evidence.nearness.max(axis=1), self.familiar), 1)
            confidence[part] = (
                self.ceiling * chances * np.where(has_terms[part], nearness, self.wordless)[:, None]
            )
        has_words = has_terms | (False if texts.cues is None else have_phrases(texts.cues))
        has_case = np.bincount(neighbours.queries, minlength=len(texts)) > 0
        return np.where((has_words & has_case)[:, None], predicted, NO_LABEL), np.round(confidence, 6)
