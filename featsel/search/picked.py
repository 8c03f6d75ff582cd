"""A few cases from any segments, read as if they lay in one. So the work on them is done once."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa

from featsel.base.arrays import offsets_of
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
        fields = max([terms.values.shape[1] for terms, _ in runs])
        found = [_entries.suiting(500 * len(rows))(*terms.arrays, rows, fields) for terms, rows in runs]
        sizes, keys, values = map(_end_to_end, zip(*found, strict=True))
        return Counts(keys, offsets_of(sizes).astype(np.int32), np.arange(len(keys), dtype=np.int32), values)

    @property
    def embedding_bytes(self) -> np.ndarray:
        return _end_to_end([embedding_bytes(segment.table)[rows] for segment, rows in self.runs])

    def numbers(self, columns: tuple[tuple[str, int], ...]) -> np.ndarray:
        """Cases × some columns of whole numbers. Each is given with the number that stands for no value."""
        return _end_to_end([segment.number_rows(columns).take(rows, 0) for segment, rows in self.runs])

    def cells(self, columns: tuple[str, ...]) -> list[list]:
        """The values in each of some columns."""
        runs = [segment.cells(columns, rows.tolist()) for segment, rows in self.runs]
        return runs[0] if len(runs) == 1 else [list(chain(*column)) for column in zip(*runs, strict=True)]

    def columns(self, schema: pa.Schema) -> pa.Table:
        return pa.concat_tables([segment.columns(schema, rows) for segment, rows in self.runs])


def picks(keys: np.ndarray, segments: Iterable[Segment]) -> Iterator[Picked]:
    """The live cases that have those keys. A key may be asked for more than once."""
    places: list[np.ndarray] = []
    runs: list[tuple[Segment, np.ndarray]] = []
    for segment in segments:
        here, rows = segment.find(keys)
        if len(here):
            places.append(here)
            runs.append((segment, rows))
        if sum(map(len, places)) >= _ENOUGH:
            yield Picked(_end_to_end(places), runs)
            places, runs = [], []
    if runs:
        yield Picked(_end_to_end(places), runs)


def _end_to_end(parts: Sequence[np.ndarray]) -> np.ndarray:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


@Kernel
def _entries(
    keys: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    rows: np.ndarray,
    fields: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """How many entries each row has, and then their keys and their values."""
    sizes, count = np.empty(len(rows), np.int64), 0
    for at, row in enumerate(rows):
        sizes[at] = indptr[row + 1] - indptr[row]
        count += sizes[at]
    own_keys, own_values, end = np.empty(count, np.int64), np.zeros((count, fields), np.uint8), 0
    for row in rows:
        for entry in range(indptr[row], indptr[row + 1]):
            own_keys[end] = keys[indices[entry]]
            for field in range(values.shape[1]):
                own_values[end, field] = values[entry, field]
            end += 1
    return sizes, own_keys, own_values
