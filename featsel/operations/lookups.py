"""Telling a lookup from a ticket, and finding the cases that a lookup names by an id, a code or a phrase."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featsel.base.arrays import (
    NO_KEYS,
    mask_of,
    offsets_of,
    positions_in,
    sorted_distinct,
    spans,
    with_columns,
)
from featsel.documents.links import spelling
from featsel.engine.blocks import Blocks, LocalBlocks
from featsel.model.fitted import Fitted
from featsel.record.record import SEARCHED
from featsel.search.link_ends import cases_named
from featsel.search.named import NAMED
from featsel.search.postings import rows_with_all
from featsel.search.segment import Segment
from featsel.text.counting import TITLE
from featsel.text.counts import Counts
from featsel.text.tokens import Tokens, tokens_of
from featsel.text.word_facts import PART, STOP, SYMBOL

_LONGEST_LOOKUP = 300
_MOST_NAMED = 5_000
_MOST_CANDIDATES = 100_000  # whose keys the driver holds
_PHRASE = re.compile(r'["“„]([^"“”„]+)["”“]')
# One word that is more than letters: CVE-2022-42889, 0x80070005, .on() or $.when.
_CODE = re.compile(r"(?=.*[^\W_])(?=.*[\d._$()/:#<>=\[\]@\\])[!-~]{2,}")
_ID_IN_ADDRESS = re.compile(r"https?://\S*[/=]([^/=#?\s]+)/?(?:[?#]\S*)?")
_SURE = 1.0
_WORD_CHARACTERS = 9  # of a text for each word that the index counts


@dataclass
class _Lookup:
    typed: str
    id: str | None = None
    phrase: str | None = None
    is_quoted: bool = False
    reason: str | None = None
    strengths: dict[int, float] = field(default_factory=dict)  # of each case that it names


def is_lookup(text: str) -> bool:
    """One short line is a few typed words or a title. A ticket has more."""
    return "\n" not in text.strip() and len(text) <= _LONGEST_LOOKUP


def named_cases(texts: Sequence[str], fitted: Fitted) -> dict[str, pa.Array]:
    """The columns NAMED for some queries, or none if no query names a case."""
    by_row = {
        row: own for row, text in enumerate(texts) if is_lookup(text) and (own := _parsed(text.strip()))
    }
    if not (lookups := list(by_row.values())):
        return {}
    if any(lookup.id for lookup in lookups):
        _find_ids(lookups, fitted)
    # A bare number may be an id, and an error code as well.
    phrased = [own for own in lookups if own.phrase and (not own.strengths or own.typed.isdecimal())]
    if phrased := [lookup for lookup in phrased if not _find_in_the_index(lookup, fitted)]:
        _find_phrases(phrased, fitted)
    if not any(lookup.reason for lookup in lookups):
        return {}
    columns = (
        [list(lookup.strengths) for lookup in lookups],
        [list(lookup.strengths.values()) for lookup in lookups],
        [lookup.reason for lookup in lookups],
    )
    places = dict(zip(by_row, count()))
    rows = pa.array(list(map(places.get, range(len(texts)))), pa.int64())
    return {
        own.name: pa.array(values, own.type).take(rows) for own, values in zip(NAMED, columns, strict=True)
    }


def _parsed(text: str) -> _Lookup | None:
    """None for words that name nothing."""
    if quoted := _PHRASE.fullmatch(text):
        return _Lookup(text, phrase=quoted[1].strip() or None, is_quoted=True)
    if " " in text:
        return None
    if address := _ID_IN_ADDRESS.fullmatch(text):
        return _Lookup(text, unquote(address[1]), text)
    if _CODE.fullmatch(text) and not (text[:-1].isalpha() and text.endswith(".")):
        return _Lookup(text, text, text)
    return None


def _find_ids(lookups: Sequence[_Lookup], fitted: Fitted) -> None:
    wanted = pa.array([spelling(lookup.id) for lookup in lookups if lookup.id], pa.string())
    cases = cases_named(fitted.cases.briefs, wanted).select(["id", "key"]).to_pylist()
    keys = {spelling(case["id"]): case["key"] for case in sorted(cases, key=lambda case: case["id"])}
    for lookup in lookups:
        if lookup.id and spelling(lookup.id) in keys:
            lookup.strengths[keys[spelling(lookup.id)]] = _SURE
            lookup.reason = (
                f"the ticket has {lookup.id}, as its id" + " or in its text" * lookup.typed.isdecimal()
            )


def _find_in_the_index(lookup: _Lookup, fitted: Fitted) -> bool:
    """Whether it is one number or version, such as 0x80070005. For those no text need be read."""
    code = lookup.phrase or ""
    tokens = _tokens_in(code, fitted) if code[0].isdecimal() and code[-1].isalnum() else None
    if tokens is None or tokens.words()[:1] != [code.lower()] or lookup.is_quoted:
        return False
    key = tokens.keys[:1]

    def having(segment: Segment) -> list[tuple[float, int]]:
        rows = rows_with_all(segment, key)
        terms = segment.content.terms
        is_in_title = terms.values[terms.entries_of(key[0], rows), TITLE] > 0
        strengths = _strengths(code, is_in_title, _WORD_CHARACTERS * _word_counts(terms, rows, is_in_title))
        return _strongest(list(zip(strengths, segment.keys[rows].tolist(), strict=True)))

    _name(lookup, fitted.cases.segments.aggregate(having, "looking for a code"))
    return True


def _word_counts(terms: Counts, rows: np.ndarray, only_titles: np.ndarray) -> np.ndarray:
    sizes = terms.indptr[rows + 1] - terms.indptr[rows]
    counts = terms.values.take(spans(terms.indptr[rows], sizes), 0)
    by_field = np.add.reduceat(counts, offsets_of(sizes)[:-1], dtype=np.int64) if len(rows) else counts
    return np.where(only_titles, by_field[:, TITLE], by_field.sum(axis=1))


def _name(lookup: _Lookup, cases: list[tuple[float, int]], or_nothing: bool = False) -> None:
    """Where no ticket has a code, its parts may still find some. Quotes ask for the phrase or nothing."""
    lookup.strengths = {key: strength for strength, key in _strongest(cases)} | lookup.strengths
    if cases or or_nothing:
        lookup.reason = lookup.reason or f"the ticket has: {lookup.phrase}"


def _tokens_in(code: str, fitted: Fitted) -> Tokens | None:
    """None where the index may spell a word in several ways, or lack it."""
    rules = fitted.model.analysis.rules
    is_plain = rules.tokeniser > 2 and fitted.model.similarity.reads_every_word and not rules.languages
    return tokens_of([code], rules) if is_plain else None


def _find_phrases(lookups: Sequence[_Lookup], fitted: Fitted) -> None:
    """Reads the tickets that have a code's words. For a quoted phrase, it reads them all."""
    keys = [
        None if lookup.is_quoted else _cases_with_words(lookup.phrase or "", fitted) for lookup in lookups
    ]
    known = [own for own in keys if own is not None]
    record = fitted.record
    tickets: Blocks[pa.Table] | None
    if len(known) < len(keys):
        tickets = record.tickets(columns=SEARCHED)
    else:
        wanted = LocalBlocks([sorted_distinct(NO_KEYS, *known)], fitted.cases.segments.cluster)
        tickets = record.having(record.find(wanted), SEARCHED)
    phrases = [lookup.phrase or "" for lookup in lookups]

    def having(table: pa.Table) -> tuple[list[tuple[float, int]], ...]:
        if table["text"].null_count:
            table = with_columns(table, text=pc.coalesce(table["text"], table["title"], pa.scalar("")))
        own_keys, sizes = table["key"].to_numpy(), pc.binary_length(table["text"]).to_numpy()
        found = []
        for phrase, own in zip(phrases, keys, strict=True):
            are_wanted = np.ones(len(table), bool) if own is None else positions_in(own, own_keys) >= 0
            found.append(
                _having(_with_phrase(table, are_wanted, sizes, phrase), phrase) if are_wanted.any() else []
            )
        return tuple(found)

    found = tickets.aggregate(having, "looking for a phrase") if tickets else [[] for _ in lookups]
    for lookup, cases in zip(lookups, found, strict=True):
        _name(lookup, cases, or_nothing=lookup.is_quoted and record.shape.stores_text)


def _cases_with_words(code: str, fitted: Fitted) -> np.ndarray | None:
    """The ascending keys of the cases whose index has all a code's words, or None if that does not narrow."""
    if (tokens := _tokens_in(code, fitted)) is None:
        return None
    words = tokens.keys[tokens.flags & (STOP | SYMBOL | PART) == 0]
    if not len(words):
        return None
    found = fitted.cases.segments.map(lambda segment: segment.keys[rows_with_all(segment, words)])
    if found.aggregate(len, "looking for a code") > _MOST_CANDIDATES:
        return None
    return sorted_distinct(NO_KEYS, *found.collect("looking for a code"))


def _with_phrase(tickets: pa.Table, are_wanted: np.ndarray, sizes: np.ndarray, phrase: str) -> pa.Table:
    """Of the wanted tickets. `sizes` are those of the texts."""
    # `.on()` stands for any call of it.
    wanted = phrase.removesuffix(")") if phrase.endswith("()") else phrase
    # Copying a text takes as long as searching it.
    if 2 * sizes[are_wanted].sum() < sizes.sum():
        tickets, are_wanted = tickets.filter(are_wanted), are_wanted[are_wanted]
    # A pattern that starts with a letter is found three times as fast as one that starts at a word's edge.
    tickets = tickets.filter(are_wanted & _match(tickets["text"], _as_typed(wanted)))
    return tickets.filter(_match(tickets["text"], _pattern(wanted))) if len(tickets) else tickets


def _match(texts: pa.ChunkedArray, pattern: str) -> np.ndarray:
    return mask_of(pc.match_substring_regex(texts, pattern, ignore_case=True))


def _having(tickets: pa.Table, phrase: str) -> list[tuple[float, int]]:
    """The strength and the key of each ticket that has a phrase."""
    if not len(tickets):
        return []
    texts, titles, keys = tickets["text"], tickets["title"], tickets["key"]
    if titles.null_count:
        titles = pc.coalesce(titles, pc.replace_substring_regex(texts, r"(?s)\n.*", ""))
    is_in_title = _match(titles, _pattern(phrase))
    lengths = np.where(is_in_title, pc.utf8_length(titles).to_numpy(), pc.utf8_length(texts).to_numpy())
    return _strongest(list(zip(_strengths(phrase, is_in_title, lengths), keys.to_pylist(), strict=True)))


def _strengths(phrase: str, is_in_title: np.ndarray, lengths: np.ndarray) -> list[float]:
    """A phrase counts for more in a title than in a body, and for more in a short text than in a long one."""
    shares = np.sqrt(len(phrase) / np.maximum(lengths, len(phrase)))
    return np.round(0.5 * is_in_title + 0.1 + 0.39 * shares, 6).tolist()


def _as_typed(phrase: str) -> str:
    """A pattern of the phrase, with any space between its words."""
    return r"\s+".join("".join(f"\\x{{{ord(letter):x}}}" for letter in word) for word in phrase.split())


def _pattern(phrase: str) -> str:
    """The same as whole words."""
    starts, ends = (
        r"\b" if letter.isascii() and letter.isalnum() else "" for letter in (phrase[0], phrase[-1])
    )
    return starts + _as_typed(phrase) + ends


def _strongest(cases: list[tuple[float, int]]) -> list[tuple[float, int]]:
    return sorted(cases, reverse=True)[:_MOST_NAMED]
