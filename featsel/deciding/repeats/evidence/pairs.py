"""A query and its candidates, with all that the kinds of evidence are worked out from."""

import math
from typing import NamedTuple

import numpy as np

from featsel.base.compiled import helper
from featsel.text.dates import NO_TIME


class Pairs(NamedTuple):
    """Of one query, the closest first. A number that is unknown is NaN."""

    facts: np.ndarray  # the records of `facts.py`
    problems: np.ndarray  # what the query knows of each case's
    likeness: np.ndarray  # the similarity, whatever the case's age
    words: np.ndarray  # the same by words alone
    apart: np.ndarray  # the seconds between the query and the case
    asked: float  # when the query came
    is_dated: bool  # whether it says so. One that does not is taken to come now.
    has_reporter: bool
    tallies: np.ndarray  # the query's, as `tallies.py` gives them


@helper
def seconds_or_nan(time: int) -> float:
    return math.nan if time == NO_TIME else float(time)
