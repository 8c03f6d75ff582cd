"""Why a case matches a query under `words`: what added most to the score, in the query's own words."""

from collections.abc import Callable
from dataclasses import replace
from itertools import compress, repeat
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from featsel.ranking.close_spellings import close_spellings
from featsel.ranking.feature_reasons import Explainer
from featsel.ranking.gains import Gains, gains_of
from featsel.ranking.reasons import RULE, SHARED, SPELLING, SYNONYM, UNNAMED, Reason
from featsel.search.postings import Weighted
from featsel.search.segment import Segment
from featsel.text.counting import BOILERPLATE
from featsel.text.counts import Counts
from featsel.text.phrases import entries_of, listed_words
from featsel.text.terms import SYNONYM_MARK, TextRules, in_each_language, without_accents
from featsel.text.texts import Texts
from featsel.text.words import Words
from featsel.vocabulary.features import Vocabulary

_FEW_NAMED, _FAINT = 5, 0.03
_MOST_WORDS, _MOST_RULES, _MOST_SPELLINGS = 8, 2, 2
# A rule mattered if it gave this share of the words' score.
_RULE_SHARE = 0.05
# With more shared words than this, a topic would only make the reason longer.
_FEW_WORDS = 1
# A theme's later words are only loosely its own.
_TELLING_RULES = 5


class _Pair(NamedTuple):
    """A query and a case."""

    query: int
    segment: Segment
    row: int
    gains: Gains

    @property
    def case(self) -> Counts:
        return self.segment.content.terms.of_one(self.row)


class _Opening(NamedTuple):
    """Of a query, in plain form."""

    words: list[str]
    of_entries: list[str]  # the word for each of the query's entries
    first_entry: int


class WordReasons:
    """`cause_of` gives the word of a case that does most to imply the term with a key."""

    def __init__(
        self, queries: Texts, vectors: Weighted, cause_of: Callable[[Counts, int], str], rules: TextRules,
        vocabulary: Vocabulary,
    ) -> None:  # fmt: skip
        assert queries.spelt is not None
        self._queries, self._vectors, self._cause_of = queries, vectors, cause_of
        self._rules, self._vocabulary, self._spelt = rules, vocabulary, queries.spelt
        self._words = queries.spelt.of_entries()
        self._openings: dict[int, _Opening] = {}

    def explain(self, queries: np.ndarray, segment: Segment, rows: np.ndarray) -> list[list[Reason]]:
        """For pairs of a query and a row."""
        gains = gains_of(self._vectors, self._spelt.codes, queries, segment, rows)
        close: dict[int, list[list[int]]] = {}
        for at, *words in close_spellings(self._queries.openings, queries, segment.bytes_of("opening"), rows):
            close.setdefault(at, []).append(words)
        pairs = map(_Pair, queries.tolist(), repeat(segment), rows.tolist(), gains)
        return [self._reasons(pair, close.get(at)) for at, pair in enumerate(pairs)]

    def _reasons(self, pair: _Pair, close: list[list[int]] | None) -> list[Reason]:
        gains = pair.gains
        shared, amounts = gains.entries[: gains.own], gains.amounts[: gains.own]
        may_matter = gains.implied and gains.amounts[gains.own] > _RULE_SHARE * sum(gains.amounts)
        weighed = self._rules_that_mattered(pair) if may_matter else []
        if self._rules.synonyms:
            weighed = [*self._synonyms(pair), *weighed]
            are_words = [not self._words[entry].startswith(SYNONYM_MARK) for entry in shared]
            shared, amounts = list(compress(shared, are_words)), list(compress(amounts, are_words))
        said = [self._shared(shared, amounts)] if shared else []
        if weighed:
            weighed = [*zip(amounts, said, strict=False), *weighed]
            said = [reason for _, reason in sorted(weighed, key=lambda part: -part[0]) if reason]
            said = list(dict.fromkeys(said))
        if close and (spelling := self._close(pair, close, shared)):
            said.append(spelling)
        if said and len(shared) <= _FEW_WORDS and (topic := self._topic(pair)):
            said.append(topic)
        shares_any = len(gains.entries) > gains.implied
        return said or ([Reason(UNNAMED)] if shares_any else [])

    def _shared(self, entries: list[int], amounts: list[int]) -> Reason:
        """The words that both texts have as their own."""
        if self._rules.tokeniser < 3:
            return _as_in_earlier_models([self._words[entry] for entry in entries])
        strong, least = [self._words[entry] for entry in entries[: 6 * _FEW_NAMED]], _FAINT * amounts[0]
        named: list[str] = []
        spaced = " ".join(strong)
        # A person would give none that is faint, or a scrap of another.
        for word, amount, entry in zip(strong, amounts, entries, strict=False):
            if amount < least or len(named) == _FEW_NAMED:
                break
            if spaced.count(word) == 1 or not _is_scrap(word, self._spelt.is_part(entry), strong):
                named.append(word)
        words = tuple(named or strong[:_FEW_NAMED])
        return Reason(SHARED, words, words)

    def _rules_that_mattered(self, pair: _Pair) -> list[tuple[int, Reason | None]]:
        """Each after what it added."""
        entries, amounts, own, implied = pair.gains
        least, found = _RULE_SHARE * sum(amounts), []
        for at in range(own, own + min(implied, _MOST_RULES)):
            if amounts[at] > least:
                key = self._vectors.keys[self._vectors.indices[entries[at]]]
                found.append(
                    (amounts[at], self._rule(self._words[entries[at]], self._cause_of(pair.case, key)))
                )
        return found

    def _synonyms(self, pair: _Pair) -> list[tuple[int, Reason | None]]:
        """Each after what it added."""
        return [
            (amount, self._synonym(self._words[entry], set(pair.case.keys.tolist())))
            for entry, amount in zip(pair.gains.entries[: pair.gains.own], pair.gains.amounts, strict=False)
            if self._words[entry].startswith(SYNONYM_MARK)
        ]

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

    def _close(self, pair: _Pair, close: list[list[int]], shared: list[int]) -> Reason | None:
        """Of the words that the case lacks. `close` are the numbers of words in the two openings."""
        (entries, _, own, implied), found = pair.gains, {}
        ours, plain_words, start = self._openings.get(pair.query) or self._opening(pair.query)
        for word, other in close:
            if (plain := ours[word]) not in plain_words:
                continue
            entry = start + plain_words.index(plain)
            if entry in entries and entry not in entries[own : own + implied]:
                continue
            theirs = pair.segment.bytes_of("opening").text_at(pair.row).split(" ")[other]
            if not theirs.isalpha():  # page1 is no misspelling of page2
                continue
            # An identifier is close to its own parts, and those are named already.
            parts = map(self._words.__getitem__, shared)
            if not any(part in plain and part in theirs for part in parts) and not self._is_banned(theirs):
                found[self._words[entry]] = theirs
            if len(found) == _MOST_SPELLINGS:
                break
        return Reason(SPELLING, tuple(found), tuple(found.values())) if found else None

    def _opening(self, query: int) -> _Opening:
        start, stop = self._vectors.indptr[query : query + 2].tolist()
        words = self._words[start:stop]
        words = words if "".join(words).isascii() else list(map(without_accents, words))
        self._openings[query] = _Opening(self._queries.openings.text_at(query).split(" "), words, start)
        return self._openings[query]

    def _topic(self, pair: _Pair) -> Reason | None:
        """A feature of the vocabulary that both texts have through different words. It adds no score."""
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

        sides = known(self._queries.terms, pair.query), known(pair.segment.content.terms, pair.row)
        return next(iter(explainer.links(*sides)), None)

    def _is_banned(self, phrase: str) -> bool:
        return bool(
            self._rules.banned
            and listed_words(Words.from_lists(pa.array([phrase.split()])), self._rules).banned.any()
        )


def _is_scrap(word: str, is_part: bool, others: list[str]) -> bool:
    """A word that the reporter also wrote by itself is a scrap only of a far longer one."""
    longer = [other for other in others if word in other and len(other) > len(word) + (0 if is_part else 2)]
    if is_part or not longer:
        return bool(longer)
    return len(word) > 2 and any(other.startswith(word) or other.endswith(word) for other in longer)


def _as_in_earlier_models(words: list[str]) -> Reason:
    """The shared words, as models before tokeniser 3 name them."""
    shown: list[str] = []
    for word in words[: 4 * _MOST_WORDS]:
        if not any(word in longer and len(longer) > len(word) + 3 for longer in shown):
            shown.append(word)
    named = tuple(shown[:_MOST_WORDS])
    return Reason(SHARED, named, named, more=len(shown) + len(words[4 * _MOST_WORDS :]) - len(named))
