"""Pairs of a later case and an earlier one."""

import numpy as np
import pyarrow as pa

from featsel.base.arrays import with_columns
from featsel.engine.blocks import Blocks
from featsel.engine.shuffles import Side, groups_for, joined, rows_with
from featsel.search.link_states import REJECTED
from featsel.search.links import Links
from featsel.search.problems import pair_keys

# Tables of `later`, `earlier` and `similarity`, and perhaps `probability`. The last is the pair's strength.
Pairs = Blocks[pa.Table]
_PARTED = pa.schema({"pair": pa.int64()})


def undecided(pairs: Pairs, links: Links, count: int) -> Pairs:
    """Of about that many pairs, those that no one has linked or parted."""
    if links.counts.joined:
        pairs = links.with_leaves(pairs, "later", count).map(_asking_of_earlier)
        pairs = links.with_leaves(pairs, "asked", count).map(_unlinked)
    if links.counts.in_state(*REJECTED):
        keyed = pairs.map(lambda table: with_columns(table, pair=pair_keys(*_keys(table))))
        parted = links.blocks.map(lambda block: pa.table([block.rejected], schema=_PARTED))
        pairs = joined(
            Side(keyed, "pair"), Side(parted, "pair", _PARTED), groups_for(count, pairs), _unparted
        )
    return pairs


def _asking_of_earlier(pairs: pa.Table) -> pa.Table:
    """Only a later case that is linked makes its pair go to the earlier one, which very many may share."""
    later, earlier = _keys(pairs)
    is_linked = pairs["reports"].to_numpy() > 1
    return with_columns(pairs, asked=np.where(is_linked, earlier, later), later_first=pairs["first"])


def _unlinked(pairs: pa.Table) -> pa.Table:
    is_linked = (pairs["first"].to_numpy() == pairs["later_first"].to_numpy()) & (
        pairs["reports"].to_numpy() > 1
    )
    return pairs.filter(pa.array(~is_linked)).drop(["asked", "later_first", "first", "reports", "is_repeat"])


def _unparted(pairs: pa.Table, parted: pa.Table) -> pa.Table:
    return rows_with(pairs, "pair", parted["pair"], present=False).drop(["pair"])


def _keys(pairs: pa.Table) -> tuple[np.ndarray, np.ndarray]:
    return pairs["later"].to_numpy(), pairs["earlier"].to_numpy()
