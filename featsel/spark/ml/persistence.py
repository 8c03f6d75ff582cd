"""Saving and loading stages. A model saved from Python and one from the command line are the same."""

import json
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from pyspark.ml.util import MLReadable, MLReader, MLWritable, MLWriter
from pyspark.sql import SparkSession

import featsel
from featsel.spark.ml.params import Stage
from featsel.spark.session import step
from featsel.spark.storage import store_at
from featsel.store.models import KIND, wrong_class
from featsel.store.versions import Draft, Store, Version

if TYPE_CHECKING:
    from typing_extensions import Self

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
            draft.publish(stage=name, uid=self.uid, featsel=featsel.__version__, params=params, **content)

    def _write_data(self, draft: Draft) -> dict[str, Any]:
        return {}

    @classmethod
    def _from_version(cls, spark: SparkSession, version: Version) -> "Self":
        if version.manifest.stage != f"featsel.{cls.__name__}":
            raise wrong_class(version, cls.__name__)
        return cls()._restored(version)

    def _restored(self, version: Version) -> "Self":
        self._resetUid(version.manifest.uid)
        return self._with_params(version.manifest.params)

    def _with_params(self, params: dict[str, Any]) -> "Self":
        return self.setParams(**{name: value for name, value in params.items() if self.hasParam(name)})


class StageWriter(MLWriter):
    def __init__(self, stage: StoredStage) -> None:
        super().__init__()
        self._stage = stage

    def save(self, path: str) -> None:
        """Unlike MLWriter's own, this deletes nothing before the new version is whole."""
        store = store_at(self.sparkSession, path, KIND)
        self._stage._store(self.sparkSession, store, store.check_writable(self.shouldOverwrite))


class StageReader(MLReader, Generic[Loaded]):
    def __init__(self, stage: type[Loaded]) -> None:
        super().__init__()
        self._stage = stage

    def load(self, path: str) -> Loaded:
        return self._stage._from_version(self.sparkSession, store_at(self.sparkSession, path, KIND).open())
