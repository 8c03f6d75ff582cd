"""The exact top 3 of 20,000 queries among 20,000 cases. Every side starts from encoded documents."""

from argparse import Namespace

import faiss
import numpy as np
import pyarrow as pa
import scipy.sparse as sp
from pyspark.sql import DataFrame, SparkSession, Window
from pyspark.sql import functions as F
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.neighbors import NearestNeighbors
from sparse_dot_topn import sp_matmul_topn

from featsel import CaseRetriever
from featsel.engine.block import Block
from featsel.engine.corpus import Encoder
from featsel.similarity.spaces import space_of
from featsel.spark.cases import block_of, with_terms
from featsel.spark.join import neighbour_frame
from scripts.benchmark.grow import COPY_SIZE, QUERY_COPY, grown
from scripts.benchmark.timing import SETTINGS, race, report

_CROSS_JOIN_QUERIES = 1000


class Task:
    def __init__(self, spark: SparkSession, method: str) -> None:
        self.model = CaseRetriever(method=method).fit(spark.read.parquet(grown(COPY_SIZE)))
        self.vocabulary, self.cases = self.model._vocabulary, self.model._cases
        texts = spark.read.parquet(grown(COPY_SIZE, QUERY_COPY)).select("id", F.col("text").alias("content"))
        encoder = Encoder(self.model._rules, self.vocabulary.terms, self.vocabulary.phrases)
        self.queries = with_terms(texts, encoder, SETTINGS.engine).cache()
        self.query_block, self.case_block = self._block(self.queries), self._block(self.cases.frame)

    def _block(self, frame: DataFrame) -> Block:
        table = frame.select("id", F.lit("").alias("label"), "terms").toArrow().sort_by("id")
        return block_of(table, (), len(self.vocabulary.terms))

    def ours(self) -> pa.Table:
        return neighbour_frame(
            self.queries, COPY_SIZE, self.cases, self.vocabulary, 3, SETTINGS.engine
        ).toArrow()


def similarities(found: pa.Table) -> np.ndarray:
    return (
        found.sort_by([("query_id", "ascending"), ("rank", "ascending")])["similarity"]
        .to_numpy()
        .reshape(-1, 3)
    )


def binary(spark: SparkSession, arguments: Namespace) -> None:
    task, m = Task(spark, "base"), 100
    queries, cases = (block.matrix(np.float32).toarray() for block in (task.query_block, task.case_block))

    def wkm(found: np.ndarray) -> np.ndarray:
        left, right = queries[:, None].astype(float), cases[found]
        return ((left * right).sum(axis=2) + ((1 - left) * (1 - right)).sum(axis=2) / m) / m

    def scikit_learn() -> np.ndarray:
        # With queries stretched by (m + 1) / 2, Euclidean distance orders cases as the WKM similarity does.
        return (
            NearestNeighbors(n_neighbors=3, algorithm="brute").fit(cases).kneighbors(queries * (m + 1) / 2)[1]
        )

    def hamming() -> np.ndarray:
        index = faiss.IndexBinaryFlat(128)
        index.add(np.packbits(np.pad(cases > 0, ((0, 0), (0, 28))), axis=1))
        return index.search(np.packbits(np.pad(queries > 0, ((0, 0), (0, 28))), axis=1), 3)[0]

    def cross_join() -> pa.Table:
        first_ids = task.query_block.ids[:_CROSS_JOIN_QUERIES].to_pylist()
        left = task.queries.where(F.col("id").isin(first_ids)).repartition(2).toDF("query_id", "q")
        shared = F.size(F.array_intersect("q", "terms"))
        similarity = (shared * (m + 1) + m - F.size("q") - F.size("terms")) / m**2
        pairs = left.crossJoin(F.broadcast(task.cases.frame.select("id", "terms"))).select(
            "query_id", "id", similarity.alias("similarity")
        )
        rank = F.row_number().over(Window.partitionBy("query_id").orderBy(F.desc("similarity"), "id"))
        return pairs.withColumn("rank", rank).where("rank <= 3").toArrow()

    race(5, featsel=task.ours)
    seconds, found = race(3 * arguments.repeats, featsel=task.ours, sklearn=scikit_learn, faiss=hamming)
    slow, joined = race(arguments.repeats, crossJoin=cross_join)
    ours = similarities(found["featsel"])
    np.testing.assert_allclose(ours, wkm(found["sklearn"]), atol=1e-9)
    np.testing.assert_allclose(ours[:_CROSS_JOIN_QUERIES], similarities(joined["crossJoin"]), atol=1e-9)
    # faiss has no WKM similarity. It searches the same vectors by Hamming distance.
    assert (found["faiss"][:50, 0] == (queries[:50, None] != cases).sum(axis=2).min(axis=1)).all()
    report(
        "Top 3, 100 binary features",
        seconds | {"crossJoin (scaled)": slow["crossJoin"] * COPY_SIZE / _CROSS_JOIN_QUERIES},
    )


def default(spark: SparkSession, arguments: Namespace) -> None:
    """The peers score TF-IDF alone, which is less work than the default blend."""
    task = Task(spark, "concepts")
    weigher = TfidfTransformer().fit(task.case_block.matrix(np.float32))
    queries, cases = (
        weigher.transform(block.matrix(np.float32)) for block in (task.query_block, task.case_block)
    )

    def scikit_learn() -> np.ndarray:
        return (
            1
            - NearestNeighbors(n_neighbors=3, metric="cosine", algorithm="brute", n_jobs=-1)
            .fit(cases)
            .kneighbors(queries)[0]
        )

    def top_n() -> sp.csr_matrix:
        return sp_matmul_topn(queries, cases.T.tocsr(), top_n=3, sort=True, n_threads=-1)

    race(2, featsel=task.ours)
    seconds, found = race(arguments.repeats, featsel=task.ours, sklearn=scikit_learn, sparse_dot_topn=top_n)
    np.testing.assert_allclose(
        found["sklearn"][:, 0], found["sparse_dot_topn"].max(axis=1).toarray()[:, 0], atol=1e-4
    )
    np.testing.assert_allclose(similarities(Task(spark, "tfidf").ours()), found["sklearn"], atol=1e-4)
    space = space_of(task.vocabulary)
    left, right = space.vectors(task.query_block).take(np.arange(200)), space.vectors(task.case_block)
    words = (left.present.multiply(space.weights**2) @ right.present.T).toarray() * np.outer(
        left.scales, right.scales
    )
    expected = -np.sort(-(words + left.dense @ right.dense.T))[:, :3]
    np.testing.assert_allclose(similarities(found["featsel"])[:200], expected, atol=1e-9)
    report("Top 3, default similarity", seconds)
