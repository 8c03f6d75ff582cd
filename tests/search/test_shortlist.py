"""The best of a shortlist are those of a plain sort."""

import math

import numpy as np
import pytest

from featsel.search.problems import FIRST, REPORTS, standing_alone
from featsel.search.shortlist import Shortlist


@pytest.mark.parametrize("k", [1, 3, 8, math.inf])
@pytest.mark.parametrize("layout", ["even", "ragged", "shuffled", "empty"])
def test_the_best_come_first_and_a_tie_goes_to_the_lower_key(layout, k):
    rng = np.random.default_rng(0)
    sizes = {"ragged": rng.integers(0, 12, 30), "empty": 0}.get(layout, 8)
    queries = np.arange(30).repeat(sizes)
    queries = rng.permutation(queries) if layout == "shuffled" else queries
    keys, similarities = rng.permutation(len(queries)), rng.integers(0, 4, len(queries)) / 4
    found = Shortlist(queries, keys, keys, similarities[:, None], similarities, similarities > 0, keys)
    rows = sorted(zip(queries, -similarities, keys, strict=True))
    expected = [row[2] for at, row in enumerate(rows) if sum(r[0] == row[0] for r in rows[:at]) < k]
    assert found.best(k).keys.tolist() == expected


@pytest.mark.parametrize("size", [1, 3, 8])
def test_a_cut_keeps_the_highest_of_each_way(size):
    rng = np.random.default_rng(size)
    queries = rng.permutation(np.arange(30).repeat(rng.integers(0, 20, 30)))
    keys, scores = rng.permutation(len(queries)), rng.choice([-np.inf, 0, 1, 2], (len(queries), 2))
    expected = set()
    for way in scores.T:
        rows = sorted(zip(queries, -way, keys, strict=True))
        expected |= {row[2] for at, row in enumerate(rows) if sum(r[0] == row[0] for r in rows[:at]) < size}
    found = Shortlist(queries, keys, keys, scores, scores[:, 0], scores[:, 0] > 0, keys)
    assert set(found.cut(size).keys.tolist()) == expected


def test_each_problem_has_one_leader_for_each_query_and_may_crowd_it():
    rng = np.random.default_rng(0)
    queries, keys = rng.integers(0, 20, 400), rng.integers(-(2**62), 2**62, 400)
    problems, is_linked = standing_alone(keys), rng.random(400) < 0.6
    problems[is_linked, FIRST], problems[is_linked, REPORTS] = rng.choice(keys[:4] + 99, is_linked.sum()), 2
    found = Shortlist(queries, keys, keys, keys[:, None], keys, is_linked, keys, problems=problems)
    pairs = list(zip(queries.tolist(), problems[:, FIRST].tolist(), strict=True))
    assert found.leaders().tolist() == sorted(map(pairs.index, set(pairs)))
    crowded = sorted({pair[0] for pair in pairs if pairs.count(pair) > 5})
    assert found.crowded(5).tolist() == crowded and 0 < len(crowded) < 20
