"""Several labels, and who takes a ticket."""

import json
import random

import pytest

from featsel import CaseBase, CaseRetriever, FeatselError
from tests.support import TRACKER_FLAGS, read_csv, stored_bytes, write_csv

PARTS = {"printer": "printing", "vpn": "network", "mailbox": "mail"}
OPTIONS = {
    "text_cols": ["title", "body"],
    "time_col": "created",
    "label_col": ["labels", "assignee"],
    "features": 3,
}


def tickets(count=600):
    """Halfway, the network passes from one rota to another."""
    rng, rows = random.Random(0), []
    for number in range(count):
        thing, crashes = rng.choice(list(PARTS)), rng.random() < 0.4
        assignee = {"printer": "desk", "mailbox": None}.get(
            thing, "old-rota" if number < count / 2 else "new-rota"
        )
        rows.append(
            {
                "id": f"T-{number}",
                "title": f"{thing} {'crashes' if crashes else 'is slow'}",
                "body": f"own{number}x {rng.choice(['today', 'again', 'always'])}",
                "created": f"{2020 + number // 120}-{number // 10 % 12 + 1:02}-{number % 10 + 1:02}",
                "labels": [PARTS[thing], *["crash"] * crashes, *["Duplicate"] * (crashes and number % 2)],
                "assignee": assignee,
            }
        )
    return rows


def suggested(cases, text):
    rows = cases.suggest(text, top=5)
    return {column: set(own.value[own.suggested]) for column, own in rows.groupby("column")}


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    return CaseBase.fit(tickets(), tmp_path_factory.mktemp("model"), **OPTIONS)


def test_lists_get_a_set_and_single_values_one_as_the_team_is_now(cases):
    assert suggested(cases, "the vpn crashes") == {"labels": {"network", "crash"}, "assignee": {"new-rota"}}
    assert suggested(cases, "printer is slow") == {"labels": {"printing"}, "assignee": {"desk"}}
    rows = cases.suggest(["vpn crashes", "printer"], top=50)
    assert set(rows.value).isdisjoint({"Duplicate", "old-rota"})
    assert cases.suggest("vpn", top=1).column.tolist() == ["labels", "assignee"]
    top = cases.search("printer is slow", comment="markdown", min_similarity=0.1).iloc[0]
    assert (top.predicted_label, top.confidence) == (
        "printing",
        cases.suggest("printer is slow").probability[0],
    )
    assert "assignee: desk (" in top.suggestions and "* `assignee`: `desk` (" in top.comment


def test_a_label_that_comes_later_is_suggested_and_a_purged_one_goes(cases, tmp_path):
    cases.save(tmp_path / "m")
    new = {
        "id": "n",
        "title": "drone battery swells",
        "body": "",
        "created": "2025-02-01",
        "labels": ["drones"],
    }
    grown = CaseBase.open(tmp_path / "m").add([new])
    assert grown.search("swollen drone battery").predicted_label[0] == "drones"
    grown.remove([row["id"] for row in tickets() if row["assignee"] == "new-rota"], purge=True)
    assert b"new-rota" not in stored_bytes(tmp_path / "m") and "(erased)" not in set(
        grown.suggest("vpn").value
    )


@pytest.mark.parametrize("form", ["objects", "repeated columns", "separated cell"])
def test_lists_are_read_as_each_export_writes_them(cli, cases, tmp_path, form):
    rows = tickets()
    if form == "objects":
        rows = [row | {"labels": [{"id": 1, "name": name} for name in row["labels"]]} for row in rows]
        (source := tmp_path / "t.json").write_text(json.dumps(rows))
    else:
        is_gitlabs = form == "separated cell"
        header = (
            ["Issue ID", "Title", "Description", "Created At (UTC)"]
            if is_gitlabs
            else ["id", "title", "body", "created"]
        )
        lists = [[",".join(row["labels"])] if is_gitlabs else [*row["labels"], "", ""][:3] for row in rows]
        cells = [
            [*list(row.values())[:4], row["assignee"], *own] for row, own in zip(rows, lists, strict=True)
        ]
        source = write_csv(tmp_path / "t.csv", [*header, "assignee", *["labels"] * len(lists[0])], cells)
    flags = () if form == "separated cell" else TRACKER_FLAGS
    said = cli(
        "fit", source, "--model", tmp_path / "m", "--label-col", "labels", "--label-col", "assignee", *flags
    )
    assert CaseBase.open(tmp_path / "m").suggest("vpn crashes").equals(cases.suggest("vpn crashes"))
    assert "only record an outcome, and are not suggested: Duplicate" in said.err


def test_too_many_values_are_refused(tmp_path):
    rows = [{"id": at, "text": "a ticket", "label": "a", "code": f"c{at}"} for at in range(5001)]
    with pytest.raises(FeatselError, match="'code' has over 5,000"):
        CaseBase.fit(rows, tmp_path, label_col=["label", "code"])


def test_evaluate_reports_each_column(cli, tmp_path):
    (tmp_path / "t.json").write_text(json.dumps(tickets()))
    flags = "--label-col", "labels", "--label-col", "assignee", *TRACKER_FLAGS
    cli("evaluate", tmp_path / "t.json", "--output", tmp_path / "report", *flags)
    labels, assignee = read_csv(tmp_path / "report/columns.csv")
    assert (labels["measure"], assignee["measure"]) == ("micro-F1", "accuracy")
    assert (
        float(labels["score"]) > 0.95
        and float(assignee["score"]) == 1
        and float(assignee["threshold_95"]) < 1
    )
    assert {row["value"] for row in read_csv(tmp_path / "report/values.csv")} >= {"crash", "new-rota"}


def test_the_stage_suggests_the_same(spark, cases):
    rows = [row | {"text": f"{row['title']}\n{row['body']}"} for row in tickets()]
    frame = spark.createDataFrame(
        rows, "id string, text string, title string, created string, labels array<string>, assignee string"
    )
    settings = {"engine.driver_budget_mb": 0}
    stage = CaseRetriever(
        titleCol="title",
        timeCol="created",
        labelCols=["labels", "assignee"],
        numFeatures=3,
        settings=settings,
    )
    found = stage.fit(frame).suggest(frame.where("id < 'T-11'")).toPandas()
    expected = cases.suggest([row for row in rows if row["id"] < "T-11"])
    assert sorted(found.values.tolist()) == sorted(expected.values.tolist())


def test_a_column_with_one_value_to_suggest_still_learns_when_to(tmp_path):
    rows = [row | {"labels": ["crash" if "crash" in row["labels"] else "wontfix"]} for row in tickets()]
    found = CaseBase.fit(rows, tmp_path, **OPTIONS).suggest(["the vpn crashes", "the vpn is slow"])
    crashes = found[found.value == "crash"].set_index("query_id").probability
    assert crashes["1"] > 0.8 and crashes.get("2", 0) < 0.2
