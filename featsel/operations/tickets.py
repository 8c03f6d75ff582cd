"""One stored ticket, with its comments and its problem's other reports."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from featsel.answers.answer import address_of
from featsel.base.arrays import id_keys, sorted_distinct, with_columns
from featsel.documents.cells import field_name, kept_name, labels_name
from featsel.documents.ids import natural_key
from featsel.documents.links import id_text, spelling
from featsel.engine.blocks import LocalBlocks
from featsel.model.fitted import Fitted
from featsel.operations.refitting import why_no_text
from featsel.record.comments import decoded
from featsel.search.link_ends import cases_named
from featsel.search.segment import Segment
from featsel.text.dates import NO_TIME, moment_of, seconds_of

Json = dict[str, Any]

_MOST_REPORTS = 200
_TIMES = ("time", "updated", "closed")


def ticket_named(fitted: Fitted, name: Any) -> Json | None:
    """The ticket with that id, whatever its letter case or a leading #. None if there is none."""
    if (written := id_text(name)) is None:
        return None
    named = cases_named(fitted.cases.briefs, pa.array([spelling(written)]))["id"].to_pylist()
    name = written if written in named else min(named, default=written)
    key = id_keys([name])
    members = fitted.cases.links.reports_with(int(key[0])) or [name]
    reports = cases_by_id(fitted, members)
    own = next((report for report in reports if report["id"] == name), None)
    stored = stored_ticket(fitted, name) if own else None
    if own is None or stored is None:
        return None
    shape = fitted.record.shape
    ticket = {"id": name, "title": own["title"], "text": stored["text"]}
    ticket |= {column: stored[column] for column in (*_TIMES, "reporter", "state", "resolution", "label")}
    lists = [stored[labels_name(at)] for at in range(len(shape.labels))]
    lists[0] = lists[0] or (stored["label"] and [stored["label"]])  # earlier formats have only that
    ticket["labels"] = {column: values for column, values in zip(shape.labels, lists, strict=True) if values}
    ticket["url"] = own["url"] or stored["address"]
    ticket["columns"] = {column: stored[kept_name(at)] for at, column in enumerate(shape.kept.names)}
    ticket["fields"] = {column: stored[field_name(at)] for at, column in enumerate(shape.fields)}
    ticket["comments"] = [
        {"author": comment.author, "created": comment.created, "text": comment.text}
        for comment in decoded(stored["comments"])
        if comment.text is not None
    ]
    ticket["problem_id"] = reports[0]["id"]
    ticket["other_reports"] = [report for report in reports if report is not own][:_MOST_REPORTS]
    if stored["text"] is None:
        ticket["excerpt"] = own["excerpt"]
        ticket["notice"] = (
            f"The model lacks this ticket's whole text, because {why_no_text(fitted.record, 'it was')}. "
            "Fit it from an export to store that."
        )
    # A kept column is also there under its own name, where that is free.
    return ticket | {name: value for name, value in ticket["columns"].items() if ticket.get(name) is None}


def stored_ticket(fitted: Fitted, name: str) -> Json | None:
    """A ticket's row in the record, with its times as text."""
    record = fitted.record
    found = record.having(record.find(LocalBlocks([id_keys([name])], fitted.cases.segments.cluster)))
    if found is None:
        return None
    table = pa.concat_tables(found.collect("reading a ticket"))
    moments = {
        column: pa.array([moment_of(int(seconds_of(table[column])[0]))], pa.string()) for column in _TIMES
    }
    return with_columns(table, **moments).to_pylist()[0]


def cases_by_id(fitted: Fitted, ids: Sequence[str]) -> list[Json]:
    """What the index has of those cases, oldest first."""
    keys = sorted_distinct(id_keys(ids))

    def described(segment: Segment) -> list[tuple[int, int, Json]]:
        rows = segment.rows_of(keys)
        rows = rows[rows >= 0]
        cases = segment.table.select(["id", "title", "excerpt"]).take(rows).to_pylist()
        times, closings = segment.times[rows].tolist(), segment.numbers("closed", NO_TIME)[rows].tolist()
        return list(zip(times, closings, cases, strict=True))

    found = fitted.cases.segments.aggregate(described, "reading cases")
    found.sort(key=lambda own: (own[0] == NO_TIME, own[0], natural_key(own[2]["id"])))
    return [
        case
        | {
            "time": moment_of(time),
            "closed": moment_of(closed),
            "url": address_of(fitted.roles.url, case["id"]),
        }
        for time, closed, case in found
    ]
