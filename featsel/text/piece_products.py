"""The product of a query's pieces with those of a case's opening.

Cutting a few candidates again is quicker than fetching their pieces, which would triple the index.
A window is four characters, packed into 64 bits with the first one lowest. It holds a piece of four,
and in its last three characters a piece of three.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from featsel.base.compiled import allocating_helper, helper
from featsel.text.counts import LOG_COUNTS, MOST
from featsel.text.pieces import BASE, STRIDE, in_strides, piece_key, spell

SLOTS = 2**13
_DIGIT = 2**16
# A query's window, with the values of its two pieces and their counts in an opening.
# A value is 0 where another window stands for that piece.
_WINDOW = np.dtype(
    [
        ("characters", np.uint64),
        ("three", float),
        ("four", float),
        ("threes", np.uint32),
        ("fours", np.uint32),
    ],
    align=True,
)


class Query(NamedTuple):
    """One query's windows, numbered from 1, in a hash table by their last three characters."""

    is_taken: np.ndarray  # of each slot
    firsts: np.ndarray  # the first window of each slot that is taken
    nexts: np.ndarray  # the next window in the same slot, or 0
    windows: np.ndarray


class Opening(NamedTuple):
    """Room for one opening's characters, and for each of its windows."""

    digits: np.ndarray
    windows: np.ndarray  # the same memory
    slots: np.ndarray
    passed: np.ndarray  # the windows whose slots are taken


@allocating_helper
def room_for_query(pieces: int) -> Query:
    size = pieces + 1
    return Query(
        np.empty(SLOTS, np.uint8), np.empty(SLOTS, np.uint32), np.empty(size, np.uint32),
        np.zeros(size, _WINDOW),
    )  # fmt: skip


@allocating_helper
def room_for_opening(characters: int) -> Opening:
    size = in_strides(characters)
    digits = np.zeros(size + STRIDE, np.uint16)
    windows = as_strided(digits.view(np.uint64), (size,), (2,))
    return Opening(digits, windows, np.zeros(size + 1, np.uint16), np.empty(size + 1, np.uint32))


@helper
def _packed(first: np.uint64, second: np.uint64, third: np.uint64, fourth: np.uint64) -> np.uint64:
    digit = np.uint64(_DIGIT)
    return first + digit * (second + digit * (third + digit * fourth))


@helper
def load_query(query: Query, keys: np.ndarray, values: np.ndarray) -> int:
    """From its `PieceVectors`. Returns the number of its windows."""
    query.is_taken[:] = 0
    count, last_key, base = 0, np.uint64(0), np.uint64(BASE)
    for at in range(len(keys)):
        key = np.uint64(keys[at])
        first, three = key // (base * base * base), key % (base * base * base)
        # A piece of four comes right after its piece of three, unless that has come before.
        if three != last_key or not count:
            count, slot = count + 1, three % np.uint64(SLOTS)
            query.nexts[count] = query.firsts[slot] if query.is_taken[slot] else 0
            query.firsts[slot], query.is_taken[slot] = count, 1
            query.windows[count]["three"] = query.windows[count]["four"] = 0
        window, last_key = query.windows[count], key
        window["characters"] = _packed(first, three // (base * base), three // base % base, three % base)
        window["three"] += 0.0 if first else values[at]
        window["four"] += values[at] if first else 0.0
    return count


@helper
def product(query: Query, windows: int, opening: Opening, data: np.ndarray, start: int, stop: int) -> float:
    """With the opening in a range of UTF-8: the sum of each piece's value × its log count there."""
    passed = _sift(query, opening, load_opening(opening, data, start, stop))
    for place in opening.passed[:passed]:
        number, characters = query.firsts[opening.slots[place]], opening.windows[place]
        while True:
            window = query.windows[number]
            difference = window["characters"] ^ characters
            window["threes"] += np.uint32(difference < np.uint64(_DIGIT))
            window["fours"] += np.uint32(difference == np.uint64(0))
            number = query.nexts[number]
            if not number:
                break
    total = 0.0
    for window in query.windows[1 : windows + 1]:
        total += window["three"] * _log_count(window["threes"]) + window["four"] * _log_count(window["fours"])
        window["threes"] = window["fours"] = 0
    return total


@helper
def load_opening(opening: Opening, data: np.ndarray, start: int, stop: int) -> int:
    """From a range of UTF-8. Returns the number of its windows."""
    count, slots = spell(data, start, stop, opening.digits), opening.slots
    second, third, fourth = opening.digits[1:], opening.digits[2:], opening.digits[3:]
    # This loop stands alone, so that the processor does many windows at once.
    for place in range(in_strides(count)):
        slots[place] = np.uint16(piece_key(second[place], third[place], fourth[place])) & (SLOTS - 1)
    return count


@helper
def _sift(query: Query, opening: Opening, count: int) -> int:
    """Notes which of the opening's windows the query may have, and counts those."""
    passed = np.uint64(0)
    for place in range(count):
        opening.passed[passed] = place
        passed += np.uint64(query.is_taken[opening.slots[place]])
    return int(passed)


@helper
def _log_count(count: int) -> float:
    return LOG_COUNTS[min(count, np.uint32(MOST))]
