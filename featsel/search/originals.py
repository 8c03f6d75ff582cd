"""The first report of each problem, which an answer names."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from featsel.base.arrays import positions_in, sorted_distinct
from featsel.base.columns import value_reader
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
        return {name: read(row) for name, read in self._readers}

    @cached_property
    def _keys(self) -> np.ndarray:
        return self.cases["key"].to_numpy()

    @cached_property
    def _readers(self) -> list[tuple[str, Callable[[int], Any]]]:
        return [(name, value_reader(self.cases[name])) for name in ENDS.names if name != "key"]
