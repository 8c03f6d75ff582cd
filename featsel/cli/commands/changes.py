"""`add`, `remove` and `copy`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featsel.base.arrays import id_keys
from featsel.base.errors import FeatselError
from featsel.cli.commands.common import open_model, reading_cases, record_in
from featsel.cli.commands.inputs import links_of, read_input
from featsel.cli.run import Run
from featsel.cli.terminal import say
from featsel.documents.roles import Request, Roles
from featsel.documents.values import plain_ids
from featsel.engine.blocks import Blocks, LocalBlocks, union
from featsel.engine.shuffles import Side, cogrouped, groups_for
from featsel.files.base import is_within
from featsel.formats.decoding import decode
from featsel.formats.parsing import format_of
from featsel.formats.records import name_key
from featsel.model.fitted import Fitted
from featsel.operations import changes, publishing
from featsel.operations.arrivals import Comments
from featsel.operations.changes import Change
from featsel.operations.opening import Held
from featsel.operations.tallies import tally
from featsel.search.link_states import DISTINCT, FORGOTTEN, UNLINKED


def add(run: Run) -> None:
    arguments = run.arguments
    comments = run.settings.input.comments
    if not (arguments.input or arguments.links or arguments.distinct or comments):
        raise FeatselError("Say what to add: an input of cases, --links, --distinct or --comments.")
    held = open_model(run, arguments.model)
    links, distinct = links_of(run), links_of(run, "distinct")
    read = partial(read_input, run, outputs=[held.version.store.root])

    def added(fitted: Fitted) -> Change:
        request = Request.of(run.given, fitted.roles)
        reading = read(arguments.input, request, fitted) if arguments.input else None
        remarks = Comments.read(comments, read, request) if comments else None
        with reading_cases(run, held.version, "adding"):
            change = changes.add(run.engine, fitted, reading, run.given, arguments.overwrite, links, remarks)
            marked = changes.mark(change.fitted, distinct.pairs(change.fitted.cases), DISTINCT)
        return Change(
            marked.fitted, {**marked.counts, "links": 0, **change.counts} if marked.counts else change.counts
        )

    counts = _publish(run, held, added)
    if arguments.input:
        say(
            f"Added {counts['added']:,} cases and replaced {counts['replaced']:,}; {arguments.model} now "
            f"has {counts['cases']:,}"
        )
        say(tally(counts))
    if comments:
        say(f"Stored new comments on {counts['commented']:,} tickets")
    if arguments.links or counts.get("links"):
        say(f"Added {counts.get('links', 0):,} links")
    if arguments.distinct:
        say(f"Marked {counts.get('distinct', 0):,} pairs as distinct")


def remove(run: Run) -> None:
    arguments = run.arguments
    names_cases = arguments.input or arguments.ids or arguments.purge
    if not (names_cases or arguments.links or arguments.distinct):
        raise FeatselError(
            "Say which cases to remove, with --id or with a file of ids, or which links, with --links."
        )
    held, links = open_model(run, arguments.model), links_of(run)
    distinct, keys = links_of(run, "distinct"), _keys(run, held.fitted)

    def removed(fitted: Fitted) -> Change:
        with reading_cases(run, held.version, "removing"):
            change = changes.mark(fitted, links.pairs(fitted.cases), UNLINKED)
            change = change.then(
                Change(changes.mark(change.fitted, distinct.pairs(fitted.cases), FORGOTTEN).fitted)
            )
            return change.then(changes.remove(change.fitted, keys, arguments.purge, run.engine.settings))

    counts = _publish(run, held, removed)
    if names_cases:
        say(f"Removed {counts['removed']:,} cases; {arguments.model} now has {counts['cases']:,}")
    if arguments.links:
        say(f"Removed {counts.get('links', 0):,} links")
    if arguments.distinct:
        say("Those pairs are no longer marked as distinct")
    if arguments.purge:
        # Even the name of the file may say whose cases these were.
        arguments.input, run.record["inputs"], run.reporter.notices = None, {}, []
        say("Old versions, run records and unused words are erased. Learnt weights stay until the next fit.")


def copy(run: Run) -> None:
    target = run.engine.store(run.arguments.output)
    target.check_writable(run.arguments.overwrite)
    held = open_model(run, run.arguments.model)
    with reading_cases(run, held.version, "copying"):
        if is_within(target.root, held.version.store.root):
            raise FeatselError(
                f"{run.arguments.output} is the model itself, or inside it. Choose another folder."
            )
        change = publishing.publish_copy(
            run.engine, target, held.fitted, run.arguments.overwrite, run.settings.input.fresh
        )
    say(f"Copied version {held.version.number} of {run.arguments.model} to {run.arguments.output}")
    say(tally(change.counts))


def _publish(run: Run, held: Held, make: Callable[[Fitted], Change]) -> dict[str, int]:
    store = held.version.store
    store.check_writable(overwrite=True)
    published, change = publishing.publish_change(run.engine, store, make, held)
    run.record["counts"] = {**change.counts, "cases": published.fitted.cases.census.cases}
    if published.version.number != held.version.number:
        record_in(run, store)
    return run.record["counts"]


def _keys(run: Run, fitted: Fitted) -> Blocks[np.ndarray]:
    """Of --id, and of a file of one id a line or a table with a column of ids."""
    path, listed = run.arguments.input, [name.strip() for name in run.arguments.ids]
    named = run.given.get("input.id_col")
    headings = tuple(dict.fromkeys([named or fitted.roles.id_col or "id", "id", "case_id"]))
    lines = _plain_lines(run, path) if path else []
    if lines is not None:
        listed += lines[1:] if lines and name_key(lines[0]) in map(name_key, headings) else lines
        return changes.keys_of(listed, fitted)
    given = {key: value for key, value in run.given.items() if not key.endswith(("_col", "_cols"))}
    request = replace(Request.of(given, Roles(text_cols=headings[:1])), only_ids=headings)
    reading = read_input(run, path, request)

    def keyed(ids: list[str]) -> pa.Table:
        return pa.table({"key": id_keys(ids)})

    tables = reading.documents.map(
        lambda table: keyed(plain_ids(pc.utf8_trim_whitespace(table["content"])).to_pylist())
    )
    tables = union([tables, LocalBlocks([keyed(listed)], run.engine.cluster)])
    distinct = cogrouped(
        [Side(tables, "key")],
        groups_for(reading.used, tables),
        lambda own: pa.table({"key": own["key"].unique()}),
    )
    keys = distinct.map(lambda own: own["key"].to_numpy()).settled(run.engine.settings, "reading ids")
    run.cleanup.callback(keys.release)
    return keys


def _plain_lines(run: Run, path: str) -> list[str] | None:
    """None for anything but a small file of one column."""
    files, located = (None, path) if path.startswith("table:") else run.engine.locate(path)
    entry = files and files.entry(located)
    if (
        not entry
        or entry.is_folder
        or format_of(entry.name) not in (None, "csv")
        or entry.name.endswith((".gz", ".bz2"))
    ):
        return None
    lines = [
        line.strip().strip('"')
        for line in decode(run.side_file(path, "INPUT"), path).splitlines()
        if line.strip()
    ]
    return None if any(set(line) & set(",;\t|") for line in lines[:5]) else lines
