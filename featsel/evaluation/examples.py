"""A fitted vocabulary and a few explained hits and misses, to show in the report."""

from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa

from featsel.base.arrays import id_keys
from featsel.base.settings import Settings
from featsel.engine.blocks import Blocks, LocalBlocks
from featsel.model.answering import Search
from featsel.model.model import Model
from featsel.search.cases import Cases

_TRIED, _SHOWN = 200, 3
_EXCERPT = 320


@dataclass(frozen=True)
class Showcase:
    features: list[dict[str, Any]]
    hits: list[dict[str, Any]]
    misses: list[dict[str, Any]]


def excerpt(text: str) -> str:
    return " ".join(text[:_EXCERPT].split()) + "…" * (len(text) > _EXCERPT)


def showcase(model: Model, cases: Cases, tests: Blocks[pa.Table], settings: Settings) -> Showcase:
    """The queries are picked by hash, not for looking good."""

    def first(table: pa.Table) -> pa.Table:
        return table.take(np.argsort(id_keys(table["id"].to_pylist()))[:_TRIED])

    queries = first(
        pa.concat_tables(tests.map_partitions(lambda tables: map(first, tables)).collect("picking examples"))
    )
    search = Search.over(model, cases, settings.retrieval.k, shown=("excerpt",))
    found = search.joined(LocalBlocks([queries.drop(["label"])], tests.cluster), cases, 1, settings.engine)
    rows = sorted(
        pa.concat_tables(found.collect("retrieving examples")).to_pylist(),
        key=lambda row: (row["query_id"], row["rank"]),
    )
    answers = {name: list(own)[:_SHOWN] for name, own in groupby(rows, lambda row: row["query_id"])}
    shown = [
        {
            **answers[query["id"]][0],
            "label": query["label"],
            "text": excerpt(query["content"]),
            "cases": answers[query["id"]],
        }
        for query in queries.to_pylist()
    ]
    hits, misses = (
        [q for q in shown if (q["label"] == q["predicted_label"]) == wanted][:_SHOWN]
        for wanted in (True, False)
    )
    return Showcase(model.vocabulary.described(), hits, misses)
