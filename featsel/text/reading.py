"""Counting the terms of titles and bodies, in each tokeniser's way."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featsel.base.arrays import (
    Utf8,
    mask_of,
    owners_of,
    positions_in,
    text_buffers,
)
from featsel.text.asides import ADDRESS_MARK
from featsel.text.boilerplate import Boilerplate
from featsel.text.counting import (
    IS_ADDED,
    IS_ADDRESS,
    IS_BANNED,
    LONGEST_IN_AN_OPENING,
    MUTED,
    count_terms,
    counts_of,
)
from featsel.text.counts import Counts
from featsel.text.label_words import label_words, openings_with_forms
from featsel.text.phrases import keys_of, listed_words
from featsel.text.terms import SYNONYM_MARK, TextRules, has_mark, stop_mask, unaccented
from featsel.text.texts import OwnWords
from featsel.text.tokens import tokens_of
from featsel.text.word_facts import STOP, SYMBOL
from featsel.text.words import SYMBOLS, Words, split_words

# Up to tokeniser 2, a text's opening is so many characters of its title and its body, or words of a list.
_OPENING_TITLE, _OPENING_BODY, _OPENING_WORDS = 300, 200, 30
_UNSPELT = pa.nulls(0, pa.string())  # the dictionary of words of which only the codes matter


class Counted(NamedTuple):
    """What a tokeniser found in some reports. The functions cost time, so they run only if wanted."""

    terms: Counts
    # The ranked words of each opening, in plain form. If asked, they are in the order of their keys.
    openings: Callable[[bool], Utf8]
    matched: frozenset[tuple[bool, int]]
    cues: Callable[[], Counts]
    spellings: Callable[[], pa.Table]
    own_words: Callable[[], OwnWords]


def by_tokeniser_3(
    titles: Sequence[str],
    bodies: Sequence[str],
    quoting: Sequence[str] | None,
    rules: TextRules,
    boilerplate: Boilerplate | None,
    reads_forms: bool = False,
) -> Counted:
    """`quoting` are the bodies with their quotes, where those were dropped and labels are to be learnt."""
    count = len(titles)
    tokens = tokens_of([*titles, *bodies, *(quoting if quoting and quoting != bodies else ())], rules)
    marks = (
        boilerplate.marks(tokens, count).view(np.uint8)
        if boilerplate
        else np.zeros(len(tokens.codes), np.uint8)
    )
    if rules.drops_asides and ADDRESS_MARK.encode() in tokens.data:
        marks |= tokens.are_in_lines_starting(ord(ADDRESS_MARK)) * np.uint8(IS_ADDRESS)
    keys, flags, codes, offsets = tokens.keys, tokens.flags, tokens.codes, tokens.offsets
    matched: frozenset[tuple[bool, int]] = frozenset()
    meanings: list[str] = []
    if rules.synonyms or rules.banned:
        listed = listed_words(Words(tokens.dictionary, codes, offsets), rules)
        added, codes, offsets = listed.words.dictionary[len(keys) :], listed.words.codes, listed.words.offsets
        marks = np.insert(marks, listed.added, marks[listed.added] | IS_ADDED)
        marks |= listed.banned.view(np.uint8) * np.uint8(IS_BANNED)
        meanings, keys = added.to_pylist(), np.r_[keys, keys_of(added, rules)]
        flags, matched = np.r_[flags, np.zeros(len(meanings), np.int64)], listed.matched
    terms, own_words, opening_places, opening_offsets = count_terms(offsets, codes, marks, keys, flags, count)

    def openings(are_sorted: bool) -> Utf8:
        opening = codes.take(opening_places)
        if are_sorted:
            opening = _by_keys(Words(_UNSPELT, opening, opening_offsets), keys).codes
        return tokens.plain_texts(opening, opening_offsets)

    def cues() -> Counts:
        opening = openings_with_forms((offsets, codes), marks, (opening_offsets, opening_places), reads_forms)
        bodies = offsets[-count - 1 :], codes
        return label_words(bodies, opening, keys, flags, quoting is not None, not rules.own_list)

    def spellings() -> pa.Table:
        uses = np.bincount(codes[: offsets[2 * count]], minlength=len(keys)) * (flags & (STOP | SYMBOL) == 0)
        return _spellings(pa.concat_arrays([tokens.dictionary, pa.array(meanings, pa.string())]), keys, uses)

    def spelt() -> OwnWords:
        return OwnWords(tokens.words() + meanings, own_words, flags)

    return Counted(terms, openings, matched, cues, spellings, spelt)


def by_earlier_tokenisers(
    titles: pa.Array | None, bodies: pa.Array, quoting: pa.Array | None, rules: TextRules
) -> Counted:
    """Also for lists of words, which are given as bodies with no titles."""
    count = len(bodies)
    listed = listed_words(_fields(titles, bodies, quoting, rules.tokeniser), rules)
    words, keys = listed.words, keys_of(listed.words.dictionary, rules)
    is_symbol, is_stop = mask_of(pc.is_in(words.dictionary, pa.array(SYMBOLS))), stop_mask(words, rules)
    is_ranked = ~(is_stop | is_symbol)[words.codes]
    ranked = words.where(is_ranked)
    title, body, opening = (ranked.part(at * count, (at + 1) * count) for at in range(3))
    terms = counts_of(keys, (title.offsets, title.codes), (body.offsets, body.codes))
    opening = opening.where(~has_mark(words.dictionary, SYNONYM_MARK)[opening.codes])
    opening = replace(opening, dictionary=pc.replace_substring(unaccented(words.dictionary), "_", ""))

    def openings(are_sorted: bool) -> Utf8:
        return text_buffers(
            pc.binary_join((_by_keys(opening, keys) if are_sorted else opening).to_lists(), " ")
        )

    def cues() -> Counts:
        whole_body = words.part(count, 2 * count) if quoting is None else words.part(3 * count, 4 * count)
        bodies, own = ((part.offsets, part.codes) for part in (whole_body, words.part(2 * count, 3 * count)))
        flags = is_stop * STOP | is_symbol * SYMBOL
        return label_words(bodies, own, keys, flags, quoting is not None, not rules.own_list)

    def spellings() -> pa.Table:
        return _spellings(
            words.dictionary,
            keys,
            np.bincount(ranked.codes[: ranked.offsets[2 * count]], minlength=len(keys)),
        )

    def own_words() -> OwnWords:
        return _own_words(words.where(is_ranked & ~listed.banned).part(0, 2 * count), keys, terms)

    return Counted(terms, openings, listed.matched, cues, spellings, own_words)


def _fields(titles: pa.Array | None, bodies: pa.Array, quoting: pa.Array | None, tokeniser: int) -> Words:
    """All titles, all bodies, all openings, and then any bodies with their quotes."""
    if titles is None:
        lists = bodies.cast(pa.list_(pa.string()))
        rows = ((row or [])[:_OPENING_WORDS] for row in lists.to_pylist())
        openings = pa.array(
            [[word for word in row if len(word or "") < LONGEST_IN_AN_OPENING] for row in rows], lists.type
        )
        return Words.from_lists(pa.concat_arrays([pa.nulls(len(lists), lists.type), lists, openings]))
    starts = (
        pc.utf8_slice_codeunits(titles, 0, _OPENING_TITLE),
        pc.utf8_slice_codeunits(bodies, 0, _OPENING_BODY),
    )
    fields = [
        titles,
        bodies,
        pc.binary_join_element_wise(*starts, "\n"),
        *([] if quoting is None else [quoting]),
    ]
    return split_words(pa.concat_arrays(fields), tokeniser)


def _by_keys(words: Words, keys: np.ndarray) -> Words:
    """Each text's words in the order of their keys."""
    return replace(words, codes=words.codes[np.lexsort((keys[words.codes], owners_of(words.offsets)))])


def _spellings(words: pa.Array, keys: np.ndarray, uses: np.ndarray) -> pa.Table:
    used = np.flatnonzero(uses)
    return pa.table({"key": keys[used], "word": words.take(used), "uses": uses[used]})


def _own_words(words: Words, keys: np.ndarray, terms: Counts) -> OwnWords:
    """`words` are all titles and then all bodies."""
    width = len(terms.keys)
    cells = (
        owners_of(words.offsets) % max(len(terms), 1) * width + positions_in(terms.keys, keys)[words.codes]
    )
    distinct, first = np.unique(cells, return_index=True)
    found = positions_in(distinct, owners_of(terms.indptr) * width + terms.indices)
    return OwnWords(
        words.dictionary.to_pylist(), np.r_[words.codes[first], MUTED][found], np.zeros(len(keys), np.int64)
    )
