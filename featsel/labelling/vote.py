"""Merging the neighbours found in several case blocks, and the vote on the label."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featsel.arrays import PLACES, places_in_runs, ratio, run_starts
from featsel.engine.block import NO_LABEL, Block
from featsel.search.scan import nearest
from featsel.similarity.spaces import Space

CANDIDATES = pa.schema(
    {
        "query_id": pa.string(),
        "query_label": pa.int32(),
        "case_id": pa.string(),
        "case_key": pa.int64(),
        "case_label": pa.int32(),
        "similarity": pa.float64(),
        "overlaps": pa.bool_(),
    }
)


def candidates(queries: Block, cases: Block, space: Space, k: int) -> pa.Table:
    """Each query's best k in one case block. Its label is only passed along, for evaluation to mark."""
    ties = pa.table({"key": cases.keys, "id": cases.ids})
    order = pc.sort_indices(ties, [("key", "ascending"), ("id", "ascending")]).to_numpy().astype(np.int64)
    matches = nearest(space.vectors(queries), space.vectors(cases).take(order), space.weights, k)
    found = order[matches.cases]
    columns = [queries.ids.take(matches.queries), queries.labels[matches.queries]]
    columns += [cases.ids.take(found), cases.keys[found], cases.labels[found]]
    return pa.table([*columns, matches.similarities, matches.overlaps], CANDIDATES)


def ranked(table: pa.Table, k: int) -> pa.Table:
    """From all the candidates of some queries: the best k, with rank, predicted_label and confidence."""
    queries = pc.dictionary_encode(table["query_id"].combine_chunks()).indices
    keys = [("query", "ascending"), ("similarity", "descending")]
    table = table.append_column("query", queries).sort_by(
        [*keys, ("case_key", "ascending"), ("case_id", "ascending")]
    )
    ranks = places_in_runs(table["query"].to_numpy())
    table, ranks = table.filter(ranks < k), ranks[ranks < k]

    owners, labels = table["query"].to_numpy().astype(np.int64), table["case_label"].to_numpy()
    _, ballots = np.unique(owners << 32 | (labels + 1), return_inverse=True)
    votes = np.where(labels == NO_LABEL, 0, np.bincount(ballots)[ballots])
    order = np.lexsort((ranks, -votes, owners))
    predicted = labels[order[run_starts(owners[order])]][owners]

    weights = np.maximum(table["similarity"].to_numpy(), 0) * (labels != NO_LABEL)
    backing = weights * (labels == predicted) * table["overlaps"].to_numpy(zero_copy_only=False)
    confidence = np.round(ratio(np.bincount(owners, backing), np.bincount(owners, weights)), PLACES)
    return (
        table.drop_columns(["query", "case_key", "overlaps"])
        .append_column("rank", pa.array(ranks + 1, pa.int32()))
        .append_column("predicted_label", pa.array(predicted, pa.int32()))
        .append_column("confidence", pa.array(confidence[owners], pa.float64()))
    )
