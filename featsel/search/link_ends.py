"""Finding the cases that some ids name, however those are spelt."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featsel.base.arrays import id_keys, mask_of, whole, with_columns
from featsel.base.columns import as_list
from featsel.documents.links import spellings
from featsel.engine.blocks import Blocks, LocalBlocks
from featsel.engine.sending import SentOnce
from featsel.engine.shuffles import Side, cogrouped, groups_for, rows_with
from featsel.search.facts import ENDS
from featsel.search.segment import Brief

_NO_ENDS = ENDS.empty_table()
_NAMES = pa.schema({"name": pa.int64()})


@dataclass(frozen=True)
class _Wanted(SentOnce):
    spellings: pa.Array


def cases_named(briefs: Blocks[Brief], wanted: pa.Array | pa.ChunkedArray) -> pa.Table:
    """The ENDS of each live case whose id has one of those `spellings`."""
    sent = _Wanted(whole(wanted))

    def named(brief: Brief) -> list[pa.Table]:
        own, among = _id_spellings(brief), sent.spellings
        if len(own) < len(among):  # a hash table of the fewer is made sooner
            among = among.filter(pc.is_in(among, own))
        are_named = pc.equal(own, among[0]) if len(among) == 1 else pc.is_in(own, among)
        if not pc.any(are_named).as_py():
            return []
        return [brief.columns(ENDS, np.flatnonzero(mask_of(are_named) & brief.is_live))]

    return pa.concat_tables([_NO_ENDS, *briefs.aggregate(named, "finding linked cases")])


def all_cases_named(briefs: Blocks[Brief], wanted: Blocks[pa.Array]) -> Blocks[pa.Table]:
    """The same for spellings that lie anywhere. Unless the driver holds them, the cases go to them."""
    if isinstance(wanted, LocalBlocks):
        return LocalBlocks([cases_named(briefs, pa.chunked_array(wanted.items, pa.string()))])

    def live_cases(brief: Brief) -> pa.Table:
        cases = brief.columns(ENDS, np.flatnonzero(brief.is_live))
        return with_columns(cases, name=name_keys(cases["id"]))

    def named(cases: pa.Table, names: pa.Table) -> pa.Table:
        return rows_with(cases, "name", names["name"]).drop(["name"])

    names = wanted.map(lambda spelt: pa.table([id_keys(as_list(spelt))], schema=_NAMES))
    groups = groups_for(briefs.aggregate(len, "counting cases"), wanted)
    return cogrouped([Side(briefs.map(live_cases), "name"), Side(names, "name", _NAMES)], groups, named)


def name_keys(ids: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """A hash of each id, which its other spellings share."""
    return id_keys(as_list(spellings(ids)))


def _id_spellings(brief: Brief) -> pa.Array:
    if "id spellings" not in brief.content_memo:
        brief.content_memo["id spellings"] = spellings(brief.table["id"])
    return brief.content_memo["id spellings"]
