"""Whether the case is one of a wave: close reports of the last hour, as an outage brings them."""

import numpy as np

from featsel.base.compiled import helper
from featsel.deciding.repeats.evidence.pairs import Pairs
from featsel.deciding.repeats.evidence.tallies import EVERYONE, MINUTES, NOW, USES

COLUMNS = {"wave": "the case is one of the close reports of the last hour"}
_HOUR, _CLOSE = 3600, 0.45
# Where tickets pour in, as during an import, some are close by chance.
_MOST_OTHERS_TO_A_REPORT = 5


@helper
def fill(pairs: Pairs, evidence: np.ndarray) -> None:
    """The number of reports in the wave, and 0 for a case that is in none."""
    size, everyone = 0, pairs.tallies[EVERYONE]
    for at in range(len(evidence)):
        size += int(_is_in_wave(pairs, at))
    if everyone[NOW, USES] - everyone[MINUTES, USES] > _MOST_OTHERS_TO_A_REPORT * size:
        size = 0
    for at, pair in enumerate(evidence):
        pair["wave"] = size if _is_in_wave(pairs, at) else 0


@helper
def _is_in_wave(pairs: Pairs, at: int) -> bool:
    facts = pairs.facts[at]
    # One person's tasks for each component are no wave.
    is_a_variant = facts["sibling"] > 0 or facts["other codes"] > 0 or facts["other tags"] > 0
    is_a_task = is_a_variant or facts["same reporter"] == 1
    return pairs.is_dated and pairs.apart[at] <= _HOUR and pairs.likeness[at] >= _CLOSE and not is_a_task
