"""The first report of each problem, which an answer names."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from featsel.base.arrays import one_array, positions_in, sorted_distinct
from featsel.engine.sending import SentOnce
from featsel.search.facts import ENDS


@dataclass(frozen=True, eq=False)
class Originals(SentOnce):
    cases: pa.Table = field(default_factory=ENDS.empty_table)  # in the order of their keys

    @staticmethod
    def joined(parts: Sequence["Originals"]) -> "Originals":
        cases = pa.concat_tables([ENDS.empty_table(), *(part.cases for part in parts)])
        _, rows = np.unique(cases["key"].to_numpy(), return_index=True)
        return Originals(cases.take(rows))

    def only(self, keys: np.ndarray) -> "Originals":
        rows = positions_in(self._keys, sorted_distinct(keys))
        return Originals(self.cases.take(rows[rows >= 0]))

    def facts_of(self, key: int) -> dict[str, Any]:
        row = int(self._keys.searchsorted(key))
        return {name: None if column is None else column[row].as_py() for name, column in self._columns}

    @cached_property
    def _keys(self) -> np.ndarray:
        return self.cases["key"].to_numpy()

    @cached_property
    def _columns(self) -> list[tuple[str, pa.Array | None]]:
        """None stands for a column with no values, which need not be read."""
        columns = {name: one_array(self.cases[name]) for name in ENDS.names if name != "key"}
        return [(name, own if own.null_count < len(own) else None) for name, own in columns.items()]
