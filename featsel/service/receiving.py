"""A delivery as a change of the model. Each goes through the record's merge function."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from featsel.base.arrays import id_keys, mask_of, with_columns
from featsel.documents.links import PairTable
from featsel.engine.blocks import LocalBlocks
from featsel.model.fitted import Fitted
from featsel.operations import changes
from featsel.operations.arrivals import Arrivals
from featsel.operations.changes import Change
from featsel.operations.reading import Reading
from featsel.operations.searcher import ENGINE
from featsel.record.comments import encoded
from featsel.record.rules import BODY, DELIVERY, Writing
from featsel.search.link_states import CARRIED, DISTINCT, SAME, UNLINKED
from featsel.service.tickets import Ticket
from featsel.service.trackers.delivery import COMMENTED, LINK_DELETED, OPENED, Delivery


def with_ticket(
    fitted: Fitted, delivery: Delivery, ticket: Ticket, reading: Reading, said: str | None
) -> Change:
    """`said` are the cases that the reply's comment names, if it is the ticket's first."""
    assert ticket.id is not None
    if delivery.old_id and delivery.old_id != ticket.id:
        fitted = _moved(fitted, delivery.old_id, ticket.id)
    arrivals = Arrivals.of(reading, fitted.record.shape)
    columns = {"unknown": "\n".join(sorted(ticket.unknown)) or None, "said": said}
    lacks = arrivals.lacks | ticket.lacks | (set() if ticket.text else {"title", BODY})
    if delivery.comment:
        columns["comments"], lacks = encoded([delivery.comment]), lacks - {"comments"}
    cells = {name: pa.array([value], pa.string()) for name, value in columns.items()}
    arrivals = replace(arrivals, tickets=arrivals.tickets.map(lambda table: with_columns(table, **cells)))
    # Jira's comment events have a few of the ticket's fields, and do not say how recent those are.
    only_comments = delivery.kind == COMMENTED and "updated" in lacks
    revision = fitted.record.revision + 1
    writing = Writing(
        DELIVERY,
        fitted.record.shape,
        revision,
        lacks,
        loses_ties=delivery.kind == OPENED,
        only_comments=only_comments,
    )
    change = changes.write(ENGINE, fitted, arrivals, writing, fitted.record.tombstones.keys)
    pairs = reading.links + _named_pair(change.fitted, delivery)
    return change.then(changes.mark(change.fitted, pairs, CARRIED))


def with_link(fitted: Fitted, delivery: Delivery) -> Change:
    """A person has made or deleted a link in the tracker."""
    return changes.mark(
        fitted, _named_pair(fitted, delivery), UNLINKED if delivery.kind == LINK_DELETED else SAME
    )


def without_ticket(fitted: Fitted, name: str) -> Change:
    return changes.remove(fitted, changes.keys_of([name], fitted), False, ENGINE.settings)


def _moved(fitted: Fitted, old_id: str, new_id: str) -> Fitted:
    """The ticket under its new id, with its comments, and still one of its problem's reports."""
    record = fitted.record
    old = record.having(record.find(LocalBlocks([id_keys([old_id])])))
    if old is not None:
        renamed = old.map(lambda table: with_columns(table, id=new_id, key=id_keys([new_id] * len(table))))
        # A ticket of an earlier format has no text to take along, and the delivery brings its own.
        if not renamed.aggregate(lambda table: table["text"].null_count, "reading a ticket"):
            writing = Writing(DELIVERY, record.shape, record.revision + 1, only_comments=True)
            fitted = changes.write(
                ENGINE, fitted, Arrivals(renamed, 1, 0, frozenset()), writing, record.tombstones.keys
            ).fitted
        links = fitted.cases.links.whole
        for state, partners in (
            (CARRIED, links.partners(old_id)),
            (DISTINCT, links.partners(old_id, distinct=True)),
        ):
            pairs = PairTable.of([(new_id, partner) for partner in partners])
            fitted = changes.mark(fitted, pairs, state).fitted
    return without_ticket(fitted, old_id).fitted


def _named_pair(fitted: Fitted, delivery: Delivery) -> PairTable:
    """The delivery's pair by the ids that people use, if the model has both tickets."""
    if delivery.pair is None:
        return PairTable()
    wanted, names = pa.array(delivery.pair), dict[str, str]()
    for segment in fitted.cases.segments.collect("finding linked cases"):
        if "internal_id" in segment.table.column_names:
            is_wanted = mask_of(pc.is_in(segment.table["internal_id"], wanted)) & segment.is_live
            rows = segment.table.select(["internal_id", "id"]).filter(is_wanted).to_pylist()
            names |= {row["internal_id"]: row["id"] for row in rows}
    left, right = map(names.get, delivery.pair)
    return PairTable.of([(left, right)] if left and right else [])
