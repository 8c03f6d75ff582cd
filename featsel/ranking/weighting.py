"""The weight of each term of a text under `words`."""

import math
from dataclasses import dataclass

import numpy as np

from featsel.base.arrays import row_sums
from featsel.base.compiled import Kernel
from featsel.base.key_table import places_of
from featsel.base.settings import WordSettings
from featsel.ranking.lexicon import Lexicon
from featsel.text.counting import BODY, BOILERPLATE, TITLE
from featsel.text.counts import LOG_COUNTS, Counts

# Boilerplate's vector is at most this share of the length of the reporter's own words.
_MOST_BOILERPLATE = 0.5
_LEAST_WEIGHT = 0.1


@dataclass(frozen=True)
class Weighting:
    """It is stored with a model, and its defaults are those of format 2."""

    rarity_power: float = 1.0
    saturation: float | None = None  # BM25's k1, for a text with no title
    weighs_openings: bool = False  # whether that of a text with no title counts only as far as it covers it

    @staticmethod
    def current() -> "Weighting":
        return Weighting(rarity_power=0.85, saturation=1.2, weighs_openings=True)

    def of(self, terms: Counts, lexicon: Lexicon, settings: WordSettings) -> tuple[np.ndarray, np.ndarray]:
        """For each entry, (1 + ln count) × a power of the IDF; and the length of each text's vector."""
        return _weigh.suiting(10 * len(terms.indices))(
            *terms.arrays,
            *lexicon.layout(len(terms.keys), self.rarity_power),
            LOG_COUNTS,
            settings.title_weight,
            float(self.saturation or 0),
            float(settings.boilerplate_weight),
        )


def lengths_of(indptr: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.sqrt(row_sums(indptr, weights * weights))


@Kernel
def _weigh(
    keys: np.ndarray, indptr: np.ndarray, indices: np.ndarray, values: np.ndarray, known: np.ndarray,
    slots: np.ndarray, rarities: np.ndarray, log_counts: np.ndarray, title_weight: int, saturation: float,
    boilerplate_weight: float,
) -> tuple[np.ndarray, np.ndarray]:  # fmt: skip
    places = places_of(keys, known, slots)
    weights, lengths = np.empty(len(indices)), np.empty(len(indptr) - 1)
    for text in range(len(lengths)):
        start, stop = indptr[text], indptr[text + 1]
        # With no title to say what matters, having each of the query's words counts for more than repeats.
        saturates = saturation > 0
        for entry in range(start, stop):
            saturates &= values[entry, TITLE] == 0
        own_squares = other_squares = 0.0
        for entry in range(start, stop):
            own_count = title_weight * int(values[entry, TITLE]) + int(values[entry, BODY])
            count = own_count if own_count else int(values[entry, BOILERPLATE])
            damped = count * (1 + saturation) / (count + saturation) if saturates else log_counts[count]
            weights[entry] = weight = damped * rarities[places[indices[entry]]]
            own_squares += weight * weight if own_count else 0.0
            other_squares += 0.0 if own_count else weight * weight
        factor = 0.0
        if other_squares:
            factor = _MOST_BOILERPLATE * math.sqrt(own_squares / other_squares)
            factor = min(max(factor, _LEAST_WEIGHT), boilerplate_weight)
            for entry in range(start, stop):
                if not (values[entry, TITLE] or values[entry, BODY]):
                    weights[entry] *= factor
        lengths[text] = math.sqrt(own_squares + factor * factor * other_squares)
    return weights, lengths
