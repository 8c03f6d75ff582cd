import json

import pandas as pd
import pytest
from pyspark.sql import functions as F

from featsel.spark.results import ResultPath
from tests.support import read_csv

TEXTS = [
    "=1+1",
    "+cmd",
    "-x",
    "@SUM(A1)",
    "\t=1",
    " =1",
    "-5",
    "-1.5e3",
    "-5\n=1",
    ' two\r\nlines, "quoted" \\',
    "a=b",
]
NAME = "=odd.`name`"


def write(spark, path, frame=None):
    frame = frame or spark.createDataFrame(
        [(n, text, -0.5) for n, text in enumerate(TEXTS)], ["n", NAME, "number"]
    )
    ResultPath.at(spark, str(path)).write(frame, [F.col("n")], frame.columns, overwrite=True)


def test_formulas_stay_text_in_csv_and_numbers_stay_numbers(spark, tmp_path):
    write(spark, tmp_path / "out.csv")
    rows = read_csv(tmp_path / "out.csv")
    safe = {"-5", "-1.5e3", *TEXTS[-2:]}
    assert [row[f"'{NAME}"] for row in rows] == [text if text in safe else f"'{text}" for text in TEXTS]
    assert {row["number"] for row in rows} == {"-0.5"}


def test_parquet_and_json_keep_text_exact(spark, tmp_path):
    write(spark, tmp_path / "out")
    write(spark, tmp_path / "out.jsonl")
    assert list(pd.read_parquet(tmp_path / "out")[NAME]) == TEXTS
    assert [json.loads(line)[NAME] for line in (tmp_path / "out.jsonl").read_text().splitlines()] == TEXTS


@pytest.mark.parametrize("name", ["out", "out.csv"])
def test_a_failed_write_leaves_the_old_results_and_no_litter(spark, tmp_path, name):
    def files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    write(spark, tmp_path / name)
    before = files()
    with pytest.raises(Exception, match="planned"):
        write(
            spark,
            tmp_path / name,
            spark.range(3).select(F.col("id").alias("n"), F.raise_error("planned").cast("string").alias("x")),
        )
    assert files() == before
