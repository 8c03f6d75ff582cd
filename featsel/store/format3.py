"""What formats 1 to 3 lack of format 4: a record, the revision of each link, and the names of weights."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featsel.base.arrays import conformed, with_columns
from featsel.deciding.repeats.decider import Decider
from featsel.deciding.repeats.evidence import fields
from featsel.engine.blocks import Blocks
from featsel.record.record import Record, RecordPart, Tickets, Wanted
from featsel.record.tickets import Shape
from featsel.search.cases import Cases, Part
from featsel.search.facts import ENDS
from featsel.search.link_block import LinkBlock
from featsel.search.link_states import EXPORTED
from featsel.search.segment import Segment
from featsel.text.dates import as_timestamps

# The order in which a decider's weights were stored. Those of the fields followed.
_EVIDENCE = (
    "similarity", "log similarity", "words", "behind", "crowd", "days apart", "minutes apart",
    "titles", "bodies",
    "own words", "boilerplate", "title in case", "title in query", "same title", "sibling", "rarest word",
    "shared words", "query length", "case length", "rank", "lately", "busy", "meaning", "meaning behind",
    "reports", "several", "days since", "cases near", "their mean",
)  # fmt: skip
_WEIGHTS_OF_A_FIELD = 5


class _IndexedTickets(Tickets):
    """All that the index knows of some tickets. Each has its excerpt for a title, and no text."""

    def __init__(self, part: Part, schema: pa.Schema, were_added: bool) -> None:
        self._segments, self._schema, self._were_added = part.segments, schema, were_added

    def keys(self) -> Blocks[np.ndarray]:
        return self._segments.map(lambda segment: segment.keys)

    def tables(self, keys: np.ndarray | None = None, columns: Wanted = None) -> Blocks[pa.Table]:
        schema, revision = self._schema, int(self._were_added)

        def tickets(segment: Segment) -> pa.Table:
            table = segment.table
            kept = [name for name in table.column_names if name.startswith("kept_")]
            known = {"title": table["excerpt"], "time": as_timestamps(segment.times)}
            marks = {"is_added": bool(revision), "revision": revision, "edited": revision}
            return conformed(
                with_columns(table.select(["id", "key", "label", *kept]), **known, **marks), schema
            )

        return self._segments.map(tickets)


def record_of(cases: Cases, shape: Shape) -> Record:
    """The first part is the fit's. The others were added since."""
    parts = (
        RecordPart(_IndexedTickets(part, shape.stored_schema, at > 0), part.rows, int(at > 0), part.removed)
        for at, part in enumerate(cases.parts)
    )
    removed = np.concatenate([part.removed for part in cases.parts])
    record = Record(shape, tuple(parts), revision=1)
    if not len(removed):
        return record
    # A key that was removed from one part and stands in no other is that of a deleted case.
    back = cases.segments.aggregate(lambda own: [removed[own.rows_of(removed) >= 0]], "finding removed cases")
    return replace(
        record, tombstones=record.tombstones.with_keys(np.setdiff1d(removed, np.concatenate(back)), False, 1)
    )


def with_revisions(links: LinkBlock) -> LinkBlock:
    is_marked = pc.not_equal(links.pairs["state"], EXPORTED)
    pairs = with_columns(links.pairs, revision=is_marked.cast(pa.int64()))
    return replace(links, pairs=pairs, ends=conformed(links.ends, ENDS))


def with_names(decider: Decider) -> Decider:
    plain = replace(decider.plain, names=_EVIDENCE)
    if decider.with_fields is None:
        return replace(decider, plain=plain)
    count = (len(decider.with_fields.values) - len(_EVIDENCE)) // _WEIGHTS_OF_A_FIELD
    with_fields = replace(decider.with_fields, names=_EVIDENCE + fields.names(count))
    return replace(decider, plain=plain, with_fields=with_fields, fields=count)


@dataclass(frozen=True)
class MeaningShare:
    """The share of meaning, which was stored among the fields of `words`."""

    share: float
