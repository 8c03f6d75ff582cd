"""Result tables. Each is one file, because one file can be replaced atomically on any store."""

from contextlib import suppress
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from featsel.errors import FeatselError
from featsel.store import owned
from featsel.store.files import Files, locate
from featsel.store.versions import WRITER_SECONDS, new_token, token_age

_KIND = "results"
_STAGING = ".featsel-staging-"
# What a spreadsheet would run as a formula. A plain negative number is not.
_FORMULA = r"\A(?!-\d+(\.\d+)?([eE][+-]?\d+)?\z)(\s*[=+\-@]|[\t\r])"


def column(name: str) -> Column:
    """The column with exactly this name, whatever dots or backticks it holds."""
    return F.col("`" + name.replace("`", "``") + "`")


@dataclass(frozen=True)
class ResultPath:
    files: Files
    path: str

    @staticmethod
    def at(spark: SparkSession, path: str) -> "ResultPath":
        return ResultPath(*locate(spark, path))

    @property
    def format(self) -> str:
        return next((kind for kind in ("csv", "jsonl") if self.path.lower().endswith(f".{kind}")), "parquet")

    @property
    def file(self) -> str:
        return f"{self.path}/part-00000.parquet" if self.format == "parquet" else self.path

    @property
    def run_record(self) -> str:
        return f"{self.path}/_run.json" if self.format == "parquet" else f"{self.path}.run.json"

    def check_writable(self, overwrite: bool) -> None:
        if self.format == "parquet":
            owned.check_ours_or_free(self.files, self.path, _KIND)
        entry = self.files.entry(self.file)
        if entry and entry.is_folder:
            raise FeatselError(
                f"{self.file} is a folder, and a file is to be written there. Choose another path."
            )
        if entry and not overwrite:
            raise owned.already_exists(self.path)

    def write(self, frame: DataFrame, order: list[Column], columns: list[str], overwrite: bool) -> None:
        """The rows are computed in parallel; one task then sorts and streams them."""
        frame = frame.repartition(1).sortWithinPartitions(*order).select(*map(column, columns))
        parent = self.path.rpartition("/")[0]
        staging = f"{parent}/{_STAGING}{new_token()}"
        try:
            _write(frame, self.format, self.files.for_spark(staging))
            parts = [entry for entry in self.files.children(staging) if entry.name.startswith("part-")]
            if len(parts) != 1:
                raise owned.not_shared(self.path)
            self.check_writable(overwrite)
            if self.format == "parquet":
                owned.claim(self.files, self.path, _KIND)
            self.files.move(parts[0].path, self.file)
        finally:
            with suppress(Exception):
                self.files.delete(staging)
                for entry in self.files.children(parent):
                    if (
                        entry.name.startswith(_STAGING)
                        and token_age(entry.name[len(_STAGING) :]) > WRITER_SECONDS
                    ):
                        self.files.delete(entry.path)


def _write(frame: DataFrame, kind: str, path: str) -> None:
    # A session may cap the rows of a file or compress text, and then there would not be one plain file.
    plain = {"maxRecordsPerFile": "0", "compression": "snappy" if kind == "parquet" else "none"}
    if kind == "parquet":
        frame.write.options(**plain).parquet(path)
    elif kind == "jsonl":
        frame.write.options(**plain).json(path, ignoreNullFields=False)
    else:
        frame.select(*map(_csv_cell, frame.schema)).write.options(**plain).csv(
            path,
            header=True,
            escape='"',
            emptyValue="",
            ignoreLeadingWhiteSpace=False,
            ignoreTrailingWhiteSpace=False,
        )


def _csv_cell(field: T.StructField) -> Column:
    value, kind = column(field.name), field.dataType
    name = f"'{field.name}" if field.name.lstrip().startswith(tuple("=+-@")) else field.name
    if isinstance(kind, T.ArrayType) and isinstance(kind.elementType, T.StringType):
        value = F.array_join(value, " ")
    elif isinstance(kind, T.ArrayType | T.MapType | T.StructType):
        value = F.to_json(value)
    elif isinstance(kind, T.BinaryType):
        value = F.hex(value)
    elif not isinstance(kind, T.StringType):
        return value.alias(name)
    return F.when(value.rlike(_FORMULA), F.concat(F.lit("'"), value)).otherwise(value).alias(name)
