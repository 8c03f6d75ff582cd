"""What the fields that a reporter fills in say, such as the component."""

import numpy as np

from featsel.deciding.repeats.evidence.tallies import EVER, EVERYONE, MONTH, REPEATS, USES
from featsel.documents.cells import field_name
from featsel.search.picked import Picked
from featsel.search.shortlist import Shortlist
from featsel.text.texts import Texts

_OF_EACH_FIELD = {
    "same value": "both have the same {}",
    "same rare value": "both have the same rare {}",
    "uses": "the new ticket's {} has been used often",
    "repeats": "tickets with this {} were often repeats",
    "recent uses": "the new ticket's {} was mostly used in the last month",
}
_SMOOTHING = 10


def columns(fields: tuple[str, ...]) -> dict[str, str]:
    """Each name, with what a high value says."""
    return {
        _name(at, kind): meaning.format(field)
        for at, field in enumerate(fields)
        for kind, meaning in _OF_EACH_FIELD.items()
    }


def names(count: int) -> tuple[str, ...]:
    return tuple(_name(at, kind) for at in range(count) for kind in _OF_EACH_FIELD)


def same_values(count: int, texts: Texts, queries: np.ndarray, picked: Picked) -> np.ndarray:
    """Pairs × fields."""
    own = list(map(field_name, range(count)))
    ours = np.column_stack([texts.hashes(name) for name in own])
    return ours[queries] == picked.numbers(tuple((name, 0) for name in own))


def evidence(texts: Texts, cases: Shortlist, tallies: np.ndarray, have_times: np.ndarray) -> np.ndarray:
    """Pairs × `names`. The tallies and `have_times` are the queries'."""
    everyone, queries = tallies[:, EVERYONE, EVER], cases.queries
    usual_rate = (everyone[:, REPEATS] + 1) / (everyone[:, USES] + 2)
    found = []
    for at, is_same in enumerate(cases.same_values.T):
        uses = tallies[:, at, EVER, USES]
        rate = (tallies[:, at, EVER, REPEATS] + _SMOOTHING * usual_rate) / (uses + _SMOOTHING)
        recent = np.log((uses - tallies[:, at, MONTH, USES] + 1) / (uses + 2))
        values = {
            "same value": is_same,
            "same rare value": is_same * np.log((everyone[:, USES] + 1) / (uses + 1))[queries],
            "uses": np.log(uses + 1)[queries],
            "repeats": np.log(rate / usual_rate)[queries],
            "recent uses": np.where(have_times, recent, np.nan)[queries],
        }
        is_empty = (texts.hashes(field_name(at)) == 0)[queries]
        found += [np.where(is_empty, np.nan, values[kind]) for kind in _OF_EACH_FIELD]
    return np.column_stack(found)


def _name(position: int, kind: str) -> str:
    return f"field {position}: {kind}"
