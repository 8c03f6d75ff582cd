"""What has been decided for some queries, as the rows that users get."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa

from featsel.answers.answer import (
    AS_OF,
    CASE,
    LAST_TIME,
    LOOKUP,
    ORIGINAL,
    REASONS,
    RELATED,
    SAME,
    SUGGESTED,
    TITLE,
    USEFUL,
    Answer,
    AnswerReader,
    Suggestion,
    address_of,
)
from featsel.answers.comments import Commenter
from featsel.answers.verdicts import suggestion_lines
from featsel.base.arrays import id_keys
from featsel.base.columns import Columns, as_list, columns_of
from featsel.deciding.labelling.suggestions import suggestions_of
from featsel.deciding.repeats.reader import SAME_FROM
from featsel.documents.kept import Kept
from featsel.engine.blocks import Blocks
from featsel.engine.shuffles import Side, cogrouped
from featsel.model.decisions import Decisions, QueryBatch
from featsel.model.model import Model
from featsel.ranking.reasons import written
from featsel.search.facts import CASE_FACTS
from featsel.search.filters import Filters
from featsel.search.named import name_cases, names_any
from featsel.search.picked import Picked, picks
from featsel.search.problems import FIRST, LAST, REPORTS
from featsel.search.segment import Segment
from featsel.text.dates import NO_TIME
from featsel.text.texts import IS_LOOKUP

NO_CASE = "(no case passes the filters)"
LOOKS_NEW = "(this looks new: no case is probable enough)"
NO_MATCH = "(no case matches this)"
_TIMESTAMP = pa.timestamp("us", "UTC")
_LEADING = {
    "query_id": pa.string(),
    "rank": pa.int32(),
    "case_id": pa.string(),
    "similarity": pa.float64(),
    "case_label": pa.string(),
    "predicted_label": pa.string(),
}
_DECIDED = {
    "probability": pa.float64(),
    "problem_id": pa.string(),
    "reports": pa.int32(),
    "relation": pa.string(),
    "closed": _TIMESTAMP,
    "problem_title": pa.string(),
    "problem_url": pa.string(),
}
_SUGGESTION = pa.struct(
    {"column": pa.string(), "value": pa.string(), "probability": pa.float64(), "suggested": pa.bool_()}
)
# The columns that rows have only if they are asked for. An `Answer` needs them all.
DETAILS = {
    "excerpt": pa.string(),
    **{prefix + fact.name: fact.type for prefix in (CASE, ORIGINAL) for fact in CASE_FACTS},
    LAST_TIME: pa.int64(),
    AS_OF: pa.int64(),
    USEFUL: pa.float64(),
    LOOKUP: pa.bool_(),
    REASONS: pa.list_(pa.string()),
    SUGGESTED: pa.list_(_SUGGESTION),
}
# The columns that come straight from the index, each with its name there.
_STORED = {"case_id": "id", "case_label": "label", "excerpt": "excerpt"}
_STORED |= {CASE + fact: fact for fact in CASE_FACTS.names}
_NO_CASE = dict.fromkeys(["id", *CASE_FACTS.names])
_FACTS_IN_ORDER = itemgetter(*_NO_CASE)
_OF_ORIGINALS = [ORIGINAL + fact for fact in CASE_FACTS.names]
# Of each row: its query, its place in the shortlist or -1, and a number that gives its order.
_QUERY, _PLACE, _TURN = "featsel_query", "featsel_place", "featsel_turn"

# Each column of some rows as a list. A kept column stays in Arrow, which alone knows all their types.
Cells = dict[str, Any]


@dataclass(frozen=True)
class Layout:
    """The columns of a search's rows, and how they are filled."""

    model: Model
    label_column: str
    kept: Kept
    filters: Filters
    explain: bool
    shown: tuple[str, ...]  # any of DETAILS
    url: str | None
    related_from: float
    commenter: Commenter | None

    @cached_property
    def schema(self) -> pa.Schema:
        fields = self._fields(self.shown)
        return pa.schema([*fields, ("comment", pa.string())] if self.commenter else fields)

    @cached_property
    def names(self) -> list[str]:
        """The columns' names for users. A kept column keeps its name, even where one of ours has it."""
        kept = distinct_names(self.kept.names, [*_LEADING, "matched", "confidence", "excerpt"])
        names, taken = dict(zip(self.kept.schema.names, kept, strict=False)), {name.lower() for name in kept}
        names |= {name: f"featsel_{name}" for name in (*_DECIDED, "suggestions", "comment") if name in taken}
        return [names.get(name, name) for name in self.schema.names]

    def answers(self, cells: Columns) -> list[Answer]:
        """Of rows that have all the DETAILS, and come query by query."""
        columns = [own if isinstance(own, list) else as_list(own) for own in cells.values()]
        rows = [dict(zip(cells, row, strict=True)) for row in zip(*columns, strict=True)]
        return list(self._reader.answers(rows))

    def rows(self, decided: Decisions, segments: Sequence[Segment | None]) -> pa.Table:
        """`cells` as a table."""
        cells, schema = self.cells(decided, segments), self._whole_schema
        blanks = [None] * len(cells["query_id"])
        if not blanks:
            return schema.empty_table()
        cells |= self._only_in_tables(cells)
        columns = [pa.array(cells.get(own.name, blanks), own.type) for own in self._listed]
        table = pa.Table.from_arrays(columns, schema=self._listed)
        for own in self.kept.schema:
            table = table.add_column(schema.get_field_index(own.name), own, cells[own.name])
        return table

    def cells(self, decided: Decisions, segments: Sequence[Segment | None]) -> Cells:
        """The rows whose cases are in these segments. None stands for the queries that have no case."""
        held = [segment for segment in segments if segment is not None]
        found = [self._cells_of(decided, picked) for picked in picks(decided.best.keys, held)]
        if len(held) < len(segments) and (empty_handed := self._without_cases(decided)):
            found.append(empty_handed)
        if not found:
            return {"query_id": []}
        cells = _in_order(found)
        texts, best = decided.asked.texts, decided.best
        queries, places, _ = map(cells.pop, (_QUERY, _PLACE, _TURN))
        cells["query_id"] = _at(as_list(texts.columns["id"]), queries)
        cells["rank"] = _at([*_ranks(best.queries.tolist()), 1], places)
        cells["similarity"] = _at([*best.similarities.tolist(), None], places)
        labels, confidences = decided.first_label(self.label_column)
        cells["predicted_label"], cells["confidence"] = _at(labels, queries), _at(confidences, queries)
        cells[LOOKUP] = _at(texts.flags(IS_LOOKUP).tolist(), queries)
        cells[AS_OF] = (
            _at(texts.column("time").tolist(), queries) if self.filters.older else [NO_TIME] * len(queries)
        )
        if decided.probabilities is not None:
            cells |= self._verdicts(decided, places, cells["case_id"])
        if decided.labelled and (SUGGESTED in self._names or "suggestions" in self._names):
            suggestions = suggestions_of(decided.labelled)
            cells[SUGGESTED] = _at(suggestions, queries)
            if "suggestions" in self._names:
                lines = list(map(_written_suggestions, suggestions))
                cells["suggestions"] = _at(lines, queries)
        return cells

    def finished(self, rows: pa.Table) -> pa.Table:
        """For all the rows of some queries, in order. A query's comment is on its first row."""
        if not self.commenter:
            return rows
        comments = {
            answer.query_id: self.commenter.comment(answer) for answer in self.answers(columns_of(rows))
        }
        column = pa.array([comments.pop(name, None) for name in rows["query_id"].to_pylist()], pa.string())
        return rows.append_column("comment", column).select(self.schema.names)

    def all_finished(self, tables: Blocks[pa.Table], groups: int) -> Blocks[pa.Table]:
        """For rows that lie anywhere."""
        if not self.commenter:
            return tables
        keyed = tables.map(
            lambda rows: rows.append_column("key", pa.array(id_keys(rows["query_id"].to_pylist())))
        )
        order = [("key", "ascending"), ("rank", "ascending")]
        return cogrouped([Side(keyed, "key")], groups, lambda rows: self.finished(rows.sort_by(order)))

    @cached_property
    def _whole_schema(self) -> pa.Schema:
        """With all that a comment is written from."""
        return pa.schema(self._fields(tuple(DETAILS) if self.commenter else self.shown))

    @cached_property
    def _listed(self) -> pa.Schema:
        """The columns whose cells are lists."""
        return pa.schema([own for own in self._whole_schema if own.name not in self.kept.schema.names])

    @cached_property
    def _names(self) -> frozenset[str]:
        return frozenset(self._whole_schema.names)

    @cached_property
    def _reader(self) -> AnswerReader:
        knows_closings = bool(self.model.decider and self.model.decider.knows_closings)
        kept = dict(zip(self.kept.names, self.kept.schema.names, strict=False))
        return AnswerReader(self.url, knows_closings, self.filters.narrows, kept)

    @cached_property
    def _stored(self) -> dict[str, str]:
        """The columns to take from the index, each with its name there."""
        wanted = {*self._names, *([TITLE, f"{CASE}closed"] if self.model.decider else [])}
        return {name: column for name, column in _STORED.items() if name in wanted}

    def _fields(self, shown: Sequence[str]) -> list[Any]:
        matched = {"matched": pa.string()} if self.explain else {}
        last = {"confidence": pa.float64()} | {name: DETAILS[name] for name in shown}
        last |= _DECIDED if self.model.decider else {}
        has_more_than_one = any(head.is_set or head.column != self.label_column for head in self.model.heads)
        last |= {"suggestions": pa.string()} if has_more_than_one else {}
        return [*(_LEADING | matched).items(), *self.kept.schema, *last.items()]

    def _cells_of(self, decided: Decisions, picked: Picked) -> Cells:
        """What only the segments know of some cases, with their queries and their places in the shortlist."""
        queries = decided.best.queries[picked.places]
        cells: Cells = dict(zip(self._stored, picked.cells(tuple(self._stored.values())), strict=True))
        if self.kept.names:
            cells |= columns_of(picked.columns(self.kept.schema))
        if self.explain:
            cells[REASONS] = self._reasons(decided.asked, queries, picked)
        cells[_QUERY] = queries.tolist()
        cells[_PLACE] = cells[_TURN] = picked.places.tolist()
        return cells

    def _without_cases(self, decided: Decisions) -> Cells | None:
        """One row for each query that has no case."""
        answered = set(decided.best.queries.tolist())
        if not (queries := [query for query in range(len(decided.asked.texts)) if query not in answered]):
            return None
        cells: Cells = {name: [None] * len(queries) for name in self._stored}
        cells |= {own.name: pa.chunked_array([pa.nulls(len(queries), own.type)]) for own in self.kept.schema}
        if self.explain:
            served, are_lookups = set(decided.served.tolist()), decided.asked.texts.flags(IS_LOOKUP)
            cells[REASONS] = [
                [NO_CASE if query not in served else NO_MATCH if are_lookups[query] else LOOKS_NEW]
                for query in queries
            ]
        # Each goes just before the rows of the next query that has a case.
        turns = (decided.best.queries.searchsorted(queries) - 0.5).tolist()
        return cells | {_QUERY: queries, _PLACE: [-1] * len(queries), _TURN: turns}

    def _reasons(self, asked: QueryBatch, queries: np.ndarray, picked: Picked) -> list[list[str]]:
        model = self.model
        found = model.similarity.reasons(asked.prepared, queries, picked, model.analysis, model.vocabulary)
        reasons = list(map(written, found))
        for at in np.flatnonzero(name_cases(asked.texts)[queries]).tolist() if names_any(asked.texts) else ():
            reasons[at] = [asked.texts.table["named_by"][queries[at]].as_py()]
        return reasons

    def _verdicts(self, decided: Decisions, places: list[int], case_ids: list[str | None]) -> Cells:
        """The columns that a decider adds, and those of each problem's first report."""
        assert decided.probabilities is not None and decided.useful is not None
        same, useful = _at(_known(decided.probabilities), places), _at(_known(decided.useful), places)
        reports, last_times, firsts = [], [], []
        for problem in _at([*decided.best.problems.tolist(), None], places):
            is_linked = problem is not None and problem[REPORTS] > 1
            reports.append(problem and problem[REPORTS])
            last_times.append(problem[LAST] if is_linked else NO_TIME)
            firsts.append(decided.originals.facts_of(problem[FIRST]) if is_linked else _NO_CASE)
        first_ids, *facts = map(list, zip(*map(_FACTS_IN_ORDER, firsts), strict=True))
        return {
            "probability": same,
            "problem_id": [first or name for first, name in zip(first_ids, case_ids, strict=True)],
            "reports": reports,
            "relation": list(map(self._relation, same, useful)),
            LAST_TIME: last_times,
            USEFUL: useful,
            **dict(zip(_OF_ORIGINALS, facts, strict=True)),
        }

    def _only_in_tables(self, cells: Cells) -> Cells:
        """The columns that an `Answer` has in another form."""
        found: Cells = {"matched": list(map("; ".join, cells[REASONS]))} if self.explain else {}
        if "problem_id" in cells:
            titles = zip(
                cells["problem_id"], cells["case_id"], cells[TITLE], cells[f"{ORIGINAL}title"], strict=True
            )
            found["problem_title"] = [
                own if problem == case else first for problem, case, own, first in titles
            ]
            found["problem_url"] = [name and address_of(self.url, name) for name in cells["problem_id"]]
            found["closed"] = list(map(_closing, cells[f"{CASE}closed"], cells[AS_OF]))
        return found

    def _relation(self, same: float | None, useful: float | None) -> str | None:
        if same is None or useful is None:
            return None
        return SAME if same >= SAME_FROM else RELATED if useful >= self.related_from else None


def _closing(closed: int | None, as_of: int) -> int | None:
    """In microseconds. One that came after the query is not known yet."""
    is_known = closed not in (None, NO_TIME) and (as_of == NO_TIME or closed < as_of)  # type: ignore[operator]
    return closed * 10**6 if is_known else None  # type: ignore[operator]


def _in_order(parts: Sequence[Cells]) -> Cells:
    """The rows of several segments, query by query and best first."""
    turns = _joined([part[_TURN] for part in parts])
    if len(parts) == 1 and turns == sorted(turns):
        return parts[0]
    order, cells = sorted(range(len(turns)), key=turns.__getitem__), {}
    for name, first in parts[0].items():
        if isinstance(first, list):
            cells[name] = _at(_joined([part[name] for part in parts]), order)
        else:
            chunks = [own for part in parts for own in part[name].chunks]
            cells[name] = pa.chunked_array(chunks, first.type).take(order)
    return cells


def _joined(lists: list[list]) -> list:
    return lists[0] if len(lists) == 1 else list(chain(*lists))


def _ranks(queries: list[int]) -> list[int]:
    """1, 2, 3, ... within each run of one query."""
    ranks = [1] * len(queries)
    for at in range(1, len(queries)):
        if queries[at] == queries[at - 1]:
            ranks[at] = ranks[at - 1] + 1
    return ranks


def _at(values: list, places: list[int]) -> list:
    """A row with no case has the place -1, and so gets the last value."""
    return [values[place] for place in places]


def _known(probabilities: np.ndarray) -> list[float | None]:
    """With None for NaN, and another None at the end."""
    return [None if math.isnan(value) else value for value in probabilities.tolist()] + [None]


def _written_suggestions(suggestions: list[dict[str, Any]]) -> str | None:
    return "; ".join(suggestion_lines([Suggestion(**suggestion) for suggestion in suggestions])) or None


def distinct_names(kept: Sequence[str], reserved: Sequence[str]) -> list[str]:
    """The kept columns' names, each made different from every other column's."""
    taken, names = set(reserved), []
    for name in kept:
        while name.lower() in taken:
            name = f"case_{name}"
        taken.add(name.lower())
        names.append(name)
    return names
