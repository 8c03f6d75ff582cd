"""`trends`: the themes, known problems and words that the last days have more of than chance explains.

Each is compared, as a share of all cases, with the periods before, by Fisher's exact test.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from featsel.answers.answer import address_of
from featsel.answers.comments import as_link, as_text
from featsel.base.arrays import NO_KEYS, best_first, conformed, owners_of, positions_in
from featsel.base.errors import FeatselError
from featsel.base.settings import EngineSettings
from featsel.engine.blocks import Blocks, LocalBlocks
from featsel.engine.shuffles import Side, cogrouped, groups_for
from featsel.model.fitted import Fitted
from featsel.model.model import Model
from featsel.operations.bursts import BURST, bursts
from featsel.search.filters import Filters
from featsel.search.links import Links
from featsel.search.problems import Problems
from featsel.search.segment import Segment
from featsel.store.results import Result
from featsel.text.counting import TITLE
from featsel.text.dates import DAY, moment_of
from featsel.text.noise import is_noise
from featsel.text.texts import Texts
from featsel.text.word_facts import PART, are_serial
from featsel.vocabulary.membership import members

KINDS = THEME, PROBLEM, WORD = "theme", "problem", "word"
PERIODS = 12  # the last is the recent one
SHOWN_CASES, _CASES_OF_A_BURST = 3, 50
_LEAST_CASES, _LEAST_RISE = 3, 1.5
# The chance that a case base in which nothing changes gets any row of a kind.
_FALSE_ALARMS = 0.05
_MOST_CANDIDATES, _MOST_FEATURES, _WORDS, _EXAMPLES = 300, 2_000, 8, 10
_TRENDS_IN_A_DIGEST = 10
_EXAMPLE = pa.schema(
    {"key": pa.int64(), "private": pa.bool_()}
    | dict.fromkeys(("id", "title", "excerpt", "opening"), pa.string())
)
_SCHEMA = pa.schema(
    {
        "rank": pa.int32(),
        "theme": pa.string(),
        "words": pa.string(),
        "cases": pa.int64(),
        "expected": pa.float64(),
        "score": pa.float64(),
        "case_ids": pa.string(),
        "kind": pa.string(),
    }
)


@dataclass(frozen=True)
class Trend:
    kind: str
    name: str
    words: list[str]
    series: list[int]  # its cases in each period
    expected: float
    score: float  # -log10 of the chance of so many
    examples: list[dict[str, Any]]  # recent cases: id, title, excerpt, opening
    key: int = 0  # a feature's number, a problem's node or a word's key

    @property
    def cells(self) -> list[Any]:
        ids = ", ".join(
            case["id"] for case in self.examples[: _CASES_OF_A_BURST if self.kind == BURST else SHOWN_CASES]
        )
        figures = self.series[-1], round(self.expected, 2), round(self.score, 2)
        return [self.name, ", ".join(self.words), *figures, ids, self.kind]


@dataclass(frozen=True)
class Rising:
    trends: list[Trend]
    starts: list[int]  # of each period
    totals: list[int]

    def result(self) -> Result:
        rows = [[rank, *own.cells] for rank, own in enumerate(self.trends, 1)]
        table = pa.Table.from_pylist([dict(zip(_SCHEMA.names, row, strict=True)) for row in rows], _SCHEMA)
        return Result(LocalBlocks([table]), _SCHEMA, _SCHEMA.names, ("rank",))


@dataclass(frozen=True)
class _Topics:
    """A block's cases, and an entry for each case and each topic that it has."""

    cases: pa.Table
    periods: np.ndarray
    rows: np.ndarray
    kinds: np.ndarray
    keys: np.ndarray  # a feature's number, a problem's node or a word's key
    clarity: np.ndarray


@dataclass(frozen=True)
class _Examples:
    """For each candidate, its clearest recent cases so far."""

    best: list[list[tuple[float, int, dict[str, Any]]]]

    def __add__(self, other: "_Examples") -> "_Examples":
        return _Examples([sorted(a + b)[:_EXAMPLES] for a, b in zip(self.best, other.best, strict=True)])


def digest(rising: Rising, fitted: Fitted, markup: str) -> str:
    """What is rising, ready to post. It names no ticket that its tracker marks as private."""
    lines = []
    for trend in rising.trends[:_TRENDS_IN_A_DIGEST]:
        public = [case for case in trend.examples if not case["private"]]
        if not public:
            continue
        is_one_problem = trend.kind in (PROBLEM, BURST)
        name = (
            (public[0]["title"] or public[0]["excerpt"])
            if is_one_problem
            else ", ".join(trend.words[:SHOWN_CASES])
        )
        links = (as_link(case["id"], address_of(fitted.roles.url, case["id"]), markup) for case in public[:5])
        figures = f"{trend.series[-1]:,} tickets, where {trend.expected:.1f} were expected"
        lines.append(f"* {as_text(name, markup)}: {figures}, such as {', '.join(links)}")
    since = (moment_of(rising.starts[-1]) or "")[:16].replace("T", " ")
    return "\n".join([f"Rising since {since} UTC:", "", *lines]) if lines else ""


def trends(fitted: Fitted, given: Mapping[str, Any], engine: EngineSettings) -> Rising:
    """The last days are those up to the newest case. No clock is read."""
    settings = fitted.settings_under(
        {
            "retrieval.where": (),
            **given,
            "retrieval.older": False,
            "retrieval.same": (),
            "retrieval.since": None,
            "retrieval.until": None,
        }
    )
    filters, cases, model = fitted.filters(settings), fitted.cases, fitted.model
    if not cases.is_timed:
        raise FeatselError("Trends need the cases' times, and the model has none. Fit it with `timeCol`.")
    filters.check_values(cases.segments)
    newest = cases.dated().census.newest
    if settings.trends.hours and ("trends.hours" in given or "trends.days" not in given):
        return _bursting(fitted, filters, newest + 1 - round(3600 * settings.trends.hours), newest, engine)
    starts = newest + 1 - settings.trends.days * DAY * np.arange(PERIODS, 0, -1)

    def is_within(segment: Segment) -> np.ndarray:
        return filters.passes(segment) & (segment.times >= starts[0]) & (segment.times <= newest)

    recent = cases.segments.map(lambda segment: segment.texts.where(is_within(segment)))
    carrying = cases.links.carried_by(recent, lambda texts: texts.keys, cases.census.cases)
    topics = carrying.map(lambda pair: _topics(pair[0], starts, model, pair[1].problems))
    topics = topics.settled(engine, "finding topics")
    try:
        totals = topics.aggregate(lambda own: np.bincount(own.periods, minlength=PERIODS), "counting cases")
        candidates = _candidates(topics, totals, groups_for(20 * totals.sum(), topics))
        found = _described(candidates, topics, totals, model, cases.links) if candidates else []
    finally:
        topics.release()
    return Rising(found, starts.tolist(), totals.tolist())


def cases_of(
    trends: Sequence[Trend], segments: Sequence[Segment], fitted: Fitted, starts: Sequence[int]
) -> list[np.ndarray]:
    """The keys of each trend's cases in all the periods, for segments that this process holds."""
    found = [[NO_KEYS] for _ in trends]
    for segment in segments if trends else ():
        is_within = (
            segment.is_live & (segment.times >= starts[0]) & (segment.times <= fitted.cases.census.newest)
        )
        topics = _topics(
            segment.texts.where(is_within), np.array(starts), fitted.model, fitted.cases.links.whole.problems
        )
        for keys, trend in zip(found, trends, strict=True):
            rows = topics.rows[(topics.keys == trend.key) & (topics.kinds == KINDS.index(trend.kind))]
            keys.append(topics.cases["key"].to_numpy()[rows])
    return list(map(np.concatenate, found))


def _bursting(fitted: Fitted, filters: Filters, start: int, end: int, engine: EngineSettings) -> Rising:
    found = []
    for reports, expected, score in bursts(fitted, filters, start, end, engine):
        examples = conformed(reports.table, _EXAMPLE).to_pylist()
        first = examples[0]
        found.append(
            Trend(
                BURST,
                first["id"],
                [first["title"] or first["excerpt"]],
                [len(reports)],
                expected,
                score,
                examples,
            )
        )
    within = replace(filters, period=(start, end))
    return Rising(
        found,
        [start],
        [fitted.cases.segments.aggregate(lambda own: int(within.passes(own).sum()), "counting cases")],
    )


def _topics(texts: Texts, starts: np.ndarray, model: Model, problems: Problems) -> _Topics:
    themes, terms = (
        members(model.vocabulary.prefix(_MOST_FEATURES), texts.terms).tocoo(),
        texts.terms,
    )
    keys = terms.keys[terms.indices]
    linked, words = (
        np.flatnonzero(positions_in(problems.keys, texts.keys) >= 0),
        np.flatnonzero(~are_serial(keys) & terms.are_own),
    )
    parts = [
        (themes.row, themes.col, themes.data),
        (linked, problems.first_keys(texts.keys[linked]), np.ones(len(linked))),
        (owners_of(terms.indptr)[words], keys[words], 1 + 9.0 * (terms.values[words, TITLE] > 0)),
    ]
    rows, keys, strengths = (np.concatenate(column) for column in zip(*parts, strict=True))
    return _Topics(
        conformed(texts.table, _EXAMPLE),
        np.searchsorted(starts, texts.column("time"), "right") - 1,
        rows,
        np.arange(len(KINDS)).repeat([len(part[0]) for part in parts]),
        keys,
        strengths / np.sqrt(10 + np.diff(terms.indptr)[rows]),
    )


def _candidates(topics: Blocks[_Topics], totals: np.ndarray, groups: int) -> list[dict[str, Any]]:
    """The topics whose rise is too great for chance, given how many of their kind were looked at."""
    from scipy.stats import hypergeom

    everyone, recent = int(totals.sum()), int(totals[-1])

    def summed(table: pa.Table) -> pa.Table:
        sums = table.group_by(["kind", "key"]).aggregate([("recent", "sum"), ("cases", "sum")])
        return pa.table(
            {name: sums[name if name in sums.column_names else f"{name}_sum"] for name in table.column_names}
        )

    def counted(own: _Topics) -> pa.Table:
        is_recent = (own.periods[own.rows] == PERIODS - 1).astype(int)
        return summed(
            pa.table(
                {"kind": own.kinds, "key": own.keys, "recent": is_recent, "cases": np.ones_like(is_recent)}
            )
        )

    def scored(table: pa.Table) -> tuple[np.ndarray, list[dict[str, Any]]]:
        table = table.filter(table["cases"].to_numpy() >= _LEAST_CASES)
        kinds, _, now, ever = (column.to_numpy() for column in table.columns)
        rising = np.flatnonzero(
            (now >= _LEAST_CASES) & (now * (everyone - recent) > _LEAST_RISE * (ever - now) * recent)
        )
        counts, places = np.unique(np.c_[now, ever][rising], axis=0, return_inverse=True)
        scores = (-hypergeom.logsf(counts[:, 0] - 1, everyone, counts[:, 1], recent) / math.log(10))[
            places.ravel()
        ]
        best = (
            table.take(rising)
            .append_column("score", pa.array(scores))
            .sort_by([("score", "descending"), ("key", "ascending")])
        )
        return np.bincount(kinds, minlength=len(KINDS)), best.slice(0, _MOST_CANDIDATES).to_pylist()

    if recent in (0, everyone):
        return []
    tests, found = cogrouped([Side(topics.map(counted), "key")], groups, summed).aggregate(
        scored, "testing topics"
    )
    found = sorted(found, key=lambda own: (-own["score"], own["key"], own["kind"]))[:_MOST_CANDIDATES]
    return [own for own in found if own["score"] > math.log10(tests[own["kind"]] / _FALSE_ALARMS)]


def _described(
    candidates: list[dict[str, Any]],
    topics: Blocks[_Topics],
    totals: np.ndarray,
    model: Model,
    links: Links,
) -> list[Trend]:
    """Words that mostly come in the same recent cases are one trend."""
    series, together, examples = topics.aggregate(lambda own: _details(own, candidates), "describing trends")
    cases = [[case for _, _, case in own] for own in examples.best]
    spelt, features = _spellings(model, cases), model.vocabulary.prefix(_MOST_FEATURES).described()
    problem_ids = links.ids_of(np.array([own["key"] for own in candidates if KINDS[own["kind"]] == PROBLEM]))
    found: dict[int, Trend] = {}
    for at, own in enumerate(candidates):
        kind, key = KINDS[own["kind"]], own["key"]
        if kind == THEME:
            words = [
                features[key]["word"],
                *(" with ".join(rule["words"]) for rule in features[key]["rules"]),
            ]
            name, words = words[0], words[:_WORDS]
        elif kind == PROBLEM:
            name, words = (
                problem_ids[key],
                [cases[at][0]["title"] or cases[at][0]["excerpt"]],
            )
        elif key not in spelt:
            continue
        elif leaders := [
            to
            for to, trend in found.items()
            if trend.kind == WORD and 2 * together[at, to] > together[at, at]
        ]:
            words = found[leaders[0]].words
            words += [spelt[key]] * (len(words) < _WORDS)
            continue
        else:
            name, words = spelt[key], [spelt[key]]
        expected = float(series[at, :-1].sum() * totals[-1] / totals[:-1].sum())
        found[at] = Trend(kind, name, words, series[at].tolist(), expected, own["score"], cases[at], key)
    return [trend for at, trend in found.items() if not _is_a_bystander(at, found, together)]


def _is_a_bystander(at: int, found: dict[int, Trend], together: np.ndarray) -> bool:
    """Cases about something new fall into the nearest old theme. Their own words name them better."""
    sharing = [
        own for to, own in found.items() if own.kind == WORD and 2 * together[at, to] > together[at, at]
    ]
    return (
        found[at].kind == THEME and bool(sharing) and all(found[at].name not in own.words for own in sharing)
    )


def _details(topics: _Topics, candidates: list[dict[str, Any]]) -> tuple[np.ndarray, np.ndarray, _Examples]:
    """Each candidate's cases by period, the recent cases that each two share, and examples."""
    has = np.zeros(len(topics.keys), int) - 1
    for kind in range(len(KINDS)):
        listed = sorted((own["key"], at) for at, own in enumerate(candidates) if own["kind"] == kind)
        keys, places = np.array(listed, np.int64).reshape(-1, 2).T
        has[topics.kinds == kind] = np.r_[places, -1][positions_in(keys, topics.keys[topics.kinds == kind])]
    rows, has, clarity = (own[has >= 0] for own in (topics.rows, has, topics.clarity))
    series = np.bincount(has * PERIODS + topics.periods[rows], minlength=len(candidates) * PERIODS)
    rows, has, clarity = (own[topics.periods[rows] == PERIODS - 1] for own in (rows, has, clarity))
    recent = sp.csr_matrix((np.ones(len(rows), int), (rows, has)), (len(topics.cases), len(candidates)))
    examples = []
    for at in range(len(candidates)):
        own = np.flatnonzero(has == at)
        own = own[best_first(clarity[own], rows[own])[:_EXAMPLES]]
        shown = zip(clarity[own].tolist(), topics.cases.take(rows[own]).to_pylist(), strict=True)
        examples.append([(-clearness, case["key"], case) for clearness, case in shown])
    return (
        series.reshape(-1, PERIODS),
        (recent.T @ recent).toarray(),
        _Examples([[] for _ in examples]) + _Examples(examples),
    )


def _spellings(model: Model, examples: list[list[dict[str, Any]]]) -> dict[int, str]:
    """The words that open those cases, by their keys.

    So a word that came after the fit has its spelling too.
    """
    cases = {
        case["id"]: f"{case['title']}\n{case['excerpt'] or case['opening']}"
        for own in examples
        for case in own
    }
    texts = replace(model.analysis, with_own_words=True)(
        pa.table({"id": list(cases), "content": list(cases.values())})
    )
    assert texts.spelt
    codes, words = texts.spelt.codes, texts.spelt.words
    is_shown = np.r_[(texts.spelt.flags & PART == 0) & ~is_noise(pa.array(words, pa.string())), False][codes]
    keys = texts.terms.keys[texts.terms.indices[is_shown]]
    return {
        key: words[code]
        for key, code in zip(keys[::-1].tolist(), codes[is_shown][::-1].tolist(), strict=True)
    }
