"""What cases carry of their problems, so that a search needs no links beside its segments."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from featsel.base.arrays import NO_KEYS, positions_in, run_starts, with_columns
from featsel.engine.blocks import Blocks, union
from featsel.engine.sending import SentOnce
from featsel.engine.shuffles import Side, groups_for, joined, values_at
from featsel.search.originals import Originals
from featsel.search.problems import Problems, pair_keys

Item = TypeVar("Item")
_LEAVES = pa.schema({"key": pa.int64(), "source": pa.int64()})


@dataclass(frozen=True, eq=False)
class Carried(SentOnce):
    """All that the links say of some cases. It may say the same of others too."""

    problems: Problems
    originals: Originals
    distinct: np.ndarray  # a row for each case and each key that a person told apart from it

    @staticmethod
    def joined(parts: Sequence["Carried"]) -> "Carried":
        """Of parts that have no case in common."""
        return Carried(
            Problems.joined([part.problems for part in parts]),
            Originals.joined([part.originals for part in parts]),
            np.concatenate([NO_KEYS.reshape(0, 2), *(part.distinct for part in parts)]),
        )

    def only(self, keys: np.ndarray) -> "Carried":
        problems = self.problems.only(keys)
        distinct = self.distinct[np.isin(self.distinct[:, 0], keys)]
        return Carried(problems, self.originals.only(problems.firsts), distinct)

    def are_distinct(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Which pairs of keys a person has marked as not the same."""
        return positions_in(self._distinct_pairs, pair_keys(left, right)) >= 0

    @cached_property
    def _distinct_pairs(self) -> np.ndarray:
        return np.sort(pair_keys(*self.distinct.T))


def carried_to(
    items: Blocks[Item],
    keys_of: Callable[[Item], np.ndarray],
    keys: Blocks[np.ndarray],
    count: int,
    sources: Blocks[Carried],
) -> Blocks[tuple[Item, Carried]]:
    """Each item with its share of the sources, by a shuffle of both.

    `keys` are the same as `keys_of` each item, read more cheaply. There are `count`, and none occurs twice.
    """

    def homes_of(case_keys: np.ndarray) -> pa.Table:
        return with_columns(pa.table({"key": case_keys}), home=_name_of(case_keys))

    def leaves_of(source: Carried) -> pa.Table:
        return with_columns(pa.table({"key": source.problems.keys}), source=_name_of(source.problems.keys))

    def with_sources(homes: pa.Table, leaves: pa.Table) -> pa.Table:
        homes = homes.filter(np.isin(homes["key"].to_numpy(), leaves["key"].to_numpy()))
        return with_columns(homes, source=values_at(leaves, "key", homes["key"].to_numpy(), "source", 0))

    def shares_of(source_list: list[Carried], homes: list[pa.Table]) -> Iterator[tuple[int, Carried]]:
        if homes:
            (source,) = source_list
            for home, table in _by_value(pa.concat_tables(homes), "home"):
                yield home, source.only(table["key"].to_numpy())

    groups = groups_for(count, sources)
    sides = Side(keys.map(homes_of), "key"), Side(sources.map(leaves_of), "key", _LEAVES)
    homes = joined(*sides, groups, with_sources).flat_map(lambda table: _by_value(table, "source"))
    named_sources = sources.map(lambda source: (_name_of(source.problems.keys), source))
    shares = _side_by_side(named_sources, homes, groups).flat_map(lambda sides: shares_of(*sides))
    named_items = items.map(lambda item: (_name_of(keys_of(item)), item))
    met = _side_by_side(named_items, shares, groups)
    return met.flat_map(lambda sides: [(item, Carried.joined(sides[1])) for item in sides[0]])


def _name_of(keys: np.ndarray) -> int:
    """A set of cases goes by its lowest key."""
    return int(keys.min()) if len(keys) else 0


def _by_value(table: pa.Table, column: str) -> Iterator[tuple[int, pa.Table]]:
    values = table[column].to_numpy()
    order = np.argsort(values)
    starts = run_starts(values[order])
    for start, rows in zip(starts, np.split(order, starts[1:]), strict=False):
        yield int(values[order[start]]), table.take(rows)


def _side_by_side(
    left: Blocks[tuple[int, Any]], right: Blocks[tuple[int, Any]], groups: int
) -> Blocks[tuple[list, list]]:
    """For each number, the values that each side has under it."""
    sides: list[Blocks[Any]] = [
        left.map(lambda named: (named[0], ([named[1]], []))),
        right.map(lambda named: (named[0], ([], [named[1]]))),
    ]
    return union(sides).summed_by_key(groups).map(lambda named: named[1])
