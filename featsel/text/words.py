"""Splitting text into lower-case words. Python looks only at distinct chunks that are not ASCII."""

import re
import unicodedata
from dataclasses import dataclass
from itertools import dropwhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from featsel.arrays import offsets_of

SYMBOLS = "!@%$"
# Thai, Lao, Myanmar, Khmer, kana and Han put no spaces between words.
_UNSPACED = re.compile(
    "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U0003134f]+)"
)
_COLOUR_CODE = re.compile(rb"\x1b\[[0-9;]*[mK]")
_ASCII_FOLD = bytes(
    byte if byte > 127 or chr(byte) in SYMBOLS else ord(chr(byte).lower()) if chr(byte).isalnum() else 32
    for byte in range(256)
)


class _Separators(dict[int, str]):
    """A table for str.translate, filled as characters turn up."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        category = unicodedata.category(character)
        if character in SYMBOLS:
            replacement = f" {character} "
        elif (category == "Cf" and character != "\u200b") or "\ufe00" <= character <= "\ufe0f":
            replacement = ""  # soft hyphens, joiners and variation selectors are not seen
        elif category[0] == "L" or category == "Nd":
            # Ligatures from PDFs and full-width forms are their plain letters.
            plain = unicodedata.normalize("NFKC", character)
            replacement = "".join(part for part in plain if unicodedata.category(part)[0] in "LMN")
        else:
            replacement = character if category[0] in "MN" else " "
        self[code] = replacement
        return replacement


_SEPARATORS = _Separators()


@dataclass(frozen=True)
class Words:
    """The words of some documents, in order: document i is codes[offsets[i]:offsets[i + 1]]."""

    dictionary: pa.Array
    codes: np.ndarray
    offsets: np.ndarray

    @staticmethod
    def from_lists(lists: pa.Array) -> "Words":
        flat = lists.flatten().cast(pa.string())
        offsets = offsets_of(pc.list_value_length(lists).fill_null(0).to_numpy())
        encoded = pc.dictionary_encode(flat.fill_null(""))
        words = Words(encoded.dictionary, encoded.indices.to_numpy(), offsets)
        blank = pc.index(words.dictionary, "").as_py()
        return words if blank < 0 else words.where(words.codes != blank)

    def to_lists(self) -> pa.Array:
        return pa.ListArray.from_arrays(self.offsets.astype(np.int32), self.dictionary.take(self.codes))

    def where(self, keep: np.ndarray) -> "Words":
        kept = np.flatnonzero(keep)
        return Words(self.dictionary, self.codes[kept], np.searchsorted(kept, self.offsets))


def fold(text: str) -> str:
    """Lower case, with accents composed. Lower-casing a dotted capital I leaves a stray dot."""
    return unicodedata.normalize("NFC", text.lower().replace("i\u0307", "i"))


def split_words(texts: pa.Array) -> Words:
    """Runs of two or more letters and digits that hold a letter, and each of SYMBOLS."""
    chunks = Words.from_lists(pc.ascii_split_whitespace(_fold_ascii(texts)))
    parts = Words.from_lists(pc.ascii_split_whitespace(_spaced(chunks.dictionary)))
    distinct = parts.dictionary
    wanted = pc.and_not(pc.greater(pc.binary_length(distinct), 1), pc.ascii_is_decimal(distinct))
    wanted = pc.or_(wanted, pc.is_in(distinct, pa.array(SYMBOLS))).to_numpy(zero_copy_only=False)
    parts = parts.where(wanted[parts.codes])

    # Row i lists the words of chunk i, so taking rows puts every chunk's words in its place.
    table = sp.csr_matrix(
        (np.ones(len(parts.codes), bool), parts.codes, parts.offsets), (len(chunks.dictionary), len(distinct))
    )
    found = table[chunks.codes]
    return Words(distinct, found.indices, found.indptr[chunks.offsets].astype(np.int64))


def _spaced(chunks: pa.Array) -> pa.Array:
    """Each chunk with spaces between its words."""
    foreign = pc.invert(pc.string_is_ascii(chunks))
    by_python = [" ".join(_words_of(chunk)) for chunk in chunks.filter(foreign).to_pylist()]
    for symbol in SYMBOLS:
        chunks = pc.replace_substring(chunks, symbol, f" {symbol} ")
    return pc.replace_with_mask(chunks, foreign, pa.array(by_python, pa.string()))


def _fold_ascii(texts: pa.Array) -> pa.Array:
    """Lower ASCII letters and blank ASCII punctuation, in one pass over the array's bytes."""
    texts = texts.cast(pa.string()).fill_null("")
    _, offset_buffer, data = texts.buffers()
    if not len(texts) or data is None:
        return texts
    offsets = np.frombuffer(offset_buffer, np.int32, len(texts) + 1, 4 * texts.offset)
    raw = data[int(offsets[0]) : int(offsets[-1])].to_pybytes()
    if b"\x1b" in raw:
        # Colour codes in pasted logs end in a letter, which would stick to the next word.
        raw = _COLOUR_CODE.sub(lambda code: b" " * len(code[0]), raw)
    folded = raw.translate(_ASCII_FOLD)
    return pa.StringArray.from_buffers(len(texts), pa.py_buffer(offsets - offsets[0]), pa.py_buffer(folded))


def _words_of(chunk: str) -> list[str]:
    words: list[str] = []
    for run in fold(chunk.translate(_SEPARATORS)).split():
        # An accent that sat on a symbol is no part of the next word.
        letters = "".join(dropwhile(unicodedata.combining, run))
        for position, part in enumerate(_UNSPACED.split(letters)):
            if position % 2:
                words += [part[start : start + 2] for start in range(max(len(part) - 1, 1))]
            elif any(map(str.isalpha, part)) if len(part) > 1 else part and part in SYMBOLS:
                words.append(part)
    return words
