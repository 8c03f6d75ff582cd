"""Parsing files on the executors into rows of one shape."""

import io
import re
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import BinaryIO

import pyarrow as pa

from featsel.errors import FeatselError
from featsel.formats.decoding import uncompressed
from featsel.formats.delimited import read_delimited
from featsel.formats.json_records import read_json
from featsel.formats.messages import read_document
from featsel.formats.records import (
    MALFORMED,
    Record,
    Table,
    find_column,
    missing_column,
    name_key,
    stopped_by,
)
from featsel.formats.workbooks import cell_text, read_workbook
from featsel.settings import InputSettings
from featsel.spark.reading.sources import DOCUMENTS, format_of

DOCUMENT_FORMATS = (DOCUMENTS, "mail", "text")
# Every source has these before its own columns, which are named by position.
FACTS = ("derived_id", "file", "place", "path_label", "skipped", "problem", "raw")
UNMATCHED_LABEL = "other"
_BATCH_CHARACTERS = 4_000_000


def cell_name(position: int) -> str:
    return f"cell_{position}"


def open_table(stream: BinaryIO, name: str, kind: str, options: InputSettings) -> Table:
    content = uncompressed(stream)
    if kind in DOCUMENT_FORMATS:
        return read_document(content, name, options)
    start = content.peek(200)[:200]
    if start.startswith(b"PAR1"):
        return _read_parquet(content)
    if kind == "xlsx" or start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return read_workbook(content, name, options)
    if kind == "auto":
        looks_like_json = re.match(r'\s*(\[\s*)?\{\s*"', start.decode("ascii", "ignore").replace("\0", ""))
        kind = format_of(name) or ("json" if looks_like_json else "csv")
    return (read_json if kind == "json" else read_delimited)(content, name, options)


def _read_parquet(stream: BinaryIO) -> Table:
    """Only for a file whose name Spark cannot open."""
    import pyarrow.parquet as pq

    file = pq.ParquetFile(io.BytesIO(stream.read()))
    rows = (row for batch in file.iter_batches() for row in batch.to_pylist())
    records = (
        Record(f"row {number}", [None if value is None else cell_text(value) for value in row.values()])
        for number, row in enumerate(rows, 1)
    )
    return Table(file.schema_arrow.names, records)


@contextmanager
def reading_errors(name: str) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        raise FeatselError(
            f"{name} is not valid {error.encoding}. Name its encoding with --encoding."
        ) from None
    except (EOFError, OSError, zlib.error, pa.ArrowInvalid) as error:
        raise FeatselError(f"{name} is damaged or cut short ({error}). Export it again.") from None


def path_label(name: str, pattern: str | None) -> str | None:
    """What the pattern finds in the file's name, or else in its path; without one, its top folder."""
    if pattern is None:
        return name.partition("/")[0] if "/" in name else None
    for text in (name.rpartition("/")[2], name):
        found = re.search(pattern, text)
        if found and (label := next(filter(None, found.groups()), None) if found.groups() else found[0]):
            return label
    return UNMATCHED_LABEL


@dataclass(frozen=True)
class RowParser:
    kind: str
    options: InputSettings
    columns: tuple[str, ...]
    required: dict[str, str]  # column, and the flag that names it

    @property
    def schema(self) -> pa.Schema:
        return pa.schema((name, pa.string()) for name in (*FACTS, *map(cell_name, range(len(self.columns)))))

    def __call__(self, files: Iterator[tuple[str, BinaryIO]]) -> Iterator[pa.Table]:
        rows, size = [], 0
        for name, stream in files:
            for row in self._rows(name, stream):
                rows.append(row)
                size += 200 + sum(map(len, filter(None, row)))
                if size > _BATCH_CHARACTERS:
                    yield pa.table(list(map(list, zip(*rows, strict=True))), self.schema)
                    rows, size = [], 0
        if rows:
            yield pa.table(list(map(list, zip(*rows, strict=True))), self.schema)

    def _rows(self, name: str, stream: BinaryIO) -> Iterator[tuple[str | None, ...]]:
        is_document = self.kind in DOCUMENT_FORMATS
        pattern = self.options.label_from_path
        label = path_label(unicodedata.normalize("NFC", name), pattern) if is_document or pattern else None
        cells: tuple[str | None, ...]
        blanks, number = (None,) * len(self.columns), 0
        with reading_errors(name):
            table = open_table(stream, name, self.kind, self.options)
            places = [] if table.open_ended or not table.columns else self._places(table.columns, name)
            for record in table.records:
                if record.problem and not self.options.bad_records:
                    raise stopped_by(name, record.place, record.problem)
                number += record.skipped in (None, MALFORMED)
                if record.skipped:
                    cells = blanks
                elif isinstance(record.cells, dict):
                    keys = _keys_for(self.columns, tuple(record.cells))
                    cells = tuple(None if key is None else record.cells[key] for key in keys)
                else:
                    cells = tuple(None if at is None else record.cells[at] for at in places)
                derived = name if is_document and not record.place else f"{name}:{number}"
                yield derived, name, record.place, label, record.skipped, record.problem, record.raw, *cells

    def _places(self, found: list[str], name: str) -> list[int | None]:
        places = []
        for column in self.columns:
            if column in self.required:
                places.append(find_column(column, found, name))
                if places[-1] is None:
                    raise missing_column(column, found, name, self.required[column])
            else:
                places.append(_first_like(column, found))
        return places


def _first_like(column: str, names: list[str]) -> int | None:
    if column in names:
        return names.index(column)
    return next((at for at, name in enumerate(names) if name_key(name) == name_key(column)), None)


@lru_cache(maxsize=1024)
def _keys_for(columns: tuple[str, ...], keys: tuple[str, ...]) -> list[str | None]:
    places = [_first_like(column, list(keys)) for column in columns]
    return [None if at is None else keys[at] for at in places]
