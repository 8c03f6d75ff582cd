"""An engine supplies bytes and partitions, and takes result tables. All between is written once."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Protocol

import pyarrow as pa

from featsel.base.errors import NeedsSparkError
from featsel.base.settings import EngineSettings
from featsel.engine.blocks import Blocks, Cluster, LocalBlocks, rechunked
from featsel.engine.threads import cores, in_parallel
from featsel.files.base import Files, scheme_of
from featsel.files.locating import locate_without_spark
from featsel.model.fitted import Fitted
from featsel.model.model import Model
from featsel.record.record import Record
from featsel.search.cases import Cases
from featsel.search.links import Links
from featsel.search.segment import MOST_CASES
from featsel.store import models
from featsel.store.links import link_home, read_links
from featsel.store.records import TicketsOpener, read_record
from featsel.store.results import TABLE, Result, ResultPath
from featsel.store.versions import Store, Version

if TYPE_CHECKING:
    from featsel.formats.sources import Source
    from featsel.operations.tables import Convert, Parser, TypedTable

TEXT_BYTES = 24 * 2**20  # the most in one block


@dataclass(frozen=True)
class Grain:
    """How much of some work is worth a task of its own, and how much is too much for one."""

    least: float
    most: float
    counts_rows: bool = False  # or else bytes


TOKENISING = Grain(2**21, 96 * 2**20)
EMBEDDING = Grain(2**17, 2**21)
# Each task unpacks the model, which fewer queries would not repay.
SEARCHING = Grain(500, 10_000, counts_rows=True)


class Destination(Protocol):
    @property
    def path(self) -> str: ...
    @property
    def run_record(self) -> str | None: ...
    def check_writable(self, overwrite: bool) -> None: ...


class Engine(ABC):
    name: str
    settings: EngineSettings

    @property
    def cluster(self) -> Cluster | None:
        return None

    @abstractmethod
    def locate(self, path: str) -> tuple[Files, str]:
        """The file system of a path, and its absolute form."""

    @abstractmethod
    def catalog_table(self, name: str, must_exist: bool) -> TypedTable | None: ...

    @abstractmethod
    def columnar_table(self, source: Source, path: str) -> TypedTable | None:
        """Parquet, ORC or a lake table. None where its files must be parsed one by one."""

    @abstractmethod
    def parse(self, source: Source, parser: Parser, convert: Convert) -> Blocks[pa.Table]: ...

    @abstractmethod
    def balanced(self, tables: Blocks[pa.Table], rows: int, size: int, grain: Grain) -> Blocks[pa.Table]:
        """The same rows, in blocks and partitions that keep every core busy."""

    @abstractmethod
    def open_cases(self, version: Version, model: Model, held: Cases | None = None) -> Cases: ...

    @abstractmethod
    def destination(self, path: str) -> Destination: ...

    @abstractmethod
    def write(self, result: Result, destination: Destination, overwrite: bool) -> int:
        """Returns the number of rows."""

    def admit(self, size: int, name: str) -> None:  # noqa: B027
        """Refuse an input of that many bytes if it is too large for this engine."""

    def store(self, path: str, kind: str = models.KIND) -> Store:
        return Store(*self.locate(path), kind)

    def open(self, version: Version, held: Fitted | None = None) -> Fitted:
        """A stored model. What it shares with one that is `held` is not read again."""
        is_same = held and version.manifest.learnt in held.model.homes
        model = held.model if held and is_same else models.read_model(version)
        cases = self.open_cases(version, model, held.cases if held else None)
        is_linked_alike = held and link_home(version) in held.cases.links.homes
        cases = replace(
            cases, links=held.cases.links if held and is_linked_alike else self.open_links(version)
        )
        return models.read_fitted(
            version, model, cases, self.open_record(version, held.record if held else None)
        )

    def open_links(self, version: Version) -> Links:
        return read_links(version, self.settings)

    def open_record(self, version: Version, held: Record | None = None) -> Record | None:
        """None for a format that had none."""
        if not version.manifest.record:
            return None
        return read_record(
            version, models.read_shape(version), self.cluster, self.tickets_opener(version), held
        )

    def tickets_opener(self, version: Version) -> TicketsOpener | None:
        return None


def regrouped(tables: Iterator[pa.Table], rows: int) -> Iterator[pa.Table]:
    """In blocks of at most that many rows."""
    return rechunked(tables, min(rows, MOST_CASES), TEXT_BYTES)


@dataclass(frozen=True)
class LocalEngine(Engine):
    """This process and its cores. It imports no pyspark and needs no Java."""

    name = "local"
    settings: EngineSettings = field(default_factory=EngineSettings)
    # Whether to leave to Spark what is remote or over the budget, which it could do here with enough memory.
    is_modest: bool = False

    def locate(self, path: str) -> tuple[Files, str]:
        if self.is_modest and scheme_of(path) not in ("", "file"):
            raise NeedsSparkError.because(f"{path}, which is on remote storage,")
        return locate_without_spark(path)

    def catalog_table(self, name: str, must_exist: bool) -> None:
        if must_exist:
            raise NeedsSparkError.because(f"The catalog table {name}")

    def admit(self, size: int, name: str) -> None:
        if self.is_modest and size > self.settings.local_budget_mb * 2**20:
            raise NeedsSparkError(
                f"{name} holds about {size / 2**20:,.0f} MB, which is over `engine.local_budget_mb`, so it "
                "needs Spark. With enough memory, `engine='local'` works all the same."
            )

    def columnar_table(self, source: Source, path: str) -> TypedTable | None:
        # Imported here, so that a search does not wait for the readers of files.
        from featsel.operations.tables import columnar_files

        if source.lake:
            raise NeedsSparkError.because(f"{path}, whose files are part of a lake table,")
        return columnar_files(source, path, self.parse) if source.format in ("parquet", "orc") else None

    def parse(self, source: Source, parser: Parser, convert: Convert) -> Blocks[pa.Table]:
        return LocalBlocks(list(in_parallel(convert, parser(source.streams()))))

    def balanced(self, tables: Blocks[pa.Table], rows: int, size: int, grain: Grain) -> Blocks[pa.Table]:
        amount = rows if grain.counts_rows else size
        # Several blocks for each core, so that none waits long for the last.
        blocks = int(max(min(2 * cores(), amount // grain.least), self.settings.partitions or 1))
        return tables.map_partitions(
            partial(regrouped, rows=min(rows // blocks + 1, self.settings.block_documents))
        )

    def open_cases(self, version: Version, model: Model, held: Cases | None = None) -> Cases:
        return models.read_cases(version, model, held=held)

    def destination(self, path: str) -> ResultPath:
        if path.startswith(TABLE):
            raise NeedsSparkError.because(f"The catalog table {path.removeprefix(TABLE)}")
        return ResultPath(*self.locate(path))

    def write(self, result: Result, destination: Destination, overwrite: bool) -> int:
        assert isinstance(destination, ResultPath)
        destination.write(table := result.whole(), overwrite)
        return len(table)
