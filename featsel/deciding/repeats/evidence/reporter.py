"""Whether one person filed both, and how many reports the query's reporter has filed."""

import math

import numpy as np

from featsel.base.compiled import helper
from featsel.deciding.repeats.evidence.pairs import Pairs
from featsel.deciding.repeats.evidence.tallies import EVER, MINUTES, NOW, REPORTER, USES

COLUMNS = {
    "same reporter": "one person filed both",
    "reports filed": "the reporter has filed many reports",
    "batch": "the reporter is filing several reports at once",
}
_LARGE_BATCH = 5


@helper
def fill(pairs: Pairs, evidence: np.ndarray) -> None:
    own, filed, batch = pairs.tallies[REPORTER], math.nan, math.nan
    if pairs.has_reporter:
        filed = math.log1p(own[EVER, USES])
        if not math.isnan(pairs.asked):
            batch = math.log1p(min(own[NOW, USES] - own[MINUTES, USES], _LARGE_BATCH))
    for at, pair in enumerate(evidence):
        pair["same reporter"] = pairs.facts[at]["same reporter"]
        pair["reports filed"], pair["batch"] = filed, batch
