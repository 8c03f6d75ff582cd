"""One algorithm, two engines: a collection of blocks in this process, or in a cluster's partitions."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
import pyarrow as pa

from featsel.base.arrays import run_starts
from featsel.base.settings import EngineSettings
from featsel.engine.threads import cores, in_parallel

Item = TypeVar("Item")
Other = TypeVar("Other")
Result = TypeVar("Result")

_HELD_TOGETHER = 8
# Lists of terms up to this size come to the driver whatever the budget for documents.
TERM_LISTS = EngineSettings(driver_budget_mb=256)


def add(left: Any, right: Any) -> Any:
    """Tuples add item by item; arrays and counters add; lists are joined."""
    return tuple(map(add, left, right)) if isinstance(left, tuple) else left + right


def sums_by_key(pairs: Iterable[tuple[int, Item]]) -> Iterator[tuple[int, Item]]:
    sums: dict[int, Item] = {}
    for key, value in pairs:
        sums[key] = add(sums[key], value) if key in sums else value
    yield from sums.items()


class Cluster(Protocol):
    """What blocks on the driver need of the session that they came from."""

    def spread(self, items: list[Item], partitions: int | None = None) -> "Blocks[Item]": ...

    def union(self, parts: Sequence["Blocks[Item]"], partitions: int | None) -> "Blocks[Item]": ...

    def frequent_itemsets(self, search: Any) -> Any: ...

    def write_tables(self, tables: "Blocks[pa.Table]", schema: pa.Schema, address: str) -> None:
        """Parquet files, in a folder that the executors may reach only through Spark."""

    def write_cells(
        self, rows: "Blocks[pa.Table]", names: Sequence[str], address: str, description: str
    ) -> None:
        """A Parquet file for each row of binary cells, in such a folder too."""

    def for_thread(self, work: Callable[..., Result]) -> Callable[..., Result]:
        """The work, whose jobs in another thread can be cancelled with the caller's."""

    @property
    def is_on_this_machine(self) -> bool: ...


class Blocks(ABC, Generic[Item]):
    cluster: Cluster | None

    @abstractmethod
    def map_partitions(self, change: Callable[[Iterator[Item]], Iterator[Result]]) -> "Blocks[Result]": ...

    @abstractmethod
    def aggregate(self, kernel: Callable[[Item], Result], description: str) -> Result:
        """The sum of the kernel over all blocks, of which there must be one or more."""

    @abstractmethod
    def across(
        self, other: "Blocks[Other]", kernel: Callable[[Item, Sequence[Other]], Iterable[Result]]
    ) -> "Blocks[Result]":
        """Each of these blocks meets each of the other's once, among as many as a task holds together."""

    @abstractmethod
    def summed_by_key(self, groups: int) -> "Blocks[Item]":
        """For blocks that are (whole number, value): one for each number, in `groups` tasks."""

    @abstractmethod
    def collect(self, description: str) -> list[Item]:
        """Only for results that are bounded by the vocabulary or by a budget."""

    @abstractmethod
    def settled(self, engine: EngineSettings, description: str) -> "Blocks[Item]":
        """Computed once and kept: on the driver if within the budget, else in the cluster's cache.

        What the cluster loses is computed again.
        """

    def detached(self, engine: EngineSettings, description: str) -> "Blocks[Item]":
        """Settled blocks that forget where they came from, and so outlive the files that they read."""
        return self

    @abstractmethod
    def release(self) -> None: ...

    @property
    @abstractmethod
    def fan_out(self) -> int:
        """Into how many ranges to cut a table of keys, so that all workers get some."""

    @property
    def is_empty(self) -> bool:
        """For settled blocks: nothing at all fits any budget, so it is on the driver."""
        return isinstance(self, LocalBlocks) and not self.items

    @property
    def unshuffled(self) -> "Blocks[Item]":
        """The same rows without the shuffle that evened them out, which a light pass would not repay."""
        return self

    def gathered_for(self, groups: int) -> "Blocks[Item]":
        """In as few partitions as fit a task and keep every core busy, where each meets `groups` others."""
        return self

    def map(self, change: Callable[[Item], Result]) -> "Blocks[Result]":
        return self.map_partitions(lambda items: map(change, items))

    def flat_map(self, change: Callable[[Item], Iterable[Result]]) -> "Blocks[Result]":
        return self.map_partitions(lambda items: (part for item in items for part in change(item)))

    def pairs(self, other: "Blocks[Other]", kernel: Callable[[Item, Other], Result]) -> "Blocks[Result]":
        return self.across(other, lambda left, rights: (kernel(left, right) for right in rights))

    def in_one_place(
        self, work: Callable[[list[Item]], Result], engine: EngineSettings, description: str
    ) -> Result:
        """For a bounded sample, on which many small passes would each cost a job."""
        kept = self.settled(engine, description)
        try:
            if isinstance(kept, LocalBlocks):
                return work(kept.items)
            gathered = kept.map(lambda item: (0, [item])).summed_by_key(1)
            return gathered.map(lambda group: work(group[1])).collect(description)[0]
        finally:
            kept.release()


@dataclass(frozen=True)
class LocalBlocks(Blocks[Item]):
    """Blocks in this process's memory. Each step runs at once, on all cores."""

    items: list[Item]
    cluster: Cluster | None = None

    def map(self, change: Callable[[Item], Result]) -> Blocks[Result]:
        return LocalBlocks(list(in_parallel(change, self.items)), self.cluster)

    def flat_map(self, change: Callable[[Item], Iterable[Result]]) -> Blocks[Result]:
        parts = in_parallel(lambda item: list(change(item)), self.items)
        return LocalBlocks([block for part in parts for block in part], self.cluster)

    def map_partitions(self, change: Callable[[Iterator[Item]], Iterator[Result]]) -> Blocks[Result]:
        return LocalBlocks(list(change(iter(self.items))), self.cluster)

    def aggregate(self, kernel: Callable[[Item], Result], description: str) -> Result:
        return reduce(add, in_parallel(kernel, self.items))

    def across(
        self, other: Blocks[Other], kernel: Callable[[Item, Sequence[Other]], Iterable[Result]]
    ) -> Blocks[Result]:
        if isinstance(other, LocalBlocks):
            return self.flat_map(lambda left: kernel(left, other.items) if other.items else ())
        lefts = self.items
        held = other.map_partitions(lambda own: iter(lambda: list(islice(own, _HELD_TOGETHER)), []))
        return held.flat_map(lambda rights: (found for left in lefts for found in kernel(left, rights)))

    def summed_by_key(self, groups: int) -> Blocks[Item]:
        return self.map_partitions(sums_by_key)  # type: ignore[arg-type]

    def collect(self, description: str) -> list[Item]:
        return self.items

    def settled(self, engine: EngineSettings, description: str) -> Blocks[Item]:
        return self

    def release(self) -> None:
        pass

    @property
    def fan_out(self) -> int:
        return min(cores(), max(len(self.items), 1))


def union(parts: Sequence[Blocks[Item]], partitions: int | None = None) -> Blocks[Item]:
    """In about that many partitions, or else in those that the parts have."""
    if len(parts) == 1:
        return parts[0]
    if local := [part for part in parts if isinstance(part, LocalBlocks)]:
        joined = LocalBlocks([item for part in local for item in part.items], local[0].cluster)
        others = [part for part in parts if not isinstance(part, LocalBlocks)]
        parts = [joined, *others] if joined.items or not others else others
    cluster = parts[-1].cluster
    return cluster.union(parts, partitions) if cluster and len(parts) > 1 else parts[0]


def by_ranges(keys: np.ndarray, ranges: int) -> Iterator[tuple[int, np.ndarray]]:
    """The positions of the keys that fall to each of some ranges."""
    owners = keys % ranges
    order = np.argsort(owners, kind="stable")
    return enumerate(np.split(order, owners[order].searchsorted(np.arange(1, ranges))))


def by_filled_ranges(keys: np.ndarray, ranges: int) -> Iterator[tuple[int, np.ndarray]]:
    """The same without the ranges that get no key, at a cost that does not grow with their number."""
    owners = keys % ranges
    order = np.argsort(owners, kind="stable")
    starts = run_starts(owners[order])
    return zip(owners[order[starts]].tolist(), np.split(order, starts[1:]), strict=False)


def for_thread(work: Callable[..., Result], blocks: Blocks) -> Callable[..., Result]:
    """Work on those blocks that another thread is to do."""
    return blocks.cluster.for_thread(work) if blocks.cluster else work


def rechunked(tables: Iterable[pa.Table], rows: int, size: float = math.inf) -> Iterator[pa.Table]:
    """The same rows, in tables of at most `rows` rows and about `size` bytes."""
    return chunks((batch for table in tables for batch in table.to_batches()), rows, size)


def chunks(batches: Iterable[pa.RecordBatch], rows: int, size: float = math.inf) -> Iterator[pa.Table]:
    """The same from Arrow's batches."""
    held: list[pa.RecordBatch] = []
    held_rows = held_size = 0
    for batch in batches:
        row_size = batch.nbytes / max(len(batch), 1)
        while len(batch):
            room = int(max(min(rows - held_rows, (size - held_size) / max(row_size, 1) + 1), 1))
            held.append(batch.slice(0, room))
            held_rows, held_size = held_rows + len(held[-1]), held_size + len(held[-1]) * row_size
            batch = batch.slice(len(held[-1]))
            if held_rows >= rows or held_size >= size:
                yield pa.Table.from_batches(held)
                held, held_rows, held_size = [], 0, 0
    if held:
        yield pa.Table.from_batches(held)
