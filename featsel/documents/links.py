"""Reading the links that people made between tickets of one problem: from a column, a file or Python."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from featsel.base.errors import FeatselError
from featsel.base.settings import MAX_LINKS
from featsel.documents.frames import is_missing
from featsel.documents.values import is_filled, plain_id, plain_ids, text_of
from featsel.engine.blocks import Blocks, LocalBlocks, union
from featsel.formats.decoding import storable

MOST_BYTES = 64 * 2**20
Pair = tuple[str, str]
SEPARATORS = re.compile(r"[\s,;|\[\]'\"]+")
_RELATION = re.compile(r"(?:^|[,\n]) ?([^\W\d_][^\d,#\n]{2,30}) #(\d+)")
_PAIRS = pa.schema({"left": pa.string(), "right": pa.string()})
_PAIRS_IN_A_TABLE = 100_000


@dataclass(frozen=True)
class PairTable:
    """Pairs of ids, as tables with the columns `left` and `right`, wherever those lie."""

    tables: Blocks[pa.Table] = field(default_factory=lambda: LocalBlocks([]))
    count: int = 0

    @staticmethod
    def of(pairs: Sequence[Pair]) -> "PairTable":
        starts = range(0, len(pairs), _PAIRS_IN_A_TABLE)
        tables = [pair_table(pairs[start : start + _PAIRS_IN_A_TABLE]) for start in starts]
        return PairTable(LocalBlocks(tables), len(pairs))

    @staticmethod
    def counted(tables: Blocks[pa.Table]) -> "PairTable":
        count = 0 if tables.is_empty else tables.aggregate(len, "counting links")
        return PairTable(tables, count) if count else PairTable()

    def __len__(self) -> int:
        return self.count

    def __add__(self, other: "PairTable") -> "PairTable":
        return PairTable(union([self.tables, other.tables]), self.count + other.count)

    def map(self, change: Callable[[pa.Table], pa.Table]) -> "PairTable":
        """With other columns."""
        return PairTable(self.tables.map(change), self.count)

    def listed(self) -> list[Pair]:
        """In this process, for an evaluation."""
        check_count(self.count // 2)  # many exports give each link twice, once from each end
        tables = self.tables.collect("reading links")
        return [(row["left"], row["right"]) for table in tables for row in table.to_pylist()]


def spelling(name: str) -> str:
    """Ids match whatever their letter case, a leading #, or the way that a number was saved."""
    return plain_id(name.strip()).lower().removeprefix("#").removesuffix(".0")


def spellings(ids: pa.Array | pa.ChunkedArray) -> pa.Array:
    return pc.replace_substring_regex(pc.utf8_lower(plain_ids(pc.utf8_trim_whitespace(ids))), r"^#|\.0$", "")


def id_text(value: Any) -> str | None:
    """An id from Python, as its cell would have been read."""
    value = value.item() if hasattr(value, "item") and getattr(value, "ndim", 1) == 0 else value
    if isinstance(value, list | dict | tuple | set):
        raise FeatselError(
            f"An id is a text or a number, not a {type(value).__name__}. Give one id for each."
        )
    return None if is_missing(value) else storable(text_of(value) or "") or None


def check_count(links: int) -> None:
    """For links that one process must hold."""
    if links > MAX_LINKS:
        raise FeatselError(
            f"There are over {MAX_LINKS:,} links, which is the limit for an evaluation. "
            "Give the newest of them."
        )


def pair_table(pairs: Sequence[Pair]) -> pa.Table:
    return pa.table([[pair[side] for pair in pairs] for side in (0, 1)], schema=_PAIRS)


def pairs_in_cells(ids: pa.Array | pa.ChunkedArray, cells: pa.Array | pa.ChunkedArray) -> pa.Table:
    """Each ticket with each of the ids in its cell."""
    are_filled = pc.and_(is_filled(ids), is_filled(cells))
    rows = zip(ids.filter(are_filled).to_pylist(), cells.filter(are_filled).to_pylist(), strict=True)
    return pair_table([(name, other) for name, cell in rows for other in _duplicates_in(cell) if other])


def _duplicates_in(cell: str) -> list[str]:
    """Redmine writes each link after its kind, as in `Blocks #7, Is duplicate of #9`."""
    if relations := _RELATION.findall(cell):
        return [name for kind, name in relations if "dupli" in kind.lower()]
    return SEPARATORS.split(cell)
