"""The columns of the exports that trackers write, and a proposal for any other table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from featsel.formats.records import name_key, title_among


@dataclass(frozen=True)
class Export:
    """Each role lists its names, the likeliest first. An export is known by its id, its title and a mark."""

    system: str
    ids: tuple[str, ...]
    titles: tuple[str, ...]
    bodies: tuple[str, ...]
    times: tuple[str, ...]
    labels: tuple[str, ...]
    marks: tuple[str, ...] = ()  # where the id and the title alone could be anyone's


_JIRA = (
    ("Summary",),
    ("Description",),
    ("Created",),
    ("Component/s", "Components", "Issue Type", "Priority", "Labels"),
)
_EXPORTS = (
    Export("Jira", ("Issue key", "Issue id"), *_JIRA),
    Export("Jira", ("Key",), *_JIRA, marks=("Issue Type", "Reporter", "Resolution")),
    Export(
        "Jira",
        ("key",),
        ("fields.summary",),
        ("fields.description",),
        ("fields.created",),
        ("fields.components.name", "fields.issuetype.name", "fields.priority.name", "fields.labels"),
    ),
    Export(
        "GitHub",
        ("number",),
        ("title",),
        ("body",),
        ("created_at",),
        ("labels.name", "type.name", "milestone.title"),
        marks=("body", "labels", "html_url", "url", "state"),
    ),
    Export(
        "ServiceNow",
        ("number",),
        ("short_description",),
        ("description",),
        ("opened_at", "Opened", "sys_created_on", "Created"),
        ("assignment_group", "category", "subcategory", "priority"),
    ),
    Export(
        "Zendesk",
        ("id", "Ticket ID"),
        ("subject",),
        ("description", "comments.body"),
        ("created_at",),
        ("group_id", "group.name", "Group", "type", "Ticket type", "priority", "tags"),
        marks=(
            "requester_id",
            "Requester",
            "via.channel",
            "Via",
            "raw_subject",
            "group_id",
            "comments.public",
        ),
    ),
)
_BODIES = re.compile(
    "description|body|details?|message|content|comments?|notes?|narrative|problem|question|abstract"
)


@dataclass(frozen=True)
class Picked:
    system: str
    options: dict[str, Any]  # input settings
    labels: list[str]


def known_export(columns: Sequence[str]) -> Picked | None:
    own = {name_key(name): name for name in reversed(columns)}

    def present(names: tuple[str, ...]) -> list[str]:
        return [own[name_key(name)] for name in names if name_key(name) in own]

    for export in _EXPORTS:
        ids, titles, times = present(export.ids), present(export.titles), present(export.times)
        if ids and titles and (not export.marks or present(export.marks)):
            options = {
                "id_col": ids[0],
                "title_col": titles[0],
                "text_cols": (titles[0], *present(export.bodies)[:1]),
            }
            return Picked(
                export.system, options | ({"time_col": times[0]} if times else {}), present(export.labels)
            )
    return None


def proposal(columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    """Arguments that would probably read a table, going by its names and its first rows."""
    cells = {name: [str(row[at] or "") for row in rows if at < len(row)] for at, name in enumerate(columns)}
    texts = [name for name in columns if _BODIES.fullmatch(name_key(name.rpartition(".")[2]))][:1]
    wordy = sorted(columns, key=lambda name: -sum(len(cell.split()) for cell in cells[name]))
    texts = texts or [name for name in wordy[:1] if any(len(cell.split()) > 2 for cell in cells[name])]
    texts = list(dict.fromkeys([*filter(None, [title_among(columns)]), *texts]))
    ids = [
        name
        for name in columns
        if name not in texts and name_key(name) != "id" and len(set(cells[name])) == len(cells[name])
        and re.search(r"(\b|_)(id|key|number|no|ref|reference)\.?$", name, re.IGNORECASE)
    ]  # fmt: skip
    return " ".join(
        [f"`text_col={name!r}`" for name in texts] + [f"`id_col={name!r}`" for name in ids[:1] if texts]
    )
