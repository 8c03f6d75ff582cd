"""Neighbours joined to their cases' columns, with the reason for each match."""

from collections.abc import Iterator

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from featsel.settings import EngineSettings
from featsel.similarity.reasons import Explainer
from featsel.spark.cases import CaseBase
from featsel.vocabulary import Vocabulary

_BYTES_PER_RESULT = 2_000


def with_details(
    found: DataFrame,
    rows: int,
    queries: DataFrame,
    cases: CaseBase,
    vocabulary: Vocabulary | None,
    engine: EngineSettings,
) -> DataFrame:
    """Adds the case's excerpt and kept columns and, given a vocabulary, `matched`."""
    details = cases.frame.drop("label").withColumnRenamed("id", "case_id")
    if vocabulary is not None:
        found = found.join(
            queries.select(F.col("id").alias("query_id"), F.col("terms").alias("query_terms")), "query_id"
        )
    # A few results go to the cases, which saves shuffling the whole case base.
    if rows * _BYTES_PER_RESULT <= engine.budget_bytes and rows < cases.count:
        found = found.hint("broadcast")
    found = found.join(details, "case_id")
    if vocabulary is None:
        return found.drop("terms")

    def explain(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        explainer = Explainer(vocabulary)
        for batch in batches:
            pairs = zip(batch["query_terms"], batch["terms"], strict=True)
            reasons = [
                explainer.explain(*(terms.values.to_numpy().tolist() for terms in pair)) for pair in pairs
            ]
            yield batch.drop_columns(["query_terms", "terms"]).append_column(
                "matched", pa.array(reasons, pa.string())
            )

    schema = found.drop("query_terms", "terms").schema
    return found.mapInArrow(explain, T.StructType([*schema, T.StructField("matched", T.StringType())]))
