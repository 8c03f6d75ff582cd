"""Any source as a DataFrame of one shape: the FACTS of each row, then its cells by position."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from featsel.errors import FeatselError
from featsel.formats.decoding import check_encoding
from featsel.formats.parsing import (
    DOCUMENT_FORMATS,
    FACTS,
    RowParser,
    cell_name,
    open_table,
    reading_errors,
)
from featsel.formats.records import Table, find_column, missing_column, stopped_by
from featsel.settings import EngineSettings, InputSettings
from featsel.spark import prepared
from featsel.spark.reading.sources import Source, find_source
from featsel.spark.reading.transport import is_hidden_from_spark, parse_files
from featsel.spark.results import column
from featsel.spark.session import partition_count, spark_schema
from featsel.text.terms import TextRules

NO_COLUMN = "none"
_TABLE_NAME = re.compile(r"\w+(\.\w+){0,2}")


@dataclass
class Loaded:
    frame: DataFrame
    columns: list[str]  # the source's name for each cell
    found: list[str]  # all of its columns, read or not
    roles: "Roles"
    paths: list[str] = field(default_factory=list)
    ignored_files: int = 0
    was_parsed: bool = False
    has_derived_ids: bool = True
    has_path_labels: bool = False
    ids_are_row_numbers: bool = False
    text_rules: TextRules | None = None  # of a prepared corpus


@dataclass
class Roles:
    """Which of the source's columns hold what."""

    texts: list[str]
    label: str | None
    id: str | None
    kept: dict[str, str]  # and the name that each was asked for by
    unseen: dict[str, str | None]  # in JSON: names that the first records lack, and the flag that gave each

    @staticmethod
    def among(found: list[str], options: InputSettings, source: str, open_ended: bool = False) -> "Roles":
        unseen: dict[str, str | None] = {}

        def resolve(name: str, flag: str, optional: bool = False) -> Any:
            position = find_column(name, found, source)
            if position is not None:
                return found[position]
            if open_ended and flag != "--text-col":
                unseen[name] = None if optional else flag
                return name
            if not optional:
                raise missing_column(name, found, source, flag)

        def role(given: str | None, default: str) -> str | None:
            return (
                None if given in ("", NO_COLUMN) else resolve(given or default, f"--{default}-col", not given)
            )

        texts = [resolve(name, "--text-col") for name in options.text_cols]
        label = None if options.label_from_path else role(options.label_col, "label")
        kept = {resolve(name, "--keep-col"): name for name in options.keep_cols}
        return Roles(texts, label, role(options.id_col, "id"), kept, unseen)

    def flags(self) -> dict[str, str]:
        named = [(self.label, "--label-col"), (self.id, "--id-col")]
        named += [(name, "--keep-col") for name in self.kept] + [(name, "--text-col") for name in self.texts]
        return {name: flag for name, flag in named if name is not None}


def load(
    spark: SparkSession, path: str, options: InputSettings, engine: EngineSettings, everything: bool
) -> Loaded:
    """With `everything`, columns that have no role come along too."""
    _check(options)
    if options.format == "table" or path.startswith("table:"):
        return _catalog(spark, path.removeprefix("table:"), options)
    if version := prepared.find(spark, path):
        loaded = _native(prepared.frame(spark, version), prepared.options_for(version, options), path)
        loaded.paths, loaded.text_rules = [version.store.root], prepared.rules_of(version)
        loaded.ids_are_row_numbers = version.manifest["ids_are_row_numbers"]
        return loaded
    source = find_source(spark, path, options.format)
    if source is None:
        with suppress(Exception):
            if _TABLE_NAME.fullmatch(path) and spark.catalog.tableExists(path):
                return _native(spark.table(path), options, path)
        raise FeatselError(
            f"Input {path} does not exist. Check the path; a catalog table is given as table:NAME."
        )
    if source.format == "parquet" and not any(map(is_hidden_from_spark, source.entries)):
        loaded = _parquet(spark, source, options, path)
    else:
        loaded = _parsed(spark, source, options, engine, everything)
    loaded.paths, loaded.ignored_files = [match.path for match in source.matches], source.ignored
    return loaded


def _check(options: InputSettings) -> None:
    check_encoding(options.encoding)
    try:
        re.compile(options.label_from_path or "")
    except re.error as error:
        raise FeatselError(f"--label-from-path is not a valid regular expression: {error}.") from None


def _catalog(spark: SparkSession, name: str, options: InputSettings) -> Loaded:
    try:
        table = spark.table(name)
        table.schema  # noqa: B018 - Connect looks a table up only when asked about it
    except Exception as error:
        reason = str(error).splitlines()[0].partition(". ")[0]
        raise FeatselError(
            f"Cannot read the table {name}: {reason}. Check its name and the catalog."
        ) from None
    return _native(table, options, name)


def _parquet(spark: SparkSession, source: Source, options: InputSettings, path: str) -> Loaded:
    reader = spark.read.option("mergeSchema", True).option("basePath", source.files.for_spark(source.root))
    try:
        table = reader.parquet(*(source.files.for_spark_reader(entry.path) for entry in source.entries))
        table.schema  # noqa: B018
    except Exception as error:
        reason = str(getattr(error, "java_exception", error)).splitlines()[0][:200]
        raise FeatselError(f"{path} cannot be read as Parquet: {reason}. Export it again.") from None
    address = F.url_decode(F.regexp_replace("_metadata.file_path", r"\+", "%2B"))
    depth = len([part for part in re.sub(r"^[\w+.-]+:", "", source.root).split("/") if part])
    file = F.regexp_replace(address, rf"^[\w+.-]+:/+([^/]+/){{{depth}}}", "")
    row = (F.col("_metadata.row_index") + 1).cast("string")
    facts = {"derived_id": F.concat_ws(":", file, row), "file": file, "place": F.concat(F.lit("row "), row)}
    loaded = _native(table, options, path, facts)
    loaded.has_derived_ids, loaded.ids_are_row_numbers = True, loaded.roles.id is None
    return loaded


def _native(
    table: DataFrame, options: InputSettings, name: str, facts: dict[str, Column] | None = None
) -> Loaded:
    if options.label_from_path:
        raise FeatselError(f"--label-from-path does not apply to {name}. Name a column with --label-col.")
    roles = Roles.among(table.columns, options, name)
    facts = {"file": F.lit(name), **(facts or {})}
    frame = table.select(
        *(facts.get(fact, F.lit(None)).cast("string").alias(fact) for fact in FACTS),
        *(column(title).alias(cell_name(position)) for position, title in enumerate(table.columns)),
    )
    return Loaded(frame, table.columns, table.columns, roles, has_derived_ids=False)


def _parsed(
    spark: SparkSession, source: Source, options: InputSettings, engine: EngineSettings, everything: bool
) -> Loaded:
    are_documents = source.format in DOCUMENT_FORMATS
    name, sample = (source.root, Table(["text"], iter(()))) if are_documents else _sample(source, options)
    roles = Roles.among(sample.columns, options, name, sample.open_ended)
    columns = list(dict.fromkeys([*(sample.columns if everything else []), *roles.flags()]))
    required = {title: flag for title, flag in roles.flags().items() if title not in roles.unseen}
    parser = RowParser(source.format, options, tuple(columns), required)
    frame = parse_files(spark, source, parser, spark_schema(parser.schema), engine)

    # One task parses a file from end to end; the work after it is spread out again.
    size = sum(entry.size * (4 if entry.name.endswith((".gz", ".bz2")) else 1) for entry in source.entries)
    partitions = partition_count(spark, engine, size, 2**22, 2**26)
    if max(entry.size for entry in source.entries) * partitions > size / 4 and partitions > 1:
        frame = frame.repartition(partitions, "derived_id")
    by_folder = are_documents and options.label_col not in ("", NO_COLUMN)
    return Loaded(
        frame,
        columns,
        sample.columns,
        roles,
        was_parsed=True,
        has_path_labels=bool(options.label_from_path) or by_folder,
        ids_are_row_numbers=roles.id is None and not are_documents,
    )


def _sample(source: Source, options: InputSettings) -> tuple[str, Table]:
    """The columns of the first file that has any. The driver reads only as far as it takes."""
    for entry in source.entries:
        name = source.name(entry)
        with reading_errors(name):
            table = open_table(source.files.stream(entry.path), name, source.format, options)
            if table.columns:
                return name, table
            if problem := next((record for record in table.records if record.problem), None):
                raise stopped_by(name, problem.place, problem.problem or "")
    raise FeatselError(f"{source.matches[0].path} is empty. It needs a header and at least one row.")
