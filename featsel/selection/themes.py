"""`themes`: clusters of documents in a latent space, each named by the words that tell it from the rest."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp
from threadpoolctl import threadpool_limits

from featsel.arrays import best_first, hash_fractions, on_grid, unit_rows
from featsel.engine.block import Block, class_counts
from featsel.engine.latent import latent_directions, unit_vectors
from featsel.engine.measures import inverse_document_frequency, rule_ig
from featsel.selection.training import Training
from featsel.vocabulary import Feature, Rule, Vocabulary

_MOST_TERMS, _MOST_SHARE = 10_000, 0.3
_DIMENSIONS, _LATENT_PASSES = 100, 4
_SEEDING_DOCUMENTS, _RESTARTS, _STEPS, _PASSES = 5_000, 3, 12, 5
_LEAST_DOCUMENTS = 5


def themes(training: Training) -> Vocabulary:
    documents, seed, frequencies = (
        training.corpus.documents,
        training.settings.engine.seed,
        training.frequencies,
    )
    keep = np.zeros(len(frequencies), bool)
    is_telling = frequencies <= max(_MOST_SHARE * documents, 10 * _LEAST_DOCUMENTS)
    keep[best_first(is_telling * 1.0, frequencies)[: min(is_telling.sum(), _MOST_TERMS) or None]] = True
    training = training.with_terms(keep)
    corpus, weights = training.corpus, inverse_document_frequency(training.frequencies, documents)
    count = min(training.settings.selection.features, max(documents // _LEAST_DOCUMENTS, 2))
    dimensions = min(_DIMENSIONS, 2 * count + 20, documents)
    directions = latent_directions(corpus, weights, dimensions, seed, _LATENT_PASSES)

    def placed(block: Block) -> np.ndarray:
        return unit_rows(unit_vectors(block, weights) @ directions)

    def sampled(block: Block) -> list[tuple[np.ndarray, np.ndarray]]:
        block = block.rows(hash_fractions(block.keys, seed) < _SEEDING_DOCUMENTS / documents)
        return [(block.keys, placed(block))]

    keys, points = map(np.concatenate, zip(*corpus.blocks.aggregate(sampled, "seeding themes"), strict=True))
    points = points[np.lexsort((points.sum(axis=1), keys))]
    with threadpool_limits(1):
        tries = [_clustered(points, count, np.random.default_rng([seed, n])) for n in range(_RESTARTS)]
        centres = max(tries, key=lambda found: (points @ found.T).max(axis=1).sum())
    for _ in range(_PASSES if documents > _SEEDING_DOCUMENTS else 0):
        sums = corpus.blocks.aggregate(lambda b, c=centres: _sums(placed(b), c, documents), "finding themes")  # type: ignore[misc]
        centres = unit_rows(sums)

    def by_theme(block: Block) -> tuple[np.ndarray, sp.csr_matrix]:
        return class_counts(replace(block, labels=_nearest(placed(block), centres)), count)

    sizes, counts = corpus.blocks.aggregate(by_theme, "naming themes")
    return corpus.vocabulary("themes", _named(training, sizes, counts.T.tocsr().sorted_indices()))


def strengths(vocabulary: Vocabulary, block: Block) -> sp.csr_matrix:
    """Documents × themes: the sum of the weights of the theme's words that the document has."""
    rows, terms, weights = [], [], []
    for number, theme in enumerate(vocabulary.features):
        gains = [rule.score for rule in theme.rules]
        own = np.sqrt([max(gains, default=0) or 1.0, *gains])
        rows += [number] * len(own)
        terms += [clause[0] for clause in theme.clauses]
        weights += list(own / np.linalg.norm(own))
    found = block.matrix() @ sp.csr_matrix((weights, (terms, rows)), (block.width, len(vocabulary.features)))
    return found.sorted_indices()


def _nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return np.round(points @ centres.T, 9).argmax(axis=1)


def _sums(points: np.ndarray, centres: np.ndarray, documents: int) -> np.ndarray:
    places = _nearest(points, centres), np.arange(len(points))
    return sp.csr_matrix((np.ones(len(points)), places), (len(centres), len(points))) @ on_grid(
        points, documents
    )


def _clustered(points: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Spherical k-means, from greedy k-means++ seeds."""
    gaps, seeds = points.any(axis=1) * 1.0, []
    for _ in range(count):
        chances = np.maximum(gaps, 0) + 1e-12
        tried = random.choice(len(points), 6, p=chances / chances.sum())
        left = np.minimum(gaps, 1 - points[tried] @ points.T)
        best = left.sum(axis=1).argmin()
        gaps = left[best]
        seeds.append(tried[best])
    centres = points[seeds]
    for _ in range(_STEPS):
        centres = unit_rows(_sums(points, centres, len(points)))
    return centres


def _named(training: Training, sizes: np.ndarray, counts: sp.csr_matrix) -> list[Feature]:
    """The largest theme first. Its score is its share of the documents, and a word's its information gain."""
    documents, features, heads = training.corpus.documents, [], set[int]()
    for theme in best_first(sizes * 1.0):
        terms, together, size = counts[theme].indices, counts[theme].data, sizes[theme]
        anywhere = training.frequencies[terms]
        gains = rule_ig(together / documents, anywhere / documents, np.full(len(terms), size / documents))
        is_typical = (together * documents >= anywhere * size) & (together >= min(2, together.max(initial=0)))
        order = [at for at in best_first(gains) if is_typical[at]][
            : training.settings.selection.theme_words + 1
        ]
        if (head := next((at for at in order if terms[at] not in heads), None)) is not None:
            heads.add(terms[head])
            rules = tuple(
                Rule(
                    (int(terms[at]),),
                    float(together[at] / size),
                    float(together[at] / anywhere[at]),
                    float(gains[at]),
                )
                for at in order
                if at != head
            )
            features.append(Feature(int(terms[head]), float(size / documents), rules=rules))
    return features
