"""How far a model's confidence can be trusted, and how much can be routed by it."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from featsel.base.arrays import ratio
from featsel.base.settings import EngineSettings
from featsel.documents.labels import label_numbers
from featsel.engine.block import NO_LABEL
from featsel.engine.blocks import Blocks, chunks
from featsel.model.answering import Search
from featsel.model.decisions import Decisions
from featsel.model.model import Model
from featsel.search.cases import Cases

PRECISIONS = (0.9, 0.95, 0.99)
_STEPS = 1000


@dataclass(frozen=True)
class Routing:
    """The arrays have an entry for each thousandth of confidence. Those of several tests add up."""

    counts: np.ndarray
    right: np.ndarray
    confidence: np.ndarray  # summed
    commonest: int  # the queries that the commonest training label would have got right

    def __add__(self, other: "Routing") -> "Routing":
        return Routing(
            *(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    @property
    def queries(self) -> int:
        return int(self.counts.sum())

    @property
    def accuracy(self) -> float:
        return float(self.right.sum() / self.queries)

    def at(self, precision: float) -> tuple[float | None, float]:
        """The lowest threshold that reaches this precision, and the share that it routes."""
        routed, right = (np.cumsum(values[::-1])[::-1] for values in (self.counts, self.right))
        reached = np.flatnonzero((right >= precision * routed - 1e-9) & (self.counts > 0))
        return (
            (reached[0] / _STEPS, float(routed[reached[0]] / self.queries)) if len(reached) else (None, 0.0)
        )

    def reliability(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each tenth of confidence that has queries: their count, mean confidence and accuracy."""
        counts, right, confidence = (
            values.reshape(10, -1).sum(axis=1) for values in (self.counts, self.right, self.confidence)
        )
        return counts[counts > 0], ratio(confidence, counts)[counts > 0], ratio(right, counts)[counts > 0]

    @property
    def calibration_error(self) -> float:
        counts, confidence, accuracy = self.reliability()
        return float(counts @ np.abs(confidence - accuracy) / self.queries)


def routing_of(truths: np.ndarray, predicted: np.ndarray, confidence: np.ndarray, commonest: int) -> Routing:
    """A query with no suggestion gets the commonest label, at no confidence."""
    confidence = np.nan_to_num(confidence)
    steps = np.minimum((confidence * _STEPS + 1e-9).astype(int), _STEPS - 1)
    counts, right, sums = (
        np.bincount(steps, weights, _STEPS) for weights in (None, predicted == truths, confidence)
    )
    return Routing(counts, right, sums, int((truths == commonest).sum()))


def tested(
    model: Model, cases: Cases, tests: Blocks[pa.Table], classes: tuple[str, ...], engine: EngineSettings
) -> tuple[sp.csr_matrix, Routing]:
    """The confusion of true with suggested classes, and the routing.

    A test's label is read only to mark it.
    """
    search = Search.over(model, cases, 1, explain=False)
    commonest = classes.index(max(cases.labels, key=cases.census.labels.__getitem__))

    def marked(done: Decisions) -> tuple[sp.csr_matrix, Routing]:
        truths = label_numbers(done.asked.texts.table["label"], classes)
        values, confidence = done.first_label(search.label_column)
        predicted = label_numbers(pa.array(values, pa.string()), classes)
        predicted = np.where(predicted == NO_LABEL, commonest, predicted)
        confusion = sp.csr_matrix(
            (np.ones(len(truths), np.int64), (truths, predicted)), (len(classes), len(classes))
        )
        return confusion, routing_of(truths, predicted, np.array(confidence, float), commonest)

    asked = tests.flat_map(lambda table: chunks(table.to_batches(), search.most_queries)).map(search.read)
    return search.decisions(asked, cases, max(tests.fan_out // 4, 2), engine).aggregate(marked, "testing")
