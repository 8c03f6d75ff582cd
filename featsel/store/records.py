"""The record on disk: for each part a folder of plain Parquet files, which any tool can read."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import count
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from featsel.base.arrays import NO_KEYS, conformed, positions_in
from featsel.base.errors import FeatselError
from featsel.documents.values import portable
from featsel.engine.blocks import Blocks, Cluster, LocalBlocks, rechunked
from featsel.files.base import Files
from featsel.record.record import SEARCHED, HeldTickets, Record, RecordPart, Tickets, Wanted, narrowed
from featsel.record.tickets import Shape
from featsel.record.tombstones import Tombstones
from featsel.store import owned
from featsel.store.drafts import Draft, part_name
from featsel.store.manifest import SMALL_PART, PartFacts, RecordFacts, is_small
from featsel.store.packing import pack, unpack
from featsel.store.segments import Mapped, mapped, opened
from featsel.store.versions import UNPACKED_TEXT, Version

# One ticket is read with its whole row group.
_ROWS_IN_A_GROUP, _ROWS_IN_A_FILE, _BYTES_IN_A_FILE = 500, 25_000, 16 * 2**20
_in_files = partial(rechunked, rows=_ROWS_IN_A_FILE, size=_BYTES_IN_A_FILE)
_ZSTD_LEVEL = 3
# A code's tickets lie in most row groups, and expanding those takes a hundred times as long as a search.
_MOST_KEPT_BYTES = 128 * 2**20
# Before pyarrow 15 the pages' checksums cannot be read.
_HAS_CHECKSUMS = int(pa.__version__.partition(".")[0]) >= 15

# Opens the folder of a part that is not small, where the engine does that in its own way.
TicketsOpener = Callable[[str, pa.Schema], Tickets | None]


@dataclass(frozen=True)
class TicketFile:
    files: Files
    path: str
    held: Mapped | None  # a local file is mapped, and a small one read, so that it outlives its version
    damaged: FeatselError
    keeps_texts: bool = False  # in memory, once a second search has looked into them

    def __reduce__(self) -> tuple:
        return TicketFile, (self.files, self.path, self.held, self.damaged, self.keeps_texts)

    @cached_property
    def sorted_keys(self) -> tuple[np.ndarray, np.ndarray]:
        """Its keys in ascending order, and the row of each."""
        keys = self._read(lambda file: file.read(["key"], use_threads=False))["key"].to_numpy()
        rows = np.argsort(keys)
        return keys[rows], rows

    @cached_property
    def _footers(self) -> list[pq.FileMetaData]:
        """The file's own, once it has been parsed."""
        return []

    @cached_property
    def _searches(self) -> Iterator[int]:
        return count()

    @cached_property
    def _texts(self) -> pa.Table:
        return self._read(lambda file: file.read(SEARCHED, use_threads=False)).combine_chunks()

    def table(self, keys: np.ndarray | None, columns: Wanted = None) -> pa.Table:
        """All its rows, or at least those that have some keys."""

        def groups(file: pq.ParquetFile) -> pa.Table:
            if keys is None:
                return file.read(columns, use_threads=False)
            ends = np.cumsum([file.metadata.row_group(at).num_rows for at in range(file.num_row_groups)])
            wanted = np.unique(ends.searchsorted(self._rows_of(keys), "right"))
            return file.read_row_groups(wanted.tolist(), columns, use_threads=False)

        if columns == SEARCHED and self.keeps_texts and next(self._searches):
            return self._texts if keys is None else self._texts.take(self._rows_of(keys))
        return self._read(groups)

    def _rows_of(self, keys: np.ndarray) -> np.ndarray:
        known, rows = self.sorted_keys
        places = positions_in(known, keys)
        return rows[places[places >= 0]]

    def _read(self, read: Callable[[pq.ParquetFile], pa.Table]) -> pa.Table:
        checks = {"page_checksum_verification": True} if _HAS_CHECKSUMS else {}
        try:
            data = self.held.data if self.held else self.files.read(self.path)
            footer = self._footers[0] if self._footers else None
            file = pq.ParquetFile(
                pa.BufferReader(data), metadata=footer, coerce_int96_timestamp_unit="us", **checks
            )
            self._footers[:] = [file.metadata]
            return read(file)
        except (pa.ArrowException, OSError):
            raise self.damaged from None
        finally:
            if self.held:
                self.held.rest()


@dataclass(frozen=True)
class StoredTickets(Tickets):
    """A part that this process reads itself."""

    files: list[TicketFile]
    schema: pa.Schema
    cluster: Cluster | None = None

    def keys(self) -> Blocks[np.ndarray]:
        return LocalBlocks([file.sorted_keys[0] for file in self.files], self.cluster)

    def tables(self, keys: np.ndarray | None = None, columns: Wanted = None) -> Blocks[pa.Table]:
        schema = narrowed(self.schema, columns)
        return LocalBlocks(self.files, self.cluster).map(
            lambda file: as_written(file.table(keys, columns), schema)
        )


@dataclass(frozen=True)
class CompressedTickets(HeldTickets):
    """Tickets that are not stored yet, and whose files are ready."""

    files: dict[str, bytes]


def compressed(record: Record) -> Record:
    """With the files of those tickets that this process holds, so that saving has only to write them."""

    def ready(part: RecordPart) -> RecordPart:
        if not (isinstance(part.tickets, HeldTickets) and isinstance(part.tickets.blocks, LocalBlocks)):
            return part
        tables = part.tickets.blocks
        files = {_file_name(table): _parquet(table) for table in _in_files(tables.items)}
        return replace(part, tickets=CompressedTickets(tables, files))

    return replace(record, parts=tuple(map(ready, record.parts)))


def as_written(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """Spark's files and batches give some types in their own way."""
    return conformed(pa.table([portable(column) for column in table.columns], table.column_names), schema)


def read_record(
    version: Version, shape: Shape, cluster: Cluster | None, opener: TicketsOpener | None, held: Record | None
) -> Record:
    """Open the record of a model of format 4 or later. What is `held` is not opened again."""
    facts = version.manifest.record
    assert facts is not None
    known = {
        home: part
        for part in (held.parts if held else ())
        for home in part.homes
        if isinstance(part.tickets, StoredTickets)
    }

    def part_of(position: int, own: PartFacts) -> RecordPart:
        removed = np.frombuffer(version.read(own.removed), "<i8") if own.removed else NO_KEYS
        if part := known.get(own.folder):
            return replace(part, removed=removed)
        small = is_small(position, own)
        tickets = opener(own.folder, shape.stored_schema) if opener and not small else None
        tickets = tickets or StoredTickets(_files(version, own.folder, small), shape.stored_schema, cluster)
        return RecordPart(tickets, own.rows, own.revision, removed, {own.folder})

    tombstones = Tombstones()
    if facts.tombstones:
        tombstones = unpack(opened(version, version.path_of(facts.tombstones), maps=False).data, Tombstones)
    return Record(
        shape,
        tuple(part_of(*numbered) for numbered in enumerate(facts.parts)),
        tombstones,
        facts.revision,
        facts.inherited,
        facts.generation,
        facts.last_purge,
        facts.reach,
    )


def from_disk(record: Record, version: Version) -> Record:
    """A record that has just been written, without the texts that this process held for that."""
    assert version.manifest.record is not None
    parts = []
    for part, facts in zip(record.parts, version.manifest.record.parts, strict=True):
        if part.rows > SMALL_PART and not isinstance(part.tickets, StoredTickets):
            tickets = StoredTickets(_files(version, facts.folder, False), record.shape.stored_schema)
            part = replace(part, tickets=tickets)
        parts.append(part)
    return replace(record, parts=tuple(parts))


def write_record(draft: Draft, record: Record) -> RecordFacts:
    parts = []
    for number, part in enumerate(record.parts):
        folder = next((home for home in sorted(part.homes) if draft.keep(home)), None)
        folder = folder or _write_part(draft, f"tickets-{number}", part.tickets, record.shape.stored_schema)
        part.homes.add(folder)
        keys = part.removed.astype("<i8").tobytes()
        removed = draft.write(f"tickets-removed-{number}.bin", keys) if keys else None
        parts.append(PartFacts(folder=folder, rows=part.rows, removed=removed, revision=part.revision))
    return RecordFacts(
        parts=tuple(parts),
        fields=record.shape.fields,
        labels=record.shape.labels,
        stores_text=record.shape.stores_text,
        revision=record.revision,
        inherited=record.inherited,
        generation=record.generation,
        last_purge=record.last_purge,
        reach=record.reach,
        tombstones=draft.write("tombstones.bin", pack(record.tombstones)) if len(record.tombstones) else None,
    )


def _files(version: Version, folder: str, is_read_now: bool) -> list[TicketFile]:
    files = version.store.files
    damaged = version.store.damaged(f"{folder} cannot be read")

    def held(path: str) -> Mapped | None:
        if is_read_now:
            return Mapped(None, 0, pa.py_buffer(files.read(path)))
        return mapped(path, 0) if files.is_local else None

    keeps_texts = UNPACKED_TEXT * version.size_of([folder]) <= _MOST_KEPT_BYTES
    return [TicketFile(files, path, held(path), damaged, keeps_texts) for path in version.parts([folder])]


def _write_part(draft: Draft, name: str, tickets: Tickets, schema: pa.Schema) -> str:
    files, tables = draft.store.files, tickets.tables()
    (folder, path), cluster = draft.place(name), tables.cluster

    def write(table: pa.Table) -> None:
        files.write(f"{path}/{_file_name(table)}", _parquet(table))

    if isinstance(tickets, CompressedTickets):
        for file_name, data in tickets.files.items():
            files.write(f"{path}/{file_name}", data)
    elif isinstance(tables, LocalBlocks) or (files.is_local and cluster and cluster.is_on_this_machine):
        tables.map_partitions(_in_files).map(write).collect("saving the tickets")
    else:
        assert cluster is not None
        cluster.write_tables(tables, schema, files.for_spark(path))
    if not (parts := [entry for entry in files.children(path) if entry.name.startswith("part-")]):
        raise owned.not_shared(path)
    draft.adopt(folder, parts)
    return folder


def _file_name(tickets: pa.Table) -> str:
    return part_name(tickets["key"][0].as_py())


def _parquet(tickets: pa.Table) -> bytes:
    options: dict[str, Any] = {"write_page_checksum": True} if _HAS_CHECKSUMS else {}
    sink = pa.BufferOutputStream()
    pq.write_table(
        tickets,
        sink,
        row_group_size=_ROWS_IN_A_GROUP,
        compression="zstd",
        compression_level=_ZSTD_LEVEL,
        use_dictionary=False,
        column_encoding="PLAIN",  # pyarrow 8 cannot read the booleans that later ones write by default
        write_statistics=False,
        **options,
    )
    return sink.getvalue().to_pybytes()
