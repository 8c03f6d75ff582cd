"""A quick upper bound on the product of a query's pieces with an opening's.

An opening's sketch has a place for each of its pieces of three: its slot, and whether this is that slot's
first use, its second or a later one. The bound takes each to be all the query's pieces that end in its slot.
"""

import math
from typing import NamedTuple

import numpy as np

from featsel.base.arrays import Utf8, longest_row
from featsel.base.compiled import Kernel, helper
from featsel.text.piece_products import SLOTS, load_opening, room_for_opening
from featsel.text.pieces import BASE, SPACE

# What a first, a second and at most a later use add to a log count.
_GAINS = (1.0, math.log(2), math.log(3 / 2))
PLACES = SLOTS * len(_GAINS)
# A place's value is in these units, since small whole numbers add up sooner.
_UNIT, _MOST_UNITS = 2.0**-7, 2**16 - 1


class Sketches(NamedTuple):
    starts: np.ndarray
    places: np.ndarray  # one spare follows, so that any start can be read


NO_SKETCHES = Sketches(np.zeros(0, np.int64), np.zeros(0, np.uint16))


def sketches_of(openings: Utf8) -> Sketches:
    return Sketches(*_sketches.compiled(*openings))


@helper
def set_values(place_values: np.ndarray, keys: np.ndarray, values: np.ndarray) -> None:
    """Adds one query's `PieceVectors` to a number for each of the PLACES."""
    for at in range(len(keys)):
        for use in range(len(_GAINS)):
            place, units = _place(keys[at], use), int(values[at] * _GAINS[use] / _UNIT) + 1
            place_values[place] = min(int(place_values[place]) + units, _MOST_UNITS)


@helper
def clear_values(place_values: np.ndarray, keys: np.ndarray) -> None:
    for key in keys:
        for use in range(len(_GAINS)):
            place_values[_place(key, use)] = 0


@helper
def ceiling(place_values: np.ndarray, sketches: Sketches, row: int) -> float:
    units = 0
    for at in range(np.uint64(sketches.starts[row]), np.uint64(sketches.starts[row + 1])):
        units += int(place_values[sketches.places[at]])
    return units * _UNIT


@helper
def _place(key: int, use: int) -> np.uint64:
    return np.uint64(key) % np.uint64(BASE**3) % np.uint64(SLOTS) + np.uint64(use * SLOTS)


@Kernel
def _sketches(data: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rows = np.arange(len(offsets) - 1)
    opening, uses = room_for_opening(longest_row(offsets, rows)), np.zeros(SLOTS, np.uint16)
    starts, places, end = (
        np.zeros(len(offsets), np.int64),
        np.zeros(offsets[-1] - offsets[0] + 1, np.uint16),
        0,
    )
    for row in rows:
        slots = opening.slots[: load_opening(opening, data, offsets[row], offsets[row + 1])]
        for at, slot in enumerate(slots):
            if opening.digits[at + 2] != SPACE:  # no piece has one in its middle
                places[end], end = slot + uses[slot] * SLOTS, end + 1
                uses[slot] = min(uses[slot] + 1, len(_GAINS) - 1)
        for slot in slots:
            uses[slot] = 0
        starts[row + 1] = end
    return starts, places[: end + 1]
