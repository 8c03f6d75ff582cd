"""Some thousands of cases with their index: the unit that is stored, shipped and searched."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from featsel.base.arrays import NO_KEYS, Utf8, conformed, one_array, positions_in, text_buffers
from featsel.base.columns import as_list, columns_of, value_reader
from featsel.base.key_table import KeyTable
from featsel.documents.labels import label_numbers
from featsel.search.carrying import Carried
from featsel.text.counts import Counts
from featsel.text.texts import Texts

# A case's row in its segment takes 16 bits.
MOST_CASES = 2**16 - 1
_FEW_ROWS = 10


@dataclass(frozen=True)
class Content:
    """All that is stored of a segment. Rows are in the order of their keys, which breaks ties."""

    table: pa.Table
    terms: Counts
    index: dict[str, np.ndarray]


@dataclass(frozen=True)
class Segment:
    source: Content | Callable[[], Content]  # a stored one is opened by the process that searches it
    removed: np.ndarray = field(default_factory=lambda: NO_KEYS)  # ascending keys, of this segment or others
    carried: Carried | None = None  # the cases' problems, which a search with a probability needs

    def __getstate__(self) -> dict[str, Any]:
        return {"source": self.source, "removed": self.removed, "carried": self.carried}

    def __len__(self) -> int:
        return len(self.table)

    @property  # before Python 3.12, a cached one would let only one segment be opened at a time
    def content(self) -> Content:
        if "content" not in self.content_memo:
            source = self.source
            self.content_memo["content"] = source if isinstance(source, Content) else source()
        return self.content_memo["content"]

    @property
    def table(self) -> pa.Table:
        return self.content.table

    @cached_property
    def keys(self) -> np.ndarray:
        return np.array(self.table["key"].to_numpy())

    @cached_property
    def times(self) -> np.ndarray:
        return np.array(self.table["time"].to_numpy())

    @cached_property
    def is_live(self) -> np.ndarray:
        return positions_in(self.removed, self.keys) < 0

    @property
    def live_keys(self) -> np.ndarray:
        return self.keys[self.is_live]

    @cached_property
    def memo(self) -> dict[Any, Any]:
        """What a search has worked out about these cases, for the next one."""
        return {}

    @cached_property
    def content_memo(self) -> dict[Any, Any]:
        """The same for what rests on the content alone, and so still holds when cases are removed."""
        return {}

    @property
    def texts(self) -> Texts:
        """With the removed ones."""
        return Texts(self.table, self.content.terms)

    def rows_of(self, keys: np.ndarray) -> np.ndarray:
        """The row of each live case, or -1."""
        rows = self._key_table.places(keys)
        return np.where(self.is_live[rows], rows, -1) if len(self.removed) else rows

    def find(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where the live cases stand among some keys, and their rows."""
        places, rows = self._key_table.find(keys)
        if not len(self.removed):
            return places, rows
        return places[self.is_live[rows]], rows[self.is_live[rows]]

    @property
    def _key_table(self) -> KeyTable:
        if "keys" not in self.content_memo:
            self.content_memo["keys"] = KeyTable(self.keys)
        return self.content_memo["keys"]

    def label_numbers(self, labels: tuple[str, ...]) -> np.ndarray:
        """The place of each case's label among those, or NO_LABEL."""
        known, numbers = self.memo.get("labels", (None, None))
        if known != labels:
            self.memo["labels"] = labels, (numbers := label_numbers(self.table["label"], labels))
        return numbers

    def bytes_of(self, column: str) -> Utf8:
        """A column of text as it lies in memory."""
        if ("bytes", column) not in self.content_memo:
            self.content_memo["bytes", column] = text_buffers(self.table[column])
        return self.content_memo["bytes", column]

    def cells(self, columns: tuple[str, ...], rows: list[int]) -> list[list[Any]]:
        """Some cases' values in each of some columns. One that an earlier format lacks is None."""
        if ("cells", columns) not in self.content_memo:
            own = columns_of(self.table)
            arrays = [one_array(own[name]) if name in own else pa.nulls(len(self)) for name in columns]
            self.content_memo["cells", columns] = arrays, list(map(value_reader, arrays))
        arrays, readers = self.content_memo["cells", columns]
        if len(rows) <= _FEW_ROWS:
            return [list(map(read, rows)) for read in readers]
        places = pa.array(rows, pa.int64())
        return [as_list(own.take(places)) for own in arrays]

    def numbers(self, column: str, absent: int) -> np.ndarray:
        """A column of whole numbers that the cases of earlier formats lack."""
        if ("numbers", column) not in self.memo:
            self.memo["numbers", column] = np.array(self._numbers(column, absent))
        return self.memo["numbers", column]

    def number_rows(self, columns: tuple[tuple[str, int], ...]) -> np.ndarray:
        """Several such columns side by side, so that one read gives all of a case's."""
        if columns not in self.content_memo:
            self.content_memo[columns] = np.column_stack([self._numbers(*column) for column in columns])
        return self.content_memo[columns]

    def _numbers(self, column: str, absent: int) -> np.ndarray:
        has_it = column in self.table.column_names
        values = self.table[column].cast(pa.int64()) if has_it else pa.nulls(len(self), pa.int64())
        return values.fill_null(absent).to_numpy()

    def columns(self, schema: pa.Schema, rows: np.ndarray) -> pa.Table:
        """Some columns of some cases. One that the cases of an earlier format lack is null."""
        present = set(self.table.column_names)
        return conformed(
            self.table.select([name for name in schema.names if name in present]).take(rows), schema
        )

    def rest(self) -> None:
        """Reading one byte of a mapped file can make 2 MB resident, which a single search should not keep."""
        if rest := getattr(self.source, "rest", None):
            rest()

    def without(self, removed: np.ndarray) -> "Segment":
        if removed is self.removed:
            return self
        smaller = replace(self, removed=removed)
        vars(smaller)["content_memo"] = self.content_memo
        return smaller

    def carrying(self, carried: Carried) -> "Segment":
        """The last one is kept, since a service's links change far less often than its cases."""
        last = vars(self).get("_carrying")
        if last is None or last.carried is not carried:
            last = vars(self)["_carrying"] = replace(self, carried=carried)
            vars(last).update(memo=self.memo, content_memo=self.content_memo)
        return last


# A segment of which only the BRIEF columns may be read.
Brief = Segment


def brief_of(table: pa.Table) -> Brief:
    return Segment(Content(table, Counts(NO_KEYS, NO_KEYS, NO_KEYS, NO_KEYS), {}))
