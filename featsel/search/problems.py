"""Which cases are one problem, as it was known at any moment.

A problem is a connected component of the links, and a link is known once both its cases have arrived. Each
link that joins two problems is a node above them in a tree. So a case's problem at some moment is its highest
ancestor from before that moment.
"""

from array import array
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from featsel.base.arrays import NO_KEYS, mix, offsets_of, positions_in, sorted_distinct, spans
from featsel.base.compiled import Kernel, frozen
from featsel.base.key_table import KeyTable, place_of
from featsel.documents.ids import natural_key
from featsel.engine.sending import SentOnce
from featsel.text.dates import NO_TIME

NEVER = np.iinfo(np.int64).max
# What a query knows of a case's problem: its first report's key, its number of reports, the last one's time
# if there are several, and whether a person told the query and the case apart. The last column is for
# learning alone: the first report by all the links, later ones too.
FIRST, REPORTS, LAST, IS_DISTINCT, FINAL_FIRST, _KNOWN = range(6)
_OF_NODES = ("known_at", "sizes", "firsts", "last_times")


def arrivals(keys: np.ndarray, times: np.ndarray, is_timed: bool) -> np.ndarray:
    """When each case arrived. Without times any order will do to learn by, so its key gives a late one."""
    return times if is_timed else (keys >> 2) + 2**61


def pair_keys(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """A hash of each pair of keys, whichever comes first."""
    return (mix(left) + mix(right)).view(np.int64)


@dataclass(frozen=True)
class Problems(SentOnce):
    """Nodes are numbered from the leaves, which are the linked cases in the order of their keys."""

    keys: np.ndarray
    parents: np.ndarray  # a root is its own
    known_at: np.ndarray  # for a leaf, its own arrival
    sizes: np.ndarray
    firsts: np.ndarray  # the key of the earliest case
    last_times: np.ndarray
    repeats: np.ndarray  # the ascending keys of the cases that are linked to an earlier one
    links: np.ndarray = field(default_factory=lambda: NO_KEYS.reshape(0, 2))  # their keys, for `regrown`

    @staticmethod
    def of(cases: pa.Table, links: np.ndarray) -> "Problems":
        """`cases` have an id, a key and a time, and each link is two of their rows."""
        by_key = np.argsort(cases["key"].to_numpy())
        cases, links = cases.select(["id", "key", "time"]).take(by_key), np.argsort(by_key)[links]
        keys, times = cases["key"].to_numpy(), cases["time"].to_numpy()
        arrived = np.where(times == NO_TIME, arrivals(keys, times, is_timed=False), times)
        ages = _ranks_by_age(times, cases["id"])
        tree = _Tree(arrived, times, ages)
        in_turn = links[np.argsort(arrived[links].max(axis=1), kind="stable")]
        for left, right in zip(*map(_numbers, in_turn.T), strict=True):
            tree.join(left, right)
        turns = np.argsort(np.lexsort((ages, arrived)))
        later = np.where(turns[links[:, 0]] >= turns[links[:, 1]], links[:, 0], links[:, 1])
        return Problems(
            keys,
            parents=np.array(tree.parents, np.int64),
            known_at=np.array(tree.known_at, np.int64),
            sizes=np.array(tree.sizes, np.int64),
            firsts=keys[np.array(tree.firsts, np.int64)],
            last_times=np.array(tree.last_times, np.int64),
            repeats=sorted_distinct(keys[later]),
            links=keys[links],
        )

    @staticmethod
    def joined(parts: Sequence["Problems"]) -> "Problems":
        """Trees that have no case in common, numbered as one forest."""

        def end_to_end(name: str) -> np.ndarray:
            return np.concatenate([NO_KEYS, *(getattr(part, name) for part in parts)])

        starts = offsets_of(np.array([len(part.sizes) for part in parts], np.int64))
        leaves = spans(starts[:-1], np.array([len(part.keys) for part in parts], np.int64))
        is_leaf = np.zeros(starts[-1], bool)
        is_leaf[leaves] = True
        by_key = np.argsort(end_to_end("keys"))
        order = np.concatenate([leaves[by_key], np.flatnonzero(~is_leaf)])
        parents = end_to_end("parents") + starts[:-1].repeat(np.diff(starts))
        return Problems(
            end_to_end("keys")[by_key],
            parents=np.argsort(order)[parents[order]],
            repeats=np.sort(end_to_end("repeats")),
            **{name: end_to_end(name)[order] for name in _OF_NODES},
        )

    def only(self, keys: np.ndarray) -> "Problems":
        """The leaves of those of some cases that are linked, and all the nodes above them."""
        leaves = positions_in(self.keys, sorted_distinct(keys))
        nodes = leaves[leaves >= 0]
        for jump in self._jumps:
            nodes = sorted_distinct(nodes, jump[nodes])
        return self._take(nodes)

    def regrown(self, cases: pa.Table, links: np.ndarray) -> "Problems":
        """What `of` would give, by growing only the problems in which a case or a link has changed."""
        keys, times = cases["key"].to_numpy(), cases["time"].to_numpy()
        leaves = len(self.keys)
        old_links, new_links = pair_keys(*self.links.T), pair_keys(*keys[links].T)
        places = positions_in(self.keys, keys)
        is_unchanged = np.zeros(leaves, bool)
        is_unchanged[places[places >= 0]] = self.last_times[places[places >= 0]] == times[places >= 0]
        relinked = np.concatenate(
            [self.links[~np.isin(old_links, new_links)], keys[links][~np.isin(new_links, old_links)]]
        )
        is_unchanged &= ~np.isin(self.keys, relinked)
        stays = ~np.isin(self._roots, self._roots[:leaves][~is_unchanged])
        is_regrown = ~np.append(stays[:leaves], False)[places]
        own_links = (np.cumsum(is_regrown) - 1)[links[is_regrown[links[:, 0]]]]
        grown = Problems.of(cases.filter(pa.array(is_regrown)), own_links)
        return replace(Problems.joined([self._take(np.flatnonzero(stays)), grown]), links=keys[links])

    def members(self, key: int) -> np.ndarray:
        """The keys of all the reports of a linked case's problem."""
        roots = self._roots[: len(self.keys)]
        return self.keys[roots == roots[self.keys.searchsorted(key)]]

    def first_keys(self, keys: np.ndarray) -> np.ndarray:
        """The key of the first case of each case's problem, which is its own if it stands alone."""
        leaves = positions_in(self.keys, keys)
        return np.where(leaves >= 0, self.firsts[self._roots[leaves]], keys) if len(self.keys) else keys

    def describe(self, keys: np.ndarray, queries: np.ndarray, moments: np.ndarray, known: np.ndarray) -> None:
        """Put into the linked cases' rows of `known` their problems just before each query's moment."""
        if len(self.keys):
            # Queries that know all the links go straight to the root.
            jumps = self._roots[None] if set(moments.tolist()) == {NEVER} else self._jumps
            leaves = self._leaves.layout(len(keys))
            _describe.suiting(20 * len(keys))(keys, queries, moments, *leaves, jumps, *self._nodes, known)

    def _take(self, nodes: np.ndarray) -> "Problems":
        """Some ascending nodes, among which are their parents."""
        keys = self.keys[nodes[nodes < len(self.keys)]]
        return Problems(
            keys,
            parents=nodes.searchsorted(self.parents[nodes]),
            repeats=keys[positions_in(self.repeats, keys) >= 0],
            **{name: getattr(self, name)[nodes] for name in _OF_NODES},
        )

    @cached_property
    def _leaves(self) -> KeyTable:
        return KeyTable(self.keys)

    @cached_property
    def _nodes(self) -> list[np.ndarray]:
        return [self._roots, *(frozen(getattr(self, name)) for name in _OF_NODES)]

    @cached_property
    def _jumps(self) -> np.ndarray:
        return frozen(np.array(list(_ancestors(self.parents))))

    @cached_property
    def _roots(self) -> np.ndarray:
        return frozen(deque(_ancestors(self.parents), maxlen=1).pop())


def standing_alone(keys: np.ndarray) -> np.ndarray:
    """What is known of the problems of cases that no link names."""
    known = np.zeros((len(keys), _KNOWN), np.int64)
    known[:, FIRST] = known[:, FINAL_FIRST] = keys
    known[:, REPORTS] = 1
    return known


@Kernel
def _describe(
    keys: np.ndarray, queries: np.ndarray, moments: np.ndarray, leaves: np.ndarray, slots: np.ndarray,
    jumps: np.ndarray, roots: np.ndarray, known_at: np.ndarray, sizes: np.ndarray, firsts: np.ndarray,
    last_times: np.ndarray, known: np.ndarray,
) -> None:  # fmt: skip
    for row, key in enumerate(keys):
        leaf = place_of(key, leaves, slots)
        if leaf < 0:
            continue
        node = leaf
        for level in range(len(jumps) - 1, -1, -1):
            above = jumps[level, node]
            node = above if known_at[above] < moments[queries[row]] else node
        known[row, FIRST], known[row, FINAL_FIRST] = firsts[node], firsts[roots[leaf]]
        known[row, REPORTS], known[row, LAST] = sizes[node], last_times[node]


class _Tree:
    """Kruskal's tree, grown one link at a time in the order in which they became known."""

    def __init__(self, arrived: np.ndarray, times: np.ndarray, ages: np.ndarray) -> None:
        self.parents, self.firsts, self._tops = (_numbers(np.arange(len(times))) for _ in range(3))
        self.known_at, self.last_times, self._ages = map(_numbers, (arrived, times, ages))
        self.sizes = _numbers(np.ones(len(times)))

    def join(self, left: int, right: int) -> None:
        one, other, node = self._top(left), self._top(right), len(self.parents)
        if one == other:
            return
        self.known_at.append(max(self.known_at[left], self.known_at[right]))
        self.sizes.append(self.sizes[one] + self.sizes[other])
        self.firsts.append(min(self.firsts[one], self.firsts[other], key=self._ages.__getitem__))
        self.last_times.append(max(self.last_times[one], self.last_times[other]))
        self.parents.append(node)
        self._tops.append(node)
        self.parents[one] = self._tops[one] = self.parents[other] = self._tops[other] = node

    def _top(self, node: int) -> int:
        tops = self._tops
        while tops[node] != node:
            tops[node] = tops[tops[node]]
            node = tops[node]
        return node


def _ranks_by_age(times: np.ndarray, ids: pa.ChunkedArray) -> np.ndarray:
    """By time, with the undated last. Ids order the cases that share one."""
    _, numbers, sizes = np.unique(times, return_inverse=True, return_counts=True)
    tied, by_id = np.flatnonzero(sizes[numbers] > 1), np.zeros(len(times), np.int64)
    names = list(map(natural_key, ids.take(tied).to_pylist()))
    by_id[tied[sorted(range(len(tied)), key=names.__getitem__)]] = np.arange(len(tied))
    return np.argsort(np.lexsort((by_id, times, times == NO_TIME)))


def _numbers(values: np.ndarray) -> array:
    """As quick to loop over as a list, in a fifth of the memory."""
    return array("q", values.astype(np.int64).tobytes())


def _ancestors(parents: np.ndarray) -> Iterator[np.ndarray]:
    """Each node's ancestor 1, 2, 4, ... steps up, until all are roots."""
    yield (above := parents)
    while not np.array_equal(further := above[above], above):
        yield (above := further)
