"""`retrieve`: answering a reading of queries, by a plan that suits the sizes of both sides."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featsel.answers.comments import Commenter
from featsel.base.arrays import id_keys, whole, with_columns
from featsel.base.columns import Columns
from featsel.base.errors import FeatselError
from featsel.base.progress import log
from featsel.base.settings import EngineSettings, Settings
from featsel.documents.cells import labels_name, same_name
from featsel.documents.frames import is_missing
from featsel.documents.roles import Request
from featsel.engine.blocks import Blocks, LocalBlocks, chunks
from featsel.engine.shuffles import Side, cogrouped
from featsel.formats.decoding import storable
from featsel.formats.exports import TICKET_FACTS
from featsel.formats.markup import plain_cell
from featsel.formats.records import find_column
from featsel.model.answering import RELATED_FROM, Search, no_probability
from featsel.model.fitted import Fitted
from featsel.model.repeats import useful_from
from featsel.operations.engines import SEARCHING, TEXT_BYTES, Engine
from featsel.operations.lookups import is_lookup, named_cases
from featsel.search.segment import Segment
from featsel.store.results import Result
from featsel.text.texts import IS_ANONYMOUS, IS_LOOKUP

if TYPE_CHECKING:
    from featsel.operations.reading import Reading

# Every group of queries reads all the cases, so a task holds about as many bytes of queries as of cases.
_MOST_BLOCKS_IN_A_GROUP = 10
_ORDER = pa.schema({"order_0": pa.string(), "order_1": pa.int32()})


def search_of(fitted: Fitted, given: Mapping[str, Any], are_terms: bool = False, **options: Any) -> Search:
    """`given` are a run's settings, on top of the model's own."""
    settings, model = fitted.settings_under(given), fitted.model.for_queries({**fitted.settings, **given})
    model = replace(model, analysis=model.analysis.of_terms()) if are_terms else model
    filters = fitted.filters(settings)
    filters.check_values(fitted.cases.segments)
    commenter = commenter_of(fitted, settings)
    options |= {"commenter": commenter if settings.retrieval.comment else None, "url": fitted.roles.url}
    options["label_column"] = fitted.record.shape.labels[0]
    if commenter.min_useful:
        options["related_from"] = min(commenter.min_useful, RELATED_FROM)
    elif model.decider and not model.decider.reader:
        options["related_from"] = math.inf
    return Search.of(model, fitted.cases, settings.retrieval, filters, **options)


def commenter_of(fitted: Fitted, settings: Settings) -> Commenter:
    asked, decider, min_useful = settings.retrieval, fitted.model.decider, 0.0
    if asked.comment_share and asked.min_probability is None:
        if not decider:
            raise no_probability()
        min_useful = useful_from(fitted.model, fitted.cases, asked.comment_share, settings.engine)
    has_links = bool(decider and decider.links)
    return Commenter(
        asked.comment or "markdown", asked.min_probability, asked.min_similarity, min_useful, has_links
    )


def query_request(fitted: Fitted, given: Mapping[str, Any]) -> Request:
    """How to read queries for a model. Their labels are never read."""
    same = fitted.settings_under(given).retrieval.same
    return Request.of(given, fitted.roles, are_queries=True, same=same, reads_time=fitted.cases.is_timed)


def texts_as_queries(texts: Any, fitted: Fitted, search: Search) -> Columns:
    """One text or several as queries, numbered from 1."""
    if search.filters.same:
        raise FeatselError("`same` compares a column of the queries, and plain texts have none. Use `where`.")
    _check_times(search, False)
    texts = list(texts) if hasattr(texts, "__iter__") and not isinstance(texts, str | bytes) else [texts]
    if wrong := [text for text in texts if not isinstance(text, str) and not is_missing(text)]:
        raise FeatselError(
            f"A query must be text, not {type(wrong[0]).__name__}. Give a text, a list or a DataFrame."
        )
    plain = plain_cell if fitted.roles.markup else str
    typed = [storable(text) if isinstance(text, str) else "" for text in texts]
    are_lookups = list(map(is_lookup, typed))
    columns = {
        "id": list(map(str, range(1, len(texts) + 1))),
        "content": list(map(plain, typed)),
        IS_ANONYMOUS: np.array([True] * len(texts), bool),
    }
    if any(are_lookups):
        columns |= {IS_LOOKUP: np.array(are_lookups, bool), **named_cases(typed, fitted)}
    return columns


def queries_in(reading: Reading, fitted: Fitted, search: Search) -> Blocks[pa.Table]:
    _check_times(search, bool(reading.columns.time) or not (reading.used or reading.rows.is_stream))
    kept = fitted.cases.kept
    positions = [find_column(name, kept.names, "The model") or 0 for name in reading.columns.same]

    is_anonymous = not reading.columns.id

    def comparable(table: pa.Table) -> pa.Table:
        for at, position in enumerate(positions):
            place = table.column_names.index(same_name(at))
            table = table.set_column(
                place, same_name(at), kept.comparable(position, whole(table.column(place)))
            )
        return with_columns(table.drop(["label", labels_name(0)]), **{IS_ANONYMOUS: is_anonymous})

    return reading.documents.map(comparable)


def cases_as_queries(reading: Reading, fitted: Fitted, search: Search) -> Blocks[pa.Table]:
    """For new cases that are answered before they are added, and so need be read only once."""
    is_timed, kept = fitted.cases.is_timed and bool(reading.columns.time), fitted.cases.kept
    _check_times(search, is_timed)
    unread = {
        "label",
        *map(labels_name, range(len(fitted.roles.label_cols))),
        "said",
        *TICKET_FACTS.keys() - {"reporter"},
    }
    unread |= {*kept.schema.names, *([] if is_timed else ["time"])}

    def asked(table: pa.Table) -> pa.Table:
        queries = table.select([name for name in table.column_names if name not in unread])
        for at, name in enumerate(search.filters.same):
            values = kept.comparable(kept.schema.names.index(name), whole(table[name]))
            queries = queries.append_column(same_name(at), values)
        return queries

    return reading.documents.map(asked)


def retrieve(
    engine: Engine,
    fitted: Fitted,
    search: Search,
    queries: Blocks[pa.Table],
    count: int | None,
    size: int = 0,
) -> Result:
    """`count` is None for a stream.

    Cases that the driver holds go to the queries, and nothing is shuffled.
    """
    segments = search.segments_of(fitted.cases)
    rows = min(search.most_queries, engine.settings.block_documents)
    if count is not None:
        cases = fitted.cases.census.cases
        log.info("%s queries × %s cases = %s comparisons", *(f"{n:,}" for n in (count, cases, count * cases)))
    if count == 0:
        tables: Blocks[pa.Table] = LocalBlocks([], engine.cluster)
    elif isinstance(segments, LocalBlocks):
        own = segments.items
        queries = queries if count is None else engine.balanced(queries, count, size, SEARCHING)
        tables = queries.flat_map(lambda table: chunks(table.to_batches(), rows, TEXT_BYTES))
        tables = tables.map(lambda table: search.rows(table, own))
    elif count is None:
        raise FeatselError(
            "A stream needs the cases and their links on every executor, and they are over the budget. "
            "Raise `engine.driver_budget_mb`, or call transform inside foreachBatch."
        )
    else:
        groups = query_groups(count, rows, segments, engine.settings)
        tables = search.joined(_in_fixed_blocks(queries, groups, rows), fitted.cases, groups, engine.settings)
    schema = pa.schema([*search.layout.schema, *_ORDER])
    names = search.layout.names
    return Result(tables.map(_with_order), schema, names, (*_ORDER.names, "query_id", "rank"), "searching")


def query_groups(count: int, rows: int, segments: Blocks[Segment], engine: EngineSettings) -> int:
    """In how many groups to search, each of which reads all the segments."""
    # A lone group is brought to the driver.
    busy = min(max(segments.fan_out // 4, 2), -(-count // rows))
    return max(busy, -(-count // (_MOST_BLOCKS_IN_A_GROUP * rows)), engine.partitions or 1)


def _in_fixed_blocks(queries: Blocks[pa.Table], groups: int, rows: int) -> Blocks[pa.Table]:
    """By id, so that a partition which is computed twice makes the same blocks."""
    keyed = queries.map(
        lambda table: table.append_column("id_key", pa.array(id_keys(table["id"].to_pylist())))
    )
    ordered = cogrouped(
        [Side(keyed, "id_key")], groups, lambda table: table.sort_by("id_key").drop(["id_key"])
    )
    return ordered.flat_map(lambda table: chunks(table.to_batches(), rows))


def _with_order(rows: pa.Table) -> pa.Table:
    """Row 2 comes before row 10."""
    stems = pc.utf8_rtrim(rows["query_id"], "0123456789")
    return rows.append_column("order_0", stems).append_column("order_1", pc.utf8_length(rows["query_id"]))


def _check_times(search: Search, has_times: bool) -> None:
    if search.filters.older and not has_times:
        raise FeatselError(
            "`older` needs each query's time, and the queries have none. Give a table, and name its "
            "column with `time_col`."
        )
