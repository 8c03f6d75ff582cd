import doctest
import json

import pytest
from chispa import assert_df_equality
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.classification import LogisticRegression
from pyspark.ml.evaluation import MulticlassClassificationEvaluator
from pyspark.ml.feature import Tokenizer
from pyspark.ml.tuning import CrossValidator, ParamGridBuilder
from pyspark.sql import functions as F

import featsel
from featsel import (
    CaseRetriever,
    CaseRetrieverModel,
    FeatselError,
    TermExtractor,
    TermSelector,
    TermSelectorModel,
)
from tests.support import frame_of, new_process, outline, synthetic

DOCS = synthetic(80)

RELOAD = """
import json, sys
from pyspark.ml import PipelineModel
from pyspark.sql import SparkSession
spark = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false").getOrCreate()
rows = PipelineModel.load(sys.argv[1]).transform(spark.read.parquet(sys.argv[2])).collect()
print(json.dumps({row.id: row.probability[0] for row in rows}))
"""


@pytest.fixture(scope="module")
def data(spark):
    return frame_of(spark, DOCS).withColumn("label", F.substring("label", 2, 1).cast("double"))


def test_a_pipeline_with_mllib_runs_under_cross_validator_and_reloads_in_a_new_process(data, tmp_path):
    selector = TermSelector(method="boostgen")
    pipeline = Pipeline(stages=[TermExtractor(), selector, LogisticRegression(maxIter=5)])
    grid = ParamGridBuilder().addGrid(selector.numFeatures, [1, 12]).build()
    evaluator = MulticlassClassificationEvaluator(metricName="accuracy")
    tuned = CrossValidator(
        estimator=pipeline, estimatorParamMaps=grid, evaluator=evaluator, numFolds=2, seed=1
    ).fit(data)
    assert tuned.avgMetrics[1] > tuned.avgMetrics[0]
    assert len(tuned.bestModel.stages[1].features) == 12

    tuned.bestModel.save(str(tmp_path / "model"))
    data.write.parquet(str(tmp_path / "data"))
    reloaded = new_process("-c", RELOAD, tmp_path / "model", tmp_path / "data")
    assert reloaded.returncode == 0, reloaded.stderr
    assert json.loads(reloaded.stdout.splitlines()[-1]) == {
        row.id: row.probability[0] for row in tuned.transform(data).collect()
    }


def test_an_unfitted_pipeline_and_a_retriever_after_a_selector_reload(data, tmp_path):
    stages = [
        TermExtractor(stopWords=["w01"]),
        TermSelector(method="base", numFeatures=5),
        CaseRetriever(k=2),
    ]
    Pipeline(stages=stages).save(str(tmp_path / "pipeline"))
    model = Pipeline.load(str(tmp_path / "pipeline")).fit(data)
    model.save(str(tmp_path / "model"))
    alone = CaseRetriever(method="base", numFeatures=5, k=2, stopWords=["w01"]).fit(data)
    assert_df_equality(
        PipelineModel.load(str(tmp_path / "model")).transform(data),
        alone.transform(data),
        ignore_row_order=True,
    )
    assert [
        feature["term"]
        for feature in TermSelectorModel.load(str(next((tmp_path / "model/stages").glob("2_*")))).features
    ] == [feature["term"] for feature in alone.features]
    with pytest.raises(FeatselError, match=r"holds a featsel\.TermSelectorModel"):
        CaseRetrieverModel.load(str(next((tmp_path / "model/stages").glob("1_*"))))


@pytest.mark.parametrize("method", ["basegen", "concepts"])
def test_vectors_are_generalised(data, method):
    model = TermSelector(method=method, numFeatures=5).fit(data)
    vectors = {row.id: list(row.features.toArray()) for row in model.transform(data).collect()}
    for doc in DOCS:
        counts = [
            sum(set(body) <= doc.terms for body in [(head,), *bodies])
            for head, bodies in outline(model.features)
        ]
        assert vectors[doc.id] == (counts if method == "concepts" else [min(count, 1) for count in counts])


def test_terms_from_another_tokeniser_are_taken_as_they_are(spark):
    frame = spark.createDataFrame(
        [("The Running", "x"), ("the running", "x"), ("a", "y"), ("a", "y")], ["text", "label"]
    )
    tokens = Tokenizer(inputCol="text", outputCol="tokens").transform(frame)
    model = TermSelector(inputCol="tokens", method="df").fit(tokens)
    assert [feature["term"] for feature in model.features] == ["a", "running", "the"]
    assert list(model.transform(tokens).first().features) == [0, 1, 1]


def test_the_extractor_takes_a_language_and_nulls(spark):
    frame = spark.createDataFrame([("Die Drucker drucken nicht",), (None,)], ["my.text"])
    rows = TermExtractor(inputCol="my.text", language="german").transform(frame).collect()
    assert [(row.terms, row.words) for row in rows] == [
        (["druck", "druck"], ["die", "drucker", "drucken", "nicht"]),
        ([], []),
    ]


def test_add_returns_a_new_model_and_keeps_column_types(spark):
    cases = frame_of(spark, DOCS).withColumn("cost", F.lit(1.5)).withColumn("rank", F.lit(7))
    model = CaseRetriever(method="tfidf", k=1, keepCols=["cost", "rank"]).fit(cases)
    new = spark.createDataFrame(
        [("d0", "w01 w02", "z", "2.5", 8), ("new", "w03", None, "", 9)], cases.columns
    )
    grown = model.add(new)
    assert (model.numCases, grown.numCases) == (80, 81)
    found = grown.transform(new.limit(1)).first()
    assert (found.case_id, found.predicted_label, found.cost, found.case_rank) == ("d0", "z", 2.5, 8)
    with pytest.raises(FeatselError, match="keeps the column 'cost' as double"):
        model.add(new.withColumn("cost", F.lit("dear")))


def test_params_have_accessors_and_are_checked(spark):
    assert TermSelector().setNumFeatures(7).getNumFeatures() == 7
    with pytest.raises(FeatselError, match="Did you mean numFeatures"):
        TermSelector(numFeature=7)
    with pytest.raises(FeatselError, match="whole number from 1 to 1,000, not 0"):
        CaseRetriever(k=0)


@pytest.mark.parametrize("stage", [TermExtractor, TermSelector, CaseRetriever])
def test_docstring_examples_run(spark, stage):
    example = doctest.DocTestParser().get_doctest(
        stage.__doc__, {"spark": spark, stage.__name__: stage}, stage.__name__, None, 0
    )
    outcome = doctest.DocTestRunner().run(example)
    assert outcome.attempted and not outcome.failed


def test_the_public_names_load():
    assert [getattr(featsel, name).__name__ for name in featsel.__all__] == featsel.__all__
