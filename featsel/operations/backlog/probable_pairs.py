"""The pairs that are probably one problem, as the decider would have said when the later came."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featsel.base.arrays import whole
from featsel.base.settings import EngineSettings
from featsel.engine.blocks import LocalBlocks
from featsel.engine.shuffles import Side, cogrouped, groups_for
from featsel.engine.skew import ROUTE, Salts
from featsel.model.answering import Gathering, no_probability
from featsel.model.fitted import Fitted
from featsel.model.repeats import as_they_came, own_queries
from featsel.operations.backlog.pairs import Pairs, undecided
from featsel.operations.retrieve import query_groups
from featsel.search.filters import Filters, joined_values
from featsel.search.segment import Segment
from featsel.text.dates import NO_TIME

_PROBABLE = pa.schema(
    {"later": pa.int64(), "earlier": pa.int64(), "similarity": pa.float64(), "probability": pa.float64()}
)
_RIVALS = 5


def probable_pairs(
    fitted: Fitted,
    least: float,
    filters: Filters,
    engine: EngineSettings,
    is_asked: Callable[[Segment], np.ndarray],
) -> Pairs:
    """Some cases are asked as when they came, and paired with earlier ones that no link joins them to."""
    if not fitted.model.decider:
        raise no_probability()
    cases = fitted.cases
    # `where` narrows the pairs and not the rivals, or a case would seem surer for want of them.
    search = as_they_came(fitted.model, cases, _RIVALS, min_probability=least)
    asking = search.filters

    def asked(segment: Segment) -> np.ndarray:
        has_turn = asking.by_keys | (segment.times != NO_TIME)
        return filters.passes(segment) & has_turn & is_asked(segment)

    def paired(gathered: Gathering) -> pa.Table:
        decided = search.decide(gathered.arrived)
        later, earlier = gathered.asked.texts.keys[decided.best.queries], decided.best.keys
        columns = [later, earlier, decided.best.similarities, decided.probabilities]
        return pa.table(columns, schema=_PROBABLE)

    def passing(segment: Segment) -> pa.Table:
        same = joined_values(segment.table, filters.same) if filters.same else np.zeros(len(segment), bool)
        return pa.table({"key": segment.keys, "same": same}).filter(filters.passes(segment))

    def with_same(pairs: pa.Table, known: pa.Table) -> pa.Table:
        return pairs.append_column(
            "same", known["same"].take(pc.index_in(pairs["later"], whole(known["key"])))
        )

    def agreeing(pairs: pa.Table, known: pa.Table) -> pa.Table:
        theirs = known["same"].take(pc.index_in(pairs["earlier"], whole(known["key"])))
        return pairs.filter(pc.equal(pairs["same"], theirs)).drop(["same", ROUTE])

    count = cases.segments.aggregate(lambda segment: int(asked(segment).sum()), "counting cases")
    if not count:
        return LocalBlocks([_PROBABLE.empty_table()], cases.segments.cluster)
    groups = query_groups(count, search.most_queries, cases.segments, engine)
    queries = own_queries(cases.segments, asked, count).map(search.ask)
    found = search.gatherings(queries, cases, groups, engine, paired)
    found = undecided(found, cases.links, _RIVALS * count).settled(engine, "comparing cases")
    if not (filters.same or filters.narrows):
        return found
    known, groups = cases.segments.map(passing), groups_for(cases.census.cases, cases.segments)
    salts = Salts.of(found, "earlier", _RIVALS * count, groups)
    halves = cogrouped([Side(found, "later"), Side(known, "key")], groups, with_same)
    sides = [
        Side(halves, ROUTE, pick=lambda pairs: salts.spread(pairs, "earlier", "later")),
        Side(known, ROUTE, pick=lambda table: salts.copied(table, "key")),
    ]
    return cogrouped(sides, groups, agreeing).settled(engine, "filtering pairs")
