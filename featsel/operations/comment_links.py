"""The duplicate links that the tickets' comments make."""

import pyarrow as pa
import pyarrow.compute as pc

from featsel.answers.answer import CLOSED, Case, address_of
from featsel.documents.links import PairTable, pair_table
from featsel.documents.mentions import TELLTALES, mentioned_ids
from featsel.documents.roles import NO_COLUMN, Roles
from featsel.engine.blocks import Blocks
from featsel.record.comments import decoded
from featsel.text.dates import DAY, NO_TIME, moment_of, seconds_of


def links_in_comments(tickets: Blocks[pa.Table], roles: Roles) -> PairTable:
    """A comment counts if a member wrote it, or if its ticket was then closed."""
    if NO_COLUMN in roles.link_cols:
        return PairTable()
    url = roles.url
    return PairTable.counted(tickets.map(lambda table: _pairs_in(table, url)))


def _pairs_in(tickets: pa.Table, url: str | None) -> pa.Table:
    if tickets["comments"].null_count == len(tickets):
        return pair_table([])
    tickets = tickets.filter(pc.match_substring_regex(tickets["comments"], TELLTALES))
    rows = tickets.select(["id", "comments", "state", "resolution", "address"]).to_pylist()
    pairs = []
    for ticket, closed in zip(rows, seconds_of(tickets["closed"]).tolist(), strict=True):
        facts = ticket | {"closed": closed, "title": "", "time": None, "private": False}
        is_closed = Case.of(ticket["id"], facts, None, False).state == CLOSED
        # Some close a ticket first, and then say why.
        latest = None if closed == NO_TIME else moment_of(closed + DAY)
        for comment in decoded(ticket["comments"]):
            was_then_closed = is_closed and (latest is None or (comment.created or "") <= latest)
            if comment.text and (comment.is_member or was_then_closed):
                named = mentioned_ids(comment.text, ticket["address"] or address_of(url, ticket["id"]))
                pairs += [(ticket["id"], other) for other in named]
    return pair_table(sorted(set(pairs)))
