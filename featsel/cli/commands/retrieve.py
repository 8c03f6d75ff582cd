"""`retrieve`."""

from itertools import groupby
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from featsel.cli.commands.stages import read_for, stage_input, stored_model, with_cases
from featsel.cli.run import Run
from featsel.cli.terminal import say, show_lines
from featsel.errors import FeatselError
from featsel.formats.decoding import storable
from featsel.similarity.reasons import NOTHING_SHARED
from featsel.spark.ml.lookup import fits_driver, look_up
from featsel.spark.ml.retriever import CaseRetrieverModel, output_names
from featsel.spark.results import ResultPath
from featsel.store.files import is_within
from featsel.store.versions import Version


def retrieve(run: Run) -> None:
    arguments = run.arguments
    if bool(arguments.input) == bool(arguments.text):
        raise FeatselError("Give either INPUT with --output, or --text.")
    if arguments.input and not arguments.output:
        raise FeatselError("Say where the results go with --output, such as --output results.csv.")
    if not arguments.output:
        show_results(run, arguments.model, arguments.text)
        return
    result = run.result()
    model, version = _retriever(run, arguments.model)
    if is_within(result.path, version.store.root):
        raise FeatselError(f"The output {result.path} is inside the model. Choose another path.")
    with with_cases(run, model, version) as model:
        if arguments.text:
            queries, count = _text_queries(run, arguments.text), len(arguments.text)
        else:
            unread = {"input.label_col": "none", "input.label_from_path": None, "input.keep_cols": ()}
            reading = read_for(run, model, unread, keep_empty=True, outputs=[result.path])
            (queries, input_col), count = stage_input(reading, model._rules), reading.used
            model.setParams(inputCol=input_col)
        write_results(run, model, queries, result)
    rows = _record_counts(run, model, version, count)
    say(f"Wrote {rows:,} rows for {count:,} queries to {arguments.output}")


def _retriever(run: Run, path: str) -> tuple[CaseRetrieverModel, Version]:
    model, version = stored_model(run, path)
    k = run.given.get("retrieval.k", model._settings().retrieval.k)
    return model.setParams(k=k, inputCol="text", excerpts=False), version


def _record_counts(run: Run, model: CaseRetrieverModel, version: Version, queries: int) -> int:
    cases = version.manifest["cases"]["count"]
    rows = queries * min(model.getOrDefault("k"), cases)
    run.record["counts"] = {"queries": queries, "rows": rows, "comparisons": queries * cases}
    return rows


def _text_queries(run: Run, texts: list[str]) -> DataFrame:
    rows = [(str(number), storable(text)) for number, text in enumerate(texts, 1)]
    return run.spark.createDataFrame(rows, "id string, text string")


def write_results(run: Run, model: CaseRetrieverModel, queries: DataFrame, result: ResultPath) -> None:
    # Row 2 before row 10.
    order = [
        F.regexp_replace("query_id", r"\d+\z", ""),
        F.length("query_id"),
        F.col("query_id"),
        F.col("rank"),
    ]
    with run.stage("retrieving"):
        found = model.transform(queries)
        result.write(found, order, found.columns, run.arguments.overwrite)


def show_results(run: Run, path: str, texts: list[str]) -> None:
    model, version = _retriever(run, path)
    if fits_driver(model, version):
        rows = look_up(model, version, list(map(storable, texts)))
    else:
        with with_cases(run, model, version) as model, run.stage("retrieving"):
            found = model.setParams(excerpts=True).transform(_text_queries(run, texts))
            rows = [row.asDict() for row in found.collect()]
    _record_counts(run, model, version, len(texts))
    rows.sort(key=lambda row: (int(row["query_id"]), row["rank"]))
    kept = output_names(tuple(version.manifest["cases"]["kept"]))
    for number, group in groupby(rows, lambda row: int(row["query_id"])):
        say()
        _show_query(texts[number - 1], list(group), kept)


def _show_query(text: str, cases: list[dict[str, Any]], kept: list[str]) -> None:
    say(f"Query: {text}")
    if all(case["matched"] == NOTHING_SHARED for case in cases):
        say("No case shares a word or a feature with this text, so the cases below say little.")
    elif cases[0]["predicted_label"] is not None:
        say(f"Suggested label: {cases[0]['predicted_label']} (confidence {cases[0]['confidence']:.2f})")
    for case in cases:
        label = "" if case["case_label"] is None else f" [{case['case_label']}]"
        say(f"  {case['rank']}. {case['case_id']}{label}  similarity {case['similarity']:.3f}")
        details = [(name, case[name]) for name in kept]
        show_lines([("case", case["excerpt"]), ("why", case["matched"]), *details], indent=5)
