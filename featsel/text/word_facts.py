"""What tokeniser 3 knows of each word: the key of its term, its flags, and the form that pieces are cut from.

Python looks at each distinct word of a short text once in a process. Many words at once go through Arrow.
"""

import re
import struct
from collections.abc import Callable
from functools import lru_cache
from itertools import accumulate
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featsel.base.arrays import id_key, id_keys, mask_of, text_buffers
from featsel.base.columns import as_arrow, as_list
from featsel.base.compiled import helper
from featsel.text.identifiers import PART_MARK
from featsel.text.terms import plain_form, stem, term_maker, unaccented, without_accents
from featsel.text.words import SYMBOLS, technical_words

# A word's flags. A part is a scrap of an identifier or of a version.
STOP, SYMBOL, PART = 1, 2, 4
WIDTH_SHIFT = 3  # above the flags lies the room that a whole word takes in its text
_RECORD = struct.Struct("<qqq")  # the numbers of `WordFacts`
_MASKED = 0x5EED
# The keys of serial numbers, hashes and ids start with these 16 bits, so that they can be told unspelt.
_SERIAL_PREFIX, _BELOW_PREFIX = 0x7FFF << 48, 2**48 - 1
# Such a term is a number, or has three digits and no point, or is a hash: long, hexadecimal, with two digits.
_NUMBERED = re.compile(r"\d+|(?:[^.\d]*\d){3}[^.]*")
_LONG_HEXADECIMAL = re.compile(r"[0-9a-f]{6,}")
_TWO_DIGITS = re.compile(r"\D*\d\D*\d.*")
_PLAIN = re.compile(r"[A-Z][a-z]+|[a-z0-9]{2,}|[A-Z0-9]{2,}")  # one word, with no parts
_DIGIT = re.compile(r"\d")
_MOST_KEPT, _LONGEST_KEPT = 300_000, 200

Entry = tuple[bytes, bytes]  # the spellings and the records of some words


class WordFacts(NamedTuple):
    spellings: bytes  # each word and then its plain form, each followed by a space
    keys: np.ndarray
    masked: np.ndarray  # the same keys, but one for all the words that have a digit
    flags: np.ndarray


def key_of(term: str) -> int:
    """The same hash as an id's, unless the term is a serial number."""
    key = id_key(term)
    if term.isalpha():
        return key
    is_serial = _NUMBERED.fullmatch(term) or (_LONG_HEXADECIMAL.fullmatch(term) and _TWO_DIGITS.match(term))
    return key & _BELOW_PREFIX | _SERIAL_PREFIX if is_serial else key


@helper
def are_serial(keys: Any) -> Any:
    """For a key, or for an array of them."""
    return keys >= _SERIAL_PREFIX


class Speller:
    """The facts of words in one language. A word may be marked as a part."""

    def __init__(self, language: str, stop_words: tuple[str, ...]) -> None:
        self._language = language
        self._flags = dict.fromkeys([*stop_words, *map(without_accents, stop_words)], STOP)
        self._flags |= {symbol: SYMBOL | self._flags.get(symbol, 0) for symbol in SYMBOLS}
        self._words = _KnownWords(language, self._flags)
        self._chunks = _KnownChunks(self._words)

    def of_chunks(self, chunks: list[str]) -> tuple[WordFacts, np.ndarray]:
        """The words of a few chunks one after another, and where each chunk's start."""
        entries = list(map(self._chunks.__getitem__, chunks))
        starts = np.array([0, *accumulate([len(records) // _RECORD.size for _, records in entries])])
        return _unpacked(_joined(entries)), starts

    def of_words(self, marked: pa.Array) -> WordFacts:
        """The same as one by one, and several times as quick for many ASCII words."""
        words = pc.ascii_ltrim(marked, PART_MARK)
        is_ascii = pc.string_is_ascii(words)
        is_foreign = pc.invert(is_ascii)
        foreign = _unpacked(_joined(list(map(self._words.__getitem__, as_list(marked.filter(is_foreign))))))
        numbers = np.empty((3, len(words)), np.int64)
        numbers[:, mask_of(is_ascii)] = self._ascii_numbers(marked.filter(is_ascii))
        numbers[:, mask_of(is_foreign)] = foreign[1:]
        foreign_forms = as_arrow(foreign.spellings.decode().split(" ")[1::2])
        plain = pc.replace_with_mask(pc.replace_substring(words, "_", ""), is_foreign, foreign_forms)
        data, offsets = text_buffers(pc.binary_join_element_wise(words, plain, "", " "))
        return WordFacts(data[: offsets[-1]].tobytes(), *numbers)

    def _ascii_numbers(self, marked: pa.Array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        words = pc.ascii_ltrim(marked, PART_MARK)
        keys = _by_distinct(pc.replace_substring(words, "_", ""), self._keys_of_plain)
        masked = np.where(mask_of(pc.match_substring_regex(words, _DIGIT.pattern)), _MASKED, keys)
        listed = pc.index_in(words, as_arrow(list(self._flags))).fill_null(-1).to_numpy()
        widths = pc.binary_length(words).to_numpy().astype(np.int64) + 1
        sizes = np.where(mask_of(pc.starts_with(marked, PART_MARK)), PART, widths << WIDTH_SHIFT)
        return keys, masked, np.array([*self._flags.values(), 0])[listed] | sizes

    def _keys_of_plain(self, words: pa.Array) -> np.ndarray:
        has_letters = pc.match_substring_regex(words, "[a-z]")
        # Some stemmers bring in accents, as German's does for "ae".
        stems = unaccented(stem(words.filter(has_letters), self._language))
        return _by_distinct(pc.replace_with_mask(words, has_letters, stems), _keys_of)


speller_for = lru_cache(maxsize=64)(Speller)


class _KnownWords(dict[str, Entry]):
    def __init__(self, language: str, flags: dict[str, int]) -> None:
        self._term_of, self._flags = term_maker(language), flags

    def __missing__(self, marked: str) -> Entry:
        if len(self) > _MOST_KEPT:
            self.clear()
        word = marked.removeprefix(PART_MARK)
        key = key_of(self._term_of(word))
        masked = _MASKED if not word.isalpha() and _DIGIT.search(word) else key
        flags = self._flags.get(word, 0) | (len(word) + 1 << WIDTH_SHIFT if word == marked else PART)
        entry = f"{word} {plain_form(word)} ".encode(), _RECORD.pack(key, masked, flags)
        if len(word) < _LONGEST_KEPT:
            self[marked] = entry
        return entry


class _KnownChunks(dict[str, Entry]):
    def __init__(self, words: _KnownWords) -> None:
        self._words = words

    def __missing__(self, chunk: str) -> Entry:
        if len(self) > _MOST_KEPT:
            self.clear()
        if _PLAIN.fullmatch(chunk):
            entry = self._words[chunk.lower()]
        else:
            entry = _joined(list(map(self._words.__getitem__, technical_words(chunk, 3))))
        if len(chunk) < _LONGEST_KEPT:
            self[chunk] = entry
        return entry


def _joined(entries: list[Entry]) -> Entry:
    return b"".join(map(itemgetter(0), entries)), b"".join(map(itemgetter(1), entries))


def _unpacked(entry: Entry) -> WordFacts:
    spellings, records = entry
    numbers = np.frombuffer(records, np.int64).reshape(-1, 3).T.copy()
    return WordFacts(spellings, numbers[0], numbers[1], numbers[2])


def _keys_of(terms: pa.Array) -> np.ndarray:
    """`key_of` each ASCII term."""
    keys, rows = id_keys(as_list(terms)), np.flatnonzero(~mask_of(pc.ascii_is_alpha(terms)))
    odd = terms.take(rows)
    serial = rows[_match(odd, _NUMBERED) | (_match(odd, _LONG_HEXADECIMAL) & _match(odd, _TWO_DIGITS))]
    keys[serial] = keys[serial] & _BELOW_PREFIX | _SERIAL_PREFIX
    return keys


def _by_distinct(texts: pa.Array, work: Callable[[pa.Array], np.ndarray]) -> np.ndarray:
    encoded = pc.dictionary_encode(texts)
    return work(encoded.dictionary)[encoded.indices.to_numpy()]


def _match(texts: pa.Array, pattern: re.Pattern[str]) -> np.ndarray:
    """Which texts match as a whole."""
    return mask_of(pc.match_substring_regex(texts, f"^(?:{pattern.pattern})$"))
