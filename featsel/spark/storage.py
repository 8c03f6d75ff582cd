"""Files on any scheme that a Spark session can open, and stored versions as DataFrames and blocks."""

import os
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
from py4j.protocol import Py4JJavaError
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import types as T

from featsel.base.errors import FeatselError
from featsel.base.settings import EngineSettings
from featsel.engine.blocks import Blocks, Item, LocalBlocks, chunks
from featsel.files.base import Entry, Files, scheme_of, unusable
from featsel.files.locating import locate_without_spark
from featsel.model.model import Model
from featsel.operations.engines import TEXT_BYTES
from featsel.record.record import HeldTickets, Tickets, Wanted, narrowed
from featsel.search.cases import Cases
from featsel.search.links import Links, most_held
from featsel.search.segment import MOST_CASES, Brief, Segment
from featsel.spark.blocks import SparkBlocks, SparkCluster, tables_of
from featsel.spark.session import is_connect, spark_schema
from featsel.store import format1, models
from featsel.store.links import block_in, read_links
from featsel.store.manifest import PartFacts
from featsel.store.records import as_written
from featsel.store.segments import brief_in, segment_of
from featsel.store.versions import UNPACKED_TEXT, Store, Version

_PIECE = 2**20
_BRIEFS_TO_A_SEGMENT = 10  # by their sizes
_MOST_KEYS_IN_A_PLAN = 2_000
# The first rename over a file in one step. On the second, a file appears whole once it is closed.
_RENAMING = ("hdfs", "webhdfs", "swebhdfs", "viewfs")
_OBJECT_STORES = ("s3", "s3a", "s3n", "gs")


@contextmanager
def _as_os_errors() -> Iterator[None]:
    try:
        yield
    except Py4JJavaError as error:
        said = str(error.java_exception.toString()).splitlines()[0]
        raise OSError(re.sub(r"^[\w.]+\.(\w+): ", r"\1: ", said)) from None


class HadoopFiles(Files):
    """With the credentials and mounts of the Spark session."""

    def __init__(self, spark: SparkSession, path: str) -> None:
        context: Any = spark.sparkContext
        self._gateway = context._gateway
        self._hadoop = self._gateway.jvm.org.apache.hadoop.fs
        self._conf = spark._jsparkSession.sessionState().newHadoopConf()
        self._system = self._hadoop.Path(path).getFileSystem(self._conf)
        self.path = self._system.makeQualified(self._hadoop.Path(path)).toString()
        self.renames_folders = scheme_of(self.path) in _RENAMING

    def entry(self, path: str) -> Entry | None:
        try:
            with _as_os_errors():
                status = self._system.getFileStatus(self._hadoop.Path(path))
        except OSError as error:
            # Asked for something beneath a file, HDFS tells an ordinary user that access is denied.
            if re.match("FileNotFound|ParentNotDirectory|.*is not a directory", str(error)):
                return None
            parent = path.rpartition("/")[0]
            if "AccessControl" in str(error) and not ((found := self.entry(parent)) and found.is_folder):
                return None
            raise unusable("open", path, error) from None
        return Entry(path, status.getLen(), status.isDirectory())

    def children(self, folder: str) -> list[Entry]:
        if not ((entry := self.entry(folder)) and entry.is_folder):
            return []
        with self._opening(folder):
            found = self._system.listStatus(self._hadoop.Path(folder))
        entries = [
            Entry(status.getPath().toString(), status.getLen(), status.isDirectory()) for status in found
        ]
        return sorted(entries, key=lambda entry: entry.path)

    def pieces(self, path: str) -> Generator[bytes, None, None]:
        with self._opening(path):
            stream = self._system.open(self._hadoop.Path(path))
        try:
            # Java 8 has no readNBytes, and every Spark brings Commons IO.
            jvm, left = self._gateway.jvm, self._system.getFileStatus(self._hadoop.Path(path)).getLen()
            while size := min(left, _PIECE):
                yield bytes(jvm.org.apache.commons.io.IOUtils.readFully(stream, size))
                left -= size
        finally:
            stream.close()

    @_as_os_errors()
    def delete(self, path: str) -> None:
        self._system.delete(self._hadoop.Path(path), True)

    @_as_os_errors()
    def move(self, source: str, target: str) -> None:
        old, new = self._hadoop.Path(source), self._hadoop.Path(target)
        self._system.mkdirs(new.getParent())
        if not self._system.exists(new):
            self._rename(old, new)
        elif self.renames_folders:
            options = self._gateway.new_array(self._hadoop.Options.Rename, 1)
            options[0] = self._hadoop.Options.Rename.OVERWRITE
            self._hadoop.FileContext.getFileContext(new.toUri(), self._conf).rename(old, new, options)
        elif scheme_of(target) in _OBJECT_STORES:
            # A rename would delete the old file first. After a failure the stream is left open, or
            # a part would appear.
            reading, writing = self._system.open(old), self._system.create(new, True)
            self._gateway.jvm.org.apache.hadoop.io.IOUtils.copyBytes(reading, writing, _PIECE, False)
            writing.close()
            reading.close()
            self._system.delete(old, False)
        else:
            aside = self._hadoop.Path(f"{target}.previous")
            self._system.delete(aside, False)
            self._rename(new, aside)
            self._rename(old, new)
            self._system.delete(aside, False)

    @_as_os_errors()
    def create(self, path: str, data: bytes) -> None:
        stream = self._system.create(self._hadoop.Path(path), True)
        try:
            for start in range(0, len(data), _PIECE):
                stream.write(bytes(data[start : start + _PIECE]))
        finally:
            stream.close()

    def _rename(self, old: Any, new: Any) -> None:
        if not self._system.rename(old, new):
            raise OSError(f"{old.toString()} could not be renamed to {new.toString()}")

    @contextmanager
    def _opening(self, path: str) -> Iterator[None]:
        try:
            with _as_os_errors():
                yield
        except OSError as error:
            raise unusable("open", path, error) from None


def locate(spark: SparkSession | None, path: str | os.PathLike[str]) -> tuple[Files, str]:
    """The file system of a path, and its absolute form. As in Spark, no scheme means fs.defaultFS."""
    path = os.fspath(path)
    if path and spark is not None and not is_connect(spark):
        conf = spark.sparkContext._jsc.hadoopConfiguration()  # type: ignore[union-attr]
        if (scheme := scheme_of(path) or scheme_of(conf.get("fs.defaultFS", "file:/"))) not in ("", "file"):
            try:
                files = HadoopFiles(spark, path)
            except Exception as error:
                cause = str(getattr(error, "java_exception", error)).splitlines()[0]
                if "ucket" in cause:
                    raise unusable("open", path, OSError(cause)) from None
                raise FeatselError(
                    f"Cannot open {path}: {cause}. Give Spark the Hadoop connector and settings for {scheme}://."
                ) from None
            return files, files.path
    return locate_without_spark(path, "Under Spark Connect the client must reach it too, through pyarrow")


def store_at(spark: SparkSession | None, path: str, kind: str) -> Store:
    return Store(*locate(spark, path), kind)


def stored_frame(spark: SparkSession, version: Version, folders: list[str], schema: Any) -> DataFrame:
    paths = map(version.store.files.for_spark_reader, version.parts(folders))
    return spark.read.schema(schema).parquet(*paths)


def open_cases(
    spark: SparkSession, version: Version, model: Model, engine: EngineSettings, held: Cases | None = None
) -> Cases:
    """Mapped if the executors share this machine, on the driver if within the budget, else read by Spark."""
    cluster, manifest, store = SparkCluster(spark), version.manifest, version.store
    fits = version.size_of(manifest.case_folders) <= engine.budget_bytes
    if manifest.cases:
        tables: Blocks[pa.Table]
        if fits:
            tables = LocalBlocks(list(format1.case_tables(version)), cluster)
        else:
            schema = T.StructType.fromJson(manifest.cases.schema)
            tables = tables_of(stored_frame(spark, version, manifest.case_folders, schema), engine)
        with reading_stored(version):
            return format1.read_cases(version, model, tables, engine)
    maps = store.files.is_local and cluster.is_on_this_machine

    def segments_of(part: PartFacts) -> tuple[Blocks[Segment], Blocks[Brief] | None]:
        if fits or (maps and engine.budget_bytes):
            return LocalBlocks(models.local_segments(version, part.folder, maps), cluster), None
        size = version.size_of([part.folder])
        segments = _stored_cells(spark, version, part.folder, "cell", segment_of).coalesced(engine, size)
        if _is_in_a_pipeline(store):
            return segments.detached(engine, "reading the cases"), None
        if not part.has_briefs:
            return segments, None
        briefs = _stored_cells(spark, version, part.folder, "brief", brief_in)
        return segments, briefs.coalesced(engine, size // _BRIEFS_TO_A_SEGMENT)

    return models.read_cases(version, model, segments_of, held, cluster)


def open_links(spark: SparkSession, version: Version, engine: EngineSettings) -> Links:
    """On the driver if within the budget, and else read by Spark."""
    facts = version.manifest.case_base
    if not (facts and facts.link_folder) or facts.link_count <= most_held(engine, SparkCluster(spark)):
        return read_links(version, engine)
    links = Links(
        _stored_cells(spark, version, facts.link_folder, "cell", block_in), facts.link_count, engine
    )
    links = links.detached() if _is_in_a_pipeline(version.store) else links
    links.homes.add(facts.link_folder)
    return links


def _stored_cells(
    spark: SparkSession,
    version: Version,
    folder: str,
    column: str,
    opened: Callable[[pa.Buffer, FeatselError], Item],
) -> SparkBlocks[Item]:
    damaged = version.store.damaged(f"{folder} has been changed")
    return SparkBlocks(
        stored_frame(spark, version, [folder], f"{column} binary").toDF("cell"),
        lambda batches: (opened(cell.as_buffer(), damaged) for batch in batches for cell in batch["cell"]),
        has_cells=True,
    )


class SparkTickets(Tickets):
    """A part of the record that the executors read, so that its texts never reach the driver."""

    def __init__(self, spark: SparkSession, version: Version, folder: str, schema: pa.Schema) -> None:
        self._spark, self._version, self._folder, self._schema = spark, version, folder, schema

    def keys(self) -> Blocks[np.ndarray]:
        tables = SparkBlocks(self._frame().select("key"), lambda batches: chunks(batches, 10**6))
        return tables.map(lambda table: np.sort(table["key"].to_numpy()))

    def tables(self, keys: np.ndarray | None = None, columns: Wanted = None) -> Blocks[pa.Table]:
        schema = narrowed(self._schema, columns)
        frame = self._frame().select(*schema.names)
        if keys is not None and len(keys) <= _MOST_KEYS_IN_A_PLAN:
            frame = frame.where(frame["key"].isin(keys.tolist()))
        tables = SparkBlocks(frame, lambda batches: chunks(batches, MOST_CASES, TEXT_BYTES))
        return tables.map(lambda table: as_written(table, schema))

    def _frame(self) -> DataFrame:
        return stored_frame(self._spark, self._version, [self._folder], spark_schema(self._schema))


def open_tickets(
    spark: SparkSession, version: Version, engine: EngineSettings, folder: str, schema: pa.Schema
) -> Tickets | None:
    """None for a part within the budget, which the driver reads itself if it is ever needed."""
    is_within_budget = UNPACKED_TEXT * version.size_of([folder]) <= engine.budget_bytes
    tickets = SparkTickets(spark, version, folder, schema)
    if _is_in_a_pipeline(version.store) and not (is_within_budget and version.store.files.is_local):
        return HeldTickets(tickets.tables().detached(engine, "reading the tickets"))
    return None if is_within_budget else tickets


def _is_in_a_pipeline(store: Store) -> bool:
    """Spark deletes a pipeline's folder before it saves over it."""
    return store.root.rpartition("/")[0].endswith("/stages")


@contextmanager
def reading_stored(version: Version) -> Iterator[None]:
    """Where Spark alone reads the cases, damage that keeps a file's size shows only then."""
    try:
        yield
    except FeatselError:
        raise
    except Exception as error:
        for folder in version.manifest.case_folders:
            if folder in str(error) and re.search(
                "FAILED_READ_FILE|Parquet|Checksum|reading file", str(error)
            ):
                raise version.store.damaged(f"{folder} cannot be read") from None
        raise
