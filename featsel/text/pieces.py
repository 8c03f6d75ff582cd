"""Runs of three and four characters within words, which a misspelt word shares with the right one."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featsel.base.arrays import Utf8, longest_row
from featsel.base.compiled import Kernel, helper
from featsel.text.counts import LOG_COUNTS, MOST

# A piece's key is its characters as the digits of a number. Four of them fit 63 bits.
BASE = 55_001
SPACE = 32
STRIDE = 64
# Pieces take thirty times the room of their text. Those of so many stay in the processor's cache.
TEXTS_AT_ONCE = 500


class PieceVectors(NamedTuple):
    """Each text's distinct pieces, in the order in which they come."""

    indptr: np.ndarray
    keys: np.ndarray
    values: np.ndarray


def piece_vectors(openings: Utf8) -> PieceVectors:
    """Cut each opening, which is words with one space between them, into its pieces.

    A word's pieces include the spaces around it. A piece's value is 1 + ln of its count.
    """
    size = 2 * int(openings.offsets[-1] - openings.offsets[0]) + 4 * len(openings.offsets)
    return PieceVectors(*_vectors.suiting(5 * size)(*openings, size, LOG_COUNTS))


def piece_frequencies(openings: Utf8) -> tuple[np.ndarray, np.ndarray]:
    """The keys of the pieces, ascending, and how many of the texts have each."""
    pieces = [piece_vectors(part).keys.copy() for part in openings.in_parts(TEXTS_AT_ONCE)]
    keys, frequencies = (own.to_numpy() for own in pc.value_counts(pa.chunked_array(pieces)).flatten())
    order = np.argsort(keys)
    return keys[order], frequencies[order]


@helper
def spell(data: np.ndarray, start: int, stop: int, digits: np.ndarray) -> int:
    """Fills `digits` from a range of UTF-8, after two spaces and before one, and counts the characters."""
    text, own, bits = data[start : start + in_strides(stop - start)], digits[2:], np.uint8(0)
    for at in range(len(text)):
        own[at] = text[at]
        bits = np.uint8(bits | text[at])
    count = int(stop - start) if bits < 128 else _decode(data[start:stop], own)
    digits[0] = digits[1] = own[count] = SPACE
    return count


@helper
def in_strides(count: int) -> int:
    """Rounded up to what the processor does at once. A loop would do the rest one by one."""
    return (int(count) + STRIDE - 1) // STRIDE * STRIDE


@helper
def _decode(text: np.ndarray, digits: np.ndarray) -> int:
    at, count = 0, 0
    while at < len(text):
        code = np.int64(text[at])
        at += 1
        if code > 127:  # the first byte of a character says how many follow
            more = 1 + int(code >= 224) + int(code >= 240)
            code &= 63 >> more
            for _ in range(more):
                code = code << 6 | np.int64(text[at]) & 63
                at += 1
        # One Hangul syllable would otherwise pass for a space, and cut its word in two.
        digits[count] = code % BASE + int(code > SPACE and code % BASE == SPACE)
        count += 1
    return count


@helper
def piece_key(first: int, second: int, third: int) -> int:
    return (np.int64(first) * BASE + np.int64(second)) * BASE + np.int64(third)


@helper
def _pieces_ending_at(digits: np.ndarray, run: int) -> tuple[int, int]:
    """The keys of a run of three characters, and of the same with the one before."""
    at = np.uint64(run)  # unsigned indices spare Numba its check for negative ones
    three = piece_key(digits[at + np.uint64(1)], digits[at + np.uint64(2)], digits[at + np.uint64(3)])
    return three, np.int64(digits[at]) * BASE**3 + three


@helper
def _cut(digits: np.ndarray, runs: int, pieces: np.ndarray) -> int:
    """Fills `pieces` with the keys of one text's, in the order in which they end, and counts them."""
    count, first, second = np.uint64(0), digits[1:], digits[2:]
    for run in range(runs):
        three, four = _pieces_ending_at(digits, run)
        is_inside = second[run] != SPACE
        pieces[count] = three
        count += np.uint64(is_inside)
        pieces[count] = four
        count += np.uint64(is_inside & (first[run] != SPACE))
    return int(count)


@helper
def _slot_of(key: int, slots: np.ndarray, keys: np.ndarray) -> int:
    """Where a key is in a table of its numbers, or else an empty slot. Number 0 means empty."""
    mask = np.uint64(len(slots) - 1)
    slot = np.uint64(key) & mask
    while (slots[slot] != 0) & (keys[slots[slot]] != key):
        slot = slot + np.uint64(1) & mask
    return slot


@helper
def _table_size(keys: int) -> int:
    size = 4096
    while size < 8 * keys:
        size *= 2
    return size


@Kernel
def _vectors(
    data: np.ndarray, offsets: np.ndarray, most: int, log_counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    vectors = PieceVectors(np.zeros(len(offsets), np.int64), np.empty(most, np.int64), np.empty(most))
    size = 2 * longest_row(offsets, np.arange(len(offsets) - 1)) + 5
    digits, pieces = np.empty(size + STRIDE, np.uint16), np.empty(size, np.int64)
    keys, counts = np.zeros(size, np.int64), np.zeros(size, np.int32)
    slots, taken = np.zeros(_table_size(size // 4), np.uint32), np.empty(size, np.uint64)
    for text in range(len(offsets) - 1):
        distinct, first = 0, vectors.indptr[text]
        runs = spell(data, offsets[text], offsets[text + 1], digits)
        for key in pieces[: _cut(digits, runs, pieces)]:
            slot = _slot_of(key, slots, keys)
            if not slots[slot]:
                distinct += 1
                slots[slot], keys[distinct], counts[distinct], taken[distinct] = distinct, key, 0, slot
            counts[slots[slot]] += 1
        for number in range(1, distinct + 1):
            vectors.keys[first + number - 1] = keys[number]
            vectors.values[first + number - 1] = log_counts[min(counts[number], MOST)]
            slots[taken[number]] = 0
        vectors.indptr[text + 1] = first + distinct
    return vectors.indptr, vectors.keys[: vectors.indptr[-1]], vectors.values[: vectors.indptr[-1]]
