"""The stage that builds a case base."""

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from pyspark.ml import Estimator
from pyspark.ml.param import TypeConverters
from pyspark.sql import DataFrame

from featsel.base.errors import FeatselError
from featsel.base.progress import log
from featsel.base.settings import Settings
from featsel.documents.link_tables import pairs_from_python
from featsel.documents.roles import Request, Roles
from featsel.model.effects import check_effects
from featsel.model.fitted import Fitted
from featsel.model.fitting import Plan
from featsel.operations.arrivals import Comments
from featsel.operations.fit import Fit
from featsel.operations.linking import LinkSource
from featsel.operations.opening import open_latest
from featsel.operations.reading import read
from featsel.operations.side_files import side_file
from featsel.spark.columns import marks
from featsel.spark.engine import SparkEngine
from featsel.spark.ml.case_model import CaseRetrieverModel, collected_links
from featsel.spark.ml.documents import FrameInput
from featsel.spark.ml.inputs import check_frame, field_of
from featsel.spark.ml.params import RetrievalParams, SelectionParams, param, setting_param
from featsel.spark.ml.persistence import StoredStage
from featsel.spark.ml.selector import TermSelectorModel, maker_of
from featsel.spark.session import step


def _path_or_pairs(links: Any) -> str | list[list[str]]:
    if isinstance(links, str | os.PathLike):
        return os.fspath(links)
    return list(map(list, pairs_from_python(collected_links(links), lambda spellings: spellings)))


class CaseRetriever(Estimator, SelectionParams, RetrievalParams, StoredStage):
    """Makes the rows into cases. After a TermSelector it uses that vocabulary; alone, it learns one.

    >>> rows = [("1", "printer jams", "print"), ("2", "printer is slow", "print"), ("3", "vpn drops", "net")]
    >>> model = CaseRetriever(k=1, minDF=1).fit(spark.createDataFrame(rows, ["id", "text", "label"]))
    >>> found = model.transform(spark.createDataFrame([("new", "VPN is down")], ["id", "text"])).first()
    >>> found.case_id, found.predicted_label, found.matched
    ('3', 'net', 'both have: vpn')
    """

    keepCols = param("keepCols", "case columns to carry into the results", TypeConverters.toListString)
    labelCols = param(
        "labelCols", "several columns of labels, in place of labelCol", TypeConverters.toListString
    )
    featuresCol = param("featuresCol", "where a TermSelector's output is looked for")
    similarity = setting_param("similarity", "what ranks the cases: words, wkm, concepts or presence")
    embed = setting_param("embed", "a sentence encoder to match by meaning too: a hub name or a folder")
    embeddingsFrom = param(
        "embeddingsFrom", "the path of an earlier model, whose embeddings are used where the text is the same"
    )
    links = param("links", "duplicate links: the path of a file, or a list of pairs of ids", _path_or_pairs)
    fieldCols = setting_param("fieldCols", "fields from which to learn whether two cases are one problem")
    comments = setting_param("comments", "the path of a table of id, author, created and text")
    url = setting_param("url", "the address of a case in its tracker, with {id} for its id")
    _defaults: Mapping[str, Any] = {"featuresCol": "features", "explain": True, "excerpts": False}

    def _fit(self, dataset: DataFrame) -> CaseRetrieverModel:
        check_frame(dataset)
        params, given, selector = self._given(), self._given_settings(), self._selector(dataset)
        if columns := params.pop("labelCols", None):
            params["labelCol"], given["input.more_label_cols"] = columns[0], tuple(columns[1:])
        if selector:
            params = {"inputCol": selector._get("inputCol"), **params}
            given = {
                key: v for key, v in selector._given_settings().items() if key.startswith("concepts.")
            } | given
        kept = tuple(field_of(dataset, name, "keepCols").name for name in self._get("keepCols") or ())
        settings = Settings().updated(given)
        engine, named = SparkEngine(dataset.sparkSession, settings.engine), Roles.of(settings.input)
        frame = FrameInput.of(dataset, params, named)
        links = LinkSource.of(self._get("links"), partial(side_file, engine), settings.input, engine)
        with step(dataset.sparkSession, "fitting"):
            reading = frame.read(engine, Request.of({**given, "input.keep_cols": kept}))
            vocabulary = selector._vocabulary if selector else None
            plan = Plan.of(given, bool(reading.labels), vocabulary)
            if selector:
                rules = self._word_lists(engine).added_to(selector._rules)
            else:
                rules = self._text_rules(engine, frame.content, plan.is_the_papers)
            own = [key for key in self._given_settings() if not (selector and key.startswith("concepts."))]
            check_effects(own, settings, plan, bool(reading.labels))
            source = settings.input.comments
            comments = Comments.read(source, partial(read, engine), Request.of(given)) if source else None
            lender = self._lender(engine) if settings.embed.model else None
            fit = Fit(engine, given, links, vocabulary=vocabulary, are_terms=frame.are_terms, lender=lender)
            fitted = fit.of_input(reading, plan, rules, comments).fitted
        roles = replace(frame.roles_to_store(fitted.roles, named), keep_cols=kept)
        cases = replace(fitted.cases, kept=replace(fitted.cases.kept, names=kept))
        shape = replace(fitted.record.shape, kept=cases.kept, labels=roles.label_cols)
        record = replace(fitted.record, shape=shape)
        return CaseRetrieverModel._of(replace(fitted, cases=cases, record=record, roles=roles), params)

    def _lender(self, engine: SparkEngine) -> Fitted | None:
        """The earlier model that lends its embeddings."""
        if not (path := self._get("embeddingsFrom")):
            return None
        try:
            return open_latest(engine, engine.store(path)).fitted
        except FeatselError as error:
            log.warning("Every text is embedded afresh: %s", error)
            return None

    def _selector(self, dataset: DataFrame) -> TermSelectorModel | None:
        """A method of this stage's own wins over an earlier stage's."""
        made = [f for f in dataset.schema if f.name == self._get("featuresCol") and "model" in marks(f)]
        if not made or any(self.isSet(name) for name in ("method", "numFeatures", "threshold")):
            return None
        if not (selector := maker_of(made[0])):
            raise FeatselError(
                f"The TermSelectorModel that made the column {made[0].name!r} is gone. "
                "Keep it in a variable, put both stages in a Pipeline, or drop the column."
            )
        return selector
