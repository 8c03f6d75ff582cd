"""Changing a model: adding, removing and marking. Each gives a new model in memory, and stores nothing."""

import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from featsel.base.arrays import NO_KEYS, id_keys, sorted_distinct
from featsel.base.errors import FeatselError
from featsel.base.progress import log
from featsel.base.settings import EngineSettings
from featsel.documents.frames import arrow_table, is_table
from featsel.documents.ids import ROW_NUMBER
from featsel.documents.links import PairTable, id_text
from featsel.documents.values import plain_ids
from featsel.engine.blocks import Blocks, LocalBlocks, union
from featsel.formats.records import find_column, missing_column
from featsel.model.erasing import purged
from featsel.model.fitted import Fitted
from featsel.operations.arrivals import Arrivals, Comments
from featsel.operations.comment_links import links_in_comments
from featsel.operations.engines import Engine
from featsel.operations.indexing import cases_by_terms, cases_of, reads_alike
from featsel.operations.linking import LinkSource, links_in_columns
from featsel.operations.reading import Reading
from featsel.operations.tallies import NO_TICKETS, note_merge, note_stray_dates
from featsel.record.merging import Merged, merge
from featsel.record.rules import ADD, ADDED, ANNOTATED, REPLACED, Writing
from featsel.record.tickets import without_text
from featsel.search.cases import Cases
from featsel.search.link_states import CARRIED, DISTINCT, FORGOTTEN, SAME, STANDING
from featsel.search.links import Links


@dataclass(frozen=True)
class Change:
    fitted: Fitted  # the very one that was given, if nothing changed
    counts: Mapping[str, int] = field(default_factory=dict)

    def then(self, later: "Change") -> "Change":
        return Change(later.fitted, {**self.counts, **later.counts})


def add(
    engine: Engine,
    fitted: Fitted,
    reading: Reading | None,
    given: Mapping[str, Any],
    overwrite: bool = False,
    links: LinkSource | None = None,
    comments: Comments | None = None,
    are_terms: bool = False,
) -> Change:
    """Merge an input into the record. Under an id that is a row's number, another text needs `overwrite`."""
    fitted.model.for_queries(given)  # refuses another encoder
    change = Change(fitted, NO_TICKETS)
    if reading and reading.used:
        arrivals = Arrivals.of(reading, fitted.record.shape)
        writing = Writing(ADD, fitted.record.shape, fitted.record.revision + 1, arrivals.lacks)
        restores = fitted.settings_under(given).input.restore
        barred = NO_KEYS if restores else fitted.record.tombstones.purged
        may_be_numbered = reading.rows.ids_are_row_numbers or not reading.rows.paths
        change = write(
            engine, fitted, arrivals, writing, barred, are_terms, may_be_numbered and not overwrite
        )
        if fitted.cases.is_timed and not reading.columns.time and change.counts[ADDED]:
            log.warning(
                "The new cases have no times: they count as a year apart, and `older` leaves them out"
            )
        if fitted.cases.labels and not reading.labels and change.counts[ADDED]:
            log.warning("The new cases have no labels: they can be retrieved, but do not vote")
    change = change.then(add_comments(engine, change.fitted, comments))
    brought = mark(change.fitted, links_in_columns(reading) if reading else PairTable(), CARRIED)
    marked = mark(brought.fitted, links.pairs(brought.fitted.cases) if links else PairTable(), SAME)
    count = [own.counts["links"] for own in (brought, marked) if own.counts]
    return change.then(Change(marked.fitted, {"links": sum(count)} if count else {}))


def add_comments(engine: Engine, fitted: Fitted, comments: Comments | None) -> Change:
    """Put comments on the tickets that the record has."""
    if comments is None:
        return Change(fitted)
    record = fitted.record
    stored = record.having(record.find(comments.keys().settled(engine.settings, "listing tickets")))
    comments.note_strays(stored or LocalBlocks([record.shape.schema.empty_table()], engine.cluster))
    if stored is None:
        return Change(fitted, {"commented": 0})
    arrivals = Arrivals(stored, comments.count, 0, frozenset()).with_comments(comments)
    writing = Writing(ADD, record.shape, record.revision + 1, only_comments=True)
    merged = _merged(engine, fitted, arrivals, writing, NO_KEYS)
    return Change(
        with_tickets(engine, fitted, merged, (), (ANNOTATED,), 0), {"commented": merged.count(ANNOTATED)}
    )


def write(
    engine: Engine,
    fitted: Fitted,
    arrivals: Arrivals,
    writing: Writing,
    barred: np.ndarray,
    are_terms: bool = False,
    guards_row_numbers: bool = False,
    holder: Fitted | None = None,
) -> Change:
    """Merge tickets into the record, and index those whose content has changed."""
    merged = _merged(engine, fitted, arrivals, writing, barred)
    note_merge(merged, writing.writer)
    indexed = (ADDED, REPLACED)
    changed = with_tickets(
        engine, fitted, merged, indexed, (ANNOTATED,), arrivals.size, holder, are_terms, guards_row_numbers
    )
    if merged.count(*indexed):
        note_stray_dates(merged.tickets(*indexed), changed.cases)
    return Change(changed, merged.counts)


def _merged(
    engine: Engine, fitted: Fitted, arrivals: Arrivals, writing: Writing, barred: np.ndarray
) -> Merged:
    tickets = arrivals.tickets.settled(engine.settings, "reading the tickets")
    found = fitted.record.find(keys_in(tickets))
    stored = fitted.record.having(found)
    return merge(stored, tickets, writing, engine.settings, count=arrivals.count, barred=barred)


def with_tickets(
    engine: Engine,
    fitted: Fitted,
    merged: Merged,
    indexed: tuple[str, ...],
    unindexed: tuple[str, ...],
    size: int,
    holder: Fitted | None = None,
    are_terms: bool = False,
    guards_row_numbers: bool = False,
) -> Fitted:
    """The model with the merged tickets of some outcomes in its record, and those of `indexed` as cases.

    `holder` has the terms of the tickets that have no text, unless the model itself does.
    """
    if not (count := merged.count(*indexed, *unindexed)):
        return fitted
    tickets = merged.tickets(*indexed, *unindexed)
    record, mentioned_before = fitted.record, PairTable()
    if replaces_any := count > merged.count(ADDED) or ADDED not in indexed:
        found = record.find(keys_in(tickets))
        replaced = record.having(found)
        mentioned_before = links_in_comments(replaced, fitted.roles) if replaced else PairTable()
        record = record.without(found)
    if len(barred := record.tombstones.keys):
        back = tickets.aggregate(
            lambda table: [np.intersect1d(table["key"].to_numpy(), barred)], "restoring tickets"
        )
        record = replace(record, tombstones=record.tombstones.without(np.concatenate(back)))
    record = replace(record, revision=record.revision + 1).with_part(tickets, count).tidied(engine.settings)
    changed = replace(fitted, record=record)
    if merged.count(*indexed):
        changed = with_cases(
            engine,
            changed,
            merged.tickets(*indexed),
            merged.count(*indexed),
            size,
            holder or fitted,
            are_terms,
            guards_row_numbers,
            replaces_any,
        )
    mentioned = links_in_comments(tickets, fitted.roles)
    return with_links(
        changed, changed.cases.links.with_mentions(mentioned_before, mentioned, changed.cases.briefs)
    )


def with_cases(
    engine: Engine,
    fitted: Fitted,
    tickets: Blocks[pa.Table],
    count: int,
    size: int,
    holder: Fitted | None,
    are_terms: bool = False,
    guards_row_numbers: bool = False,
    replaces_any: bool = True,
) -> Fitted:
    """Index some tickets of the record. Each replaces the case that has its id."""
    model, cases = fitted.model, fitted.cases
    reader = replace(model, analysis=model.analysis.of_terms()) if are_terms else model
    new = cases_of(engine, tickets, reader, count, size)
    if new and guards_row_numbers and replaces_any and (clash := cases.changed_by(new, ROW_NUMBER)):
        raise FeatselError(
            f"The model has a different case under the derived id {clash!r}, from a file of the same name. "
            "Name a column of ids with `id_col`, rename the file, or pass `overwrite=True` to replace them."
        )
    fitted = _joined(fitted, new, engine.settings, replaces_any)
    if (new.census.cases if new else 0) < count:
        fitted = with_textless_cases(engine, fitted, tickets, holder)
    return fitted


def with_textless_cases(
    engine: Engine, fitted: Fitted, tickets: Blocks[pa.Table], holder: Fitted | None
) -> Fitted:
    """Index those of some tickets that have no text, by their terms in `holder`. If it cannot be, they go."""
    if holder and reads_alike(fitted.model, holder.model):
        return _joined(
            fitted, cases_by_terms(tickets, holder, fitted.model, engine.settings), engine.settings
        )
    keys = keys_in(tickets.map(without_text)).settled(engine.settings, "listing tickets")
    record = fitted.record.without(fitted.record.find(keys))
    log.warning(
        "%s tickets are dropped: only their terms are stored, which this model cannot use. Add them again",
        f"{fitted.record.count - record.count:,}",
    )
    cases = fitted.cases.without(keys).tidied(fitted.model.similarity.index, engine.settings)
    return replace(fitted, record=record.tidied(engine.settings), cases=cases)


def _joined(fitted: Fitted, new: Cases | None, engine: EngineSettings, replaces_any: bool = True) -> Fitted:
    if new is None:
        return fitted
    cases = (
        fitted.cases.joined_by(new, engine, replaces_any)
        .tidied(fitted.model.similarity.index, engine)
        .dated()
    )
    return with_links(replace(fitted, cases=cases), cases.links)


def remove(fitted: Fitted, keys: Blocks[np.ndarray], purge: bool, engine: EngineSettings) -> Change:
    """Remove the tickets with those settled and distinct keys, and keep their ids out.

    A purge also erases the traces of the cases that were removed before.
    """
    asked = sorted_distinct(NO_KEYS, *keys.collect("listing ids"))
    if not (len(asked) or purge):
        return Change(fitted, {"removed": 0, "unknown": 0})
    record = fitted.record
    # An id that is not here may be in the export that a fit is reading.
    barred = asked if len(asked) else record.tombstones.keys
    tombstones = record.tombstones.with_keys(barred, purge, record.revision + 1)
    smaller = without_tickets(replace(fitted, record=replace(record, tombstones=tombstones)), asked, engine)
    removed = fitted.cases.census.cases - smaller.cases.census.cases
    if removed < len(asked):
        log.warning("%s of the %s ids are not in the model", f"{len(asked) - removed:,}", f"{len(asked):,}")
    counts = {"removed": removed, "unknown": len(asked) - removed}
    if not (removed or purge) and tombstones is record.tombstones:
        return Change(fitted, counts)
    smaller = replace(smaller, record=replace(smaller.record, revision=record.revision + 1))
    return Change(erased(smaller, engine) if purge else tidied(smaller, engine), counts)


def without_tickets(fitted: Fitted, keys: np.ndarray, engine: EngineSettings) -> Fitted:
    """The model without the tickets that have those keys. Their rows stay until it is tidied."""
    if not len(keys):
        return fitted
    wanted = LocalBlocks([keys], fitted.cases.segments.cluster)
    cases = fitted.cases.without(wanted)
    if not cases.census.cases:
        raise FeatselError("That would remove every case. Delete the model instead.")
    if cases.census.cases == fitted.cases.census.cases:
        return with_links(fitted, fitted.cases.links)
    record = fitted.record.without(fitted.record.find(wanted))
    return with_links(replace(fitted, cases=cases.dated(), record=record), cases.links)


def tidied(fitted: Fitted, engine: EngineSettings) -> Fitted:
    cases = fitted.cases.tidied(fitted.model.similarity.index, engine)
    return replace(fitted, cases=cases, record=fitted.record.tidied(engine))


def erased(fitted: Fitted, engine: EngineSettings) -> Fitted:
    """The model with no trace of what was removed or replaced. Publishing it deletes the folder's past."""
    record = replace(fitted.record.tidied(engine, purges=True), last_purge=uuid.uuid4().hex)
    links = fitted.cases.links.held_together(record.tombstones, record.revision, purges=True)
    model, cases = purged(fitted.model, replace(fitted.cases, links=links), engine)
    return replace(fitted, model=model, cases=cases, record=record)


def mark(fitted: Fitted, pairs: PairTable, state: int) -> Change:
    """Put pairs in a state of `link_states`. The count is of the pairs of which that changes what holds."""
    if not pairs:
        return Change(fitted)
    revision = fitted.record.revision + 1
    links = fitted.cases.links.with_pairs(pairs, state, fitted.cases.briefs, revision)
    before, after = fitted.cases.links.counts, links.counts
    if state in (SAME, CARRIED) and after.waiting > before.waiting:
        log.warning(
            "%s links name an id that has not come yet, and wait for it",
            f"{after.waiting - before.waiting:,}",
        )
    counts = {"links": abs(after.in_state(*STANDING) - before.in_state(*STANDING))}
    if state in (DISTINCT, FORGOTTEN):
        counts["distinct"] = abs(after.in_state(DISTINCT) - before.in_state(DISTINCT))
    if links is fitted.cases.links:
        return Change(fitted, counts)
    return Change(
        with_links(replace(fitted, record=replace(fitted.record, revision=revision)), links), counts
    )


def with_links(fitted: Fitted, links: Links) -> Fitted:
    links = links.held_together(fitted.record.tombstones, fitted.record.revision)
    return (
        fitted if links is fitted.cases.links else replace(fitted, cases=replace(fitted.cases, links=links))
    )


def keys_in(tickets: Blocks[pa.Table]) -> Blocks[np.ndarray]:
    keys = tickets.map(lambda table: table["key"].to_numpy())
    return (
        keys
        if isinstance(keys, LocalBlocks) and keys.items
        else union([keys, LocalBlocks([NO_KEYS], keys.cluster)])
    )


def keys_of(ids: Any, fitted: Fitted) -> Blocks[np.ndarray]:
    """The keys of one id, of several, or of a table of them."""
    if is_table(ids):
        table = arrow_table(ids)
        ids = table.column(id_column(table.column_names, fitted, "The table of ids")).to_pylist()
    is_many = isinstance(ids, Iterable) and not isinstance(ids, str | bytes) and getattr(ids, "ndim", 1) > 0
    names = [id_text(own) for own in (ids if is_many else [ids])]
    if None in names and not is_many:
        raise FeatselError(f"Cannot remove {ids!r}. Give an id, a list of ids, or a table of them.")
    written = [name for name in names if name]
    keys, plain = id_keys(written), id_keys(plain_ids(pa.array(written, pa.string())).to_pylist())
    if (keys != plain).any():
        # An earlier release stored an id such as 5596.0 as it was written.
        is_stored = fitted.cases.briefs.aggregate(lambda own: own.rows_of(keys) >= 0, "finding cases")
        keys = np.where(is_stored, keys, plain)
    return LocalBlocks([sorted_distinct(keys)], fitted.cases.segments.cluster)


def id_column(names: list[str], fitted: Fitted, source: str, named: str | None = None) -> int:
    choices = [named] if named else [fitted.roles.id_col or "id", "id", "case_id"]
    places = (find_column(choice, names, source) for choice in choices)
    if (place := next((own for own in places if own is not None), 0 if len(names) == 1 else None)) is None:
        raise missing_column(choices[0], names, source, "id_col")
    return place
