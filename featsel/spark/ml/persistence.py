"""Saving and loading stages. A model saved from Python and one from the command line are the same."""

import io
import json
from dataclasses import asdict
from typing import Any, Generic, Self, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.ml.util import MLReadable, MLReader, MLWritable, MLWriter
from pyspark.sql import SparkSession

import featsel
from featsel.engine.corpus import whole
from featsel.errors import FeatselError
from featsel.spark.ml.params import Stage
from featsel.spark.session import step
from featsel.store.versions import Draft, Store, Version
from featsel.text.terms import TextRules
from featsel.vocabulary import Blend, ClassWeights, Feature, Rule, Vocabulary

KIND = "model"
Loaded = TypeVar("Loaded", bound="StoredStage")


class StoredStage(Stage, MLWritable, MLReadable):
    def write(self) -> "StageWriter":
        return StageWriter(self)

    @classmethod
    def read(cls) -> "StageReader[Self]":
        return StageReader(cls)

    def _store(self, spark: SparkSession, store: Store, replaces: int) -> None:
        name = f"featsel.{type(self).__name__}"
        # Where a model runs is no part of it.
        params = self._given()
        if params.get("settings"):
            params["settings"] = {k: v for k, v in params["settings"].items() if not k.startswith("engine.")}
        with step(spark, f"saving {store.root}"), store.draft(replaces) as draft:
            content = self._write_data(draft)
            # Pipelines read this file to learn which class to ask.
            metadata = {"class": name, "uid": self.uid, "sparkVersion": spark.version, "paramMap": {}}
            store.files.write(f"{store.root}/metadata/part-00000", json.dumps(metadata).encode())
            draft.publish(
                {"class": name, "uid": self.uid, "featsel": featsel.__version__, "params": params, **content}
            )

    def _write_data(self, draft: Draft) -> dict[str, Any]:
        return {}

    @classmethod
    def _from_version(cls, spark: SparkSession, version: Version) -> Self:
        if version.manifest["class"] != f"featsel.{cls.__name__}":
            raise wrong_class(version, cls.__name__)
        return cls()._restored(version)

    def _restored(self, version: Version) -> Self:
        self._resetUid(version.manifest["uid"])
        return self._with_params(version.manifest["params"])

    def _with_params(self, params: dict[str, Any]) -> Self:
        return self.setParams(**{name: value for name, value in params.items() if self.hasParam(name)})


class StageWriter(MLWriter):
    def __init__(self, stage: StoredStage) -> None:
        super().__init__()
        self._stage = stage

    def save(self, path: str) -> None:
        """Unlike MLWriter's own, this deletes nothing before the new version is whole."""
        store = Store.at(self.sparkSession, path, KIND)
        self._stage._store(self.sparkSession, store, store.check_writable(self.shouldOverwrite))


class StageReader(MLReader, Generic[Loaded]):
    def __init__(self, stage: type[Loaded]) -> None:
        super().__init__()
        self._stage = stage

    def load(self, path: str) -> Loaded:
        return self._stage._from_version(self.sparkSession, Store.at(self.sparkSession, path, KIND).open())


def wrong_class(version: Version, wanted: str) -> FeatselError:
    found = version.manifest["class"]
    return FeatselError(f"{version.store.root} holds a {found}, not a {wanted}. Load it with {found}.load.")


def write_vocabulary(draft: Draft, vocabulary: Vocabulary, rules: TextRules) -> dict[str, Any]:
    blend = vocabulary.blend
    terms, files = pa.table({"term": vocabulary.terms, "word": vocabulary.words}), {}
    facts: dict[str, Any] = {
        "method": vocabulary.method,
        "classes": vocabulary.classes,
        "phrases": vocabulary.phrases,
        "features": [asdict(feature) for feature in vocabulary.features],
        "blend": blend
        and {"share": blend.share, "constant": blend.constant, "class_share": blend.class_share},
    }
    if blend:
        terms = terms.append_column("weight", pa.array(blend.term_weights))
    if blend and (model := blend.class_weights):
        facts["blend"]["sharpness"] = model.sharpness
        rows = pa.ListArray.from_arrays(
            np.arange(0, model.weights.size + 1, model.weights.shape[1]), model.weights.ravel()
        )
        files["class_weights"] = draft.write(
            "class_weights.parquet", _parquet(pa.table({"term": model.terms, "weights": rows}))
        )
    files["terms"] = draft.write("terms.parquet", _parquet(terms))
    files["features"] = draft.write("features.json", json.dumps(facts).encode())
    return {"text": asdict(rules), "vocabulary": files}


def read_vocabulary(version: Version) -> tuple[Vocabulary, TextRules]:
    if "vocabulary" not in version.manifest:
        raise wrong_class(version, "fitted model")
    files = version.manifest["vocabulary"]
    facts, terms = json.loads(version.read(files["features"])), _table(version.read(files["terms"]))
    features = tuple(
        Feature(
            **feature
            | {"rules": tuple(Rule(**rule | {"body": tuple(rule["body"])}) for rule in feature["rules"])}
        )
        for feature in facts["features"]
    )
    blend = model = None
    if "class_weights" in files:
        table = _table(version.read(files["class_weights"]))
        weights = whole(table["weights"]).flatten().to_numpy().reshape(len(table), -1)
        model = ClassWeights(table["term"].to_numpy(), weights, facts["blend"].pop("sharpness"))
    if facts["blend"]:
        blend = Blend(terms["weight"].to_numpy(), **facts["blend"], class_weights=model)
    vocabulary = Vocabulary(
        facts["method"],
        whole(terms["term"]),
        whole(terms["word"]),
        tuple(facts["classes"]),
        features,
        blend,
        facts["phrases"],
    )
    return vocabulary, TextRules.from_json(version.manifest["text"])


def _parquet(table: pa.Table) -> bytes:
    sink = io.BytesIO()
    pq.write_table(table, sink)
    return sink.getvalue()


def _table(data: bytes) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(data)).read(use_threads=False)
