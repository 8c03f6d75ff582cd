"""Fitting on one part of a corpus and retrieving for another."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from featsel.base.settings import Settings
from featsel.deciding.labelling.vote import vote
from featsel.engine.block import Block
from featsel.engine.blocks import Blocks
from featsel.evaluation.lsi import fit_lsi
from featsel.evaluation.splits import Split
from featsel.ranking.concepts import ConceptSimilarity
from featsel.ranking.presence import TermSpace
from featsel.ranking.wkm import FeatureSpace
from featsel.search.scan import nearest
from featsel.search.shortlist import Shortlist
from featsel.search.vectors import Space
from featsel.vocabulary.corpus import Corpus, in_full_blocks
from featsel.vocabulary.selection.methods import select
from featsel.vocabulary.selection.training import training_set

# For each method and feature count: true classes × predicted classes.
Confusions = dict[tuple[str, int], sp.csr_matrix]


@dataclass(frozen=True)
class Trial:
    train: Corpus
    test: Blocks[Block]
    classes: tuple[str, ...]  # the training classes, then any that only a fixed test set has

    def recoded(self, terms: pa.Array) -> tuple[Blocks[Block], Blocks[Block]]:
        """The test and the training documents, over the terms that a method kept."""
        kept = pc.index_in(terms, self.train.terms).to_numpy()
        return self.test.map(lambda block: block.columns(kept)), self.train.blocks.map(
            lambda block: block.columns(kept)
        )


@contextmanager
def trial_of(corpus: Corpus, split: Split, settings: Settings) -> Iterator[Trial]:
    train, test = (
        in_full_blocks(corpus.blocks.map(part), settings.engine).settled(settings.engine, "splitting")
        for part in (split.train, split.test)
    )
    try:
        yield Trial(replace(corpus, blocks=train), test, corpus.classes)
    finally:
        train.release()
        test.release()


def run_trial(trial: Trial, similarities: Mapping[str, str], settings: Settings) -> Confusions:
    """Each method is fitted once, at the largest feature count. Smaller counts are its prefixes."""
    counts = settings.evaluate.features
    confusions: Confusions = {}
    settings = settings.updated({"selection.features": max(counts), "selection.threshold": None})
    gated = settings.evaluate.protocol == "class-gated"
    for method, similarity in similarities.items():
        spaces: list[Space]
        if method == "lsi":
            training = training_set(trial.train, method, settings)
            (queries, cases), spaces = (
                trial.recoded(training.corpus.terms),
                list(map(fit_lsi(training).prefix, counts)),
            )
        else:
            vocabulary = select(trial.train, method, settings, gated)
            queries, cases = trial.recoded(vocabulary.terms)
            if similarity == "presence":  # it uses every term, whatever the count
                spaces = [TermSpace(vocabulary.term_weights)]
            elif similarity == "concepts":
                blend = ConceptSimilarity.of_blocks(cases, vocabulary, settings)
                spaces = [blend.space(vocabulary.prefix(count)) for count in counts]
            else:
                spaces = [FeatureSpace(vocabulary.prefix(count).clauses, gated) for count in counts]
        found = [
            _confusion(queries, cases, space, settings.retrieval.k, len(trial.classes)) for space in spaces
        ]
        confusions |= {(method, count): found[at % len(found)] for at, count in enumerate(counts)}
    return confusions


@dataclass(frozen=True)
class _Neighbours:
    """Of one block of queries. Their labels are only passed along, to mark the answers by."""

    truths: np.ndarray
    found: Shortlist
    k: int

    def __add__(self, other: "_Neighbours") -> "_Neighbours":
        return replace(self, found=Shortlist.joined([self.found, other.found]).cut(self.k))


def _confusion(
    queries: Blocks[Block], cases: Blocks[Block], space: Space, k: int, classes: int
) -> sp.csr_matrix:
    def searched(asked: Block, known: Block) -> tuple[int, _Neighbours]:
        order = np.argsort(known.keys, kind="stable")
        found = nearest(space.vectors(asked), space.vectors(known).take(order), space.weights, k)
        rows, scores = order[found.cases], found.similarities
        best = Shortlist(
            found.queries,
            known.keys[rows],
            known.labels[rows],
            scores[:, None],
            scores,
            found.overlaps,
            scores,
        )
        return int(asked.keys.min()), _Neighbours(asked.labels, best, k)

    def marked(pair: tuple[int, _Neighbours]) -> sp.csr_matrix:
        truths = pair[1].truths
        predicted, _ = vote(pair[1].found.best(k), len(truths))
        return sp.csr_matrix((np.ones(len(truths), np.int64), (truths, predicted)), shape=(classes, classes))

    return queries.pairs(cases, searched).summed_by_key(queries.fan_out).aggregate(marked, "testing")
