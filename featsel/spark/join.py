"""The exact nearest-neighbour join: blocks of queries against blocks of cases, then a merge."""

import math
from collections.abc import Iterator
from functools import partial

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from featsel.engine.block import NO_LABEL, Block
from featsel.labelling.vote import CANDIDATES, candidates, ranked
from featsel.settings import EngineSettings
from featsel.similarity.spaces import Space, space_of
from featsel.spark.blocks import Blocks, SparkBlocks, chunks
from featsel.spark.cases import CaseBase, block_of
from featsel.spark.session import parallelism, partition_count, spark_schema
from featsel.vocabulary import Vocabulary

NEIGHBOURS = pa.schema(
    {
        "query_id": pa.string(),
        "rank": pa.int32(),
        "case_id": pa.string(),
        "similarity": pa.float64(),
        "case_label": pa.string(),
        "predicted_label": pa.string(),
        "confidence": pa.float64(),
    }
)
# A task receives a query block with every broadcast case block at once.
_BROADCAST_BYTES = 64 * 2**20
_BLOCK_TERMS = 8_000_000
_PAIR_CANDIDATES = 2_000_000
_LEAST_COMPARISONS = 5_000_000


def neighbours(
    queries: Blocks[Block], cases: Blocks[Block], space: Space, k: int, broadcast: bool = False
) -> Blocks[pa.Table]:
    """Each query's k rows, as `ranked` returns them. Neither side has to fit anywhere."""
    found = queries.pairs(cases, partial(candidates, space=space, k=k), broadcast)
    return found.regroup("query_id", CANDIDATES, partial(ranked, k=k))


def with_label_names(found: pa.Table, labels: tuple[str, ...]) -> pa.Table:
    """Rows of `neighbours` as NEIGHBOURS."""
    columns = {name: found[name] for name in NEIGHBOURS.names}
    for name in ("case_label", "predicted_label"):
        numbers = columns[name].to_numpy()
        columns[name] = pa.array(labels, pa.string()).take(pa.array(numbers, mask=numbers == NO_LABEL))
    return pa.table(columns, NEIGHBOURS)


def neighbour_frame(
    queries: DataFrame,
    query_count: int,
    cases: CaseBase,
    vocabulary: Vocabulary,
    k: int,
    engine: EngineSettings,
) -> DataFrame:
    """NEIGHBOURS, for queries that have an `id` and `terms`."""
    spark, labels, width = queries.sparkSession, cases.labels, len(vocabulary.terms)
    case_blocks = max(
        math.ceil(cases.count / engine.block_documents),
        math.ceil(cases.term_count / _BLOCK_TERMS),
        engine.partitions or 1,
    )
    most_queries = min(engine.block_documents, _PAIR_CANDIDATES // k)
    query_blocks = partition_count(spark, engine, query_count, _LEAST_COMPARISONS / cases.count, most_queries)
    small = 4 * cases.term_count + 64 * cases.count <= min(engine.budget_bytes, _BROADCAST_BYTES)
    # Broadcasting leaves one task for each query block, which must be enough to keep the cores busy.
    broadcast = small and (case_blocks == 1 or query_blocks >= parallelism(spark))

    def blocks(frame: DataFrame, count: int) -> Blocks[Block]:
        def one_block(batches: Iterator[pa.RecordBatch]) -> Iterator[Block]:
            return (block_of(table, labels, width) for table in chunks(batches, 2 * engine.block_documents))

        # By a hash of the id, so that a partition computed twice holds the same documents.
        return SparkBlocks(frame.select("id", "label", "terms").repartition(count, "id"), one_block)

    unlabelled = queries.withColumn("label", F.lit(None).cast("string"))
    found = neighbours(
        blocks(unlabelled, query_blocks), blocks(cases.frame, case_blocks), space_of(vocabulary), k, broadcast
    )
    return found.map(partial(with_label_names, labels=labels)).in_spark().to_frame(spark_schema(NEIGHBOURS))
