"""A model as far as a pinned filter lets it be seen. No hidden case has any part in its answers.

Leaving hidden cases out of each answer would not do: they have shaped the weights of words, the labels, the
themes and the probability. So all that is learnt again, in memory, from the tickets that may be seen.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc

from featsel.base.arrays import NO_KEYS, sorted_distinct
from featsel.base.errors import FeatselError
from featsel.base.progress import muted
from featsel.documents.links import PairTable
from featsel.engine.blocks import LocalBlocks
from featsel.model import fitting
from featsel.model.fitted import Fitted
from featsel.model.fitting import Plan
from featsel.model.repeats import with_decider
from featsel.operations import changes
from featsel.operations.engines import LocalEngine
from featsel.operations.indexing import documents_in
from featsel.search.filters import Filters
from featsel.search.links import Links
from featsel.text.analysis import Analysis
from featsel.vocabulary.features import NO_VOCABULARY

_ENGINE = LocalEngine()


@dataclass(frozen=True)
class Pinned:
    where: Sequence[str]
    whole: Fitted
    seen: Fitted
    is_learnt: bool  # from the visible tickets. If not, it has no labels, themes or weights from links.

    @staticmethod
    def of(whole: Fitted, where: Sequence[str]) -> "Pinned":
        """Raises if the model does not keep a column that the filter names."""
        hidden = _keys(whole, where, passing=False)
        record = whole.record.without(whole.record.find(LocalBlocks([hidden])))
        with muted():
            # That fails where texts are missing, or where too little is left to learn from.
            with suppress(FeatselError):
                return Pinned(where, whole, _learnt(replace(whole, record=record)), True)
            cases = whole.cases.without(LocalBlocks([hidden])).dated()
            model = replace(whole.model, labeller=None, heads=(), decider=None)
            if model.similarity.reads_every_word:
                model = replace(model, vocabulary=NO_VOCABULARY)
            seen = replace(whole, model=model, cases=cases, record=record)
            return Pinned(where, whole, _with_own_links(seen, whole, whole.model.decider is not None), False)

    def following(self, whole: Fitted) -> "Pinned":
        """For a later version. Only a fit or a purge makes it learn again."""
        before, record = self.whole.record, whole.record
        if not self.is_learnt or (record.generation, record.last_purge) != (
            before.generation,
            before.last_purge,
        ):
            return Pinned.of(whole, self.where)
        if not len(visible := _keys(whole, self.where, passing=True)):
            return Pinned.of(whole, self.where)
        record = record.without(record.find(LocalBlocks([_keys(whole, self.where, passing=False)])))
        seen = replace(self.seen, record=record)
        changed = record.tickets(since=before.revision)
        if count := changed.aggregate(len, "counting new tickets"):
            seen = changes.with_cases(_ENGINE, seen, changed, count, 0, whole)
        if len(gone := np.setdiff1d(_keys(seen, (), passing=True), visible)):
            seen = replace(seen, cases=seen.cases.without(LocalBlocks([gone])).dated())
        if whole.cases.links is not self.whole.cases.links or count or len(gone):
            seen = _with_own_links(seen, whole, learns=False)
        return replace(self, whole=whole, seen=seen)


def _keys(fitted: Fitted, where: Sequence[str], passing: bool) -> np.ndarray:
    """Of the live cases that pass a filter, or of those that do not."""
    filters = Filters(where=fitted.filters(fitted.settings_under({"retrieval.where": tuple(where)})).where)
    segments = fitted.cases.segments.collect("filtering")
    return sorted_distinct(
        NO_KEYS, *(own.keys[own.is_live & (filters.passes(own) == passing)] for own in segments)
    )


def _learnt(visible: Fitted) -> Fitted:
    """`visible` has the whole model, and a record of only the visible tickets."""
    model, record, settings = visible.model, visible.record, visible.settings_under({})
    tickets = record.tickets()
    size, textless, labelled = tickets.aggregate(
        lambda own: (own.nbytes, own["text"].null_count, len(own) - own["label"].null_count),
        "checking the tickets",
    )
    if textless or not record.count:
        raise FeatselError("There are no texts to learn from.")
    learnt, cases = fitting.fit(
        documents_in(_ENGINE, tickets, record.count, size, bool(model.encoder)),
        Analysis(model.analysis.rules, model.analysis.excerpt, model.analysis.date_order),
        Plan.of(visible.settings, labelled > 0),
        settings,
        has_labels=labelled > 0,
        earlier=(model, visible.cases),
        count=record.count,
        label_cols=record.shape.labels,
    )
    seen = replace(visible, model=learnt, cases=replace(cases, kept=visible.cases.kept))
    return _with_own_links(seen, visible, model.decider is not None)


def _with_own_links(seen: Fitted, whole: Fitted, learns: bool) -> Fitted:
    """With the links and the marks between cases that may both be seen."""
    pairs, ends = whole.cases.links.whole.pairs, whole.cases.links.whole.ends
    names = pc.filter(ends["id"], np.isin(ends["key"].to_numpy(), _keys(seen, (), passing=True))).unique()
    pairs = pairs.filter(pc.and_(pc.is_in(pairs["left"], names), pc.is_in(pairs["right"], names)))
    rows = PairTable(LocalBlocks([pairs]), len(pairs))
    cases = replace(seen.cases, links=Links().with_rows(rows, seen.cases.segments))
    if not (learns and (cases.is_timed or cases.links.counts.joined)):
        return replace(seen, cases=cases)
    return replace(
        seen,
        cases=cases,
        model=with_decider(seen.model, cases, seen.roles.field_cols, seen.settings_under({})),
    )
