"""What only labels read: the terms that ranking leaves out, and the opening's stop words and pairs."""

import numpy as np

from featsel.base.arrays import row_sums
from featsel.base.compiled import Kernel
from featsel.text.counting import IS_BOILERPLATE, count_every_word
from featsel.text.counts import Counts
from featsel.text.word_facts import STOP, SYMBOL

# The two fields of the counts.
ASIDE, PHRASE = 0, 1
# Labels read so many words of the form that a reporter chose, as well as the opening.
_FORM_WORDS = 30

# Text i has the words codes[offsets[i]:offsets[i + 1]].
Runs = tuple[np.ndarray, np.ndarray]


def label_words(
    bodies: Runs,
    openings: Runs,
    keys: np.ndarray,
    flags: np.ndarray,
    has_quotes: bool,
    reads_stop_words: bool,
) -> Counts:
    """`keys` and `flags` are the words'. Of bodies that lack their quotes, only the symbols are read."""
    kernel = _asides_and_phrases.suiting(3 * len(bodies[1]) + 10 * len(openings[1]))
    return count_every_word(*kernel(*bodies, *openings, keys, flags, has_quotes, reads_stop_words))


def have_phrases(cues: Counts) -> np.ndarray:
    return row_sums(cues.indptr, cues.values[:, PHRASE].astype(np.int64)) > 0


def openings_with_forms(words: Runs, marks: np.ndarray, openings: Runs, reads_forms: bool) -> Runs:
    """Each report's opening, with the start of any boilerplate in its place.

    `words` are all titles and then all bodies. `openings` hold places among them, and the result holds words.
    """
    kernel = _with_forms.suiting(3 * len(marks))
    return kernel(*words, marks, *openings, _FORM_WORDS if reads_forms else 0)


@Kernel
def _with_forms(
    offsets: np.ndarray, codes: np.ndarray, marks: np.ndarray, opening_offsets: np.ndarray,
    opening: np.ndarray, most: int,
) -> Runs:  # fmt: skip
    reports = len(opening_offsets) - 1
    starts, read, size = np.zeros(reports + 1, np.int64), np.empty(offsets[2 * reports], np.int32), 0
    for report in range(reports):
        at = opening_offsets[report]
        for text in (report, reports + report):
            room = most
            for place in range(offsets[text], offsets[text + 1]):
                is_opening = at < opening_offsets[report + 1] and opening[at] == place
                is_form = room > 0 and marks[place] & IS_BOILERPLATE > 0
                at, room = at + int(is_opening), room - int(is_form)
                if is_opening or is_form:
                    read[size] = codes[place]
                    size += 1
        starts[report + 1] = size
    return starts, read[:size]


@Kernel
def _asides_and_phrases(
    body_offsets: np.ndarray, body_codes: np.ndarray, opening_offsets: np.ndarray, opening_codes: np.ndarray,
    word_keys: np.ndarray, flags: np.ndarray, has_quotes: bool, reads_stop_words: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:  # fmt: skip
    """The offsets, codes and keys of all the asides and then of all the phrases. Each pair is a new word."""
    texts, opened = len(opening_offsets) - 1, opening_offsets[-1] - opening_offsets[0]
    offsets, size = np.zeros(2 * texts + 1, np.int64), 0
    codes = np.empty(body_offsets[-1] - body_offsets[0] + 2 * opened, np.int32)
    keys, words = np.empty(len(word_keys) + opened, np.int64), len(word_keys)
    for word in range(words):
        keys[word] = word_keys[word]
    for text in range(texts):
        for code in body_codes[body_offsets[text] : body_offsets[text + 1]]:
            if not flags[code] & STOP and (has_quotes or flags[code] & SYMBOL > 0):
                codes[size] = code
                size += 1
        offsets[text + 1] = size
    for text in range(texts):
        last = -1
        for code in opening_codes[opening_offsets[text] : opening_offsets[text + 1]]:
            if flags[code] & STOP and not reads_stop_words:
                continue
            if flags[code] & STOP:
                codes[size] = code
                size += 1
            if last >= 0:
                codes[size], keys[words] = words, keys[last] * 31 + keys[code]
                size, words = size + 1, words + 1
            last = code
        offsets[texts + text + 1] = size
    return offsets, codes[:size], keys[:words]
