"""Some links, with the cases that they name. No id, however it is spelt, is in two such blocks."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featsel.base.arrays import conformed, id_keys, mask_of, positions_in, whole, with_columns
from featsel.documents.links import Pair, pair_table, spelling, spellings
from featsel.record.tombstones import Tombstones
from featsel.search.carrying import Carried
from featsel.search.facts import ENDS
from featsel.search.link_states import (
    BY_PEOPLE,
    CARRIED,
    DISTINCT,
    FORGOTTEN,
    MENTIONED,
    REJECTED,
    STAND_IN,
    STANDING,
    STRENGTHS,
    UNLINKED,
)
from featsel.search.originals import Originals
from featsel.search.problems import Problems, pair_keys
from featsel.search.stand_ins import stand_ins

PAIRS = pa.schema({"left": pa.string(), "right": pa.string(), "state": pa.int8(), "revision": pa.int64()})
# Each linked case with its problem's first report and size, and whether it is linked to an earlier case.
LEAVES = pa.schema({"key": pa.int64(), "first": pa.int64(), "reports": pa.int64(), "is_repeat": pa.bool_()})
_BY_NAMES = [("left", "ascending"), ("right", "ascending")]


@dataclass(frozen=True)
class LinkCounts:
    by_state: Counter[int]
    joined: int  # the links whose cases are both in

    def __add__(self, other: "LinkCounts") -> "LinkCounts":
        return LinkCounts(self.by_state + other.by_state, self.joined + other.joined)

    def in_state(self, *states: int) -> int:
        return sum(self.by_state[state] for state in states)

    @property
    def waiting(self) -> int:
        return self.in_state(*STANDING) - self.joined


@dataclass(frozen=True, eq=False)
class LinkBlock:
    """Links have no direction. One counts while both its cases are in, and until then it waits.

    Each change gives this very block if it changes nothing.
    """

    pairs: pa.Table = field(default_factory=PAIRS.empty_table)
    ends: pa.Table = field(default_factory=ENDS.empty_table)  # the cases that the pairs name
    removed: tuple[str, ...] = ()  # the ids of linked cases that have gone

    def __reduce__(self) -> tuple:
        return LinkBlock, (self.pairs, self.ends, self.removed)

    @staticmethod
    def joined(blocks: Sequence["LinkBlock"]) -> "LinkBlock":
        pairs = pa.concat_tables([block.pairs for block in blocks]).sort_by(_BY_NAMES)
        ends = pa.concat_tables([block.ends for block in blocks]).sort_by("id")
        removed = sorted(name for block in blocks for name in block.removed)
        return LinkBlock(pairs.combine_chunks(), ends.combine_chunks(), tuple(removed))

    def counts(self) -> LinkCounts:
        states = np.bincount(self.pairs["state"].to_numpy())
        return LinkCounts(Counter(dict(enumerate(states.tolist()))), len(self.edges))

    @cached_property
    def edges(self) -> np.ndarray:
        """The two rows of `ends` of each link that counts."""
        ids = whole(self.ends["id"])
        sides = [pc.index_in(self.standing[side], ids).fill_null(-1).to_numpy() for side in ("left", "right")]
        rows = np.stack(sides, axis=1)
        return rows[(rows >= 0).all(axis=1)]

    @cached_property
    def standing(self) -> pa.Table:
        """The pairs that are linked."""
        return self.in_state(*STANDING)

    @cached_property
    def problems(self) -> Problems:
        return Problems.of(self.ends, self.edges)

    @cached_property
    def carried(self) -> Carried:
        problems, ends = self.problems, self.ends
        firsts = ends.filter(np.isin(ends["key"].to_numpy(), problems.firsts[problems.sizes > 1]))
        marked = np.column_stack(_keys_of(self.in_state(DISTINCT)))
        return Carried(problems, Originals(firsts.sort_by("key")), np.concatenate([marked, marked[:, ::-1]]))

    @cached_property
    def leaves(self) -> pa.Table:
        keys = self.problems.keys
        are_repeats = positions_in(self.problems.repeats, keys) >= 0
        firsts = self.problems.first_keys(keys)
        _, numbers, sizes = np.unique(firsts, return_inverse=True, return_counts=True)
        return pa.table([keys, firsts, sizes[numbers], are_repeats], schema=LEAVES)

    @cached_property
    def rejected(self) -> np.ndarray:
        """The ascending `pair_keys` of the pairs that a person has parted. No backlog proposes them."""
        return np.sort(pair_keys(*_keys_of(self.in_state(*REJECTED))))

    @cached_property
    def spellings(self) -> pa.Array:
        """Of all the ids that the pairs name."""
        return spellings(self._names)

    @property
    def case_ids(self) -> pa.Array:
        """Of the linked cases, and of those that have gone."""
        return pa.concat_arrays([whole(self.ends["id"]), pa.array(self.removed, pa.string())])

    def ids_of(self, keys: np.ndarray) -> list[tuple[int, str]]:
        """Those of some keys that a linked case has, each with its id."""
        cases = self.ends.filter(np.isin(self.ends["key"].to_numpy(), keys))
        return list(zip(cases["key"].to_pylist(), cases["id"].to_pylist(), strict=True))

    def reports_with(self, key: int) -> list[str]:
        """The ids of all the reports of a case's problem. It is empty for a case that no link names."""
        if key not in self.ends["key"].to_numpy():
            return []
        return [name for _, name in self.ids_of(self.problems.members(key))]

    def partners(self, name: str, distinct: bool = False) -> list[str]:
        """The ids that a link joins to this one, or else those that a person has parted from it."""
        pairs = self.in_state(*REJECTED) if distinct else self.standing
        rights = pairs["right"].filter(pc.equal(pairs["left"], name))
        lefts = pairs["left"].filter(pc.equal(pairs["right"], name))
        return rights.to_pylist() + lefts.to_pylist()

    def lasting(self, since: int = -1) -> pa.Table:
        """The pairs that outlive a fit, and have changed since a revision of the record."""
        is_lasting = mask_of(_are_in(self.pairs, *BY_PEOPLE, CARRIED))
        return self.pairs.filter(pa.array(is_lasting & (self.pairs["revision"].to_numpy() > since)))

    def in_state(self, *states: int) -> pa.Table:
        return self.pairs.filter(_are_in(self.pairs, *states))

    def with_rows(self, rows: pa.Table, found: pa.Table) -> "LinkBlock":
        """With more rows, and with each name spelt as its case, which may just have been found, spells it."""
        if not (len(found) or len(rows)):
            return self
        found_ids = whole(found["id"])
        ends = pa.concat_tables([self.ends.filter(pc.invert(pc.is_in(self.ends["id"], found_ids))), found])
        is_end = pc.is_in(self._names, whole(ends["id"]))
        misspelt = self._names.filter(pc.and_not(pc.is_in(self.spellings, spellings(found_ids)), is_end))
        is_misspelt = pc.or_(*(pc.is_in(self.pairs[side], misspelt) for side in ("left", "right")))
        # In order, since rows come from a cluster in any.
        rows = pa.concat_tables([self.pairs.filter(is_misspelt), rows.sort_by(_BY_NAMES)])
        # A name that waits keeps its first spelling.
        known = self._names.filter(pc.is_in(self.spellings, spellings(_names(rows)))).to_pylist()
        named_ends = ends["id"].filter(pc.is_in(ends["id"], _names(rows)))
        cases = {*found_ids.to_pylist(), *named_ends.to_pylist()}
        pairs = _overlaid(self.pairs.filter(pc.invert(is_misspelt)), _respelt(rows, cases, known))
        ends = _named_in(ends, pairs)
        if pairs.equals(self.pairs) and ends.equals(self.ends):
            return self
        return self._followed_by(
            LinkBlock(pairs, ends, tuple(name for name in self.removed if name not in cases))
        )

    def with_known_rows(self, rows: pa.Table, found: pa.Table) -> "LinkBlock":
        """`with_rows`, for those rows whose ids are both among the cases that were found."""
        known = whole(spellings(found["id"]))
        are_known = [pc.is_in(spellings(rows[side]), known) for side in ("left", "right")]
        return self.with_rows(rows.filter(pc.and_(*are_known)), found)

    def with_mentions(self, rows: pa.Table, found: pa.Table) -> "LinkBlock":
        """The rows are what some comments name now, and in the state FORGOTTEN what they named before."""
        now = rows.filter(_are_in(rows, MENTIONED))
        gone = set(_as_spelt(rows.filter(_are_in(rows, FORGOTTEN)))) - set(_as_spelt(now))
        block = self
        if gone:
            is_gone = np.array([pair in gone for pair in _as_spelt(self.pairs)], bool)
            is_gone &= mask_of(_are_in(self.pairs, MENTIONED))
            pairs = self.pairs.filter(pa.array(~is_gone))
            block = self._followed_by(LinkBlock(pairs, _named_in(self.ends, pairs), self.removed))
        return block.with_rows(now, found)

    def taking_over(self, rows: pa.Table, cases: pa.Table) -> "LinkBlock":
        """`with_rows`, where the cases that have no key are those that an earlier model had linked.

        One that is no longer there still holds its problem together.
        """
        block = self.with_rows(rows, cases.filter(cases["key"].is_valid()))
        earlier = whole(cases["id"].filter(cases["key"].is_null()))
        gone = block._absent.filter(pc.is_in(block._absent, earlier)).to_pylist()
        return replace(block, removed=tuple(sorted(gone))) if gone else block

    def without(self, keys: np.ndarray) -> "LinkBlock":
        """Once those cases are removed. Their links wait for them again."""
        is_gone = np.isin(self.ends["key"].to_numpy(), keys)
        if not is_gone.any():
            return self
        removed = tuple(sorted({*self.removed, *self.ends["id"].filter(is_gone).to_pylist()}))
        return self._followed_by(replace(self, ends=self.ends.filter(~is_gone), removed=removed))

    def held_together(self, tombstones: Tombstones, revision: int, purges: bool = False) -> "LinkBlock":
        """Keep the reports of a removed case one problem, and leave no trace of a purged id.

        With `purges`, none is left of any case that has gone.
        """
        is_stand_in = mask_of(_are_in(self.pairs, STAND_IN))
        if not (len(tombstones) or self.removed or is_stand_in.any()):
            return self
        absent = self._absent.to_pylist()
        keys = id_keys(absent) if len(tombstones) else np.zeros(len(absent), np.int64)
        gone = set(compress(absent, np.isin(keys, tombstones.keys)))
        gone |= set(self.removed).intersection(absent)
        purged = gone if purges else set(compress(absent, np.isin(keys, tombstones.purged)))
        if not (gone or is_stand_in.any()):
            return self
        real = replace(self, pairs=self.pairs.filter(pa.array(~is_stand_in)))
        lasting = _rows(stand_ins(real.standing, purged, self.ends), CARRIED, revision)
        passing = _rows(stand_ins(real.standing, gone, self.ends) if gone != purged else [], STAND_IN, 0)
        erased = pa.array(sorted(purged), pa.string())
        is_erased = pc.or_(pc.is_in(real.pairs["left"], erased), pc.is_in(real.pairs["right"], erased))
        pairs = _overlaid(real.pairs.filter(pc.invert(is_erased)), pa.concat_tables([lasting, passing]))
        removed = tuple(sorted(gone - purged))
        if pairs.equals(self.pairs) and removed == self.removed:
            return self
        return self._followed_by(LinkBlock(pairs, _named_in(self.ends, pairs), removed))

    @cached_property
    def _names(self) -> pa.Array:
        return _names(self.pairs)

    @cached_property
    def _absent(self) -> pa.Array:
        """The ids that the pairs name, and that no case has."""
        return self._names.filter(pc.invert(pc.is_in(self._names, whole(self.ends["id"]))))

    def _followed_by(self, changed: "LinkBlock") -> "LinkBlock":
        """The changed links, whose problems are grown again only where they differ from these."""
        if "problems" in vars(self):
            vars(changed)["problems"] = self.problems.regrown(changed.ends, changed.edges)
        return changed


def spellings_in(pairs: pa.Table) -> pa.Array:
    return spellings(_names(pairs))


def _keys_of(pairs: pa.Table) -> list[np.ndarray]:
    return [id_keys(pairs[side].to_pylist()) for side in ("left", "right")]


def _as_spelt(pairs: pa.Table) -> list[frozenset[str]]:
    sides = (spellings(pairs[side]).to_pylist() for side in ("left", "right"))
    return list(map(frozenset, zip(*sides, strict=True)))


def _rows(pairs: Sequence[Pair], state: int, revision: int) -> pa.Table:
    return conformed(with_columns(pair_table(pairs), state=state, revision=revision), PAIRS)


def _respelt(rows: pa.Table, cases: set[str], waiting: Sequence[str]) -> pa.Table:
    """Each pair in the order of its names, which are spelt as their cases' are. None names one case twice."""
    usual = {spelling(name): name for name in [*sorted(waiting, reverse=True), *sorted(cases, reverse=True)]}

    def spelt(name: str) -> str:
        return name if name in cases else usual.setdefault(spelling(name), name)

    pairs = [
        sorted(map(spelt, pair))
        for pair in zip(rows["left"].to_pylist(), rows["right"].to_pylist(), strict=True)
    ]
    lefts, rights = (pa.array([pair[side] for pair in pairs], pa.string()) for side in (0, 1))
    return with_columns(rows, left=lefts, right=rights).filter(pc.not_equal(lefts, rights))


def _overlaid(pairs: pa.Table, rows: pa.Table) -> pa.Table:
    """The pairs with new rows laid over them, in order. Only the pairs that those name are looked at."""
    if not len(rows):
        return pairs
    rows = _without_repeats(rows)
    names = whole(_joined_names(rows))
    is_named = pc.is_in(_joined_names(pairs), names)
    # Python looks only at the rows that have a rival.
    numbers = pc.dictionary_encode(names).indices.to_numpy()
    has_rival = (np.bincount(numbers)[numbers] > 1) | mask_of(pc.is_in(names, whole(_joined_names(pairs))))
    merged = {(row["left"], row["right"]): row for row in pairs.filter(is_named).to_pylist()}
    for row in rows.filter(pa.array(has_rival)).to_pylist():
        old = merged.setdefault((row["left"], row["right"]), row)
        is_stronger = STRENGTHS[row["state"]] > STRENGTHS[old["state"]]
        is_marked = row["state"] in BY_PEOPLE and row["state"] != old["state"]
        # Only a rejection can be forgotten, and a pair that is distinct has no link to take back.
        is_void = (row["state"] == FORGOTTEN and old["state"] not in REJECTED) or (
            row["state"],
            old["state"],
        ) == (UNLINKED, DISTINCT)
        if is_stronger or (is_marked and not is_void):
            merged[row["left"], row["right"]] = row
    both = pa.concat_tables(
        [
            pairs.filter(pc.invert(is_named)),
            rows.filter(pa.array(~has_rival)),
            pa.Table.from_pylist(list(merged.values()), PAIRS),
        ]
    )
    return both.sort_by(_BY_NAMES).combine_chunks()


def _without_repeats(rows: pa.Table) -> pa.Table:
    """Where all say the same of their pairs, the first row of each will do."""
    if len(rows["state"].unique()) > 1:
        return rows
    numbers = pc.dictionary_encode(whole(_joined_names(rows))).indices.to_numpy()
    return rows.take(np.unique(numbers, return_index=True)[1])


def _named_in(ends: pa.Table, pairs: pa.Table) -> pa.Table:
    return ends.filter(pc.is_in(ends["id"], _names(pairs))).sort_by("id").combine_chunks()


def _are_in(pairs: pa.Table, *states: int) -> pa.ChunkedArray:
    return pc.is_in(pairs["state"], pa.array(states, pa.int8()))


def _joined_names(pairs: pa.Table) -> pa.ChunkedArray:
    return pc.binary_join_element_wise(pairs["left"], pairs["right"], "\0")


def _names(pairs: pa.Table) -> pa.Array:
    return pa.concat_arrays([whole(pairs["left"]), whole(pairs["right"])]).unique()
