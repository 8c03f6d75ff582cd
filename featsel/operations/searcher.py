"""Searching a stored model in this process, with no Spark and no Java."""

import os
from collections.abc import Iterable, Mapping
from threading import Lock
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from featsel.answers.answer import Answer
from featsel.base.arrays import NO_KEYS
from featsel.base.columns import table_of
from featsel.base.compiled import warming_up
from featsel.base.errors import FeatselError
from featsel.documents.cells import ID_FROM_NUMBER
from featsel.documents.frames import is_spark_frame, is_table
from featsel.engine.blocks import rechunked
from featsel.engine.threads import cores, in_parallel, on_cores
from featsel.files.locating import locate_without_spark
from featsel.model.rows import DETAILS
from featsel.operations.engines import LocalEngine
from featsel.operations.opening import Held, open_latest
from featsel.operations.reading import read
from featsel.operations.retrieve import queries_in, query_request, texts_as_queries
from featsel.operations.suggesting import search_for_labels, suggestion_rows
from featsel.operations.tables import python_table
from featsel.operations.tickets import ticket_named
from featsel.store.models import KIND
from featsel.store.versions import Store

if TYPE_CHECKING:
    import pandas as pd
    from typing_extensions import Self

_LEAST_QUERIES = 100
_ALL_DETAILS = tuple(DETAILS)
ENGINE = LocalEngine()


def store_at(path: Any) -> Store:
    if not isinstance(path, str | os.PathLike):
        raise FeatselError(
            f"A model is named by the path of its folder, not by a {type(path).__name__}. Give a path."
        )
    remedy = "Copy the folder to this machine, with aws s3 sync or hdfs dfs -get, and load the copy"
    return Store(*locate_without_spark(path, remedy), KIND)


def answers(held: Held, queries: Any, given: Mapping[str, Any], **options: Any) -> pa.Table:
    """The rows of `retrieve` for texts or a table, query by query and best first."""
    if is_spark_frame(queries):
        raise FeatselError(
            "Searcher takes texts or a pandas DataFrame. For Spark's, use CaseRetrieverModel.load."
        )
    fitted = held.fitted
    search = held.search(given, **options)
    tables: list[Any]
    if is_table(queries):
        source = python_table(queries, "The table of queries", ID_FROM_NUMBER)
        tables = queries_in(
            read(ENGINE, source, query_request(fitted, given), fitted), fitted, search
        ).collect("reading")
    else:
        tables = [texts_as_queries(queries, fitted, search)]
    tables = [table for table in tables if len(table["id"])]
    segments = search.segments_of(fitted.cases).collect("searching")
    count = sum(len(table["id"]) for table in tables)
    if count > _LEAST_QUERIES:
        # Two blocks for each core, so that none waits long for the last.
        blocks = 2 * workers if (workers := cores()) > 1 else 1
        rows = min(max(-(-count // blocks), _LEAST_QUERIES), search.most_queries)
        tables = list(rechunked(map(table_of, tables), rows))
    found = list(in_parallel(lambda block: search.rows(block, segments), tables))
    rows = found[0] if len(found) == 1 else pa.concat_tables(found or [search.layout.schema.empty_table()])
    return rows.rename_columns(search.layout.names) if fitted.cases.kept.names else rows


class Searcher:
    """One version of a stored model, mapped into memory. Threads may share it.

    It goes on answering from that version when another is published, until `refresh`.
    """

    def __init__(self, held: Held) -> None:
        """Private: use `Searcher.load`."""
        self._held, self._lock = held, Lock()

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Self":
        """From a local folder, or from an address that pyarrow can open, such as s3://bucket/model."""
        return cls(open_latest(ENGINE, store_at(path)))

    @property
    def version(self) -> int:
        """The number of the version that it holds."""
        return self._held.version.number

    def refresh(self) -> bool:
        """Take up the newest version, and say whether that is another.

        If it is damaged, the old one stays.
        """
        with self._lock:
            before = self._held
            self._held = open_latest(ENGINE, before.version.store, before)
            return self._held is not before

    def warm_up(self) -> None:
        """Compile and lay out all that a search needs, so that the first ones are as quick as the rest."""
        with warming_up():
            unfiltered = {"retrieval.older": False, "retrieval.same": (), "retrieval.k": 1}
            answers(self._held, "A title\nand a body, so that every kernel runs", unfiltered)
            # A real lookup might read every stored text, so its one kernel runs on no rows.
            for segment in self._held.fitted.cases.segments.collect("searching")[:1]:
                segment.content.terms.entries_of(0, NO_KEYS)

    def get(self, id: Any) -> dict[str, Any] | None:
        """One ticket, with its comments and its problem's other reports. None if no case has that id."""
        return ticket_named(self._held.fitted, id)

    def answer(
        self, text: str, k: int = 3, *, explain: bool = True, since: Any = None, until: Any = None
    ) -> Answer:
        """One text's matches and labels as an object, with no DataFrame."""
        period = {"retrieval.since": since, "retrieval.until": until}
        given: dict[str, Any] = {"retrieval.k": k, "retrieval.comment": None}
        given |= {key: value for key, value in period.items() if value is not None}
        held = self._held
        fitted, search = held.fitted, held.search(given, explain=explain, shown=_ALL_DETAILS)
        segments = search.segments_of(fitted.cases).collect("searching")
        return search.answers(texts_as_queries([text], fitted, search), segments)[0]

    def suggest(
        self, queries: "str | Iterable[str] | pd.DataFrame | pa.Table | list[dict[str, Any]]", top: int = 3
    ) -> "pd.DataFrame":
        """Each label column's likeliest values: `query_id`, `column`, `value`, `probability`, `suggested`.

        There are at most `top` rows for each query and column. A value that is under 1% likely has none.
        """
        given, options = search_for_labels(self._held.fitted, top)
        return suggestion_rows(answers(self._held, queries, given, **options)).to_pandas()

    def __len__(self) -> int:
        return self._held.fitted.cases.census.cases

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self):,} cases, version {self.version}>"

    def __getstate__(self) -> dict[str, Any]:
        return {"_held": self._held}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._held, self._lock = state["_held"], Lock()

    def search(
        self,
        queries: "str | Iterable[str] | pd.DataFrame | pa.Table | list[dict[str, Any]]",
        k: int | None = None,
        *,
        explain: bool = True,
        excerpts: bool = False,
        where: Mapping[str, Any] | None = None,
        same: str | Iterable[str] | None = None,
        since: Any = None,
        until: Any = None,
        older: bool | None = None,
        exclude_self: bool | None = None,
        min_similarity: float | None = None,
        min_probability: float | None = None,
        comment: str | None = None,
        comment_share: float | None = None,
        pruning: float | None = None,
        threads: int | None = None,
    ) -> "pd.DataFrame":
        """The columns of `featsel retrieve`, query by query and best first. Texts are numbered from 1.

        A table is read by the columns that the model was fitted with. `same`, `older` and
        `exclude_self` compare its columns, times and ids with the cases'.
        What is None is as the model has it.
        """
        if threads is not None and not (str(threads).isdecimal() and not isinstance(threads, bool)):
            raise FeatselError(f"`threads` must be a whole number, not {threads!r}.")
        asked = {
            "k": k,
            "where": where,
            "same": list(same) if isinstance(same, Iterable) and not isinstance(same, str) else same,
            "since": since,
            "until": until,
            "older": older,
            "exclude_self": exclude_self,
            "min_similarity": min_similarity,
            "min_probability": min_probability,
            "comment": comment,
            "comment_share": comment_share,
            "pruning": pruning,
        }
        given = {f"retrieval.{name}": value for name, value in asked.items() if value is not None}
        shown = ("excerpt",) if excerpts else ()
        with on_cores(int(threads or 0) or None):
            rows = answers(self._held, queries, given, explain=explain, shown=shown)
        return rows.to_pandas(use_threads=False, ignore_metadata=True, deduplicate_objects=False)
