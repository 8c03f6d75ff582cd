import numpy as np
import pyarrow as pa
import pytest

from featsel.base.arrays import id_keys
from featsel.search.problems import FINAL_FIRST, FIRST, LAST, NEVER, REPORTS, Problems, standing_alone


def known_at(problems, keys, moment):
    problems.describe(keys, np.zeros(len(keys), int), np.array([moment]), known := standing_alone(keys))
    return known


def by_brute_force(cases, links, moment):
    keys, times = cases["key"].to_numpy(), cases["time"].to_numpy()
    reaches = np.eye(len(keys), dtype=bool)
    for left, right in links[times[links].max(axis=1) < moment]:
        is_joined = reaches[left] | reaches[right]
        reaches[is_joined] = is_joined
    return [
        (keys[row][times[row].argmin()], row.sum(), times[row].max() * (row.sum() > 1)) for row in reaches
    ]


@pytest.mark.parametrize("seed", range(5))
def test_problems_equal_brute_force_when_regrown_and_when_taken_apart(seed):
    rng, ids = np.random.default_rng(seed), [f"c{number}" for number in range(40)]
    cases = pa.table({"id": ids, "key": id_keys(ids), "time": rng.permutation(40) * 100})
    pairs = np.array([rng.choice(40, 2, replace=False) for _ in range(30)])
    problems, keys = Problems.of(cases, pairs[:10]), cases["key"].to_numpy()
    for _ in range(10):
        links = pairs[rng.random(30) < 0.7]
        problems = problems.regrown(cases, links)
        rejoined = Problems.joined([problems.only(part) for part in np.split(keys, 4)])
        for forest in (problems, rejoined):
            assert np.array_equal(forest.repeats, Problems.of(cases, links).repeats)
            for moment in (1000, 2500, NEVER):
                known = known_at(forest, keys, moment)
                found = [(row[FIRST], row[REPORTS], row[LAST] * (row[REPORTS] > 1)) for row in known]
                assert found == by_brute_force(cases, links, moment)
                assert list(known[:, FINAL_FIRST]) == [row[0] for row in by_brute_force(cases, links, NEVER)]
