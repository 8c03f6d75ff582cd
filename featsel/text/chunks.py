"""One compiled pass that cuts texts at sure separators and numbers the distinct chunks."""

import numpy as np
import pyarrow as pa

from featsel.compiled import Kernel

SEPARATOR, LETTER, JOINER = 0, 1, 2


def byte_kinds(letters: str, joiners: str = "") -> np.ndarray:
    """Beside ASCII's letters and digits and all other scripts. A joiner counts only between letters."""
    kinds = np.array([byte > 127 or chr(byte).isalnum() for byte in range(256)], np.uint8)
    kinds[list(letters.encode())], kinds[list(joiners.encode())] = LETTER, JOINER
    return kinds


def cut(data: bytes, offsets: np.ndarray, kinds: np.ndarray) -> tuple[pa.Array, np.ndarray, np.ndarray]:
    """The distinct chunks, each text's chunks as their numbers, and where each text's numbers start."""
    kernel = _cut.suiting(len(data))
    codes, starts, spelt, ends = kernel(np.frombuffer(data, np.uint8), offsets.astype(np.int64), kinds)
    return pa.StringArray.from_buffers(len(ends) - 1, pa.py_buffer(ends), pa.py_buffer(spelt)), codes, starts


@Kernel
def _cut(
    data: np.ndarray, offsets: np.ndarray, kinds: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    most = len(data) // 2 + len(offsets)
    codes, starts = np.empty(most, np.int32), np.zeros(len(offsets), np.int64)
    spelt, ends = np.empty(len(data), np.uint8), np.zeros(most + 1, np.int32)
    hashes, slots = np.empty(most, np.int64), np.full(1024, -1, np.int32)
    count = distinct = 0
    for text in range(len(offsets) - 1):
        at, stop = offsets[text], offsets[text + 1]
        while at < stop:
            if kinds[data[at]] != LETTER:
                at += 1
                continue
            first, value = at, np.int64(0)
            while at < stop:
                kind = kinds[data[at]]
                if kind != LETTER and not (
                    kind == JOINER and at + 1 < stop and kinds[data[at + 1]] == LETTER
                ):
                    break
                value = ((value + data[at]) * 1000003) & 0xFFFFFFFFFF
                at += 1
            value ^= value >> 20
            size, slot = at - first, value & (len(slots) - 1)
            code = slots[slot]
            while code >= 0:
                if hashes[code] == value and ends[code + 1] - ends[code] == size:
                    same = 0
                    while same < size and spelt[ends[code] + same] == data[first + same]:
                        same += 1
                    if same == size:
                        break
                slot = (slot + 1) & (len(slots) - 1)
                code = slots[slot]
            if code < 0:
                code, end = np.int32(distinct), ends[distinct]
                for step in range(size):
                    spelt[end + step] = data[first + step]
                slots[slot], hashes[code], ends[code + 1] = code, value, end + size
                distinct += 1
                if 2 * distinct > len(slots):
                    slots = np.full(4 * len(slots), -1, np.int32)
                    for known in range(distinct):
                        slot = hashes[known] & (len(slots) - 1)
                        while slots[slot] >= 0:
                            slot = (slot + 1) & (len(slots) - 1)
                        slots[slot] = known
            codes[count] = code
            count += 1
        starts[text + 1] = count
    return codes[:count], starts, spelt[: ends[distinct]].copy(), ends[: distinct + 1].copy()
