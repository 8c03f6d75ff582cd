"""Each known export, from its sample to its ids, texts, times, state and links, and what tells them apart."""

import json

import pyarrow as pa
import pytest

from featsel import CaseBase
from featsel.formats.decoding import decode
from featsel.formats.exports import known_export
from featsel.text.asides import without_asides
from tests.support import INPUTS, read_csv, stored_cases, stored_links, write_csv

EXPORTS, WORDS = INPUTS / "exports", INPUTS / "words"
# The file, its tracker, its numbers of cases and links, and one ticket's id, words, day and state.
SAMPLES = [
    ("github-with-pulls.json", "GitHub", None, 0, "101", "Rotate any CR3", "2024-04-01", "open"),
    ("github-graphql.json", "GitHub", 132, 14, "1", "rear feed", "2025-01-02", None),
    ("gitlab-api.json", "GitLab", None, 0, "101", "Rotate any CR3", "2024-04-01", "opened"),
    ("gitlab-graphql.json", "GitLab", 132, 14, "1", "rear feed", "2025-01-02", None),
    ("azure-devops.csv", "Azure DevOps", None, 0, "102", "twelve seconds", "2024-04-14", "Active"),
    ("linear.csv", "Linear", 132, 14, "ENG-1", "rear feed", "2025-01-02", "Todo"),
    ("redmine-relations.csv", "Redmine", None, 1, "122", "southern latitude", "2024-04-28", "Rejected"),
    ("redmine.json", "Redmine", 3, 1, "3", "minus sign", "2024-04-03", "Rejected"),
    ("salesforce.csv", "Salesforce", 12, 0, "00000101", "clipped highlights", "2024-04-01", "New"),
    ("discourse.json", "Discourse", 8, 0, "101", "nightly copy", "2024-04-01", None),
    ("youtrack.csv", "YouTrack", 3, 0, "PIC-2", "twelve seconds", "2024-04-02", "Fixed"),
    ("freshdesk.json", "Freshdesk", 3, 0, "2", "twelve seconds", "2024-04-02", "Resolved"),
]


@pytest.mark.parametrize(("name", "tracker", "count", "links", "ticket", "words", "day", "state"), SAMPLES)
def test_a_known_export_needs_no_flag(cli, tmp_path, name, tracker, count, links, ticket, words, day, state):
    said = cli("fit", EXPORTS / name, "--model", tmp_path, "--features", 2)
    cases = CaseBase.open(tmp_path)
    found = cases.get(ticket)
    assert (
        f"as a {tracker} export" in said.err
        and count in (None, len(cases))
        and len(stored_links(tmp_path)) == links
    )
    assert (found["id"], words in found["text"], found["time"][:10], found["state"]) == (
        ticket,
        True,
        day,
        state,
    )
    assert name != "github-with-pulls.json" or (cases.get("132") is None and "1 pull request" in said.err)


def test_spark_reads_each_sample_alike(spark):
    from featsel.documents.roles import Request
    from featsel.operations.engines import LocalEngine
    from featsel.operations.reading import read
    from featsel.spark.engine import SparkEngine

    for name, *_ in [*SAMPLES, ("windows-1252.csv",)]:
        engines = LocalEngine(), SparkEngine(spark, LocalEngine().settings)
        local, theirs = (read(engine, EXPORTS / name, Request()) for engine in engines)
        tables = [pa.concat_tables(own.documents.collect("reading")).sort_by("id") for own in (local, theirs)]
        assert tables[0].to_pylist() == tables[1].to_pylist() and sorted(local.links.listed()) == sorted(
            theirs.links.listed()
        )


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("redmine-first-page.json", "incomplete"),
        ("gitlab-indexed.csv", "repeated_ids"),
        ("no-header.csv", "has no header"),
    ],
)
def test_a_doubtful_export_is_refused(either_cli, tmp_path, name, cause):
    assert cause in either_cli.refusal("fit", EXPORTS / name, "--model", tmp_path / "m")


@pytest.mark.parametrize("counter", ["", "Unnamed: 0", "index", "position"])
def test_a_row_counter_is_never_the_id(cli, tmp_path, counter):
    rows = [[at, f"the printer jams {at} times a day", f"2024-04-{at + 13}"] for at in range(9)]
    cli(
        "fit", write_csv(tmp_path / "t.csv", [counter, "summary", "created"], rows), "--model", tmp_path / "m"
    )
    assert "t.csv:1" in stored_cases(tmp_path / "m")


def test_columns_that_any_table_may_have_name_no_tracker():
    assert (
        known_export(["id", "subject", "description", "created_at"])
        is known_export(["id", "title", "body"])
        is None
    )


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("café kiosk prints no receipt, naïve fix tried; réseau down at the café", "cp1252"),
        ("Drukarka nie działa, błąd połączenia z siecią się powtarza", "cp1250"),
        ("Yazıcı çalışmıyor, ağ bağlantısı sürekli kopuyor", "cp1254"),
        ("Принтер не печатает, ошибка сети", "cp1251"),
        ("プリンターが印刷できません。ネットワークのエラーです", "cp932"),
    ],
)
def test_a_code_page_gives_the_clean_words(text, encoding):
    assert decode(text.encode(encoding), "t.csv") == text
    assert "naïve" in decode((EXPORTS / "windows-1252.csv").read_bytes(), "t.csv")


def test_a_filter_takes_any_value_of_a_list(either_cli, tmp_path):
    cases = CaseBase.fit(EXPORTS / "label-lists.json", tmp_path, keep_cols=["labels", "assignees"])
    said = either_cli(
        "retrieve", "--model", tmp_path, "--text", "linux crash", "--where", "labels=C-bug", "--json"
    )
    assert len(json.loads(said.out)) == 3 and cases.get("1")["columns"]["assignees"] == "ann"


@pytest.mark.parametrize(
    ("name", "query", "expected"),
    [
        ("signatures", "signatures", "T9"),
        ("signatures", "quoted", "T12"),
        ("screenshots", "screenshots", "T21"),
    ],
)
def test_signatures_quotes_and_images_are_nobodys_words(either_cli, tmp_path, name, query, expected):
    CaseBase.fit(WORDS / f"{name}.csv", tmp_path / "m")
    either_cli(
        "retrieve",
        WORDS / f"{query}-query.csv",
        "--model",
        tmp_path / "m",
        "--output",
        tmp_path / "found.csv",
    )
    assert read_csv(tmp_path / "found.csv")[0]["case_id"] == expected


@pytest.mark.parametrize(
    ("title", "body"),
    [
        (
            "Fwd: help",
            "Could you please have a look at this?\n-----Original Message-----\nThe zeppelin is late",
        ),
        ("help", "FYI\n\nOn Tue, Desk wrote:\n> The zeppelin is late"),
        ("help", "It stops with this message:\n> zeppelin not found"),
        ("help", "The query that fails is this one\n--\n" + "select 1\n" * 20 + "from zeppelin"),
    ],
)
def test_a_forwarded_mail_and_a_quoted_error_keep_their_text(title, body):
    assert "zeppelin" in without_asides([title], [body], False)[0]


def test_codes_and_a_not_tell_tickets_apart_and_passing_numbers_do_not(either_cli, tmp_path):
    alerts = [
        {
            "id": f"A{at}",
            "subject": f"Nightly run {run} failed: disk usage at {value}%",
            "description": f"The backup worker (pid {pid}) stopped, since the volume is {value}% full. "
            f"Event id {event}.",
            "created_at": f"2024-05-0{at + 1}T09:15:00Z",
        }
        for at, (run, value, pid, event) in enumerate(
            [(4711, 93.5, 20331, "8f3a9c2e"), (4790, 97.1, 812, "77120"), (40, 91, 5, "EVT-552")]
        )
    ]
    rows = read_csv(WORDS / "error-codes.csv")
    cases = CaseBase.fit([*rows, *alerts], tmp_path / "m")
    either_cli("duplicates", "--model", tmp_path / "m", "--output", tmp_path / "groups.csv")
    groups = {
        (row["first_id"], row["case_id"])
        for row in read_csv(tmp_path / "groups.csv")
        if row["first_id"] != row["case_id"]
    }
    assert groups == {("T1", "T28"), ("A0", "A1"), ("A0", "A2")}
    apart = rows[20:25]
    assert list(cases.search([row["subject"] for row in apart], 1).case_id) == [row["id"] for row in apart]
    assert "same" not in set(cases.search(apart, exclude_self=True).relation)
