"""A few texts against a stored model that fits the driver: the same kernels, with no wait for Spark."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.sql import types as T

from featsel.engine.corpus import Encoder
from featsel.similarity.reasons import Explainer
from featsel.similarity.spaces import space_of
from featsel.spark.blocks import LocalBlocks
from featsel.spark.cases import block_of, kept_name
from featsel.spark.join import neighbours, with_label_names
from featsel.spark.ml.retriever import CaseRetrieverModel, output_names
from featsel.store.versions import Version

# Types whose values come out of pyarrow as they do out of Spark.
_PLAIN = (T.StringType, T.NumericType, T.BooleanType)


def fits_driver(model: CaseRetrieverModel, version: Version) -> bool:
    size = sum(file["bytes"] for file in version.manifest["files"].values())
    schema = T.StructType.fromJson(version.manifest["cases"]["schema"])
    plain = all(isinstance(field.dataType, _PLAIN) for field in schema if field.name != "terms")
    return plain and size <= model._settings().engine.budget_bytes


def look_up(model: CaseRetrieverModel, version: Version, texts: list[str]) -> list[dict[str, Any]]:
    """The rows that `transform` gives with excerpts. Queries are numbered from 1."""
    settings, vocabulary, facts = model._settings(), model._blended(), version.manifest["cases"]
    labels, width, cases = tuple(facts["labels"]), len(vocabulary.terms), _cases(version)
    terms = Encoder(model._rules, vocabulary.terms, vocabulary.phrases).encode(pa.array(texts)).term_lists()
    ids = [str(number) for number in range(1, len(texts) + 1)]
    queries = pa.table({"id": ids, "label": pa.nulls(len(ids), pa.string()), "terms": terms})

    def blocks(table: pa.Table) -> LocalBlocks:
        size = settings.engine.block_documents
        parts = (table.slice(start, size) for start in range(0, len(table), size))
        return LocalBlocks([block_of(part, labels, width) for part in parts])

    k = model._announced(len(texts), facts["count"])
    found = neighbours(blocks(queries), blocks(cases), space_of(vocabulary), k).collect("retrieving")
    rows = with_label_names(pa.concat_tables(found), labels)
    details = cases.take(pc.index_in(rows["case_id"], cases["id"])).to_pylist()
    explainer, kept = Explainer(vocabulary), output_names(tuple(facts["kept"]))
    return [
        {
            **row,
            "matched": explainer.explain(terms[int(row["query_id"]) - 1].as_py(), case["terms"]),
            **{name: case[kept_name(position)] for position, name in enumerate(kept)},
            "excerpt": case["excerpt"],
        }
        for row, case in zip(rows.to_pylist(), details, strict=True)
    ]


def _cases(version: Version) -> pa.Table:
    tables = []
    for path in version.parts(version.manifest["cases"]["segments"]):
        data = pa.BufferReader(version.store.files.read(path))
        try:
            tables.append(pq.ParquetFile(data, page_checksum_verification=True).read(use_threads=False))
        except (pa.ArrowException, OSError):
            name = path.removeprefix(f"{version.store.root}/")
            raise version.store.damaged(f"{name} cannot be read") from None
    return pa.concat_tables(tables, promote_options="default")
