"""Reading an input as documents, with an account of every row."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from featsel.base.errors import FeatselError
from featsel.base.progress import log
from featsel.documents.account import Account
from featsel.documents.cells import BOOKKEEPING, ID_FROM_TEXT, LINKS, dated_columns, kept_name
from featsel.documents.ids import find_repeats, last_of_each, numbered_copies
from featsel.documents.kept import Kept
from featsel.documents.labels import label_spellings, respelt, value_counts
from featsel.documents.links import PairTable, pairs_in_cells
from featsel.documents.roles import Columns, Request, Roles, names_beside_documents
from featsel.documents.values import is_filled
from featsel.engine.blocks import Blocks, LocalBlocks
from featsel.engine.shuffles import groups_for
from featsel.files.base import is_within
from featsel.formats.exports import known_export
from featsel.formats.records import MAIL, MALFORMED
from featsel.model.fitted import Fitted
from featsel.operations.engines import TOKENISING, Engine, Grain
from featsel.operations.sources import Rows, rows_of
from featsel.record.comments import comment_column
from featsel.store.results import Result
from featsel.text.dates import NO_TIME, DateEvidence, DateStyle, as_timestamps, seconds_of

REPEATED_ID = "replaced by a later row with its id"
_ASIDE = ("file", "place", "problem", "raw")
_GROUP_BYTES = 64 * 2**20


@dataclass(frozen=True)
class Reading:
    """Tables of `id`, `label`, `content` and the other roles. Times are timestamps, and ids are unique."""

    documents: Blocks[pa.Table]
    schema: pa.Schema
    rows: Rows
    account: Account
    dates: DateStyle
    labels: tuple[str, ...] = ()
    links: PairTable = field(default_factory=PairTable)
    cached: Blocks[pa.Table] | None = None

    @property
    def columns(self) -> Columns:
        return self.rows.reader.columns

    @property
    def used(self) -> int:
        return self.account.used

    @property
    def roles(self) -> Roles:
        return Roles.of(self.columns.options)

    @property
    def is_mail(self) -> bool:
        prepared = self.rows.text_rules
        return bool(self.account.notes[MAIL] or (prepared and prepared.drops_quotes))

    @property
    def kept(self) -> Kept:
        names = names_beside_documents(self.columns, self.columns.kept)
        return Kept.of(tuple(names[own] for own in self.columns.kept), self.schema)

    def counts(self) -> dict[str, Any]:
        skipped = dict(+self.account.skipped)
        return {
            "read": self.used + sum(skipped.values()),
            "used": self.used,
            "skipped": skipped,
            "without_label": self.account.unlabelled,
            "ignored_files": self.rows.ignored_files,
        }

    def balanced(self, engine: Engine, grain: Grain = TOKENISING) -> Blocks[pa.Table]:
        return engine.balanced(self.documents, self.used, self.account.size, grain)

    def check_some(self) -> "Reading":
        if not self.used:
            raise FeatselError(f"{self.rows.name} has no rows with text. Check it, and `text_col`.")
        return self

    def release(self) -> None:
        if self.cached:
            self.cached.release()


@dataclass(frozen=True)
class _Finishing:
    """The last step, which needs what all the rows have shown.

    A stream's times are settled block by block.
    """

    labels: dict[str, str]
    dates: DateStyle | None
    usual: DateStyle

    def __call__(self, rows: pa.Table) -> pa.Table:
        rows = _used(rows)
        columns = {name: rows[name] for name in rows.column_names if name not in BOOKKEEPING}
        if self.labels:
            columns["label"] = respelt(rows["label"], self.labels)
        dated = dated_columns(rows)
        dates = self.dates
        if dates is None:
            evidence = sum((DateEvidence.of(rows[name]) for name in dated), DateEvidence())
            dates = replace(evidence.style(usual=self.usual.order), zones=self.usual.zones)
        columns |= {name: as_timestamps(seconds_of(rows[name], dates)) for name in dated}
        if "comments" in columns:
            columns["comments"] = comment_column(rows["comments"], dates)
        return pa.table(columns)


def read(
    engine: Engine,
    source: Any,
    request: Request,
    fitted: Fitted | None = None,
    *,
    known_labels: Iterable[str] = (),
    outputs: Iterable[str] = (),
    overwrite: bool = True,
    **reading: Any,
) -> Reading:
    """`fitted` is the model that the rows are for. `outputs` are located paths that the run will write."""
    rows = rows_of(engine, source, request, **reading)
    options = rows.reader.columns.options
    usual = DateEvidence().style(zones=options.zones)
    known_order = fitted.model.analysis.date_order if fitted else "auto"
    usual = replace(usual, order=known_order if options.date_order == "auto" else options.date_order)
    if rows.is_stream:
        finish = _Finishing({}, None, usual)
        checked = rows.tables.map(partial(_stopping_at_faults, name=rows.name, columns=rows.reader.columns))
        return Reading(checked.map(finish), _schema(rows, finish), rows, Account(), usual)
    tables = rows.tables
    try:
        aside = engine.destination(options.bad_records) if options.bad_records else None
        for output in [*outputs, *([aside.path] if aside else [])]:
            _check_apart(rows, output)
        if aside:
            aside.check_writable(overwrite)
        labels = (*known_labels, *(fitted.cases.labels if fitted else ()))
        found = _checked(engine, rows, request, labels, usual.order)
        if aside:
            faults = tables.map(_malformed)
            engine.write(
                Result(
                    faults,
                    _malformed(rows.schema.empty_table()).schema,
                    _ASIDE,
                    ("file", "row"),
                    "setting records aside",
                ),
                aside,
                True,
            )
            if found.account.skipped[MALFORMED]:
                log.warning("Malformed records are set aside in %s", aside.path)
    except BaseException:
        tables.release()
        raise
    # Once the documents are made, blocks in memory need not be held twice.
    return replace(
        found,
        rows=replace(rows, tables=LocalBlocks([])),
        cached=None if isinstance(tables, LocalBlocks) else tables,
    )


def _checked(
    engine: Engine, rows: Rows, request: Request, known_labels: Sequence[str], usual_order: str
) -> Reading:
    columns, tables = rows.reader.columns, rows.tables
    # One pass over the texts leaves all that the checks need.
    briefs = tables.map(partial(_brief, columns=columns)).settled(engine.settings, "checking the rows")
    try:
        account = (
            Account() if briefs.is_empty else briefs.aggregate(lambda brief: brief[0], "counting the rows")
        )
        account.check(rows.name, columns)
        dates = account.dates.style(columns.options.date_order, usual_order, columns.options.zones)
        facts, links = briefs.map(lambda brief: brief[1]), PairTable()
        if account.used:
            tables, account = _with_unique_ids(rows, facts, account, dates, request.is_unordered)
            links = _links_in(facts) if columns.links and not request.takes_all else links
        export = known_export(rows.names)
        changes = label_spellings(account.labels, known_labels)
        account.report(rows.name, columns, export.system if export else None, rows.ignored_files)
        if columns.time and account.used:
            _note_times(facts, dates, request)
    finally:
        briefs.release()
    finish = _Finishing(changes, dates, dates)
    labels = tuple(sorted({changes.get(name, name) for name in account.labels}))
    return Reading(tables.map(finish), _schema(rows, finish), rows, account, dates, labels, links)


def _schema(rows: Rows, finish: _Finishing) -> pa.Schema:
    """A kept column keeps what its source said of its type."""
    schema = finish(rows.schema.empty_table()).schema
    for position, name in enumerate(rows.reader.columns.kept):
        if name in rows.fields:
            at = schema.get_field_index(kept_name(position))
            schema = schema.set(at, schema.field(at).with_metadata(rows.fields[name].metadata or {}))
    return schema


def _check_apart(rows: Rows, output: str) -> None:
    for path in rows.paths:
        if is_within(output, path) or is_within(path, output):
            raise FeatselError(
                f"The output {output} would overwrite or mix with the input {path}. Choose another path."
            )


def _used(rows: pa.Table) -> pa.Table:
    return rows if rows["skipped"].null_count == len(rows) else rows.filter(rows["skipped"].is_null())


def _stopping_at_faults(rows: pa.Table, name: str, columns: Columns) -> pa.Table:
    Account.of(rows, columns).check(name, columns)
    return rows


def _malformed(rows: pa.Table) -> pa.Table:
    return rows.select([*_ASIDE, "row"]).filter(pc.equal(rows["skipped"], MALFORMED))


def _brief(rows: pa.Table, columns: Columns) -> tuple[Account, pa.Table]:
    facts = rows.select([name for name in ("id", "time", LINKS) if name in rows.column_names])
    return Account.of(rows, columns), facts.filter(rows["skipped"].is_null())


def _with_unique_ids(
    rows: Rows, facts: Blocks[pa.Table], account: Account, dates: DateStyle, is_unordered: bool
) -> tuple[Blocks[pa.Table], Account]:
    columns = rows.reader.columns
    if account.used == 1 or not (columns.id or rows.reader.ids == ID_FROM_TEXT):
        return rows.tables, account
    repeats = find_repeats(facts.map(lambda table: table.select(["id"])), groups_for(account.used, facts))
    if not repeats.ids:
        return rows.tables, account
    groups = account.size // _GROUP_BYTES + 1
    if not columns.id:
        return numbered_copies(rows.tables.map(_used), groups), account
    takes_last = columns.options.repeated_ids == "last"
    if not (takes_last or (is_unordered and "updated" in columns.facts)):
        raise repeats.refusal()
    tables = last_of_each(
        rows.tables.map(_used), groups, dates, by_file=takes_last and not is_unordered, by_row=takes_last
    )
    labels = (
        tables.aggregate(lambda table: value_counts(table["label"]), "counting labels")
        if account.labels
        else account.labels
    )
    skipped = account.skipped + Counter({REPEATED_ID: repeats.extra_rows})
    return tables, replace(account, used=account.used - repeats.extra_rows, skipped=skipped, labels=labels)


def _links_in(facts: Blocks[pa.Table]) -> PairTable:
    return PairTable.counted(facts.map(lambda table: pairs_in_cells(table["id"], table[LINKS])))


def _note_times(facts: Blocks[pa.Table], dates: DateStyle, request: Request) -> None:
    def unread(table: pa.Table) -> tuple[int, int, list[str]]:
        times = table["time"].filter(seconds_of(table["time"], dates) == NO_TIME).cast(pa.string())
        return len(table), len(times), [pc.min(times.filter(is_filled(times))).as_py() or ""]

    rows, count, examples = facts.aggregate(unread, "reading the times")
    example = min(filter(None, examples), default="")[:60]
    if (
        count == rows
        and not (request.are_queries or request.takes_all)
        and (example or not request.remembered)
    ):
        found = f"holds values such as {example!r}" if example else "is empty"
        raise FeatselError(f"The column of times {found}, and none is a date. Name another with `time_col`.")
    if count:
        effect = (
            "`older` shows them all cases"
            if request.are_queries
            else "they count as a year apart, and `older` leaves them out"
        )
        log.warning(
            "%s of %s rows have no time that can be read%s: %s",
            f"{count:,}", f"{rows:,}", f" (such as {example!r})" if example else "", effect,
        )  # fmt: skip
