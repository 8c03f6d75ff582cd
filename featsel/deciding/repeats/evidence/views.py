"""How alike a query and a case are when only their titles, their bodies or their own words are compared."""

import math

import numpy as np

from featsel.base.compiled import Kernel, helper
from featsel.base.key_table import KeyTable
from featsel.deciding.repeats.evidence.pairs import Evidence, Pairs
from featsel.ranking.lexicon import Lexicon
from featsel.search.picked import Picked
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
COLUMNS = FACTS | {"namesakes": "cases of other days have nearly the same title"}
_NAMESAKE_COSINE = 0.85
# What is summed for one text: the squared length of each of the first four views, and then these.
_TITLE_WORDS, _TITLE_CODES, _TITLE_FIELD, _BODY_FIELD, _OF_A_TEXT = range(4, 9)
# And for a pair: the product of each of those views, and then these.
_OURS_COVERED, _THEIRS_COVERED, _SHARED_TITLE, _SHARED_CODES, _SHARED, _RAREST, _OF_A_PAIR = range(4, 11)
_MOST_INTERPRETED = 100  # pairs


def facts(lexicon: Lexicon, asked: Counts, queries: np.ndarray, picked: Picked) -> np.ndarray:
    """A column for each of FACTS, and a row for each pair of a query and a picked case."""
    ours, views, end = _side(asked, lexicon), np.empty((len(queries), len(FACTS))), 0
    for segment, rows in picked.runs:
        cases, memo, pairs = segment.content.terms, segment.content_memo, slice(end, end := end + len(rows))
        if "own terms" not in memo:
            memo["own terms"] = KeyTable(cases.keys)
        _compare.suiting(len(rows), _MOST_INTERPRETED)(
            ours, memo["own terms"].places(asked.keys), queries[pairs], cases.arrays[1:], rows,
            _case_sums(lexicon, segment, rows), LOG_COUNTS, lexicon.highest_rarity, views[pairs],
        )  # fmt: skip
    return views


def evidence(pairs: Pairs) -> Evidence:
    facts = pairs.cases.facts
    is_namesake = (facts["titles"] >= _NAMESAKE_COSINE) & (pairs.apart > DAY)
    is_namesake &= pairs.cases.problems[:, REPORTS] == 1
    namesakes = np.bincount(pairs.queries, is_namesake)[pairs.queries] - is_namesake
    return {name: facts[name] for name in FACTS} | {"namesakes": np.log1p(namesakes)}


def _case_sums(lexicon: Lexicon, segment: Segment, rows: np.ndarray) -> np.ndarray:
    """A process that goes on searching sums all the cases, once."""
    cases, memo = segment.content.terms, segment.content_memo
    if "own sums" not in memo:
        if not _sum_texts.is_worth(len(rows), _MOST_INTERPRETED):
            return _sum_texts.interpreted(_side(cases.take(rows), lexicon), LOG_COUNTS)
        memo["own sums"] = _sum_texts.compiled(_side(cases, lexicon), LOG_COUNTS)
    return memo["own sums"].take(rows, 0)


def _side(terms: Counts, lexicon: Lexicon) -> tuple[np.ndarray, ...]:
    return *terms.arrays[1:], lexicon.rarities(terms.keys), are_serial(terms.keys)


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
    values: np.ndarray, entry: int, fields: tuple[int, int], rarity: float, logs: np.ndarray
) -> tuple[float, float, float, float]:
    own = int(values[entry, TITLE]) + int(values[entry, BODY])
    return (
        logs[values[entry, fields[0]]] * rarity,
        logs[values[entry, fields[1]]] * rarity,
        logs[own] * rarity,
        logs[values[entry, BOILERPLATE]] * rarity,
    )


@helper
def _share(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


@helper
def _cosine_root(ours: np.ndarray, theirs: np.ndarray, both: np.ndarray, view: int) -> float:
    return math.sqrt(_share(both[view], math.sqrt(ours[view] * theirs[view])))


@helper
def _views(ours: np.ndarray, theirs: np.ndarray, both: np.ndarray, highest_rarity: float) -> tuple:
    """One pair's FACTS, in their order."""
    shared = both[_SHARED_TITLE]
    # The words that only one title has, in the title that has fewer and in the one that has more.
    fewer = min(ours[_TITLE_WORDS], theirs[_TITLE_WORDS]) - shared
    more = max(ours[_TITLE_WORDS], theirs[_TITLE_WORDS]) - shared
    uncovered = min(ours[0] - both[_OURS_COVERED], theirs[0] - both[_THEIRS_COVERED])
    return (
        _cosine_root(ours, theirs, both, 0),  # titles
        _cosine_root(ours, theirs, both, 1),  # bodies
        _cosine_root(ours, theirs, both, 2),  # own words
        _cosine_root(ours, theirs, both, 3),  # boilerplate
        _share(both[_OURS_COVERED], ours[0]),  # title in case
        _share(both[_THEIRS_COVERED], theirs[0]),  # title in query
        1.0 * (more == 0 and shared > 0),  # same title
        1.0 * (fewer > 0 and more <= 2 and shared >= 2 * more),  # sibling
        1.0 * (min(ours[_TITLE_CODES], theirs[_TITLE_CODES]) > both[_SHARED_CODES]),  # other codes
        math.sqrt(max(uncovered, 0.0)) / highest_rarity,  # own title words
        both[_RAREST] / highest_rarity,  # rarest word
        math.log1p(both[_SHARED]),  # shared words
        math.log1p(ours[2]),  # query length
        math.log1p(theirs[2]),  # case length
    )


@helper
def _sum_text(side: tuple, text: int, logs: np.ndarray, sums: np.ndarray) -> None:
    indptr, indices, values, rarities, are_codes = side
    fields = _fields(values, indptr[text], indptr[text + 1])
    sums[:] = 0
    sums[_TITLE_FIELD], sums[_BODY_FIELD] = fields
    for entry in range(indptr[text], indptr[text + 1]):
        weights = _weights(values, entry, fields, rarities[indices[entry]], logs)
        for view in range(4):
            sums[view] += weights[view] ** 2
        sums[_TITLE_WORDS] += weights[0] > 0
        sums[_TITLE_CODES] += weights[0] > 0 and are_codes[indices[entry]]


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
def _sum_texts(side: tuple, logs: np.ndarray) -> np.ndarray:
    sums = np.empty((len(side[0]) - 1, _OF_A_TEXT))
    for text in range(len(sums)):
        _sum_text(side, text, logs, sums[text])
    return sums


@Kernel
def _compare(
    asked: tuple, numbers: np.ndarray, queries: np.ndarray, cases: tuple, rows: np.ndarray,
    case_sums: np.ndarray, logs: np.ndarray, highest_rarity: float, views: np.ndarray,
) -> None:  # fmt: skip
    """Fills `views`. `numbers` are the places of the queries' terms among the cases', or -1."""
    indptr, indices, values, rarities, are_codes = asked
    case_indptr, case_indices, case_values = cases
    held, ours, both = -1, np.zeros(_OF_A_TEXT), np.zeros(_OF_A_PAIR)
    for pair in range(len(rows)):
        if queries[pair] != held:
            held = queries[pair]
            _sum_text(asked, held, logs, ours)
        theirs = case_sums[pair]
        fields = int(ours[_TITLE_FIELD]), int(ours[_BODY_FIELD])
        case_fields = int(theirs[_TITLE_FIELD]), int(theirs[_BODY_FIELD])
        both[:] = 0
        # The terms of both texts ascend.
        at, stop = case_indptr[rows[pair]], case_indptr[rows[pair] + 1]
        for entry in range(indptr[held], indptr[held + 1]):
            term = indices[entry]
            while at < stop and case_indices[at] < numbers[term]:
                at += 1
            if at < stop and case_indices[at] == numbers[term]:
                left = _weights(values, entry, fields, rarities[term], logs)
                right = _weights(case_values, at, case_fields, rarities[term], logs)
                _add_shared(both, left, right, rarities[term], are_codes[term])
        for view, value in enumerate(_views(ours, theirs, both, highest_rarity)):
            views[pair, view] = value
