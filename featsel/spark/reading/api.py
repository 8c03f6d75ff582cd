"""Reading a corpus: one frame of `id`, `text` and `label`, and an account of every row."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from pyspark import StorageLevel
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from featsel.errors import FeatselError
from featsel.formats.parsing import cell_name
from featsel.formats.records import MALFORMED, missing_column, stopped_by
from featsel.progress import log
from featsel.settings import MAX_CHARACTERS, MAX_CLASSES, Settings
from featsel.spark import prepared
from featsel.spark.columns import HAS_TEXT, as_text, content_id, count_unique_ids, unless_blank
from featsel.spark.reading.labels import label_spellings
from featsel.spark.reading.loading import Loaded, load
from featsel.spark.results import ResultPath
from featsel.spark.session import step
from featsel.store.files import is_within
from featsel.text.terms import TextRules

NO_TEXT = "no text"


@dataclass(frozen=True)
class Reading:
    frame: DataFrame
    used: int
    unlabelled: int
    skipped: dict[str, int]
    kept: list[str]  # the frame's names for the columns asked to be kept
    labels: list[str]
    loaded: Loaded

    @property
    def has_labels(self) -> bool:
        return "label" in self.frame.columns

    @property
    def text_rules(self) -> TextRules | None:
        return self.loaded.text_rules

    @property
    def content(self) -> str:
        """The column to tokenise: a prepared corpus has its words ready."""
        return prepared.WORDS if self.text_rules and self.loaded.roles.texts == ["text"] else "text"

    @property
    def ids_are_row_numbers(self) -> bool:
        return self.loaded.ids_are_row_numbers

    def counts(self) -> dict[str, Any]:
        return {
            "read": self.used + sum(self.skipped.values()),
            "used": self.used,
            "skipped": self.skipped,
            "without_label": self.unlabelled,
            "ignored_files": self.loaded.ignored_files,
        }

    def release(self) -> None:
        if self.loaded.was_parsed:
            self.loaded.frame.unpersist()


def read_corpus(
    spark: SparkSession,
    path: str | os.PathLike[str],
    *,
    text_col: str | Sequence[str] = "text",
    label_col: str | None = None,
    id_col: str | None = None,
    **options: Any,
) -> DataFrame:
    """Read a table, a folder of files, a pattern, a catalog table or a prepared corpus.

    Returns `id`, `text`, `label` (if there are labels) and the source's other columns. Rows with
    no text are kept, with an empty text. `options` are the keys of the `input` settings, such as
    `delimiter` or `label_from_path`. Counts and notices go to the logger `featsel`.

    Raises FeatselError for bad input. Text formats are parsed once, into Spark's disk cache.
    """
    named = {"text_cols": text_col, "label_col": label_col, "id_col": id_col, **options}
    settings = Settings().updated({f"input.{key}": value for key, value in named.items()})
    return read(spark, os.fspath(path), settings, everything=True, keep_empty=True, overwrite=True).frame


def read(
    spark: SparkSession,
    path: str,
    settings: Settings,
    *,
    everything: bool = False,
    keep_empty: bool = False,
    known_labels: Iterable[str] = (),
    outputs: Iterable[str] = (),
    overwrite: bool = False,
) -> Reading:
    """`outputs` are located paths that the run will write, which must lie apart from the input."""
    with step(spark, f"reading {path}"):
        loaded = load(spark, path, settings.input, settings.engine, everything)
        aside = ResultPath.at(spark, settings.input.bad_records) if settings.input.bad_records else None
        for output in [*outputs, *([aside.path] if aside else [])]:
            _check_apart(loaded, output)
        if aside:
            aside.check_writable(overwrite)
        if loaded.was_parsed:
            loaded.frame.persist(StorageLevel.DISK_ONLY)
        try:
            return _checked(loaded, path, everything, keep_empty, known_labels, aside)
        except BaseException:
            if loaded.was_parsed:
                loaded.frame.unpersist()
            raise


def _check_apart(loaded: Loaded, output: str) -> None:
    for path in loaded.paths:
        if is_within(output, path) or is_within(path, output):
            raise FeatselError(
                f"The output {output} would overwrite or mix with the input {path}. Choose another path."
            )


def _checked(
    loaded: Loaded,
    path: str,
    everything: bool,
    keep_empty: bool,
    known_labels: Iterable[str],
    aside: ResultPath | None,
) -> Reading:
    _drop_unseen(loaded, path)
    rows = _with_roles(loaded, keep_empty)
    skipped, labels, unlabelled = _census(rows)
    if aside:
        facts = ["file", "place", "problem", "raw"]
        aside.write(rows.where(F.col("skipped") == MALFORMED), list(map(F.col, facts)), facts, True)
    elif skipped[MALFORMED]:
        raise stopped_by(
            *rows.where(F.col("skipped") == MALFORMED).select("file", "place", "problem").head(1)[0]
        )

    rows = rows.where(F.col("skipped").isNull())
    if loaded.roles.id is not None:
        count_unique_ids(rows)
    label = F.col("label")
    if changes := label_spellings(labels, known_labels):
        spellings = F.create_map(*(F.lit(text) for pair in changes.items() for text in pair))
        label = F.coalesce(F.try_element_at(spellings, label), label)

    names = _other_names(loaded, everything)
    others = [
        F.col(cell_name(loaded.columns.index(old))).alias(new) for old, new in names.items() if new != "text"
    ]
    frame = rows.select("id", "text", *([label.alias("label")] if labels else []), *others)
    kept = [names[name] for name in loaded.roles.kept]
    classes = sorted({changes.get(name, name) for name in labels})
    reading = Reading(
        frame, labels.total() + unlabelled, unlabelled if labels else 0, +skipped, kept, classes, loaded
    )
    _report(path, reading, aside)
    return reading


def _drop_unseen(loaded: Loaded, path: str) -> None:
    """A JSON key that the first records lack is a column only if some later record has it."""
    roles = loaded.roles
    if not roles.unseen:
        return
    cells = [F.count(cell_name(loaded.columns.index(name))) for name in roles.unseen]
    for (name, flag), filled in zip(roles.unseen.items(), loaded.frame.agg(*cells).collect()[0], strict=True):
        if filled:
            continue
        if flag:
            raise missing_column(name, loaded.found, path, flag)
        loaded.ids_are_row_numbers |= roles.id == name
        roles.label, roles.id = (None if role == name else role for role in (roles.label, roles.id))


def _with_roles(loaded: Loaded, keep_empty: bool) -> DataFrame:
    frame, roles = loaded.frame, loaded.roles
    types = {field.name: field.dataType for field in frame.schema}

    def cell(name: str) -> Column:
        position = cell_name(loaded.columns.index(name))
        return as_text(F.col(position), types[position])

    text = F.concat_ws("\n", *(F.when(cell(name) != "", cell(name)) for name in roles.texts))
    label = (
        cell(roles.label) if roles.label else F.col("path_label") if loaded.has_path_labels else F.lit(None)
    )
    frame = frame.withColumns({"text": text, "label": unless_blank(label.cast("string"))})
    if roles.id:
        identity = unless_blank(cell(roles.id))
    elif loaded.has_derived_ids:
        identity = F.col("derived_id")
    else:
        identity = content_id(F.col("text"), *(cell(name) for name in loaded.columns))
    frame = frame.withColumn("id", identity)

    has_text, fine = F.col("text").rlike(HAS_TEXT), F.col("skipped").isNull()
    too_long = F.when(F.octet_length("text") > MAX_CHARACTERS, F.length("text") > MAX_CHARACTERS)
    problem = (
        F.when(~fine, F.col("problem"))
        .when(too_long, f"the text is over the limit of {MAX_CHARACTERS:,} characters")
        .when(F.col("id").isNull() & has_text, "the record has no id (--id-col none derives ids)")
    )
    skipped = (
        F.when(~fine, F.col("skipped"))
        .when(problem.isNotNull(), MALFORMED)
        .when(~has_text & (F.col("id").isNull() | F.lit(not keep_empty)), NO_TEXT)
    )
    raw = F.coalesce("raw", F.when(fine, F.col("text")))
    return frame.withColumns({"problem": problem, "skipped": skipped, "raw": raw})


def _census(rows: DataFrame) -> tuple[Counter[str], Counter[str], int]:
    """Skipped rows by reason, used rows by label, and used rows with no label."""
    most = 4 * MAX_CLASSES
    label = F.when(F.col("skipped").isNull(), F.col("label")).alias("label")
    groups = rows.groupBy("skipped", label).count().limit(most + 1).collect()
    if len(groups) > most:
        raise FeatselError(
            f"The labels have far more than {MAX_CLASSES:,} different values, which is the limit. "
            "Name a category with --label-col, or pass --label-col none."
        )
    skipped = Counter({reason: count for reason, _, count in groups if reason})
    labels = Counter({label: count for reason, label, count in groups if label is not None})
    return skipped, labels, sum(count for reason, label, count in groups if not reason and label is None)


def _other_names(loaded: Loaded, everything: bool) -> dict[str, str]:
    """The frame's name for each source column that comes along. No two differ only in case."""
    roles, names, taken = loaded.roles, {}, {"id", "text", "label"}
    spoken_for = {roles.label, roles.id, *(roles.texts if len(roles.texts) == 1 else ()), *roles.unseen}
    rest = [name for name in loaded.columns if name not in spoken_for] if everything else []
    for name in dict.fromkeys([*roles.kept, *rest, *([prepared.WORDS] if loaded.text_rules else [])]):
        names[name] = roles.kept.get(name, name)
        if names[name] == "text" and roles.texts == [name]:
            continue
        while names[name].casefold() in taken:
            names[name] = f"source_{names[name]}"
        taken.add(names[name].casefold())
    return names


def _report(path: str, reading: Reading, aside: ResultPath | None) -> None:
    counts = reading.counts()
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in sorted(reading.skipped.items()))
    skipped = counts["read"] - reading.used
    line = f"{path}: {counts['read']:,} rows read, {reading.used:,} used, {skipped:,} skipped"
    line += f" ({reasons})" if reasons else ""
    if counts["ignored_files"]:
        line += f"; {counts['ignored_files']:,} hidden, system or readme files ignored"
    (log.warning if reading.skipped else log.info)("%s", line)
    if reading.unlabelled:
        log.warning(
            "%s rows have no label: they can be retrieved, but neither teach nor vote",
            f"{reading.unlabelled:,}",
        )
    if aside and MALFORMED in reading.skipped:
        log.warning("Malformed records are set aside in %s", aside.path)
