"""Comparing methods by how well their neighbours predict the label."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from featsel.engine.corpus import Corpus, Encoder, encode_corpus, in_full_blocks
from featsel.errors import FeatselError
from featsel.evaluation.examples import Showcase, showcase
from featsel.evaluation.metrics import Scores
from featsel.evaluation.splits import Split, make_splits
from featsel.evaluation.trials import Confusions, Trial, run_trial, trial_of
from featsel.progress import log, muted, report_progress
from featsel.selection.training import wants_phrases
from featsel.settings import Settings
from featsel.spark.blocks import LocalBlocks
from featsel.text.terms import TextRules

GATED_NOTICE = "class-gated: reads test labels"
GENERALISING = ("basegen", "boostgen")
_DEFAULT_METHODS = {"blind": "concepts,tfidf,base,boostgen", "class-gated": "base,boost,basegen,boostgen"}
# Up to this size the encoded corpus is sent to every task, and each runs whole splits.
_TASK_BYTES = 48 * 2**20


@dataclass(frozen=True)
class Evaluation:
    settings: Settings
    scores: Scores
    classes: tuple[str, ...]
    documents: int
    fixed_test: bool
    shown: tuple[str, int] | None  # the method and count behind the showcase
    showcase: Showcase | None

    @property
    def gated(self) -> bool:
        return self.settings.evaluate.protocol == "class-gated"

    @property
    def recommended(self) -> tuple[str, int] | None:
        """Never on the strength of a figure that read test labels."""
        return self.scores.best(("lsi", *(GENERALISING if self.gated else ())))


def evaluate(
    documents: DataFrame, test: DataFrame | None, rules: TextRules, settings: Settings
) -> Evaluation:
    """Both frames have `id`, `label`, `text` and `content`. Rows without a label take no part."""
    asked = settings.evaluate
    methods = asked.methods or _DEFAULT_METHODS[asked.protocol]
    settings = settings.updated({"evaluate.methods": methods, "evaluate.features": sorted(asked.features)})
    asked, documents = settings.evaluate, documents.where(F.col("label").isNotNull())

    def may_want_phrases(mean_terms: float) -> bool:
        # Each split decides from its own training part, which may be shorter than the whole.
        least = mean_terms if test is not None else mean_terms / 2
        return any(wants_phrases(method, least, settings) for method in asked.methods)

    with ExitStack() as cleanup:
        corpus = encode_corpus(documents, rules, settings, may_want_phrases)
        cleanup.callback(corpus.blocks.release)
        if len(corpus.classes) < 2:
            raise FeatselError(
                f"Evaluating needs two or more classes, and there is one class, {corpus.classes[0]!r}. "
                "Check --label-col."
            )
        first: AbstractContextManager[Trial]
        if test is None:
            splits = make_splits(corpus, asked, settings.engine.seed)
            results, first = _run_splits(corpus, splits, settings), trial_of(corpus, splits[0], settings)
        else:
            fixed = _fixed_trial(corpus, test.where(F.col("label").isNotNull()), rules, settings)
            cleanup.callback(fixed.test.release)
            results, first = [run_trial(fixed, settings)], nullcontext(fixed)
        scores = Scores(asked.methods, asked.features, results)
        shown, trial = scores.best(without=("lsi",)), cleanup.enter_context(first)
        with muted():
            examples = shown and showcase(
                trial, *shown, settings, (documents if test is None else test, documents)
            )
        return Evaluation(
            settings, scores, trial.classes, corpus.documents, test is not None, shown, examples
        )


def _fixed_trial(corpus: Corpus, test: DataFrame, rules: TextRules, settings: Settings) -> Trial:
    unseen = sorted({row[0] for row in test.select("label").distinct().collect()} - set(corpus.classes))
    if unseen:
        log.warning(
            "%d test labels, such as %r, are not in the training set, and count as errors",
            len(unseen),
            unseen[0],
        )
    classes = (*corpus.classes, *unseen)
    blocks = Encoder(rules, corpus.terms, corpus.phrases).blocks(test, classes, settings.engine)
    return Trial(
        corpus,
        in_full_blocks(blocks, settings.engine).settled(settings.engine, "encoding the test set"),
        classes,
    )


def _run_splits(corpus: Corpus, splits: list[Split], settings: Settings) -> list[Confusions]:
    def run(whole: Corpus, split: Split) -> Confusions:
        with muted(), trial_of(whole, split, settings) as trial:
            return run_trial(trial, settings)

    blocks, rules = corpus.blocks, settings.rules
    needs_session = rules.miner == "fpgrowth" or (rules.max_body or 0) > 2
    if (
        isinstance(blocks, LocalBlocks)
        and not needs_session
        and sum(b.indices.nbytes for b in blocks.items) <= _TASK_BYTES
    ):
        log.info("Running %d splits side by side", len(splits))
        portable = replace(corpus, blocks=LocalBlocks(blocks.items))
        tasks = (
            LocalBlocks(splits, blocks.spark).in_spark().map(lambda split: (split.seed, run(portable, split)))
        )
        return [result for _, result in sorted(tasks.collect("evaluating splits"), key=lambda pair: pair[0])]

    def in_turn() -> Iterator[Confusions]:
        for done, split in enumerate(splits, 1):
            yield run(corpus, split)
            report_progress("Evaluating splits", done, len(splits))

    return list(in_turn())
