"""From tables of documents to a model and its cases, wherever the blocks lie."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featsel.base.arrays import id_keys
from featsel.base.progress import log
from featsel.base.settings import LABELLED_METHODS, PAPER_METHODS, EngineSettings, Settings
from featsel.deciding.labelling.calibration import fit_linear, learn_labeller
from featsel.deciding.labelling.head_learning import LabelColumn, learn_heads, survey
from featsel.deciding.labelling.outcomes import is_outcome
from featsel.documents.kept import Kept
from featsel.documents.samples import Sample
from featsel.engine.blocks import Blocks, LocalBlocks, for_thread
from featsel.model.analysing import learn_analysis, without_boilerplate
from featsel.model.answering import Search
from featsel.model.model import Model
from featsel.ranking.embedding.encoder import SentenceEncoder
from featsel.ranking.embedding.fetching import fetch_encoder
from featsel.ranking.embedding.reuse import with_earlier_embeddings
from featsel.ranking.similarity import Similarity
from featsel.ranking.table import chosen_similarity, similarity_named
from featsel.search.cases import Cases, Census
from featsel.search.filters import Filters
from featsel.search.shortlist import Shortlist
from featsel.text.analysis import Analysis
from featsel.text.phrases import unmatched_lines
from featsel.text.texts import Texts
from featsel.vocabulary.corpus import NoTermsError, no_documents
from featsel.vocabulary.features import NO_VOCABULARY, Vocabulary
from featsel.vocabulary.selection.learning import learn_vocabulary, note_shortfall
from featsel.vocabulary.selection.methods import resolve_method
from featsel.vocabulary.selection.training import check_classes

# Themes take the longest to learn, and twice the cases do not make them better.
_SAMPLE, _THEMES_SAMPLE = 20_000, 10_000
_SAMPLED_CHARACTERS = 5_000
_SAMPLED_COLUMNS = ("id", "label", "title", "content")
_EMBEDDED_ROWS = 10_000
_TICKETS_FOR_A_HEAD = 500


@dataclass(frozen=True)
class Plan:
    method: str
    similarity: type[Similarity]

    @staticmethod
    def of(
        given: Mapping[str, Any],
        has_labels: bool,
        vocabulary: Vocabulary | None = None,
        without_labels: str = "themes",
    ) -> "Plan":
        """`given` are the settings that were set."""
        settings = Settings().updated(given)
        named = None if (name := settings.retrieval.similarity) == "auto" else similarity_named(name)
        if settings.selection.method == "auto" and named and named.own_method:
            settings = settings.updated({"selection.method": named.own_method})
        method = vocabulary.method if vocabulary else resolve_method(settings, has_labels, without_labels)
        return Plan(method, chosen_similarity(given, method))

    @property
    def is_the_papers(self) -> bool:
        """Whether texts are read as the papers read them."""
        return not self.similarity.reads_every_word


def fit(
    documents: Blocks[pa.Table],
    analysis: Analysis,
    plan: Plan,
    settings: Settings,
    vocabulary: Vocabulary | None = None,
    has_labels: bool = True,
    phrases: bool = True,
    earlier: tuple[Model, Cases] | None = None,
    count: int | None = None,
    label_cols: Sequence[str] = ("label",),
) -> tuple[Model, Cases]:
    """Tables have `id`, `label` and `content`, and may have a title, a `time` and kept columns.

    An `earlier` model lends the embeddings of the texts that have not changed.
    """
    is_learnt = vocabulary is None
    if not plan.is_the_papers:
        # An earlier stage's vocabulary has its terms in its own language.
        is_free = is_learnt or vocabulary is NO_VOCABULARY
        language = {} if is_free else {"text.language": analysis.rules.language}
        analysis = learn_analysis(documents.unshuffled, analysis, settings.updated(language), count)
    if is_learnt and (plan.is_the_papers or plan.method in PAPER_METHODS):
        # The papers learn their vocabulary from every document, and then index by it.
        phrases = phrases and plan.similarity.reads_phrases
        vocabulary = learn_vocabulary(documents, analysis.rules, plan.method, settings, phrases)
    encoder = _encoder(settings, earlier[0].encoder if earlier else None)
    embedded = _embedded(documents, encoder, earlier, settings) if encoder else documents
    reading = replace(analysis, with_cues=has_labels or len(label_cols) > 1, with_spellings=True)
    known = vocabulary or NO_VOCABULARY
    with ThreadPoolExecutor(1) as pool:
        themes = _ReadableVocabulary(pool, documents.unshuffled, analysis, plan.method, settings, vocabulary)
        if not has_labels and count:  # with no labels to count first, it need not wait for the texts
            themes.begin(Census(count))
        texts = embedded.map(lambda table: plan.similarity.read(table, reading, known))
        texts = texts.settled(settings.engine, "tokenising")
        try:
            census, kept = _survey(texts, analysis, plan.similarity.reads_every_word)
            themes.begin(census)
            model, cases = _fit_texts(texts, census, analysis, known, plan.similarity, settings, label_cols)
            vocabulary = themes.result()
        finally:
            texts.release()
    if is_learnt:
        note_shortfall(vocabulary, settings)
    return replace(model, vocabulary=vocabulary, encoder=encoder), replace(cases, kept=kept).dated()


class _ReadableVocabulary:
    """`words` does not read the vocabulary, so one core learns it while the others work on."""

    def __init__(
        self,
        pool: Executor,
        documents: Blocks[pa.Table],
        analysis: Analysis,
        method: str,
        settings: Settings,
        known: Vocabulary | None,
    ) -> None:
        self._pool, self._documents, self._analysis = pool, documents, analysis
        self._method, self._settings = method, settings
        self._future: Future[Vocabulary] | None = None
        if known:
            self._future = Future()
            self._future.set_result(known)

    def begin(self, census: Census) -> None:
        if self._future is None:
            method = _readable_method(self._method, census, self._settings)
            self._future = self._pool.submit(
                for_thread(_sampled_vocabulary, self._documents),
                self._documents,
                census,
                self._analysis,
                method,
                self._settings,
            )
            if census.cases <= _sample_size(self._method, self._settings):
                self._future.result()  # a small fit gains nothing, and its notices should keep their order

    def result(self) -> Vocabulary:
        assert self._future is not None
        return self._future.result()


def _encoder(settings: Settings, stored: SentenceEncoder | None) -> SentenceEncoder | None:
    """A model that is fitted again with its own encoder needs neither the hub nor the encoder's folder."""
    embed = settings.embed
    if not embed.model:
        return None
    if stored and stored.name == embed.model and not Path(embed.model).is_dir():
        asked = {
            "prefix": embed.prefix,
            "pooling": embed.pooling,
            "most_tokens": embed.max_tokens,
            "is_int8": embed.int8,
        }
        if all(value in (None, getattr(stored, name)) for name, value in asked.items()):
            return stored
    return fetch_encoder(embed.model, embed.prefix, embed.pooling, embed.max_tokens, embed.int8)


def _embedded(
    documents: Blocks[pa.Table],
    encoder: SentenceEncoder,
    earlier: tuple[Model, Cases] | None,
    settings: Settings,
) -> Blocks[pa.Table]:
    if earlier and (old := earlier[0].encoder) and old.fingerprint == encoder.fingerprint:
        rows = min(settings.engine.block_documents, _EMBEDDED_ROWS)
        documents = with_earlier_embeddings(documents, earlier[1], rows)
    return documents.map(encoder.with_embeddings)


def _readable_method(method: str, census: Census, settings: Settings) -> str:
    """One label cannot choose a vocabulary, but that need not stop a team from searching."""
    if settings.selection.method == "auto" and len(census.labels) == 1:
        log.warning("All the cases have the same label, so the method is themes")
        return "themes"
    if method in LABELLED_METHODS:
        check_classes(tuple(census.labels), method)
    return method


def _fit_texts(
    texts: Blocks[Texts],
    census: Census,
    analysis: Analysis,
    vocabulary: Vocabulary,
    similarity: type[Similarity],
    settings: Settings,
    label_cols: Sequence[str],
) -> tuple[Model, Cases]:
    headed = _headed_columns(texts, census, label_cols) if similarity.reads_every_word else []
    is_labellers = similarity.reads_every_word and not any(column.position == 0 for column in headed)
    with ThreadPoolExecutor(1) as pool:
        # The linear models keep one core busy, and the others index meanwhile.
        label_model = pool.submit(
            for_thread(fit_linear, texts), texts, census.labels if is_labellers else {}, settings
        )
        heads = pool.submit(for_thread(learn_heads, texts), texts, headed, settings)
        model = Model(analysis, vocabulary, similarity.learn(texts, census.cases, vocabulary, settings))
        log.info("Indexing %s cases", f"{census.cases:,}")
        cases = Cases.of(texts, census, model.similarity.index, settings.engine)
    if not similarity.reads_every_word:
        return model, cases
    search = Search.over(model, cases, model.similarity.candidates(1), filters=Filters(exclude_self=True))

    def neighbours_of(held: Texts) -> Shortlist:
        asked = LocalBlocks([search.ask(Texts(held.table, held.terms))], texts.cluster)
        decided = search.decisions(asked, cases, 1, settings.engine)
        return decided.map(lambda done: done.best).collect("calibrating")[0].best(math.inf)

    labeller = learn_labeller(label_model.result(), census.labels, neighbours_of, settings)
    return replace(model, labeller=labeller, heads=heads.result()), cases


def _headed_columns(texts: Blocks[Texts], census: Census, names: Sequence[str]) -> list[LabelColumn]:
    """The label columns that get a head. The labeller does better on one timeless column of single values."""
    if not census.labels and len(names) == 1:
        return []
    first, *others = survey(texts, names)
    follows_the_team = census.timed > 0 and first.tickets >= _TICKETS_FOR_A_HEAD
    needs_head = (
        first.is_set or follows_the_team or (len(first.uses) > 2 and any(map(is_outcome, first.uses)))
    )
    return [column for column in ([first] if needs_head else []) + others if column.tickets]


def new_cases(documents: Blocks[pa.Table], model: Model, engine: EngineSettings) -> Cases | None:
    """None if there are no documents."""
    texts = documents.map(model.read).settled(engine, "tokenising")
    try:
        if texts.is_empty:
            return None
        census, _ = _survey(texts, model.analysis, False)
        return Cases.of(texts, census, model.similarity.index, engine)
    finally:
        texts.release()


def _survey(texts: Blocks[Texts], analysis: Analysis, checks_lists: bool) -> tuple[Census, Kept]:
    def facts(block: Texts) -> tuple[Census, list[Any], Counter[Kept]]:
        return Census.of(block.table), list(block.matched), Counter([Kept.of((), block.table.schema)])

    if texts.is_empty:
        raise no_documents()
    census, matched, kept = texts.aggregate(facts, "counting the cases")
    if checks_lists:
        unmatched = list(unmatched_lines(analysis.rules, set(matched)))
        for name, number, line in unmatched[:20]:
            log.warning("Line %d of `%s` matches nothing in the cases: %s", number, name, line[:80])
        if unmatched[20:]:
            log.warning("%d more lines match nothing", len(unmatched[20:]))
    return census, next(iter(kept))


def _sample_size(method: str, settings: Settings) -> int:
    return settings.selection.sample or (_THEMES_SAMPLE if method == "themes" else _SAMPLE)


def _sampled_vocabulary(
    documents: Blocks[pa.Table], census: Census, analysis: Analysis, method: str, settings: Settings
) -> Vocabulary:
    """Under `words` the vocabulary is only read by people, so a sample will do, and it takes one job."""
    size, seed = _sample_size(method, settings), settings.engine.seed
    by_class = method in LABELLED_METHODS and census.labels
    sample = (
        Sample.of_labelled(size, census.labels, seed) if by_class else Sample.of_all(size, census.cases, seed)
    )

    def sampled(table: pa.Table) -> pa.Table:
        table = table.filter(sample.holds(id_keys(table["id"].to_pylist()), table["label"]))
        if pa.types.is_string(table["content"].type):
            starts = pc.utf8_slice_codeunits(table["content"], 0, _SAMPLED_CHARACTERS)
            table = table.set_column(table.column_names.index("content"), "content", starts)
        return table.select([name for name in _SAMPLED_COLUMNS if name in table.column_names])

    def learn(tables: list[pa.Table]) -> Vocabulary:
        table = pa.concat_tables(tables)
        # All at once, so that each distinct word is looked at only once.
        table = table.select(["id", "label"]).append_column("content", without_boilerplate(table, analysis))
        blocks = [
            table.take(rows) for rows in np.array_split(np.arange(len(table)), len(table) // 25_000 + 1)
        ]
        try:
            return learn_vocabulary(
                LocalBlocks(blocks),
                analysis.rules,
                method,
                settings,
                are_own_words=bool(analysis.boilerplate),
            )
        except NoTermsError:
            log.warning("No word is in %d or more cases, so there is no vocabulary", settings.text.min_df)
            return replace(NO_VOCABULARY, method=method)

    return documents.map(sampled).in_one_place(learn, settings.engine, "learning the vocabulary")
