"""How alike the texts are, and how the case stands among the query's other candidates."""

import math

import numpy as np

from featsel.base.compiled import helper
from featsel.deciding.repeats.evidence.pairs import Pairs

# Each name, with what a high value says.
COLUMNS = {
    "similarity": "the texts are alike",
    "log similarity": "the texts have something in common",
    "words": "the texts use the same words",
    "behind": "another case is closer",
    "crowd": "many cases are about as close",
    "fifth best": "five cases are close",
    "rank": "several cases are closer",
}


@helper
def fill(pairs: Pairs, evidence: np.ndarray) -> None:
    best, total = -math.inf, 0.0
    for likeness in pairs.likeness:
        best, total = max(best, likeness), total + likeness
    # Among a handful of cases, the absent ones are not close.
    fifth_best = _nth_highest(pairs.likeness, 5) if len(evidence) >= 5 else 0.0
    for rank, pair in enumerate(evidence):
        likeness = pairs.likeness[rank]
        pair["similarity"] = likeness
        pair["log similarity"] = math.log(likeness + 0.01) if likeness > -0.01 else math.nan
        pair["words"] = pairs.words[rank]
        pair["behind"] = best - likeness
        pair["crowd"] = total / len(evidence)
        pair["fifth best"] = fifth_best
        pair["rank"] = math.log1p(rank)


@helper
def _nth_highest(values: np.ndarray, n: int) -> float:
    """The highest value that at least n of them reach."""
    found = math.inf
    for _ in range(n):
        reaching, next_lower = 0, -math.inf
        for value in values:
            if value >= found:
                reaching += 1
            else:
                next_lower = max(next_lower, value)
        found = found if reaching >= n else next_lower
    return found
