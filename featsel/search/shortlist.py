"""Each query's candidate cases."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from featsel.base.arrays import NO_KEYS, places_in_runs
from featsel.base.compiled import Kernel, helper
from featsel.base.key_table import slot_of
from featsel.search.problems import FIRST, REPORTS, standing_alone


class Shortlist(NamedTuple):
    """A row for each query and candidate. Shortlists of different segments add up."""

    queries: np.ndarray
    keys: np.ndarray
    labels: np.ndarray
    # A column for each way to become a candidate. The best of the whole case base stay.
    first_scores: np.ndarray
    similarities: np.ndarray
    overlaps: np.ndarray  # whether the two have anything in common
    word_scores: np.ndarray  # the first way's, unless a pruned search chose the cases
    # The rest are for a decider, and have no rows until they are known.
    problems: np.ndarray = standing_alone(NO_KEYS)  # what the query knows of each case's
    facts: np.ndarray = np.zeros((0, 0))  # of each pair, for its evidence
    same_values: np.ndarray = np.zeros((0, 0), bool)  # whether the two agree in each field

    @staticmethod
    def joined(parts: Sequence["Shortlist"]) -> "Shortlist":
        return Shortlist(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: np.ndarray) -> "Shortlist":
        return Shortlist(*[column.take(rows, 0) if len(column) else column for column in self])

    def around(self, gaps: np.ndarray) -> list["Shortlist"]:
        """The runs of rows before, between and after those that are marked. Nothing is copied."""
        edges = [0, *np.flatnonzero(np.diff(gaps, prepend=False, append=False)).tolist(), len(gaps)]
        runs = map(slice, edges[::2], edges[1::2])
        return [Shortlist(*[column[run] for column in self]) for run in runs]

    @property
    def problem_numbers(self) -> np.ndarray:
        """A number for each row, which the rows of one query and one problem share."""
        return _problem_numbers(self.problems[:, FIRST], self.queries)

    def leaders(self) -> np.ndarray:
        """The first row of each query and problem, in order."""
        return self._rows_at_turn(0)

    def crowded(self, most: int) -> np.ndarray:
        """The queries that have more than so many cases of one problem."""
        rows = self._rows_at_turn(most)
        return np.unique(self.queries[rows]) if len(rows) else rows

    def _rows_at_turn(self, turn: int) -> np.ndarray:
        """The rows before which come just so many of their query and their problem."""
        kernel = _rows_at_turn.suiting(3 * len(self.keys))
        return kernel(self.queries.astype(np.int64, copy=False), self.problems, turn)

    def cut(self, size: int, most: int | None = None) -> "Shortlist":
        """Each query's best by each way, among which are at `most` so many of one problem."""
        is_crowded = most is not None and len(self.crowded(most)) > 0
        if not is_crowded and (len(self.keys) <= size or np.bincount(self.queries).max() <= size):
            return self
        stays = np.zeros(len(self.keys), bool)
        for scores in self.first_scores.T:
            may_stay = np.ones(len(scores), bool)
            if is_crowded:
                order = np.lexsort((self.keys, -scores, self.problem_numbers))
                may_stay[order] = places_in_runs(self.problem_numbers[order]) < most
            stays |= may_stay & self._are_highest(np.where(may_stay, scores, -np.inf), size)
        return self.take(np.flatnonzero(stays))

    def _are_highest(self, scores: np.ndarray, size: int) -> np.ndarray:
        """Which rows are among their query's `size` highest. Only those that tie for last are sorted."""
        order, counts = np.argsort(self.queries, kind="stable"), np.bincount(self.queries)
        size = min(size, counts.max())
        grid = np.full((len(counts), counts.max()), -np.inf)
        grid[np.arange(counts.max()) < counts[:, None]] = scores[order]
        least = np.partition(grid, -size)[:, -size][self.queries]
        stays, tied = scores > least, np.flatnonzero(scores == least)
        tied = tied[np.lexsort((self.keys[tied], self.queries[tied]))]
        room = size - np.bincount(self.queries[stays], minlength=len(counts))
        stays[tied] = places_in_runs(self.queries[tied]) < room[self.queries[tied]]
        return stays

    def best(self, k: float) -> "Shortlist":
        """Query by query, best first. A tie goes to the lower key."""
        most = int(min(k, len(self.keys)))
        kernel = _best_rows.suiting(len(self.keys) * min(most + 3, 20))
        return self.take(
            kernel(self.queries.astype(np.int64, copy=False), self.similarities, self.keys, most)
        )


@helper
def _problem_numbers(firsts: np.ndarray, queries: np.ndarray) -> np.ndarray:
    return firsts + queries  # keys are hashes, so no two lie that close


@Kernel
def _rows_at_turn(queries: np.ndarray, problems: np.ndarray, turn: int) -> np.ndarray:
    size = 1
    while size < 2 * len(queries):
        size *= 2
    slots, numbers = np.zeros(size, np.int32), np.empty(len(queries), np.int64)
    turns, rows, count = np.zeros(len(queries), np.int64), np.empty(len(queries), np.int64), 0
    for row in range(len(queries)):
        if problems[row, REPORTS] > 1:
            numbers[row] = _problem_numbers(problems[row, FIRST], queries[row])
            slot = slot_of(numbers[row], slots, numbers)
            turns[row] = turns[slots[slot] - 1] + 1 if slots[slot] else 0
            slots[slot] = row + 1
        rows[count] = row
        count += int(turns[row] == turn)
    return rows[:count]


@Kernel
def _best_rows(queries: np.ndarray, similarities: np.ndarray, keys: np.ndarray, k: int) -> np.ndarray:
    """Each row is sorted into its query's run, from whose end the worst drop out."""
    count = 0
    for query in queries:
        count = max(count, query + 1)
    starts, sizes = np.zeros(count + 1, np.int64), np.zeros(count, np.int64)
    for query in queries:
        starts[query + 1] = min(starts[query + 1] + 1, k)
    for query in range(count):
        starts[query + 1] += starts[query]
    best = np.empty(starts[-1], np.int64)
    for row in range(len(queries)):
        first, stop = starts[queries[row]], starts[queries[row] + 1]
        place = first + sizes[queries[row]]
        sizes[queries[row]] += int(place < stop)
        while place > first:
            above = best[place - 1]
            if (similarities[above], keys[row]) >= (similarities[row], keys[above]):
                break
            if place < stop:
                best[place] = above
            place -= 1
        if place < stop:
            best[place] = row
    return best
