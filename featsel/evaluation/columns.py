"""Judging the suggestions of each label column on tickets that the model has not seen."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from featsel.base.arrays import ratio
from featsel.base.settings import Settings
from featsel.deciding.labelling.outcomes import is_outcome
from featsel.deciding.labelling.suggestions import Ranked
from featsel.documents.cells import labels_name
from featsel.engine.blocks import Blocks, chunks
from featsel.model.answering import Search
from featsel.model.decisions import Decisions
from featsel.model.fitting import Plan, fit
from featsel.ranking.table import chosen_similarity
from featsel.text.analysis import Analysis
from featsel.vocabulary.features import NO_VOCABULARY

PRECISIONS = (0.8, 0.9, 0.95)
_STEPS, _TOP, _LEAST_USES = 100, 10, 5


@dataclass(frozen=True)
class ColumnScores:
    """Sums over the tickets that have a value in the column."""

    tickets: int
    sets: int  # of those, the ones that were given a set and not one value
    first_right: int
    among_three: int
    claimed: float  # the sum of the probabilities of what was suggested
    steps: np.ndarray  # (all, right) × steps of the probability
    true: Counter[str]
    suggested: Counter[str]
    right: Counter[str]

    @staticmethod
    def of(ranked: Ranked, lists: Sequence[list[str] | None]) -> "ColumnScores":
        truths = [{value.casefold() for value in values or () if not is_outcome(value)} for values in lists]
        rows = [row for row, truth in enumerate(truths) if truth]
        names = [[(value or "").casefold() for value in ranked.values[row]] for row in rows]
        shape = len(rows), ranked.values.shape[1]
        are_right = np.array(
            [[name in truths[row] for name in own] for row, own in zip(rows, names, strict=True)], bool
        )
        are_right, values = are_right.reshape(shape), np.array(names, object).reshape(shape)
        chances, suggested = ranked.probabilities[rows], ranked.suggested[rows]
        # A threshold takes any value of a set, and else only the first.
        width = None if ranked.is_set else 1
        steps = (chances[:, :width] * _STEPS).astype(int)
        return ColumnScores(
            len(rows),
            len(rows) * ranked.is_set,
            int(are_right[:, :1].sum()),
            int(are_right[:, :3].any(axis=1).sum()),
            float(chances[suggested].sum()),
            np.array(
                [
                    np.bincount(own, minlength=_STEPS + 1)
                    for own in (steps.ravel(), steps[are_right[:, :width]])
                ]
            ),
            Counter(value for row in rows for value in truths[row]),
            Counter(values[suggested].tolist()),
            Counter(values[suggested & are_right].tolist()),
        )

    def __add__(self, other: "ColumnScores") -> "ColumnScores":
        return ColumnScores(*(ours + vars(other)[name] for name, ours in vars(self).items()))

    @property
    def score(self) -> tuple[str, float]:
        if self.sets:
            return "micro-F1", 2 * self.right.total() / max(self.suggested.total() + self.true.total(), 1)
        return "accuracy", self.first_right / max(self.tickets, 1)

    @property
    def calibration(self) -> tuple[float, float]:
        """Of what was suggested: its mean probability, and the share that is right."""
        count = max(self.suggested.total(), 1)
        return self.claimed / count, self.right.total() / count

    def threshold(self, precision: float) -> float | None:
        """The lowest probability from which that share is right."""
        taken, right = self.steps[:, ::-1].cumsum(axis=1)[:, ::-1]
        reaching = np.flatnonzero(
            (ratio(right, taken) >= precision) & (taken >= _LEAST_USES) & (self.steps[0] > 0)
        )
        return int(reaching[0]) / _STEPS if len(reaching) else None

    def by_value(self) -> list[tuple[str, int, float]]:
        """Each value with its number of tickets and its F1, the best first."""
        rows = [
            (value, uses, round(2 * self.right[value] / (uses + self.suggested[value]), 4))
            for value, uses in self.true.items()
            if uses >= _LEAST_USES
        ]
        return sorted(rows, key=lambda row: (-row[2], -row[1], row[0]))


def evaluate_columns(
    past: Blocks[pa.Table],
    tests: Blocks[pa.Table],
    names: Sequence[str],
    analysis: Analysis,
    settings: Settings,
) -> dict[str, ColumnScores]:
    """A test's labels are read only to mark it."""
    plan = Plan("themes", chosen_similarity({"embed.model": settings.embed.model}, "themes"))
    model, cases = fit(past, analysis, plan, settings, NO_VOCABULARY, label_cols=names)
    search = replace(Search.over(model, cases, 1, explain=False), label_column=names[0], top=_TOP)

    def marked(decided: Decisions) -> list[tuple[str, ColumnScores]]:
        table = decided.asked.texts.table
        return [
            (own.column, ColumnScores.of(own, table[labels_name(names.index(own.column))].to_pylist()))
            for own in decided.labelled
        ]

    asked = tests.flat_map(lambda table: chunks(table.to_batches(), search.most_queries)).map(search.read)
    decisions = search.decisions(asked, cases, max(tests.fan_out // 4, 2), settings.engine)
    scores: dict[str, ColumnScores] = {}
    for column, own in decisions.aggregate(marked, "testing the labels"):
        scores[column] = scores[column] + own if column in scores else own
    return scores
