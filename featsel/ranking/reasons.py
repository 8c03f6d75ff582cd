"""Why a case matches a query, as data. The column `matched`, a comment and the page are written from it."""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

NOTHING_SHARED = "(nothing shared)"
ONLY_BANNED = "(only words that are kept out of reasons)"
SHARED, RULE, SYNONYM, SPELLING, MEANING, FEATURE, TOPIC, UNNAMED = (
    "shared", "rule", "synonym", "spelling", "meaning", "feature", "topic", "unnamed",
)  # fmt: skip
_MOST_FEATURES = 3
_LONGEST_WORD = 80
_LONG_WORD = re.compile(rf"([^\s,]{{{_LONGEST_WORD}}})[^\s,]+")


class Reason(NamedTuple):
    kind: str
    query_words: tuple[str, ...] = ()
    case_words: tuple[str, ...] = ()
    topic: str | None = None  # the feature of the vocabulary that both texts have
    more: int = 0  # the shared words that are not named
    cosine: float | None = None


def written(reasons: Sequence[Reason]) -> list[str]:
    """Such as `both have: drive, scsi` and `mac: the query has quadra, the case has powerbook`."""
    if len(reasons) == 1 and reasons[0].kind == MEANING:
        return ["no word in common", f"ranked by meaning alone ({reasons[0].cosine:.2f})"]
    if len(reasons) == 1:
        return [_shortened(_written(reasons[0]))]
    parts = []
    for kind, run in groupby(reasons, lambda reason: reason.kind):
        own = list(map(_shortened, map(_written, run)))
        parts += [some(own, _MOST_FEATURES, "; ")] if kind == FEATURE else own
    return list(dict.fromkeys(parts)) or [NOTHING_SHARED]


def some(items: list[str], most: int, separator: str) -> str:
    return separator.join(items[:most]) + (f" (+{len(items) - most} more)" if len(items) > most else "")


def _shortened(reason: str) -> str:
    """With only the start of a word that is encoded data."""
    return _LONG_WORD.sub(r"\1…", reason) if len(reason) > _LONGEST_WORD else reason


def _written(reason: Reason) -> str:
    ours, theirs = reason.query_words, reason.case_words
    if reason.kind == SHARED:
        return f"both have: {', '.join(ours)}" + (f" (+{reason.more} more)" if reason.more else "")
    if reason.kind == RULE:
        return f"rule: the case's {theirs[0]} suggests {ours[0]}"
    if reason.kind == SYNONYM:
        return f"synonym: {' = '.join((*ours, *theirs))}"
    if reason.kind == SPELLING:
        return f"close spelling: {', '.join(map(' ~ '.join, zip(ours, theirs, strict=True)))}"
    if reason.kind == MEANING:
        return f"close in meaning ({reason.cosine:.2f})"
    if reason.kind == UNNAMED:
        return ONLY_BANNED
    how = f"the query has {' and '.join(ours)}, the case has {' and '.join(theirs)}"
    how = f"both have {' and '.join(ours)}" if ours == theirs else how
    return f"{'same topic, ' * (reason.kind == TOPIC)}{reason.topic}: {how}"
