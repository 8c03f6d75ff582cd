"""The stage that learns a vocabulary, and its model."""

from collections import deque
from collections.abc import Mapping
from functools import partial
from typing import Any, Self
from weakref import WeakValueDictionary

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.ml import Estimator, Model
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from featsel.engine.corpus import encode_corpus
from featsel.progress import log
from featsel.selection.methods import resolve_method, select
from featsel.selection.training import wants_phrases
from featsel.settings import MAX_TERMS
from featsel.similarity.spaces import unit_vectors
from featsel.spark.ml.extractor import check_new
from featsel.spark.ml.inputs import METADATA_KEY, content_of, optional_text, text_or_null
from featsel.spark.ml.params import InputParams, SelectionParams, param
from featsel.spark.ml.persistence import StoredStage, read_vocabulary, write_vocabulary
from featsel.spark.results import column
from featsel.spark.session import step
from featsel.store.versions import Draft, Version
from featsel.text.terms import TextRules
from featsel.vocabulary import Vocabulary

_OUTPUT_DOC = "the new column of feature vectors"
_ENTRIES = T.StructType(
    [
        T.StructField("indices", T.ArrayType(T.IntegerType())),
        T.StructField("values", T.ArrayType(T.DoubleType())),
    ]
)
# A vocabulary is too large for column metadata, so a features column names its model instead.
_makers: WeakValueDictionary[str, "TermSelectorModel"] = WeakValueDictionary()
_latest_makers: deque["TermSelectorModel"] = deque(maxlen=2)


class TermSelector(Estimator, SelectionParams, StoredStage):
    """Learns a small vocabulary from a column of text, or of terms.

    >>> rows = [("printer jams", "print"), ("printer is out of toner", "print"), ("vpn drops", "net")]
    >>> model = TermSelector(method="base", numFeatures=1).fit(spark.createDataFrame(rows, ["text", "label"]))
    >>> [(feature["word"], feature["class"]) for feature in model.features]
    [('printer', 'print')]
    """

    outputCol = param("outputCol", _OUTPUT_DOC)
    _defaults: Mapping[str, Any] = {"outputCol": "features"}

    def _fit(self, dataset: DataFrame) -> "TermSelectorModel":
        return TermSelectorModel._of(*learn(self, dataset))._with_params(self._given())


def learn(stage: SelectionParams, dataset: DataFrame) -> tuple[Vocabulary, TextRules]:
    settings, content = stage._settings(), content_of(dataset, stage._get("inputCol"))
    labels = optional_text(dataset, stage._get("labelCol"), "label")
    method, rules = resolve_method(settings, labels is not None), content.rules_to_fit(stage._text_rules())
    # Ids only seed samples here, so rows without one make do with a hash of their text.
    ids = optional_text(dataset, stage._get("idCol") if stage.hasParam("idCol") else None, "id")
    ids = F.coalesce(text_or_null(ids), F.xxhash64(column(content.field.name)).cast("string"))
    documents = dataset.select(ids.alias("id"), text_or_null(labels).alias("label"), content.column)

    with step(dataset.sparkSession, f"fitting {method}"):
        phrases = None if content.are_terms else partial(wants_phrases, method, settings=settings)
        corpus = encode_corpus(documents, rules, settings, phrases)
        try:
            vocabulary = select(corpus, method, settings)
        finally:
            corpus.blocks.release()
    wanted = settings.selection.features
    if len(vocabulary.features) < wanted < MAX_TERMS and settings.selection.threshold is None:
        log.warning(
            "There are terms for only %d of the %d features asked for", len(vocabulary.features), wanted
        )
    return vocabulary, rules


class FittedStage(Model, InputParams, StoredStage):
    _vocabulary: Vocabulary
    _rules: TextRules

    @classmethod
    def _of(cls, vocabulary: Vocabulary, rules: TextRules) -> Self:
        model = cls()
        model._vocabulary, model._rules = vocabulary, rules
        return model

    @property
    def features(self) -> list[dict[str, Any]]:
        """Best first: each feature's term, word, class, score and rules."""
        return self._vocabulary.described()

    def _write_data(self, draft: Draft) -> dict[str, Any]:
        return write_vocabulary(draft, self._vocabulary, self._rules)


class TermSelectorModel(FittedStage):
    """Adds a sparse vector with one entry for each feature. It never reads a label.

    An entry is 1 where the feature's term or one of its rules is present. For `concepts` it counts
    the concept's terms, and for `tfidf` the vector is the unit TF-IDF vector over all terms.
    """

    outputCol = param("outputCol", _OUTPUT_DOC)
    _defaults: Mapping[str, Any] = {"outputCol": "features"}

    def _transform(self, dataset: DataFrame) -> DataFrame:
        vocabulary, name = self._vocabulary, self._get("outputCol")
        check_new(dataset, name, "outputCol")
        content = content_of(dataset, self._get("inputCol"))
        encoder, clauses = content.encoder(vocabulary, self._rules), vocabulary.clauses
        kind = pa.string() if isinstance(content.field.dataType, T.StringType) else pa.list_(pa.string())
        weights = vocabulary.blend.term_weights if vocabulary.blend and vocabulary.method == "tfidf" else None
        is_binary = vocabulary.blend is None

        def entries(contents: pd.Series) -> pd.DataFrame:
            block = encoder.encode(pa.array(contents, kind))
            matrix = clauses.counts(block) if weights is None else unit_vectors(block, weights)
            parts = {"indices": matrix.indices, "values": np.sign(matrix.data) if is_binary else matrix.data}
            return pd.DataFrame(
                {k: pa.ListArray.from_arrays(matrix.indptr, v).to_pandas() for k, v in parts.items()}
            )

        size = len(vocabulary.features) if weights is None else len(weights)
        vector = _sparse_vector(F.pandas_udf(entries, _ENTRIES)(column(content.field.name)), size)  # type: ignore[call-overload]
        key = f"{self.uid}-{id(self)}"
        _makers[key] = self
        _latest_makers.append(self)
        return dataset.select(
            "*", vector.alias(name, metadata={"ml_attr": {"num_attrs": size}, METADATA_KEY: {"model": key}})
        )

    @classmethod
    def _from_version(cls, spark: SparkSession, version: Version) -> Self:
        return cls._of(*read_vocabulary(version))._restored(version)


def maker_of(field: T.StructField) -> TermSelectorModel | None:
    """The model that made a features column, if it was made in this process and is still held."""
    return _makers.get(field.metadata[METADATA_KEY]["model"])


def _sparse_vector(entries: Column, size: int) -> Column:
    """Arrow UDFs cannot return MLlib's vectors. JSON is a way from a struct to one that stays in the JVM."""
    fields = F.lit(0).alias("type"), F.lit(size).alias("size"), entries["indices"].alias("indices")
    struct = F.struct(F.struct(*fields, entries["values"].alias("values")).alias("vector"))
    return F.from_json(F.to_json(struct), T.StructType([T.StructField("vector", VectorUDT())]))["vector"]
