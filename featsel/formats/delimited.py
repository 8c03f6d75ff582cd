"""CSV and its relatives."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any, BinaryIO, TextIO

from featsel.errors import FeatselError
from featsel.formats.decoding import open_text
from featsel.formats.records import (
    ABOVE_HEADER,
    EMPTY_ROW,
    REPEATED_HEADER,
    Record,
    Table,
    header_names,
    header_position,
    is_blank,
    malformed,
)
from featsel.settings import MAX_CHARACTERS, InputSettings

_DELIMITERS = ",;\t|"
_NAMED = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|"}
# A file of one column has no delimiter, and its commas are text. No text holds this non-character.
_NO_DELIMITER = "\ufdd0"
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t|]*\r?$', re.IGNORECASE | re.MULTILINE)
_HEADER_SEARCH = 50
_QUOTING: dict[str, dict[str, Any]] = {
    "double": {},
    "backslash": {"escapechar": "\\"},
    "none": {"quoting": csv.QUOTE_NONE},
}


def read_delimited(stream: BinaryIO, name: str, options: InputSettings) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CHARACTERS))
    sample, text = open_text(stream, name, options.encoding)
    delimiter, skipped = _dialect(sample, options)
    dialect = {"delimiter": delimiter, **_QUOTING[options.quoting]}
    if delimiter == "\t" and options.quoting == "double" and _is_unquoted(sample, skipped):
        dialect |= _QUOTING["none"]

    lines = _Lines(text)
    titles = [
        Record(f"line {lines.number}", skipped=ABOVE_HEADER)
        for line in islice(lines, skipped)
        if not is_blank(line.split(delimiter)) and not _SEP_LINE.match(line)
    ]
    header = next(csv.reader(lines, **dialect), [])
    return Table(header_names(header), chain(titles, _records(lines, dialect, header)))


class _Lines:
    """Numbers the lines and remembers those of the current record, to report or set it aside whole."""

    def __init__(self, text: TextIO) -> None:
        self._text, self.number = text, 0
        self.held: list[str] = []

    def __iter__(self) -> Iterator[str]:
        while line := self._text.readline(4 * MAX_CHARACTERS):
            self.number += 1
            self.held.append(line)
            yield line


def _records(lines: _Lines, dialect: dict[str, Any], header: list[str]) -> Iterator[Record]:
    reader, width = csv.reader(lines, strict=True, **dialect), len(header)
    least = max((number for number, cell in enumerate(header, 1) if cell.strip()), default=0)
    while True:
        lines.held.clear()
        place = f"line {lines.number + 1}"
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            yield malformed(place, _explained(error), "".join(lines.held))
            continue
        if is_blank(cells):
            yield Record(place, skipped=EMPTY_ROW)
        elif width > 1 and cells[1:] == header[1:] and cells[0].lstrip("\ufeff") == header[0]:
            yield Record(place, skipped=REPEATED_HEADER)
        elif len(cells) < least or not is_blank(cells[width:]):
            problem = (
                f"the record has {len(cells)} field{'s' * (len(cells) != 1)} and the header {width} "
                "(text with a delimiter or line break needs quotes; see also --delimiter and --quoting)"
            )
            yield malformed(place, problem, "".join(lines.held))
        else:
            yield Record(place, cells + [""] * (width - len(cells)))


def _explained(error: csv.Error) -> str:
    if "field larger" in str(error):
        return f"a cell is over the limit of {MAX_CHARACTERS:,} characters, or a quote is never closed"
    if "end of data" in str(error):
        return "a quote opens here and is never closed"
    return (
        'a quote in this record is neither doubled nor closed (for \\" pass --quoting backslash, or try none)'
    )


def _rows(lines: Iterable[str], limit: int, **dialect: Any) -> list[tuple[int, list[str]]]:
    """The first records, each with the number of lines above it."""
    reader, rows, above = csv.reader(lines, **dialect), [], 0
    with suppress(csv.Error):
        for cells in islice(reader, limit):
            rows.append((above, cells))
            above = reader.line_num
    return rows


def _dialect(sample: str, options: InputSettings) -> tuple[str, int]:
    """The delimiter, and the lines above the header: the first row that has the text columns."""
    lines = list(io.StringIO(sample, newline=""))
    declared = _SEP_LINE.match(sample)
    given = _NAMED.get(options.delimiter or "", options.delimiter) or (declared and declared[1])
    if given and (len(given) != 1 or given in '"\r\n'):
        raise FeatselError(f"--delimiter must be one character or 'tab', not {given!r}.")
    first = options.header_row - 1 if options.header_row else int(bool(declared))

    headers, guesses = [], []
    for delimiter in given or _DELIMITERS:
        rows = _rows(lines[first:], _HEADER_SEARCH, delimiter=delimiter, **_QUOTING[options.quoting])
        rows = [(first + above, cells) for above, cells in rows if not is_blank(cells)]
        rows = rows[:1] if options.header_row else rows
        if (position := header_position([cells for _, cells in rows], options.text_cols)) is not None:
            headers.append((len(rows[position][1]), delimiter, rows[position][0]))
        for width, times in Counter(len(cells) for _, cells in rows).most_common(1):
            guesses.append(
                ((width > 1, times, width), delimiter, next(a for a, c in rows if len(c) == width))
            )
    if headers:
        width, delimiter, above = min(headers, key=lambda header: (header[2], -header[0]))
        return (delimiter if width > 1 or given else _NO_DELIMITER), above
    # No row has them. The likeliest header is only for the message that lists the columns.
    return max(guesses, key=lambda guess: guess[0])[1:] if guesses else (",", len(lines))


def _is_unquoted(sample: str, skipped: int) -> bool:
    """Databases write tab-separated text with no quoting at all."""
    lines = list(io.StringIO(sample, newline=""))[skipped:]
    try:
        list(csv.reader(lines, delimiter="\t", strict=True))
    except csv.Error as error:
        # The sample itself may end inside a quoted cell.
        widths = {line.count("\t") for line in lines[:-1] or lines if line.strip()}
        return "end of data" not in str(error) and len(widths) == 1
    return False
