"""Ids and labels as text, from columns of any type."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

from featsel.errors import FeatselError

HAS_TEXT = r"(?U)\S"


def as_text(value: Column, kind: T.DataType) -> Column:
    """A whole number that is stored as a float reads as it was typed: 7, not 7.0."""
    if isinstance(kind, T.FloatType | T.DoubleType):
        whole = F.when(F.abs(value) < 2**53, value.cast("long"))
        return F.when(whole == value, whole.cast("string")).when(~F.isnan(value), value.cast("string"))
    if isinstance(kind, T.ArrayType) and isinstance(kind.elementType, T.StringType):
        return F.array_join(value, "\n")
    if isinstance(kind, T.ArrayType | T.MapType | T.StructType):
        return F.to_json(value)
    return value.cast("string")


def unless_blank(text: Column) -> Column:
    return F.when(text.rlike(HAS_TEXT), text)


def content_id(content: Column, *tie_breaks: Column) -> Column:
    """An id for rows that have no place in a file: a hash of the text, numbered where it repeats."""
    digest = F.substring(F.sha2(F.coalesce(content.cast("string"), F.lit("")), 256), 1, 16)
    copy = F.row_number().over(Window.partitionBy(digest).orderBy(*tie_breaks, digest))
    return F.when(copy == 1, digest).otherwise(F.concat_ws("-", digest, copy))


def count_unique_ids(frame: DataFrame) -> int:
    """The number of rows, after refusing an `id` that is missing or repeated."""
    copies = frame.groupBy("id").agg(F.count("*").alias("copies"))
    wrong = (F.col("copies") > 1) | F.col("id").isNull()
    rows, repeated, example = copies.agg(
        F.sum("copies"), F.count_if(wrong), F.min(F.when(wrong, F.col("id")))
    ).collect()[0]
    if example is not None:
        raise FeatselError(
            f"Duplicate ids: {example[:80]!r} is on more than one row ({repeated:,} such ids in all). "
            "Remove the repeats, name a unique column with --id-col, "
            "or pass --id-col none to have ids derived."
        )
    if repeated:
        raise FeatselError("Some rows have no id. Fill them in, or name another column with --id-col.")
    return rows or 0
