"""Documents as vectors, in the similarity that a vocabulary defines."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import scipy.sparse as sp
from scipy.special import softmax

from featsel.arrays import mix, ratio, unit_rows
from featsel.engine.block import Block
from featsel.vocabulary import Blend, ClassWeights, Clauses, Vocabulary


@dataclass(frozen=True)
class Vectors:
    """Row i is scales[i] × weights × present[i], followed by dense[i]."""

    present: sp.csr_matrix
    scales: np.ndarray
    dense: np.ndarray
    evidence: int = 0  # how many leading dense columns are features that documents can share

    def __len__(self) -> int:
        return len(self.scales)

    def take(self, rows: np.ndarray) -> "Vectors":
        return Vectors(self.present[rows], self.scales[rows], self.dense[rows], self.evidence)

    def signatures(self) -> np.ndarray:
        """A 64-bit hash of each row, by which identical vectors are scored once."""
        running = np.r_[np.uint64(0), np.cumsum(mix(np.arange(self.present.shape[1]))[self.present.indices])]
        salts = mix(np.arange(self.dense.shape[1]), seed=1)
        dense = mix(self.dense.view(np.uint64) ^ salts).sum(axis=1, dtype=np.uint64)
        return np.diff(running[self.present.indptr]) + dense


class Space(Protocol):
    @property
    def weights(self) -> np.ndarray | None:
        """Column weights of a cosine space; None for the WKM similarity."""

    def vectors(self, block: Block) -> Vectors: ...


@dataclass(frozen=True)
class PresenceSpace:
    clauses: Clauses
    gated: bool = False
    weights = None

    def vectors(self, block: Block) -> Vectors:
        present = self.clauses.counts(block, self.gated).sign()
        return Vectors(present, np.ones(len(block)), np.zeros((len(block), 0)))


@dataclass(frozen=True)
class BlendSpace:
    clauses: Clauses
    blend: Blend
    word_weights: np.ndarray

    @property
    def weights(self) -> np.ndarray:
        return self.word_weights[self._word_terms]

    @property
    def _word_terms(self) -> np.ndarray:
        return np.flatnonzero(self.word_weights * self._word_share)

    @property
    def _word_share(self) -> float:
        return (1 - self.blend.share) * (1 - self.blend.class_share)

    def vectors(self, block: Block) -> Vectors:
        blend, parts = self.blend, [np.zeros((len(block), 0))]
        if blend.share:
            concepts = np.c_[self.clauses.counts(block).toarray(), np.full(len(block), blend.constant)]
            parts.append(np.sqrt(blend.share) * unit_rows(concepts))
        if blend.class_weights is not None:
            profiles = class_profiles(block, blend.term_weights, blend.class_weights)
            parts.append(np.sqrt((1 - blend.share) * blend.class_share) * profiles)
        present = block.columns(self._word_terms).matrix()
        scales = np.sqrt(self._word_share) * unit_scales(present, self.weights)
        evidence = self.clauses.features if blend.share else 0
        return Vectors(present, scales, np.hstack(parts), evidence)


def space_of(vocabulary: Vocabulary, gated: bool = False) -> Space:
    if vocabulary.blend is None:
        return PresenceSpace(vocabulary.clauses, gated)
    return BlendSpace(vocabulary.clauses, vocabulary.blend, vocabulary.word_weights)


def unit_scales(present: sp.csr_matrix, weights: np.ndarray) -> np.ndarray:
    """What each weighted row must be multiplied by to have length 1; 0 for an empty row."""
    return ratio(1.0, np.sqrt(present @ (weights * weights)))


def unit_vectors(block: Block, weights: np.ndarray) -> sp.csr_matrix:
    matrix = block.matrix()
    matrix.data = weights[matrix.indices] * np.repeat(unit_scales(matrix, weights), np.diff(matrix.indptr))
    return matrix


def class_profiles(block: Block, weights: np.ndarray, model: ClassWeights) -> np.ndarray:
    """Unit vectors that point at the classes which a document's words suggest. Labels are not read."""
    known = block.columns(model.terms).matrix()
    known.data = weights[model.terms][known.indices]
    scores = unit_scales(block.matrix(), weights)[:, None] * (known @ model.weights)
    # With no known word a document suggests nothing, rather than every class a little.
    return unit_rows(softmax(model.sharpness * scores, axis=1)) * (np.diff(known.indptr) > 0)[:, None]
