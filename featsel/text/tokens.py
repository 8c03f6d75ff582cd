"""Tokeniser 3: texts as words, line by line, with all that later steps ask of each word."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featsel.base.arrays import Utf8, mask_of, texts_of
from featsel.base.compiled import Kernel, frozen, helper
from featsel.text.chunks import SPACE, chunks_in, cut, expanded
from featsel.text.terms import TextRules
from featsel.text.word_facts import STOP, SYMBOL, speller_for
from featsel.text.words import BYTE_KINDS, bytes_of, words_of_chunks

NEWLINE, _COLON = b"\n:"
# As Java, .NET, JavaScript, Python and native debuggers write one.
_FRAME = (
    r"^\s*(at [^\s(]+ ?\(|at \S+:\d+|\.\.\. \d+ more|File \".*\", line \d+"
    r"|#?\d+\s+(\S+\s+)?0x[0-9a-f]{6,}\s)"
)
_MOST_LOOKED_UP = 5_000


class Tokens(NamedTuple):
    """Each place holds the number of a word. A word may be listed more than once."""

    spellings: bytes  # this and the next three are the `WordFacts`
    keys: np.ndarray
    masked: np.ndarray
    flags: np.ndarray
    codes: np.ndarray  # the word at each place
    lines: np.ndarray  # where each line's places start. A line also ends at a colon, as a form's label does.
    texts: np.ndarray  # where each text's lines start
    data: bytearray
    line_bytes: np.ndarray  # where each line starts in `data`

    def words(self) -> list[str]:
        return self.spellings.decode().split(" ")[:-1:2]

    @property
    def dictionary(self) -> pa.Array:
        """The same in Arrow, which is quicker for many."""
        return chunks_in(self.spellings.decode()).take(np.arange(0, 2 * len(self.keys), 2))

    def plain_texts(self, codes: np.ndarray, offsets: np.ndarray) -> Utf8:
        """Runs of words in the form that pieces are cut from, with one space between them.

        Stop words and symbols are left out.
        """
        spellings = np.frombuffer(self.spellings, np.uint8)
        kernel = _plain_texts.suiting(len(spellings) + 10 * len(codes))
        data, starts = kernel(spellings, self.flags, codes, offsets)
        return Utf8(frozen(data), frozen(starts))

    @property
    def offsets(self) -> np.ndarray:
        """Where each text's places start."""
        return self.lines[self.texts]

    def are_in_lines_starting(self, byte: int) -> np.ndarray:
        """For each place, whether its line starts with that byte."""
        firsts = np.frombuffer(self.data, np.uint8).take(self.line_bytes[:-1], mode="clip")
        return (firsts == byte).repeat(self.lines[1:] - self.lines[:-1])

    def are_frames(self) -> np.ndarray:
        """Which lines are frames of a stack trace."""
        return mask_of(pc.match_substring_regex(texts_of(self.data, self.line_bytes), _FRAME))


def tokens_of(texts: Sequence[str], rules: TextRules) -> Tokens:
    data, offsets = bytes_of(texts)
    line_bytes, first_lines = _lines.suiting(len(data))(np.frombuffer(data, np.uint8), offsets)
    spaced, codes, lines = cut(data, line_bytes, BYTE_KINDS[3])
    speller = speller_for(rules.language, rules.stop_words)
    # Looking chunks up is quicker for a few, and splitting them all again for very many.
    if spaced.count(" ") > _MOST_LOOKED_UP:
        split = words_of_chunks(chunks_in(spaced), 3, marks_parts=True)
        facts, words, starts = speller.of_words(split.dictionary), split.codes, split.offsets
    else:
        facts, starts = speller.of_chunks(spaced.split(" ")[:-1])
        words = np.arange(starts[-1])
    codes, lines = expanded(codes, lines, words, starts)
    return Tokens(*facts, codes, lines, first_lines, data, line_bytes)


@helper
def _ends_a_line(data: np.ndarray, at: int, start: int) -> bool:
    return data[at] == NEWLINE or (data[at] == SPACE and at > start and data[at - 1] == _COLON)


@Kernel
def _lines(data: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each line starts in the data, and each text's first line."""
    most = len(offsets)
    for at in range(len(data)):
        most += int(data[at] == NEWLINE) + int(data[at] == _COLON)
    starts, firsts, count = np.empty(most + 1, np.int64), np.empty(len(offsets), np.int64), 0
    for text in range(len(offsets) - 1):
        firsts[text], starts[count] = count, offsets[text]
        count += 1
        for at in range(offsets[text], offsets[text + 1]):
            if data[np.uint64(at)] <= SPACE and _ends_a_line(data, at, offsets[text]):
                starts[count] = at + 1
                count += 1
    firsts[-1], starts[count] = count, offsets[-1]
    return starts[: count + 1], firsts


@Kernel
def _plain_texts(
    spellings: np.ndarray, flags: np.ndarray, codes: np.ndarray, offsets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    spaces, count = np.empty(2 * len(flags) + 1, np.int64), 0
    for at in range(len(spellings)):
        spaces[count] = at
        count += int(spellings[at] == SPACE)
    size = 0
    for code in codes:
        size += spaces[2 * code + 1] - spaces[2 * code]
    data, starts, end = np.empty(size, np.uint8), np.zeros(len(offsets), np.int32), 0
    for text in range(len(offsets) - 1):
        for code in codes[offsets[text] : offsets[text + 1]]:
            if not flags[code] & (STOP | SYMBOL):
                # With the space before it, unless it is the first.
                for at in range(spaces[2 * code] + int(end == starts[text]), spaces[2 * code + 1]):
                    data[end] = spellings[at]
                    end += 1
        starts[text + 1] = end
    return data[:end], starts
