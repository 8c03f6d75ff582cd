"""Judging the probability by pairs that a reader has graded, and not by links."""

from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from featsel.base.arrays import id_keys, positions_in, ratio
from featsel.base.errors import FeatselError
from featsel.base.settings import InputSettings
from featsel.deciding.repeats.reader import SAME_FROM
from featsel.documents.link_tables import small_table
from featsel.model.decisions import Decisions
from featsel.search.problems import Problems, pair_keys

GRADES = ("same", "related", "sibling", "unrelated", "junk")
GRADED_DEPTH = 50
_COLUMNS = ("query_id", "case_id", "grade")


@dataclass(frozen=True)
class GradeFigures:
    """Of the grade `same`, with each pair weighed by the queries that it stands for."""

    pairs: int
    average_precision: float
    right: float | None  # of the pairs with a probability of 0.5 or more
    caught: float

    @staticmethod
    def of(probabilities: np.ndarray, are_same: np.ndarray, weights: np.ndarray) -> "GradeFigures":
        steps = np.unique(-probabilities, return_inverse=True)[1]
        hits, right = np.bincount(steps, weights), np.bincount(steps, weights * are_same)
        all_same, is_flagged = max(right.sum(), 1e-12), probabilities >= SAME_FROM
        flagged, flagged_same = weights[is_flagged].sum(), weights[is_flagged & are_same].sum()
        return GradeFigures(
            len(probabilities),
            float(right @ ratio(right.cumsum(), hits.cumsum()) / all_same),
            float(flagged_same / flagged) if flagged else None,
            float(flagged_same / all_same),
        )


@dataclass(frozen=True)
class Grades:
    queries: np.ndarray  # keys
    cases: np.ndarray
    grades: np.ndarray
    weights: np.ndarray
    draws: np.ndarray

    @staticmethod
    def read(content: bytes, name: str) -> "Grades":
        """A table of `query_id`, `case_id` and `grade`, and perhaps of `weight` and `draw`."""
        header, *cells = small_table(content, name, InputSettings())
        columns = [column.strip().lower() for column in header]
        rows = [dict(zip_longest(columns, row, fillvalue="")) for row in cells if any(row)]
        if not rows or set(_COLUMNS) - set(columns):
            raise FeatselError(
                f"{name} must start with the columns {', '.join(_COLUMNS)}, and have a graded pair."
            )
        grades = [row["grade"].strip().lower() for row in rows]
        if unknown := set(grades) - set(GRADES):
            raise FeatselError(f"{name} has the grade {min(unknown)[:40]!r}. Use one of {', '.join(GRADES)}.")
        try:
            weights = np.array([float((row.get("weight") or "1").replace(",", ".")) for row in rows])
        except ValueError:
            raise FeatselError(
                f"{name} has a weight that is no number. Correct it, or leave the column out."
            ) from None
        queries, cases = (id_keys([row[column].strip() for row in rows]) for column in _COLUMNS[:2])
        return Grades(
            queries, cases, np.array(grades), weights, np.array([row.get("draw", "") for row in rows])
        )

    @property
    def are_same(self) -> np.ndarray:
        return self.grades == "same"

    def rows_in(self, queries: np.ndarray, cases: np.ndarray, problems: Problems) -> np.ndarray:
        """Where each graded pair is among some pairs of keys: by its case, else by its problem, else -1."""
        found = np.full(len(self.queries), -1)
        for as_known in (problems.first_keys, np.asarray):
            pairs, firsts = np.unique(pair_keys(queries + 1, as_known(cases)), return_index=True)
            places = positions_in(pairs, pair_keys(self.queries + 1, as_known(self.cases)))
            found[places >= 0] = firsts[places[places >= 0]]
        return found

    def probabilities(self, decided: Decisions, problems: Problems) -> np.ndarray:
        """Of each graded pair, and 0 for one that these rows do not have."""
        assert decided.probabilities is not None
        rows = self.rows_in(decided.asked.texts.keys[decided.best.queries], decided.best.keys, problems)
        return np.append(decided.probabilities, 0)[rows]

    def figures(self, probabilities: np.ndarray) -> GradeFigures:
        if not probabilities.any():
            raise FeatselError(
                "No graded pair is among the replay's answers. Check that its ids are those of `id_col`."
            )
        return GradeFigures.of(probabilities, self.are_same, self.weights)
