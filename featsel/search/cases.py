"""The case base: parts that are never changed, each with the keys that have since been removed from it."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featsel.base.arrays import NO_KEYS, positions_in, sorted_distinct, whole
from featsel.base.settings import EngineSettings
from featsel.documents.kept import Kept
from featsel.documents.labels import check_classes, label_counts
from featsel.engine.blocks import Blocks, LocalBlocks, add, union
from featsel.engine.parts import compacted
from featsel.record.times import late_time
from featsel.search.links import Links
from featsel.search.segment import MOST_CASES, Brief, Content, Segment
from featsel.text.dates import NO_TIME
from featsel.text.texts import Texts

Indexer = Callable[[Texts], dict[str, np.ndarray]]

# Arrow counts a column's bytes in 31 bits, and a segment travels as one cell.
_MOST_ENTRIES, _MOST_BYTES = 8_000_000, 256 * 2**20


_BRIEFS_IN_A_TASK = 1_000_000


@dataclass(frozen=True)
class Census:
    cases: int = 0
    timed: int = 0
    labels: dict[str, int] = field(default_factory=dict)
    newest: int = NO_TIME  # the present, as `Cases.dated` last found it

    @staticmethod
    def of(table: pa.Table) -> "Census":
        times = table["time"].to_numpy()
        labels = dict(sorted(label_counts(table["label"]).items()))
        return Census(len(table), int((times != NO_TIME).sum()), labels, int(times.max(initial=NO_TIME)))

    def __add__(self, other: "Census") -> "Census":
        labels = dict(sorted((Counter(self.labels) + Counter(other.labels)).items()))
        check_classes(len(labels))
        return Census(
            self.cases + other.cases, self.timed + other.timed, labels, max(self.newest, other.newest)
        )

    def __sub__(self, other: "Census") -> "Census":
        labels = Counter(self.labels) - Counter(other.labels)
        return Census(self.cases - other.cases, self.timed - other.timed, dict(labels), self.newest)


@dataclass(frozen=True)
class Part:
    segments: Blocks[Segment]
    rows: int
    removed: np.ndarray = field(default_factory=lambda: NO_KEYS)
    homes: set[str] = field(default_factory=set)  # the stored folders that hold these very segments
    briefs: Blocks[Brief] | None = None  # where they can be read without the index

    @cached_property
    def live(self) -> Blocks[Segment]:
        removed = self.removed
        return self.segments.map(lambda segment: segment.without(removed)) if len(removed) else self.segments

    @property
    def live_briefs(self) -> Blocks[Brief]:
        removed = self.removed
        return self.live if self.briefs is None else self.briefs.map(lambda brief: brief.without(removed))


@dataclass(frozen=True)
class Cases:
    parts: tuple[Part, ...]
    census: Census
    kept: Kept = field(default_factory=Kept)
    added: int = 0  # since the fit, with those that replaced a case
    removed: int = 0
    links: Links = field(default_factory=Links)

    @staticmethod
    def of(texts: Blocks[Texts], census: Census, index: Indexer, engine: EngineSettings) -> "Cases":
        segments = in_segments(texts, index, engine).settled(engine, "indexing the cases")
        return Cases((Part(segments, census.cases),), census)

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(sorted(self.census.labels))

    @cached_property
    def segments(self) -> Blocks[Segment]:
        rows = sum(part.rows for part in self.parts)
        return union([part.live for part in self.parts], math.ceil(rows / MOST_CASES))

    @cached_property
    def briefs(self) -> Blocks[Brief]:
        if all(part.briefs is None for part in self.parts):
            return self.segments
        rows = sum(part.rows for part in self.parts)
        return union([part.live_briefs for part in self.parts], math.ceil(rows / _BRIEFS_IN_A_TASK))

    @cached_property
    def with_problems(self) -> Blocks[Segment]:
        """The segments, each of which carries its cases' problems."""
        paired = self.links.carried_by(
            self.segments, lambda own: own.live_keys, self.census.cases, self.briefs
        )
        return paired.map(lambda pair: pair[0].carrying(pair[1]))

    @property
    def is_timed(self) -> bool:
        return self.census.timed > 0

    def without(self, keys: Blocks[np.ndarray]) -> "Cases":
        """Without the cases that have those keys. The driver holds each key until its part is rebuilt."""
        parts, gone, found = self._hiding(keys)
        return replace(
            self,
            parts=parts,
            census=self.census - gone,
            removed=self.removed + gone.cases,
            links=self.links.without(found),
        )

    def joined_by(self, new: "Cases", engine: EngineSettings, replaces_any: bool = True) -> "Cases":
        """With the new cases, which replace any of the same id. No part is read if none can."""
        parts, replaced = self.parts, Census()
        if replaces_any:
            keys = new.segments.map(lambda segment: segment.keys).settled(engine, "listing the new cases")
            try:
                parts, replaced, _ = self._hiding(keys)
            finally:
                keys.release()
        return replace(
            self,
            parts=(*parts, *new.parts),
            census=self.census - replaced + new.census,
            added=self.added + new.census.cases,
            links=self.links.met_by(new.segments),
        )

    def _hiding(self, keys: Blocks[np.ndarray]) -> tuple[tuple[Part, ...], Census, np.ndarray]:
        """The parts with those cases marked as removed, the census of those cases, and their keys."""
        parts, gone, found = [], Census(), NO_KEYS
        for part in self.parts:
            brief = part.live_briefs.map(
                lambda own: (own.keys, own.is_live, own.table.select(["time", "label"]))
            )
            hits, census = keys.pairs(brief, _among).aggregate(lambda sums: sums, "finding the cases")
            own = np.concatenate(hits)
            parts.append(replace(part, removed=sorted_distinct(part.removed, own)) if len(own) else part)
            gone, found = gone + census, np.r_[found, own]
        return tuple(parts), gone, found

    def changed_by(self, new: "Cases", pattern: str) -> str | None:
        """An id that matches the pattern, and under which the new cases have another text."""

        def brief(segment: Segment) -> pa.Table:
            table = segment.table.select(["id", "signature", "excerpt"]).filter(segment.is_live)
            table = table.filter(pc.match_substring_regex(table["id"], pattern))
            return table.set_column(
                2, "excerpt", pc.replace_substring_regex(table["excerpt"], r"[\s\pZ]", "")
            )

        def clashes(left: pa.Table, right: pa.Table) -> list[str]:
            places = pc.index_in(left["id"], whole(right["id"]))
            differs = [
                pc.not_equal(left[name], right[name].take(places)) for name in ("signature", "excerpt")
            ]
            return sorted(left["id"].filter(pc.or_(*differs)).to_pylist())[:1]

        if not (matching := new.segments.map(brief)).aggregate(len, "comparing ids"):
            return None
        found = matching.pairs(self.segments.map(brief), clashes)
        return min(found.aggregate(lambda ids: ids, "comparing ids"), default=None)

    def tidied(self, index: Indexer, engine: EngineSettings, purges: bool = False) -> "Cases":
        return replace(
            self, parts=compacted(self.parts, lambda parts: _rebuilt(parts, index, engine), purges)
        )

    def detached(self, engine: EngineSettings, earlier: "Cases") -> "Cases":
        """With the parts that the earlier cases lack cut off from the input that they were made from."""
        known = {id(part.segments) for part in earlier.parts}
        parts = (
            part
            if id(part.segments) in known
            else replace(part, segments=part.segments.detached(engine, "keeping the cases"))
            for part in self.parts
        )
        links = self.links if self.links is earlier.links else self.links.detached()
        return replace(self, parts=tuple(parts), links=links)

    def dated(self) -> "Cases":
        """With the present worked out again, once cases have come or gone."""
        now = late_time(self.briefs, lambda own: own.times[own.is_live]) if self.is_timed else NO_TIME
        return replace(self, census=replace(self.census, newest=now))


def in_segments(texts: Blocks[Texts], index: Indexer, engine: EngineSettings) -> Blocks[Segment]:
    limits = min(engine.block_documents, MOST_CASES), _MOST_ENTRIES, _MOST_BYTES

    def built(held: list[Texts]) -> Segment:
        cases = Texts.joined(held)
        return Segment(Content(cases.table.combine_chunks(), cases.terms, index(cases)))

    def gathered(blocks: Iterator[Texts]) -> Iterator[list[Texts]]:
        held: list[Texts] = []
        sizes = 0, 0, 0
        for block in filter(len, blocks):
            own = len(block), len(block.terms.indices), block.table.nbytes
            if held and any(size > limit for size, limit in zip(add(sizes, own), limits, strict=True)):
                yield held
                held, sizes = [], (0, 0, 0)
            held.append(Texts(block.table, block.terms))
            sizes = add(sizes, own)
        if held:
            yield held

    return texts.map_partitions(gathered).map(built)


def _among(
    keys: np.ndarray, brief: tuple[np.ndarray, np.ndarray, pa.Table]
) -> tuple[list[np.ndarray], Census]:
    own, is_live, table = brief
    rows = positions_in(own, keys)
    rows = np.unique(rows[(rows >= 0) & is_live[rows]])
    return [own[rows]], Census.of(table.take(rows)) if len(rows) else Census()


def _rebuilt(parts: Sequence[Part], index: Indexer, engine: EngineSettings) -> Part:
    rows = sum(part.rows - len(part.removed) for part in parts)
    segments = union([part.live for part in parts], math.ceil(rows / MOST_CASES))
    if isinstance(segments, LocalBlocks) and segments.cluster and rows > 2 * MOST_CASES:
        segments = segments.cluster.spread(segments.items)
    texts = segments.map(lambda segment: segment.texts.where(segment.is_live))
    return Part(in_segments(texts, index, engine).settled(engine, "merging cases"), rows)
