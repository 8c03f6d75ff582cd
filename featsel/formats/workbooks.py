"""Spreadsheets."""

import datetime
import io
from collections.abc import Iterator
from typing import Any, BinaryIO

from featsel.errors import FeatselError
from featsel.formats.records import (
    ABOVE_HEADER,
    EMPTY_ROW,
    Record,
    Table,
    header_names,
    header_position,
    is_blank,
)
from featsel.settings import InputSettings

_HEADER_SEARCH = 50


def read_workbook(stream: BinaryIO, name: str, options: InputSettings) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(stream.read()))
        if options.sheet and options.sheet not in book.sheet_names:
            raise FeatselError(
                f"{name} has no sheet {options.sheet!r}. Pass --sheet with one of {book.sheet_names}."
            )
        sheets = {
            title: [list(map(cell_text, row)) for row in book.get_sheet_by_name(title).to_python(False)]
            for title in ([options.sheet] if options.sheet else book.sheet_names)
        }
    except CalamineError as error:
        raise FeatselError(
            f"{name} cannot be read as a workbook ({error}). Save it again as .xlsx or CSV."
        ) from None

    headers = {title: _header_row(rows, options) for title, rows in sheets.items()}
    usable = [title for title, header in headers.items() if header is not None]
    if len(usable) > 1:
        raise FeatselError(
            f"{name} has the text column on several sheets: {usable}. Choose one with --sheet."
        )
    if not usable:
        rows = [row for rows in sheets.values() for row in rows[:_HEADER_SEARCH]]
        return Table(header_names(max(rows, key=lambda row: sum(map(bool, row)), default=[])), iter(()))
    rows, header = sheets[usable[0]], headers[usable[0]] or 0
    return Table(header_names(rows[header]), _records(rows, header))


def cell_text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, bool):
        return str(value).upper()
    return value.isoformat(" ") if isinstance(value, datetime.datetime) else str(value)


def _header_row(rows: list[list[str]], options: InputSettings) -> int | None:
    first, count = (options.header_row - 1, 1) if options.header_row else (0, _HEADER_SEARCH)
    position = header_position(rows[first : first + count], options.text_cols)
    return None if position is None else first + position


def _records(rows: list[list[str]], header: int) -> Iterator[Record]:
    for number, cells in enumerate(rows[:header], 1):
        if not is_blank(cells):
            yield Record(f"row {number}", skipped=ABOVE_HEADER)
    for number, cells in enumerate(rows[header + 1 :], header + 2):
        yield (
            Record(f"row {number}", skipped=EMPTY_ROW) if is_blank(cells) else Record(f"row {number}", cells)
        )
