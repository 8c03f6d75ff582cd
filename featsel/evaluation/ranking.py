"""Judging the ranking by links: how soon does the linked case come, beside plain BM25?"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featsel.base.arrays import id_keys, mix
from featsel.base.errors import FeatselError
from featsel.base.progress import log, muted
from featsel.base.settings import Settings
from featsel.documents.links import spelling, spellings
from featsel.engine.blocks import Blocks, LocalBlocks
from featsel.evaluation.bm25 import bm25
from featsel.evaluation.examples import excerpt
from featsel.evaluation.links import answers_by_age, answers_of, known_links
from featsel.model import fitting
from featsel.model.fitted import Fitted
from featsel.model.fitting import Plan
from featsel.operations.engines import EMBEDDING, TOKENISING, Engine
from featsel.operations.linking import LinkSource
from featsel.operations.reading import Reading
from featsel.operations.retrieve import retrieve, search_of
from featsel.record.record import Record
from featsel.text.analysis import Analysis
from featsel.text.dates import NO_TIME, seconds_of
from featsel.text.terms import TextRules

DEPTH = 10
_LEAST_QUERIES, _EXAMPLES = 30, 3


@dataclass(frozen=True)
class Retrieval:
    ranks: dict[str, np.ndarray]  # for each system and query, the rank of the first linked case, or inf
    cases: int
    links: int
    broken_links: int
    unlinked_queries: int
    by_time: bool
    hits: list[dict[str, Any]]
    misses: list[dict[str, Any]]

    @property
    def queries(self) -> int:
        return len(self.ranks["featsel"])

    def mrr(self, system: str) -> float:
        return float((1 / self.ranks[system]).mean())

    def recall(self, system: str, k: int) -> float:
        return float((self.ranks[system] <= k).mean())

    def lead(self) -> tuple[float, float, float]:
        """featsel's MRR less BM25's, with Student's 95% interval over the queries."""
        from scipy import stats

        gains = 1 / self.ranks["featsel"] - 1 / self.ranks["bm25"]
        margin = (
            stats.t.ppf(0.975, len(gains) - 1) * gains.std(ddof=1) / math.sqrt(len(gains))
            if gains[1:].size
            else 2
        )
        return (
            float(gains.mean()),
            max(float(gains.mean() - margin), -1),
            min(float(gains.mean() + margin), 1),
        )

    def verdict(self) -> str:
        lead, low, high = self.lead()
        figures = f"featsel's MRR@10 less BM25's is {lead:+.3f} (95% interval {low:+.3f} to {high:+.3f})"
        if self.queries < _LEAST_QUERIES or low <= 0 <= high:
            return f"{figures}. {self.queries:,} queries are too few to tell which is better."
        return f"{figures}, so {'featsel' if lead > 0 else 'BM25'} is better here."


def evaluate_links(
    engine: Engine,
    corpus: Reading,
    asking: Reading | None,
    source: LinkSource,
    given: Mapping[str, Any],
    plan: Plan,
    rules: TextRules,
) -> Retrieval:
    """Without `asking`, the later reports of each problem are taken out of the corpus to be its queries.

    The driver holds the links, and up to evaluate.max_queries texts.
    """
    settings, readings = Settings().updated(given), [corpus] if asking is None else [corpus, asking]
    by_time = all(reading.columns.time for reading in readings)

    def find(wanted: set[str]) -> set[str]:
        return {spelling(name) for reading in readings for name in _named(reading, wanted)}

    pairs = source.listed(find)
    times = [_named(reading, {spelling(name) for pair in pairs for name in pair}) for reading in readings]
    links = known_links(pairs, (name for own in times for name in own), source.name)
    answers = answers_by_age(links, times[0]) if asking is None else answers_of(links, times[1], times[0])
    if not answers:
        raise FeatselError(f"No link in {source.name} joins a query to a case. Check the file, and `id_col`.")
    unlinked = asking.used - len(answers) if asking else 0
    for count, what in (
        (links.broken, "links name an id that is not there"),
        (unlinked, "queries have no link"),
    ):
        if count:
            log.warning("%s %s, and are left out", f"{count:,}", what)
    names = _sampled(sorted(answers), settings)
    queries = pa.concat_tables(_among(readings[-1].documents, names).collect("reading the queries")).drop(
        ["label"]
    )
    queries = queries.take(pc.index_in(pa.array(names), queries["id"].combine_chunks()))
    queries = (
        queries if by_time else queries.select([name for name in queries.column_names if name != "time"])
    )
    documents = corpus.balanced(engine, EMBEDDING if settings.embed.model else TOKENISING)
    documents = (
        documents
        if asking
        else _among(documents, answers, False).flat_map(lambda own: [own] if len(own) else [])
    )
    analysis = Analysis(rules, settings.retrieval.excerpt, corpus.dates.order)
    model, cases = fitting.fit(documents, analysis, plan, settings, has_labels=bool(corpus.labels))
    fitted = Fitted(model, replace(cases, kept=corpus.kept), Record())
    systems: dict[str, dict[str, Any]] = {"featsel": {}}
    systems |= (
        {"words": {"embed.share": 0.0}, "embeddings": {"embed.share": 1.0}} if settings.embed.model else {}
    )
    asked = {**given, "retrieval.k": DEPTH, "retrieval.older": by_time}
    rows = {system: _answers(engine, fitted, queries, asked | own) for system, own in systems.items()}
    ranks = {
        system: np.array(
            [next((r["rank"] for r in own[q] if r["case_id"] in answers[q]), np.inf) for q in names], float
        )
        for system, own in rows.items()
    }
    best = bm25(queries, documents, DEPTH, model.analysis.rules.language)
    is_linked = np.array(
        [np.isin(keys, id_keys(answers[q])) for q, keys in zip(names, best.keys, strict=True)]
    )
    is_linked &= best.scores > -np.inf
    ranks["bm25"] = np.where(is_linked.any(axis=1), is_linked.argmax(axis=1) + 1, np.inf)
    hits, misses = (
        [
            _example(queries, at, rows["featsel"], answers, ranks, documents)
            for at in np.flatnonzero(wanted)[:_EXAMPLES]
        ]
        for wanted in (ranks["featsel"] == 1, ranks["featsel"] > DEPTH)
    )
    distinct = len({frozenset(pair) for pair in links.pairs})
    return Retrieval(ranks, cases.census.cases, distinct, links.broken, unlinked, by_time, hits, misses)


def _named(reading: Reading, wanted: set[str]) -> dict[str, int]:
    """The time of each text whose id has one of those spellings."""
    listed = pa.array(wanted, pa.string())

    def named(table: pa.Table) -> list[tuple[str, int]]:
        table = table.filter(pc.is_in(spellings(table["id"]), listed))
        times = seconds_of(table["time"]) if "time" in table.column_names else np.full(len(table), NO_TIME)
        return list(zip(table["id"].to_pylist(), times.tolist(), strict=True))

    return dict(reading.documents.aggregate(named, "finding linked texts")) if reading.used else {}


def _sampled(names: list[str], settings: Settings) -> list[str]:
    order = np.argsort(mix(id_keys(names), settings.engine.seed))[: settings.evaluate.max_queries]
    if len(order) < len(names):
        log.warning(
            "Using a sample of %s of the %s queries (`evaluate.max_queries`)",
            f"{len(order):,}",
            f"{len(names):,}",
        )
    return [names[at] for at in order]


def _among(documents: Blocks[pa.Table], ids: Iterable[str], are_among: bool = True) -> Blocks[pa.Table]:
    listed = pa.array(list(ids), pa.string())
    return documents.map(lambda table: table.filter(pc.equal(pc.is_in(table["id"], listed), are_among)))


def _answers(
    engine: Engine, fitted: Fitted, queries: pa.Table, given: Mapping[str, Any]
) -> dict[str, list[dict[str, Any]]]:
    with muted():
        search = search_of(fitted, given, shown=("excerpt",))
        result = retrieve(
            engine, fitted, search, LocalBlocks([queries], engine.cluster), len(queries), queries.nbytes
        )
        rows = result.whole().to_pylist()
    return {name: list(own) for name, own in groupby(rows, lambda row: row["query_id"])}


def _example(
    queries: pa.Table,
    at: int,
    shown: Mapping[str, Any],
    answers: Mapping[str, set[str]],
    ranks: Mapping[str, np.ndarray],
    cases: Blocks[pa.Table],
) -> dict[str, Any]:
    name = queries["id"][at].as_py()
    example = {
        "query_id": name,
        "text": excerpt(queries["content"][at].as_py()),
        "cases": shown[name][:_EXAMPLES],
        "linked": answers[name],
    }
    if ranks["featsel"][at] > DEPTH:
        linked = min(answers[name])
        (text,) = _among(cases, [linked]).aggregate(lambda own: own["content"].to_pylist(), "reading a case")
        example["missed"] = linked, excerpt(text)
    return example
