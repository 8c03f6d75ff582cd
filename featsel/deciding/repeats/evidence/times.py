"""How far apart the two came, whether the case was open then, and what kind of time it was for the team."""

import math

import numpy as np

from featsel.base.compiled import helper
from featsel.deciding.repeats.evidence.pairs import Pairs
from featsel.deciding.repeats.evidence.tallies import EVER, EVERYONE, MONTH, REPEATS, USES, YEAR
from featsel.text.dates import DAY

COLUMNS = {
    "days apart": "the case is old",
    "minutes apart": "the case is more than minutes old",
    "dated": "the new ticket says when it came",
    "open": "the case was still open",
    "days closed": "the case had long been closed",
    "lately": "many of the last year's tickets were repeats",
    "busy": "the last month was a busy one",
}
# What only a team that records closings has.
OF_CLOSINGS = ("open", "days closed")


@helper
def fill(pairs: Pairs, evidence: np.ndarray) -> None:
    everyone, has_time = pairs.tallies[EVERYONE], not math.isnan(pairs.asked)
    in_the_month = everyone[EVER, USES] - everyone[MONTH, USES]
    in_the_year = everyone[EVER, USES] - everyone[YEAR, USES]
    repeats = everyone[EVER, REPEATS] - everyone[YEAR, REPEATS]
    lately = math.log((repeats + 2) / (in_the_year + 20)) if has_time else math.nan
    busy = math.log((in_the_month + 2) / (in_the_year + 24)) if has_time else math.nan
    for at, pair in enumerate(evidence):
        apart, closed = pairs.apart[at], pairs.facts[at]["closed"]
        # A closing after the query came is not known to it.
        closed_for = pairs.asked - (closed if closed < pairs.asked else pairs.asked)
        pair["days apart"] = math.log1p(apart / DAY)
        pair["minutes apart"] = math.log1p((DAY if apart > DAY else apart) / 60)
        pair["dated"] = pairs.is_dated
        pair["open"] = int(closed_for == 0) if has_time else math.nan
        pair["days closed"] = math.log1p(closed_for / DAY)
        pair["lately"], pair["busy"] = lately, busy
