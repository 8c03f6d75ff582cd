"""One compiled pass from each report's words to its counts of terms and its opening words."""

from typing import NamedTuple

import numpy as np

from featsel.base.arrays import shell_sort
from featsel.base.compiled import Kernel, allocating_helper, helper
from featsel.text.counts import MOST, Counts
from featsel.text.word_facts import PART, STOP, SYMBOL, WIDTH_SHIFT

TITLE, BODY, BOILERPLATE = 0, 1, 2
MUTED = -1
# A place's mark: it is boilerplate or banned, a synonym's meaning was put there, or it is an address.
IS_BOILERPLATE, IS_BANNED, IS_ADDED, IS_ADDRESS = 1, 2, 4, 8
# A text's opening is about this many characters of its title, and of its body's own words.
_TITLE_CHARACTERS, _BODY_CHARACTERS = 300, 190
# A longer word is encoded data, whose pieces would drown out all the others.
LONGEST_IN_AN_OPENING = 1_000


class Places(NamedTuple):
    """The words of all titles, and then of all bodies."""

    offsets: np.ndarray
    codes: np.ndarray
    marks: np.ndarray
    flags: np.ndarray  # of each word
    terms: np.ndarray  # the number of each word's term


class Tally(NamedTuple):
    terms: Counts  # by field
    own_words: np.ndarray  # a word of the report for each entry, or MUTED
    opening: np.ndarray  # the places that open each report: its title's, and then its body's
    opening_offsets: np.ndarray


def count_terms(
    offsets: np.ndarray,
    codes: np.ndarray,
    marks: np.ndarray,
    keys: np.ndarray,
    flags: np.ndarray,
    reports: int,
) -> Tally:
    """For the arrays of `Places`, and the key of each word's term."""
    kernel = _count.suiting(5 * len(codes) + len(keys))
    found = kernel(offsets, codes, marks, flags, keys, keys.argsort(), reports)
    return Tally(Counts(*found[:4]), *found[4:])


def count_every_word(offsets: np.ndarray, codes: np.ndarray, keys: np.ndarray) -> Counts:
    """Of all the texts' first fields and then all their second, in which no word is marked or left out."""
    marks, flags = np.zeros(len(codes), np.uint8), np.zeros(len(keys), np.int64)
    return count_terms(offsets, codes, marks, keys, flags, len(offsets) // 2).terms


def counts_of(keys: np.ndarray, *fields: tuple[np.ndarray, np.ndarray]) -> Counts:
    """Of one field or two. Each is (offsets, codes): text i has keys[codes[offsets[i]:offsets[i + 1]]]."""
    (first_offsets, first_codes), *others = fields
    second_offsets, second_codes = others[0] if others else (0 * first_offsets, first_codes[:0])
    offsets = np.concatenate([first_offsets[:-1], second_offsets + len(first_codes)], dtype=np.int64)
    codes = np.concatenate([first_codes, second_codes], dtype=np.int32, casting="unsafe")
    terms = count_every_word(offsets, codes, keys.copy())
    return Counts(terms.keys, terms.indptr, terms.indices, terms.values[:, : len(fields)].copy())


@helper
def _tally(
    places: Places, text: int, field: int, counts: np.ndarray, words: np.ndarray, seen: np.ndarray, size: int
) -> int:
    """Adds one text's ranked words to the counts. Returns how many terms have now been seen."""
    for place in range(places.offsets[text], places.offsets[text + 1]):
        code, mark = places.codes[place], places.marks[place]
        if places.flags[code] & (STOP | SYMBOL):
            continue
        term = places.terms[code]
        seen[size] = term
        size += int(counts[term, TITLE] + counts[term, BODY] + counts[term, BOILERPLATE] == 0)
        counts[term, BOILERPLATE if mark & IS_BOILERPLATE else field] += 1
        # The first of the reporter's own words names the term, and a whole word is better than a part.
        is_better = words[term] == MUTED or places.flags[words[term]] & PART > places.flags[code] & PART
        if is_better and not mark & (IS_BOILERPLATE | IS_BANNED):
            words[term] = code
    return size


@helper
def _open(places: Places, text: int, most: int, opening: np.ndarray, size: int) -> int:
    """Appends the places of about `most` characters of a text. Returns how many there now are."""
    for place in range(places.offsets[text], places.offsets[text + 1]):
        if most <= 0 and not places.flags[places.codes[place]] & PART:
            break
        width = places.flags[places.codes[place]] >> WIDTH_SHIFT
        if width <= LONGEST_IN_AN_OPENING and not places.marks[place] & (
            IS_BOILERPLATE | IS_ADDED | IS_ADDRESS
        ):
            opening[size] = place
            size += 1
            most -= width
    return size


@allocating_helper
def _numbered(keys: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct keys, and the number of each key among them. `order` sorts the keys."""
    distinct, numbers, count = np.empty(len(keys), np.int64), np.empty(len(keys), np.int32), 0
    for word in order:
        if count == 0 or keys[word] != distinct[count - 1]:
            distinct[count] = keys[word]
            count += 1
        numbers[word] = count - 1
    return distinct[:count], numbers


@allocating_helper
def _only_used(keys: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """The keys that some entry has. The entries are numbered anew."""
    numbers, used, count = np.zeros(len(keys), np.int32), np.empty(len(keys), np.int64), 0
    for term in indices:
        numbers[term] = 1
    for term in range(len(keys)):
        if numbers[term]:
            numbers[term], used[count] = count, keys[term]
            count += 1
    for entry in range(len(indices)):
        indices[entry] = numbers[indices[entry]]
    return used[:count]


@Kernel
def _count(
    offsets: np.ndarray, codes: np.ndarray, marks: np.ndarray, flags: np.ndarray, keys: np.ndarray,
    order: np.ndarray, reports: int,
) -> tuple:  # fmt: skip
    distinct, terms = _numbered(keys, order)
    places, most = Places(offsets, codes, marks, flags, terms), offsets[2 * reports]
    indptr, indices, values = (
        np.zeros(reports + 1, np.int32),
        np.empty(most, np.int32),
        np.empty((most, 3), np.uint8),
    )
    own_words, entry = np.empty(most, np.int32), 0
    opening, opening_offsets = np.empty(most, np.int32), np.zeros(reports + 1, np.int64)
    counts, words = np.zeros((len(distinct), 3), np.int32), np.full(len(distinct), MUTED, np.int32)
    seen = np.empty(len(distinct) + 1, np.int32)
    for report in range(reports):
        opened = _open(places, report, _TITLE_CHARACTERS, opening, opening_offsets[report])
        opening_offsets[report + 1] = _open(places, reports + report, _BODY_CHARACTERS, opening, opened)
        size = _tally(places, report, TITLE, counts, words, seen, 0)
        size = _tally(places, reports + report, BODY, counts, words, seen, size)
        shell_sort(seen[:size])
        for term in seen[:size]:
            indices[entry], own_words[entry] = term, words[term]
            for field in range(3):
                values[entry, field] = min(counts[term, field], MOST)
                counts[term, field] = 0
            words[term] = MUTED
            entry += 1
        indptr[report + 1] = entry
    indices, values = indices[:entry].copy(), values[:entry].copy()
    used = _only_used(distinct, indices)
    return used, indptr, indices, values, own_words[:entry], opening[: opening_offsets[-1]], opening_offsets
