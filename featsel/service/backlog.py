"""The backlog: groups of cases that seem to be one problem, and that no one has decided on."""

from dataclasses import dataclass, replace
from threading import Lock

import numpy as np
import pyarrow as pa

from featsel.answers.answer import CLOSED, OPEN
from featsel.answers.replies import Json
from featsel.base.arrays import NO_KEYS, positions_in, sorted_distinct
from featsel.operations.backlog.copy_pairs import copy_pairs
from featsel.operations.backlog.probable_pairs import probable_pairs
from featsel.operations.searcher import ENGINE
from featsel.search.filters import Filters
from featsel.search.links import Links
from featsel.search.problems import pair_keys
from featsel.service.view import View

_USUAL_PROBABILITY, _MOST_MEMBERS = 0.5, 20
_NOT_FIXED = (
    "duplicate",
    "invalid",
    "won",
    "not",
    "can",
    "works",
    "incomplete",
    "obsolete",
    "reject",
    "declin",
)


@dataclass(frozen=True)
class Pairs:
    """A later and an earlier case in each row, the strongest first."""

    later: np.ndarray
    earlier: np.ndarray
    strengths: np.ndarray

    def where(self, stays: np.ndarray) -> "Pairs":
        return Pairs(self.later[stays], self.earlier[stays], self.strengths[stays])


class Backlog:
    """All pairs are worked out once after a fit. After that, only new and edited cases are compared."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._view: View | None = None
        self._pairs = Pairs(NO_KEYS, NO_KEYS, np.zeros(0))

    def page(self, view: View, filters: Filters, only_fixed: bool, offset: int, limit: int) -> Json:
        """With `only_fixed`, the open tickets that repeat one that was fixed."""
        pairs = _undecided(self._current(view), view, filters)
        if only_fixed:
            cases = {
                key: view.case_of(row)
                for key, row in view.facts(sorted_distinct(pairs.later, pairs.earlier)).items()
            }
            is_fixed = {
                key: case.state == CLOSED and not (case.resolution or "").lower().startswith(_NOT_FIXED)
                for key, case in cases.items()
            }
            rows = zip(pairs.later.tolist(), pairs.earlier.tolist(), strict=True)
            pairs = pairs.where(
                np.array([cases[later].state == OPEN and is_fixed[earlier] for later, earlier in rows], bool)
            )
        groups = _groups(pairs)
        return {
            "measure": "probability" if view.fitted.model.decider else "similarity",
            "count": len(groups),
            "groups": [_described(view, group) for group in groups[offset : offset + limit]],
        }

    def _current(self, view: View) -> Pairs:
        with self._lock:
            before, fitted = self._view, view.fitted
            if before is None or before.fitted.model is not fitted.model:
                changed = None
            elif before.version < view.version:
                edited = fitted.record.tickets(since=(revision := before.fitted.record.revision))
                changed = sorted_distinct(
                    *edited.map(
                        lambda own: own["key"].to_numpy()[own["edited"].to_numpy() > revision]
                    ).collect("listing ids")
                )
            else:
                return self._pairs
            if changed is None or len(changed):
                self._pairs = _with_new_pairs(self._pairs, view, changed)
            self._view = view
            return self._pairs


def _with_new_pairs(pairs: Pairs, view: View, changed: np.ndarray | None) -> Pairs:
    """Those of the changed cases, or of all, are found afresh."""
    settings, fitted = view.fitted.settings_under(view.given), view.fitted
    if fitted.model.decider:
        least = (
            settings.duplicates.min_probability or settings.retrieval.min_probability or _USUAL_PROBABILITY
        )
        found = probable_pairs(
            fitted,
            least,
            Filters(),
            ENGINE.settings,
            lambda own: own.is_live if changed is None else positions_in(changed, own.keys) >= 0,
        )
    else:
        # With the decided ones too, so that a decision can be undone.
        unmarked = replace(fitted, cases=replace(fitted.cases, links=Links()))
        found, changed = (
            copy_pairs(unmarked, settings.duplicates.min_similarity, Filters(), ENGINE.settings),
            None,
        )
    table = pa.concat_tables(found.collect("comparing cases"))
    old = pairs.where(np.zeros(len(pairs.later), bool) if changed is None else ~np.isin(pairs.later, changed))
    new = table["later"], table["earlier"], table.column(table.num_columns - 1)
    both = Pairs(
        *(
            np.concatenate([ours, theirs.to_numpy()])
            for ours, theirs in zip(vars(old).values(), new, strict=True)
        )
    )
    return both.where(np.lexsort((both.earlier, both.later, -both.strengths)))


def _undecided(pairs: Pairs, view: View, filters: Filters) -> Pairs:
    links = view.fitted.cases.links.whole
    passing = np.concatenate([segment.keys[filters.passes(segment)] for segment in view.segments])
    stays = np.isin(pairs.later, passing) & np.isin(pairs.earlier, passing)
    stays &= links.problems.first_keys(pairs.later) != links.problems.first_keys(pairs.earlier)
    return pairs.where(stays & (positions_in(links.rejected, pair_keys(pairs.later, pairs.earlier)) < 0))


def _groups(pairs: Pairs) -> list[list[tuple[int, float]]]:
    """Each group's first case, and then those like it, so that no chain forms. The largest comes first."""
    groups: dict[int, list[tuple[int, float]]] = {}
    members: set[int] = set()
    for later, earlier, strength in zip(*(column.tolist() for column in vars(pairs).values()), strict=True):
        if later not in members and later not in groups and earlier not in members:
            groups.setdefault(earlier, [(earlier, 1.0)]).append((later, strength))
            members.add(later)
    return sorted(groups.values(), key=len, reverse=True)


def _described(view: View, group: list[tuple[int, float]]) -> Json:
    shown = dict(group[:_MOST_MEMBERS])
    cases = view.cases(list(shown))
    first = cases[group[0][0]]
    for key, case in cases.items():
        case["strength"] = shown[key]
        case["marks"] = [] if case is first else view.marks(first["excerpt"], case["excerpt"])
    return {"size": len(group), "cases": list(cases.values())}
