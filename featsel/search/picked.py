"""A few cases from any segments, read as if they lay in one. So the work on them is done once."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from featsel.base.compiled import Kernel
from featsel.search.segment import Segment
from featsel.text.counts import Counts
from featsel.text.texts import embedding_bytes

# Once a pick has so many cases, the next segment starts another.
_ENOUGH = 5_000


@dataclass(frozen=True)
class Picked:
    """Segment by segment."""

    places: np.ndarray  # where each case stands among the keys that were asked for
    runs: list[tuple[Segment, np.ndarray]]  # each segment that has any, with their rows

    @property
    def terms(self) -> Counts:
        """With a key for each entry, so the keys ascend only within a case."""
        runs = [(segment.content.terms, rows) for segment, rows in self.runs]
        sizes = _end_to_end([terms.indptr[rows + 1] - terms.indptr[rows] for terms, rows in runs])
        indptr = np.zeros(len(sizes) + 1, np.int32)
        entries, fields = sizes.cumsum(out=indptr[1:])[-1], max([terms.values.shape[1] for terms, _ in runs])
        keys, values, end = np.empty(entries, np.int64), np.zeros((entries, fields), np.uint8), 0
        for terms, rows in runs:
            end = _copy_entries.suiting(5 * entries)(*terms.arrays, rows, keys, values, end)
        return Counts(keys, indptr, np.arange(entries, dtype=np.int32), values)

    @property
    def openings(self) -> list[str]:
        runs = (segment.bytes_of("opening").texts_at(rows.tolist()) for segment, rows in self.runs)
        return [opening for run in runs for opening in run]

    @property
    def embedding_bytes(self) -> np.ndarray:
        return _end_to_end([embedding_bytes(segment.table)[rows] for segment, rows in self.runs])

    def numbers(self, columns: tuple[tuple[str, int], ...]) -> np.ndarray:
        """Cases × some columns of whole numbers. Each is given with the number that stands for no value."""
        return _end_to_end([segment.number_rows(columns).take(rows, 0) for segment, rows in self.runs])

    def cells(self, columns: Iterable[str]) -> list[list]:
        """The values in each of some columns."""
        runs = [segment.cells(columns, rows.tolist()) for segment, rows in self.runs]
        return [[value for run in column for value in run] for column in zip(*runs, strict=True)]

    def columns(self, schema: pa.Schema) -> pa.Table:
        return pa.concat_tables([segment.columns(schema, rows) for segment, rows in self.runs])


def picks(keys: np.ndarray, segments: Iterable[Segment]) -> Iterator[Picked]:
    """The live cases that have those keys. A key may be asked for more than once."""
    places: list[np.ndarray] = []
    runs: list[tuple[Segment, np.ndarray]] = []
    for segment in segments:
        rows = segment.rows_of(keys)
        if len(here := (rows >= 0).nonzero()[0]):
            places.append(here)
            runs.append((segment, rows[here]))
        if sum(map(len, places)) >= _ENOUGH:
            yield Picked(_end_to_end(places), runs)
            places, runs = [], []
    if runs:
        yield Picked(_end_to_end(places), runs)


def _end_to_end(parts: list[np.ndarray]) -> np.ndarray:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


@Kernel
def _copy_entries(
    keys: np.ndarray, indptr: np.ndarray, indices: np.ndarray, values: np.ndarray, rows: np.ndarray,
    new_keys: np.ndarray, new_values: np.ndarray, end: int,
) -> int:  # fmt: skip
    """Writes the rows' entries from `end` on, and returns the new end."""
    for row in rows:
        for entry in range(indptr[row], indptr[row + 1]):
            new_keys[end] = keys[indices[entry]]
            for field in range(values.shape[1]):
                new_values[end, field] = values[entry, field]
            end += 1
    return end
