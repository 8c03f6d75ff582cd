"""The stage that retrieves from a case base, and changes it."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyspark.ml
from pyspark.sql import DataFrame, SparkSession

from featsel.base.arrays import id_keys
from featsel.base.errors import FeatselError
from featsel.base.progress import log
from featsel.base.setting_scopes import QUERY, scope_of
from featsel.base.settings import MAX_LINKS
from featsel.documents.frames import is_spark_frame
from featsel.documents.roles import Request
from featsel.documents.values import plain_ids
from featsel.engine.blocks import Blocks, chunks
from featsel.model.fitted import Fitted, needs_a_refit, stored_settings
from featsel.operations import changes, publishing
from featsel.operations.arrivals import Comments
from featsel.operations.changes import Change
from featsel.operations.duplicates import duplicates
from featsel.operations.earlier import Earlier
from featsel.operations.linking import LinkSource
from featsel.operations.reading import read
from featsel.operations.rebasing import refitted_over
from featsel.operations.retrieve import queries_in, query_request, retrieve, search_of
from featsel.operations.side_files import side_file
from featsel.operations.suggesting import search_for_labels, suggestions_in
from featsel.operations.tallies import tally
from featsel.operations.tickets import ticket_named
from featsel.operations.trends import trends
from featsel.search.link_states import DISTINCT, FORGOTTEN, SAME, UNLINKED
from featsel.spark.blocks import SparkBlocks
from featsel.spark.engine import SparkEngine
from featsel.spark.ml.documents import FrameInput
from featsel.spark.ml.inputs import optional_text, text_or_null
from featsel.spark.ml.params import RetrievalParams, param, setting_param
from featsel.spark.ml.persistence import StoredStage
from featsel.spark.results import shown_frame
from featsel.spark.session import step
from featsel.spark.tables import frame_table
from featsel.store.models import check_has_cases
from featsel.store.origins import Origin
from featsel.store.results import Result
from featsel.store.versions import Store, Version

_FOR_ONE_WRITE = ("fresh", "restore")


class CaseRetrieverModel(pyspark.ml.Model, RetrievalParams, StoredStage):
    """`transform` gives k rows for each query of a batch or a stream, and never reads a query's label.

    The columns are those of `featsel retrieve`. Rows come in no particular order.
    """

    labelCol = param("labelCol", "the column of labels of cases to add; unset means 'label' if there is one")
    restore = setting_param("restore", "whether `add` takes tickets that were purged")
    _defaults: Mapping[str, Any] = {"explain": True, "excerpts": False}
    _fitted: Fitted
    _origin: Origin | None = None  # None until a new fit is first saved

    @property
    def numCases(self) -> int:
        return self._fitted.cases.census.cases

    @property
    def features(self) -> list[dict[str, Any]]:
        """Best first: each feature's term, word, class, score and rules."""
        return self._fitted.model.vocabulary.described()

    def add(
        self, dataset: DataFrame, overwrite: bool = False, links: Any = None, comments: Any = None
    ) -> "CaseRetrieverModel":
        """A model with more cases and the same vocabulary. A case replaces any with its id that is not newer.

        An id that is a file's name and a row number replaces a different text only with `overwrite`.
        `comments` is a path or a DataFrame.
        """
        fitted, given = self._checked_fit(), self._given_settings()
        frame = FrameInput.of(dataset, self._given(), fitted.roles)
        engine = self._engine(dataset.sparkSession)
        request = Request.of(given, fitted.roles, is_unordered=True)
        with step(engine.spark, "adding cases"):
            reading = frame.read(engine, request, fitted)
            source = frame_table(comments, "The comments") if is_spark_frame(comments) else comments
            remarks = None if source is None else Comments.read(source, partial(read, engine), request)
            change = changes.add(
                engine, fitted, reading, given, overwrite, self._links(links), remarks, frame.are_terms
            )
        log.info("%s", tally(change.counts))
        return self._after(change)

    def remove(self, ids: DataFrame | Iterable[Any], purge: bool = False) -> "CaseRetrieverModel":
        """A model without those cases. With `purge`, saving it also erases all that a folder held of them."""
        keys = self._keys_in(ids) if is_spark_frame(ids) else changes.keys_of(ids, self._fitted)
        try:
            return self._after(changes.remove(self._fitted, keys, purge, self._settings().engine))
        finally:
            keys.release()

    def link(self, pairs: Any) -> "CaseRetrieverModel":
        """A model in which those pairs are one problem: a path, a table of two columns or a list of pairs."""
        return self._marked(pairs, SAME)

    def unlink(self, pairs: Any) -> "CaseRetrieverModel":
        """A model without those links, which no export brings again."""
        return self._marked(pairs, UNLINKED)

    def markDistinct(self, pairs: Any) -> "CaseRetrieverModel":
        """A model in which those pairs are not one problem, and are never proposed as one."""
        return self._marked(pairs, DISTINCT)

    def unmarkDistinct(self, pairs: Any) -> "CaseRetrieverModel":
        """A model that has forgotten those marks."""
        return self._marked(pairs, FORGOTTEN)

    def get(self, id: Any) -> dict[str, Any] | None:
        """One ticket, as `CaseBase.get` gives it."""
        return ticket_named(self._fitted, id)

    def duplicates(
        self,
        minSimilarity: float | None = None,
        same: str | Iterable[str] | None = None,
        minProbability: float | None = None,
        where: Mapping[str, Any] | None = None,
        since: Any = None,
    ) -> DataFrame:
        """The rows of `featsel duplicates`."""
        asked = {
            "duplicates.min_similarity": minSimilarity,
            "duplicates.min_probability": minProbability,
            "duplicates.since": since,
            "retrieval.same": same,
        }
        given = self._given_settings() | {key: own for key, own in asked.items() if own is not None}
        engine = self._engine()
        with step(engine.spark, "finding duplicates"):
            found = duplicates(self._checked_fit(), given | {"retrieval.where": where or ()}, engine.settings)
        if isinstance(found.tables, SparkBlocks):
            found.tables.keep_for_the_session()
        return shown_frame(engine.spark, found)

    def trends(
        self, days: int | None = None, where: Mapping[str, Any] | None = None, hours: float | None = None
    ) -> DataFrame:
        """The rows of `featsel trends`."""
        given = self._given_settings() | {"retrieval.where": where or ()}
        given |= {} if days is None else {"trends.days": days}
        given |= {} if hours is None else {"trends.hours": hours}
        engine = self._engine()
        with step(engine.spark, "finding trends"):
            return shown_frame(engine.spark, trends(self._checked_fit(), given, engine.settings).result())

    def suggest(self, dataset: DataFrame, top: int = 3) -> DataFrame:
        """The rows of `CaseBase.suggest`, in no particular order."""
        given, options = search_for_labels(self._fitted, top)
        rows = suggestions_in(self._retrieved(dataset, given, **options))
        return shown_frame(dataset.sparkSession, rows)

    def _transform(self, dataset: DataFrame) -> DataFrame:
        shown = ("excerpt",) if self._get("excerpts") else ()
        rows = self._retrieved(dataset, {}, explain=self._get("explain"), shown=shown)
        return shown_frame(dataset.sparkSession, rows)

    def _retrieved(self, dataset: DataFrame, more: Mapping[str, Any], **options: Any) -> Result:
        fitted, given = self._checked_fit(), {**self._given_settings(), **more}
        frame = FrameInput.of(dataset, self._given(), fitted.roles)
        engine = self._engine(dataset.sparkSession)
        with step(engine.spark, "checking the queries"):
            search = search_of(fitted, given, frame.are_terms, **options)
            reading = frame.read(engine, query_request(fitted, given), fitted)
            count = None if dataset.isStreaming else reading.used
            return retrieve(
                engine, fitted, search, queries_in(reading, fitted, search), count, reading.account.size
            )

    def _checked_fit(self) -> Fitted:
        """The model with no defaults for queries, since the params hold those."""
        fitted = self._fitted
        for key in fitted.needing_a_refit(self._given_settings()):
            raise needs_a_refit(key)
        return replace(fitted, settings={k: v for k, v in fitted.settings.items() if scope_of(k) != QUERY})

    def _engine(self, spark: SparkSession | None = None) -> SparkEngine:
        return SparkEngine(spark or SparkSession.active(), self._settings().engine)

    def _links(self, links: Any) -> LinkSource:
        engine = self._engine()
        return LinkSource.of(
            collected_links(links), partial(side_file, engine), self._settings().input, engine
        )

    def _marked(self, pairs: Any, state: int) -> "CaseRetrieverModel":
        return self._after(changes.mark(self._fitted, self._links(pairs).pairs(self._fitted.cases), state))

    def _after(self, change: Change) -> "CaseRetrieverModel":
        changed = self.copy()
        before, after, engine = self._fitted, change.fitted, self._settings().engine
        # The caller may overwrite its input, or a stream drop its batch, before the model is saved.
        cases, record = (
            after.cases.detached(engine, before.cases),
            after.record.detached(engine, before.record),
        )
        changed._fitted = replace(after, cases=cases, record=record)
        return changed

    def _keys_in(self, frame: Any) -> Blocks[np.ndarray]:
        named = self._get("idCol") if len(frame.columns) > 1 else None
        position = changes.id_column(frame.columns, self._fitted, "The DataFrame", named)
        ids = text_or_null(optional_text(frame, frame.columns[position], "id")).alias("id")
        tables = SparkBlocks(frame.select(ids).dropna().distinct(), lambda batches: chunks(batches, 10**6))
        return tables.map(lambda table: id_keys(plain_ids(table["id"]).to_pylist())).settled(
            self._settings().engine, "reading ids"
        )

    def _store(self, spark: SparkSession, store: Store, overwrite: bool) -> None:
        fitted = self._checked_fit()
        settings = {**fitted.settings, **stored_settings(self._given_settings())}
        fitted = replace(fitted, settings=settings, uid=self.uid, params=self._stored_params())
        engine, own = self._engine(spark), self._settings()
        store.check_writable(overwrite)
        if self._origin is None:
            earlier = Earlier.of(engine, store, overwrite, own.input.fresh)
            change = refitted_over(engine, fitted, earlier, own)
            log.info("%s", tally(change.counts))
            held = publishing.publish_over(engine, store, change.fitted, earlier)
        elif self._origin.is_at(store):
            held = publishing.publish_next(store, fitted, self._origin.version.number)
        else:
            log.info(
                "%s", tally(publishing.publish_copy(engine, store, fitted, overwrite, own.input.fresh).counts)
            )
            return
        self._fitted, self._origin = held.fitted, Origin(held.version)

    def _stored_params(self) -> dict[str, Any]:
        """`fresh` and `restore` are meant for one write, and not for whoever loads the model."""
        params = {
            name: value for name, value in super()._stored_params().items() if name not in _FOR_ONE_WRITE
        }
        if params.get("settings"):
            params["settings"] = {
                key: value
                for key, value in params["settings"].items()
                if key.partition(".")[2] not in _FOR_ONE_WRITE
            }
        return params

    @classmethod
    def _of(cls, fitted: Fitted, params: Mapping[str, Any]) -> "CaseRetrieverModel":
        model = cls()._with_params(dict(params))
        model._fitted = fitted
        return model

    @classmethod
    def _from_version(cls, spark: SparkSession, version: Version) -> "CaseRetrieverModel":
        model = cls()._restored(check_has_cases(version))
        fitted = model._engine(spark).open(version)
        if not version.manifest.params:
            model.setParams(settings=dict(fitted.settings))
        model._fitted, model._origin = fitted, Origin(version)
        return model


def collected_links(links: Any) -> Any:
    """A Spark DataFrame of links as a list of records, which a Param can hold."""
    if not is_spark_frame(links):
        return links
    # Many exports give each link twice, once from each end.
    rows = links.distinct().limit(2 * MAX_LINKS + 1).collect()
    if len(rows) > 2 * MAX_LINKS:
        raise FeatselError(
            f"The DataFrame of links has over {2 * MAX_LINKS:,} rows, and the driver would hold them all. "
            "Save it, and give its path or table:NAME."
        )
    return [row.asDict() for row in rows]
