"""Files as trackers export them, each with no flag. The Spark engine reads them all in one test."""

import json

import openpyxl
import pandas as pd
import pytest

from featsel import CaseBase, CaseRetriever, FeatselError, Searcher, read_corpus
from featsel.documents.roles import Request
from featsel.operations.engines import LocalEngine
from featsel.operations.reading import read
from tests.support import INPUTS, engine_named, read_csv, stored_cases, stored_links, write_csv

DATES, EXPORTS = sorted((INPUTS / "dates").iterdir()), INPUTS / "exports"
KEYS = {f"APP-{number}" for number in range(1, 13)}


def each_gets_the_tickets_above_it(rows, ids):
    found = rows.dropna(subset="case_id").groupby("query_id").case_id.agg(set).to_dict()
    return found == {name: set(ids[:at]) for at, name in enumerate(ids) if at}


@pytest.mark.parametrize("path", DATES, ids=lambda path: path.stem)
def test_dates_put_the_tickets_in_their_true_order(cli, tmp_path, path):
    records, model = read_csv(path), tmp_path / "model"
    ids = [next(iter(row.values())) for row in records]
    cli("fit", path, "--model", model)
    cli(
        "retrieve",
        path,
        "--model",
        model,
        "--older",
        "--exclude-self",
        "--k",
        len(ids),
        "--output",
        tmp_path / "a.csv",
    )
    assert each_gets_the_tickets_above_it(pd.read_csv(tmp_path / "a.csv"), ids)
    assert each_gets_the_tickets_above_it(
        Searcher.load(model).search(records, len(ids), older=True, exclude_self=True), ids
    )


def test_the_stage_orders_them_too_and_its_model_remembers_the_time_column(spark, tmp_path):
    for path in (
        INPUTS / "dates/gmt-offset.csv",
        INPUTS / "dates/month-names.csv",
        EXPORTS / "jira-times.csv",
    ):
        records, frame = read_csv(path), read_corpus(spark, path)
        ids, model = (
            [row["Issue key"] for row in records],
            CaseRetriever(k=12, older=True, excludeSelf=True).fit(frame),
        )
        assert each_gets_the_tickets_above_it(model.transform(frame).toPandas(), ids)
        model.save(str(tmp_path / path.stem))
        assert each_gets_the_tickets_above_it(Searcher.load(tmp_path / path.stem).search(records), ids)


@pytest.mark.spark
def test_spark_reads_each_file_as_the_local_engine_does(request):
    def outcome(engine, path):
        try:
            reading = read(engine, str(path), Request())
        except FeatselError as error:
            return str(error)
        rows = [row for table in reading.documents.collect("reading") for row in table.to_pylist()]
        reading.release()
        return sorted(rows, key=lambda row: row["id"]), reading.counts(), sorted(reading.links.listed())

    for path in [*DATES, *sorted(EXPORTS.iterdir())]:
        assert outcome(engine_named(request, "spark"), path) == outcome(LocalEngine(), path), path.name


def test_ambiguous_zones_years_that_come_first_and_unread_query_times(tmp_path, caplog):
    def fitted(*times, **options):
        rows = [{"id": at, "text": "printer jam", "made": time} for at, time in enumerate(times)]
        return CaseBase.fit(rows, tmp_path, overwrite=True, time_col="made", **options)

    with pytest.raises(FeatselError, match="IST"):
        fitted("2024-03-12 10:00 IST", "2024-03-13 10:00 IST")
    cases = fitted("24/03/12", "24/03/25", "24/03/31")
    assert {pd.Timestamp(row["time"], unit="s").year for row in stored_cases(tmp_path).values()} == {2024}
    cases.search([{"text": "jam", "made": "soon"}], older=True)
    assert "`older` shows them all cases" in caplog.text


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("jira-rank.csv", 4),
        ("jira-title-rows.csv", 4),
        ("footer-in-text.csv", 4),
        ("no-shared-word.csv", 4),
        ("html.parquet", 12),
    ],
)
def test_each_record_is_a_case_that_its_own_text_finds(tmp_path, name, count):
    cases, stored = CaseBase.fit(EXPORTS / name, tmp_path), stored_cases(tmp_path)
    assert len(cases) == count and not any("<" in row["excerpt"] for row in stored.values())
    assert list(cases.search([row["excerpt"] for row in stored.values()], 1).case_id) == list(stored)


@pytest.mark.parametrize("name", ["jira-spanish.csv", "jira.xml"])
def test_keys_titles_and_times_are_found_in_any_language_and_in_xml(tmp_path, name):
    CaseBase.fit(EXPORTS / name, tmp_path)
    cases = stored_cases(tmp_path)
    assert set(cases) == KEYS and cases["APP-1"]["title"] == "Invoice PDF has blank second page"
    assert all(row["time"] > 0 and "<p>" not in row["excerpt"] for row in cases.values())


@pytest.mark.parametrize(
    "content",
    [
        "<bugzilla>"
        + "".join(
            f"<bug><bug_id>{n}</bug_id><creation_ts>2025-01-0{n} 10:00:00 +0000</creation_ts>"
            f"<short_desc>{title}</short_desc><long_desc><thetext>{body}</thetext></long_desc></bug>"
            for n, title, body in ((1, "Jam", "Tray two"), (2, "VPN", "It drops"))
        )
        + "</bugzilla>",
        '<posts><row Id="1" CreationDate="2025-01-02T10:00:00.000" Title="Jam" '
        'Body="&lt;p&gt;Tray two&lt;/p&gt;"/>'
        '<row Id="2" CreationDate="2025-01-03T10:00:00.000" Title="VPN" '
        'Body="&lt;p&gt;It drops&lt;/p&gt;"/></posts>',
    ],
    ids=["Bugzilla", "Stack Exchange"],
)
def test_other_systems_xml(tmp_path, content):
    (tmp_path / "export.xml").write_text(content)
    CaseBase.fit(tmp_path / "export.xml", tmp_path / "model")
    found = {name: row["excerpt"] for name, row in stored_cases(tmp_path / "model").items()}
    assert found == {"1": "Jam Tray two", "2": "VPN It drops"}


@pytest.mark.parametrize("options", [{}, {"links": EXPORTS / "jira-links.csv", "link_cols": "none"}])
def test_only_duplicate_links_count(tmp_path, options):
    CaseBase.fit(EXPORTS / "jira-links.csv", tmp_path, **options)
    assert stored_links(tmp_path) == {frozenset(("APP-13", "APP-1")), frozenset(("APP-14", "APP-4"))}


def test_bugzillas_reply_links_only_its_duplicates(tmp_path):
    bugs = [
        {"id": n, "summary": f"printer jam {n}", "dupe_of": 1 if n == 3 else None, "blocks": [2]}
        for n in (1, 2, 3)
    ]
    (path := tmp_path / "bugs.json").write_text(json.dumps({"bugs": bugs}))
    CaseBase.fit(path, tmp_path / "model", links=path)
    assert stored_links(tmp_path / "model") == {frozenset("13")}


def test_polish_text_is_read_with_no_flag(tmp_path):
    CaseBase.fit(EXPORTS / "cp1250.csv", tmp_path)
    assert stored_cases(tmp_path)["1"]["excerpt"] == "Drukarka na piętrze nie działa, świeci się żółta dioda."


@pytest.mark.parametrize(
    ("name", "quoted"), [("servicenow-cut.csv", "Export stopped"), ("pages-then-error.json", "rate limit")]
)
def test_an_incomplete_export_is_refused(refusal, tmp_path, name, quoted):
    message = refusal("fit", EXPORTS / name, "--model", tmp_path)
    assert quoted in message and "incomplete" in message


@pytest.mark.parametrize("content", [(EXPORTS / "empty-reply.json").read_text(), "[]"])
def test_a_quiet_day_is_no_error(cli, tmp_path, content):
    (path := tmp_path / "day.json").write_text(content)
    cli("fit", EXPORTS / "jira-times.csv", "--model", tmp_path / "model")
    cli("add", path, "--model", tmp_path / "model")
    cli("retrieve", path, "--model", tmp_path / "model", "--output", tmp_path / "found.csv")
    assert read_csv(tmp_path / "found.csv") == [] and set(stored_cases(tmp_path / "model")) == KEYS


def test_records_go_on_in_a_second_sheet(tmp_path):
    book = openpyxl.Workbook()
    for sheet, names in ((book.active, "ab"), (book.create_sheet(), "cd")):
        for row in (["id", "text"], *([name, f"printer {name}"] for name in names)):
            sheet.append(row)
    book.save(tmp_path / "export.xlsx")
    CaseBase.fit(tmp_path / "export.xlsx", tmp_path / "model")
    assert set(stored_cases(tmp_path / "model")) == set("abcd")


def test_a_cell_of_many_equal_paragraphs_keeps_them_all(tmp_path):
    reading = read(
        LocalEngine(), str(write_csv(tmp_path / "a.csv", ["text"], [["<p>card</p>" * 10_000]])), Request()
    )
    assert reading.documents.items[0]["content"][0].as_py().split() == ["card"] * 10_000


def saved_as(kind, rows, folder):
    frame = pd.DataFrame(rows)
    writers = {
        "csv": lambda path: frame.to_csv(path, index=False),
        "json": lambda path: frame.to_json(path, orient="records"),
        "xlsx": lambda path: frame.to_excel(path, index=False),
        "parquet": frame.to_parquet,
    }
    if kind not in writers:
        return frame
    writers[kind](path := folder / f"tickets.{kind}")
    return path


@pytest.mark.parametrize("kind", ["csv", "json", "xlsx", "parquet", "frame"])
def test_a_number_is_one_id_however_it_was_saved(tmp_path, kind):
    written = ["1.01E+02", "1,10E+02", "１０３", "104.0", "12E34", "007"]
    rows = [{"id": name, "text": f"The printer jams on floor {at}"} for at, name in enumerate(written)]
    cases = CaseBase.fit(saved_as(kind, rows, tmp_path), tmp_path / "model", links=[("1.03E+02", "１０１")])
    assert set(cases.search("printer", k=6).problem_id) == {"101", "110", "104", "12E34", "007"}
    assert cases.get("1.10E+02")["id"] == "110" and len(cases.remove("1.04E+02")) == 5
    with pytest.raises(FeatselError, match="a spreadsheet has rounded the id"):
        cases.add(saved_as(kind, [{"id": "1.23457E+11", "text": "The VPN drops"}], tmp_path))
