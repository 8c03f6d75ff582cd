"""Learning a decider from a replay of the case base itself, on a bounded sample of its reports."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from featsel.base.arrays import (
    hash_fractions,
    mask_of,
    places_in_runs,
    positions_in,
    sorted_distinct,
    with_columns,
)
from featsel.base.errors import FeatselError
from featsel.base.settings import EngineSettings, Settings
from featsel.deciding.repeats.decider import Decider
from featsel.deciding.repeats.evidence import fields as field_evidence
from featsel.deciding.repeats.evidence import times
from featsel.deciding.repeats.evidence.tallies import values_of
from featsel.deciding.repeats.learning import TrainingPairs, learn_decider, learn_logistic
from featsel.deciding.repeats.reader import Reader
from featsel.engine.blocks import Blocks, LocalBlocks
from featsel.model.answering import Gathering, Search
from featsel.model.model import Model
from featsel.search.cases import Cases
from featsel.search.filters import Filters
from featsel.search.link_states import DISTINCT
from featsel.search.problems import FINAL_FIRST, IS_DISTINCT, arrivals, pair_keys
from featsel.search.segment import Segment
from featsel.text.dates import NO_TIME
from featsel.text.texts import Texts

_QUERIES_IN_A_BLOCK, _QUERIES_IN_A_GROUP = 500, 10_000
_WEIGHED_TICKETS, _LEAST_USEFUL = 1_000, 0.05
# The shipped reader rests on some 1,600 grades, so a few marks move it only a little.
_MOST_MARKED, _READER_PULL = 2_000, 100.0
# Repeats teach most. Each of the other reports that are drawn stands for several.
_OTHERS_TO_A_REPEAT, _LEAST_OTHERS = 4, 1_000
# A value gives the answer away if this share of the repeats has it, and this many times the others' share.
_TELLING_SHARE, _TELLING_LIFT, _TELLING_PROBLEMS = 0.5, 5, 10


def with_decider(
    model: Model, cases: Cases, fields: Sequence[str], settings: Settings, shipped: Decider | None = None
) -> Model:
    """`shipped` stands in for the weights that featsel comes with."""
    links, embeds = cases.links.counts.joined, bool(model.encoder)
    shipped = shipped or Decider(Decider.starting_weights(embeds), reader=Reader.shipped(links > 0, embeds))
    assert shipped.reader
    unknown = _unknown_evidence(cases)
    start = shipped.plain.without(unknown)
    reader = Reader(shipped.reader.same.without(unknown), shipped.reader.useful.without(unknown))
    decider = Decider(start, links=links, reader=reader)
    if links:
        untaught = replace(model, decider=replace(decider, fields=len(fields)))
        if (pairs := training_pairs(untaught, cases, fields, settings)) is not None:
            learnt = pairs.in_one_place(
                lambda parts: learn_decider(TrainingPairs.joined(parts), start, links, len(fields)),
                settings.engine,
                "learning from links",
            )
            decider = replace(learnt, reader=reader)
    model = replace(model, decider=decider)
    if cases.links.counts.in_state(DISTINCT):
        model = replace(model, decider=replace(decider, reader=_corrected(model, cases, settings)))
    return model


def as_they_came(model: Model, cases: Cases, k: int = 1, **options: Any) -> Search:
    """A search for stored cases, each of which sees what was known when it came."""
    filters = Filters(older=True, exclude_self=True, by_keys=not cases.is_timed)
    return replace(
        Search.over(replace(model, labeller=None, heads=()), cases, k, filters=filters, **options), labels=()
    ).replaying()


def useful_from(model: Model, cases: Cases, share: float, engine: EngineSettings) -> float:
    """The probability of being useful that the surest `share` of the newest tickets' cases reach."""
    if "useful" not in model.memo:
        search = as_they_came(model, cases)
        is_timed = cases.is_timed
        order = cases.briefs.aggregate(
            lambda own: _newest(_arrivals(own, is_timed)[own.is_live]), "reading times"
        )
        since = _newest(np.array(order))[0]
        asked = own_queries(cases.segments, lambda own: own.is_live & (_arrivals(own, is_timed) >= since))

        def surest(gathered: Gathering) -> list[float]:
            decided = search.decide(gathered.arrived)
            return np.bincount(decided.best.queries, decided.useful, len(decided.asked.texts)).tolist()

        found = search.gatherings(asked.map(search.ask), cases, 1, engine, surest)
        model.memo["useful"] = np.array(found.aggregate(lambda values: values, "weighing the newest tickets"))
    return max(float(np.quantile(model.memo["useful"], 1 - share)), _LEAST_USEFUL)


def training_pairs(
    model: Model, cases: Cases, fields: Sequence[str], settings: Settings
) -> Blocks[TrainingPairs] | None:
    """With the evidence that the model's decider names, and the fields'. None if no report can teach."""
    assert model.decider
    search = as_they_came(model, cases)
    names = model.decider.plain.names + field_evidence.names(len(fields))
    drawn = _drawn_reports(cases, settings)
    if not len(drawn.keys):
        return None

    def taught(gathered: Gathering) -> TrainingPairs:
        candidates = search.candidates(gathered.arrived)
        keys = gathered.asked.texts.keys[candidates.cases.queries]
        rows = drawn.keys.searchsorted(keys)
        is_right = drawn.firsts[rows] == candidates.cases.problems[:, FINAL_FIRST]
        columns = candidates.evidence.columns(names).astype(np.float32)
        return TrainingPairs(keys, columns, is_right, 1 / drawn.chances[rows])

    sample = _with_keys(cases, drawn.keys).settled(settings.engine, "drawing reports")
    if fields:
        drawn_values = sample.map(lambda own: (own.keys, values_of(own, len(fields))))
        drawn_values.in_one_place(partial(_check_fields, fields, drawn), settings.engine, "checking fields")
    return search.gatherings(sample.map(search.ask), cases, 1, settings.engine, taught)


class _Drawn(NamedTuple):
    """About `links.sample` reports, in the order of their keys."""

    keys: np.ndarray
    firsts: np.ndarray  # of their problems
    are_repeats: np.ndarray
    chances: np.ndarray  # with which they were drawn


def _drawn_reports(cases: Cases, settings: Settings) -> _Drawn:
    most, seed, is_timed = settings.links.sample, settings.engine.seed, cases.is_timed
    all_repeats = cases.links.blocks.aggregate(lambda block: len(block.problems.repeats), "counting repeats")
    all_others = max((cases.census.timed or cases.census.cases) - all_repeats, 1)
    repeats = min(all_repeats, most // (1 + _OTHERS_TO_A_REPEAT))
    others = min(max(_OTHERS_TO_A_REPEAT * repeats, _LEAST_OTHERS), most - repeats)
    chances = np.minimum([others / all_others, repeats / max(all_repeats, 1)], 1)

    def eligible(segment: Segment) -> pa.Table:
        has_turn = segment.is_live & ((segment.times != NO_TIME) | (not is_timed))
        return pa.table(
            {"key": segment.keys[has_turn & (hash_fractions(segment.keys, seed) < chances.max())]}
        )

    def drawn(reports: pa.Table) -> pa.Table:
        own_chances = chances[mask_of(reports["is_repeat"]).astype(int)]
        is_drawn = hash_fractions(reports["key"].to_numpy(), seed) < own_chances
        return with_columns(reports, chance=own_chances).filter(pa.array(is_drawn))

    reports = cases.links.with_leaves(
        cases.briefs.map(eligible), "key", int(chances.max() * cases.census.cases)
    )
    table = pa.concat_tables(reports.map(drawn).collect("drawing reports")).sort_by("key")
    return _Drawn(*(table[name].to_numpy() for name in ("key", "first", "is_repeat", "chance")))


def _with_keys(cases: Cases, keys: np.ndarray) -> Blocks[Texts]:
    """A bounded sample of the cases, by their ascending keys, as blocks of queries."""
    return own_queries(cases.segments, lambda own: own.is_live & (positions_in(keys, own.keys) >= 0))


def own_queries(
    segments: Blocks[Segment], is_asked: Callable[[Segment], np.ndarray], count: int = 0
) -> Blocks[Texts]:
    """Some stored cases, as blocks of queries. `count` says about how many, unless they are a bounded sample.

    Each block meets every segment, so the few of each segment are put together.
    """
    groups = count // _QUERIES_IN_A_GROUP + 1

    def chosen(segment: Segment) -> list[tuple[int, list[Texts]]]:
        rows = np.flatnonzero(is_asked(segment))
        return [(int(segment.keys[0]) % groups, [segment.texts.take(rows)])] if len(rows) else []

    def in_blocks(group: tuple[int, list[Texts]]) -> Iterator[Texts]:
        texts = Texts.joined(group[1])
        return map(texts.take, np.array_split(np.arange(len(texts)), -(-len(texts) // _QUERIES_IN_A_BLOCK)))

    return segments.flat_map(chosen).summed_by_key(groups).flat_map(in_blocks)


def _unknown_evidence(cases: Cases) -> list[str]:
    """What these cases cannot show, and so must count as average and not as absent."""
    closed = cases.segments.aggregate(
        lambda own: int((own.numbers("closed", NO_TIME) != NO_TIME).sum()), "counting closings"
    )
    return [*(() if closed else times.OF_CLOSINGS), *(() if cases.links.counts.joined else ("lately",))]


def _corrected(model: Model, cases: Cases, settings: Settings) -> Reader:
    """The reader, after learning from the pairs that people marked as distinct, and as many linked ones."""
    decider, links = model.decider, cases.links
    assert decider and decider.reader
    told_apart = _lowest(links.blocks.map(lambda block: block.carried.distinct[:, 0]), _MOST_MARKED)
    repeats = _lowest(links.blocks.map(lambda block: block.problems.repeats), len(told_apart) // 2)
    wanted = sorted_distinct(told_apart, repeats)
    leaves = links.with_leaves(LocalBlocks([pa.table({"key": wanted})]), "key", len(wanted))
    firsts = pa.concat_tables(leaves.collect("reading problems")).sort_by("key")["first"].to_numpy()
    search, names = as_they_came(model, cases), decider.reader.same.names

    def marked_pairs(gathered: Gathering) -> list[tuple[int, bool, list[float]]]:
        candidates = search.candidates(gathered.arrived)
        queries, known = candidates.cases.queries, candidates.cases.problems
        ours = gathered.asked.texts.keys[queries]
        pairs = pair_keys(ours, candidates.cases.keys)
        is_distinct = known[:, IS_DISTINCT] > 0
        is_linked = (firsts[wanted.searchsorted(ours)] == known[:, FINAL_FIRST]) & (
            places_in_runs(queries) == 0
        )
        decider.choose(queries, candidates.evidence)
        columns = candidates.evidence.columns(names)
        rows = np.flatnonzero(is_distinct | is_linked)
        return list(
            zip(pairs[rows].tolist(), (~is_distinct[rows]).tolist(), columns[rows].tolist(), strict=True)
        )

    asked = _with_keys(cases, wanted)
    found = search.gatherings(asked.map(search.ask), cases, 1, settings.engine, marked_pairs)
    rows = sorted(
        (row for part in found.collect("learning from distinct pairs") for row in part),
        key=lambda row: row[0],
    )
    if not rows:
        return decider.reader
    are_same, columns = np.array([row[1] for row in rows]), np.array([row[2] for row in rows])
    return replace(
        decider.reader,
        same=learn_logistic(columns, are_same, np.ones(len(rows)), decider.reader.same, _READER_PULL),
    )


def _lowest(keys: Blocks[np.ndarray], count: int) -> np.ndarray:
    lowest = keys.aggregate(lambda own: [np.sort(own)[:count]], "choosing marked pairs")
    return np.sort(np.concatenate(lowest))[:count]


def _arrivals(segment: Segment, is_timed: bool) -> np.ndarray:
    return arrivals(segment.keys, segment.times, is_timed)


def _newest(moments: np.ndarray) -> list[int]:
    return np.sort(moments)[-_WEIGHED_TICKETS:].tolist()


def _check_fields(fields: Sequence[str], drawn: _Drawn, parts: list[tuple[np.ndarray, np.ndarray]]) -> None:
    keys, values = (np.concatenate(own) for own in zip(*parts, strict=True))
    rows = drawn.keys.searchsorted(keys)
    is_repeat, firsts = drawn.are_repeats[rows], drawn.firsts[rows]
    if is_repeat.all() or not is_repeat.any():
        return
    for name, own in zip(fields, values.T, strict=False):
        distinct, counts = np.unique(own[is_repeat], return_counts=True)
        has_it = own == distinct[counts.argmax()]
        share, usual = has_it[is_repeat].mean(), has_it[~is_repeat].mean()
        is_widespread = len(np.unique(firsts[has_it & is_repeat])) >= _TELLING_PROBLEMS
        # A column that only repeats have, such as the id of the original, tells as much.
        if (own[is_repeat] != 0).mean() >= max(
            _TELLING_SHARE, 4 * _TELLING_LIFT * (own[~is_repeat] != 0).mean()
        ):
            share, usual = (own[is_repeat] != 0).mean(), (own[~is_repeat] != 0).mean()
            is_widespread = is_repeat.sum() >= _TELLING_PROBLEMS
        if is_widespread and share >= max(_TELLING_SHARE, _TELLING_LIFT * usual):
            raise FeatselError(
                f"The field {name} gives the answer away: it marks {share:.0%} of the repeats and "
                f"{usual:.0%} of the "
                "other reports, so it is filled in after triage, and a new ticket will not have it. "
                "Leave it out of `fieldCols`."
            )
