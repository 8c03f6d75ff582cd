"""A segment on disk: one packed cell in a plain Parquet file, which Spark can read and Python can map."""

import ctypes
import mmap
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from featsel.base.arrays import conformed
from featsel.base.errors import FeatselError
from featsel.engine.blocks import Blocks, Item, LocalBlocks
from featsel.files.base import Files
from featsel.search.facts import BRIEF
from featsel.search.segment import Brief, Content, Segment, brief_of
from featsel.store import owned
from featsel.store.drafts import Draft, part_name
from featsel.store.packing import MAGIC, Damaged, pack, unpack, verify
from featsel.store.versions import Version

# Windows does not, so there a reader that mapped a model would stop its purge.
DELETES_MAPPED_FILES = os.name != "nt"


@dataclass(frozen=True)
class Mapped:
    """It stays readable when its file is deleted, and travels as a path for as long as the file is there."""

    path: str | None
    start: int
    data: pa.Buffer

    def __call__(self) -> Content:
        return unpack(self.data.slice(self.start), Content)

    def rest(self) -> None:
        """Unmaps the pages, which the system still caches.

        Python's own mmap would hold a file open for this.
        """
        if self.path and hasattr(mmap, "MADV_DONTNEED"):
            place, size = ctypes.c_void_p(self.data.address), ctypes.c_size_t(self.data.size)
            ctypes.CDLL(None).madvise(place, size, mmap.MADV_DONTNEED)

    def __reduce__(self) -> Any:
        if self.path and os.path.exists(self.path):
            return mapped, (self.path, self.start)
        return Mapped, (None, self.start, self.data)


def mapped(path: str, start: int) -> Mapped:
    if not DELETES_MAPPED_FILES:
        return Mapped(None, start, pa.py_buffer(Path(path).read_bytes()))
    with pa.memory_map(path) as file:
        return Mapped(path, start, file.read_buffer())


def opened(version: Version, path: str, maps: bool = True) -> Mapped:
    """A packed file of the version, checked."""
    files = version.store.files
    try:
        if files.is_local and maps:
            # Read in pieces, so that the check does not make the whole file resident.
            return mapped(path, verify(files.pieces(path)))
        data = files.read(path)
        return Mapped(None, verify([data]), pa.py_buffer(data))
    except Damaged:
        raise version.store.damaged(
            f"{path.removeprefix(version.store.root + '/')} has been changed"
        ) from None


def segment_of(cell: pa.Buffer, damaged: FeatselError) -> Segment:
    try:
        return Segment(Mapped(None, verify([cell]), cell))
    except Damaged:
        raise damaged from None


def brief_in(cell: pa.Buffer, damaged: FeatselError) -> Brief:
    try:
        return brief_of(unpack(cell.slice(verify([cell])), pa.Table))
    except Damaged:
        raise damaged from None


def write_segments(draft: Draft, name: str, segments: Blocks[Segment], is_large: bool) -> str:
    """A large part stays plain, so that it can be mapped. Its briefs are a column that can be read alone."""

    def cells_of(segment: Segment) -> tuple[int, list[bytes]]:
        cells = [pack(segment.content, compresses=not is_large)]
        if is_large:
            cells.append(pack(conformed(segment.table, BRIEF), compresses=True))
        return int(segment.keys[0]), cells

    return write_cells(draft, name, segments, cells_of, ["cell", "brief"][: 1 + is_large], "saving the cases")


def write_cells(
    draft: Draft,
    name: str,
    items: Blocks[Item],
    cells_of: Callable[[Item], tuple[int, list[bytes]]],
    columns: list[str],
    description: str,
) -> str:
    """A folder with a file of one row for each item. `cells_of` gives a key to name it by, and its cells."""
    files, (folder, path), cluster = draft.store.files, draft.place(name), items.cluster

    def row_of(cells: list[bytes]) -> pa.Table:
        return pa.table([pa.array([cell], pa.binary()) for cell in cells], columns)

    def write(item: Item) -> None:
        key, cells = cells_of(item)
        _write(files, f"{path}/{part_name(key)}", row_of(cells))

    if isinstance(items, LocalBlocks) or (files.is_local and cluster and cluster.is_on_this_machine):
        items.map(write).collect(description)
    else:
        assert cluster is not None
        rows = items.map(lambda item: row_of(cells_of(item)[1]))
        cluster.write_cells(rows, columns, files.for_spark(path), description)
    # Spark may write a file with no row.
    parts = [
        e for e in files.children(path) if e.name.startswith("part-") and MAGIC in files.read(e.path, 4096)
    ]
    if not parts:
        raise owned.not_shared(path)
    draft.adopt(folder, parts)
    return folder


def _write(files: Files, path: str, row: pa.Table) -> None:
    import pyarrow.parquet as pq

    sink = pa.BufferOutputStream()
    pq.write_table(row, sink, compression="none", use_dictionary=False, write_statistics=False)
    files.write(path, sink.getvalue())
