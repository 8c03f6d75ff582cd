"""One algorithm, two places to run: a collection of blocks on the driver or in Spark partitions.

In Spark a block travels as one binary cell, so the JVM copies bytes and never converts rows.
These pickles live only in a run's cache and shuffles; nothing stored holds one.
"""

import gc
import math
import pickle
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, reduce
from typing import Any, Generic, TypeVar

import pyarrow as pa
import pyarrow.compute as pc
from pyspark import StorageLevel
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from featsel.settings import EngineSettings
from featsel.spark.session import parallelism, partition_count, spark_schema, step

Item = TypeVar("Item")
Result = TypeVar("Result")

_CELLS = T.StructType([T.StructField("cell", T.BinaryType()), T.StructField("size", T.LongType())])
_PARTITION_BYTES = 96 * 2**20
# The driver never receives more partial sums than this, however many partitions there are.
_PARTIAL_SUMS = 16
_REGROUPED_ROWS = 200_000


def add(left: Any, right: Any) -> Any:
    """Tuples add item by item; arrays and counters add; lists are joined."""
    return tuple(map(add, left, right)) if isinstance(left, tuple) else left + right


class Blocks(ABC, Generic[Item]):
    spark: SparkSession | None

    @abstractmethod
    def map_partitions(self, change: Callable[[Iterator[Item]], Iterator[Result]]) -> "Blocks[Result]": ...

    @abstractmethod
    def aggregate(self, kernel: Callable[[Item], Result], description: str) -> Result:
        """The sum of the kernel over all blocks, of which there must be one or more."""

    @abstractmethod
    def pairs(
        self, other: "Blocks[Item]", kernel: Callable[[Item, Item], Result], broadcast: bool = False
    ) -> "Blocks[Result]":
        """The kernel on each of these blocks with each of the other's, which `broadcast` says are small."""

    @abstractmethod
    def regroup(self, key: str, schema: pa.Schema, finish: Callable[[pa.Table], Result]) -> "Blocks[Result]":
        """For blocks that are tables: `finish` on tables that hold all the rows of their keys."""

    @abstractmethod
    def collect(self, description: str) -> list[Item]:
        """Only for results that are bounded by the vocabulary or by a budget."""

    @abstractmethod
    def settled(self, engine: EngineSettings, description: str) -> "Blocks[Item]":
        """Computed once and kept: on the driver if within the budget, else in Spark's cache."""

    @abstractmethod
    def in_spark(self, partitions: int | None = None) -> "SparkBlocks[Item]": ...

    @abstractmethod
    def release(self) -> None: ...

    @property
    def is_empty(self) -> bool:
        """For settled blocks: nothing at all fits any budget, so it is on the driver."""
        return isinstance(self, LocalBlocks) and not self.items

    def map(self, change: Callable[[Item], Result]) -> "Blocks[Result]":
        return self.map_partitions(lambda items: map(change, items))


@dataclass(frozen=True)
class LocalBlocks(Blocks[Item]):
    items: list[Item]
    spark: SparkSession | None = None

    def map_partitions(self, change: Callable[[Iterator[Item]], Iterator[Result]]) -> Blocks[Result]:
        return LocalBlocks(list(change(iter(self.items))), self.spark)

    def aggregate(self, kernel: Callable[[Item], Result], description: str) -> Result:
        return reduce(add, map(kernel, self.items))

    def pairs(
        self, other: Blocks[Item], kernel: Callable[[Item, Item], Result], broadcast: bool = False
    ) -> Blocks[Result]:
        if not isinstance(other, LocalBlocks):
            return self.in_spark().pairs(other, kernel)
        return LocalBlocks([kernel(left, right) for left in self.items for right in other.items], self.spark)

    def regroup(self, key: str, schema: pa.Schema, finish: Callable[[pa.Table], Result]) -> Blocks[Result]:
        return LocalBlocks([finish(pa.concat_tables([schema.empty_table(), *self.items]))], self.spark)

    def collect(self, description: str) -> list[Item]:
        return self.items

    def settled(self, engine: EngineSettings, description: str) -> Blocks[Item]:
        return self

    def in_spark(self, partitions: int | None = None) -> "SparkBlocks[Item]":
        assert self.spark is not None
        cells = [(cell, len(cell)) for cell in map(_pack, self.items)]
        frame = self.spark.createDataFrame(cells, _CELLS)
        # Spark has already dealt the cells evenly to its cores; a shuffle would do so less evenly.
        if partitions and partitions > parallelism(self.spark):
            frame = frame.repartition(partitions)
        return SparkBlocks(frame.coalesce(partitions) if partitions else frame, _unpack)

    def release(self) -> None:
        pass


@dataclass(frozen=True)
class SparkBlocks(Blocks[Item]):
    """`open` turns one partition's Arrow batches into blocks. Maps fuse into it, so plans stay flat."""

    frame: DataFrame
    open: Callable[[Iterator[pa.RecordBatch]], Iterator[Item]]
    partitions: int | None = None
    cached: DataFrame | None = None

    @property
    def spark(self) -> SparkSession:  # type: ignore[override]
        return self.frame.sparkSession

    def map_partitions(self, change: Callable[[Iterator[Item]], Iterator[Result]]) -> "SparkBlocks[Result]":
        opened = self.open
        return SparkBlocks(self.frame, lambda batches: change(opened(batches)), self.partitions)

    def aggregate(self, kernel: Callable[[Item], Result], description: str) -> Result:
        sums = self.map_partitions(lambda items: _summed(map(kernel, items)))
        if self.partitions is None or self.partitions > _PARTIAL_SUMS:
            groups = min(_PARTIAL_SUMS, parallelism(self.spark))
            sums = SparkBlocks(sums._cells().repartition(groups), _unpack).map_partitions(_summed)
        return reduce(add, sums.collect(description))

    def pairs(
        self, other: Blocks[Item], kernel: Callable[[Item, Item], Result], broadcast: bool = False
    ) -> Blocks[Result]:
        def run(batches: Iterator[pa.RecordBatch]) -> Iterator[Result]:
            for batch in batches:
                for left, right in zip(batch["left"], batch["right"], strict=True):
                    yield kernel(pickle.loads(left.as_buffer()), pickle.loads(right.as_buffer()))

        left = self._cells().select(F.col("cell").alias("left"))
        right = other.in_spark()._cells().select(F.col("cell").alias("right"))
        # Spark cannot guess the size of a block, so it is always told how to join them.
        return SparkBlocks(
            left.crossJoin(right.hint("broadcast" if broadcast else "shuffle_replicate_nl")), run
        )

    def regroup(self, key: str, schema: pa.Schema, finish: Callable[[pa.Table], Result]) -> Blocks[Result]:
        grouped = self.to_frame(spark_schema(schema)).repartition(key).sortWithinPartitions(key)
        return SparkBlocks(grouped, lambda batches: map(finish, _whole_groups(batches, key, schema)))

    def collect(self, description: str) -> list[Item]:
        with step(self.spark, description):
            cells = self._cells()
            # Rows come through a pickler that rewrites every byte; Spark 3.5 has nothing else.
            if hasattr(type(cells), "toArrow"):
                return list(_unpack(iter(cells.toArrow().to_batches())))
            return [pickle.loads(row[0]) for row in cells.collect()]

    def settled(self, engine: EngineSettings, description: str) -> Blocks[Item]:
        cached = self._cells().persist(StorageLevel.MEMORY_AND_DISK_DESER)
        kept: SparkBlocks[Item] = SparkBlocks(cached, _unpack, cached=cached)
        try:
            with step(self.spark, description):
                size = cached.agg(F.sum("size")).collect()[0][0] or 0
            if size <= engine.budget_bytes:
                items = kept.collect(description)
                kept.release()
                return LocalBlocks(items, self.spark)
        except BaseException:
            kept.release()
            raise
        partitions = partition_count(self.spark, engine, size, 2**20, _PARTITION_BYTES)
        return replace(kept, frame=cached.coalesce(partitions), partitions=partitions)

    def in_spark(self, partitions: int | None = None) -> "SparkBlocks[Item]":
        return self

    def release(self) -> None:
        if self.cached is not None:
            self.cached.unpersist()

    def to_frame(self, schema: T.StructType) -> DataFrame:
        """For blocks that are tables: their rows."""
        opened: Callable[[Any], Iterator[Any]] = self.open

        def rows(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            _spare_modules_from_collection()
            return (part for table in opened(batches) for part in table.to_batches() if len(part))

        return self.frame.mapInArrow(rows, schema)  # type: ignore[arg-type]

    def _cells(self) -> DataFrame:
        if self.open is _unpack:
            return self.frame

        def as_table(item: Item) -> pa.Table:
            cell = _pack(item)
            return pa.table({"cell": pa.array([cell], pa.binary()), "size": [len(cell)]})

        return self.map_partitions(lambda items: map(as_table, items)).to_frame(_CELLS)


def frame_of(spark: SparkSession, table: pa.Table) -> DataFrame:
    """A table of the driver's as a DataFrame, whatever the session's Arrow settings."""
    rows = max(math.ceil(len(table) / parallelism(spark)), 20_000)
    # take() copies; a slice would be pickled with all that it is a slice of.
    parts = [table.take(pa.array(range(at, min(at + rows, len(table))))) for at in range(0, len(table), rows)]
    return LocalBlocks(parts, spark).in_spark().to_frame(spark_schema(table.schema))


def chunks(batches: Iterable[pa.RecordBatch], rows: int, size: float = math.inf) -> Iterator[pa.Table]:
    """Arrow's batches regrouped into tables of at most `rows` rows and about `size` bytes."""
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


@cache
def _spare_modules_from_collection() -> None:
    """After every task PySpark's worker collects garbage, and walking all that is imported takes 30 ms."""
    gc.freeze()


def _pack(item: Any) -> bytes:
    return pickle.dumps(item, protocol=5)


def _unpack(batches: Iterator[pa.RecordBatch]) -> Iterator[Any]:
    return (pickle.loads(cell.as_buffer()) for batch in batches for cell in batch["cell"])


def _summed(items: Iterator[Item]) -> Iterator[Item]:
    for first in items:
        yield reduce(add, items, first)


def _whole_groups(batches: Iterator[pa.RecordBatch], key: str, schema: pa.Schema) -> Iterator[pa.Table]:
    """Rows sorted by key, in tables that never part the rows of one key."""
    held = schema.empty_table()
    for table in chunks(batches, _REGROUPED_ROWS):
        held = pa.concat_tables([held, table.cast(schema)])
        last = pc.index(held[key], held[key][-1]).as_py()
        if last and len(held) >= _REGROUPED_ROWS:
            yield held.slice(0, last)
            held = held.slice(last)
    if len(held):
        yield held
