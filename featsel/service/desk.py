"""The model that the service holds: changing it, and following other writers."""

import time
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from threading import Lock
from typing import Any

from featsel.answers.answer import Answer
from featsel.answers.replies import Json
from featsel.base.arrays import id_keys
from featsel.base.compiled import warming_up
from featsel.base.errors import FeatselError
from featsel.base.progress import log, muted
from featsel.documents.links import PairTable
from featsel.documents.mentions import home_of
from featsel.model.fitted import Fitted
from featsel.operations import changes
from featsel.operations.changes import Change
from featsel.operations.opening import Held, open_latest
from featsel.operations.pinning import Pinned
from featsel.operations.publishing import publish_change
from featsel.operations.retrieve import search_of
from featsel.operations.searcher import ENGINE
from featsel.operations.tickets import stored_ticket
from featsel.record.rules import ADDED, REPLACED, SKIPPED
from featsel.search.link_states import DISTINCT, FORGOTTEN, SAME, UNLINKED
from featsel.service import receiving
from featsel.service.tickets import Ticket, delivery_of
from featsel.service.trackers.delivery import (
    COMMENTED,
    DELETED,
    IGNORED,
    LINK_DELETED,
    LINKED,
    OPENED,
    STATED,
    BadField,
    Delivery,
)
from featsel.service.view import Narrowing, View
from featsel.text.dates import moment_of

NO_ANSWER: Json = {
    "verdict": None,
    "is_lookup": False,
    "label": None,
    "confidence": None,
    "suggestions": [],
    "matches": [],
    "comment": None,
}


class NotFound(BadField):
    pass


class Unavailable(Exception):
    """The service cannot apply its settings to the current version, so it answers nothing."""


class TicketService:
    """Each search takes the view that is current when it starts, and never waits for the disk."""

    def __init__(self, held: Held, given: Mapping[str, Any]) -> None:
        search_of(held.fitted, given)  # refuses a filter or a threshold that the model cannot serve
        self._where = held.fitted.settings_under(given).retrieval.where
        self._given = {**given, "retrieval.where": ()}
        self._lock = Lock()
        # Held while computing. Two threads that pass the interpreter back and forth both take twice as long.
        self.turn = Lock()
        self.ignored = Counter[str]()  # the deliveries that changed nothing, by reason
        self.damage = ""  # why the newest version cannot be opened
        self._pinned: Pinned | None = None
        self._view: View | str = ""
        self._homes: dict[str, str | None] = {}
        self._take_up(held)

    @property
    def view(self) -> View:
        if isinstance(view := self._view, str):
            raise Unavailable(view)
        return view

    def health(self) -> Json:
        view = self.view
        notes = {"ignored": dict(self.ignored), "warning": self.damage}
        return {"version": view.version, "cases": view.count} | {
            name: note for name, note in notes.items() if note
        }

    def warm_up(self) -> None:
        """Compile and load all that a search and a new ticket need, and store nothing."""
        delivery = delivery_of(
            {"number": "featsel-warm-up", "title": "warm up", "body": "a ticket", "html_url": ""}
        )
        view = self.view
        with warming_up(), muted(), suppress(FeatselError):
            view.answer_texts(["warm up\nwith a body"], Narrowing())
            ticket = self.ticket_in(delivery).dated(self._now(), view.fitted.roles)
            reading = ticket.read(view.fitted)
            added = receiving.with_ticket(view.fitted, delivery, ticket, reading, None).fitted
            replace(view, fitted=added).answer_ticket(reading, Narrowing(), True, True)

    def follow(self) -> None:
        """Take up a version that another process has published, unless it is damaged."""
        with self._lock:
            try:
                held = open_latest(ENGINE, self._held.version.store, self._held)
                if held is not self._held:
                    self._take_up(held, checks=True)
                self.damage = ""
            except (FeatselError, OSError) as error:
                warning = f"Still serving version {self._held.version.number}: {error}"
                if warning != self.damage:
                    log.warning("%s", warning)
                self.damage = warning

    def ticket_in(self, delivery: Delivery) -> Ticket:
        fitted = self._held.fitted
        return Ticket.of(delivery, fitted.roles, _any_id(fitted))

    def receive(self, delivery: Delivery, k: int, markup: str | None) -> Json:
        """Answer from the earlier cases, and then store the change. Deliveries come one at a time."""
        self.follow()
        if delivery.kind == IGNORED:
            return self._ignoring(delivery.reason)
        if delivery.kind in (LINKED, LINK_DELETED):
            if not self._store(lambda fitted: receiving.with_link(fitted, delivery)).counts:
                return self._ignoring("links between unknown tickets")
            return NO_ANSWER | {"outcome": delivery.kind}

        ticket = self.ticket_in(delivery)
        if (name := ticket.id) is None:
            column = self._held.fitted.roles.id_col or "id"
            raise BadField(
                column, f"The ticket has no id. Give one in {column}, so that a second delivery is known."
            )
        with self.turn:
            stored = stored_ticket(self._held.fitted, name)
        if self._is_foreign(delivery, stored):
            return self._ignoring("other repositories")
        if delivery.kind == DELETED:
            if stored and not self.view.has(name):
                return self._ignoring("deletions outside the filter")
            self._store(lambda fitted: receiving.without_ticket(fitted, name))
            return NO_ANSWER | {"outcome": "removed"}
        if stored is None and not ticket.text and delivery.kind not in (STATED, OPENED):
            return self._ignoring("events of unknown tickets")
        if stored is None:
            ticket.check_text()
        return self._merge(delivery, ticket, stored, Narrowing(k), markup)

    def delete(self, name: str) -> Json:
        self.follow()
        is_seen = self.view.has(name)
        # An id that is not here yet may be in the export that a fit is reading.
        if is_seen or not self._where:
            self._store(lambda fitted: receiving.without_ticket(fitted, name))
        if not is_seen:
            raise NotFound("id", "No case has that id.")
        return self.health()

    def mark(self, first: str, second: str, as_same: bool, is_undoing: bool) -> Json:
        """Mark a pair as the same or as distinct, or take that back, and say what happened."""
        self.follow()
        if first == second:
            raise BadField("duplicate_of", "A case cannot be compared with itself. Give another id.")
        # A mark may wait for a case that has not come, unless a pinned filter could be hiding that case.
        for field, name in (("id", first), ("duplicate_of", second)):
            if self._where and not self.view.has(name):
                raise NotFound(field, "No case has that id.")
        word = "linked" if as_same else "distinct"
        is_marked = second in self._held.fitted.cases.links.whole.partners(first, distinct=not as_same)
        if is_undoing and not is_marked:
            return self.health() | {"outcome": f"not {word}"}
        state = (UNLINKED if as_same else FORGOTTEN) if is_undoing else (SAME if as_same else DISTINCT)
        self._store(lambda fitted: changes.mark(fitted, PairTable.of([(first, second)]), state))
        outcome = f"no longer {word}" if is_undoing else f"already {word}" if is_marked else word
        waits = not is_undoing and not (self.view.has(first) and self.view.has(second))
        return self.health() | {"outcome": "waiting for a case" if waits else outcome}

    def _merge(
        self, delivery: Delivery, ticket: Ticket, stored: Json | None, asked: Narrowing, markup: str | None
    ) -> Json:
        view, whole = self.view, self._held.fitted
        # One that says nothing of its time came when it was first delivered.
        ticket = ticket.dated(stored["time"] if stored else self._now(), whole.roles)
        with self.turn:
            reading = ticket.read(whole)
        answer: Answer | None = None
        if ticket.text and delivery.kind != COMMENTED:
            with self.turn:
                answer = view.answer_ticket(reading, asked, has_id=True, is_arrival=True)
        is_new = (
            stored is None
            if delivery.kind == STATED
            else delivery.kind == OPENED and not (stored and stored["said"] is not None)
        )
        said = None
        if answer and is_new and not delivery.old_id:
            said = " ".join(
                map(str, id_keys(match.case.id for match in view.commenter.named(answer)).tolist())
            )

        def merged(fitted: Fitted) -> Change:
            # A refit that came in between may read its columns otherwise.
            with self.turn:
                return receiving.with_ticket(
                    fitted, delivery, ticket, reading if fitted is whole else ticket.read(fitted), said
                )

        counts = self._store(merged).counts
        if counts[SKIPPED]:
            return self._ignoring("removed tickets")
        reply = view.reply(answer, markup, delivery.markup) if answer else NO_ANSWER
        outcome = next((own for own in (ADDED, REPLACED) if counts[own]), "kept")
        return reply | {"comment": None if said is None else reply["comment"], "outcome": outcome}

    def _is_foreign(self, delivery: Delivery, stored: Json | None) -> bool:
        """Whether it is of another repository than the model's tickets, whose numbers it shares."""
        if not delivery.repository:
            return False
        fitted = self._held.fitted
        if not self._homes.get(generation := fitted.record.generation):
            sample = stored_ticket(fitted, _any_id(fitted)) or {}
            self._homes = {generation: home_of(sample.get("address"))}
        url = fitted.roles.url or ""
        by_url = home_of(url.replace("{id}", "1")) if "/issues/{id}" in url else None
        home = home_of((stored or {}).get("address")) or self._homes[generation] or by_url
        return bool(home and not home.endswith(f"/{delivery.repository.lower()}"))

    def _ignoring(self, reason: str) -> Json:
        self.ignored[reason] += 1
        return NO_ANSWER | {"outcome": f"ignored: {reason}"}

    def _now(self) -> str | None:
        """A clock that is behind must not put a new ticket before the others."""
        return moment_of(max(int(time.time()), self._held.fitted.cases.census.newest))

    def _store(self, make: Callable[[Fitted], Change]) -> Change:
        if self.damage:
            raise OSError(self.damage)
        with self._lock, muted():
            held, change = publish_change(ENGINE, self._held.version.store, make, self._held)
            if held is not self._held:
                self._take_up(held)
        return change

    def _take_up(self, held: Held, checks: bool = False) -> None:
        """An older version may hold what has since been purged or hidden, so it never stands in for this."""
        try:
            if self._where:
                self._pinned = (
                    self._pinned.following(held.fitted)
                    if self._pinned
                    else Pinned.of(held.fitted, self._where)
                )
            view = View(self._pinned.seen if self._pinned else held.fitted, held.version.number, self._given)
            if checks:
                view.answer_texts(["warm up"], Narrowing(1))
            self._held, self._view = held, view
        except FeatselError as error:
            cause = (
                f"The service's settings do not apply to version {held.version.number} of the model. {error}"
            )
            log.warning("%s", cause)
            self._held, self._pinned, self._view = held, None, cause


def _any_id(fitted: Fitted) -> str:
    segments = (own for own in fitted.cases.segments.collect("reading an id") if own.is_live.any())
    return next(own.table["id"][own.is_live.argmax()].as_py() for own in segments)
