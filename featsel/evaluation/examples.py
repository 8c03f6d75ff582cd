"""A fitted vocabulary and a few explained retrievals, to show in the report."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from featsel.engine.block import Block
from featsel.evaluation.trials import Trial
from featsel.selection.methods import select
from featsel.settings import Settings
from featsel.similarity.reasons import Explainer
from featsel.similarity.spaces import space_of
from featsel.spark.blocks import Blocks
from featsel.spark.join import neighbours

_QUERIES = 5
_CASES = 3
_EXCERPT = 320


@dataclass(frozen=True)
class Showcase:
    features: list[dict[str, Any]]
    retrievals: list[dict[str, Any]]


def showcase(
    trial: Trial, method: str, features: int, settings: Settings, texts: tuple[DataFrame, DataFrame]
) -> Showcase:
    """The queries are picked by hash, not for looking good. `texts` has the test and the training frame."""
    vocabulary = select(
        trial.train, method, settings.updated({"selection.features": features, "selection.threshold": None})
    )
    queries, cases = trial.recoded(vocabulary.terms)
    keys = sorted(
        queries.aggregate(lambda block: np.sort(block.keys)[:_QUERIES].tolist(), "picking examples")
    )
    last = keys[:_QUERIES][-1]
    queries = queries.map(lambda block: block.rows(block.keys <= last))
    found = neighbours(queries, cases, space_of(vocabulary), settings.retrieval.k).collect(
        "retrieving examples"
    )
    rows = sorted(pa.concat_tables(found).to_pylist(), key=lambda row: (row["query_id"], row["rank"]))
    rows = [row for row in rows if row["rank"] <= _CASES]

    asked = _documents(queries, texts[0], {row["query_id"] for row in rows})
    given = _documents(cases, texts[1], {row["case_id"] for row in rows})
    explainer = Explainer(vocabulary)
    retrievals: dict[str, dict[str, Any]] = {}
    for row in rows:
        (query_terms, query_text), (case_terms, case_text) = asked[row["query_id"]], given[row["case_id"]]
        labels = {name: trial.classes[row[name]] for name in ("query_label", "case_label", "predicted_label")}
        query = retrievals.setdefault(row["query_id"], {**row, **labels, "text": query_text, "cases": []})
        query["cases"].append(
            {**row, **labels, "text": case_text, "matched": explainer.explain(query_terms, case_terms)}
        )
    return Showcase(vocabulary.described(), list(retrievals.values()))


def _documents(blocks: Blocks[Block], frame: DataFrame, ids: set[str]) -> dict[str, tuple[list[int], str]]:
    def wanted(block: Block) -> list[tuple[str, list[int]]]:
        block = block.rows(pc.is_in(block.ids, pa.array(ids, pa.string())).to_numpy(zero_copy_only=False))
        return list(zip(block.ids.to_pylist(), block.term_lists().to_pylist(), strict=True))

    starts = frame.where(F.col("id").isin(*ids)).select("id", F.substring("text", 1, _EXCERPT + 1)).collect()
    texts = {name: text[:_EXCERPT] + "…" * (len(text) > _EXCERPT) for name, text in starts}
    return {name: (terms, texts[name]) for name, terms in blocks.aggregate(wanted, "fetching examples")}
