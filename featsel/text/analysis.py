"""From a table of documents to `Texts`, as a model was fitted to read them."""

import zlib
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featsel.base.arrays import (
    Utf8,
    id_keys,
    mixed,
    one_array,
    repeated,
    whole,
)
from featsel.base.columns import Columns, as_arrow, as_list, columns_of, table_of
from featsel.base.compiled import Kernel
from featsel.text.asides import with_addresses_last, without_asides
from featsel.text.boilerplate import Boilerplate
from featsel.text.counts import Counts
from featsel.text.dates import NO_TIME, seconds_of
from featsel.text.distinctions import CODES, POLARITY, codes_of, polarities_of, without_readings
from featsel.text.fields import title_and_body, without_quotes
from featsel.text.reading import Counted, by_earlier_tokenisers, by_tokeniser_3
from featsel.text.tags import TAG, tags_of
from featsel.text.terms import TextRules, by_language
from featsel.text.texts import Texts
from featsel.text.words import check_lengths

_READ = ("content", "title", "time", "shown")


@dataclass(frozen=True)
class Analysis:
    """How to read a table of `id`, `content` and, where they are known, `label`, `title` and `time`."""

    rules: TextRules
    excerpt: int = 200
    date_order: str = "auto"
    with_cues: bool = False
    with_spellings: bool = False
    with_own_words: bool = False
    with_excerpts: bool = True  # and titles, which are shown of cases and never of queries
    boilerplate: Boilerplate | None = None
    # Models have these two from format 4 on.
    reads_forms: bool = False  # whether labels read the phrases of boilerplate
    with_distinctions: bool = False
    with_codes: bool = True  # and tags, among those. Of a query, only a decider reads them.

    def __call__(self, documents: pa.Table | Columns) -> Texts:
        columns = columns_of(documents)
        content, told_apart = columns["content"], {}
        if not (isinstance(content, list) or pa.types.is_string(content.type)):
            found = by_earlier_tokenisers(None, whole(content), None, self.rules)
        elif self.rules.languages and len(content):
            return self._in_their_languages(table_of(documents))
        else:
            titles, bodies, quoting = self.fields(columns)
            if self.with_distinctions:
                titles, bodies = without_readings(titles), without_readings(bodies)
            found = self._counted(titles, bodies, quoting)
            if self.with_distinctions:
                told_apart = (
                    {CODES: codes_of(titles, bodies), TAG: tags_of(titles)} if self.with_codes else {}
                )
                told_apart[POLARITY] = polarities_of(titles, bodies, found.terms)
        # Where no text is to be stored, the opening's words lose their order.
        openings = found.openings(not self.excerpt)
        return Texts(
            self.described(columns, found.terms, openings) | told_apart,
            found.terms,
            found.cues() if self.with_cues else None,
            found.spellings() if self.with_spellings else None,
            found.own_words() if self.with_own_words else None,
            found.matched,
        )

    def fields(self, documents: pa.Table | Columns) -> tuple[list[str], list[str], list[str]]:
        """The titles, the bodies as they are ranked, and the bodies with any quotes."""
        columns = columns_of(documents)
        check_lengths(texts := as_list(columns["content"]))
        titles, quoting = title_and_body(texts, _titles(columns))
        if self.rules.drops_asides:
            bodies = without_asides(titles, quoting, self.rules.drops_quotes)
            return titles, with_addresses_last(bodies) if self.rules.tokeniser > 2 else bodies, quoting
        if self.rules.drops_quotes:
            return titles, as_list(without_quotes(as_arrow(quoting))), quoting
        return titles, quoting, quoting

    def of_terms(self) -> "Analysis":
        """For lists of terms that need no more work."""
        return replace(
            self, rules=TextRules(synonyms=self.rules.synonyms, banned=self.rules.banned), boilerplate=None
        )

    def described(
        self, documents: pa.Table | Columns, terms: Counts, openings: Utf8 | None = None
    ) -> dict[str, Any]:
        """The columns of `Texts`."""
        given, count = columns_of(documents), len(terms)
        ids, blanks = as_list(given["id"]), [""] * count
        titles, excerpts = self._titles_and_excerpts(given) if self.with_excerpts else (blanks, blanks)
        columns = {
            "id": ids,
            "key": id_keys(ids),
            "label": whole(given["label"]) if "label" in given else [None] * count,
            "time": seconds_of(given["time"]) if "time" in given else repeated(NO_TIME, count),
            "title": titles,
            "excerpt": excerpts,
            "opening": blanks if openings is None else openings,
            "signature": _signatures.suiting(10 * len(terms.indices))(*terms.arrays),
        }
        return columns | self.beside_text(given, columns)

    def beside_text(self, documents: pa.Table | Columns, done: Collection[str]) -> dict[str, Any]:
        """The columns that come along with a text, as the index holds them."""
        columns: dict[str, Any] = {}
        for name, values in columns_of(documents).items():
            if name in done or name in _READ:
                continue
            if isinstance(values, np.ndarray):
                columns[name] = values
            elif name == "closed":
                columns[name] = seconds_of(values)
            elif name == "reporter" or name.startswith("field_"):
                columns[name] = value_keys(whole(values))
            elif name == "resolution":
                columns[name] = self._short(whole(values).fill_null(""))
            else:
                columns[name] = _in_utc(whole(values))
        return columns

    def _titles_and_excerpts(self, columns: Columns) -> tuple[pa.Array, pa.Array]:
        shown = one_array(as_arrow(columns["shown" if "shown" in columns else "content"]))
        if not pa.types.is_string(shown.type):
            shown = pc.binary_join(shown, " ")
        shown = shown.fill_null("")
        if None in (titles := _titles(columns)):
            starts = as_list(pc.utf8_slice_codeunits(shown, 0, max(4 * self.excerpt, 2000)))
            titles = title_and_body(starts, titles)[0]
        return self._short(as_arrow(titles)), self._short(shown)

    def _short(self, texts: pa.Array) -> pa.Array:
        """The start of each text, with one space between its words."""

        def spaced(own: pa.Array, characters: int) -> pa.Array:
            starts = pc.utf8_trim_whitespace(pc.utf8_slice_codeunits(own, 0, characters))
            joined = pc.binary_join(pc.utf8_split_whitespace(starts), " ")
            return pc.utf8_slice_codeunits(joined, 0, self.excerpt)

        # Only the few texts that are mostly white space need be read further.
        short = spaced(texts, self.excerpt + 50)
        is_sparse = pc.less(pc.utf8_length(short), self.excerpt)
        is_sparse = pc.and_(is_sparse, pc.greater(pc.binary_length(texts), self.excerpt + 50))
        if not is_sparse.true_count:
            return short
        return pc.replace_with_mask(short, is_sparse, spaced(texts.filter(is_sparse), 4 * self.excerpt))

    def _counted(self, titles: list[str], bodies: list[str], quoting: list[str]) -> Counted:
        quotes = quoting if self.rules.drops_quotes and self.with_cues else None
        if self.rules.tokeniser > 2:
            return by_tokeniser_3(titles, bodies, quotes, self.rules, self.boilerplate, self.reads_forms)
        return by_earlier_tokenisers(
            as_arrow(titles), as_arrow(bodies), None if quotes is None else as_arrow(quotes), self.rules
        )

    def _in_their_languages(self, table: pa.Table) -> Texts:
        groups = list(by_language(whole(table["content"]), self.rules))
        parts = []
        for rules, rows in groups:
            language = np.full(len(rows), zlib.crc32(rules.language.encode()) % 2**15, np.int16)
            parts.append(
                replace(self, rules=rules)(table.take(rows).append_column("language", pa.array(language)))
            )
        order = np.argsort(np.concatenate([rows for _, rows in groups]))
        return parts[0] if len(parts) == 1 else Texts.interleaved(parts, order)


def _titles(columns: Columns) -> list:
    return (
        as_list(columns["title"])
        if "title" in columns
        else [None] * len(columns["content" if "content" in columns else "id"])
    )


def value_keys(texts: pa.Array) -> np.ndarray:
    """A hash of each value, whatever its letter case and outer spaces, and 0 for an empty one."""
    encoded = pc.dictionary_encode(pc.utf8_lower(pc.utf8_trim_whitespace(texts.fill_null(""))))
    values = encoded.dictionary.to_pylist()
    return (id_keys(values) * np.array(list(map(bool, values)), bool))[encoded.indices.to_numpy()]


def _in_utc(values: pa.Array) -> pa.Array:
    """Spark labels a timestamp with its session's zone, which is no part of the value."""
    is_zoned = pa.types.is_timestamp(values.type) and values.type.tz
    return values.cast(pa.timestamp("us", "UTC"), safe=False) if is_zoned else values


@Kernel
def _signatures(keys: np.ndarray, indptr: np.ndarray, indices: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Texts with the same words have the same signature, whichever field holds them."""
    signatures = np.zeros(len(indptr) - 1, np.uint64)
    for text in range(len(signatures)):
        for entry in range(indptr[text], indptr[text + 1]):
            for field in range(values.shape[1]):
                signatures[text] += mixed(keys[indices[entry]], 0) * np.uint64(values[entry, field])
    return signatures.view(np.int64)
