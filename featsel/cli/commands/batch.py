"""`retrieve` on Spark."""

from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from featsel.cli.commands.stages import read_like, result_of, stored_columns, stored_model
from featsel.cli.run import Run
from featsel.cli.terminal import say
from featsel.formats.decoding import storable
from featsel.search.filters import Filters
from featsel.spark.columns import column
from featsel.spark.ml.case_model import CaseRetrieverModel
from featsel.spark.results import ResultPath, ResultTable
from featsel.spark.session import cached, released
from featsel.spark.storage import reading_stored


def retrieve_to_file(run: Run) -> None:
    arguments, result = run.arguments, result_of(run, run.arguments.model)
    model, version = stored_model(run, arguments.model)
    asked, cases = model._settings().retrieval, model._cases
    Filters.of(asked, cases.kept.names, model._label_col, cases.census.timed > 0)
    if arguments.text:
        queries, count = _text_queries(run, arguments.text), len(arguments.text)
    else:
        unread = {"input.label_col": "none", "input.label_from_path": None, "input.keep_cols": asked.same}
        reading = read_like(
            run, arguments.input, stored_columns(version), unread, keep_empty=True, outputs=[result.path]
        )
        renamed = {old: column(new) for old, new in zip(asked.same, reading.kept, strict=False) if old != new}
        queries, count = reading.frame.withColumns(renamed) if renamed else reading.frame, reading.used
    with reading_stored(version):
        rows = write_results(run, model, queries, count, result)
    run.record["model"]["method"] = model._model.vocabulary.method
    run.record["counts"] = {"queries": count, "rows": rows, "comparisons": count * model.numCases}
    say(f"Wrote {rows:,} rows for {count:,} queries to {arguments.output}")


def write_results(
    run: Run, model: CaseRetrieverModel, queries: DataFrame, count: int, result: ResultPath | ResultTable
) -> int:
    """Returns the number of rows."""
    # Row 2 before row 10.
    order = [
        F.regexp_replace("query_id", r"\d+\z", ""),
        F.length("query_id"),
        F.col("query_id"),
        F.col("rank"),
    ]
    asked = model._settings().retrieval
    is_filtered = asked.same or asked.where or asked.older or asked.exclude_self or asked.min_similarity
    with run.stage("retrieving"):
        found = cached(model.transform(queries)) if is_filtered else model.transform(queries)
        try:
            rows = found.count() if is_filtered else count * min(asked.k, model.numCases)
            result.write(found, order, found.columns, run.arguments.overwrite, rows)
        finally:
            released(found)
    return rows


def rows_by_spark(run: Run, path: str, texts: list[str], shown: tuple[str, ...]) -> list[dict[str, Any]]:
    model, version = stored_model(run, path)
    with run.stage("retrieving"), reading_stored(version):
        rows = [row.asDict() for row in model._answered(_text_queries(run, texts), shown).collect()]
    return sorted(rows, key=lambda row: (int(row["query_id"]), row["rank"]))


def _text_queries(run: Run, texts: list[str]) -> DataFrame:
    rows = [(str(number), storable(text)) for number, text in enumerate(texts, 1)]
    return run.spark.createDataFrame(rows, "id string, text string")
