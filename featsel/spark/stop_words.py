"""A language's stemmer and stop list."""

import zipfile
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import pyspark

from featsel.errors import FeatselError, suggestion
from featsel.progress import log
from featsel.text.terms import TextRules, languages
from featsel.text.words import fold


def text_rules(language: str, stop_words: Iterable[str] | None) -> TextRules:
    """`stop_words` of None means Spark's list for the language."""
    language = language.lower()
    if language not in languages():
        raise FeatselError(
            f"There is no stemmer for the language {language!r}. {suggestion(language, languages())}"
        )
    words = _default_stop_words(language) if stop_words is None else stop_words
    listed = tuple(sorted({fold(word.strip()) for word in words} - {""}))
    return TextRules(language, listed, own_list=stop_words is not None)


@cache
def _default_stop_words(language: str) -> list[str]:
    if language == "none":
        return []
    # Read from MLlib's jar where there is one: Spark Connect 3.5 cannot call StopWordsRemover.
    package = Path(pyspark.__file__).parent
    homes = [package, *package.parents[:4]]
    jar = next((jar for home in homes for jar in home.glob("jars/spark-mllib_*.jar")), None)
    try:
        if jar:
            with zipfile.ZipFile(jar) as archive:
                return archive.read(f"org/apache/spark/ml/feature/stopwords/{language}.txt").decode().split()
        from pyspark.errors import IllegalArgumentException
        from pyspark.ml.feature import StopWordsRemover

        try:
            return list(StopWordsRemover.loadDefaultStopWords(language))
        except IllegalArgumentException as error:
            raise KeyError(language) from error
    except KeyError:
        log.warning(
            "Spark has no stop list for %s, so no word is dropped. Give one with `stopWords`.", language
        )
        return []
