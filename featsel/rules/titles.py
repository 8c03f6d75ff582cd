"""Rules `title term ← body term`.

A title is its writer's own summary, so it says what a body's words imply.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from featsel.arrays import PLACES, hash_fractions, offsets_of, owners_of, places_in_runs
from featsel.compiled import Kernel
from featsel.engine.blocks import Blocks
from featsel.engine.measures import relative_confidence
from featsel.settings import Settings
from featsel.text.counts import Counts
from featsel.text.texts import BODY, TITLE, Texts

_LEAST_TOGETHER, _LEAST_BODIES = 2, 3
# With the sample, these bound the pairs however long the cases are. Keys are hashes, so the first
# are a fair draw.
_MOST_TITLE_TERMS, _MOST_BODY_TERMS = 20, 300


@dataclass(frozen=True)
class TitleRules:
    """The heads of body term t are heads[starts[t]:starts[t + 1]]. Terms are places in the lexicon."""

    starts: np.ndarray
    heads: np.ndarray
    strengths: np.ndarray

    def implied(self, vectors: sp.csr_matrix, most: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Texts × `most`: the strongest implied terms, their weights (or 0), and the chief cause of each."""
        shape = vectors.shape[0], most
        heads, weights, causes = np.zeros(shape, np.int32), np.zeros(shape), np.zeros(shape, np.int32)
        if len(self.heads):
            arrays = vectors.indptr.astype(np.int64), vectors.indices.astype(np.int64), vectors.data
            rules = [np.asarray(array).view() for array in (self.starts, self.heads, self.strengths)]
            for array in rules:
                array.flags.writeable = False
            _imply.suiting(20 * vectors.nnz, 100_000)(*arrays, *rules, heads, weights, causes)
        return heads, weights, causes


def has_title(terms: Counts) -> np.ndarray:
    return np.bincount(owners_of(terms.indptr), terms.values[:, TITLE], len(terms)) > 0


def mine_title_rules(
    texts: Blocks[Texts], titled: int, keys: np.ndarray, rarities: np.ndarray, settings: Settings
) -> TitleRules:
    words, seed, width, ranges = settings.words, settings.engine.seed, len(keys), texts.fan_out
    if not (titled and width and words.rule_share):
        return TitleRules(np.zeros(width + 1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.float32))

    def pair_counts(blocks: Iterator[Texts]) -> Iterator[tuple[int, sp.csr_matrix]]:
        """A last row and column of ones make the same product count titles, bodies and cases."""
        sample = [
            block.terms.take(
                np.flatnonzero(
                    (hash_fractions(block.keys, seed) < words.rule_sample / titled) & has_title(block.terms)
                )
            )
            for block in blocks
        ]
        if sample:
            titles, bodies = (
                sp.vstack([_with_ones(terms, keys, field, most) for terms in sample], format="csr")
                for field, most in ((TITLE, _MOST_TITLE_TERMS), (BODY, _MOST_BODY_TERMS))
            )
            by_term = bodies.T.tocsr()
            for number in range(ranges):
                yield number, by_term[np.r_[np.arange(number, width, ranges), width]] @ titles

    def best(group: tuple[int, Any]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        number, counts = group
        in_titles, in_bodies = counts[-1].toarray()[0], counts[:, -1].toarray()[:, 0]
        rows = owners_of(counts.indptr)
        kept = np.flatnonzero((counts.data >= _LEAST_TOGETHER) & (counts.indices < width))
        kept = kept[(rows[kept] < len(in_bodies) - 1) & (in_bodies[rows[kept]] >= _LEAST_BODIES)]
        rows, heads, cases = rows[kept], counts.indices[kept], max(in_titles[-1], 1)
        covered = (in_bodies[rows] + words.rule_smoothing) / cases
        strengths = (
            relative_confidence(counts.data[kept] / cases, covered, in_titles[heads] / cases)
            * rarities[heads]
        )
        order = np.lexsort((heads, -np.round(strengths, PLACES), rows))
        order = order[(places_in_runs(rows[order]) < words.rules_per_term) & (strengths[order] > 0)]
        return rows[order] * ranges + number, heads[order], strengths[order].astype(np.float32)

    found = (
        texts.map_partitions(pair_counts)
        .summed_by_key(max(ranges // 4, 1))
        .map(best)
        .collect("mining title rules")
    )
    bodies, heads, strengths = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(bodies, kind="stable")
    return TitleRules(
        offsets_of(np.bincount(bodies, minlength=width)), heads[order].astype(np.int32), strengths[order]
    )


def _with_ones(terms: Counts, keys: np.ndarray, field: int, most: int) -> sp.csr_matrix:
    present = terms.over(keys, np.sign(terms.values[:, field]).astype(np.int32))
    present.data[places_in_runs(owners_of(present.indptr)) >= most] = 0
    present.eliminate_zeros()
    return sp.hstack([present, sp.csr_matrix(np.ones((len(terms), 1), np.int32))], format="csr")


@Kernel
def _imply(
    indptr: np.ndarray, terms: np.ndarray, values: np.ndarray, starts: np.ndarray, rule_heads: np.ndarray,
    strengths: np.ndarray, heads: np.ndarray, weights: np.ndarray, causes: np.ndarray,
) -> None:  # fmt: skip
    width, most = len(starts) - 1, heads.shape[1]
    sums, largest = np.zeros(width), np.zeros(width)
    cause, touched = np.zeros(width, np.int32), np.empty(width + 1, np.int32)
    for text in range(len(indptr) - 1):
        count = 0
        for entry in range(indptr[text], indptr[text + 1]):
            term = terms[entry]
            for rule in range(starts[term], starts[term + 1]):
                head, gain = np.uint32(rule_heads[rule]), values[entry] * np.float64(strengths[rule])
                touched[count] = head
                count += int(sums[head] == 0)
                sums[head] += gain
                cause[head] = term if gain > largest[head] else cause[head]
                largest[head] = max(largest[head], gain)
        for at in range(count):
            head = np.uint32(touched[at])
            weight, place = sums[head], most
            sums[head] = largest[head] = 0
            while place and (
                weights[text, place - 1] < weight
                or (weights[text, place - 1] == weight and heads[text, place - 1] > head)
            ):
                place -= 1
                if place + 1 < most:
                    heads[text, place + 1], weights[text, place + 1] = (
                        heads[text, place],
                        weights[text, place],
                    )
                    causes[text, place + 1] = causes[text, place]
            if place < most:
                heads[text, place], weights[text, place], causes[text, place] = head, weight, cause[head]
