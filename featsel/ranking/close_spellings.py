"""The words of two openings that are spelt nearly alike, such as "recieve" and "receive"."""

import numpy as np

from featsel.base.arrays import Utf8, longest_row
from featsel.base.compiled import Kernel, helper
from featsel.text.identifiers import LONGEST_IDENTIFIER
from featsel.text.pieces import SPACE, STRIDE, piece_key, spell

_SHORTEST = 4
# Two words are close if they share this much of their runs of three characters.
_CLOSE = 0.5
_MOST_WORDS = 128  # of an opening, which has room for fewer
_WORD = np.dtype([(name, np.int64) for name in ("number", "start", "stop", "head", "tail")])


def close_spellings(ours: Utf8, queries: np.ndarray, theirs: Utf8, rows: np.ndarray) -> list[list[int]]:
    """For each word of a query that the case lacks, any close word of the case that the query lacks.

    Each is given as the number of its pair, and as the numbers of the two words in their openings.
    """
    return _close_spellings.suiting(2_000 * len(rows))(*ours, queries, *theirs, rows).tolist()


@helper
def _list_words(digits: np.ndarray, characters: int, words: np.ndarray) -> int:
    """Lists and counts those that could be misspelt. `head` and `tail` are keys of their edges."""
    count, number, start = 0, 0, 2
    for stop in range(2, characters + 3):
        if digits[stop] != SPACE:
            continue
        if _SHORTEST <= stop - start <= LONGEST_IDENTIFIER and count < len(words):
            word, count = words[count], count + 1
            word["number"], word["start"], word["stop"] = number, start, stop
            word["head"], word["tail"] = _run_at(digits, start), _run_at(digits, stop - 2)
        number, start = number + 1, stop + 1
    return count


@helper
def _run_at(digits: np.ndarray, place: int) -> int:
    """The key of a character with its two neighbours."""
    return piece_key(digits[place - 1], digits[place], digits[place + 1])


@helper
def _has_run(digits: np.ndarray, start: int, stop: int, key: int) -> bool:
    for place in range(start, stop):  # noqa: SIM110 (kernels have no `any`)
        if _run_at(digits, place) == key:
            return True
    return False


@helper
def _common_ending(ours: np.ndarray, word: np.void, theirs: np.ndarray, other: np.void) -> int:
    """The number of characters with which both words end."""
    size = 0
    while ours[word["stop"] - 1 - size] == theirs[other["stop"] - 1 - size] != SPACE:
        size += 1
    return size


@helper
def _length(word: np.void) -> int:
    return word["stop"] - word["start"]


@helper
def _are_the_same(ours: np.ndarray, word: np.void, theirs: np.ndarray, other: np.void) -> bool:
    may_be = word["tail"] == other["tail"] and _length(word) == _length(other)
    return may_be and _common_ending(ours, word, theirs, other) == _length(word)


@helper
def _closeness(ours: np.ndarray, word: np.void, theirs: np.ndarray, other: np.void) -> float:
    """Dice's coefficient of the words' distinct runs."""
    # Words that only rhyme, as slow and blow do, are seldom spellings of one word.
    is_an_ending = _common_ending(ours, word, theirs, other) == min(_length(word), _length(other))
    if ours[word["start"]] != theirs[other["start"]] and not is_an_ending:
        return 0.0
    shared = runs = 0
    for place in range(word["start"], word["stop"]):
        if not _has_run(ours, word["start"], place, _run_at(ours, place)):
            runs += 1
            shared += int(_has_run(theirs, other["start"], other["stop"], _run_at(ours, place)))
    for place in range(other["start"], other["stop"]):
        runs += int(not _has_run(theirs, other["start"], place, _run_at(theirs, place)))
    return 2 * shared / runs


@helper
def _is_new_word(ours: np.ndarray, words: np.ndarray, theirs: np.ndarray, other: np.void) -> bool:
    """Whether a word of the case is none of the query's."""
    for word in words:  # noqa: SIM110
        if _are_the_same(ours, word, theirs, other):
            return False
    return True


@helper
def _closest(
    ours: np.ndarray, words: np.ndarray, word: np.void, theirs: np.ndarray, others: np.ndarray
) -> int:
    """The number of the case's word that is closest to one of the query's, or -1."""
    closest, highest = -1, 0.0
    for other in others:
        if word["head"] != other["head"] and word["tail"] != other["tail"]:
            continue
        if _are_the_same(ours, word, theirs, other):
            return -1
        closeness = _closeness(ours, word, theirs, other)
        if closeness >= _CLOSE and closeness > highest and _is_new_word(ours, words, theirs, other):
            closest, highest = other["number"], closeness
    return closest


@Kernel
def _close_spellings(
    query_data: np.ndarray, query_offsets: np.ndarray, queries: np.ndarray, data: np.ndarray,
    offsets: np.ndarray, rows: np.ndarray,
) -> np.ndarray:  # fmt: skip
    size = max(longest_row(query_offsets, queries), longest_row(offsets, rows)) + 2 * STRIDE
    ours, theirs = np.empty(size, np.uint16), np.empty(size, np.uint16)
    room, other_room = np.empty(_MOST_WORDS, _WORD), np.empty(_MOST_WORDS, _WORD)
    found, count, words = np.empty((len(rows) * _MOST_WORDS, 3), np.int32), 0, room[:0]
    for pair, row in enumerate(rows):
        query = queries[pair]
        if pair == 0 or query != queries[pair - 1]:
            characters = spell(query_data, query_offsets[query], query_offsets[query + 1], ours)
            words = room[: _list_words(ours, characters, room)]
        characters = spell(data, offsets[row], offsets[row + 1], theirs)
        others = other_room[: _list_words(theirs, characters, other_room)]
        for word in words:
            closest = _closest(ours, words, word, theirs, others)
            if closest >= 0:
                found[count, 0], found[count, 1], found[count, 2] = pair, word["number"], closest
                count += 1
    return found[:count]
