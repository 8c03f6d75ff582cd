"""Small array tools that the kernels share."""

import hashlib
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from featsel.base.compiled import Kernel, frozen, helper

PLACES = 12
NO_KEYS = np.zeros(0, np.int64)

_HASHER = hashlib.blake2b(digest_size=8)


def id_keys(ids: Iterable[str]) -> np.ndarray:
    """The stable hash of each id: its 8-byte BLAKE2b digest, read as a big-endian signed integer."""
    return np.frombuffer(b"".join(map(digest, ids)), ">i8").astype(np.int64)


def id_key(name: str) -> int:
    """The same of one."""
    return int.from_bytes(digest(name), "big", signed=True)


def term_keys(terms: Iterable[str]) -> np.ndarray:
    """The same hash. Terms recur from block to block, so it is remembered."""
    return np.frombuffer(b"".join(map(_remembered_digest, terms)), ">i8").astype(np.int64)


def digest(text: str) -> bytes:
    hasher = _HASHER.copy()  # quicker than making one
    hasher.update(text.encode())
    return hasher.digest()


_remembered_digest = lru_cache(maxsize=2**18)(digest)


def whole(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    """One array that owns its memory, so that pickling it takes nothing else along."""
    parts = values.chunks if isinstance(values, pa.ChunkedArray) else [values]
    array = pa.concat_arrays(parts) if parts else pa.array([], values.type)
    return array.cast(pa.string()) if pa.types.is_large_string(array.type) else array


def one_array(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    """The same with no copy where it is one already."""
    if isinstance(values, pa.Array):
        return values
    return values.chunk(0) if values.num_chunks == 1 else whole(values)


class Utf8(NamedTuple):
    """Some texts as kernels read them."""

    data: np.ndarray  # their bytes
    offsets: np.ndarray  # where each starts, and where the last ends

    def in_parts(self, size: int) -> list["Utf8"]:
        """So many texts at a time. There is always a first part."""
        starts = range(0, max(len(self.offsets) - 1, 1), size)
        return [Utf8(self.data, self.offsets[start : start + size + 1]) for start in starts]

    def text_at(self, row: int) -> str:
        return str(self.data.data[self.offsets.item(row) : self.offsets.item(row + 1)], "utf-8")


def text_buffers(texts: pa.Array | pa.ChunkedArray) -> Utf8:
    """The bytes of some texts, and where each starts. Nothing is copied."""
    texts = one_array(texts)
    _, offsets, data = texts.buffers()
    starts = (
        np.frombuffer(offsets, np.int32, len(texts) + 1, 4 * texts.offset)
        if len(texts)
        else np.zeros(1, np.int32)
    )
    return Utf8(frozen(np.frombuffer(data or b"", np.uint8)), frozen(starts))


def texts_of(data: np.ndarray | bytearray, offsets: np.ndarray) -> pa.Array:
    """From their bytes, and where each starts."""
    buffers = pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(data)
    return pa.StringArray.from_buffers(len(offsets) - 1, *buffers)


def mask_of(values: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """Null counts as false."""
    values = one_array(values)
    return (values.fill_null(False) if values.null_count else values).to_numpy(zero_copy_only=False)


def positions_in(table: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Where each value stands in an ascending table, or -1."""
    if not len(table):
        return repeated(-1, len(values))
    places = table.searchsorted(values)
    places[table.take(places, mode="clip") != values] = -1
    return places


def repeated(value: int, count: int) -> np.ndarray:
    """`np.full` of a whole number, at a third of its fixed cost."""
    values = np.empty(count, np.int64)
    values.fill(value)
    return values


def owners_of(offsets: np.ndarray) -> np.ndarray:
    """The row of each entry."""
    return np.arange(len(offsets) - 1).repeat(offsets[1:] - offsets[:-1])


@helper
def longest_row(offsets: np.ndarray, rows: np.ndarray) -> int:
    """The most entries that any of some rows has, for kernels."""
    longest = 0
    for row in rows:
        longest = max(longest, int(offsets[row + 1] - offsets[row]))
    return longest


def row_sums(offsets: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each row is added up by itself, so its sum does not depend on the rows beside it."""
    sums, filled = np.zeros(len(offsets) - 1, values.dtype), (offsets[1:] > offsets[:-1]).nonzero()[0]
    if len(filled):
        sums[filled] = np.add.reduceat(values, offsets[filled])
    return sums


def mix(values: np.ndarray, seed: int = 0) -> np.ndarray:
    """SplitMix64: well-spread unsigned hashes of 64-bit integers, different for each seed."""
    bits = values.astype(np.uint64) + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@helper
def mixed(value: int, seed: int) -> np.uint64:
    """`mix` of one number, for kernels."""
    bits = np.uint64(value) + np.uint64(seed + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def hash_fractions(keys: np.ndarray, seed: int) -> np.ndarray:
    """A number in [0, 1) for each document, for samples that do not depend on partitioning."""
    return (mix(keys, seed) >> np.uint64(11)) / 2.0**53


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, out=offsets[1:], dtype=np.int64)
    return offsets


def spans(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The ranges start, start + 1, ... of the given lengths, end to end."""
    offsets = offsets_of(lengths)
    return (starts - offsets[:-1]).repeat(lengths) + np.arange(offsets[-1])


def sorted_distinct(*arrays: np.ndarray) -> np.ndarray:
    """The integers that are in any of them. NumPy 2.3's `unique` hashes, which is far slower for keys."""
    # Several arrays mostly ascend already, and the stable sort makes use of that.
    values = np.concatenate(arrays)
    values.sort(kind="stable" if len(arrays) > 1 else None)
    return values[run_starts(values)]


def run_starts(values: np.ndarray) -> np.ndarray:
    """Where each run of equal neighbours begins."""
    is_start = np.empty(len(values), bool)
    is_start[:1], is_start[1:] = True, values[1:] != values[:-1]
    return is_start.nonzero()[0]


def places_in_runs(values: np.ndarray) -> np.ndarray:
    """0, 1, 2, ... within each run of equal neighbours."""
    starts = run_starts(values)
    firsts = np.zeros(len(values), np.int64)
    firsts[starts] = starts
    return np.arange(len(values)) - np.maximum.accumulate(firsts)


def among_first(values: np.ndarray, count: int) -> np.ndarray:
    """The places of those ascending values that have fewer than so many equal ones before them."""
    return _among_first.suiting(len(values))(values, count)


@Kernel
def _among_first(values: np.ndarray, count: int) -> np.ndarray:
    places, size = np.empty(len(values), np.int64), 0
    for at in range(len(values)):
        places[size] = at
        size += int(at < count or values[at - count] != values[at])
    return places[:size]


@helper
def rounded(value: float, places: int) -> float:
    """`np.round` of one number, for kernels."""
    return np.rint(value * 10.0**places) / 10.0**places


@helper
def shell_sort(values: np.ndarray) -> None:
    """Sorts in place, for kernels. Numba compiles this far sooner than its own sort."""
    gap = len(values)
    while gap > 1:
        gap = max(gap * 5 // 13, 1)
        for at in range(gap, len(values)):
            value, place = values[at], at
            while place >= gap and values[place - gap] > value:
                values[place] = values[place - gap]
                place -= gap
            values[place] = value


def best_first(scores: np.ndarray, *tie_breaks: np.ndarray) -> np.ndarray:
    """Positions by rounded score, then by each tie-break (higher first), then by position."""
    return np.lexsort([-np.round(key, PLACES) for key in reversed((scores, *tie_breaks))])


def on_grid(values: np.ndarray, bound: float) -> np.ndarray:
    """Round values so that any sum of them whose size stays within `bound` is exact.

    Exact sums do not depend on the order of addition, and so not on partitioning.
    """
    step = 2.0 ** (np.ceil(np.log2(max(bound, 1.0))) - 52)
    steps = np.asarray(values * (1 / step))
    np.rint(steps, out=steps)
    steps *= step
    return steps


def ratio(top: np.ndarray | float, bottom: np.ndarray | float) -> np.ndarray:
    """top / bottom, and 0 where bottom is 0."""
    return np.divide(top, bottom, out=np.zeros(np.broadcast(top, bottom).shape), where=bottom != 0)


def as_records(numbers: np.ndarray, record: np.dtype) -> np.ndarray:
    """The rows of a matrix under their names. NumPy makes and copies a matrix far sooner than records."""
    return np.ndarray(len(numbers), record, numbers)


def unit_rows(values: np.ndarray) -> np.ndarray:
    return values * ratio(1.0, np.sqrt((values * values).sum(axis=1, keepdims=True)))


def conformed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """The table with the schema's columns and types. A column that it lacks is null."""
    if table.schema.equals(schema, check_metadata=True):
        return table
    present = set(table.column_names)
    columns = [table[own.name] if own.name in present else pa.nulls(len(table), own.type) for own in schema]
    cast = [
        values if values.type == own.type else values.cast(own.type)
        for values, own in zip(columns, schema, strict=True)
    ]
    return pa.table(cast, schema=schema)


def with_columns(table: pa.Table, **columns: Any) -> pa.Table:
    """The table with those columns replaced or appended. A plain value is given to every row."""
    for name, values in columns.items():
        is_plain = isinstance(values, bool | int | str)
        values = (
            pa.repeat(values, len(table))
            if is_plain
            else pa.array(values)
            if isinstance(values, np.ndarray)
            else values
        )
        at = table.schema.get_field_index(name)
        table = table.append_column(name, values) if at < 0 else table.set_column(at, name, values)
    return table
