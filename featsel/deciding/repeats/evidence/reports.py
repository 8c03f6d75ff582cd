"""What the links say of the case's problem: how often it was reported, and when last."""

import numpy as np

from featsel.deciding.repeats.evidence.pairs import Evidence, Pairs, seconds_or_nan
from featsel.search.problems import LAST, REPORTS
from featsel.text.dates import DAY

COLUMNS = {
    "reports": "the problem has been reported often",
    "several": "the problem has been reported more than once",
    "days since": "the problem was last reported long ago",
    "cases near": "many of the problem's cases are close",
    "their mean": "the problem's other cases are as close",
}


def evidence(pairs: Pairs) -> Evidence:
    known, numbers = pairs.cases.problems, pairs.cases.problem_numbers
    has_several = known[:, REPORTS] > 1
    groups = np.sort(numbers).searchsorted(numbers)
    near = np.bincount(groups)[groups]
    last_times = np.where(has_several, seconds_or_nan(known[:, LAST]), pairs.cases.facts["time"])
    return {
        "reports": np.log(known[:, REPORTS], dtype=float),
        "several": has_several,
        "days since": np.log1p(np.abs(pairs.asked - last_times) / DAY),
        "cases near": np.log(near),
        "their mean": np.bincount(groups, pairs.likeness)[groups] / near - pairs.likeness,
    }
