"""Themes, judged by labels that they never saw."""

from pyspark.sql import SparkSession
from sklearn.decomposition import NMF
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import normalized_mutual_info_score

from featsel import TermSelector, read_corpus
from scripts.corpora import corpus
from scripts.figures.common import publish


def themes() -> None:
    spark, rows = SparkSession.active(), dict[str, dict[str, str]]()
    for name, frame in {
        "20 groups": read_corpus(spark, corpus("20_newsgroups")),
        "Banking77": read_corpus(spark, corpus("banking77/train.csv"), label_col="category"),
    }.items():
        count = frame.select("label").distinct().count()
        found = (
            TermSelector(method="themes", numFeatures=count)
            .fit(frame.drop("label"))
            .transform(frame)
            .collect()
        )
        vectors = TfidfVectorizer(stop_words="english", sublinear_tf=True, min_df=2).fit_transform(
            [row.text for row in found]
        )
        for title, strongest in {
            "*scikit-learn's NMF on log-count TF-IDF*": NMF(count, random_state=0)
            .fit_transform(vectors)
            .argmax(axis=1),
            "**`themes`**": [row.features.toArray().argmax() for row in found],
        }.items():
            rows.setdefault(title, {})[name] = (
                f"{normalized_mutual_info_score([row.label for row in found], strongest):.3f}"
            )
    publish("themes", "NMI", rows)
