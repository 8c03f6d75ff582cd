"""`fit`, `add` and `inspect`."""

import json
from typing import Any

from pyspark.sql import functions as F

from featsel.cli.commands.stages import read_for, selection_params, stage_input, stored_model, with_cases
from featsel.cli.run import Run
from featsel.cli.terminal import say, show_table
from featsel.errors import FeatselError
from featsel.progress import log
from featsel.spark.cases import CaseBase
from featsel.spark.ml.persistence import KIND, read_vocabulary
from featsel.spark.ml.retriever import CaseRetriever, CaseRetrieverModel
from featsel.spark.results import column
from featsel.store.versions import Store, new_token


def fit(run: Run) -> None:
    model = fit_model(run, run.arguments.input, run.store(run.arguments.model, KIND))
    method, features = model._vocabulary.method, len(model._vocabulary.features)
    say(
        f"Fitted {method}: {features:,} features and {model.numCases:,} cases, "
        f"stored in {run.arguments.model}"
    )


def fit_model(run: Run, source: str, store: Store) -> CaseRetrieverModel:
    replaces = store.check_writable(run.arguments.overwrite)
    reading = run.read_some(source, outputs=[store.root])
    rules = run.text_rules(reading)
    frame, input_col = stage_input(reading, rules)
    with run.stage("fitting"):
        model = CaseRetriever(keepCols=reading.kept, **selection_params(run, rules, input_col)).fit(frame)
    vocabulary = model._vocabulary
    run.record["counts"] = {
        "features": len(vocabulary.features),
        "terms": len(vocabulary.terms),
        "classes": len(vocabulary.classes),
    }
    model.clear(model.inputCol)
    _save(run, model, store, replaces)
    return model


def add(run: Run) -> None:
    model, version = stored_model(run, run.arguments.model)
    with with_cases(run, model, version) as model:
        cases, stored = model._cases, model.getOrDefault("settings") or {}
        kept = {"input.keep_cols": stored.get("input.keep_cols", cases.kept)}
        reading = read_for(run, model, kept, known_labels=cases.labels, outputs=[version.store.root])
        if cases.labels and reading.used and not reading.has_labels:
            log.warning("The new cases have no labels: they can be retrieved, but do not vote")
        frame, input_col = stage_input(reading, model._rules)
        renamed = {old: column(new) for old, new in zip(cases.kept, reading.kept, strict=True) if old != new}
        with run.stage("encoding"):
            model.setParams(inputCol=input_col)
            new = model._as_cases(frame.withColumns(renamed) if renamed else frame, cases.kept)
            if reading.ids_are_row_numbers and not run.arguments.overwrite:
                _refuse_other_rows(cases, new)
            grown = model._joined_by(new)
        replaced = cases.count + new.count - grown.numCases
        run.record["counts"] = {"added": new.count - replaced, "replaced": replaced}
        # This run's column names and settings are not the model's.
        grown._paramMap = {}
        _save(run, grown._with_params(version.manifest["params"]), version.store, version.number)
    say(
        f"Added {new.count - replaced:,} cases and replaced {replaced:,}; "
        f"{run.arguments.model} now has {grown.numCases:,}"
    )


def _refuse_other_rows(cases: CaseBase, new: CaseBase) -> None:
    """Each night's tickets.csv has a row 1, and it is not last night's."""
    theirs = new.frame.select("id", F.struct("terms", "excerpt").alias("new"))
    clash = (
        cases.frame.join(theirs, "id")
        .where(F.struct("terms", "excerpt") != F.col("new"))
        .select("id")
        .head(1)
    )
    if clash:
        raise FeatselError(
            f"The model has a different case under the derived id {clash[0][0]!r}, from a file of the same "
            "name. Name a column of ids with --id-col, rename the file, or pass --overwrite to replace them."
        )


def _save(run: Run, model: CaseRetrieverModel, store: Store, replaces: int) -> None:
    with run.stage("saving"):
        model._store(run.spark, store, replaces)
    run.record["counts"]["cases"] = model.numCases
    run.record_path = f"{store.root}/runs/{new_token()}-{run.arguments.command}.json"


def inspect(run: Run) -> None:
    version = run.store(run.arguments.model, KIND).open()
    vocabulary, rules = read_vocabulary(version)
    cases, blend = version.manifest.get("cases", {}), vocabulary.blend
    version.parts(cases.get("segments", []))
    facts = {
        "method": vocabulary.method,
        "format_version": version.manifest["format_version"],
        "language": rules.language,
        "terms": len(vocabulary.terms),
        "classes": vocabulary.classes,
        "cases": cases.get("count", 0),
        "kept_columns": cases.get("kept", []),
        "share": blend and blend.share,
        "class_share": blend and blend.class_share,
        "features": vocabulary.described(),
    }
    if run.arguments.json:
        print(json.dumps(facts, indent=1))
        return
    say(
        f"{vocabulary.method}: {len(vocabulary.features):,} features, {len(vocabulary.terms):,} terms, "
        f"{len(vocabulary.classes):,} classes, {facts['cases']:,} cases"
    )
    show_features(vocabulary.described())


def show_features(features: list[dict[str, Any]]) -> None:
    rows = [
        (
            rank,
            f["word"],
            f["class"],
            f["score"],
            ", ".join(" with ".join(rule["words"]) for rule in f["rules"]),
        )
        for rank, f in enumerate(features, 1)
    ]
    headings = ("#", "word", "class", "score", "rules: also on for")
    shown = [at for at in range(len(headings)) if any(row[at] not in (None, "") for row in rows)]
    show_table([headings[at] for at in shown], [[row[at] for at in shown] for row in rows])
