"""What only a case's own segment can tell of a pair. The rest of the evidence is worked out from this."""

import math

import numpy as np

from featsel.base.compiled import Kernel
from featsel.deciding.repeats.evidence import meaning, views
from featsel.deciding.repeats.evidence.pairs import seconds_or_nan
from featsel.ranking.lexicon import Lexicon
from featsel.search.picked import Picked
from featsel.text.dates import NO_TIME
from featsel.text.distinctions import CODES, POLARITY, are_opposites, have_other_codes
from featsel.text.tags import TAG
from featsel.text.texts import EMBEDDING, Texts

# These facts are evidence as they stand, each with what a high value says.
COLUMNS = views.FACTS | {
    "told apart": 'they have different error codes or versions, or only one title has a "not"',
    "other tags": 'the titles start with different tags, such as "iOS:" and "Android:"',
}
FACTS = np.dtype([(name, float) for name in (*COLUMNS, "time", "closed", "meaning", "same reporter")])
_HASHES = (CODES, POLARITY, TAG, "reporter")
# Columns of the index, each with the number that stands for no value.
_STORED = (*((name, 0) for name in _HASHES), ("time", NO_TIME), ("closed", NO_TIME))
_CODES, _POLARITY, _TAG, _REPORTER, _TIME, _CLOSED = range(6)


def note_facts(
    lexicon: Lexicon, texts: Texts, queries: np.ndarray, picked: Picked, facts: np.ndarray
) -> None:
    """Fills the records of the picked cases. `queries` are those of all the records."""
    asked, hashes, end = views.side(texts.terms, lexicon), texts.hash_columns(_HASHES), 0
    for segment, rows in picked.runs:
        places = picked.places[end : (end := end + len(rows))]
        cases, stored = (
            views.case_side(lexicon, segment, rows, len(texts.terms.keys)),
            segment.number_rows(_STORED),
        )
        kernel = _note.suiting(len(rows), views.MOST_INTERPRETED)
        kernel(asked, hashes, cases, stored, rows, queries, lexicon.highest_rarity, places, facts)
    if EMBEDDING in texts.columns:
        facts["meaning"][picked.places] = meaning.cosines(texts, queries[picked.places], picked)


@Kernel
def _note(
    asked: tuple, hashes: np.ndarray, cases: tuple, stored: np.ndarray, rows: np.ndarray, queries: np.ndarray,
    highest_rarity: float, places: np.ndarray, facts: np.ndarray,
) -> None:  # fmt: skip
    views.compare(asked, cases, queries, highest_rarity, places, facts)
    for at, place in enumerate(places):
        pair, ours, theirs = facts[place], hashes[queries[place]], stored[rows[at]]
        pair["time"] = seconds_or_nan(theirs[_TIME])
        pair["closed"] = seconds_or_nan(theirs[_CLOSED])
        codes_differ = have_other_codes(ours[_CODES], theirs[_CODES])
        pair["told apart"] = codes_differ or are_opposites(ours[_POLARITY], theirs[_POLARITY])
        pair["other tags"] = have_other_codes(ours[_TAG], theirs[_TAG])
        are_known = ours[_REPORTER] != 0 and theirs[_REPORTER] != 0
        pair["same reporter"] = int(ours[_REPORTER] == theirs[_REPORTER]) if are_known else math.nan
        pair["meaning"] = math.nan
