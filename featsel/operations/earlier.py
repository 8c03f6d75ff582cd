"""The model that a fit or a copy is about to replace, and the merge of a new input with its record."""

import uuid
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from featsel.base.arrays import NO_KEYS, with_columns
from featsel.base.errors import FeatselError
from featsel.base.progress import log
from featsel.base.settings import Settings
from featsel.model.fitted import Fitted
from featsel.operations.arrivals import Arrivals
from featsel.operations.engines import Engine
from featsel.operations.opening import open_latest
from featsel.operations.tallies import note_merge
from featsel.record.merging import KEPT, Merged, merge
from featsel.record.record import Record
from featsel.record.rules import ADDED, FIT, REPLACED, Writing
from featsel.record.tickets import Shape
from featsel.record.times import late_time
from featsel.search.links import Links
from featsel.store.versions import Store, Version
from featsel.text.dates import NO_TIME, seconds_of

STAYING = (ADDED, REPLACED, *KEPT)


@dataclass(frozen=True)
class Earlier:
    """A folder as a writer found it. The default is one that holds no tickets."""

    number: int = 0  # of its version
    version: Version | None = None
    record: Record | None = None
    links: Links | None = None
    fitted: Fitted | None = None  # None if its index is damaged
    is_forgotten: bool = False  # under `fresh`, only what changes there from now on counts

    @staticmethod
    def of(engine: Engine, store: Store, overwrite: bool, is_fresh: bool) -> "Earlier":
        if not (number := store.check_writable(overwrite)):
            return Earlier()
        try:
            return replace(_opened(engine, store), is_forgotten=is_fresh)
        except FeatselError as error:
            if is_fresh:
                return Earlier(number)
            cause = str(error).partition(" Restore it")[0].partition(" Copy the one")[0]
            raise FeatselError(
                f"{cause} So the tickets, marks and removals that only it holds cannot be taken over. "
                "Restore it from a copy, or pass `fresh` to do without them."
            ) from None

    @property
    def remembered(self) -> Record | None:
        return None if self.is_forgotten else self.record

    def next_record(self, shape: Shape, reach: int) -> Record:
        """The record that follows this one, as yet with no tickets."""
        empty = self.remembered or Record(revision=self.record.revision if self.record else 0)
        return replace(empty, shape=shape, parts=(), generation=uuid.uuid4().hex, reach=reach)

    def merged_with(
        self, engine: Engine, arrivals: Arrivals, shape: Shape, settings: Settings
    ) -> tuple[Merged, Record]:
        """Merge a fit's input in. Returns what became of each ticket, and the new record."""
        old, tickets = self.remembered, arrivals.tickets
        is_timed = "time" not in arrivals.lacks
        if old is None:
            merged = merge(None, tickets, Writing(FIT, shape, 0), engine.settings, count=0, barred=NO_KEYS)
            reach = late_time(merged.tables, _times) if is_timed else NO_TIME
        else:
            reach = late_time(tickets, _times) if is_timed else NO_TIME
            # A fit with no labels or no times has none, whatever the fit before it had.
            unwanted = sorted(arrivals.lacks & {*shape.label_columns, "time"})
            stored = old.tickets().map(partial(_adopted, shape, old.shape, unwanted))
            writing = Writing(FIT, shape, old.revision, arrivals.lacks, shape.lacking_in(old.shape))
            count = arrivals.count + old.count
            merged = merge(
                stored,
                tickets,
                writing,
                engine.settings,
                count=count,
                barred=old.tombstones.keys,
                reach=reach,
            )
            _check_whole(merged, arrivals.count, old.count, settings)
            note_merge(merged, FIT)
        if not (count := merged.count(*STAYING)):
            raise FeatselError(
                "Every ticket of the input was removed from this model. Pass `fresh` to take them."
            )
        return merged, self.next_record(shape, reach).with_part(merged.tickets(*STAYING), count)


def _opened(engine: Engine, store: Store) -> Earlier:
    version = store.open()
    if not version.manifest.case_folders:  # another stage's
        return Earlier(version.number)
    try:
        held = open_latest(engine, store)
    except FeatselError as error:
        if (record := engine.open_record(version)) is None:
            raise
        log.warning("%s Its record is whole, and is taken over", str(error).partition(" Restore it")[0])
        return Earlier(version.number, version, record, engine.open_links(version))
    return Earlier(
        held.version.number, held.version, held.fitted.record, held.fitted.cases.links, held.fitted
    )


def _times(tickets: pa.Table) -> np.ndarray:
    return seconds_of(tickets["time"])


def _adopted(shape: Shape, theirs: Shape, unwanted: list[str], tickets: pa.Table) -> pa.Table:
    tickets = shape.adopted(tickets, theirs)
    return with_columns(tickets, **{name: pa.nulls(len(tickets), tickets[name].type) for name in unwanted})


def _check_whole(merged: Merged, arriving: int, stored: int, settings: Settings) -> None:
    if 2 * arriving < stored and not merged.count(ADDED) and settings.input.incomplete != "allow":
        raise FeatselError(
            f"The input has {arriving:,} tickets, none new, and the model has {stored:,}, so it seems "
            "to be cut short. Export it again, or pass `input.incomplete='allow'` to drop the others."
        )
