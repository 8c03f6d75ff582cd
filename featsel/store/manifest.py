"""What a version of a stored folder holds, in every format."""

from typing import Any

import msgspec

from featsel.documents.roles import Roles
from featsel.search.cases import Census
from featsel.text.terms import TextRules

FORMAT_VERSION = 4
# A part after the first with at most this many rows is read when the model is opened, by every engine. So
# its files need not outlive their version by long.
SMALL_PART = 256


class _Facts(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True):
    pass


class FileFacts(_Facts, frozen=True):
    bytes: int
    sha256: str | None = None


class PartFacts(_Facts, frozen=True):
    folder: str
    rows: int
    removed: str | None = None  # the file of its removed keys
    revision: int = 0  # in the record, the latest of its tickets'
    has_briefs: bool = False  # of cases, whether their files have that column


class KeptFacts(_Facts, frozen=True):
    arrow_schema: bytes
    names: tuple[str, ...] = ()
    spark_types: tuple[str, ...] = ()  # format 2 gave each type in Spark's JSON too


class CaseFacts(_Facts, frozen=True):
    parts: tuple[PartFacts, ...]
    census: Census
    kept: KeptFacts
    added: int = 0
    removed: int = 0
    links: str | None = None  # their file
    # Or else, where they are many, the folder of their blocks and the number of pairs.
    link_folder: str | None = None
    link_count: int = 0


class RecordFacts(_Facts, frozen=True):
    parts: tuple[PartFacts, ...]
    fields: tuple[str, ...]
    labels: tuple[str, ...]
    stores_text: bool
    revision: int
    inherited: int
    generation: str
    last_purge: str
    reach: int
    tombstones: str | None = None  # their file


class Format1Cases(_Facts, frozen=True):
    segments: tuple[str, ...]
    schema: dict[str, Any]
    kept: tuple[str, ...]
    labels: tuple[str, ...]
    count: int


class Manifest(_Facts, frozen=True):
    format_version: int
    files: dict[str, FileFacts]
    text: TextRules | None = None
    # From format 3 on. Before, both were among a stage's params.
    roles: Roles | None = None
    settings: dict[str, Any] = {}
    # A stage
    stage: str = msgspec.field(name="class", default="")
    uid: str = ""
    featsel: str = ""
    params: dict[str, Any] = {}
    # A fitted one: the file of each packed piece, and the name of its similarity
    learnt: dict[str, str] = {}
    similarity: str | None = None
    case_base: CaseFacts | None = None
    record: RecordFacts | None = None  # from format 4 on
    # The same in format 1
    vocabulary: dict[str, str] = {}
    cases: Format1Cases | None = None
    # A prepared corpus
    documents: str = ""
    schema: dict[str, Any] = {}  # up to format 2, in Spark's JSON
    aliases: dict[str, list[str]] = {}
    ids_are_row_numbers: bool = False

    @property
    def case_count(self) -> int:
        return self.case_base.census.cases if self.case_base else self.cases.count if self.cases else 0

    @property
    def case_folders(self) -> list[str]:
        if self.case_base:
            return [part.folder for part in self.case_base.parts]
        return list(self.cases.segments) if self.cases else []

    @property
    def lazy_folders(self) -> set[str]:
        """The folders that a reader may turn to long after it has opened this version."""
        if not (self.case_base and self.record):
            return {name.rpartition("/")[0] for name in self.files}
        parts = (self.case_base.parts, self.record.parts)
        folders = {part.folder for own in parts for at, part in enumerate(own) if not is_small(at, part)}
        return folders | ({self.case_base.link_folder} if self.case_base.link_folder else set())


def is_small(position: int, part: PartFacts) -> bool:
    return position > 0 and part.rows <= SMALL_PART
