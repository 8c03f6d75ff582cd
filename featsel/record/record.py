"""The record: every ticket as it was given, in parts that never change. All else is derived from it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from featsel.base.arrays import NO_KEYS, conformed, positions_in, sorted_distinct
from featsel.base.settings import EngineSettings
from featsel.engine.blocks import Blocks, LocalBlocks, rechunked, union
from featsel.engine.parts import compacted
from featsel.record.tickets import Shape
from featsel.record.tombstones import Tombstones
from featsel.text.dates import NO_TIME

_TICKETS_IN_A_TASK = 50_000
_BYTES_IN_A_TABLE = 16 * 2**20


Wanted = Sequence[str] | None  # some columns, among which is the key, or None for all
SEARCHED = ("key", "title", "text")  # those in which a code or a phrase is looked for


def narrowed(schema: pa.Schema, columns: Wanted) -> pa.Schema:
    return schema if columns is None else pa.schema(map(schema.field, columns))


class Tickets(ABC):
    """The rows of one part, wherever they lie. Stored ones are read only when they are asked for."""

    @abstractmethod
    def keys(self) -> Blocks[np.ndarray]:
        """Their keys, ascending within each block."""

    @abstractmethod
    def tables(self, keys: np.ndarray | None = None, columns: Wanted = None) -> Blocks[pa.Table]:
        """Their stored columns. All but the ascending `keys` and the `columns` may be left out."""


@dataclass(frozen=True)
class HeldTickets(Tickets):
    """Tickets that are not stored yet."""

    blocks: Blocks[pa.Table]

    def keys(self) -> Blocks[np.ndarray]:
        return self.blocks.map(lambda table: np.sort(table["key"].to_numpy()))

    def tables(self, keys: np.ndarray | None = None, columns: Wanted = None) -> Blocks[pa.Table]:
        return self.blocks


@dataclass(frozen=True, eq=False)
class RecordPart:
    tickets: Tickets
    rows: int
    revision: int  # no ticket here has a later one
    removed: np.ndarray = field(default_factory=lambda: NO_KEYS)  # ascending keys
    homes: set[str] = field(default_factory=set)  # the stored folders that hold these very tickets

    def live(self, keys: np.ndarray | None = None, columns: Wanted = None) -> Blocks[pa.Table]:
        """The tickets that were not removed: all, or those with some ascending keys."""
        removed = self.removed

        def chosen(table: pa.Table) -> pa.Table:
            own = table["key"].to_numpy()
            stays = positions_in(removed, own) < 0
            stays &= True if keys is None else positions_in(keys, own) >= 0
            return table if stays.all() else table.filter(pa.array(stays))

        return self.tickets.tables(keys, columns).map(chosen)


# For each part of a record, the ascending keys of some of its live tickets.
Found = list[np.ndarray]


@dataclass(frozen=True, eq=False)
class Record:
    shape: Shape = field(default_factory=Shape)
    parts: tuple[RecordPart, ...] = ()
    tombstones: Tombstones = field(default_factory=Tombstones)
    revision: int = 0  # counts the writes. It orders them, where a clock could not be trusted to.
    inherited: int = 0  # the revisions up to this one were made in the model that this is a copy of
    generation: str = ""  # a random mark of the fit or the copy that made it
    last_purge: str = ""  # and one of the last purge
    reach: int = NO_TIME  # the time up to which the fit's input went

    @property
    def count(self) -> int:
        return sum(part.rows - len(part.removed) for part in self.parts)

    def tickets(self, since: int | None = None, columns: Wanted = None) -> Blocks[pa.Table]:
        """The live tickets: all, or those that have changed since a revision."""
        parts = [part.live(None, columns) for part in self.parts if since is None or part.revision > since]
        tables = self._as_tickets(parts, columns)
        return (
            tables
            if since is None
            else tables.map(lambda own: own.filter(own["revision"].to_numpy() > since))
        )

    def find(self, keys: Blocks[np.ndarray]) -> Found:
        """Which parts have live tickets with those settled keys. No text is read."""

        def among(wanted: np.ndarray, stored: Sequence[np.ndarray]) -> list[list[np.ndarray]]:
            return [[wanted[positions_in(own, wanted) >= 0] for own in stored]]

        found = []
        for part in self.parts:
            hits = keys.across(part.tickets.keys(), among)
            own = sorted_distinct(NO_KEYS, *hits.aggregate(lambda some: some, "finding tickets"))
            found.append(own[positions_in(part.removed, own) < 0])
        return found

    def having(self, found: Found, columns: Wanted = None) -> Blocks[pa.Table] | None:
        """The tickets that were found, or None if none was."""
        parts = [part.live(keys, columns) for part, keys in zip(self.parts, found, strict=True) if len(keys)]
        return self._as_tickets(parts, columns) if parts else None

    def without(self, found: Found) -> "Record":
        parts = (
            replace(part, removed=sorted_distinct(part.removed, keys)) if len(keys) else part
            for part, keys in zip(self.parts, found, strict=True)
        )
        return replace(self, parts=tuple(parts))

    def with_part(self, tickets: Blocks[pa.Table], rows: int) -> "Record":
        """With more tickets, none of which it has."""
        if not rows:
            return self
        part = RecordPart(HeldTickets(tickets.map(self.shape.as_stored)), rows, self.revision)
        return replace(self, parts=(*self.parts, part))

    def tidied(self, engine: EngineSettings, purges: bool = False) -> "Record":
        def rebuilt(parts: Sequence[RecordPart]) -> RecordPart:
            rows = sum(part.rows - len(part.removed) for part in parts)
            tables = union([part.live() for part in parts], math.ceil(rows / _TICKETS_IN_A_TASK))
            tables = tables.map_partitions(_in_few_tables)
            held = HeldTickets(tables.settled(engine, "merging the record"))
            return RecordPart(held, rows, max(part.revision for part in parts))

        return replace(self, parts=compacted(self.parts, rebuilt, purges))

    def detached(self, engine: EngineSettings, earlier: "Record") -> "Record":
        """With the parts that an earlier record lacks cut off from the input that they were read from."""
        known = {id(part.tickets) for part in earlier.parts}
        parts = (
            part
            if id(part.tickets) in known
            else replace(
                part, tickets=HeldTickets(part.tickets.tables().detached(engine, "keeping the tickets"))
            )
            for part in self.parts
        )
        return replace(self, parts=tuple(parts))

    def _as_tickets(self, parts: Sequence[Blocks[pa.Table]], columns: Wanted) -> Blocks[pa.Table]:
        schema = narrowed(self.shape.schema, columns)
        return union(parts or [LocalBlocks([schema.empty_table()])]).map(
            lambda table: conformed(table, schema)
        )


def _in_few_tables(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """A service's tickets come one by one, and each table would be a task of its own."""
    return (table.combine_chunks() for table in rechunked(tables, _TICKETS_IN_A_TASK, _BYTES_IN_A_TABLE))
