"""The case base: a DataFrame of encoded documents and the columns kept with them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from featsel.arrays import id_keys
from featsel.engine.block import Block
from featsel.engine.corpus import Encoder, label_numbers, text_chunks, whole
from featsel.settings import EngineSettings
from featsel.spark.session import step

TERMS = T.StructField("terms", T.ArrayType(T.IntegerType()))


def kept_name(position: int) -> str:
    """Kept columns go by position inside, so that any name is safe in Spark and in Parquet."""
    return f"kept_{position}"


@dataclass(frozen=True)
class CaseBase:
    frame: DataFrame  # id, label, excerpt, kept_0, kept_1, ..., terms
    kept: tuple[str, ...]
    labels: tuple[str, ...]
    count: int
    term_count: int  # over all cases

    @staticmethod
    def of(frame: DataFrame, kept: tuple[str, ...]) -> "CaseBase":
        with step(frame.sparkSession, "encoding the cases"):
            count, term_count, labels = frame.agg(
                F.count("*"), F.sum(F.size("terms")), F.collect_set("label")
            ).collect()[0]
        return CaseBase(frame, kept, tuple(sorted(labels)), count, term_count or 0)

    def joined_by(self, new: "CaseBase") -> "CaseBase":
        """With the new cases, which replace any of the same id."""
        labels = tuple(sorted({*self.labels, *new.labels}))
        with step(self.frame.sparkSession, "finding replaced cases"):
            replaced = self.frame.join(new.frame.select("id"), "id", "left_semi")
            count, term_count = replaced.agg(F.count("*"), F.sum(F.size("terms"))).collect()[0]
        staying = self.frame.join(new.frame.select("id"), "id", "left_anti") if count else self.frame
        return replace(
            self,
            frame=staying.unionByName(new.frame),
            labels=labels,
            count=self.count - count + new.count,
            term_count=self.term_count - (term_count or 0) + new.term_count,
        )


def with_terms(documents: DataFrame, encoder: Encoder, engine: EngineSettings) -> DataFrame:
    """`content` replaced by `terms`, the ascending numbers of the vocabulary's terms in it."""
    others = [field for field in documents.schema if field.name != "content"]

    def encode(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for table in text_chunks(batches, engine):
            terms = encoder.encode(table["content"]).term_lists()
            yield from table.drop_columns(["content"]).append_column("terms", terms).to_batches()

    return documents.mapInArrow(encode, T.StructType([*others, TERMS]))


def block_of(table: pa.Table, labels: tuple[str, ...], width: int) -> Block:
    """From the columns `id`, `label` and `terms`."""
    ids, lists, numbers = whole(table["id"]), whole(table["terms"]), label_numbers(table["label"], labels)
    offsets = lists.offsets.to_numpy()
    indptr, indices = (offsets - offsets[0]).astype(np.int32), lists.flatten().to_numpy()
    return Block(ids, id_keys(ids.to_pylist()), numbers, np.diff(indptr), indptr, indices, width)
