"""How alike a query and a case are when only their titles, their bodies or their own words are compared."""

import math
from typing import NamedTuple

import numpy as np

from featsel.base.arrays import longest_row
from featsel.base.compiled import Kernel, allocating_helper, helper, prefetch
from featsel.base.key_table import KeyTable, places_of
from featsel.deciding.repeats.evidence.pairs import Pairs
from featsel.ranking.lexicon import Lexicon
from featsel.search.problems import REPORTS
from featsel.search.segment import Segment
from featsel.text.counting import BODY, BOILERPLATE, TITLE
from featsel.text.counts import LOG_COUNTS, Counts
from featsel.text.dates import DAY
from featsel.text.word_facts import are_serial

FACTS = {
    "titles": "the titles are alike",
    "bodies": "the descriptions are alike",
    "own words": "the reporters' own words are alike",
    "boilerplate": "the forms and traces are alike",
    "title in case": "the case has the words of the new title",
    "title in query": "the new ticket has the words of the case's title",
    "same title": "the titles are the same",
    "sibling": "the titles differ by a word or two",
    "other codes": "each title has a code or a number that the other lacks",
    "own title words": "each title has rare words that the other text lacks",
    "rarest word": "they share a rare word",
    "shared words": "they share many words",
    "query length": "the new ticket is long",
    "case length": "the case is long",
}
COLUMNS = {"namesakes": "cases of other days have nearly the same title"}
_NAMESAKE_COSINE = 0.85
# What is summed for one text: the squared length of each of the first four views, and then these.
_TITLE_WORDS, _TITLE_CODES, _TITLE_FIELD, _BODY_FIELD, _OF_A_TEXT = range(4, 9)
# And for a pair: the product of each of those views, and then these.
_OURS_COVERED, _THEIRS_COVERED, _SHARED_TITLE, _SHARED_CODES, _SHARED, _RAREST, _OF_A_PAIR = range(4, 11)
MOST_INTERPRETED = 100  # pairs
_SLOTS, _FETCHED_TOGETHER = 2**11, 32


def case_side(lexicon: Lexicon, segment: Segment, rows: np.ndarray, wanted: int) -> tuple:
    """What `compare` reads of some of a segment's cases. It will look for `wanted` terms."""
    cases, memo = segment.content.terms, segment.content_memo
    if "own terms" not in memo:
        memo["own terms"] = KeyTable(cases.keys)
    # A process that goes on searching sums all the cases, once.
    if "own sums" not in memo and _sum_texts.is_worth(len(rows), MOST_INTERPRETED):
        memo["own sums"] = _sum_texts.compiled(side(cases, lexicon))
    if "own sums" in memo:
        sums, sum_rows = memo["own sums"], rows
    else:
        sums, sum_rows = _sum_texts.interpreted(side(cases.take(rows), lexicon)), np.arange(len(rows))
    return *memo["own terms"].layout(wanted), *cases.arrays[1:], rows, sums, sum_rows


def side(terms: Counts, lexicon: Lexicon) -> tuple[np.ndarray, ...]:
    """Some texts' terms, and the rarity of each."""
    return *terms.arrays, lexicon.rarities(terms.keys)


@helper
def fill(pairs: Pairs, evidence: np.ndarray) -> None:
    namesakes = 0
    for at in range(len(evidence)):
        namesakes += int(_is_namesake(pairs, at))
    for at, pair in enumerate(evidence):
        pair["namesakes"] = math.log1p(namesakes - int(_is_namesake(pairs, at)))


@helper
def _is_namesake(pairs: Pairs, at: int) -> bool:
    is_alike = pairs.facts[at]["titles"] >= _NAMESAKE_COSINE
    return is_alike and pairs.apart[at] > DAY and pairs.problems[at, REPORTS] == 1


@helper
def _fields(values: np.ndarray, start: int, stop: int) -> tuple[int, int]:
    """The fields to read as title and body. A text that has only one of them has it for both."""
    titles = bodies = 0
    for entry in range(start, stop):
        titles |= values[entry, TITLE]
        bodies |= values[entry, BODY]
    return TITLE if titles else BODY, BODY if bodies else TITLE


@helper
def _weights(
    values: np.ndarray, entry: int, fields: tuple[int, int], rarity: float
) -> tuple[float, float, float, float]:
    own = int(values[entry, TITLE]) + int(values[entry, BODY])
    return (
        LOG_COUNTS[values[entry, fields[0]]] * rarity,
        LOG_COUNTS[values[entry, fields[1]]] * rarity,
        LOG_COUNTS[own] * rarity,
        LOG_COUNTS[values[entry, BOILERPLATE]] * rarity,
    )


@helper
def _share(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


@helper
def _cosine_root(ours: np.ndarray, theirs: np.ndarray, both: np.ndarray, view: int) -> float:
    return math.sqrt(_share(both[view], math.sqrt(ours[view] * theirs[view])))


@helper
def _note(
    pair: np.void, ours: np.ndarray, theirs: np.ndarray, both: np.ndarray, highest_rarity: float
) -> None:
    """One pair's FACTS."""
    shared = both[_SHARED_TITLE]
    # The words that only one title has, in the title that has fewer and in the one that has more.
    fewer = min(ours[_TITLE_WORDS], theirs[_TITLE_WORDS]) - shared
    more = max(ours[_TITLE_WORDS], theirs[_TITLE_WORDS]) - shared
    uncovered = min(ours[0] - both[_OURS_COVERED], theirs[0] - both[_THEIRS_COVERED])
    pair["titles"] = _cosine_root(ours, theirs, both, 0)
    pair["bodies"] = _cosine_root(ours, theirs, both, 1)
    pair["own words"] = _cosine_root(ours, theirs, both, 2)
    pair["boilerplate"] = _cosine_root(ours, theirs, both, 3)
    pair["title in case"] = _share(both[_OURS_COVERED], ours[0])
    pair["title in query"] = _share(both[_THEIRS_COVERED], theirs[0])
    pair["same title"] = more == 0 and shared > 0
    pair["sibling"] = fewer > 0 and more <= 2 and shared >= 2 * more
    pair["other codes"] = min(ours[_TITLE_CODES], theirs[_TITLE_CODES]) > both[_SHARED_CODES]
    pair["own title words"] = math.sqrt(max(uncovered, 0.0)) / highest_rarity
    pair["rarest word"] = both[_RAREST] / highest_rarity
    pair["shared words"] = math.log1p(both[_SHARED])
    pair["query length"] = math.log1p(ours[2])
    pair["case length"] = math.log1p(theirs[2])


@helper
def _sum_text(texts: tuple, text: int, sums: np.ndarray) -> None:
    keys, indptr, indices, values, rarities = texts
    fields = _fields(values, indptr[text], indptr[text + 1])
    sums[:] = 0
    sums[_TITLE_FIELD], sums[_BODY_FIELD] = fields
    for entry in range(indptr[text], indptr[text + 1]):
        weights = _weights(values, entry, fields, rarities[indices[entry]])
        for view in range(4):
            sums[view] += weights[view] ** 2
        sums[_TITLE_WORDS] += weights[0] > 0
        sums[_TITLE_CODES] += weights[0] > 0 and are_serial(keys[indices[entry]])


@helper
def _add_shared(both: np.ndarray, left: tuple, right: tuple, rarity: float, is_code: bool) -> None:
    """Add a term that both texts have, with its weights in each."""
    for view in range(4):
        both[view] += left[view] * right[view]
    both[_OURS_COVERED] += left[0] ** 2
    both[_THEIRS_COVERED] += right[0] ** 2
    both[_SHARED_TITLE] += left[0] * right[0] > 0
    both[_SHARED_CODES] += left[0] * right[0] > 0 and is_code
    if left[2] * right[2] > 0:
        both[_RAREST] = max(both[_RAREST], rarity)
        both[_SHARED] += 1


@Kernel
def _sum_texts(texts: tuple) -> np.ndarray:
    sums = np.empty((len(texts[1]) - 1, _OF_A_TEXT))
    for text in range(len(sums)):
        _sum_text(texts, text, sums[text])
    return sums


class _Held(NamedTuple):
    """One query's terms, as they are looked for among a segment's."""

    sums: np.ndarray
    numbers: np.ndarray  # the place of each of the queries' keys among the segment's, or -1
    firsts: np.ndarray  # for each value of a number's last bits, the query's first entry with it + 1, or 0
    nexts: np.ndarray  # for each entry, the next one with the same last bits + 1, or 0


@helper
def _hold(asked: tuple, query: int, held: _Held) -> None:
    _, indptr, indices, _, _ = asked
    _sum_text(asked, query, held.sums)
    held.firsts[:] = 0
    for entry in range(indptr[query], indptr[query + 1]):
        slot = held.numbers[indices[entry]] & (_SLOTS - 1)
        held.nexts[entry], held.firsts[slot] = held.firsts[slot], entry + 1


@helper
def _sum_pair(
    asked: tuple, held: _Held, terms: np.ndarray, case_values: np.ndarray, theirs: np.ndarray,
    passed: np.ndarray, both: np.ndarray,
) -> None:  # fmt: skip
    """Fills `both` for the query that is held, and a case's terms with their counts."""
    keys, _, indices, values, rarities = asked
    fields = int(held.sums[_TITLE_FIELD]), int(held.sums[_BODY_FIELD])
    case_fields = int(theirs[_TITLE_FIELD]), int(theirs[_BODY_FIELD])
    both[:], count = 0, np.uint64(0)
    # A branch here would be guessed wrong at each shared term.
    for at in range(len(terms)):
        passed[count] = at
        count += np.uint64(held.firsts[terms[at] & (_SLOTS - 1)] > 0)
    for at in passed[: int(count)]:
        entry = held.firsts[terms[at] & (_SLOTS - 1)] - 1
        while entry >= 0 and held.numbers[indices[entry]] != terms[at]:
            entry = held.nexts[entry] - 1
        if entry >= 0:
            rarity = rarities[indices[entry]]
            left, right = (
                _weights(values, entry, fields, rarity),
                _weights(case_values, at, case_fields, rarity),
            )
            _add_shared(both, left, right, rarity, are_serial(keys[indices[entry]]))


@helper
def _compare_all(
    asked: tuple, cases: tuple, queries: np.ndarray, highest_rarity: float, places: np.ndarray,
    facts: np.ndarray, held: _Held, passed: np.ndarray, both: np.ndarray,
) -> None:  # fmt: skip
    _, _, case_indptr, case_indices, case_values, rows, case_sums, sum_rows = cases
    query = -1
    for pair, row in enumerate(rows):
        if pair % _FETCHED_TOGETHER == 0:
            for later in sum_rows[pair : pair + _FETCHED_TOGETHER]:
                prefetch(case_sums[later], 0, _OF_A_TEXT, passed)
            for later in rows[pair : pair + _FETCHED_TOGETHER]:
                prefetch(case_indices, case_indptr[later], case_indptr[later + 1], passed)
                prefetch(case_values[:, 0], case_indptr[later], case_indptr[later + 1], passed)
        if queries[places[pair]] != query:
            query = queries[places[pair]]
            _hold(asked, query, held)
        own, theirs = slice(case_indptr[row], case_indptr[row + 1]), case_sums[sum_rows[pair]]
        _sum_pair(asked, held, case_indices[own], case_values[own], theirs, passed, both)
        _note(facts[places[pair]], held.sums, theirs, both, highest_rarity)


@allocating_helper
def compare(
    asked: tuple, cases: tuple, queries: np.ndarray, highest_rarity: float, places: np.ndarray,
    facts: np.ndarray,
) -> None:  # fmt: skip
    """Puts FACTS into the records at some places, from a `side` and a `case_side`.

    `queries` are those of all the records.
    """
    keys, _, indices, _, _ = asked
    case_keys, slots, case_indptr, _, _, rows, _, _ = cases
    numbers = places_of(keys, case_keys, slots)
    held = _Held(np.zeros(_OF_A_TEXT), numbers, np.empty(_SLOTS, np.int32), np.empty(len(indices), np.int32))
    passed, both = np.zeros(longest_row(case_indptr, rows) + 1, np.int32), np.zeros(_OF_A_PAIR)
    _compare_all(asked, cases, queries, highest_rarity, places, facts, held, passed, both)
