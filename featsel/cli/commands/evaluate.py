"""`evaluate`."""

import shlex
from collections.abc import Callable

from featsel.cli.run import Run, documents_of
from featsel.cli.terminal import say, show_table
from featsel.errors import FeatselError
from featsel.evaluation import comparison
from featsel.evaluation.report import FILE_NAMES, evaluation_files, ranking_files
from featsel.evaluation.term_rankings import evaluate_rankings
from featsel.progress import log
from featsel.spark.columns import as_text
from featsel.spark.reading.api import Reading
from featsel.spark.results import column
from featsel.store import owned

_KIND = "report"
_FLAGS = {
    "input.text_cols": "--text-col",
    "input.keep_cols": "--keep-col",
    "input.label_col": "--label-col",
    "input.id_col": "--id-col",
    "input.label_from_path": "--label-from-path",
    "text.language": "--language",
    "text.stop_words": "--stop-words",
    "text.min_df": "--min-df",
}


def evaluate(run: Run) -> None:
    arguments = run.arguments
    files, folder = run.locate(arguments.output)
    owned.check_ours_or_free(files, folder, _KIND)
    if files.entry(f"{folder}/report.html") and not arguments.overwrite:
        raise owned.already_exists(folder)
    ranks_terms = arguments.relevant or arguments.keywords_col
    contents, show = (_rankings if ranks_terms else _methods)(run, folder)

    owned.claim(files, folder, _KIND)
    for name in reversed(FILE_NAMES):
        files.delete(f"{folder}/{name}")
    for name, content in contents.items():
        files.write(f"{folder}/{name}", content)
    run.record_path = f"{folder}/run.json"
    show()
    say(f"Report: {arguments.output.rstrip('/')}/report.html")


def _methods(run: Run, folder: str) -> tuple[dict[str, bytes], Callable[[], None]]:
    arguments, gated = run.arguments, run.settings.evaluate.protocol == "class-gated"
    if gated:
        log.warning(
            "The class-gated protocol reads test labels. No fitted model can reach its figures for rules"
        )
    reading, test = _labelled(run.read_some(arguments.input, outputs=[folder]), arguments.input), None
    if arguments.test:
        # One file of set-aside records cannot serve two inputs.
        aside = run.settings.input.bad_records
        stem, dot, ending = (aside or "").rpartition(".")
        changes = {
            "input.bad_records": aside
            and (f"{stem}.test.{ending}" if dot and "/" not in ending else f"{aside}.test")
        }
        tested = run.read_some(arguments.test, changes, outputs=[folder], known_labels=reading.labels)
        test = documents_of(_labelled(tested, arguments.test))
    rules = run.text_rules(reading)
    with run.stage("evaluating"):
        evaluation = comparison.evaluate(documents_of(reading), test, rules, run.settings)
        command = evaluation.recommended and _fit_command(run, *evaluation.recommended)
        contents = evaluation_files(evaluation, arguments.input, command)
    scores = evaluation.scores
    run.record["counts"] = {"splits": len(scores.splits), "classes": len(evaluation.classes)}

    def show() -> None:
        rows = [
            [method, *(f"{scores.mean(method, count):.1%}" for count in scores.features)]
            for method in scores.methods
        ]
        title = "Accuracy by number of features" + (f" ({comparison.GATED_NOTICE})" if gated else "")
        show_table(["method", *map(str, scores.features)], rows, title)
        if command:
            say(f"Recommended: {command}")

    return contents, show


def _labelled(reading: Reading, path: str) -> Reading:
    if not reading.has_labels:
        raise FeatselError(
            f"{path} has no labels to evaluate against. Name their column with --label-col, "
            "or judge term rankings with --relevant or --keywords-col."
        )
    return reading


def _fit_command(run: Run, method: str, features: int) -> str:
    words = ["featsel", "fit", run.arguments.input, "--model", "model", "--method", method]
    words += [] if method == "tfidf" else ["--features", str(features)]
    for key, value in run.settings.changes().items():
        if key in _FLAGS:
            words += [
                word
                for item in (value if isinstance(value, tuple) else [value])
                for word in (_FLAGS[key], str(item))
            ]
        elif not key.startswith(
            ("evaluate.", "engine.", "selection.method", "selection.features", "selection.threshold")
        ):
            words += ["--set", f"{key}={','.join(value) if isinstance(value, tuple) else value}"]
    return shlex.join(words)


def _rankings(run: Run, folder: str) -> tuple[dict[str, bytes], Callable[[], None]]:
    arguments, words = run.arguments, None
    if arguments.relevant:
        words = [
            line.strip().lower()
            for line in run.side_file(arguments.relevant, "--relevant").splitlines()
            if line.strip()
        ]
    kept = {"input.keep_cols": [] if words is not None else [arguments.keywords_col]}
    reading = run.read_some(arguments.input, kept, outputs=[folder])
    keywords = [
        as_text(column(name), reading.frame.schema[name].dataType).alias("keywords") for name in reading.kept
    ]
    with run.stage("evaluating"):
        rankings = evaluate_rankings(
            documents_of(reading, *keywords), words, run.text_rules(reading), run.settings
        )
    run.record["counts"] = {"candidates": rankings.candidates, "relevant": rankings.relevant}

    def show() -> None:
        rows = [
            [method, *(f"{rankings.precision(method, k):.2f}" for k in rankings.landmarks)]
            for method in rankings.hits
        ]
        title = f"Precision at k, with {rankings.relevant} relevant terms among {rankings.candidates}"
        show_table(["method", *map(str, rankings.landmarks)], rows, title)

    return ranking_files(rankings, arguments.input), show
