"""`retrieve`."""

from itertools import groupby

from pyspark.sql import DataFrame, Row
from pyspark.sql import functions as F

from featsel.cli.commands.stages import loaded_model, read_for, stage_input
from featsel.cli.run import Run
from featsel.cli.terminal import say, show_lines
from featsel.core.reasons import NOTHING_SHARED
from featsel.corpus.reading.decoding import storable
from featsel.errors import FeatselError
from featsel.ml.retriever import CaseRetrieverModel
from featsel.storage.files import is_within
from featsel.storage.results import ResultPath

_FIXED_COLUMNS = 7


def retrieve(run: Run) -> None:
    arguments = run.arguments
    if bool(arguments.input) == bool(arguments.text):
        raise FeatselError("Give either INPUT with --output, or --text.")
    if arguments.input and not arguments.output:
        raise FeatselError("Say where the results go with --output, such as --output results.csv.")
    result = run.result() if arguments.output else None
    with loaded_model(run) as (model, version):
        if result and is_within(result.path, version.store.root):
            raise FeatselError(f"The output {result.path} is inside the model. Choose another path.")
        model.setParams(
            k=run.given.get("retrieval.k", model._settings().retrieval.k), inputCol="text", excerpts=False
        )
        if arguments.text:
            queries, count = text_queries(run, arguments.text), len(arguments.text)
        else:
            unread = {"input.label_col": "none", "input.label_from_path": None, "input.keep_cols": ()}
            reading = read_for(run, model, unread, keep_empty=True, outputs=[result.path] if result else [])
            (queries, input_col), count = stage_input(reading, model._rules), reading.used
            model.setParams(inputCol=input_col)
        rows = count * min(model._settings().retrieval.k, model.numCases)
        run.record["counts"] = {"queries": count, "rows": rows, "comparisons": count * model.numCases}
        if result:
            write_results(run, model, queries, result)
            say(f"Wrote {rows:,} rows for {count:,} queries to {arguments.output}")
        else:
            show_results(run, model, arguments.text)


def text_queries(run: Run, texts: list[str]) -> DataFrame:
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


def show_results(run: Run, model: CaseRetrieverModel, texts: list[str]) -> None:
    with run.stage("retrieving"):
        rows = model.copy().setParams(excerpts=True).transform(text_queries(run, texts)).collect()
    rows.sort(key=lambda row: (int(row.query_id), row["rank"]))
    for number, group in groupby(rows, lambda row: int(row.query_id)):
        say()
        _show_query(texts[number - 1], list(group))


def _show_query(text: str, cases: list[Row]) -> None:
    say(f"Query: {text}")
    if all(case.matched == NOTHING_SHARED for case in cases):
        say("No case shares a word or a feature with this text, so the cases below say little.")
    elif cases[0].predicted_label is not None:
        say(f"Suggested label: {cases[0].predicted_label} (confidence {cases[0].confidence:.2f})")
    for case in cases:
        label = "" if case.case_label is None else f" [{case.case_label}]"
        say(f"  {case['rank']}. {case.case_id}{label}  similarity {case.similarity:.3f}")
        kept = list(case.asDict().items())[_FIXED_COLUMNS:-2]
        show_lines([("case", case.excerpt), ("why", case.matched), *kept], indent=5)
