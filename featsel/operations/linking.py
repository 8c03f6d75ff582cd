"""Where an operation's links come from: the columns of its input, and a file or Python's pairs."""

import os
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from featsel.base.arrays import whole
from featsel.base.errors import FeatselError
from featsel.base.progress import log
from featsel.base.settings import InputSettings
from featsel.documents.link_tables import Finder, pairs_from_python, pairs_in_file
from featsel.documents.links import MOST_BYTES, SEPARATORS, Pair, PairTable, pairs_in_cells, spellings
from featsel.documents.roles import NO_COLUMN
from featsel.documents.values import as_text
from featsel.formats.sources import find_source
from featsel.operations.engines import Engine
from featsel.operations.reading import Reading
from featsel.operations.tables import TypedTable
from featsel.operations.word_lists import FileReader
from featsel.search.cases import Cases
from featsel.search.link_ends import cases_named
from featsel.store.results import TABLE


@dataclass(frozen=True)
class LinkSource:
    """Which cells of a file are ids shows only beside the cases, so it is parsed once they are at hand."""

    given: Any = None  # a file's bytes, a table, a list of pairs, or the `PairTable` of a large table
    name: str = ""
    options: InputSettings = field(default_factory=InputSettings)
    keeps_earlier: bool = True

    @staticmethod
    def of(links: Any, read: FileReader, options: InputSettings, engine: Engine) -> "LinkSource":
        """`links` is a path, a table of two columns, a list of pairs, or `none`, which drops earlier ones."""
        if not isinstance(links, str | os.PathLike):
            return LinkSource(list(links) if hasattr(links, "__next__") else links)
        if (path := os.fspath(links)) == NO_COLUMN:
            return LinkSource(keeps_earlier=False)
        if table := _large_table(engine, path):
            return LinkSource(_pairs_in(table), path)
        return LinkSource(read(path, "`links`"), path, options)

    def pairs(self, cases: Cases) -> PairTable:
        if isinstance(self.given, PairTable):
            return self.given
        return PairTable.of(self.listed(partial(_known_spellings, cases)))

    def listed(self, find: Finder) -> list[Pair]:
        """The same in this process."""
        if isinstance(self.given, PairTable):
            return self.given.listed()
        if self.name:
            return pairs_in_file(self.given, self.name, find, self.options)
        return [] if self.given is None else pairs_from_python(self.given, find)

    def with_those_of(self, reading: Reading, cases: Cases) -> PairTable:
        return links_in_columns(reading) + self.pairs(cases)


def links_in_columns(reading: Reading) -> PairTable:
    columns = reading.columns
    if reading.links and not columns.options.link_cols:
        log.warning(
            "Using the %s duplicate links in %s. `linkCols='none'` turns that off",
            f"{len(reading.links):,}", " and ".join(columns.links),
        )  # fmt: skip
    return reading.links


def _large_table(engine: Engine, path: str) -> TypedTable | None:
    """A catalog's table, a folder of Parquet or ORC, or such a file that is too large for the driver."""
    if path.startswith(TABLE):
        return engine.catalog_table(path.removeprefix(TABLE), True)
    if os.path.isfile(path) and os.path.getsize(path) <= MOST_BYTES:
        return None
    files, located = engine.locate(path)
    entry = files.entry(located)
    is_large = entry and (entry.is_folder or entry.size > MOST_BYTES)
    source = find_source(files, located, "auto") if is_large else None
    return engine.columnar_table(source, path) if source else None


def _pairs_in(table: TypedTable) -> PairTable:
    """A cell of either column may hold several ids."""
    # pandas saves the row numbers of a filtered table as a column.
    names = [name for name in table.schema.names if not name.startswith("__index_level_")]
    if len(names) != 2:
        raise FeatselError(
            f"{table.name} has {len(names)} columns, and a table of links takes two: an id, and "
            "the ids that it duplicates. Save only those."
        )

    def pairs(cells: pa.Table) -> pa.Table:
        firsts, others = (as_text(whole(column)).fill_null("") for column in cells.columns[:2])
        ids = pc.split_pattern_regex(firsts, SEPARATORS.pattern)
        return pairs_in_cells(ids.flatten(), others.take(pc.list_parent_indices(ids)))

    return PairTable.counted(table.read(names, pairs))


def _known_spellings(cases: Cases, wanted: set[str]) -> set[str]:
    return set(spellings(cases_named(cases.briefs, pa.array(wanted, pa.string()))["id"]).to_pylist())
