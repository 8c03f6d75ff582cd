"""What the links say of the case's problem: how often it was reported, and when last."""

import math

import numpy as np

from featsel.base.compiled import helper
from featsel.deciding.repeats.evidence.pairs import Pairs, seconds_or_nan
from featsel.search.problems import FIRST, LAST, REPORTS
from featsel.text.dates import DAY

COLUMNS = {
    "reports": "the problem has been reported often",
    "several": "the problem has been reported more than once",
    "days since": "the problem was last reported long ago",
    "cases near": "many of the problem's cases are close",
    "their mean": "the problem's other cases are as close",
}


@helper
def fill(pairs: Pairs, evidence: np.ndarray) -> None:
    for at, pair in enumerate(evidence):
        reports, last_time = pairs.problems[at, REPORTS], pairs.facts[at]["time"]
        near, mean = 1, pairs.likeness[at]
        if reports > 1:
            last_time = seconds_or_nan(pairs.problems[at, LAST])
            near, mean = _near(pairs, pairs.problems[at, FIRST])
        pair["reports"] = math.log(reports)
        pair["several"] = reports > 1
        pair["days since"] = math.log1p(abs(pairs.asked - last_time) / DAY)
        pair["cases near"] = math.log(near)
        pair["their mean"] = mean - pairs.likeness[at]


@helper
def _near(pairs: Pairs, first: int) -> tuple[int, float]:
    """How many of the candidates are of one problem, and their mean likeness."""
    count, total = 0, 0.0
    for at in range(len(pairs.problems)):
        if pairs.problems[at, FIRST] == first:
            count, total = count + 1, total + pairs.likeness[at]
    return count, total / count
