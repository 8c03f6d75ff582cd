"""Rules `title term ← body term`.

A title is its writer's own summary, so it says what a body's words imply.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from featsel.base.arrays import hash_fractions, offsets_of, owners_of, places_in_runs, spans
from featsel.base.compiled import Kernel, frozen
from featsel.base.settings import Settings
from featsel.engine.blocks import Blocks
from featsel.engine.threads import in_parallel
from featsel.text.counting import BODY, TITLE
from featsel.text.counts import Counts
from featsel.text.texts import Texts
from featsel.vocabulary.measures import relative_confidence

if TYPE_CHECKING:  # a search needs no SciPy, which is slow to import
    import scipy.sparse as sp

_LEAST_TOGETHER, _LEAST_BODIES = 2, 3
# With the sample, these bound the pairs however long the cases are. Keys are hashes, so the first
# are a fair draw.
_MOST_TITLE_TERMS, _MOST_BODY_TERMS = 20, 300

# Where each text's entries start, their terms, and their weights. The term -1 implies nothing.
Vectors = tuple[np.ndarray, np.ndarray, np.ndarray]


@dataclass(frozen=True)
class TitleRules:
    """The heads of body term t are heads[starts[t]:starts[t + 1]]. Terms are places in the lexicon."""

    starts: np.ndarray
    heads: np.ndarray
    strengths: np.ndarray

    def implied(self, vectors: Vectors, most: int, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Texts × `most`: the strongest implied terms, and their weights (or 0), scaled to `lengths`."""
        distinct, rules = self._numbered
        return _imply.suiting(20 * len(vectors[1]))(*vectors, *rules, distinct, most, lengths)

    def chief_cause(self, vectors: Vectors, head: int) -> int | None:
        """The term of a single text that does most to imply a head, if any does."""
        _, terms, values = vectors
        sizes = np.where(terms >= 0, self.starts[terms + 1] - self.starts[terms], 0)
        rules = spans(self.starts[terms], sizes)
        gains = values.repeat(sizes) * self.strengths[rules] * (self.heads[rules] == head)
        return int(terms.repeat(sizes)[gains.argmax()]) if gains.any() else None

    @cached_property
    def _numbered(self) -> tuple[np.ndarray, list[np.ndarray]]:
        """The distinct heads, and the rules with each head as its place among those.

        Few terms are heads, and sums over those alone stay in the processor's cache.
        """
        is_head = np.zeros(len(self.starts), bool)
        is_head[self.heads] = True
        numbers = (np.cumsum(is_head) - 1).astype(np.uint32)[self.heads]
        return np.flatnonzero(is_head), list(map(frozen, (self.starts, numbers, self.strengths)))


def has_title(terms: Counts) -> np.ndarray:
    return np.bincount(owners_of(terms.indptr), terms.values[:, TITLE], len(terms)) > 0


def mine_title_rules(
    texts: Blocks[Texts], titled: int, keys: np.ndarray, rarities: np.ndarray, settings: Settings
) -> TitleRules:
    import scipy.sparse as sp

    words, seed, width, ranges = settings.words, settings.engine.seed, len(keys), texts.fan_out
    if not (titled and width and words.rule_share):
        return TitleRules(np.zeros(width + 1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.float32))

    def sampled(block: Texts) -> tuple[sp.csr_matrix, sp.csr_matrix]:
        """The terms of some cases' titles, and those of their bodies."""
        is_drawn = hash_fractions(block.keys, seed) < words.rule_sample / titled
        terms = block.terms.take(np.flatnonzero(is_drawn & has_title(block.terms)))
        return _with_ones(terms, keys, TITLE, _MOST_TITLE_TERMS), _with_ones(
            terms, keys, BODY, _MOST_BODY_TERMS
        )

    def pair_counts(blocks: Iterator[Texts]) -> Iterator[tuple[int, sp.csr_matrix]]:
        """A last row and column of ones make the same product count titles, bodies and cases."""
        if sample := list(in_parallel(sampled, blocks)):
            titles, bodies = (sp.vstack(parts, format="csr") for parts in zip(*sample, strict=True))
            by_term = bodies.T.tocsr()
            parts = (by_term[np.r_[np.arange(number, width, ranges), width]] for number in range(ranges))
            yield from enumerate(in_parallel(lambda part: part @ titles, parts))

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
        order = _strongest(rows, heads, strengths, words.rules_per_term)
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


def _strongest(rows: np.ndarray, heads: np.ndarray, strengths: np.ndarray, most: int) -> np.ndarray:
    """The places of each row's strongest rules, row by row. A tie goes to the lower head."""
    order = np.flatnonzero(strengths > 0)
    order = order[np.argsort(rows[order] << 32 | heads[order])]
    # Positive floats are in the order of their bits, so one sort does for rows and strengths.
    bits = strengths[order].astype(np.float32).view(np.int32)
    order = order[np.argsort((rows[order] << 32) - bits, kind="stable")]
    return order[places_in_runs(rows[order]) < most]


def _with_ones(terms: Counts, keys: np.ndarray, field: int, most: int) -> sp.csr_matrix:
    import scipy.sparse as sp

    present = terms.over(keys, np.sign(terms.values[:, field]).astype(np.int32))
    present.data[places_in_runs(owners_of(present.indptr)) >= most] = 0
    present.eliminate_zeros()
    return sp.hstack([present, sp.csr_matrix(np.ones((len(terms), 1), np.int32))], format="csr")


@Kernel
def _imply(
    indptr: np.ndarray, terms: np.ndarray, values: np.ndarray, starts: np.ndarray, rule_heads: np.ndarray,
    strengths: np.ndarray, distinct: np.ndarray, most: int, lengths: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:  # fmt: skip
    heads, weights = np.zeros((len(lengths), most), np.int64), np.zeros((len(lengths), most))
    sums, touched = np.zeros(len(distinct)), np.empty(len(distinct) + 1, np.uint32)
    for text in range(len(indptr) - 1):
        count, floor, best, best_heads = 0, 0.0, weights[text], heads[text]
        for entry in range(indptr[text], indptr[text + 1]):
            term, value = terms[entry], values[entry]
            if term < 0:
                continue
            for rule in range(np.uint64(starts[term]), np.uint64(starts[term + 1])):
                head, gain = rule_heads[rule], value * np.float64(strengths[rule])
                touched[np.uint64(count)] = head
                count += int(sums[head] == 0)
                sums[head] += gain
        for head in touched[:count]:
            weight, sums[head], place = sums[head], 0, most
            while weight >= floor and place and (best[place - 1], head) < (weight, best_heads[place - 1]):
                place -= 1
                if place + 1 < most:
                    best_heads[place + 1], best[place + 1] = best_heads[place], best[place]
            if place < most:
                best_heads[place], best[place] = head, weight
                floor = best[most - 1]
        squares = 0.0
        for weight in best:
            squares += weight * weight
        for place in range(min(count, most)):
            best[place] *= lengths[text] / math.sqrt(squares) if squares else 0.0
            best_heads[place] = distinct[best_heads[place]]
    return heads, weights
