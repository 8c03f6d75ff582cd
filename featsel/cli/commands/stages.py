"""Passing the command line's settings and readings to the Spark ML stages."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from featsel.cli.run import Run
from featsel.errors import FeatselError
from featsel.spark import prepared
from featsel.spark.ml.extractor import described
from featsel.spark.ml.persistence import KIND
from featsel.spark.ml.retriever import CaseRetrieverModel
from featsel.spark.reading.api import Reading
from featsel.store.versions import Version
from featsel.text.terms import TextRules

# What a model remembers of how its input was read, and the flag that overrides each.
REMEMBERED = {
    "input.text_cols": "--text-col",
    "input.label_col": "--label-col",
    "input.id_col": "--id-col",
    "input.keep_cols": "",
    "input.label_from_path": "",
    "input.mail_headers": "",
}


def stage_input(reading: Reading, rules: TextRules) -> tuple[DataFrame, str]:
    """The frame to give a stage, and its inputCol."""
    if reading.content == "text":
        return reading.frame, "text"
    terms = described(F.col(prepared.WORDS), prepared.TERMS, prepared.WORDS, rules)
    return reading.frame.select("*", terms), prepared.TERMS


def text_params(rules: TextRules) -> dict[str, Any]:
    return {"language": rules.language, "stopWords": list(rules.stop_words) if rules.own_list else None}


def selection_params(run: Run, rules: TextRules, input_col: str) -> dict[str, Any]:
    settings = {
        key: value
        for key, value in run.given.items()
        if key in REMEMBERED
        or not key.startswith(("input.", "evaluate.", "text.stop_words", "text.language"))
    }
    return {"inputCol": input_col, **text_params(rules), "settings": settings}


def stored_model(run: Run, path: str) -> tuple[CaseRetrieverModel, Version]:
    """With this run's settings on top of its own, and the command line's column names, but no cases yet."""
    version = run.store(path, KIND).open()
    model = CaseRetrieverModel._without_cases(version)
    given = {
        key: value
        for key, value in run.given.items()
        if key.startswith(("engine.", "retrieval.", "concepts."))
    }
    model.setParams(
        settings={**(model.getOrDefault("settings") or {}), **given}, idCol=None, labelCol=None, explain=True
    )
    run.record["model"] = {
        "version": version.number,
        "method": model._vocabulary.method,
        "cases": version.manifest["cases"]["count"],
    }
    return model, version


@contextmanager
def with_cases(run: Run, model: CaseRetrieverModel, version: Version) -> Iterator[CaseRetrieverModel]:
    try:
        yield model._with_cases(run.spark, version)
    except FeatselError:
        raise
    except Exception as error:
        # Spark alone reads the cases, so damage that keeps a file's size shows only now.
        for segment in version.manifest["cases"]["segments"]:
            if segment in str(error) and re.search(
                "FAILED_READ_FILE|Parquet|Checksum|reading file", str(error)
            ):
                raise version.store.damaged(f"{segment} cannot be read") from None
        raise


def read_for(run: Run, model: CaseRetrieverModel, changes: dict[str, Any], **options: Any) -> Reading:
    """Read as the model's input was read; where those columns are missing, try the usual names."""
    stored = model.getOrDefault("settings") or {}
    remembered = {key: stored[key] for key in REMEMBERED if key in stored and key not in run.given | changes}
    if "input.label_col" in run.given:
        remembered.pop("input.label_from_path", None)
    first_errors: dict[str | None, FeatselError] = {}
    while True:
        try:
            return run.read(run.arguments.input, remembered | changes, **options)
        except FeatselError as error:
            key = next((key for key in remembered if REMEMBERED[key] == error._flag), None)
            if key is None:
                raise first_errors.get(error._flag, error) from None
            first_errors[error._flag] = error
            del remembered[key]
