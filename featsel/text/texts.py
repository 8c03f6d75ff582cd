"""Documents as ranking and labelling read them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from featsel.base.arrays import (
    Utf8,
    conformed,
    offsets_of,
    one_array,
    spans,
    text_buffers,
    unit_rows,
    whole,
)
from featsel.base.columns import Columns, as_arrow, columns_of, table_of
from featsel.text.counts import Counts
from featsel.text.pieces import PieceVectors, piece_vectors
from featsel.text.word_facts import PART

EMBEDDING = "embedding"
# Columns that some queries have: whether the id is only a place in a list, and whether it is a lookup.
IS_ANONYMOUS, IS_LOOKUP = "is_anonymous", "is_lookup"
_FEW_TEXTS = 10


@dataclass(frozen=True)
class Texts:
    # id, key, label, time, title, excerpt, opening and signature, then any columns that came along
    source: pa.Table | Columns
    terms: Counts  # by field
    cues: Counts | None = None  # `label_words`
    spellings: pa.Table | None = None  # key, word, uses
    spelt: "OwnWords | None" = None
    matched: frozenset[tuple[bool, int]] = frozenset()  # the lines of the team's lists that occur

    columns: Columns = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "columns", columns_of(self.source))

    def __reduce__(self) -> tuple:
        return Texts, (self.table, self.terms, self.cues, self.spellings, self.spelt, self.matched)

    def __len__(self) -> int:
        return len(self.terms.indptr) - 1

    @cached_property
    def table(self) -> pa.Table:
        return table_of(self.source)

    @property
    def keys(self) -> np.ndarray:
        return self.column("key")

    @property
    def embedding_bytes(self) -> np.ndarray:
        """Rows that have no columns unless the model embeds."""
        return embedding_bytes(self.table) if EMBEDDING in self.columns else np.zeros((len(self), 0), np.int8)

    @property
    def embeddings(self) -> np.ndarray:
        """The same as unit rows."""
        if EMBEDDING not in self.columns:
            return np.empty((len(self), 0), np.float32)
        return unit_rows(self.embedding_bytes.astype(np.float32))

    @property
    def openings(self) -> Utf8:
        openings = self.columns["opening"]
        return openings if isinstance(openings, Utf8) else text_buffers(as_arrow(openings))

    @property
    def pieces(self) -> PieceVectors:
        """Of the openings. They take much room, so they are kept only for a few texts."""
        pieces = vars(self).get("_pieces") or piece_vectors(self.openings)
        if len(self) <= _FEW_TEXTS:
            vars(self)["_pieces"] = pieces
        return pieces

    def column(self, name: str) -> np.ndarray:
        """A column of numbers or of booleans."""
        values = self.columns[name]
        if isinstance(values, np.ndarray):
            return values
        if name not in self._arrays:
            self._arrays[name] = whole(values).to_numpy(zero_copy_only=False)
        return self._arrays[name]

    def flags(self, name: str) -> np.ndarray:
        """A column of booleans, which are all false where there is none."""
        return self.column(name) if name in self.columns else np.zeros(len(self), bool)

    def hashes(self, name: str) -> np.ndarray:
        """A column of the hashes of values, such as the reporter, which has 0 for none."""
        if name not in self.columns:
            return np.zeros(len(self), np.int64)
        values = self.columns[name]
        return values if isinstance(values, np.ndarray) else hashes_in(self.table, name)

    def hash_columns(self, names: Sequence[str]) -> np.ndarray:
        """Texts × several such columns."""
        found = np.zeros((len(self), len(names)), np.int64)
        for at, name in enumerate(names):
            if name in self.columns:
                found[:, at] = self.hashes(name)
        return found

    @cached_property
    def _arrays(self) -> dict[str, np.ndarray]:
        return {}

    def take(self, rows: np.ndarray) -> "Texts":
        cues = None if self.cues is None else self.cues.take(rows)
        return Texts(self.table.take(rows), self.terms.take(rows), cues)

    def where(self, keep: np.ndarray) -> "Texts":
        return self if keep.all() else self.take(np.flatnonzero(keep))

    @staticmethod
    def joined(parts: Sequence["Texts"]) -> "Texts":
        """In the order of their keys, whatever order they came in."""
        texts = Texts._end_to_end(parts) if parts[1:] else parts[0]
        keys = texts.keys
        return texts if (keys[1:] >= keys[:-1]).all() else texts.take(np.argsort(keys, kind="stable"))

    @staticmethod
    def interleaved(parts: Sequence["Texts"], order: np.ndarray) -> "Texts":
        """The parts' texts in that order, with all that was read of them."""
        joined = Texts._end_to_end(parts)
        spellings = [part.spellings for part in parts if part.spellings is not None]
        spelt = None
        if words := [part.spelt for part in parts if part.spelt]:
            firsts, starts = offsets_of(np.array([len(own.words) for own in words])), joined.terms.indptr
            codes = np.concatenate(
                [
                    np.where(own.codes < 0, own.codes, own.codes + at)
                    for own, at in zip(words, firsts, strict=False)
                ]
            )
            spelt = OwnWords(
                [word for own in words for word in own.words],
                codes[spans(starts[order], np.diff(starts)[order])],
                np.concatenate([own.flags for own in words]),
            )
        matched = frozenset[tuple[bool, int]]().union(*(part.matched for part in parts))
        return replace(
            joined.take(order),
            spellings=pa.concat_tables(spellings) if spellings else None,
            spelt=spelt,
            matched=matched,
        )

    @staticmethod
    def _end_to_end(parts: Sequence["Texts"]) -> "Texts":
        cues = [part.cues for part in parts if part.cues is not None]
        # Cases of an earlier format lack some columns.
        schema = pa.schema({column.name: column for part in parts for column in part.table.schema}.values())
        return Texts(
            pa.concat_tables([conformed(part.table, schema) for part in parts]),
            Counts.joined([part.terms for part in parts]),
            Counts.joined(cues) if cues else None,
        )


class OwnWords(NamedTuple):
    """The text's own word for each entry of its terms."""

    words: list[str]
    codes: np.ndarray  # a place in `words`, or MUTED where the term is only banned or boilerplate
    flags: np.ndarray  # of each word, among which is whether it is a PART of another

    def of_entries(self) -> list[str]:
        """Each entry's word, which is empty if it is MUTED."""
        return list(map([*self.words, ""].__getitem__, self.codes.tolist()))

    def is_part(self, entry: int) -> bool:
        return self.flags.item(self.codes.item(entry)) & PART > 0


def embedding_bytes(table: pa.Table) -> np.ndarray:
    if EMBEDDING not in table.column_names:
        return np.zeros((len(table), 0), np.int8)
    column = table[EMBEDDING]
    return one_array(column).flatten().to_numpy().reshape(len(table), column.type.list_size)


def hashes_in(table: pa.Table, column: str) -> np.ndarray:
    """A column of the hashes of values, such as the reporter, which has 0 for none."""
    if column not in table.column_names:
        return np.zeros(len(table), np.int64)
    hashes = table[column]
    return (hashes.fill_null(0) if hashes.null_count else hashes).to_numpy()
