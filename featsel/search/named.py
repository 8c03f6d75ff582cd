"""The candidates that a query names outright: by an id, or by a phrase that their text has."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from featsel.base.arrays import mask_of
from featsel.search.filters import SegmentFilter
from featsel.search.index import UNIT
from featsel.search.shortlist import Shortlist
from featsel.text.texts import Texts

# Columns of queries. They are null for one that names nothing, and so is searched for by its words.
NAMED = pa.schema(
    {"named_keys": pa.list_(pa.int64()), "named_strengths": pa.list_(pa.float64()), "named_by": pa.string()}
)


def names_any(texts: Texts) -> bool:
    return "named_by" in texts.columns


def name_cases(texts: Texts) -> np.ndarray:
    """Which queries name their cases."""
    return mask_of(texts.table["named_by"].is_valid()) if names_any(texts) else np.zeros(len(texts), bool)


def with_named(
    found: Shortlist, texts: Texts, filtered: Sequence[SegmentFilter], labels: tuple[str, ...], size: int
) -> Shortlist:
    """The shortlist in which each query that names its cases has those, as far as its filters allow."""
    if not names_any(texts):
        return found
    are_named, parts = name_cases(texts), []
    for query in np.flatnonzero(are_named).tolist():
        keys = np.array(texts.table["named_keys"][query].as_py(), np.int64)
        strengths = np.array(texts.table["named_strengths"][query].as_py(), float)
        for segment_filter in filtered:
            segment = segment_filter.segment
            rows = segment.rows_of(keys)
            is_here = (rows >= 0) & segment_filter.allows(np.array([query]))[0][rows]
            scores = (strengths[is_here] * UNIT**2).astype(np.int64)
            parts.append(
                Shortlist(
                    np.full(len(scores), query),
                    keys[is_here],
                    segment.label_numbers(labels)[rows[is_here]],
                    np.repeat(scores[:, None], found.first_scores.shape[1], axis=1),
                    strengths[is_here],
                    scores > 0,
                    scores,
                )
            )
    named = [Shortlist.joined(parts).best(size)] if parts else []
    return Shortlist.joined([*found.around(are_named[found.queries]), *named])
