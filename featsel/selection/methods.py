"""The methods by name."""

from collections.abc import Callable

from featsel.engine.corpus import Corpus
from featsel.errors import FeatselError
from featsel.progress import log
from featsel.selection import associative, boost, concepts, rankings, strength
from featsel.selection.training import Training, training_set
from featsel.settings import BOOSTED_METHODS, MAX_ROUNDS, Settings
from featsel.vocabulary import Vocabulary

_METHODS: dict[str, Callable[[Training], Vocabulary]] = {
    "concepts": concepts.concepts,
    "base": rankings.base,
    "basegen": rankings.basegen,
    "chi2": rankings.chi2,
    "df": rankings.df,
    "tfidf": rankings.tfidf,
    "boost": boost.boost,
    "boostgen": boost.boostgen,
    "ts": strength.ts,
    "ar": associative.ar,
    "rar": associative.rar,
}


def resolve_method(settings: Settings, has_labels: bool) -> str:
    """The method to run, once its settings are seen to suit it."""
    selection = settings.selection
    method = selection.method
    if method == "auto":
        method = "concepts" if has_labels else "tfidf"
        if not has_labels:
            log.warning(
                "The input has no labels, so the method is tfidf: it finds cases and predicts no label"
            )
    if method in BOOSTED_METHODS and selection.threshold is not None:
        raise FeatselError(
            f"{method} picks terms one by one, so --threshold does not apply. Give a number of features."
        )
    if method in BOOSTED_METHODS and selection.features > MAX_ROUNDS:
        raise FeatselError(
            f"{method} selects at most {MAX_ROUNDS:,} features, not {selection.features:,}. Ask for fewer."
        )
    return method


def select(corpus: Corpus, method: str, settings: Settings, gated: bool = False) -> Vocabulary:
    return _METHODS[method](training_set(corpus, method, settings, gated)).compact()
