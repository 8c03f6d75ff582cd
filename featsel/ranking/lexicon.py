"""How rare each term and each piece of a word is."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from featsel.base.arrays import positions_in, run_starts, whole
from featsel.base.key_table import KeyTable
from featsel.base.settings import MAX_TERMS
from featsel.engine.blocks import TERM_LISTS, Blocks, by_ranges
from featsel.text.pieces import piece_frequencies
from featsel.text.texts import Texts
from featsel.vocabulary.measures import inverse_document_frequency

_SPELLINGS = pa.schema({"key": pa.int64(), "word": pa.string(), "uses": pa.int64()})
_LEVELS = 1000


@dataclass(frozen=True)
class Lexicon:
    """The keys of two cases or more. Any other counts as one case's, so a new word needs no refit."""

    documents: int
    keys: np.ndarray
    frequencies: np.ndarray
    words: pa.Array  # each term's commonest spelling; empty for pieces

    def rarities(self, keys: np.ndarray) -> np.ndarray:
        return self._rarities.take(self.places(keys))

    @property
    def highest_rarity(self) -> float:
        """That of a key which is not there."""
        return self._rarities[-1]

    def counts(self, keys: np.ndarray) -> np.ndarray:
        """How many cases had each key at the fit."""
        return self._counts[self.places(keys)]

    def places(self, keys: np.ndarray) -> np.ndarray:
        """Where each key stands, or -1."""
        return self._table.places(keys)

    def layout(self, wanted: int, power: float = 1.0) -> tuple[np.ndarray, ...]:
        """For a kernel that looks up that many keys: the table's `Slots`, and a power of each rarity."""
        if power not in self._powers:
            self._powers[power] = self._rarities if power == 1 else self._rarities**power
        return *self._table.layout(wanted), self._powers[power]

    @cached_property
    def _powers(self) -> dict[float, np.ndarray]:
        return {}

    @cached_property
    def _table(self) -> KeyTable:
        return KeyTable(self.keys)

    @cached_property
    def _counts(self) -> np.ndarray:
        """And last, that of a key which is not there."""
        return np.r_[self.frequencies, 1].astype(np.int64)

    @cached_property
    def _rarities(self) -> np.ndarray:
        return inverse_document_frequency(self._counts.astype(np.float64), self.documents)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


def count_lexicons(texts: Blocks[Texts], documents: int) -> tuple[Lexicon, Lexicon]:
    """Of terms and of pieces. Keys are summed by range, so only those that recur reach the driver."""
    ranges = texts.fan_out

    def parted(block: Texts) -> Iterator[tuple[int, list[Any]]]:
        spellings = _SPELLINGS.empty_table() if block.spellings is None else block.spellings
        spelt = dict(by_ranges(spellings["key"].to_numpy(), ranges))
        counted = (block.terms.keys, block.terms.frequencies()), piece_frequencies(block.openings)
        for kind, (keys, frequencies) in enumerate(counted):
            for number, rows in by_ranges(keys, ranges):
                words = spellings.take(spelt[number][: 0 if kind else None])
                yield kind * ranges + number, [(keys[rows], frequencies[rows], words)]

    def summed(group: tuple[int, list[Any]]) -> tuple[int, pa.Table]:
        keys, frequencies, spellings = zip(*group[1], strict=True)
        distinct, numbers = np.unique(np.concatenate(keys), return_inverse=True)
        totals = np.bincount(numbers, np.concatenate(frequencies)).astype(np.int32)
        distinct, totals = distinct[totals > 1], totals[totals > 1]
        words = _commonest(pa.concat_tables(spellings), distinct)
        return group[0] // ranges, pa.table({"key": distinct, "frequency": totals, "word": words})

    def at_each_level(found: tuple[int, pa.Table]) -> np.ndarray:
        return np.bincount(np.minimum(found[1]["frequency"].to_numpy(), _LEVELS), minlength=_LEVELS + 1)

    sums = (
        texts.flat_map(parted)
        .summed_by_key(max(ranges // 4, 1))
        .map(summed)
        .settled(TERM_LISTS, "counting terms")
    )
    try:
        # Past the limit, the rarest keys count as one case's too.
        least = int((np.cumsum(sums.aggregate(at_each_level, "counting terms")[::-1]) > MAX_TERMS).sum())
        tables = sums.map(
            lambda found: (found[0], found[1].filter(found[1]["frequency"].to_numpy() >= least))
        ).collect("counting terms")
    finally:
        sums.release()
    terms, pieces = (
        pa.concat_tables([table for own, table in tables if own == kind]).sort_by("key") for kind in (0, 1)
    )
    return (
        Lexicon(documents, terms["key"].to_numpy(), terms["frequency"].to_numpy(), whole(terms["word"])),
        Lexicon(
            documents, pieces["key"].to_numpy(), pieces["frequency"].to_numpy(), pa.array([], pa.string())
        ),
    )


def _commonest(spellings: pa.Table, keys: np.ndarray) -> pa.Array:
    sums = spellings.group_by(["key", "word"]).aggregate([("uses", "sum")])
    sums = sums.sort_by([("key", "ascending"), ("uses_sum", "descending"), ("word", "ascending")])
    sums = sums.take(run_starts(sums["key"].to_numpy()))
    places = positions_in(sums["key"].to_numpy(), keys)
    return whole(sums["word"].take(pa.array(places, mask=places < 0))).fill_null("")
