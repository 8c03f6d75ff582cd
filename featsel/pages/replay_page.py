"""The files that `evaluate --replay` writes."""

from itertools import pairwise
from typing import Any

import numpy as np

from featsel.deciding.repeats.evidence import fields
from featsel.deciding.repeats.evidence.table import EVIDENCE
from featsel.evaluation.decisions import THRESHOLDS
from featsel.evaluation.replay import Replay
from featsel.pages.rendering import csv_file, page

SYSTEM_COLUMNS = ("system", "queries", "repeats", "mrr_10", "recall_5", "average_precision")
THRESHOLD_COLUMNS = ("probability", "flagged_per_100", "wrong_per_100", "precision", "repeats_caught")
LEVEL_COLUMNS = ("level", "tickets", "per_100", "wrong_at_most")
GRADE_COLUMNS = ("pairs", "average_precision", "right_at_0.5", "caught_at_0.5")
_RANGES = (0, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 1)
_LEANINGS = 10


def system_rows(replay: Replay) -> list[list[Any]]:
    return [
        [
            name,
            own.queries,
            own.repeats,
            *(round(figure, 4) for figure in (own.mrr, own.recall(5), own.average_precision)),
        ]
        for name, own in replay.systems.items()
    ]


def level_rows(replay: Replay) -> list[list[Any]]:
    queries = replay.systems["featsel"].queries
    return [
        [level, count, round(100 * count / queries, 2), count - linked]
        for level, (count, linked) in replay.levels.items()
    ]


def grade_rows(replay: Replay) -> list[list[Any]]:
    if (grades := replay.grades) is None:
        return []
    return [
        [
            grades.pairs,
            *(own and round(own, 4) for own in (grades.average_precision, grades.right, grades.caught)),
        ]
    ]


def threshold_rows(replay: Replay) -> list[list[Any]]:
    ours = replay.systems["featsel"]
    return [[least, *(own and round(own, 4) for own in ours.at(least))] for least in THRESHOLDS]


def replay_files(replay: Replay, source: str) -> dict[str, bytes]:
    systems, thresholds, ours = system_rows(replay), threshold_rows(replay), replay.systems["featsel"]
    ranges = [(low, high, *ours.between(low, high)) for low, high in pairwise(_RANGES)]
    values = {"systems": systems, "thresholds": thresholds, "ranges": ranges, "leanings": _leanings(replay)}
    values["levels"] = level_rows(replay)
    graded = {"grades.csv": csv_file(GRADE_COLUMNS, grade_rows(replay))} if replay.grades else {}
    return graded | {
        "levels.csv": csv_file(LEVEL_COLUMNS, level_rows(replay)),
        "replay.csv": csv_file(SYSTEM_COLUMNS, systems),
        "thresholds.csv": csv_file(THRESHOLD_COLUMNS, thresholds),
        "report.html": page("replay.html.j2", replay=replay, ours=ours, source=source, **values),
    }


def _leanings(replay: Replay) -> list[tuple[str, float]]:
    """The heaviest evidence, each with the factor by which one standard deviation changes the odds."""
    weights = replay.decider.with_fields or replay.decider.plain
    meanings = EVIDENCE | fields.columns(replay.fields)
    heaviest = np.argsort(-np.abs(weights.values))[:_LEANINGS]
    return [(meanings[weights.names[at]], float(np.exp(weights.values[at]))) for at in heaviest]
