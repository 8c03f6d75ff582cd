"""Bringing into a finished model what its folder holds: for an overtaken fit, a stage and a copy."""

from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from featsel.base.arrays import NO_KEYS, with_columns
from featsel.base.progress import log, muted
from featsel.base.settings import Settings
from featsel.engine.blocks import LocalBlocks
from featsel.formats.exports import TICKET_FACTS
from featsel.model.fitted import Fitted
from featsel.operations import changes
from featsel.operations.arrivals import Arrivals
from featsel.operations.changes import Change
from featsel.operations.earlier import Earlier
from featsel.operations.engines import Engine
from featsel.operations.tallies import NO_TICKETS
from featsel.record.merging import KEPT, merge
from featsel.record.record import Record
from featsel.record.rules import (
    ADD,
    ADDED,
    AHEAD,
    ANNOTATED,
    DROPPED,
    FIT,
    NEWER,
    REPLACED,
    SKIPPED,
    UNCHANGED,
    Writing,
)
from featsel.search.links import Links

_BYTES_IN_A_TICKET = 2_000


def caught_up(engine: Engine, fitted: Fitted, before: Record, current: Fitted) -> Fitted:
    """A new model with all that was written to its folder since its record was `before`."""
    record, shape = current.record, fitted.record.shape
    fitted = _at_revision(fitted, record.revision)
    tickets = record.tickets(since=before.revision).map(partial(shape.adopted, theirs=record.shape))
    tickets = tickets.settled(engine.settings, "reading new tickets")
    if count := 0 if tickets.is_empty else tickets.aggregate(len, "counting new tickets"):
        log.warning("%s tickets were written to the model meanwhile, and are taken over", f"{count:,}")
        lacks = shape.lacking_in(record.shape)
        writing = Writing(ADD, shape, fitted.record.revision + 1, lacks, edited_since=before.revision)
        arrivals = Arrivals(tickets, count, count * _BYTES_IN_A_TICKET, lacks)
        with muted():
            fitted = changes.write(engine, fitted, arrivals, writing, NO_KEYS, holder=current).fitted
    fitted = _with_marks(engine, fitted, record, current.cases.links, before.revision)
    return changes.erased(fitted, engine.settings) if record.last_purge != before.last_purge else fitted


def refitted_over(engine: Engine, fitted: Fitted, earlier: Earlier, settings: Settings) -> Change:
    """A stage's fit, which did not know its folder, as if it had been made there."""
    own = fitted.record
    if earlier.remembered is None:
        record = replace(earlier.next_record(own.shape, own.reach), parts=own.parts)
        return Change(replace(fitted, record=record), NO_TICKETS | {ADDED: own.count})
    arrivals = Arrivals(own.tickets(), own.count, 0, _empty_columns(own))
    merged, record = earlier.merged_with(engine, arrivals, own.shape, settings)
    fitted = replace(fitted, record=record)
    if count := merged.count(NEWER, AHEAD):
        fitted = changes.with_cases(
            engine, fitted, merged.tickets(NEWER, AHEAD), count, count * _BYTES_IN_A_TICKET, earlier.fitted
        )
    skipped = changes.keys_in(merged.tickets(SKIPPED)).collect("listing ids") if merged.count(SKIPPED) else []
    fitted = changes.without_tickets(fitted, np.concatenate([NO_KEYS, *skipped]), engine.settings)
    assert earlier.links is not None
    fitted = changes.with_links(fitted, fitted.cases.links.taking_over(earlier.links, fitted.cases.segments))
    # The stage has learnt from texts that the folder had removed or replaced.
    is_tainted = merged.count(SKIPPED, NEWER)
    return Change(changes.erased(fitted, engine.settings) if is_tainted else fitted, merged.counts)


def copied_over(engine: Engine, fitted: Fitted, earlier: Earlier) -> Change:
    """A copy, with what was written to its new folder since that was last copied into."""
    source, target = fitted.record, earlier.remembered
    fitted = _at_revision(fitted, earlier.record.revision if earlier.record else 0)
    generation = earlier.next_record(source.shape, source.reach).generation
    fitted = replace(
        fitted, record=replace(fitted.record, inherited=fitted.record.revision, generation=generation)
    )
    counts = NO_TICKETS | {ADDED: source.count}
    if target is None:
        return Change(fitted, counts)
    assert earlier.links is not None
    revision = fitted.record.revision + 1

    def stamped(tickets: pa.Table) -> pa.Table:
        return with_columns(source.shape.adopted(tickets, target.shape), revision=revision, edited=revision)

    own = target.tickets(since=target.inherited).map(stamped).settled(engine.settings, "reading tickets")
    if count := 0 if own.is_empty else own.aggregate(len, "counting tickets"):
        theirs = source.having(source.find(changes.keys_in(own))) or LocalBlocks([], engine.cluster)
        writing = Writing(FIT, source.shape, revision, stored_lacks=source.shape.lacking_in(target.shape))
        merged = merge(own, theirs, writing, engine.settings, count=count, barred=NO_KEYS, reach=source.reach)
        indexed, unindexed = (NEWER, AHEAD), (REPLACED, UNCHANGED, ANNOTATED)
        fitted = changes.with_tickets(
            engine, fitted, merged, indexed, unindexed, count * _BYTES_IN_A_TICKET, earlier.fitted
        )
        counts |= {name: merged.counts[name] for name in (REPLACED, DROPPED)} | {"kept": merged.count(*KEPT)}
        counts[ADDED] -= merged.count(NEWER, *unindexed)
    # What the source has removed stays out, even if it was edited here.
    fitted = replace(fitted, record=replace(fitted.record, tombstones=source.tombstones))
    before = fitted.cases.census.cases
    fitted = changes.without_tickets(fitted, source.tombstones.keys if count else NO_KEYS, engine.settings)
    fitted = _with_marks(engine, fitted, target, earlier.links, target.inherited)
    counts |= {SKIPPED: before - fitted.cases.census.cases}
    counts[ADDED] = max(counts[ADDED] - counts[SKIPPED], 0)
    has_own_purge = len(target.tombstones.since(target.inherited).purged) > 0
    must_erase = has_own_purge or (counts[SKIPPED] and len(source.tombstones.purged))
    return Change(changes.erased(fitted, engine.settings) if must_erase else fitted, counts)


def _with_marks(engine: Engine, fitted: Fitted, record: Record, links: Links, since: int) -> Fitted:
    """With the removals and the marks of pairs that were made in a folder since a revision."""
    revision = fitted.record.revision + 1
    removals = record.tombstones.since(since)
    tombstones = fitted.record.tombstones.with_keys(removals.keys, removals.are_purged, revision)
    fitted = replace(fitted, record=replace(fitted.record, tombstones=tombstones, revision=revision))
    fitted = changes.without_tickets(fitted, removals.keys, engine.settings)
    marks = links.lasting(since).map(lambda pairs: with_columns(pairs, revision=revision))
    fitted = changes.with_links(fitted, fitted.cases.links.with_rows(marks, fitted.cases.briefs))
    return changes.tidied(fitted, engine.settings)


def _at_revision(fitted: Fitted, revision: int) -> Fitted:
    """Revisions never go back in a folder."""
    return replace(fitted, record=replace(fitted.record, revision=max(revision, fitted.record.revision)))


def _empty_columns(record: Record) -> frozenset[str]:
    """The columns that the input of a finished fit must have lacked, since no ticket has a value there."""
    names = ("time", *record.shape.label_columns, *TICKET_FACTS)
    filled = record.tickets().aggregate(
        lambda table: np.array([len(table) - table[name].null_count for name in names]), "checking columns"
    )
    return frozenset(name for name, count in zip(names, filled, strict=True) if not count)
