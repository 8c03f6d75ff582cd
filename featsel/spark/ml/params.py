"""Params of the stages. Those that mirror a setting take their default and their checks from it."""

from collections.abc import Callable, Mapping
from typing import Any, Self

from pyspark.ml.param import Param, Params, TypeConverters

from featsel.errors import FeatselError, suggestion
from featsel.settings import KEYS, Settings, checked
from featsel.spark.stop_words import text_rules
from featsel.text.terms import TextRules


def param(name: str, doc: str, convert: Callable[[Any], Any] = TypeConverters.toString) -> Param:
    return Param(Params._dummy(), name, doc, lambda value: None if value is None else convert(value))


SETTING_PARAMS = {
    "language": "text.language",
    "minDF": "text.min_df",
    "method": "selection.method",
    "numFeatures": "selection.features",
    "threshold": "selection.threshold",
    "k": "retrieval.k",
}


def _setting_param(name: str, doc: str) -> Param:
    return param(name, doc, lambda value: checked(SETTING_PARAMS[name], value))


def _checked_settings(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: checked(key, value) for key, value in values.items()}


class Stage(Params):
    """Takes params as keywords, and has a `setName` and a `getName` for each."""

    _defaults: Mapping[str, Any] = {}

    def __init__(self, **params: Any) -> None:
        super().__init__()
        for known in self.params:
            key = SETTING_PARAMS.get(known.name)
            self._setDefault(**{known.name: KEYS[key].default if key else self._defaults.get(known.name)})
        self.setParams(**params)

    def __init_subclass__(cls) -> None:
        for name in dir(cls):
            if isinstance(getattr(cls, name, None), Param):
                title = name[0].upper() + name[1:]
                setattr(cls, f"set{title}", lambda self, value, name=name: self.setParams(**{name: value}))
                setattr(cls, f"get{title}", lambda self, name=name: self.getOrDefault(name))

    def setParams(self, **params: Any) -> Self:
        for name in params:
            if not self.hasParam(name):
                names = [known.name for known in self.params]
                raise FeatselError(f"{type(self).__name__} has no param {name}. {suggestion(name, names)}")
        return self._set(**params)

    def _get(self, name: str) -> Any:
        return self.getOrDefault(name)

    def _given(self) -> dict[str, Any]:
        return {known.name: value for known, value in self._paramMap.items()}

    def _settings(self) -> Settings:
        named = {
            SETTING_PARAMS[n]: v for n, v in self._given().items() if n in SETTING_PARAMS and v is not None
        }
        return Settings().updated({**(self._get("settings") or {}), **named})


class TextParams(Stage):
    language = _setting_param("language", "language of the stemmer and the stop list, or 'none'")
    stopWords = param(
        "stopWords", "words to drop; unset means Spark's list for the language", TypeConverters.toListString
    )


class InputParams(Stage):
    inputCol = param(
        "inputCol", "a column of text or of term lists; unset means 'terms' if there is one, else 'text'"
    )
    settings = param(
        "settings", "any other settings, as a dict from 'section.key' to value", _checked_settings
    )


class SelectionParams(TextParams, InputParams):
    labelCol = param("labelCol", "the column of labels, of any type; unset means 'label' if there is one")
    method = _setting_param(
        "method", "the selection method; 'auto' is concepts with labels and tfidf without"
    )
    numFeatures = _setting_param("numFeatures", "how many features to select")
    threshold = _setting_param("threshold", "select every term with at least this score instead")
    minDF = _setting_param("minDF", "the fewest documents that a term must occur in")

    def _text_rules(self) -> TextRules:
        return text_rules(self._settings().text.language, self._get("stopWords"))


class RetrievalParams(InputParams):
    idCol = param(
        "idCol", "the column of unique ids; unset means 'id' if there is one, else a hash of the text"
    )
    k = _setting_param("k", "how many cases to retrieve for each query")
    explain = param("explain", "whether to add the column 'matched'", TypeConverters.toBoolean)
    excerpts = param(
        "excerpts", "whether to add the column 'excerpt', the start of the case", TypeConverters.toBoolean
    )
