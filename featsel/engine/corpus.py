"""From a DataFrame of documents to a vocabulary and encoded blocks.

A frame of documents has the columns `id`, `label` and `content`, which is text or a list of words.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame

from featsel.arrays import id_keys
from featsel.engine.block import NO_LABEL, Block, merged
from featsel.errors import FeatselError
from featsel.progress import log
from featsel.settings import MAX_CHARACTERS, MAX_CLASSES, MAX_TERMS, EngineSettings, Settings
from featsel.spark.blocks import Blocks, SparkBlocks, chunks
from featsel.text.terms import (
    PHRASE_MARK,
    SPELLINGS,
    TermBags,
    TextRules,
    frequent_terms,
    has_mark,
    sum_spellings,
    term_bags,
)
from featsel.text.words import Words, split_words
from featsel.vocabulary import Blend, Feature, Vocabulary

_TEXT_BYTES = 24 * 2**20
_HELD_SPELLINGS = 2_000_000


@dataclass(frozen=True)
class Corpus:
    blocks: Blocks[Block]
    terms: pa.Array
    words: pa.Array
    classes: tuple[str, ...]
    documents: int
    phrases: bool = False

    def vocabulary(self, method: str, features: Iterable[Feature], blend: Blend | None = None) -> Vocabulary:
        return Vocabulary(method, self.terms, self.words, self.classes, tuple(features), blend, self.phrases)

    def with_terms(self, keep: np.ndarray) -> "Corpus":
        """Only the terms where the mask `keep` is true."""
        if keep.all():
            return self
        kept = np.flatnonzero(keep)
        blocks = self.blocks.map(lambda block: block.columns(kept))
        return replace(self, blocks=blocks, terms=self.terms.take(kept), words=self.words.take(kept))

    def is_phrase(self) -> np.ndarray:
        return has_mark(self.terms, PHRASE_MARK) & self.phrases


@dataclass(frozen=True)
class Encoder:
    """Encodes new documents with a fitted vocabulary, dropping the terms that it does not have."""

    rules: TextRules
    terms: pa.Array
    phrases: bool

    def encode(self, content: pa.Array | pa.ChunkedArray) -> Block:
        bags = term_bags(words_of(content), self.rules, self.phrases)
        blank = np.zeros(len(bags.lengths), np.int32)
        return _encoded(pa.nulls(len(blank), pa.string()), blank, blank + NO_LABEL, bags, self.terms)

    def blocks(self, documents: DataFrame, classes: tuple[str, ...], engine: EngineSettings) -> Blocks[Block]:
        terms = self.terms
        tokens = _tokenised(documents, self.rules, self.phrases, engine)
        return tokens.map(lambda block: block.encoded(terms, classes))


@dataclass(frozen=True)
class _Tokens:
    ids: pa.Array
    labels: pa.Array
    bags: TermBags

    def encoded(self, terms: pa.Array, classes: tuple[str, ...]) -> Block:
        keys = id_keys(self.ids.to_pylist())
        return _encoded(self.ids, keys, label_numbers(self.labels, classes), self.bags, terms)

    def summary(self) -> tuple[int, int, Counter[str]]:
        labels = Counter(
            {count["values"]: count["counts"] for count in self.labels.value_counts().to_pylist()}
        )
        _check_classes(len(labels) - (None in labels))
        return len(self.ids), int(self.bags.lengths.sum()), labels


def whole(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    """One array that owns its memory, so that pickling it takes nothing else along."""
    parts = values.chunks if isinstance(values, pa.ChunkedArray) else [values]
    array = pa.concat_arrays(parts) if parts else pa.array([], values.type)
    return array.cast(pa.string()) if pa.types.is_large_string(array.type) else array


def text_chunks(batches: Iterator[pa.RecordBatch], engine: EngineSettings) -> Iterator[pa.Table]:
    return chunks(batches, engine.block_documents, _TEXT_BYTES)


def words_of(content: pa.Array | pa.ChunkedArray) -> Words:
    content = whole(content)
    if not pa.types.is_string(content.type):
        return Words.from_lists(content)
    if (pc.max(pc.binary_length(content)).as_py() or 0) > MAX_CHARACTERS:
        longest = pc.max(pc.utf8_length(content)).as_py()
        if longest > MAX_CHARACTERS:
            raise FeatselError(
                f"A document has {longest:,} characters, and the limit is {MAX_CHARACTERS:,}. "
                "Shorten or split it."
            )
    return split_words(content)


def label_numbers(labels: pa.Array | pa.ChunkedArray, classes: tuple[str, ...]) -> np.ndarray:
    return pc.index_in(whole(labels), pa.array(classes, pa.string())).fill_null(NO_LABEL).to_numpy()


def encode_corpus(
    documents: DataFrame,
    rules: TextRules,
    settings: Settings,
    wants_phrases: Callable[[float], bool] | None = None,
) -> Corpus:
    """`wants_phrases` decides from the mean number of terms in a document."""
    engine, phrases = settings.engine, False
    tokens = _tokenised(documents, rules, False, engine).settled(engine, "tokenising")
    try:
        if tokens.is_empty:
            raise FeatselError("There are no documents to learn from. Check the input and its text column.")
        count, length, labels = tokens.aggregate(_Tokens.summary, "counting documents")
        classes = tuple(sorted(label for label in labels if label is not None))
        _check_classes(len(classes))
        if wants_phrases and wants_phrases(length / count):
            tokens.release()
            phrases = True
            tokens = _tokenised(documents, rules, phrases, engine).settled(engine, "finding phrases")
        terms, words = _vocabulary(tokens, settings.text.min_df)
        log.info("%s documents, %s terms, %d classes", f"{count:,}", f"{len(terms):,}", len(classes))
        blocks = in_full_blocks(tokens.map(lambda block: block.encoded(terms, classes)), engine)
        blocks = blocks.settled(engine, "encoding")
    finally:
        tokens.release()
    return Corpus(blocks, terms, words, classes, count, phrases)


def in_full_blocks(blocks: Blocks[Block], engine: EngineSettings) -> Blocks[Block]:
    return blocks.map_partitions(lambda items: merged(items, engine.block_documents))


def no_terms_left(min_df: int) -> FeatselError:
    return FeatselError(
        f"No terms are left: no word outside the stop list occurs in {min_df} or more documents. "
        "Check --text-col, lower --min-df, or pass --stop-words none."
    )


def _check_classes(count: int) -> None:
    if count > MAX_CLASSES:
        raise FeatselError(
            f"The labels have more than {MAX_CLASSES:,} different values, which is the limit. "
            "Check that --label-col names a category and not an id or free text."
        )


def _tokenised(
    documents: DataFrame, rules: TextRules, phrases: bool, engine: EngineSettings
) -> Blocks[_Tokens]:
    def tokenise(batches: Iterator[pa.RecordBatch]) -> Iterator[_Tokens]:
        for table in text_chunks(batches, engine):
            bags = term_bags(words_of(table["content"]), rules, phrases)
            yield _Tokens(whole(table["id"]), whole(table["label"]), bags)

    documents = documents.select("id", "label", "content")
    return SparkBlocks(
        documents.repartition(engine.partitions, "id") if engine.partitions else documents, tokenise
    )


def _vocabulary(tokens: Blocks[_Tokens], min_df: int) -> tuple[pa.Array, pa.Array]:
    def summed(blocks: Iterator[_Tokens]) -> Iterator[pa.Table]:
        held = SPELLINGS.empty_table()
        for block in blocks:
            held = pa.concat_tables([held, block.bags.spellings])
            if len(held) > _HELD_SPELLINGS:
                yield sum_spellings(held)
                held = SPELLINGS.empty_table()
        yield sum_spellings(held)

    found = tokens.map_partitions(summed).regroup(
        "term", SPELLINGS, lambda rows: frequent_terms(rows, min_df)
    )
    found = found.settled(EngineSettings(driver_budget_mb=256), "listing terms")
    try:
        # A list past 256 MB stays in Spark, where it is counted and refused unseen.
        size = 0 if found.is_empty else found.aggregate(len, "counting terms")
        if size > MAX_TERMS:
            raise FeatselError(f"There are {size:,} terms, and the limit is {MAX_TERMS:,}. Raise --min-df.")
        if not size:
            raise no_terms_left(min_df)
        table = pa.concat_tables(found.collect("listing terms")).sort_by("term")
    finally:
        found.release()
    return whole(table["term"]), whole(table["word"])


def _encoded(ids: pa.Array, keys: np.ndarray, labels: np.ndarray, bags: TermBags, terms: pa.Array) -> Block:
    local = Block(ids, keys, labels, bags.lengths, bags.indptr, bags.indices, len(bags.terms))
    # Hashing the block's few terms is cheaper than hashing the whole vocabulary.
    found = pc.index_in(terms, bags.terms).fill_null(-1).to_numpy()
    numbers = np.full(len(bags.terms), -1, np.int32)
    numbers[found[found >= 0]] = np.flatnonzero(found >= 0)
    return local.renumbered(numbers, len(terms))
