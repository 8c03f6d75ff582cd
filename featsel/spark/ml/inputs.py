"""Finding a stage's columns in the user's DataFrame."""

from dataclasses import dataclass

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from featsel.engine.corpus import Encoder
from featsel.errors import FeatselError
from featsel.formats.records import missing_column
from featsel.spark.columns import as_text, content_id, unless_blank
from featsel.spark.results import column
from featsel.text.terms import TextRules
from featsel.vocabulary import Vocabulary

METADATA_KEY = "featsel"


@dataclass(frozen=True)
class Content:
    """A column of text or of words, or, with `are_terms`, of terms that need no more work."""

    field: T.StructField
    rules: TextRules | None = None  # what TermExtractor was told, if it made the column
    are_terms: bool = False

    @property
    def column(self) -> Column:
        return column(self.field.name).alias("content")

    def rules_to_fit(self, default: TextRules) -> TextRules:
        return TextRules() if self.are_terms else self.rules or default

    def encoder(self, vocabulary: Vocabulary, rules: TextRules) -> Encoder:
        return Encoder(TextRules() if self.are_terms else rules, vocabulary.terms, vocabulary.phrases)


def field_of(dataset: DataFrame, name: str, param: str) -> T.StructField:
    for same in (str, str.lower):
        for field in dataset.schema:
            if same(field.name) == same(name):
                return field
    raise missing_column(name, dataset.columns, "The DataFrame", param)


def optional_text(dataset: DataFrame, name: str | None, default: str) -> Column | None:
    """A label or id column as text. The default one may be absent; one that is named may not."""
    if name == "" or (name is None and default not in map(str.lower, dataset.columns)):
        return None
    field = field_of(dataset, name or default, f"{default}Col")
    return unless_blank(as_text(column(field.name), field.dataType))


def content_of(dataset: DataFrame, name: str | None) -> Content:
    field = field_of(dataset, name or ("terms" if "terms" in dataset.columns else "text"), "inputCol")
    if isinstance(field.dataType, T.StringType):
        return Content(field)
    if not (isinstance(field.dataType, T.ArrayType) and isinstance(field.dataType.elementType, T.StringType)):
        raise FeatselError(
            f"The column {field.name!r} holds {field.dataType.simpleString()}. "
            "Set inputCol to a column of text or of lists of terms."
        )
    made = (field.metadata or {}).get(METADATA_KEY)
    if not made or made["words"] not in dataset.columns:
        return Content(field, are_terms=True)
    # The words give the same terms, and also the spellings that people are shown.
    return Content(dataset.schema[made["words"]], TextRules.from_json(made))


def text_or_null(value: Column | None) -> Column:
    return F.lit(None).cast("string") if value is None else value


def ids_of(dataset: DataFrame, name: str | None, content: Content, *tie_breaks: Column) -> Column:
    given = optional_text(dataset, name, "id")
    return (content_id(column(content.field.name), *tie_breaks) if given is None else given).alias("id")
