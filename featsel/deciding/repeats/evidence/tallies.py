"""How often a query's reporter and its fields' values were seen before it came, and how often in repeats."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from featsel.base.arrays import NO_KEYS, offsets_of, positions_in, run_starts
from featsel.base.compiled import Kernel, frozen, helper
from featsel.base.key_table import sorted_place
from featsel.documents.cells import field_name
from featsel.search.filters import SegmentFilter
from featsel.search.segment import Segment
from featsel.text.dates import DAY, NO_TIME
from featsel.text.texts import Texts

USES, REPEATS = 0, 1
# Tallies are taken at the moment up to which a query knows the links, and a year and a month before that.
# Then they are taken at its own time, and ten minutes before it.
EVER, YEAR, MONTH, NOW, MINUTES = range(5)
_LAST_SECONDS = 600
# These two follow the fields.
REPORTER, EVERYONE = -2, -1


def values_of(texts: Texts, fields: int) -> np.ndarray:
    """Rows × (the fields, then the reporter), as hashes."""
    return texts.hash_columns(_names(fields))


def tallies(
    filtered: Sequence[SegmentFilter],
    texts: Texts,
    fields: int,
    moments: np.ndarray,
    now: int,
) -> np.ndarray:
    """Queries × (fields, REPORTER, EVERYONE) × moments × (USES, REPEATS), among the cases before each moment.

    A repeat is a case that is linked to an earlier one. Tallies of segments add up. Each query knows
    the links up to its own of `moments`, and `now` is the time of one that has none.
    """
    values, times = values_of(texts, fields), frozen(texts.column("time"))
    sums = np.zeros((len(texts), fields + 2, 5, 2), np.int64)
    add = _add_tallies.suiting(20 * sums.size * len(filtered))
    for own in filtered:
        segment = own.segment
        if (name := ("histories", fields, own.arrivals is segment.times)) not in segment.memo:
            segment.memo[name] = _Histories(segment, own.arrivals, fields)
        assert segment.carried
        histories = segment.memo[name].arrays(segment.carried.problems.repeats)
        add(*histories, values, moments, times, now, sums)
    return sums


class _Histories:
    """A segment's uses of each value, in the order in which they came."""

    def __init__(self, segment: Segment, arrivals: np.ndarray, fields: int) -> None:
        rows = np.flatnonzero(segment.is_live)
        rows = rows[np.argsort(arrivals[rows], kind="stable")]
        values = values_of(segment.texts, fields)[rows]
        values = _marked(np.pad(values, ((0, 0), (0, 1))), np.arange(fields + 2)).ravel()
        order = np.argsort(values, kind="stable")
        starts, rows = run_starts(values[order]), rows[order // (fields + 2)]
        self._uses = values[order[starts]], np.r_[starts, len(rows)], arrivals[rows]
        self._keys = segment.keys[rows]
        self._running: tuple[np.ndarray | None, np.ndarray] = None, NO_KEYS

    def arrays(self, repeats: np.ndarray) -> tuple[np.ndarray, ...]:
        """The values, where each one's uses start, when each use came, and how many repeats came first."""
        known, running = self._running
        if known is not repeats:
            running = offsets_of(positions_in(repeats, self._keys) >= 0)
            self._running = repeats, running
        return *self._uses, running


@helper
def _marked(values: Any, columns: Any) -> Any:
    """Changed so that the values of two columns never match. EVERYONE's value is 0."""
    return values + columns


@cache
def _names(fields: int) -> tuple[str, ...]:
    return *map(field_name, range(fields)), "reporter"


@Kernel
def _add_tallies(
    known: np.ndarray, starts: np.ndarray, arrivals: np.ndarray, running: np.ndarray, values: np.ndarray,
    known_until: np.ndarray, times: np.ndarray, now: int, sums: np.ndarray,
) -> None:  # fmt: skip
    for query in range(len(values)):
        time = now if times[query] == NO_TIME else times[query]
        until = known_until[query] if now == NO_TIME else min(known_until[query], time)
        time = max(time, NO_TIME + DAY)
        moments = until, until - 365 * DAY, until - 30 * DAY, time, time - _LAST_SECONDS
        for column in range(values.shape[1] + 1):
            place = sorted_place(
                _marked(values[query, column] if column < values.shape[1] else 0, column), known
            )
            if place < 0:
                continue
            first = starts[place]
            for at, moment in enumerate(moments):
                uses = np.searchsorted(arrivals[first : starts[place + 1]], moment)
                sums[query, column, at, USES] += uses
                sums[query, column, at, REPEATS] += running[first + uses] - running[first]
