"""Changing links that fill many blocks: they are dealt again, so that pairs with an id in common meet."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pyarrow as pa

from featsel.base.arrays import conformed, with_columns
from featsel.base.errors import FeatselError
from featsel.base.settings import MAX_LINKS, EngineSettings
from featsel.documents.links import PairTable
from featsel.engine.blocks import Blocks, LocalBlocks, union
from featsel.engine.components import ROOTS, components
from featsel.engine.shuffles import Side, cogrouped, groups_for, joined, values_at
from featsel.engine.skew import common_keys
from featsel.search.facts import ENDS
from featsel.search.link_block import PAIRS, LinkBlock, spellings_in
from featsel.search.link_ends import name_keys

# What a block becomes, given the new PAIRS and the ENDS that belong to it.
Update = Callable[[LinkBlock, pa.Table, pa.Table], LinkBlock]

# All that is dealt goes as rows of one table, so that one shuffle moves it. The blocks' own rows are step 0.
_PAIR, _CASE, _REMOVED = range(3)
_PAIRS = pa.schema([column.with_name(f"pair_{column.name}") for column in PAIRS])  # a case has a state too
_ROWS = pa.schema([("step", pa.int32()), ("kind", pa.int8()), ("name", pa.int64()), *_PAIRS, *ENDS])
_ROWS_TO_A_PAIR = 3  # itself and its two cases


@dataclass(frozen=True)
class Step:
    """One change, and what it brings."""

    update: Update
    pairs: PairTable = field(default_factory=PairTable)
    cases: Blocks[pa.Table] = field(default_factory=lambda: LocalBlocks([]))


@dataclass(frozen=True)
class Revision:
    """Some blocks of so many pairs, and the steps that lead on from them.

    Each revision starts from those blocks again. Were it built on the last one's outcome, which it must read
    several times, Spark's plan would grow several times over with each step.
    """

    blocks: Blocks[LinkBlock]
    size: int
    steps: tuple[Step, ...] = ()

    def then(self, step: Step) -> "Revision":
        return Revision(self.blocks, self.size, (*self.steps, step))

    @property
    def spellings(self) -> Blocks[pa.Array]:
        """Of all the ids that the pairs have ever named."""
        return self._pairs.map(spellings_in)

    def outcomes(self, engine: EngineSettings) -> Blocks[tuple[LinkBlock, bool]]:
        """The blocks after all the steps, each with whether the last one changed it."""
        count = self.size + sum(len(step.pairs) for step in self.steps)
        groups = groups_for(_ROWS_TO_A_PAIR * count, self.blocks)
        roots = components(self._pairs.map(_edges), count, engine)
        if count >= MAX_LINKS:
            roots = roots.settled(engine, "connecting links")
            _check_sizes(roots, groups)
        parts = [self.blocks.flat_map(_rows_of_block)]
        for number, step in enumerate(self.steps, 1):
            parts.append(step.pairs.tables.map(partial(_rows_of, number, _PAIR)))
            parts.append(step.cases.map(partial(_rows_of, number, _CASE)))
        routed = joined(Side(union(parts), "name"), Side(roots, "vertex", ROOTS), groups, _with_roots)
        dealt = cogrouped([Side(routed, "root")], groups, lambda rows: rows)
        return dealt.map(partial(_outcome, [step.update for step in self.steps]))

    @property
    def _pairs(self) -> Blocks[pa.Table]:
        return union(
            [self.blocks.map(lambda block: block.pairs), *(step.pairs.tables for step in self.steps)]
        )


def _edges(pairs: pa.Table) -> pa.Table:
    return pa.table({side: name_keys(pairs[side]) for side in ("left", "right")})


def _rows_of_block(block: LinkBlock) -> list[pa.Table]:
    removed = pa.table({"id": pa.array(block.removed, pa.string())})
    return [_rows_of(0, _PAIR, block.pairs), _rows_of(0, _CASE, block.ends), _rows_of(0, _REMOVED, removed)]


def _rows_of(step: int, kind: int, table: pa.Table) -> pa.Table:
    names = name_keys(table["left" if kind == _PAIR else "id"])
    table = table.rename_columns(_PAIRS.names) if kind == _PAIR else table
    return conformed(with_columns(table, step=step, kind=kind, name=names), _ROWS)


def _with_roots(rows: pa.Table, roots: pa.Table) -> pa.Table:
    """A case that no pair names is its own root, and its block will leave it out."""
    names = rows["name"].to_numpy()
    return with_columns(rows.drop(["name"]), root=values_at(roots, "vertex", names, "root", names))


def _outcome(updates: Sequence[Update], rows: pa.Table) -> tuple[LinkBlock, bool]:
    steps, kinds = rows["step"].to_numpy(), rows["kind"].to_numpy()

    def chosen(step: int, kind: int) -> pa.Table:
        table = rows.filter(pa.array((steps == step) & (kinds == kind)))
        return (
            table.select(_PAIRS.names).rename_columns(PAIRS.names)
            if kind == _PAIR
            else table.select(ENDS.names)
        )

    removed = tuple(chosen(0, _REMOVED)["id"].to_pylist())
    before = block = LinkBlock.joined([LinkBlock(chosen(0, _PAIR), chosen(0, _CASE), removed)])
    for step, update in enumerate(updates, 1):
        before, block = block, update(block, chosen(step, _PAIR), chosen(step, _CASE))
    return block, block is not before


def _check_sizes(roots: Blocks[pa.Table], groups: int) -> None:
    """One task must hold a whole problem."""
    keys: Blocks[np.ndarray] = roots.map(lambda table: table["root"].to_numpy())
    if len(common_keys(keys, MAX_LINKS + 1, groups)):
        raise FeatselError(
            f"The links make one problem of over {MAX_LINKS:,} ids, which is the limit. "
            "Check that none of them names a placeholder, such as 0."
        )
