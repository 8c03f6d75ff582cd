"""Bringing together the rows that share a key, wherever their blocks lie."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from featsel.base.arrays import positions_in
from featsel.engine.blocks import Blocks, LocalBlocks, by_filled_ranges, union
from featsel.engine.sending import SentOnce

_ROWS_IN_A_GROUP = 500_000
_Cell = tuple[int, int, pa.Table]  # the number of a side, its first key and its rows


class Side(NamedTuple):
    """Some tables that take part in a shuffle."""

    tables: Blocks[pa.Table]
    key: str  # their column of 64-bit keys
    # With a schema, a group that has no row of this side gets an empty table. Without, it is passed over.
    schema: pa.Schema | None = None
    # What to send of each table. Sides of the very same blocks read them once, which keeps a plan flat.
    pick: Callable[[pa.Table], pa.Table] | None = None


@dataclass(frozen=True)
class _Known(SentOnce):
    table: pa.Table


def groups_for(rows: float, blocks: Blocks) -> int:
    """Into how many groups to cut that many small rows, so that each fits a task and no core idles."""
    return max(int(rows // _ROWS_IN_A_GROUP) + 1, blocks.fan_out // 4 if rows > 10_000 else 1)


def cogrouped(sides: Sequence[Side], groups: int, work: Callable[..., pa.Table]) -> Blocks[pa.Table]:
    """What `work` makes of one table from each side, which between them hold all the rows of some keys.

    If every side has a block, even one with no rows, then so has the result.
    """
    ways = [(side.key, side.pick) for side in sides]
    schemas = [side.schema for side in sides]

    def dealt(table: pa.Table, numbers: Sequence[int]) -> Iterator[tuple[int, list[_Cell]]]:
        for number in numbers:
            key, pick = ways[number]
            picked = pick(table) if pick else table
            keys = picked[key].to_numpy()
            cells = dict(by_filled_ranges(keys, groups))
            cells.setdefault(0, np.zeros(0, np.int64))
            for group, rows in cells.items():
                yield group, [(number, int(keys[rows[0]]) if len(rows) else 0, picked.take(rows))]

    def gathered(group: tuple[int, list[_Cell]]) -> Iterator[pa.Table]:
        tables: list[list[pa.Table]] = [[] for _ in schemas]
        # Cells come in any order, and a task that runs twice must make the same blocks.
        for number, _, table in sorted(group[1], key=lambda cell: cell[:2]):
            tables[number].append(table)
        for own, schema in zip(tables, schemas, strict=True):
            own += [schema.empty_table()] if schema is not None and not own else []
        if all(tables):
            yield work(*map(pa.concat_tables, tables))

    numbers_of: dict[int, list[int]] = {}
    for number, side in enumerate(sides):
        numbers_of.setdefault(id(side.tables), []).append(number)
    parts = [sides[own[0]].tables.flat_map(partial(dealt, numbers=own)) for own in numbers_of.values()]
    return union(parts).summed_by_key(groups).flat_map(gathered)


def joined(rows: Side, known: Side, groups: int, work: Callable[..., pa.Table]) -> Blocks[pa.Table]:
    """What `work` makes of some rows, and of a table that has all the known rows with their keys.

    Known rows that lie on the driver go to every block, and then nothing is shuffled.
    """
    assert known.schema is not None
    if not isinstance(known.tables, LocalBlocks):
        return cogrouped([rows, known], groups, work)
    sent = _Known(pa.concat_tables([known.schema.empty_table(), *known.tables.items]))
    return rows.tables.map(lambda table: work(table, sent.table))


def values_at(table: pa.Table, key_column: str, keys: np.ndarray, column: str, absent: Any) -> np.ndarray:
    """For each key, a column's value in the row that has it, or else `absent`."""
    order = np.argsort(table[key_column].to_numpy(), kind="stable")
    places = positions_in(table[key_column].to_numpy()[order], keys)
    values = table[column].to_numpy()[order]
    return np.where(places >= 0, np.append(values, np.zeros(1, values.dtype))[places], absent)


def rows_with(table: pa.Table, column: str, keys: pa.ChunkedArray, present: bool = True) -> pa.Table:
    """The rows whose key is, or is not, among the keys."""
    return table.filter(np.isin(table[column].to_numpy(), keys.to_numpy()) == present)
