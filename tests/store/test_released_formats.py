"""What a release stored must open in every later one. These fixtures are never regenerated."""

import json
import shutil
from pathlib import Path

import pytest

from featsel import read_corpus
from tests.support import read_csv, write_csv

FORMAT_1 = Path(__file__).parent.parent / "fixtures" / "format-1"


@pytest.mark.parametrize("name", ["concepts-spark4", "boostgen-spark35"])
def test_a_format_1_model_gives_its_results_and_takes_new_cases(cli, tmp_path, name):
    model = shutil.copytree(FORMAT_1 / name, tmp_path / "model")
    cli("retrieve", FORMAT_1 / "queries.csv", "--model", model, "--output", tmp_path / "found.csv")
    for found, expected in zip(
        read_csv(tmp_path / "found.csv"), read_csv(FORMAT_1 / f"{name}.csv"), strict=True
    ):
        for column, value in expected.items():
            is_number = column in ("similarity", "confidence")
            assert (
                float(found[column]) == pytest.approx(float(value), abs=1e-9)
                if is_number
                else found[column] == value
            )
    new = write_csv(tmp_path / "new.csv", ["id", "text", "resolution"], [["new", "printer", "none yet"]])
    cli("add", new, "--model", model)
    assert json.loads(cli("inspect", "--model", model, "--json").out)["cases"] == 91


def test_a_format_1_corpus_opens_whole(spark, cli, tmp_path):
    rows = read_corpus(spark, FORMAT_1 / "corpus").select("id", "text", "label", "resolution").collect()
    assert len(rows) == 90
    assert min(rows)[:3] == ("T-1001", "The printer on the second floor jams on every page", "printing")
    cli("rank", FORMAT_1 / "corpus", "--method", "base", "--top", 1, "--output", tmp_path / "top.csv")
    assert read_csv(tmp_path / "top.csv")[0]["word"] == "printer"
