"""What every parser yields, and how column names are matched."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from featsel.errors import FeatselError

MALFORMED = "malformed"
EMPTY_ROW = "empty row"
REPEATED_HEADER = "repeated header"
ABOVE_HEADER = "above the header"


class Record(NamedTuple):
    place: str
    cells: Sequence[str | None] | dict[str, str | None] = ()
    skipped: str | None = None
    problem: str | None = None
    raw: str | None = None


@dataclass(frozen=True)
class Table:
    """One file. With `open_ended`, as in JSON, records are dicts and may have more than `columns`."""

    columns: list[str]
    records: Iterator[Record]
    open_ended: bool = False


def malformed(place: str, problem: str, raw: str | None = None) -> Record:
    return Record(place, skipped=MALFORMED, problem=problem, raw=raw)


def stopped_by(file: str, place: str | None, problem: str) -> FeatselError:
    where = f"{file}, {place}" if place else file
    return FeatselError(f"{where}: {problem}. Mend it, or pass --bad-records FILE to set such records aside.")


def name_key(name: str) -> str:
    """Names that differ only in case, spaces, dots, dashes or underscores mean the same column."""
    return re.sub(r"[\s._\-\ufeff]+", "", unicodedata.normalize("NFC", name).casefold())


def find_column(wanted: str, columns: Sequence[str], source: str) -> int | None:
    for same in (str, name_key):
        matches = [position for position, name in enumerate(columns) if same(name) == same(wanted)]
        if len(matches) > 1:
            twins = " and ".join(repr(columns[position]) for position in matches)
            raise FeatselError(
                f"{source} has more than one column that could be {wanted!r}: {twins}. Rename one."
            )
        if matches:
            return matches[0]
    return None


def has_columns(cells: Sequence[str], wanted: Sequence[str]) -> bool:
    return {name_key(name) for name in wanted} <= {name_key(cell) for cell in cells if len(cell) < 500}


def header_position(rows: Sequence[Sequence[str]], wanted: Sequence[str]) -> int | None:
    """The first row that names the wanted columns, if all above it are narrower, as titles are.

    Otherwise a record with the value `text` in some column would pass for the header.
    """
    widest = 0
    for position, cells in enumerate(rows):
        width = sum(bool(cell.strip()) for cell in cells)
        if width > widest and has_columns(cells, wanted):
            return position
        widest = max(widest, width)
    return None


def missing_column(wanted: str, columns: Sequence[str], source: str, flag: str) -> FeatselError:
    found = ", ".join(repr(name[:40]) for name in columns[:30]) + (", ..." if len(columns) > 30 else "")
    remedy = f"Name one with {flag}"
    if flag == "--keep-col":
        remedy += "; new cases for a model need all the columns that it keeps, even if they are empty"
    error = FeatselError(f"{source} has no column {wanted!r}. Its columns are: {found or 'none'}. {remedy}.")
    error._flag = flag
    return error


def header_names(cells: Sequence[str]) -> list[str]:
    names = [cell.strip().lstrip("\ufeff") for cell in cells]
    return [name or f"column_{number}" for number, name in enumerate(names, 1)]


def is_blank(cells: Sequence[str]) -> bool:
    return not any(cell and not cell.isspace() for cell in cells)
