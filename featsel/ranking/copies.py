"""Near-identical cases: hashes on which they are likely to meet, and the cosine that decides.

A case is the set of its terms, each weighted by its rarity. Two cases share a weighted MinHash with a
chance near their weighted Jaccard index. They meet if they share all the hashes of any band, and are compared
if they share enough of the other hashes too.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featsel.base.arrays import (
    PLACES,
    hash_fractions,
    id_keys,
    mix,
    offsets_of,
    owners_of,
    positions_in,
    ratio,
    row_sums,
    whole,
)
from featsel.base.compiled import Kernel
from featsel.search.filters import joined_values
from featsel.search.segment import Segment
from featsel.text.counting import BODY, TITLE
from featsel.text.counts import Counts
from featsel.text.dates import NO_TIME
from featsel.text.distinctions import CODES, POLARITY
from featsel.text.texts import hashes_in
from featsel.text.word_facts import are_serial

_HASHES = 96
# A fingerprint keeps four bits of each hash, so one pair of hashes in 16 agrees by chance.
_FINGERPRINT, _BY_CHANCE = pa.binary(_HASHES // 2), 1 / 16
# The share of the hashes that agree is seldom so far below the Jaccard index: three standard deviations.
_MARGIN = 0.15
_SLIGHT, _MACHINE_SERIALS, _SERIALS_BESIDE_CODES = 0.1, 4, 3
_SWAP_WEIGHT, _MOST_SWAPS = 3, 2


@dataclass(frozen=True)
class Copies:
    rarities: Callable[[np.ndarray], np.ndarray]
    least: float
    same: tuple[str, ...]
    reads_fields: bool = False  # whether the terms tell titles, boilerplate and serial numbers from the rest
    knows_codes: bool = False  # whether error codes are compared by themselves, so that fewer numbers count

    def sketch(self, segment: Segment, passes: np.ndarray) -> pa.Table:
        """For each case that passes and has terms: key, id, time, terms, fingerprint and bands' hashes."""
        cases = segment.texts.where(passes & (np.diff(segment.content.terms.indptr) > 0))
        terms, rows = cases.terms, 4 if self.least >= 0.65 else 3 if self.least >= 0.45 else 2
        are_slight, salts = self._are_slight(terms), np.zeros(len(cases), np.int64)
        squares = _weights(self.rarities(terms.keys)[terms.indices], are_slight) ** 2
        if self.same:
            salts = id_keys(joined_values(cases.table, self.same).to_pylist())
        bands = []
        minhashes: list[np.ndarray] = []
        for band in range(_HASHES // rows):
            seeds = range(band * rows, (band + 1) * rows)
            draws = np.stack([-np.log1p(-hash_fractions(terms.keys, seed)) for seed in seeds], axis=1)
            winners = np.zeros((len(cases), rows), np.int32)
            _lowest.suiting(rows * len(terms.indices))(
                terms.indptr.copy(), terms.indices.copy(), squares, draws, winners
            )
            hashes = mix(salts, band)
            for column in winners.T:
                hashes = mix(hashes ^ terms.keys[column].view(np.uint64))
                minhashes.append(mix(terms.keys[column], len(minhashes)).astype(np.uint8))
            bands.append(hashes.view(np.int64))
        times = cases.column("time")
        return pa.table(
            {
                "key": cases.keys,
                "id": cases.table["id"],
                "time": np.where(times == NO_TIME, np.iinfo(np.int64).max, times),
                **{name: hashes_in(cases.table, name) for name in (CODES, POLARITY)},
                "terms": self.entries(terms),
                "fingerprint": _fingerprints(np.stack(minhashes, axis=1)),
                "bands": pa.ListArray.from_arrays(
                    np.arange(len(cases) + 1) * len(bands), np.stack(bands, axis=1).ravel()
                ),
            }
        )

    def may_be_copies(self, left: pa.ChunkedArray, right: pa.ChunkedArray) -> np.ndarray:
        """Of each pair of fingerprints. The Jaccard index of two sets is at least their cosine's square."""
        differences = _bytes_of(left) ^ _bytes_of(right)
        agreeing = ((differences & 15 == 0).sum(axis=1) + (differences >> 4 == 0).sum(axis=1)) / _HASHES
        return (agreeing - _BY_CHANCE) / (1 - _BY_CHANCE) >= self.least**2 - _MARGIN

    def entries(self, terms: Counts) -> pa.Array:
        """Each text's list of terms, as `cosines` takes it."""
        columns = [terms.keys[terms.indices], self._are_slight(terms), self._are_subjects(terms)]
        return pa.ListArray.from_arrays(
            terms.indptr, pa.StructArray.from_arrays(columns, ["key", "is_slight", "is_subject"])
        )

    def cosines(self, left: pa.Array, right: pa.Array) -> np.ndarray:
        """Of each pair of lists of terms."""
        lists, count = pa.concat_arrays([whole(left), whole(right).cast(left.type)]), len(left)
        keys, is_slight, is_subject = (
            own.to_numpy(zero_copy_only=False) for own in lists.flatten().flatten()
        )
        offsets = offsets_of(pc.list_value_length(lists).to_numpy())
        distinct, numbers = np.unique(keys, return_inverse=True)
        owners, weights = owners_of(offsets), _weights(self.rarities(distinct)[numbers], is_slight)
        entries, half = owners % count * len(keys) + numbers, offsets[count]
        partners = np.r_[
            positions_in(entries[half:], entries[:half]), positions_in(entries[:half], entries[half:])
        ]
        # "Check supplier A" and "Check supplier B" are siblings, and all that matters is where they differ.
        is_swapped = is_subject & (partners < 0)
        swaps = row_sums(offsets, is_swapped.astype(int)).reshape(2, count)
        are_siblings = ((swaps > 0) & (swaps <= _MOST_SWAPS)).sum(axis=0) == 2
        weights = np.where(is_swapped & are_siblings[owners % count], _SWAP_WEIGHT * weights, weights)
        products = np.where(partners[:half] < 0, 0, weights[:half] * weights[half:][partners[:half]])
        lengths = np.sqrt(row_sums(offsets, weights**2))
        return np.round(
            ratio(row_sums(offsets[: count + 1], products), lengths[:count] * lengths[count:]), PLACES
        )

    def _are_slight(self, terms: Counts) -> np.ndarray:
        """The entries that count for little: boilerplate, and a machine's serial numbers."""
        if not self.reads_fields:
            return np.zeros(len(terms.indices), bool)
        is_serial = are_serial(terms.keys)
        is_unique = is_serial & (self.rarities(terms.keys) >= self.rarities(np.zeros(1, np.int64)))
        # One code in a person's text matters. A machine's report is full of numbers that never recur.
        is_machines = row_sums(terms.indptr, is_unique[terms.indices].astype(int)) >= _MACHINE_SERIALS
        if self.knows_codes:
            # A text that is mostly numbers has nothing else to be told by.
            serials = row_sums(terms.indptr, is_serial[terms.indices].astype(int))
            is_machines |= (serials >= _SERIALS_BESIDE_CODES) & (2 * serials < np.diff(terms.indptr))
        return (is_serial[terms.indices] & is_machines[owners_of(terms.indptr)]) | ~terms.are_own

    def _are_subjects(self, terms: Counts) -> np.ndarray:
        """The words of a title that its body, if it has one, repeats."""
        if not self.reads_fields:
            return np.zeros(len(terms.indices), bool)
        in_body = terms.values[:, BODY:].any(axis=1)
        has_body = row_sums(terms.indptr, in_body.astype(int))[owners_of(terms.indptr)] > 0
        return (terms.values[:, TITLE] > 0) & (in_body | ~has_body) & ~are_serial(terms.keys)[terms.indices]


def _weights(rarities: np.ndarray, are_slight: np.ndarray) -> np.ndarray:
    return rarities * np.where(are_slight, _SLIGHT, 1)


def _fingerprints(minhashes: np.ndarray) -> pa.Array:
    """From cases × hashes."""
    packed = np.ascontiguousarray(minhashes[:, ::2] << 4 | minhashes[:, 1::2] & 15)
    return pa.Array.from_buffers(_FINGERPRINT, len(packed), [None, pa.py_buffer(packed.ravel())])


def _bytes_of(fingerprints: pa.ChunkedArray) -> np.ndarray:
    """Cases × bytes."""
    data, width = whole(fingerprints).buffers()[1], _FINGERPRINT.byte_width
    return np.frombuffer(data or b"", np.uint8, len(fingerprints) * width).reshape(-1, width)


@Kernel
def _lowest(
    indptr: np.ndarray, terms: np.ndarray, squares: np.ndarray, draws: np.ndarray, winners: np.ndarray
) -> None:
    for case in range(len(winners)):
        for column in range(draws.shape[1]):
            lowest = math.inf
            for at in range(indptr[case], indptr[case + 1]):
                if draws[terms[at], column] / squares[at] < lowest:
                    lowest, winners[case, column] = draws[terms[at], column] / squares[at], terms[at]
