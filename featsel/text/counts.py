"""How often each text has each term. A term is known by a 64-bit key, so no shared dictionary is needed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from featsel.base.arrays import offsets_of, positions_in, sorted_distinct, spans
from featsel.base.compiled import Kernel, frozen
from featsel.base.key_table import sorted_place

if TYPE_CHECKING:  # a search needs no SciPy, which is slow to import
    import scipy.sparse as sp

MOST = 255
# 1 + ln count, up to the heaviest title and body together.
LOG_COUNTS = np.r_[0, 1 + np.log(np.arange(1, 21 * MOST + 1))]


@dataclass(frozen=True)
class Counts:
    keys: np.ndarray  # ascending, unless the texts were picked from segments
    indptr: np.ndarray
    indices: np.ndarray  # positions in `keys`, ascending within each text
    values: np.ndarray  # entries × fields, up to MOST

    def __reduce__(self) -> tuple:
        return Counts, (self.keys, self.indptr, self.indices, self.values)

    def __len__(self) -> int:
        return len(self.indptr) - 1

    @staticmethod
    def joined(parts: Sequence[Counts]) -> Counts:
        keys = sorted_distinct(*(part.keys for part in parts))
        fields = max(part.values.shape[1] for part in parts)
        return Counts(
            keys,
            offsets_of(np.concatenate([np.diff(part.indptr) for part in parts])).astype(np.int32),
            np.concatenate(
                [np.searchsorted(keys, part.keys).astype(np.int32)[part.indices] for part in parts]
            ),
            np.concatenate(
                [np.pad(part.values, ((0, 0), (0, fields - part.values.shape[1]))) for part in parts]
            ),
        )

    def take(self, rows: np.ndarray) -> Counts:
        """Those texts, and only the keys that they have."""
        starts = self.indptr[rows].astype(np.int64)
        sizes = self.indptr[rows + 1] - starts
        places = spans(starts, sizes)
        used, numbers = _renumbered(self.indices[places], len(self.keys))
        return Counts(
            self.keys[used], offsets_of(sizes).astype(np.int32), numbers.astype(np.int32), self.values[places]
        )

    def of_one(self, row: int) -> Counts:
        """The same as `take` of one text, and far quicker."""
        start, stop = self.indptr[row : row + 2].tolist()
        indptr, indices = np.array([0, stop - start], np.int32), np.arange(stop - start, dtype=np.int32)
        return Counts(
            self.keys.take(self.indices[start:stop]), indptr, indices, self.values[start:stop].copy()
        )

    def entries_of(self, key: int, rows: np.ndarray) -> np.ndarray:
        """The entry of one term in each of some texts, or -1."""
        return _entries_of.suiting(20 * len(rows))(*self.arrays[:3], int(key), rows)

    @cached_property
    def arrays(self) -> tuple[np.ndarray, ...]:
        """The keys, the row starts, the indices and the values, as kernels take them."""
        return tuple([frozen(array) for array in (self.keys, self.indptr, self.indices, self.values)])

    @property
    def are_own(self) -> np.ndarray:
        """Which entries are in a title or a body, and not in boilerplate alone."""
        return self.values[:, 0] | self.values[:, 1] > 0

    def matrix(self, data: np.ndarray) -> sp.csr_matrix:
        import scipy.sparse as sp

        return sp.csr_matrix((data, self.indices, self.indptr), shape=(len(self), len(self.keys)))

    def over(self, keys: np.ndarray, data: np.ndarray) -> sp.csr_matrix:
        """A column for each of the ascending `keys`.

        Other terms, and entries whose data is 0, are dropped.
        """
        import scipy.sparse as sp

        columns = positions_in(keys, self.keys).astype(np.int32)[self.indices]
        kept = np.flatnonzero((columns >= 0) & (data != 0))
        indptr = np.searchsorted(kept, self.indptr)
        return sp.csr_matrix((data[kept], columns[kept], indptr), shape=(len(self), len(keys)))

    def frequencies(self) -> np.ndarray:
        return np.bincount(self.indices, minlength=len(self.keys))


def _renumbered(indices: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The distinct indices, and the place of each among them."""
    if 20 * len(indices) < width:
        used = sorted_distinct(indices)
        return used, used.searchsorted(indices)
    is_used = np.zeros(width, bool)
    is_used[indices] = True
    return np.flatnonzero(is_used), (np.cumsum(is_used, dtype=np.int32) - 1)[indices]


@Kernel
def _entries_of(
    keys: np.ndarray, indptr: np.ndarray, indices: np.ndarray, key: int, rows: np.ndarray
) -> np.ndarray:
    term, entries = sorted_place(key, keys), np.empty(len(rows), np.int64)
    for at, row in enumerate(rows):
        place = sorted_place(term, indices[indptr[row] : indptr[row + 1]])
        entries[at] = indptr[row] + place if place >= 0 else -1
    return entries
