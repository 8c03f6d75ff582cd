"""The pairs of near copies: cases that meet on a band of their hashes, and whose cosine is high."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featsel.base.arrays import NO_KEYS, hash_fractions, positions_in, run_starts, whole, with_columns
from featsel.base.columns import columns_of
from featsel.base.settings import EngineSettings
from featsel.engine.blocks import Blocks
from featsel.engine.sending import SentOnce
from featsel.engine.shuffles import Side, cogrouped, groups_for
from featsel.engine.skew import MOST_OF_A_KEY, ROUTE, Salts, common_keys
from featsel.model.fitted import Fitted
from featsel.operations.backlog.pairs import Pairs, undecided
from featsel.ranking.copies import Copies
from featsel.search.filters import Filters
from featsel.text.dates import NO_TIME
from featsel.text.distinctions import CODES, POLARITY, are_told_apart

_COMPARED = ["terms", CODES, POLARITY]
_BANDS = 48  # at most, for each case
# Crowded bands are found in a sample of the cases, which their keys choose.
_SAMPLED_SHARE = 1 / 64


@dataclass(frozen=True)
class _Crowds(SentOnce):
    """The bands of about MOST_OF_A_KEY cases or more, which no task could hold, each with its first case."""

    bands: np.ndarray
    firsts: np.ndarray


def copy_pairs(
    fitted: Fitted, least: float, filters: Filters, engine: EngineSettings, since: int = NO_TIME
) -> Pairs:
    """The pairs of near copies whose later case came at `since` or after."""
    model, cases = fitted.model, fitted.cases
    reads_fields = model.similarity.reads_every_word and model.analysis.rules.tokeniser > 2
    copies = Copies(
        model.similarity.rarities(model.vocabulary),
        least,
        filters.same,
        reads_fields,
        model.analysis.with_distinctions,
    )
    groups = groups_for(cases.census.cases * _BANDS, cases.segments)
    sketches = cases.segments.map(lambda own: copies.sketch(own, filters.passes(own))).settled(
        engine, "hashing the cases"
    )

    def of_cases(keys: pa.ChunkedArray, known: pa.Table, columns: list[str]) -> pa.Table:
        return known.select(columns).take(pc.index_in(keys, whole(known["key"])))

    def with_fingerprints(pairs: pa.Table, known: pa.Table) -> pa.Table:
        pairs = _distinct(pairs.drop([ROUTE]))
        return pairs.append_column("fingerprint", of_cases(pairs["earlier"], known, ["fingerprint"])[0])

    def screened(pairs: pa.Table, known: pa.Table) -> pa.Table:
        """Cases meet by chance more often in a larger corpus, and sending their terms would cost the most."""
        fingerprints = of_cases(pairs["later"], known, ["fingerprint"])[0]
        pairs = pairs.filter(copies.may_be_copies(fingerprints, pairs["fingerprint"])).drop(["fingerprint"])
        return with_columns(pairs, **columns_of(of_cases(pairs["later"], known, _COMPARED)))

    def similar(pairs: pa.Table, known: pa.Table) -> pa.Table:
        earlier = of_cases(pairs["earlier"], known, _COMPARED)
        cosines = (
            copies.cosines(whole(pairs["terms"]), whole(earlier["terms"])) if len(pairs) else np.zeros(0)
        )
        is_copy = (cosines >= copies.least) & ~are_told_apart(pairs, earlier)
        return pairs.drop([*_COMPARED, ROUTE]).append_column("similarity", pa.array(cosines)).filter(is_copy)

    def beside_earlier(pairs: Pairs, columns: list[str], work: Callable[..., pa.Table]) -> Pairs:
        sides = [
            Side(pairs, ROUTE, pick=lambda table: salts.spread(table, "earlier", "later")),
            Side(sketches, ROUTE, pick=lambda table: salts.copied(table.select(["key", *columns]), "key")),
        ]
        return cogrouped(sides, groups, work)

    try:
        banded = sketches.map(partial(_routed, _crowds(sketches, cases.census.cases), since))
        met = cogrouped([Side(banded, ROUTE)], groups, partial(_meetings, since))
        met = met.settled(engine, "pairing cases")
        salts = Salts.of(met, "earlier", cases.census.cases, groups)
        pairs = undecided(
            beside_earlier(met, ["fingerprint"], with_fingerprints), cases.links, cases.census.cases
        )
        laters = Side(sketches, "key", pick=lambda table: table.select(["key", "fingerprint", *_COMPARED]))
        pairs = cogrouped([Side(pairs, "later"), laters], groups, screened)
        return beside_earlier(pairs, _COMPARED, similar).settled(engine, "comparing cases")
    finally:
        sketches.release()


def _by_band(sketches: pa.Table) -> pa.Table:
    bands = whole(sketches["bands"])
    owners = sketches.select(["key", "time", "id"])
    return owners.take(pc.list_parent_indices(bands)).append_column("band", bands.flatten())


def _oldest_first(banded: pa.Table, column: str) -> pa.Table:
    """Within each value of a column."""
    order = [(name, "ascending") for name in (column, "time", "length", "id")]
    return with_columns(banded, length=pc.utf8_length(banded["id"])).sort_by(order).drop(["length"])


def _crowds(sketches: Blocks[pa.Table], cases: int) -> _Crowds:
    def sampled(table: pa.Table) -> np.ndarray:
        is_sampled = hash_fractions(table["key"].to_numpy(), 0) < _SAMPLED_SHARE
        return whole(table["bands"].filter(is_sampled)).flatten().to_numpy()

    def firsts(banded: pa.Table) -> pa.Table:
        banded = _oldest_first(banded, "band")
        return banded.take(run_starts(banded["band"].to_numpy()))

    def crowded(table: pa.Table) -> pa.Table:
        banded = _by_band(table)
        return firsts(banded.filter(positions_in(bands, banded["band"].to_numpy()) >= 0))

    if cases <= MOST_OF_A_KEY:
        return _Crowds(NO_KEYS, NO_KEYS)
    groups = groups_for(cases * _BANDS * _SAMPLED_SHARE, sketches)
    bands = common_keys(sketches.map(sampled), int(MOST_OF_A_KEY * _SAMPLED_SHARE), groups)["key"].to_numpy()
    if not len(bands):
        return _Crowds(NO_KEYS, NO_KEYS)
    found = cogrouped([Side(sketches.map(crowded), "band")], groups, firsts).collect("finding crowds")
    return _Crowds(bands, pa.concat_tables(found).sort_by("band")["key"].to_numpy())


def _routed(crowds: _Crowds, since: int, sketches: pa.Table) -> pa.Table:
    """A row for each case and band. That of a crowded band names its first case, and goes by its own key."""
    banded = _by_band(sketches)
    keys, bands = banded["key"].to_numpy(), banded["band"].to_numpy()
    places = positions_in(crowds.bands, bands)
    is_crowded = places >= 0
    columns = {"crowd_first": np.append(crowds.firsts, 0)[places], ROUTE: np.where(is_crowded, keys, bands)}
    banded = with_columns(banded.drop(["band"]), **columns)
    return banded.filter(~is_crowded | (banded["time"].to_numpy() >= since))


def _meetings(since: int, banded: pa.Table) -> pa.Table:
    """Where cases meet, each is compared with the first and with the one before it, never with all."""
    is_crowded = banded["crowd_first"].to_numpy() != 0
    crowded, banded = banded.filter(is_crowded), banded.filter(~is_crowded)
    _, numbers, sizes = np.unique(banded[ROUTE].to_numpy(), return_inverse=True, return_counts=True)
    banded = _oldest_first(banded.filter(sizes[numbers] > 1), ROUTE)
    keys, starts = banded["key"].to_numpy(), run_starts(banded[ROUTE].to_numpy())
    firsts = starts.repeat(np.diff(starts, append=len(keys)))
    rows = np.flatnonzero((firsts != np.arange(len(keys))) & (banded["time"].to_numpy() >= since))
    later = np.concatenate([keys[rows], keys[rows], crowded["key"].to_numpy()])
    earlier = np.concatenate([keys[firsts[rows]], keys[rows - 1], crowded["crowd_first"].to_numpy()])
    return _distinct(pa.table({"later": later, "earlier": earlier}))


def _distinct(pairs: pa.Table) -> pa.Table:
    later, earlier = pairs["later"].to_numpy(), pairs["earlier"].to_numpy()
    hashes = later * 31 + earlier
    order = np.argsort(hashes)
    rows = order[run_starts(hashes[order])]
    return pairs.take(rows[later[rows] != earlier[rows]])
