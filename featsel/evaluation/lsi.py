"""Latent semantic indexing, as a baseline: cosine in the top singular directions of TF-IDF."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy.sparse as sp
from threadpoolctl import threadpool_limits

from featsel.arrays import on_grid, unit_rows
from featsel.engine.block import Block
from featsel.engine.measures import inverse_document_frequency
from featsel.selection.training import Training
from featsel.similarity.spaces import Vectors, unit_scales, unit_vectors

_PASSES = 7
_SPARE_DIRECTIONS = 10


@dataclass(frozen=True)
class LatentSpace:
    term_weights: np.ndarray
    directions: np.ndarray  # terms × dimensions, strongest first

    @property
    def weights(self) -> np.ndarray:
        return np.zeros(0)

    def prefix(self, dimensions: int) -> "LatentSpace":
        return LatentSpace(self.term_weights, np.ascontiguousarray(self.directions[:, :dimensions]))

    def vectors(self, block: Block) -> Vectors:
        dense = unit_rows(unit_vectors(block, self.term_weights) @ self.directions)
        return Vectors(sp.csr_matrix((len(block), 0)), np.zeros(len(block)), dense, dense.shape[1])


def fit_lsi(training: Training) -> LatentSpace:
    """Seeded subspace iteration, with one pass over the documents for each product."""
    corpus, dimensions = training.corpus, training.settings.selection.features
    documents = corpus.documents
    weights = inverse_document_frequency(training.frequencies, documents)

    def gram_product(block: Block, basis: np.ndarray) -> np.ndarray:
        present = block.matrix()
        projected = unit_scales(present, weights)[:, None] * (unit_vectors(block, weights) @ basis)
        return present.T @ on_grid(projected, documents)

    shape = len(weights), min(dimensions + _SPARE_DIRECTIONS, len(weights))
    product = np.random.default_rng(training.settings.engine.seed).standard_normal(shape)
    with threadpool_limits(1):
        for _ in range(_PASSES):
            basis = np.ascontiguousarray(np.linalg.qr(product)[0])
            product = weights[:, None] * corpus.blocks.aggregate(partial(gram_product, basis=basis), "LSI")
        rotation = np.linalg.eigh(basis.T @ product)[1][:, ::-1]
        return LatentSpace(weights, basis @ rotation).prefix(dimensions)
