"""The duplicate links of a case base, and the pairs marked as distinct: a table beside the segments.

Within the driver's budget the table is one block, which goes to every task that needs it. Past that it lies
in the cluster, and is joined with the cases by their keys.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import itemgetter
from typing import TypeVar

import numpy as np
import pyarrow as pa

from featsel.base.arrays import conformed, with_columns
from featsel.base.settings import MAX_LINKS, EngineSettings
from featsel.documents.links import PairTable, check_count
from featsel.engine.blocks import Blocks, Cluster, LocalBlocks, union
from featsel.engine.shuffles import Side, groups_for, joined, values_at
from featsel.record.tombstones import Tombstones
from featsel.search.carrying import Carried, carried_to
from featsel.search.facts import ENDS
from featsel.search.link_block import LEAVES, PAIRS, LinkBlock, LinkCounts, spellings_in
from featsel.search.link_ends import all_cases_named
from featsel.search.link_groups import Revision, Step, Update
from featsel.search.link_states import FORGOTTEN, MENTIONED
from featsel.search.segment import Brief

Item = TypeVar("Item")
# In the driver's memory, a pair takes so many bytes with its cases and its problem.
_BYTES_IN_A_PAIR = 500
# Whatever the budget, a few pairs are not worth a job.
_ALWAYS_HELD = 1_000
_NOTHING: Blocks[pa.Table] = LocalBlocks([])


def most_held(engine: EngineSettings, cluster: Cluster | None) -> float:
    """How many pairs the driver may hold."""
    return max(engine.budget_bytes // _BYTES_IN_A_PAIR, _ALWAYS_HELD) if cluster else math.inf


@dataclass(frozen=True, eq=False)
class Links:
    """Each change gives these very links if it changes nothing."""

    blocks: Blocks[LinkBlock] = field(default_factory=lambda: LocalBlocks([LinkBlock()]))
    size: int = 0  # of pairs, in any state
    engine: EngineSettings = field(default_factory=EngineSettings)
    made_by: Revision | None = None  # for blocks that are neither held nor stored

    @staticmethod
    def of(block: LinkBlock, engine: EngineSettings) -> "Links":
        return Links(LocalBlocks([block]), len(block.pairs), engine)

    @property
    def held(self) -> LinkBlock | None:
        """All the links, if they are one block in this process."""
        blocks = self.blocks
        return blocks.items[0] if isinstance(blocks, LocalBlocks) and len(blocks.items) == 1 else None

    @cached_property
    def whole(self) -> LinkBlock:
        """All the links in this process, for a service or an evaluation."""
        if self.held:
            return self.held
        check_count(self.size)
        return LinkBlock.joined(self.blocks.collect("reading links"))

    @cached_property
    def counts(self) -> LinkCounts:
        return self.blocks.aggregate(LinkBlock.counts, "counting links")

    @cached_property
    def homes(self) -> set[str]:
        """The stored files or folders that hold these very links."""
        return set()

    def reports_with(self, key: int) -> list[str]:
        """The ids of all the reports of a case's problem. It is empty for a case that no link names."""
        return self.blocks.aggregate(lambda block: block.reports_with(key), "reading a problem")

    def ids_of(self, keys: np.ndarray) -> dict[int, str]:
        """Of some linked cases."""
        return dict(self.blocks.aggregate(lambda block: block.ids_of(keys), "naming problems"))

    def in_state(self, *states: int) -> PairTable:
        return PairTable.counted(self.blocks.map(lambda block: block.in_state(*states)))

    def lasting(self, since: int = -1) -> PairTable:
        """The pairs that outlive a fit, and have changed since a revision of the record."""
        return PairTable.counted(self.blocks.map(lambda block: block.lasting(since)))

    def with_leaves(self, tables: Blocks[pa.Table], column: str, count: int) -> Blocks[pa.Table]:
        """That many rows, with the other columns of LEAVES for the case whose key is in a column."""

        def described(table: pa.Table, leaves: pa.Table) -> pa.Table:
            keys = table[column].to_numpy()
            alone = {"first": keys, "reports": 1, "is_repeat": False}
            return with_columns(
                table, **{name: values_at(leaves, "key", keys, name, alone[name]) for name in alone}
            )

        leaves = Side(self.blocks.map(lambda block: block.leaves), "key", LEAVES)
        return joined(Side(tables, column), leaves, groups_for(count + 2 * self.size, tables), described)

    def carried_by(
        self,
        items: Blocks[Item],
        keys_of: Callable[[Item], np.ndarray],
        count: int,
        briefs: Blocks[Item] | None = None,
    ) -> Blocks[tuple[Item, Carried]]:
        """Each item with the problems of its cases, of which there are `count` in all.

        `briefs` have the same keys as the items, and are quicker to read.
        """
        if self.held:
            carried = self.held.carried
            return items.map(lambda item: (item, carried))
        keys = (briefs or items).map(keys_of)
        return carried_to(items, keys_of, keys, count, self.blocks.map(lambda block: block.carried))

    def with_pairs(self, pairs: PairTable, state: int, briefs: Blocks[Brief], revision: int = 0) -> "Links":
        """With those pairs in that state, and their cases looked for among those."""
        return self.with_rows(_in_state(pairs, state, revision), briefs)

    def with_rows(self, rows: PairTable, briefs: Blocks[Brief]) -> "Links":
        """The same for pairs that have their states and revisions."""
        return self._updated(LinkBlock.with_rows, rows, briefs) if rows else self

    def with_known_mentions(self, pairs: PairTable, briefs: Blocks[Brief]) -> "Links":
        """With those that join two cases. A number in a comment may be a pull request's, or nothing's."""
        return (
            self._updated(LinkBlock.with_known_rows, _in_state(pairs, MENTIONED), briefs) if pairs else self
        )

    def with_mentions(self, before: PairTable, now: PairTable, briefs: Blocks[Brief]) -> "Links":
        """Once some tickets' comments, which named the first pairs, name the second."""
        rows = _in_state(before, FORGOTTEN) + _in_state(now, MENTIONED)
        return self._updated(LinkBlock.with_mentions, rows, briefs) if rows else self

    def taking_over(self, earlier: "Links", briefs: Blocks[Brief]) -> "Links":
        """A fit's own links, with the earlier ones that outlive a fit."""
        if not earlier.size:
            return self
        names = earlier.blocks.map(lambda block: conformed(pa.table({"id": block.case_ids}), ENDS))
        names = self._placed(names, earlier.size, briefs.cluster)
        return self._updated(LinkBlock.taking_over, earlier.lasting(), briefs, names)

    def met_by(self, briefs: Blocks[Brief]) -> "Links":
        """Once new cases have come, which links may have been waiting for."""
        if not self.size:
            return self
        found = all_cases_named(
            briefs, LocalBlocks([self.held.spellings]) if self.held else self._revision.spellings
        )
        found = found.settled(self._in_the_cluster, "finding linked cases")
        if not found.aggregate(len, "finding linked cases"):
            return self
        return self._after(Step(LinkBlock.with_rows, cases=found), briefs.cluster)

    def without(self, keys: np.ndarray) -> "Links":
        """Once those cases are removed. Their links wait for them again."""
        return self._each(lambda block: block.without(keys))

    def held_together(self, tombstones: Tombstones, revision: int, purges: bool = False) -> "Links":
        """Keep the reports of a removed case one problem, and leave no trace of a purged id."""
        return self._each(lambda block: block.held_together(tombstones, revision, purges))

    def in_blocks(self) -> Blocks[LinkBlock]:
        """In blocks that each fit a task, to be stored."""
        return self._revision.outcomes(self.engine).map(itemgetter(0)) if self.held else self.blocks

    def detached(self) -> "Links":
        """Cut off from the files and the input that they were read from."""
        if self.held:
            return self
        return Links(self.blocks.detached(self._in_the_cluster, "keeping links"), self.size, self.engine)

    @property
    def _revision(self) -> Revision:
        return self.made_by or Revision(self.blocks, self.size)

    @cached_property
    def _in_the_cluster(self) -> EngineSettings:
        """Links take far more room on the driver than their bytes, so `settled` must not bring them there."""
        return replace(self.engine, driver_budget_mb=0)

    def _placed(self, tables: Blocks[pa.Table], pairs: int, cluster: Cluster | None) -> Blocks[pa.Table]:
        """Tables about that many pairs: on the driver if it may hold them, and else in the cluster."""
        if pairs <= most_held(self.engine, cluster):
            return LocalBlocks(tables.collect("reading links"))
        if cluster and isinstance(tables, LocalBlocks):
            return cluster.spread(tables.items)
        return tables.settled(self._in_the_cluster, "reading links")

    def _updated(
        self, update: Update, rows: PairTable, briefs: Blocks[Brief], names: Blocks[pa.Table] = _NOTHING
    ) -> "Links":
        """`update` gets the rows, the cases that they name, and any other `names` as ENDS."""
        rows = replace(rows, tables=self._placed(rows.tables, len(rows), briefs.cluster))
        found = all_cases_named(briefs, rows.tables.map(spellings_in)) if rows else _NOTHING
        return self._after(Step(update, rows, union([found, names])), briefs.cluster)

    def _after(self, step: Step, cluster: Cluster | None) -> "Links":
        most = most_held(self.engine, cluster)
        # Past the limit on a problem's size, only dealing the links shows how large each is.
        stays_held = not step.pairs or self.size + len(step.pairs) <= min(most, MAX_LINKS - 1)
        if self.held and stays_held and isinstance(step.cases, LocalBlocks):
            pairs = pa.concat_tables([PAIRS.empty_table(), *step.pairs.tables.collect("reading links")])
            cases = pa.concat_tables([ENDS.empty_table(), *step.cases.items])
            return self._each(lambda block: step.update(block, pairs, cases))
        start = Revision(cluster.spread([self.held]), self.size) if cluster and self.held else self._revision
        revision = start.then(step)
        outcomes = revision.outcomes(self._in_the_cluster).settled(self._in_the_cluster, "linking cases")
        size, changes = outcomes.aggregate(lambda own: (len(own[0].pairs), int(own[1])), "counting links")
        if not changes:
            return self
        blocks = outcomes.map(itemgetter(0))
        if size <= most:
            return Links.of(LinkBlock.joined(blocks.collect("reading links")), self.engine)
        return Links(blocks, size, self.engine, revision)

    def _each(self, change: Callable[[LinkBlock], LinkBlock]) -> "Links":
        """For a change that joins no two blocks."""
        if self.held:
            changed = change(self.held)
            return self if changed is self.held else Links.of(changed, self.engine)
        if not self.blocks.aggregate(lambda block: int(change(block) is not block), "checking links"):
            return self
        blocks = self.blocks.map(change).settled(self._in_the_cluster, "changing links")
        size = blocks.aggregate(lambda block: len(block.pairs), "counting links")
        return Links(blocks, size, self.engine, self._revision.then(Step(lambda block, *_: change(block))))


def _in_state(pairs: PairTable, state: int, revision: int = 0) -> PairTable:
    return pairs.map(lambda table: conformed(with_columns(table, state=state, revision=revision), PAIRS))
