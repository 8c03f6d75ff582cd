"""What is nobody's own words: a form's lines, checklists, browser strings and the frames of stack traces.

A line, or a run of words within one, is boilerplate if many reports have it that are about different things.
Numbers, hashes and ids are masked first.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa

from featsel.base.arrays import owners_of, row_sums, run_starts, texts_of
from featsel.base.compiled import Kernel, allocating_helper, frozen, helper
from featsel.base.key_table import KeyTable
from featsel.text.dates import DAY, NO_TIME
from featsel.text.tokens import NEWLINE, Tokens
from featsel.text.word_facts import PART, STOP, SYMBOL

RUN = 5
_SPREAD = 0x5851F42D4C957F2D
_LEAST_REPORTS, _LEAST_SHARE, _MOST_UNITS, _EXAMPLES = 5, 0.002, 200_000, 20
_LEAST_WITH_A_FRAME = 2
# Words that most of their reports repeat in the title are what those reports are about.
_IN_TITLES = 0.7
# Words whose reports nearly all came within days, in a corpus of months, are news.
_BURST_DAYS, _LEAST_CORPUS_DAYS, _BURST_SHARE = 14, 60, 0.8
_MOSTLY = 1 / 3


@dataclass(frozen=True)
class Boilerplate:
    keys: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))  # of lines and of runs
    examples: tuple[tuple[str, float], ...] = ()  # the commonest lines, each with its share of the reports

    @staticmethod
    def learn(tokens: Tokens, times: np.ndarray) -> "Boilerplate":
        """`tokens` are the titles of some reports and then their bodies."""
        count, offsets = len(times), tokens.offsets
        owners = owners_of(offsets) % max(count, 1)
        keys, firsts, stops, is_line = _units(tokens, count)
        reports = owners[firsts]
        # Reports with the very same body count once.
        bodies = row_sums(offsets[count:] - offsets[count], tokens.masked[tokens.codes[offsets[count] :]])
        is_counted = np.zeros(count, bool)
        is_counted[np.unique(bodies, return_index=True)[1]] = True
        is_frame = np.repeat(tokens.are_frames(), np.diff(tokens.lines))[firsts] & is_line
        least = np.where(is_frame, _LEAST_WITH_A_FRAME, max(_LEAST_REPORTS, _LEAST_SHARE * count))
        chosen = _once_a_report(keys, reports, is_counted[reports], least)
        starts = run_starts(keys[chosen])
        sizes = np.diff(np.r_[starts, len(chosen)])
        in_title = np.r_[0, np.cumsum(_repeats_the_title(tokens, owners, count))]
        # A run is judged with the words around it, so that the middle of a sentence goes with its subject.
        lines = np.searchsorted(tokens.lines, firsts[chosen], "right")
        lows = np.maximum(firsts[chosen] - RUN, tokens.lines[lines - 1])
        highs = np.minimum(stops[chosen] + RUN, tokens.lines[lines])
        titled = row_sums(np.r_[starts, len(chosen)], (in_title[highs] > in_title[lows]).astype(int))
        is_boilerplate = (titled < _IN_TITLES * sizes) & ~_are_bursts(times, reports[chosen], starts, sizes)
        best = np.flatnonzero(is_boilerplate)[np.argsort(-sizes[is_boilerplate], kind="stable")][:_MOST_UNITS]
        units = chosen[starts[best]]
        shown = np.flatnonzero(is_line[units] & (stops[units] - firsts[units] > 1))[:_EXAMPLES]
        words = tokens.words() if len(shown) else []
        examples = [
            (_spelt(tokens, words, firsts[units[at]], stops[units[at]]), round(sizes[best[at]] / count, 4))
            for at in shown
        ]
        return Boilerplate(np.sort(keys[units]), tuple((text, float(share)) for text, share in examples))

    def marks(self, tokens: Tokens, reports: int) -> np.ndarray:
        """Which places are boilerplate. The first texts are the reports' titles, which never are."""
        kernel = _marks.suiting(3 * len(tokens.codes))
        return kernel(tokens.masked, tokens.codes, *_lines_of(tokens), reports, self._table)

    def own_texts(self, tokens: Tokens, reports: int) -> pa.Array:
        """The texts with spaces in place of the lines that are mostly boilerplate."""
        marked = row_sums(tokens.lines, self.marks(tokens, reports).astype(np.int64))
        is_blanked = np.repeat(marked > _MOSTLY * np.diff(tokens.lines), np.diff(tokens.line_bytes))
        data = np.frombuffer(tokens.data, np.uint8)
        data = np.where(is_blanked & (data != ord("\n")), np.uint8(ord(" ")), data)
        return texts_of(data, tokens.line_bytes[tokens.texts])

    @cached_property
    def _table(self) -> np.ndarray:
        """The keys by open addressing. An empty slot is 0, and at least seven in eight are."""
        table = np.zeros(2 ** (8 * len(self.keys)).bit_length(), np.int64)
        keys, slots = self.keys, self.keys >> 32
        while len(keys):
            slots = slots & len(table) - 1
            is_free = table[slots] == 0
            table[slots[is_free]] = keys[is_free]
            is_left = table[slots] != keys
            keys, slots = keys[is_left], slots[is_left] + 1
        return frozen(table)


def _lines_of(tokens: Tokens) -> tuple[np.ndarray, ...]:
    """The first arguments of `_judged_lines`."""
    return tokens.lines, tokens.texts, np.frombuffer(tokens.data, np.uint8), tokens.line_bytes


def _units(tokens: Tokens, reports: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The key, the first place and the end of each judged line and of each run, and which are lines."""
    lines, runs = np.zeros(len(tokens.lines) - 1, np.int64), np.zeros(len(tokens.codes), np.int64)
    _hash_units.suiting(3 * len(runs))(tokens.masked, tokens.codes, *_lines_of(tokens), reports, lines, runs)
    whole, inner = np.flatnonzero(lines), np.flatnonzero(runs)
    firsts, stops = np.r_[tokens.lines[whole], inner], np.r_[tokens.lines[whole + 1], inner + RUN]
    return np.r_[lines[whole], runs[inner]], firsts, stops, np.arange(len(firsts)) < len(whole)


def _once_a_report(
    keys: np.ndarray, reports: np.ndarray, is_counted: np.ndarray, least: np.ndarray
) -> np.ndarray:
    """One occurrence for each report of each unit that enough reports have, unit by unit."""
    # Most units occur once. Counting by bucket rules nearly all of those out, which saves sorting them.
    buckets = keys >> 32 & 2 ** len(keys).bit_length() - 1
    order = np.flatnonzero(is_counted & (np.bincount(buckets)[buckets] >= least))
    order = order[np.argsort(keys[order], kind="stable")]
    is_first = np.zeros(len(order), bool)
    is_first[run_starts(keys[order])] = is_first[run_starts(reports[order])] = True
    order = order[is_first]
    sizes = np.diff(np.r_[run_starts(keys[order]), len(order)])
    return order[sizes.repeat(sizes) >= least[order]]


def _repeats_the_title(tokens: Tokens, owners: np.ndarray, reports: int) -> np.ndarray:
    """For each place, whether its term is in its report's title. What most titles have does not count."""
    keys, in_titles = tokens.keys[tokens.codes], slice(0, tokens.offsets[reports])
    cells = keys + owners * _SPREAD
    is_telling = tokens.flags[tokens.codes[in_titles]] & (STOP | SYMBOL) == 0
    distinct, first = np.unique(cells[in_titles][is_telling], return_index=True)
    _, numbers, titles = np.unique(
        keys[in_titles][is_telling][first], return_inverse=True, return_counts=True
    )
    return KeyTable(distinct[titles[numbers] <= reports / 2]).places(cells) >= 0


def _are_bursts(times: np.ndarray, reports: np.ndarray, starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    known = times[times != NO_TIME]
    if len(known) < len(times) / 2 or np.ptp(np.quantile(known, [0.1, 0.9])) < _LEAST_CORPUS_DAYS * DAY:
        return np.zeros(len(starts), bool)
    own = np.where(times == NO_TIME, known.min(), times)[reports]
    own = own[np.lexsort((own, np.arange(len(starts)).repeat(sizes)))]
    spared = (sizes * (1 - _BURST_SHARE) / 2).astype(int)
    return own[starts + sizes - 1 - spared] - own[starts + spared] <= _BURST_DAYS * DAY


def _spelt(tokens: Tokens, words: list[str], first: int, stop: int) -> str:
    codes = [code for code in tokens.codes[first:stop] if not tokens.flags[code] & PART]
    return " ".join("#" if tokens.masked[code] != tokens.keys[code] else words[code] for code in codes)[:120]


@helper
def _hash(masked: np.ndarray, codes: np.ndarray, first: int, stop: int, salt: int) -> int:
    """Of the words from one place to another. It is never 0."""
    key = np.int64(salt)
    for place in range(first, stop):
        key = (key ^ key >> 29 ^ masked[codes[place]]) * _SPREAD
    return key | 1  # type: ignore[return-value]


@helper
def _holds(table: np.ndarray, key: int) -> bool:
    slot = key >> 32 & len(table) - 1
    while table[slot] and table[slot] != key:
        slot = slot + 1 & len(table) - 1
    return table[slot] != 0


@allocating_helper
def _judged_lines(
    lines: np.ndarray, texts: np.ndarray, data: np.ndarray, line_bytes: np.ndarray, reports: int
) -> np.ndarray:
    """The lines of bodies. Where there is no title, the first stands for one, up to its line break."""
    is_judged = np.ones(len(lines) - 1, np.bool_)
    is_judged[: texts[reports]] = False
    for report in range(reports):
        if lines[texts[report]] < lines[texts[report + 1]]:
            continue
        for line in range(texts[reports + report], texts[reports + report + 1]):
            is_judged[line] = False
            if line_bytes[line] < line_bytes[line + 1] and data[line_bytes[line + 1] - 1] == NEWLINE:
                break
    return is_judged


@Kernel
def _hash_units(
    masked: np.ndarray, codes: np.ndarray, lines: np.ndarray, texts: np.ndarray, data: np.ndarray,
    line_bytes: np.ndarray, reports: int, of_lines: np.ndarray, of_runs: np.ndarray,
) -> None:  # fmt: skip
    is_judged = _judged_lines(lines, texts, data, line_bytes, reports)
    for line in range(len(is_judged)):
        if is_judged[line] and lines[line] < lines[line + 1]:
            of_lines[line] = _hash(masked, codes, lines[line], lines[line + 1], 1)
            for first in range(lines[line], lines[line + 1] - RUN + 1):
                of_runs[first] = _hash(masked, codes, first, first + RUN, 2)


@Kernel
def _marks(
    masked: np.ndarray, codes: np.ndarray, lines: np.ndarray, texts: np.ndarray, data: np.ndarray,
    line_bytes: np.ndarray, reports: int, table: np.ndarray,
) -> np.ndarray:  # fmt: skip
    marks, is_judged = np.zeros(len(codes), np.bool_), _judged_lines(lines, texts, data, line_bytes, reports)
    for line in range(len(is_judged)):
        start, stop = lines[line], lines[line + 1]
        if not is_judged[line]:
            continue
        if _holds(table, _hash(masked, codes, start, stop, 1)):
            marks[start:stop] = True
            continue
        for first in range(start, stop - RUN + 1):
            if _holds(table, _hash(masked, codes, first, first + RUN, 2)):
                marks[first : first + RUN] = True
    return marks
