"""Blocks in Spark's partitions."""

import gc
import math
import pickle
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial, reduce
from typing import Any

import pyarrow as pa
from pyspark import TaskContext
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from featsel.base.settings import EngineSettings
from featsel.engine.blocks import Blocks, Item, LocalBlocks, Other, Result, add, chunks, sums_by_key, union
from featsel.search.segment import MOST_CASES
from featsel.spark.cells import (
    Batches,
    crossed,
    pack,
    routes,
    tagged_union,
    uncrossed,
    unpack,
    untagged,
)
from featsel.spark.fpgrowth import BASKETS, fpgrowth_itemsets, levels_of
from featsel.spark.session import (
    Cache,
    broadcasting,
    cached,
    checkpointed,
    in_this_job_group,
    parallelism,
    partition_count,
    runs_on_this_machine,
    spark_schema,
    step,
)

_CELLS = T.StructType([T.StructField("cell", T.BinaryType()), T.StructField("size", T.LongType())])
_KEYED_CELLS = T.StructType([T.StructField("cell", T.BinaryType()), T.StructField("route", T.IntegerType())])
_PARTITION_BYTES = 256 * 2**20
_TEXT_BYTES = 24 * 2**20
# The driver never receives more partial sums than this, however many partitions there are.
_PARTIAL_SUMS = 16
_IN_PLAN_BYTES = 4 * 2**20
_SPEAKS_ARROW = hasattr(DataFrame, "toArrow")


@dataclass(frozen=True)
class SparkCluster:
    spark: SparkSession

    def spread(self, items: list[Item], partitions: int | None = None) -> "SparkBlocks[Item]":
        packed = list(map(pack, items))
        sizes = list(map(len, packed))
        cells: Any = list(zip(packed, sizes, strict=True))
        if _SPEAKS_ARROW and 0 < sum(sizes) <= _IN_PLAN_BYTES:
            # A list of rows is read by Python workers of its own, which take a second to start.
            cells = pa.table({"cell": packed, "size": sizes})
        frame = self.spark.createDataFrame(cells, _CELLS)
        # Spark has already dealt the cells evenly to its cores; a shuffle would do so less evenly.
        if partitions and partitions > parallelism(self.spark):
            frame = frame.repartition(partitions)
        return _packed(frame.coalesce(partitions) if partitions else frame, partitions)

    def union(self, parts: Sequence[Blocks[Item]], partitions: int | None) -> "SparkBlocks[Item]":
        in_the_cluster = (self.spread(own.items) if isinstance(own, LocalBlocks) else own for own in parts)
        sides = [in_spark(part)._in_cells() for part in in_the_cluster]
        opens = [side.open for side in sides]

        def opened(batches: Batches) -> Iterator[Item]:
            return (item for number, own in untagged(batches) for item in opens[number](own))

        frame = tagged_union([side.frame for side in sides])
        if partitions is not None:
            partitions = max(partitions, parallelism(self.spark))
            frame = frame.coalesce(partitions)
        caches = tuple(cache for side in sides for cache in side.caches)
        return SparkBlocks(frame, opened, partitions, has_cells=True, caches=caches)

    def frequent_itemsets(self, search: Any) -> Any:
        tables = search.blocks.map(lambda block: pa.table([block.term_lists()], BASKETS))
        itemsets = fpgrowth_itemsets(self.spark, search, in_spark(tables).to_frame(spark_schema(BASKETS)))
        found = SparkBlocks(itemsets, lambda batches: chunks(batches, MOST_CASES))
        return levels_of(found.collect("collecting itemsets"), search)

    def write_tables(self, tables: Blocks[pa.Table], schema: pa.Schema, address: str) -> None:
        with step(self.spark, "saving rows"):
            in_spark(tables).to_frame(spark_schema(schema)).write.parquet(address, compression="zstd")

    def write_cells(
        self, rows: Blocks[pa.Table], names: Sequence[str], address: str, description: str
    ) -> None:
        schema = T.StructType([T.StructField(name, T.BinaryType()) for name in names])
        plain = {"maxRecordsPerFile": "1", "compression": "none", "parquet.enable.dictionary": "false"}
        with step(self.spark, description):
            in_spark(rows).to_frame(schema).write.options(**plain).parquet(address)

    def for_thread(self, work: Callable[..., Result]) -> Callable[..., Result]:
        return in_this_job_group(self.spark, work)

    @property
    def is_on_this_machine(self) -> bool:
        return runs_on_this_machine(self.spark)


@dataclass(frozen=True)
class SparkBlocks(Blocks[Item]):
    """`open` turns one partition's Arrow batches into blocks. Maps fuse into it, so plans stay flat."""

    frame: DataFrame
    open: Callable[[Batches], Iterator[Item]]
    partitions: int | None = None
    has_cells: bool = False  # whether `open` reads only a column `cell`, with a block in each row
    fewest: int | None = None  # partitions, if each is to fit a task
    caches: tuple[Cache, ...] = ()  # that these blocks read, and so keep alive
    is_settled: bool = False
    wide: DataFrame | None = None  # the frame before it was coalesced
    before_the_shuffle: Blocks[Item] | None = None  # the same rows before a shuffle evened them out

    @property
    def spark(self) -> SparkSession:
        return self.frame.sparkSession

    @property
    def cluster(self) -> SparkCluster:  # type: ignore[override]
        return SparkCluster(self.spark)

    @property
    def fan_out(self) -> int:
        return min(4 * max(self.partitions or 1, parallelism(self.spark)), 256)

    @property
    def unshuffled(self) -> Blocks[Item]:
        return self.before_the_shuffle or self

    def map_partitions(self, change: Callable[[Iterator[Item]], Iterator[Result]]) -> "SparkBlocks[Result]":
        opened = self.open
        changed: SparkBlocks[Any] = replace(self, is_settled=False, before_the_shuffle=None)
        return replace(changed, open=lambda batches: change(opened(batches)))

    def map(self, change: Callable[[Item], Result]) -> "SparkBlocks[Result]":
        return self.map_partitions(lambda items: map(change, items))

    def aggregate(self, kernel: Callable[[Item], Result], description: str) -> Result:
        sums = self.map_partitions(lambda items: _summed(map(kernel, items)))
        if self.partitions is None or self.partitions > _PARTIAL_SUMS:
            groups = min(_PARTIAL_SUMS, parallelism(self.spark))
            sums = _packed(sums._cells().repartition(groups)).map_partitions(_summed)
        return reduce(add, sums.collect(description))

    def across(
        self, other: Blocks[Other], kernel: Callable[[Item, Sequence[Other]], Iterable[Result]]
    ) -> Blocks[Result]:
        """A task gets a partition of each side, and each block crosses to Python once, not once a pair.

        Where the session would not keep to the hint for that plan, each pair is joined by its key.
        """
        if isinstance(other, LocalBlocks):
            rights = other.items
            return self.flat_map(lambda left: kernel(left, rights) if rights else ())

        if not _follows_hints(self.spark):
            return self._across_by_keys(in_spark(other), kernel)

        ours, theirs = self._in_cells(), in_spark(other)._in_cells()
        open_ours, open_theirs = ours.open, theirs.open

        def run(batches: Batches) -> Iterator[Result]:
            for their_cells, our_cells in uncrossed(batches):
                if held := list(open_theirs(their_cells)):
                    yield from (found for block in open_ours(our_cells) for found in kernel(block, held))

        return SparkBlocks(crossed(theirs.frame, ours.frame), run, caches=ours.caches + theirs.caches)

    def _across_by_keys(
        self, other: "SparkBlocks[Other]", kernel: Callable[[Item, Sequence[Other]], Iterable[Result]]
    ) -> Blocks[Result]:
        """Each of the other's blocks falls to one group, and each of these goes to all. It needs no order."""
        groups = max(other.partitions or 1, parallelism(self.spark))

        def held(blocks: Iterator[Other]) -> Iterator[tuple[int, tuple[list, list]]]:
            first = TaskContext.get().partitionId()  # type: ignore[union-attr]
            return (((first + at) % groups, ([], [block])) for at, block in enumerate(blocks))

        copies: Blocks[Any] = self.flat_map(lambda block: ((group, ([block], [])) for group in range(groups)))
        sides: list[Blocks[Any]] = [copies, other.map_partitions(held)]
        gathered = union(sides).summed_by_key(groups).map(lambda pair: pair[1])
        return gathered.flat_map(
            lambda own: (found for block in own[0] if own[1] for found in kernel(block, own[1]))
        )

    def summed_by_key(self, groups: int) -> Blocks[Item]:
        def as_table(pair: Any) -> pa.Table:
            route = pa.array([routes(groups)[pair[0] % groups]], pa.int32())
            return pa.table({"cell": pa.array([pack(pair)], pa.binary()), "route": route})

        summed: Any = sums_by_key
        cells = self.map_partitions(lambda pairs: map(as_table, summed(pairs))).to_frame(_KEYED_CELLS)
        spread = cells.repartition(groups, "route").select(
            "cell", F.length("cell").cast("long").alias("size")
        )
        return _packed(spread, groups, self.caches).map_partitions(summed)

    def collect(self, description: str) -> list[Item]:
        with step(self.spark, description):
            cells = self._cells()
            # Rows come through a pickler that rewrites every byte; Spark 3.5 has nothing else.
            if _SPEAKS_ARROW:
                return list(unpack(iter(cells.toArrow().to_batches())))
            return [pickle.loads(row[0]) for row in cells.collect()]

    def settled(self, engine: EngineSettings, description: str) -> Blocks[Item]:
        # Spark would answer a plan that it has seen from its cache, even if the files have changed since.
        cells = self.map_partitions(partial(_as_they_are, uuid.uuid4().hex))._cells()
        return self._kept_in(Cache(cached(cells)), engine, description)

    def detached(self, engine: EngineSettings, description: str) -> Blocks[Item]:
        with step(self.spark, description):
            return self._kept_in(Cache(checkpointed(self._cells())), engine, description)

    def _kept_in(self, cache: Cache, engine: EngineSettings, description: str) -> Blocks[Item]:
        kept: SparkBlocks[Item] = replace(_packed(cache.frame, None, (cache,)), is_settled=True)
        try:
            with step(self.spark, description):
                size = cache.frame.agg(F.sum("size")).collect()[0][0] or 0
            if size <= engine.budget_bytes:
                items = kept.collect(description)
                cache.release()
                return LocalBlocks(items, self.cluster)
        except BaseException:
            cache.release()
            raise
        return kept.coalesced(engine, size)

    def keep_for_the_session(self) -> None:
        """For blocks behind a DataFrame that is handed to the user, which outlives them."""
        for own in self.caches:
            own.keep_for_the_session()

    def dealt(self, partitions: int) -> "SparkBlocks[Item]":
        """The blocks, dealt out in turn."""
        return _packed(self._cells().repartition(partitions), partitions, self.caches)

    def coalesced(self, engine: EngineSettings, size: int) -> "SparkBlocks[Item]":
        """In as few partitions as suit that many bytes."""
        partitions = partition_count(self.spark, engine, size, 2**20, _PARTITION_BYTES)
        fewest = partitions if engine.partitions else math.ceil(size / _PARTITION_BYTES)
        narrow = self.frame.coalesce(partitions)
        return replace(self, frame=narrow, partitions=partitions, fewest=fewest, wide=self.frame)

    def gathered_for(self, groups: int) -> "SparkBlocks[Item]":
        if not (self.fewest and self.partitions):
            return self
        partitions = min(max(self.fewest, math.ceil(parallelism(self.spark) / groups)), self.partitions)
        return replace(self, frame=self.frame.coalesce(partitions), partitions=partitions)

    def release(self) -> None:
        if self.is_settled:
            self.caches[0].release()

    def to_frame(self, schema: T.StructType) -> DataFrame:
        """For blocks that are tables: their rows."""
        opened: Callable[[Any], Iterator[Any]] = self.open

        def rows(batches: Batches) -> Batches:
            _spare_modules_from_collection()
            return (part for table in opened(batches) for part in table.to_batches() if len(part))

        with broadcasting(self.spark):
            return self.frame.mapInArrow(rows, schema)  # type: ignore[arg-type]

    def _cells(self) -> DataFrame:
        if self.open is unpack:
            return self.frame

        def as_table(item: Item) -> pa.Table:
            cell = pack(item)
            return pa.table({"cell": pa.array([cell], pa.binary()), "size": [len(cell)]})

        return self.map_partitions(lambda items: map(as_table, items)).to_frame(_CELLS)

    def _in_cells(self) -> "SparkBlocks[Item]":
        return self if self.has_cells else _packed(self._cells(), None, self.caches)


def _packed(cells: DataFrame, partitions: int | None = None, caches: tuple[Cache, ...] = ()) -> SparkBlocks:
    return SparkBlocks(cells, unpack, partitions, has_cells=True, caches=caches)


def in_spark(blocks: Blocks[Item]) -> SparkBlocks[Item]:
    if isinstance(blocks, SparkBlocks):
        return blocks
    assert isinstance(blocks, LocalBlocks) and isinstance(blocks.cluster, SparkCluster)
    return blocks.cluster.spread(blocks.items)


def tables_of(frame: DataFrame, engine: EngineSettings) -> SparkBlocks[pa.Table]:
    """A frame of documents in tables of the size of a block."""
    rows = min(engine.block_documents, MOST_CASES)
    return SparkBlocks(
        frame.repartition(engine.partitions, "id") if engine.partitions else frame,
        lambda batches: chunks(batches, rows, _TEXT_BYTES),
    )


def frame_of(spark: SparkSession, table: pa.Table) -> DataFrame:
    """A table of the driver's as a DataFrame, whatever the session's Arrow settings."""
    rows = max(math.ceil(len(table) / parallelism(spark)), 20_000)
    # take() copies; a slice would be pickled with all that it is a slice of.
    parts = [table.take(pa.array(range(at, min(at + rows, len(table))))) for at in range(0, len(table), rows)]
    return SparkCluster(spark).spread(parts).to_frame(spark_schema(table.schema))


@cache
def _spare_modules_from_collection() -> None:
    """After every task PySpark's worker collects garbage, and walking all that is imported takes 30 ms."""
    gc.freeze()


def _follows_hints(spark: SparkSession) -> bool:
    with suppress(PySparkException):
        return str(spark.conf.get("spark.sql.optimizer.disableHints", "false")).lower() != "true"
    return True


def _as_they_are(mark: str, items: Iterator[Item]) -> Iterator[Item]:
    return items


def _summed(items: Iterator[Item]) -> Iterator[Item]:
    for first in items:
        yield reduce(add, items, first)
