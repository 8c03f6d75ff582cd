"""The stage that builds a case base, and its model, which retrieves from it."""

import weakref
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

from pyspark import StorageLevel
from pyspark.ml import Estimator
from pyspark.ml.param import TypeConverters
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from featsel.errors import FeatselError
from featsel.progress import log
from featsel.spark.cases import CaseBase, kept_name, with_terms
from featsel.spark.columns import count_unique_ids
from featsel.spark.explanation import with_details
from featsel.spark.join import neighbour_frame
from featsel.spark.ml.inputs import METADATA_KEY, content_of, field_of, ids_of, optional_text, text_or_null
from featsel.spark.ml.params import RetrievalParams, SelectionParams, param
from featsel.spark.ml.persistence import StoredStage, read_vocabulary, wrong_class
from featsel.spark.ml.selector import FittedStage, learn, maker_of
from featsel.spark.results import column
from featsel.spark.session import step
from featsel.store.versions import Draft, Store, Version
from featsel.vocabulary import Vocabulary

_LEADING = ["query_id", "rank", "case_id", "similarity", "case_label", "predicted_label"]
_RESERVED = {*_LEADING, "matched", "confidence", "excerpt"}
_MOST_SEGMENTS = 16


class CaseRetriever(Estimator, SelectionParams, RetrievalParams, StoredStage):
    """Makes the rows into cases. After a TermSelector it uses that vocabulary; alone, it learns one.

    >>> rows = [("1", "printer jams", "print"), ("2", "printer is slow", "print"), ("3", "vpn drops", "net")]
    >>> model = CaseRetriever(k=1, minDF=1).fit(spark.createDataFrame(rows, ["id", "text", "label"]))
    >>> found = model.transform(spark.createDataFrame([("new", "VPN is down")], ["id", "text"])).first()
    >>> found.case_id, found.predicted_label, found.matched
    ('3', 'net', 'both have: vpn')
    """

    keepCols = param("keepCols", "case columns to carry into the results", TypeConverters.toListString)
    featuresCol = param("featuresCol", "where a TermSelector's output is looked for")
    _defaults: Mapping[str, Any] = {"featuresCol": "features", "explain": True, "excerpts": False}

    def _fit(self, dataset: DataFrame) -> "CaseRetrieverModel":
        kept = tuple(field_of(dataset, name, "keepCols").name for name in self._get("keepCols") or ())
        params, made = self._given(), self._selector_output(dataset)
        if made is None:
            model = CaseRetrieverModel._of(*learn(self, dataset))
        elif selector := maker_of(made):
            model = CaseRetrieverModel._of(selector._vocabulary, selector._rules)
            params = {"inputCol": selector._get("inputCol"), **params}
        else:
            raise FeatselError(
                f"The TermSelectorModel that made the column {made.name!r} is gone. "
                "Keep it in a variable, put both stages in a Pipeline, or drop the column."
            )
        model._with_params(params)
        model._cases = model._as_cases(dataset, kept)
        return model

    def _selector_output(self, dataset: DataFrame) -> T.StructField | None:
        """A method of this stage's own wins over an earlier stage's."""
        if any(self.isSet(name) for name in ("method", "numFeatures", "threshold")):
            return None
        fields = (field for field in dataset.schema if field.name == self._get("featuresCol"))
        return next(
            (field for field in fields if "model" in (field.metadata or {}).get(METADATA_KEY, {})), None
        )


@dataclass(frozen=True)
class _Origin:
    """The stored version whose cases are all still in a model, and the cases added since."""

    version: Version
    added: DataFrame | None = None


class CaseRetrieverModel(FittedStage, RetrievalParams):
    """`transform` gives k rows for each query, and never reads a query's label.

    The columns are query_id, rank, case_id, similarity, case_label, predicted_label, matched, the
    kept columns, and confidence. Rows come in no particular order.
    """

    labelCol = param("labelCol", "the column of labels of cases to add; unset means 'label' if there is one")
    _defaults: Mapping[str, Any] = {"explain": True, "excerpts": False}
    _cases: CaseBase
    _origin: _Origin | None = None
    _last_stored: tuple[str, int] | None = None  # the folder and version that the cases came from or went to
    _caches: tuple["_Cache", ...] = ()

    @property
    def numCases(self) -> int:
        return self._cases.count

    def add(self, dataset: DataFrame) -> Self:
        """A model with more cases and the same vocabulary. A case replaces any with the same id."""
        model = self.copy()
        return model._joined_by(model._as_cases(dataset, self._cases.kept))

    def _joined_by(self, new: CaseBase) -> Self:
        model, origin = self.copy(), self._origin
        model._cases = self._cases.joined_by(new)
        if origin and model.numCases == self.numCases + new.count:
            model._origin = replace(
                origin, added=origin.added.unionByName(new.frame) if origin.added else new.frame
            )
        else:
            model._origin = None
        return model

    def _as_cases(self, dataset: DataFrame, kept: tuple[str, ...]) -> CaseBase:
        settings, content = self._settings(), content_of(dataset, self._get("inputCol"))
        labels = text_or_null(optional_text(dataset, self._get("labelCol"), "label"))
        values = [column(field_of(dataset, name, "keepCols").name) for name in kept]
        has_text = "text" in dataset.columns and isinstance(dataset.schema["text"].dataType, T.StringType)
        text = column(content.field.name)
        if not isinstance(content.field.dataType, T.StringType):
            text = F.col("text") if has_text else F.array_join(text, " ")
        length = settings.retrieval.excerpt
        excerpt = F.substring(
            F.trim(F.regexp_replace(F.substring(text, 1, 4 * length), r"\s+", " ")), 1, length
        )
        documents = dataset.select(
            ids_of(dataset, self._get("idCol"), content, labels, *(value.cast("string") for value in values)),
            labels.alias("label"),
            excerpt.alias("excerpt"),
            *(value.alias(kept_name(position)) for position, value in enumerate(values)),
            content.column,
        )
        if hasattr(self, "_cases"):
            documents = _like(documents, self._cases)
        cache = _Cache(with_terms(documents, content.encoder(self._vocabulary, self._rules), settings.engine))
        self._caches = (*self._caches, cache)
        cases = CaseBase.of(cache.frame, kept)
        with step(dataset.sparkSession, "checking ids"):
            count_unique_ids(cache.frame)
        return cases

    def _transform(self, dataset: DataFrame) -> DataFrame:
        settings, cases, vocabulary = self._settings(), self._cases, self._blended()
        content = content_of(dataset, self._get("inputCol"))
        queries = dataset.select(ids_of(dataset, self._get("idCol"), content), content.column)
        with step(dataset.sparkSession, "counting the queries"):
            count = count_unique_ids(queries)
        k = self._announced(count, cases.count)

        queries = with_terms(queries, content.encoder(vocabulary, self._rules), settings.engine)
        found = neighbour_frame(queries, count, cases, vocabulary, k, settings.engine)
        explain, excerpts = self._get("explain"), self._get("excerpts")
        if explain or excerpts or cases.kept:
            found = with_details(
                found, count * k, queries, cases, vocabulary if explain else None, settings.engine
            )
        kept = [F.col(kept_name(at)).alias(name) for at, name in enumerate(output_names(cases.kept))]
        return found.select(*_LEADING, *["matched"] * explain, *kept, "confidence", *["excerpt"] * excerpts)

    def _announced(self, queries: int, cases: int) -> int:
        """Says how large the join is, and returns the rows that each query gets."""
        k = self._settings().retrieval.k
        log.info(
            "%s queries × %s cases = %s comparisons", *(f"{n:,}" for n in (queries, cases, queries * cases))
        )
        if k > cases:
            log.warning("There are only %d cases, so each query gets that many rows and not %d", cases, k)
        return min(k, cases)

    def _blended(self) -> Vocabulary:
        """The shares of a `concepts` model can be changed after fitting."""
        vocabulary, given = self._vocabulary, self._get("settings") or {}
        if vocabulary.method != "concepts" or vocabulary.blend is None:
            return vocabulary
        names = ["share", *(["class_share"] if vocabulary.blend.class_weights else [])]
        shares = {name: given[f"concepts.{name}"] for name in names if f"concepts.{name}" in given}
        return replace(vocabulary, blend=replace(vocabulary.blend, **shares))

    def _store(self, spark: SparkSession, store: Store, replaces: int) -> None:
        # Saving over what another run added meanwhile would lose its cases, so that is refused.
        if replaces and self._last_stored and self._last_stored[0] == store.root:
            replaces = self._last_stored[1]
        super()._store(spark, store, replaces)
        self._last_stored = store.root, replaces + 1

    def _write_data(self, draft: Draft) -> dict[str, Any]:
        cases, origin = self._cases, self._origin
        if (
            origin
            and origin.version.store.root == draft.store.root
            and origin.version.number == draft.number - 1
        ):
            # Adding to a model in place writes only the new cases, until the segments need merging.
            stored = origin.version.manifest
            segments, content = (
                stored["cases"]["segments"],
                {key: stored[key] for key in ("text", "vocabulary")},
            )
            appends = len(segments) < _MOST_SEGMENTS
            draft.keep(origin.version, [*stored["vocabulary"].values(), *(segments if appends else ())])
            segments, unsaved = (segments, origin.added) if appends else ([], cases.frame)
        else:
            segments, unsaved, content = [], cases.frame, super()._write_data(draft)
        facts = {
            "segments": segments if unsaved is None else [*segments, draft.write_frame("cases", unsaved)],
            "schema": cases.frame.schema.jsonValue(),
            "kept": cases.kept,
            "labels": cases.labels,
            "count": cases.count,
            "term_count": cases.term_count,
        }
        return {**content, "cases": facts}

    @classmethod
    def _without_cases(cls, version: Version) -> Self:
        """All of a stored model that needs no Spark."""
        if "cases" not in version.manifest:
            raise wrong_class(version, cls.__name__)
        return cls._of(*read_vocabulary(version))._restored(version)

    @classmethod
    def _from_version(cls, spark: SparkSession, version: Version) -> Self:
        return cls._without_cases(version)._with_cases(spark, version)

    def _with_cases(self, spark: SparkSession, version: Version) -> Self:
        model, facts = self.copy(), version.manifest["cases"]
        frame = version.frame(spark, facts["segments"], T.StructType.fromJson(facts["schema"]))
        model._cases = CaseBase(
            frame, tuple(facts["kept"]), tuple(facts["labels"]), facts["count"], facts["term_count"]
        )
        model._origin, model._last_stored = _Origin(version), (version.store.root, version.number)
        return model


class _Cache:
    """Cases stay in Spark's cache for as long as some model holds this."""

    def __init__(self, frame: DataFrame) -> None:
        self.frame = frame.persist(StorageLevel.MEMORY_AND_DISK_DESER)
        weakref.finalize(self, _release, self.frame).atexit = False


def _release(frame: DataFrame) -> None:
    # The session may have stopped, and then there is nothing left to release.
    with suppress(Exception):
        frame.unpersist()


def _like(documents: DataFrame, cases: CaseBase) -> DataFrame:
    """New cases with the stored types of the kept columns. No value may be lost on the way."""
    for position, title in enumerate(cases.kept):
        name = kept_name(position)
        kind = cases.frame.schema[name].dataType
        if documents.schema[name].dataType.simpleString() == kind.simpleString():
            continue
        if isinstance(kind, T.ArrayType | T.MapType | T.StructType):
            cast = F.lit(None).cast(kind)
        else:
            cast = F.expr(f"try_cast(cast({name} as string) as {kind.simpleString()})")
        if documents.where(cast.isNull() & (F.col(name).cast("string") != "")).head(1):
            raise FeatselError(
                f"The model keeps the column {title!r} as {kind.simpleString()}, "
                "and some new values are not. Convert them, or fit again."
            )
        documents = documents.withColumn(name, cast)
    return documents


def output_names(kept: tuple[str, ...]) -> list[str]:
    taken, names = set(_RESERVED), []
    for name in kept:
        while name.lower() in taken:
            name = f"case_{name}"
        taken.add(name.lower())
        names.append(name)
    return names
