"""Finding 64-bit keys among many: by binary search at first, and by hashing once that has paid off."""

from typing import NamedTuple

import numpy as np

from featsel.base.arrays import positions_in
from featsel.base.compiled import Kernel, allocating_helper, frozen, helper

_SPREAD = 0x5851F42D4C957F2D
_LEAST_KEYS = 300_000
_DOUBTFUL = -2


class Slots(NamedTuple):
    """A table as kernels read it."""

    keys: np.ndarray
    slots: np.ndarray  # each holds a key's place + 1, or 0. With none, the keys are searched by halving.


class KeyTable:
    def __init__(self, keys: np.ndarray) -> None:
        """`keys` ascend."""
        # A mapped array may be unaligned, and then every search would copy it.
        self._layout = Slots(frozen(np.require(keys, requirements="A")), np.zeros(0, np.int32))

    def places(self, keys: np.ndarray) -> np.ndarray:
        """Where each key stands, or -1."""
        layout = self.layout(len(keys))
        if not len(layout.slots):
            return positions_in(layout.keys, keys)
        # A copy has one type, whatever the keys were a view of, and so needs only one compiled form.
        return _find.compiled(keys.copy(), *layout)

    def find(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The positions of those keys that are here, and where they stand."""
        layout = self.layout(len(keys))
        if len(layout.slots):
            return _find_present.compiled(*layout, keys.copy())
        places = positions_in(layout.keys, keys)
        return np.flatnonzero(places >= 0), places[places >= 0]

    def layout(self, wanted: int) -> Slots:
        """For a kernel that will look for that many keys with `place_of`."""
        if not len(self._layout.slots) and _fill.is_worth(wanted, _LEAST_KEYS):
            keys = self._layout.keys
            slots = np.zeros(2 ** (3 * len(keys)).bit_length(), np.int32)
            _fill.compiled(keys, slots)
            self._layout = Slots(keys, slots)
        return self._layout


@helper
def home_slot(key: int, size: int) -> int:
    """The first slot to try for a key, in a table whose size is a power of two."""
    mixed = (key ^ (key >> 32)) * _SPREAD
    return np.uint64((mixed >> 32) & (size - 1))


@helper
def slot_of(key: int, slots: np.ndarray, keys: np.ndarray) -> int:
    """The slot that holds a key's place in `keys` + 1, or else the empty one where it belongs."""
    slot = home_slot(key, len(slots))
    while slots[slot] != 0 and keys[slots[slot] - 1] != key:
        slot = (slot + np.uint64(1)) & np.uint64(len(slots) - 1)
    return slot


@helper
def place_of(key: int, keys: np.ndarray, slots: np.ndarray) -> int:
    """Where a key stands in a table's `Slots`, or -1."""
    if len(slots):
        return np.int64(slots[slot_of(key, slots, keys)]) - 1
    return sorted_place(key, keys)


@helper
def sorted_place(key: int, keys: np.ndarray) -> int:
    """Where a key stands among ascending keys, or -1."""
    low, size = 0, len(keys)
    while size > 1:
        half = size // 2
        low, size = low + half if keys[low + half] <= key else low, size - half
    return low if size and keys[low] == key else -1


@Kernel
def _fill(keys: np.ndarray, slots: np.ndarray) -> None:
    for place in range(len(keys)):
        slots[slot_of(keys[place], slots, keys)] = place + 1


@allocating_helper
def places_of(keys: np.ndarray, known: np.ndarray, slots: np.ndarray) -> np.ndarray:
    """`place_of` many keys."""
    places = np.empty(len(keys), np.int64)
    if len(slots) and len(known):
        # Nearly every key is in the first slot tried, or that is empty. With no branch in these two loops,
        # their waits for memory overlap.
        for at in range(len(keys)):
            places[at] = slots[home_slot(keys[at], len(slots))] - 1
        for at in range(len(keys)):
            is_wrong = (known[places[at]] != keys[at]) & (places[at] >= 0)
            places[at] -= (places[at] - _DOUBTFUL) * int(is_wrong)
    else:
        places[:] = _DOUBTFUL
    for at in range(len(keys)):
        if places[at] == _DOUBTFUL:
            places[at] = place_of(keys[at], known, slots)
    return places


_find = Kernel(places_of)


@Kernel
def _find_present(known: np.ndarray, slots: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    positions, places, count = np.empty(len(keys), np.int64), places_of(keys, known, slots), 0
    for at in range(len(keys)):
        positions[count], places[count] = at, places[at]
        count += int(places[count] >= 0)
    return positions[:count], places[:count]
