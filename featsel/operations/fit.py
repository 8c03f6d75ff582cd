"""`fit`: from an input, or from the record alone, to a model with its cases and links."""

from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa

from featsel.base.progress import log
from featsel.base.settings import Settings
from featsel.documents.links import PairTable
from featsel.documents.roles import Request, Roles
from featsel.engine.blocks import Blocks
from featsel.model import fitting
from featsel.model.effects import check_effects
from featsel.model.fitted import Fitted, stored_settings
from featsel.model.fitting import Plan
from featsel.model.repeats import with_decider
from featsel.operations import changes
from featsel.operations.arrivals import Arrivals, Comments, Reader
from featsel.operations.changes import Change
from featsel.operations.comment_links import links_in_comments
from featsel.operations.earlier import STAYING, Earlier
from featsel.operations.engines import Engine
from featsel.operations.indexing import documents_in
from featsel.operations.linking import LinkSource
from featsel.operations.opening import Held
from featsel.operations.publishing import publish_over
from featsel.operations.reading import Reading
from featsel.operations.refitting import Refit
from featsel.operations.tallies import NO_TICKETS, note_stray_dates
from featsel.operations.word_lists import WordLists
from featsel.record.record import Record
from featsel.record.rules import AHEAD, NEWER
from featsel.record.tickets import Shape
from featsel.search.link_block import LinkCounts
from featsel.search.link_states import CARRIED, EXPORTED, MENTIONED, REJECTED, SAME
from featsel.search.links import Links
from featsel.store.records import compressed
from featsel.store.versions import Store
from featsel.text.analysis import Analysis
from featsel.text.terms import TextRules
from featsel.vocabulary.features import Vocabulary


@dataclass(frozen=True)
class Fit:
    """One fit, with all that it was asked for."""

    engine: Engine
    given: Mapping[str, Any]
    links: LinkSource = field(default_factory=LinkSource)
    earlier: Earlier = field(default_factory=Earlier)
    vocabulary: Vocabulary | None = None  # an earlier stage's
    are_terms: bool = False
    lender: Fitted | None = None  # of embeddings, where that is not the earlier model

    @property
    def settings(self) -> Settings:
        return Settings().updated(self.given)

    def of_input(
        self, reading: Reading, plan: Plan, rules: TextRules, comments: Comments | None = None
    ) -> Change:
        """Merge an input with the earlier record, and learn from the outcome."""
        settings, roles = self.settings, replace(reading.roles, keep_cols=reading.kept.names)
        shape = Shape(reading.kept, roles.field_cols, roles.label_cols, settings.retrieval.excerpt > 0)
        arrivals = Arrivals.of(reading.check_some(), shape).with_comments(comments)
        merged, record = self.earlier.merged_with(self.engine, arrivals, shape, settings)
        tickets = merged.tickets(*STAYING)
        if comments:
            comments.note_strays(merged.tables)
        analysis = Analysis(rules, settings.retrieval.excerpt, reading.dates.order)
        fitted = self._indexed(record, tickets, arrivals.size, analysis, plan, roles, bool(reading.labels))
        if fitted.cases.census.cases < record.count:
            fitted = changes.with_textless_cases(
                self.engine, fitted, merged.tickets(NEWER, AHEAD), self.earlier.fitted
            )
            fitted = replace(fitted, cases=replace(fitted.cases, added=0))
        note_stray_dates(tickets, fitted.cases)
        links = self._exported(self.links.with_those_of(reading, fitted.cases), fitted)
        return Change(self._with_links(fitted, links, plan, tickets), merged.counts)

    def of_record(self, refit: Refit, plan: Plan, rules: TextRules) -> Change:
        """Learn again from the stored tickets."""
        analysis = Analysis(rules, self.settings.retrieval.excerpt, refit.analysis.date_order)
        record = refit.next_record(self.settings)
        fitted = self._indexed(
            record, refit.tickets, refit.size, analysis, plan, refit.roles, refit.has_labels
        )
        assert self.earlier.links is not None
        links = self._exported(self.links.pairs(fitted.cases), fitted)
        if self.links.given is None and self.links.keeps_earlier:
            links = links.with_rows(self.earlier.links.in_state(EXPORTED), fitted.cases.segments)
        return Change(
            self._with_links(fitted, links, plan, refit.tickets), NO_TICKETS | {"kept": record.count}
        )

    def _indexed(
        self,
        record: Record,
        tickets: Blocks[pa.Table],
        size: int,
        analysis: Analysis,
        plan: Plan,
        roles: Roles,
        has_labels: bool,
    ) -> Fitted:
        settings, lender = self.settings, self.lender or self.earlier.fitted
        with ThreadPoolExecutor(1) as pool:
            # The first steps of a fit leave a core free.
            ready = pool.submit(compressed, record)
            model, cases = fitting.fit(
                documents_in(self.engine, tickets, record.count, size, bool(settings.embed.model)),
                analysis.of_terms() if self.are_terms else analysis,
                plan,
                settings,
                self.vocabulary,
                has_labels=has_labels,
                phrases=not self.are_terms,
                label_cols=record.shape.labels,
                count=record.count,
                earlier=(lender.model, lender.cases) if lender else None,
            )
        model = replace(model, analysis=analysis) if self.are_terms else model
        return Fitted(
            model, replace(cases, kept=record.shape.kept), ready.result(), roles, stored_settings(self.given)
        )

    def _exported(self, pairs: PairTable, fitted: Fitted) -> Links:
        return Links(engine=self.settings.engine).with_pairs(pairs, EXPORTED, fitted.cases.segments)

    def _with_links(self, fitted: Fitted, links: Links, plan: Plan, tickets: Blocks[pa.Table]) -> Fitted:
        """With the fit's links and those that outlive it, and with all that is learnt from them."""
        segments = fitted.cases.segments
        links = links.with_known_mentions(links_in_comments(tickets, fitted.roles), segments)
        if (earlier := self.earlier.links) and self.earlier.remembered:
            if self.links.keeps_earlier:
                links = links.taking_over(earlier, segments)
            else:
                links = links.with_rows(earlier.in_state(*REJECTED), segments)
        fitted = changes.with_links(fitted, links)
        cases, fields = fitted.cases, fitted.roles.field_cols
        _note_links(cases.links.counts, plan, fields)
        can_judge = cases.is_timed or cases.links.counts.joined
        if plan.is_the_papers or not (can_judge and self.settings.retrieval.probability):
            return fitted
        return replace(fitted, model=with_decider(fitted.model, cases, fields, self.settings))


def fit_into(
    engine: Engine,
    store: Store,
    source: Any,
    given: Mapping[str, Any],
    *,
    overwrite: bool,
    read: Reader,
    links: LinkSource,
    lists: WordLists,
    comments: Any = None,
    typed: Collection[str] | None = None,
    stage: Callable[[str], AbstractContextManager] = nullcontext,
) -> tuple[Held, Mapping[str, int]]:
    """Fit a model into a folder, from a source or, if that is None, from the folder's record.

    `typed` are the settings that were given for this very fit. Returns the counts of the tickets too.
    """
    settings = Settings().updated(given)
    typed = given.keys() if typed is None else typed
    earlier = Earlier.of(engine, store, overwrite, settings.input.fresh)
    if source is None:
        refit = Refit.of(engine, store, earlier, given, typed)
        fit = Fit(engine, refit.given, links, earlier)
        plan = Plan.of(refit.given, refit.has_labels)
        check_effects(typed, fit.settings, plan, refit.has_labels)
        rules = refit.word_lists(lists).rules(
            refit.given, plan.is_the_papers, refit.analysis.rules.drops_quotes
        )
        with stage("fitting"):
            change = fit.of_record(refit, plan, rules)
    else:
        request = Request.of(given)
        reading = read(source, request).check_some()
        comments = settings.input.comments if comments is None else comments
        comments = None if comments is None else Comments.read(comments, read, request)
        plan = Plan.of(given, bool(reading.labels))
        check_effects(typed, settings, plan, bool(reading.labels))
        rules = lists.rules(given, plan.is_the_papers, reading.is_mail, reading.rows.text_rules)
        with stage("fitting"):
            change = Fit(engine, given, links, earlier).of_input(reading, plan, rules, comments)
    with stage("saving"):
        return publish_over(engine, store, change.fitted, earlier), change.counts


def _note_links(links: LinkCounts, plan: Plan, fields: Sequence[str]) -> None:
    count = links.joined
    if links.in_state(MENTIONED):
        sources = {
            "the export or `links`": (EXPORTED, CARRIED),
            "comments": (MENTIONED,),
            "people's marks": (SAME,),
        }
        counts = {source: links.in_state(*states) for source, states in sources.items()}
        listed = ", ".join(f"{own:,} from {source}" for source, own in counts.items() if own)
        log.warning("Duplicate links: %s. `linkCols='none'` turns off those of comments and columns", listed)
    if links.waiting:
        log.warning("%s links name an id that is not among the cases, and wait for it", f"{links.waiting:,}")
    if count and plan.is_the_papers:
        log.warning("The papers' similarities learn nothing from links, so this model has no probability")
    elif fields and not count:
        log.warning("`fieldCols` are learnt from duplicate links, and there are none. Give them with `links`")
