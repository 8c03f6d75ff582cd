"""Fitting on one part of a corpus and retrieving for another."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from featsel.engine.block import Block
from featsel.engine.corpus import Corpus, in_full_blocks
from featsel.evaluation.lsi import fit_lsi
from featsel.evaluation.splits import Split
from featsel.selection.methods import select
from featsel.selection.training import training_set
from featsel.settings import Settings
from featsel.similarity.spaces import Space, space_of
from featsel.spark.blocks import Blocks
from featsel.spark.join import neighbours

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


def run_trial(trial: Trial, settings: Settings) -> Confusions:
    """Each method is fitted once, at the largest feature count. Smaller counts are its prefixes."""
    counts = settings.evaluate.features
    confusions: Confusions = {}
    settings = settings.updated({"selection.features": max(counts), "selection.threshold": None})
    gated = settings.evaluate.protocol == "class-gated"
    for method in settings.evaluate.methods:
        spaces: list[Space]
        if method == "lsi":
            training = training_set(trial.train, method, settings)
            terms, spaces = training.corpus.terms, list(map(fit_lsi(training).prefix, counts))
        else:
            vocabulary = select(trial.train, method, settings, gated)
            # TF-IDF uses every term, whatever the count.
            used = counts[:1] if method == "tfidf" else counts
            terms, spaces = vocabulary.terms, [space_of(vocabulary.prefix(count), gated) for count in used]
        queries, cases = trial.recoded(terms)
        tally = partial(_confusion, classes=len(trial.classes))
        found = [
            neighbours(queries, cases, space, settings.retrieval.k).aggregate(tally, f"testing {method}")
            for space in spaces
        ]
        confusions |= {(method, count): found[at % len(found)] for at, count in enumerate(counts)}
    return confusions


def _confusion(found: pa.Table, classes: int) -> sp.csr_matrix:
    best = found.filter(pc.equal(found["rank"], 1))
    places = best["query_label"].to_numpy(), best["predicted_label"].to_numpy()
    return sp.csr_matrix((np.ones(len(best), np.int64), places), shape=(classes, classes))
