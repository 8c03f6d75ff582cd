"""Why a case matches a query under `words`: what added most to the score, in the query's own words."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from featsel.ranking.feature_reasons import Explainer
from featsel.ranking.gains import Gain
from featsel.ranking.reasons import RULE, SHARED, SPELLING, SYNONYM, UNNAMED, Reason
from featsel.text.counting import BOILERPLATE, MUTED
from featsel.text.counts import Counts
from featsel.text.phrases import entries_of, listed_words
from featsel.text.terms import SYNONYM_MARK, TextRules, in_each_language, without_accents
from featsel.text.texts import Texts
from featsel.text.words import Words
from featsel.vocabulary.features import Vocabulary

_FEW_NAMED, _FAINT = 5, 0.03
_MOST_WORDS, _MOST_RULES, _MOST_SPELLINGS = 8, 2, 2
# A rule mattered if it gave this share of the words' score. Two words are close if they share this much.
_RULE_SHARE, _CLOSE = 0.05, 0.5
_SHORTEST_SPELLING = 4
# With more shared words than this, a topic would only make the reason longer.
_FEW_WORDS = 1
# A theme's later words are only loosely its own.
_TELLING_RULES = 5


class _Shared(NamedTuple):
    """The words that both texts of a pair have as their own, the strongest first."""

    words: list[str]
    weights: list[float]
    are_parts: list[bool]
    strongest: float  # all that the first added


class _Other(NamedTuple):
    """A word of the query that a rule or a synonym has matched."""

    word: str
    shared: float
    implied: float
    head: int


class _Pair(NamedTuple):
    shared: _Shared
    others: list[_Other]
    entries: set[int]  # all of the query's that gained
    total: float
    shares_any: bool  # if only words that may not be named


class _Spelling(NamedTuple):
    """A word of a query's opening, which alone can match by its spelling."""

    entry: int
    word: str
    plain: str
    start: str  # with the space before it
    end: str  # with the space after it


class WordReasons:
    """`cause_of` gives the word of a pair's case that does most to imply a head."""

    def __init__(
        self, queries: Texts, cause_of: Callable[[int, int], str], rules: TextRules, vocabulary: Vocabulary
    ) -> None:
        assert queries.spelt is not None
        self._queries, self._cause_of, self._rules, self._vocabulary = queries, cause_of, rules, vocabulary
        self._own_words, self._codes = queries.spelt, queries.spelt.codes.tolist()
        self._are_parts = queries.spelt.are_parts.tolist()

    def explain(
        self, queries: np.ndarray, cases: Counts, openings: list[str], gains: list[list[Gain]]
    ) -> list[list[Reason]]:
        topics = _Topics(self._vocabulary, self._queries.terms, queries, cases)
        reasons, last_query = [], -1
        for at, (query, pair) in enumerate(zip(queries.tolist(), map(self._pair, gains), strict=True)):
            if query != last_query:
                last_query, (own, spellings) = query, self._opening(query)
            said = self._by_strength(pair, cases, at)
            said.append(self._close(_missed(spellings, pair), pair.shared.words, own, openings[at]))
            said += [topics.link(at)] if len(pair.shared.words) <= _FEW_WORDS and any(said) else []
            fallback = [Reason(UNNAMED)] if pair.shares_any else []
            reasons.append(list(dict.fromkeys(filter(None, said))) or fallback)
        return reasons

    def _pair(self, gains: list[Gain]) -> _Pair:
        """With the query's word for each gain, unless that is banned or is boilerplate in either text."""
        spellings, codes, has_synonyms = self._own_words.words, self._codes, bool(self._rules.synonyms)
        words, weights, are_parts, others = [], [], [], []
        strongest = all_shared = all_implied = 0.0
        for entry, shared, implied, head, is_own in gains:
            all_shared, all_implied, code = all_shared + shared, all_implied + implied, codes[entry]
            if code == MUTED or not is_own:
                continue
            if shared > 0 and not (has_synonyms and spellings[code].startswith(SYNONYM_MARK)):
                strongest = strongest or shared + implied
                words.append(spellings[code])
                weights.append(shared)
                are_parts.append(self._are_parts[code])
            else:
                others.append(_Other(spellings[code], shared, implied, head))
        plain, entries = _Shared(words, weights, are_parts, strongest), {gain[0] for gain in gains}
        return _Pair(plain, others, entries, all_shared + all_implied, all_shared > 0)

    def _opening(self, query: int) -> tuple[set[str], list[_Spelling]]:
        """All the words of a query's opening, and those that are long enough to be misspelt."""
        own = set(self._queries.openings.texts_at([query])[0].split())
        start, stop = self._queries.terms.indptr[query : query + 2].tolist()
        words, found = self._own_words.words, []
        for entry, code in enumerate(self._codes[start:stop], start):
            if code != MUTED:
                word = words[code]
                plain = word if word.isascii() else without_accents(word)
                if plain in own and len(plain) >= _SHORTEST_SPELLING:
                    found.append(_Spelling(entry, word, plain, f" {plain[:2]}", f"{plain[-3:]} "))
        return own, found

    def _by_strength(self, pair: _Pair, cases: Counts, at: int) -> list[Reason | None]:
        """The shared words, the synonyms and the title rules."""
        words = _few(pair.shared) if self._rules.tokeniser > 2 else _shared(pair.shared.words)
        if not pair.others:
            return [words]
        parts = [(pair.shared.strongest, words)]
        if synonyms := [other for other in pair.others if other.shared]:
            keys = set(cases.keys[cases.indices[cases.indptr[at] : cases.indptr[at + 1]]].tolist())
            parts += [(own.shared + own.implied, self._synonym(own.word, keys)) for own in synonyms]
        ruled = [own for own in pair.others if not own.shared and own.implied > _RULE_SHARE * pair.total]
        parts += [
            (own.implied, self._rule(own.word, self._cause_of(at, own.head))) for own in ruled[:_MOST_RULES]
        ]
        return [reason for _, reason in sorted(parts, key=lambda part: -part[0])]

    def _rule(self, word: str, body: str) -> Reason | None:
        cause = body.rpartition(SYNONYM_MARK)[2]
        is_shown = cause and not self._is_banned(cause)
        return Reason(RULE, (word.rpartition(SYNONYM_MARK)[2],), (cause,)) if is_shown else None

    def _synonym(self, word: str, case_keys: set[int]) -> Reason | None:
        _, meaning, phrase = word.split(SYNONYM_MARK)
        had = [
            e.phrase
            for rules in in_each_language(self._rules)
            for e in entries_of(rules)
            if e.meaning == meaning
            and case_keys & set(e.keys)
            and case_keys
            >= {key for key, w in zip(e.keys, e.words, strict=True) if w not in self._rules.stop_words}
        ]
        shown = tuple(own for own in had[:1] if not self._is_banned(own))
        return None if phrase in had else Reason(SYNONYM, (phrase,), shown)

    def _close(
        self, missed: list[_Spelling], shared: list[str], own: set[str], case_opening: str
    ) -> Reason | None:
        spaced, found = f" {case_opening} ", []
        for _, word, plain, start, end in missed:
            if (start in spaced or end in spaced) and (others := _having(start, end, spaced) - own):
                closeness, other = max([(_closeness(plain, other), other) for other in others])
                # An identifier is close to its own parts, and those are named already.
                if closeness >= _CLOSE and not any(part in plain and part in other for part in shared):
                    found += [] if self._is_banned(other) else [(word, other)]
        if not found:
            return None
        ours, theirs = (tuple(pair[side] for pair in found[:_MOST_SPELLINGS]) for side in (0, 1))
        return Reason(SPELLING, ours, theirs)

    def _is_banned(self, phrase: str) -> bool:
        return bool(
            self._rules.banned
            and listed_words(Words.from_lists(pa.array([phrase.split()])), self._rules).banned.any()
        )


class _Topics:
    """Features of the vocabulary that both texts have through different words.

    They add nothing to the score.
    """

    def __init__(self, vocabulary: Vocabulary, terms: Counts, queries: np.ndarray, cases: Counts) -> None:
        self._vocabulary, self._terms, self._queries, self._cases = vocabulary, terms, queries, cases

    def link(self, pair: int) -> Reason | None:
        vocabulary = self._vocabulary
        if "topics" not in vocabulary.memo:
            features = tuple(replace(one, rules=one.rules[:_TELLING_RULES]) for one in vocabulary.features)
            numbers = dict(zip(vocabulary.keys.tolist(), range(len(vocabulary.keys)), strict=True))
            vocabulary.memo["topics"] = Explainer(replace(vocabulary, features=features)), numbers
        explainer, numbers = vocabulary.memo["topics"]

        def known(terms: Counts, row: int) -> list[int]:
            entries = slice(*terms.indptr[row : row + 2])
            keys = terms.keys[terms.indices[entries][terms.values[entries, :BOILERPLATE].any(axis=1)]]
            return [numbers[key] for key in keys.tolist() if key in numbers]

        return next(
            iter(explainer.links(known(self._terms, self._queries[pair]), known(self._cases, pair))), None
        )


def _few(shared: _Shared) -> Reason | None:
    """The words that a person would give: none that is faint, or a scrap of one that is named."""
    if not shared.words:
        return None
    strong, least, named = shared.words[: 6 * _FEW_NAMED], _FAINT * shared.weights[0], []
    spaced = " ".join(strong)
    for word, weight, is_part in zip(strong, shared.weights, shared.are_parts, strict=False):
        may_be_scrap = (is_part or len(word) > 2) and spaced.count(word) > 1
        is_scrap = may_be_scrap and any(_is_scrap(word, is_part, other) for other in strong if word in other)
        if weight >= least and not is_scrap:
            named.append(word)
        if len(named) == _FEW_NAMED:
            break
    words = tuple(named or strong[:_FEW_NAMED])
    return Reason(SHARED, words, words)


def _missed(spellings: list[_Spelling], pair: _Pair) -> list[_Spelling]:
    """The words that the case lacks. Those that a rule implies come first."""
    ruled = [other.word for other in pair.others if not other.shared]
    implied = [own for word in ruled for own in spellings if own.word == word]
    return implied + [own for own in spellings if own.entry not in pair.entries]


def _having(start: str, end: str, spaced: str) -> set[str]:
    """The words that could be other spellings of one, in a text that has a space around each."""
    alike = set()
    for edge in (start, end):
        at = spaced.find(edge)
        while at >= 0:
            own = spaced[spaced.rfind(" ", 0, at + 1) + 1 : spaced.find(" ", at + 1)]
            if len(own) >= _SHORTEST_SPELLING and own.isalpha():
                alike.add(own)
            at = spaced.find(edge, at + 1)
    return alike


def _is_scrap(word: str, is_part: bool, other: str) -> bool:
    """A word that the reporter also wrote by itself is a scrap only of a far longer one."""
    return (
        word in other
        and len(other) > len(word) + (0 if is_part else 2)
        and (is_part or word in (other[: len(word)], other[-len(word) :]))
    )


def _shared(words: list[str]) -> Reason | None:
    """As models before tokeniser 3 name them."""
    shown: list[str] = []
    for word in words[: 4 * _MOST_WORDS]:
        if not any(word in longer and len(longer) > len(word) + 3 for longer in shown):
            shown.append(word)
    named = tuple(shown[:_MOST_WORDS])
    return (
        Reason(SHARED, named, named, more=len(shown) + len(words[4 * _MOST_WORDS :]) - len(named))
        if shown
        else None
    )


@lru_cache(maxsize=2**16)
def _triples(word: str) -> frozenset[str]:
    return frozenset(f" {word} "[at : at + 3] for at in range(len(word)))


def _closeness(word: str, other: str) -> float:
    # Words that only rhyme, as slow and blow do, are seldom spellings of one word.
    if word[0] != other[0] and word not in other and other not in word:
        return 0.0
    return 2 * len(_triples(word) & _triples(other)) / (len(_triples(word)) + len(_triples(other)))
