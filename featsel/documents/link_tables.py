"""Duplicate links from a file or from Python's tables, whichever columns hold them."""

import io
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from featsel.base.errors import FeatselError
from featsel.base.settings import InputSettings
from featsel.documents.frames import arrow_table, is_table
from featsel.documents.links import (
    MOST_BYTES,
    SEPARATORS,
    Pair,
    id_text,
    spelling,
)
from featsel.documents.values import text_of
from featsel.formats.exports import duplicate_link_columns, known_export
from featsel.formats.parsing import check_record, open_table, reading_errors
from featsel.formats.records import ABOVE_HEADER, Cell, name_key

# Given spellings of ids, those of them that some case has.
Finder = Callable[[set[str]], Collection[str]]
_DUPLICATE = re.compile(r"dup", re.IGNORECASE)
_OTHER_KINDS = re.compile(
    r"block|relat|depend|clon|parent|child|sub.?task|epic|see.?also|regress|caus", re.IGNORECASE
)


def pairs_from_python(links: Any, find: Finder) -> list[Pair]:
    """From a table of two columns, or from a list of pairs."""
    if is_table(links):
        table = arrow_table(links)
        columns = [[text_of(value) or "" for value in column.to_pylist()] for column in table.columns]
        return _pairs(
            table.column_names, list(map(list, zip(*columns, strict=True))), "The table of links", find, True
        )
    pairs = []
    for pair in links if isinstance(links, Iterable) else [links]:
        is_pair = hasattr(pair, "__len__") and not isinstance(pair, str | bytes) and len(pair) == 2
        first, second = map(id_text, pair) if is_pair else (None, None)
        if first is None or second is None:
            raise FeatselError(
                f"A link is a pair of ids, not {pair!r:.80}. Give a list such as [('T-2', 'T-1')]."
            )
        pairs.append((first, second))
    return pairs


def pairs_in_file(data: bytes, name: str, find: Finder, options: InputSettings) -> list[Pair]:
    """From two columns of ids, or from a tracker's export with its duplicate links."""
    if len(data) > MOST_BYTES:
        raise FeatselError(
            f"{name} is over the limit of {MOST_BYTES // 2**20} MB for a file of links. Save them as Parquet "
            "with two columns, or name a column of the input with `link_cols`."
        )
    header, *rows = small_table(data, name, options)
    if not any(header) and not data.lstrip().startswith((b"[", b"{")):
        raise FeatselError(f"{name} is empty. Export the links again.")
    return _pairs(header, rows, name, find, False) if any(header) else []


def _pairs(header: list[str], rows: list[list[str]], name: str, find: Finder, has_names: bool) -> list[Pair]:
    if len(header) < 2:
        raise FeatselError(
            f"{name} has one column. Links take two: an id, and the ids that it is linked with."
        )
    rows = _of_the_duplicate_kind([row + [""] * (len(header) - len(row)) for row in rows], len(header))
    columns = _named_columns(header, name)
    cells = (cell for row in [header, *rows] for at, cell in enumerate(row) if not columns or at in columns)
    parts = {part for cell in cells if len(cell) < 10_000 for part in (cell, *SEPARATORS.split(cell))}
    known = find(set(map(spelling, parts)))

    def ids(cell: str) -> list[str]:
        return [cell.strip()] if spelling(cell) in known else list(filter(None, SEPARATORS.split(cell)))

    if not columns:
        rows = rows if has_names or _is_header(header, rows, known) else [header, *rows]
        columns = _columns_of_ids(
            header, [[[spelling(own) in known for own in ids(cell)] for cell in row] for row in rows]
        )
    if rows and not columns[1:]:
        raise FeatselError(
            f"No link in {name} joins two ids of the input. Give two columns: an id, and the id that it "
            "duplicates. Name the column that they refer to with `id_col`."
        )
    pairs = []
    for row in rows:
        # Several ids in a cell with no quotes around it overflow the header.
        others = [
            own for cell in (*(row[at] for at in columns[1:]), *row[len(header) :]) for own in ids(cell)
        ]
        pairs += [(first, other) for first in ids(row[columns[0]]) for other in others]
    return pairs


def _named_columns(header: list[str], name: str) -> list[int]:
    """In a tracker's export, its ids and its duplicate links. None for a plain file of links."""
    export, linking = known_export(header), duplicate_link_columns(header)
    if export and not linking and not any(map(_DUPLICATE.search, header)):
        raise FeatselError(
            f"{name} is a {export.system} export with no column of duplicate links, and no other kind "
            f"counts. "
            "Export it with that column, or give a file of two columns of ids."
        )
    if not export or not linking:
        return []
    return [header.index(export.options["id_col"]), *(at for at, own in enumerate(header) if own in linking)]


def _columns_of_ids(header: list[str], are_known: list[list[list[bool]]]) -> list[int]:
    """The columns that hold ids, unless their names say that they are links of another kind."""
    if len(header) == 2:
        return (
            [0]
            if _OTHER_KINDS.search(header[1])
            and not _DUPLICATE.search(" ".join(header))
            and " link" in header[1].lower()
            else [0, 1]
        )
    found = [[is_known for row in are_known for is_known in row[at]] for at in range(len(header))]
    columns = [at for at, own in enumerate(found) if 4 * sum(own) > len(own)]
    duplicates = [at for at in columns[1:] if _DUPLICATE.search(header[at])]
    return columns[:1] + (duplicates or [at for at in columns[1:] if not _OTHER_KINDS.search(header[at])])


def _of_the_duplicate_kind(rows: list[list[str]], width: int) -> list[list[str]]:
    """Where a column says what kind each link is, only the duplicates."""
    for at in range(width if 2 < width < 8 else 0):
        kinds = {name_key(row[at]) for row in rows}
        if len(kinds) < 20 and all(map(str.isalpha, kinds)) and any(map(_OTHER_KINDS.match, kinds)):
            return [row for row in rows if _DUPLICATE.search(row[at])]
    return rows


def _is_header(first: list[str], rows: Sequence[list[str]], known: Collection[str]) -> bool:
    def shape(cell: str) -> str:
        return re.sub(r"\d+", "0", spelling(cell))

    if any(spelling(part) in known for cell in first for part in (cell, *SEPARATORS.split(cell))):
        return False
    if not all(re.search(r"\d", cell) for cell in first[:2]):
        return True
    return bool(rows) and all(shape(row[0]) != shape(first[0]) for row in rows[:50])


def small_table(data: bytes, name: str, options: InputSettings) -> Iterator[list[str]]:
    """The header and then the rows of a file that the driver holds, as text."""

    def text(cell: Cell) -> str:
        return " ".join(cell) if isinstance(cell, list) else cell or ""

    options = replace(InputSettings(text_cols=()), incomplete=options.incomplete)
    with reading_errors(name):
        table = open_table(io.BytesIO(data), name, "auto", options)
        records = list(table.records)
    late = (key for record in records if isinstance(record.cells, dict) for key in record.cells)
    yield (columns := list(dict.fromkeys(late)) if table.open_ended else table.columns)
    for record in records:
        if record.raw and record.problem and not table.open_ended and len(columns) < 4:
            yield SEPARATORS.split(record.raw.strip(' "\r\n'))
        elif record.problem:
            check_record(record, name, options)
        elif record.skipped != ABOVE_HEADER and record.cells:
            cells = map(record.cells.get, columns) if isinstance(record.cells, dict) else record.cells
            yield list(map(text, cells))
