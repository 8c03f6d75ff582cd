"""The connected components of a graph whose edges need not fit in one place."""

import numpy as np
import pyarrow as pa

from featsel.base.arrays import run_starts, with_columns
from featsel.base.settings import EngineSettings
from featsel.engine.blocks import Blocks
from featsel.engine.shuffles import Side, cogrouped, groups_for, joined, values_at

# A component's root is its lowest vertex.
ROOTS = pa.schema({"vertex": pa.int64(), "root": pa.int64()})
_MOST_EDGES_IN_A_TASK = 2_000_000


def components(edges: Blocks[pa.Table], count: int, engine: EngineSettings) -> Blocks[pa.Table]:
    """The ROOTS of at most `count` edges, which are tables of two columns of 64-bit hashes.

    Each block finds its own components. Where blocks give one vertex several roots, those roots are
    connected, and that smaller graph is solved in the same way.
    """
    if count <= _MOST_EDGES_IN_A_TASK:
        together = edges.map(lambda table: with_columns(table, task=0))
        return cogrouped([Side(together, "task")], 1, _roots_of)
    groups = groups_for(2 * count, edges)
    roots = cogrouped([Side(edges.map(_roots_of), "vertex")], groups, _by_vertex)
    roots = roots.settled(engine, "connecting links")
    clashes = roots.map(_clashing_roots)
    merged = components(clashes, clashes.aggregate(len, "connecting links"), engine)

    def with_merged_roots(table: pa.Table, known: pa.Table) -> pa.Table:
        old_roots = table["root"].to_numpy()
        return with_columns(table, root=values_at(known, "vertex", old_roots, "root", old_roots))

    lowest = roots.map(lambda table: table.take(run_starts(table["vertex"].to_numpy())))
    return joined(Side(lowest, "root"), Side(merged, "vertex", ROOTS), groups, with_merged_roots)


def _roots_of(edges: pa.Table) -> pa.Table:
    from scipy.sparse import coo_matrix
    from scipy.sparse.csgraph import connected_components

    if not len(edges):
        return ROOTS.empty_table()
    ends = np.concatenate([column.to_numpy() for column in edges.columns[:2]])
    vertices, numbers = np.unique(ends, return_inverse=True)
    graph = coo_matrix((np.ones(len(edges), bool), np.split(numbers, 2)), (len(vertices), len(vertices)))
    _, labels = connected_components(graph, directed=False)
    _, lowest = np.unique(labels, return_index=True)
    return pa.table([vertices, vertices[lowest][labels]], schema=ROOTS)


def _by_vertex(roots: pa.Table) -> pa.Table:
    return roots.sort_by([("vertex", "ascending"), ("root", "ascending")])


def _clashing_roots(by_vertex: pa.Table) -> pa.Table:
    """An edge from each vertex's lowest root to each of its others."""
    starts, roots = run_starts(by_vertex["vertex"].to_numpy()), by_vertex["root"].to_numpy()
    lowest = roots[starts].repeat(np.diff(starts, append=len(roots)))
    return pa.table({"lowest": lowest, "other": roots}).filter(pa.array(lowest != roots))
