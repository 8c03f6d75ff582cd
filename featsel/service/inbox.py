"""The inbox: the newest tickets, each with its verdict, and how the service's hints have fared."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featsel.answers.answer import Answer
from featsel.answers.replies import Json
from featsel.base.arrays import mask_of, positions_in, with_columns
from featsel.engine.blocks import LocalBlocks
from featsel.record.tickets import documents_of
from featsel.search.filters import Filters
from featsel.search.problems import pair_keys
from featsel.service.desk import NO_ANSWER
from featsel.service.view import View
from featsel.text.dates import NO_TIME

_MATCHES = 3


def inbox(view: View, filters: Filters, offset: int, limit: int) -> Json:
    passing = [(segment, filters.passes(segment)) for segment in view.segments]
    keys = np.concatenate([segment.keys[passes] for segment, passes in passing])
    times = np.concatenate([segment.times[passes] for segment, passes in passing])
    # Where there are no times, the cases that came last are in the last segments.
    newest = keys[np.lexsort((keys if (times != NO_TIME).any() else np.arange(len(keys)), times))[::-1]]
    return {
        "count": len(keys),
        "scorecard": scorecard(view),
        "tickets": answered(view, newest[offset : offset + limit], _MATCHES, True),
    }


def answered(view: View, keys: np.ndarray, k: int, as_they_came: bool) -> list[Json]:
    """Some stored cases, each with its answer from the others, and with what people have marked."""
    record, cases = view.fitted.record, view.cases(keys)
    tickets = record.having(record.find(LocalBlocks([np.sort(keys)])))
    filters = Filters(older=as_they_came and view.fitted.cases.is_timed, exclude_self=True)
    search, answers = view.search.asking(k, filters), dict[str, Answer]()
    if tickets is not None:
        table = pa.concat_tables(tickets.collect("reading tickets")).combine_chunks()
        # A ticket of an earlier format has only its start.
        table = with_columns(table, text=pc.coalesce(table["text"], table["title"]))
        for documents in documents_of(table):
            asked = [
                name
                for name in documents.column_names
                if name in ("id", "content", "title", "time", "reporter") or name.startswith("field_")
            ]
            found = search.answers(documents.select(asked), view.segments)
            answers |= {answer.query_id: answer for answer in found}
    return [
        case
        | (view.reply(answers[name], None) if (name := case["case_id"]) in answers else NO_ANSWER)
        | {"linked": view.marked_with(name), "distinct": view.marked_with(name, distinct=True)}
        for case in cases.values()
    ]


def scorecard(view: View) -> Json:
    """Of the tickets that the service has answered: how many got a hint, and what people made of those."""
    links, counts = view.fitted.cases.links.whole, Counter[str]()
    tickets: list[int] = []
    named: list[int] = []
    for segment in view.segments:
        if "said" in segment.table.column_names:
            rows = np.flatnonzero(mask_of(segment.table["said"].is_valid()) & segment.is_live)
            counts["answered"] += len(rows)
            for key, said in zip(
                segment.keys[rows].tolist(), segment.table["said"].take(rows).to_pylist(), strict=True
            ):
                named += map(int, said.split())
                tickets += [key] * len(said.split())
    ours, theirs = np.array(tickets, np.int64), np.array(named, np.int64)
    is_there = view.are_live(theirs)
    ours, theirs = ours[is_there], theirs[is_there]
    hinted = set(ours.tolist())
    confirmed = set(ours[links.problems.first_keys(ours) == links.problems.first_keys(theirs)].tolist())
    rejected = set(ours[positions_in(links.rejected, pair_keys(ours, theirs)) >= 0].tolist()) - confirmed
    return {
        "answered": counts["answered"],
        "hinted": len(hinted),
        "confirmed": len(confirmed),
        "rejected": len(rejected),
        "left": len(hinted - confirmed - rejected),
    }
