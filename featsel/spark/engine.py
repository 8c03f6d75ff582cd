"""The engine that keeps blocks in Spark's partitions, and reaches all that a session can."""

from dataclasses import replace
from functools import partial

import pyarrow as pa
from pyspark.sql import SparkSession

from featsel.base.arrays import whole
from featsel.base.settings import EngineSettings
from featsel.engine.blocks import Blocks, LocalBlocks
from featsel.files.base import Files
from featsel.formats.sources import Source
from featsel.model.model import Model
from featsel.operations.engines import Destination, Engine, Grain, regrouped
from featsel.operations.tables import Convert, Parser, TypedTable, columnar_files
from featsel.search.cases import Cases
from featsel.search.links import Links
from featsel.spark import storage, tables
from featsel.spark.blocks import SparkBlocks, SparkCluster, in_spark
from featsel.spark.lakes import read_lake
from featsel.spark.results import ResultTable, write_files
from featsel.spark.session import parallelism, partition_count, partitions_of
from featsel.spark.transport import parse_files
from featsel.store.records import TicketsOpener
from featsel.store.results import TABLE, Result, ResultPath
from featsel.store.versions import Version


class SparkEngine(Engine):
    name = "spark"

    def __init__(self, spark: SparkSession, settings: EngineSettings) -> None:
        self._spark, self.settings = spark, settings

    @property
    def spark(self) -> SparkSession:
        return self._spark

    @property
    def cluster(self) -> SparkCluster:
        return SparkCluster(self.spark)

    def locate(self, path: str) -> tuple[Files, str]:
        return storage.locate(self.spark, path)

    def catalog_table(self, name: str, must_exist: bool) -> TypedTable | None:
        return tables.catalog_table(self.spark, name, must_exist)

    def columnar_table(self, source: Source, path: str) -> TypedTable | None:
        if source.lake:
            kind, folder = source.lake
            is_whole = [match.path for match in source.matches] == [folder]
            return tables.frame_table(
                read_lake(self.spark, kind, source.files.for_spark(folder), path, is_whole), path
            )
        if source.format not in ("parquet", "orc"):
            return None
        return tables.columnar_table(self.spark, source, path) or columnar_files(source, path, self.parse)

    def parse(self, source: Source, parser: Parser, convert: Convert) -> Blocks[pa.Table]:
        parsed = parse_files(self.spark, source, parser, self.settings)
        # One task parses a file from end to end; the work after it is spread out again.
        partitions = partition_count(
            self.spark, replace(self.settings, partitions=None), source.size, 2**24, 2**26
        )
        is_uneven = max(entry.size for entry in source.entries) * partitions > source.size / 4
        return (parsed.dealt(partitions) if is_uneven and partitions > 1 else parsed).map(convert)

    def balanced(self, tables: Blocks[pa.Table], rows: int, size: int, grain: Grain) -> Blocks[pa.Table]:
        settings, amount = self.settings, rows if grain.counts_rows else size
        in_blocks = partial(regrouped, rows=settings.block_documents)
        is_little = amount <= 3 * grain.least and size <= settings.budget_bytes and not settings.partitions
        # Queries that Spark holds stay there, so that a stage's `transform` is as lazy as it can be.
        if is_little and (isinstance(tables, LocalBlocks) or not grain.counts_rows):
            return LocalBlocks(tables.collect("reading"), self.cluster).map_partitions(in_blocks)
        wanted = partition_count(self.spark, settings, amount, grain.least, grain.most)
        # A shuffle of all the text pays if cores would idle, or partitions be far too large.
        enough = wanted if settings.partitions else max(min(wanted, parallelism(self.spark)), wanted // 4)
        if isinstance(tables, SparkBlocks):
            frame = tables.frame if tables.wide is None else tables.wide
            if partitions_of(frame) >= enough:
                narrow = frame.coalesce(wanted if tables.wide is not None else 4 * wanted)
                return replace(tables, frame=narrow, partitions=None, wide=None).map_partitions(in_blocks)
        pieces = tables.map_partitions(partial(regrouped, rows=rows // (4 * wanted) + 1)).map(_copied)
        dealt = (
            self.cluster.spread(pieces.items, wanted)
            if isinstance(pieces, LocalBlocks)
            else in_spark(pieces).dealt(wanted)
        )
        return replace(dealt.map_partitions(in_blocks), before_the_shuffle=tables)

    def open_cases(self, version: Version, model: Model, held: Cases | None = None) -> Cases:
        return storage.open_cases(self.spark, version, model, self.settings, held)

    def open_links(self, version: Version) -> Links:
        return storage.open_links(self.spark, version, self.settings)

    def tickets_opener(self, version: Version) -> TicketsOpener:
        return partial(storage.open_tickets, self.spark, version, self.settings)

    def destination(self, path: str) -> Destination:
        return ResultTable(self.spark, path) if path.startswith(TABLE) else ResultPath(*self.locate(path))

    def write(self, result: Result, destination: Destination, overwrite: bool) -> int:
        # Computed first, because most catalogs drop the old table before they write the new one.
        kept = result.tables.settled(self.settings, result.work)
        try:
            result, rows = (
                replace(result, tables=kept),
                0 if kept.is_empty else kept.aggregate(len, "counting rows"),
            )
            if isinstance(destination, ResultTable):
                destination.write(result, overwrite)
            elif isinstance(destination, ResultPath) and (isinstance(kept, LocalBlocks) or not rows):
                destination.write(result.whole(), overwrite)
            elif isinstance(destination, ResultPath):
                write_files(self.spark, result, destination, rows, overwrite)
        finally:
            kept.release()
        return rows


def _copied(table: pa.Table) -> pa.Table:
    """A slice would be pickled with all that it is a slice of."""
    return pa.table([whole(column) for column in table.columns], schema=table.schema)
