"""The verdict that a reader would give, and lookups."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

from featsel import CaseBase, FeatselError
from featsel.answers.comments import as_text
from featsel.answers.verdicts import verdict
from featsel.base.compiled import Kernel
from featsel.deciding.repeats.learning import learn_logistic
from featsel.deciding.repeats.weights import Weights
from featsel.evaluation.grades import GradeFigures
from scripts.trackers import HADOOP, JQUERY
from tests.support import INPUTS, TRACKER, TRACKER_FLAGS, help_desk, read_csv, tracker, write_csv

ROWS, LINKS = tracker(300)
AS_IT_CAME = {"older": True, "exclude_self": True}


@pytest.fixture(scope="module")
def reports(corpus):
    return JQUERY.reports().to_pandas().drop(columns="label")[-6500:]


@pytest.fixture(scope="module")
def jquery(reports, tmp_path_factory):
    """With no links."""
    return CaseBase.fit(reports, tmp_path_factory.mktemp("jquery"), features=2, **TRACKER)


@pytest.fixture
def github(tmp_path):
    folder = INPUTS / "deliveries"
    url = "https://git.example/lumen-demo/gallery/issues/{id}"
    return CaseBase.fit(
        folder / "github.json", tmp_path / "github", links=folder / "github-links.csv", url=url
    )


def test_no_stored_title_or_ticket_looks_new_and_another_subject_does(jquery, reports):
    sample = reports.sample(200, random_state=0).fillna({"body": ""})
    whole = list(sample.title + "\n" + sample.body)
    assert not any(
        "new" in verdict(jquery.answer(text)).partition("(")[0] for text in [*sample.title[:50], *whole[:50]]
    )
    assert (jquery.search(whole, 1).probability.fillna(1) >= 0.8).mean() >= 0.9
    other = "A recipe for lemon cake\nMix flour, sugar and two eggs, and bake for forty minutes."
    assert jquery.search(other).probability.max() < 0.2 and verdict(jquery.answer(other)).startswith(
        "This looks new"
    )


def test_the_default_comments_on_some_tickets_and_a_share_sets_a_budget(jquery, reports):
    newest = reports[-1000:]
    shares = [
        jquery.search(
            newest, comment="markdown", comment_share=share, explain=False, **AS_IT_CAME
        ).comment.count()
        / 1000
        for share in (None, 0.01, 0.1)
    ]
    assert 0.02 <= shares[0] < 0.1 and shares[1:] == pytest.approx([0.01, 0.1], rel=0.3)


@pytest.mark.parametrize("typed", [".after()", ".on()", "$.when"])
def test_a_name_with_signs_finds_the_tickets_that_have_it(jquery, typed):
    found = jquery.search(typed)
    assert len(found) == 3 and all(typed in title for title in found.problem_title)


def test_a_lookup_shows_no_case_that_shares_nothing_and_keeps_to_its_dates(jquery, reports):
    assert jquery.search("zookeeper quorum").case_id.isna().all()
    assert verdict(jquery.answer("zookeeper quorum")) == "No ticket matches these words."
    days = reports.set_index("id").created[
        jquery.search("ajax", 20, since="2012-03-01", until="2012-03-31").case_id
    ]
    assert len(days) > 3 and days.str.startswith("2012-03").all()
    assert "filter" in verdict(jquery.answer("ajax", until="1999-01-01"))
    with pytest.raises(FeatselError, match="such as 2026-05-03"):
        jquery.search("ajax", since="03/04/2012")


def test_the_reports_of_an_outage_are_one_problem_and_the_only_burst(jquery, cli, tmp_path):
    jquery.save(tmp_path / "m")
    texts = [
        ("The CDN is down", "code.jquery.com gives 502 Bad Gateway for every file."),
        ("CDN not reachable", "We get 502 Bad Gateway from code.jquery.com, the CDN seems to be down."),
        ("code.jquery.com returns 502", "Loading any script from the CDN gives a Bad Gateway."),
        ("502 Bad Gateway on code.jquery.com", "Our pages are broken because the CDN gives a 502."),
        ("Your CDN is down", "code.jquery.com answers with Bad Gateway."),
    ] * 2
    rows = [
        {
            "id": f"o{at}",
            "title": title,
            "body": body,
            "created": f"2015-01-05 09:{4 * at:02}",
            "reporter": f"p{at}",
        }
        for at, (title, body) in enumerate(texts)
    ]
    cases = CaseBase.open(tmp_path / "m").add(rows)
    found = cases.search(rows, 1, **AS_IT_CAME)[1:]
    assert set(found.relation) == {"same"} and found.case_id.str.startswith("o").all()
    assert cases.trends(hours=1)[["kind", "cases"]].values.tolist() == [["burst", 10]]
    digest = cli("trends", "--model", tmp_path / "m", "--hours", 1, "--comment", "markdown").out
    assert digest.count("\n* ") == 1 and "10 tickets" in digest


def test_a_code_finds_the_ticket_that_fixes_it(corpus, cli, tmp_path):
    cli("fit", HADOOP.folder / "hadoop_bugs.csv", "--model", tmp_path, "--features", 2)
    said = cli("retrieve", "--model", tmp_path, "--text", "CVE-2022-42889").out
    assert "Found 13486472" in said and "closed on 2022-10-18: Fixed" in said


@pytest.mark.parametrize(
    "typed", ["#117", "117", "https://git.example/lumen-demo/gallery/issues/117#issuecomment-1"]
)
def test_an_id_finds_its_ticket(github, typed):
    assert github.search(typed).case_id[0] == "117"


def test_a_key_and_a_phrase_find_only_their_tickets(either_cli, tmp_path):
    for name, typed, expected in (
        ("deliveries/jira.json", "pic-117", "PIC-117"),
        ("words/phrases.csv", '"cache not found"', "cache not found"),
    ):
        CaseBase.fit(INPUTS / name, tmp_path / name)
        (row,) = json.loads(either_cli("retrieve", "--model", tmp_path / name, "--text", typed, "--json").out)
        assert expected.lower() in f"{row['case_id']} {row['excerpt']}".lower()


def test_a_comment_names_the_original_and_how_it_ended(github):
    event = json.loads((INPUTS / "deliveries/third-report.jsonl").read_text())
    ended = {
        "number": 104,
        "title": "Map view puts Sydney in the ocean",
        "state": "closed",
        "state_reason": "completed",
    }
    github.add(
        [ended | {"body": "", "created_at": "2024-04-04T09:15:00Z", "closed_at": "2024-04-20T09:00:00Z"}]
    )
    top = github.search([event.get("issue", event)], comment="markdown").iloc[0]
    assert (top.case_id, top.problem_id, top.problem_title) == ("122", "104", ended["title"])
    assert top.problem_url in top.comment and "issues/122" in top.comment
    assert "closed on 2024-04-20 as `completed`" in top.comment


def test_the_reports_of_one_problem_leave_room_for_others(either_cli, tmp_path):
    copies = [ROWS[0] | {"id": f"copy-{at}"} for at in range(60)]
    near = ROWS[0] | {"id": "near", "body": ROWS[0]["body"][:40]}
    links = [(row["id"], "R-0") for row in copies]
    CaseBase.fit([*ROWS, *copies, near], tmp_path, links=links, block_documents=50, **TRACKER)
    text = f"{ROWS[0]['title']}\n{ROWS[0]['body']}"
    rows = json.loads(either_cli("retrieve", "--model", tmp_path, "--text", text, "--json").out)
    assert len(rows) == 3 and [row["problem_id"] for row in rows[:2]] == ["R-0", "near"]


def test_a_later_comment_or_closing_changes_no_answer_under_older(tmp_path):
    rows = [row | {"closed": "2025-01-01 12:00" if at < 40 else None} for at, row in enumerate(ROWS)]
    cases, queries = CaseBase.fit(rows, tmp_path, links=LINKS, **TRACKER), ROWS[200:220]
    before = cases.search(queries, comment="jira", **AS_IT_CAME)
    comments = [
        {"id": row["id"], "author": "a", "created": "2025-06-01", "text": "Duplicate of R-7"}
        for row in queries
    ]
    cases.add([row | {"closed": "2025-06-01", "resolution": "fixed"} for row in ROWS[40:]], comments=comments)
    assert len(cases.get("R-7")["other_reports"]) >= 20
    later = cases.search(queries[:1], comment="jira", **AS_IT_CAME)
    assert later.equals(before[:3].astype(later.dtypes))


def test_a_distinct_pair_is_never_proposed_again_and_is_learnt_from(tmp_path):
    twins = [row | {"id": f"twin-{row['id']}", "created": "2025-01-05"} for row in ROWS[:40]]
    cases = CaseBase.fit([*ROWS, *twins], tmp_path, **TRACKER)
    pairs, near = (
        [(row["id"], row["id"][5:]) for row in twins],
        [f"{ROWS[99]['title']} zeppelin\n{ROWS[99]['body']}"],
    )
    before = cases.search(near).probability[0]
    assert len(cases.duplicates()) >= 80
    cases.link(pairs[:1]).unlink(pairs[:1]).mark_distinct(pairs[1:])
    for _ in range(2):
        for groups in (cases.duplicates(), cases.duplicates(min_probability=0.5)):
            assert set(zip(groups.case_id, groups.first_id, strict=True)).isdisjoint(pairs)
        found = cases.search(twins[1:], **AS_IT_CAME)
        assert set(zip(found.query_id, found.case_id, strict=True)).isdisjoint(pairs)
        cases.refit(links="none")
    assert cases.search(near).probability[0] < before
    assert cases.unmark_distinct(pairs).search(twins[1:2], **AS_IT_CAME).case_id[0] == "R-1"


def test_a_linked_pair_is_no_copy_to_propose_and_since_asks_only_for_new_cases(tmp_path):
    twins = [row | {"id": f"twin-{at}", "created": f"2025-02-0{at + 1}"} for at, row in enumerate(ROWS[:3])]
    cases = CaseBase.fit([*ROWS[:4], *twins], tmp_path, **TRACKER).link([("twin-0", "R-0")])
    for options in ({}, {"min_probability": 0.5}):
        assert {name for name in cases.duplicates(**options).case_id if "twin" in name} == {
            "twin-1",
            "twin-2",
        }
        assert set(cases.duplicates(since="2025-02-03", **options).case_id) == {"twin-2", "R-2"}


def test_the_probability_keeps_its_quality_on_a_real_tracker(cli, reports, tmp_path):
    reports.to_parquet(tmp_path / "reports.parquet")
    grades = pd.read_csv(JQUERY.folder / "graded.csv", dtype=str)
    grades = grades[grades.query_id.isin(reports.id[-2500:]) & grades.case_id.isin(reports.id)]
    graded = write_csv(tmp_path / "graded.csv", grades.columns, grades.values.tolist())
    flags = "--links", JQUERY.links, "--graded", graded, "--output", tmp_path / "report", *TRACKER_FLAGS
    said = cli("evaluate", tmp_path / "reports.parquet", "--replay", *flags).out
    (figures,), ours = read_csv(tmp_path / "report/grades.csv"), read_csv(tmp_path / "report/replay.csv")[0]
    assert float(figures["average_precision"]) > 0.5 and float(figures["right_at_0.5"]) > 0.75, figures
    assert float(ours["mrr_10"]) > 0.6 and "upper bound" in said, ours


def test_the_readers_learning_and_its_figures_are_scikit_learns():
    rng = np.random.default_rng(0)
    columns, weights = rng.normal(size=(500, 3)), rng.uniform(1, 3, 500)
    are_true = rng.random(500) < 1 / (1 + np.exp(-columns[:, 0]))
    ours = learn_logistic(columns, are_true, weights, Weights(np.zeros(3), np.ones(3), np.zeros(3), 0.0), 5.0)
    assert ours.values == pytest.approx(
        LogisticRegression(C=0.2).fit(columns, are_true, weights).coef_[0], abs=0.005
    )
    chances = (columns[:, 0] / 8 + 0.5).round(1)
    expected = average_precision_score(are_true, chances, sample_weight=weights)
    assert GradeFigures.of(chances, are_true, weights).average_precision == pytest.approx(expected)


@pytest.mark.parametrize(
    ("title", "written"),
    [
        ("SP-1 *fails*: f(x); [~admin]", r"SP\-1 \*fails\*: f\(x\); \[\~admin\]"),
        ("https://tracker.example :D &amp;", "https:\u2060//tracker.example :\u2060D &\u2060amp;"),
    ],
)
def test_a_title_is_escaped_as_atlassians_parser_reads_it(title, written):
    """scripts/check_jira_markup.py runs that parser."""
    assert as_text(title, "jira") == written


def test_with_no_reporters_an_outage_is_told_from_tasks_that_were_filed_in_one_sitting(tmp_path):
    past = [{name: row[name] for name in ("id", "title", "created")} | {"body": ""} for row in help_desk()[0]]
    pasted = (
        "Please investigate this failure with the nightly suite, and enable the skipped check once it passes."
    )
    parts = ["xpath text nodes", "blob from file", "layout fill constants", "compass heading events"]
    tasks = [(f"Mocha failure: {part}", pasted) for part in parts]
    outage = [
        ("The CDN is down", "It gives 502 Bad Gateway for every script."),
        ("CDN not reachable", "We get 502 Bad Gateway, and the CDN seems to be down."),
        ("502 Bad Gateway", "Our shop is broken, because the CDN gives a 502."),
        ("Bad Gateway from the CDN", "Loading any stylesheet ends in a 502."),
    ]
    tasks, outage = (
        [
            {"id": f"{day}-{at}", "title": title, "created": f"2030-01-0{day} 09:{4 * at:02}", "body": body}
            for at, (title, body) in enumerate(texts)
        ]
        for day, texts in ((1, tasks), (2, outage))
    )
    cases = CaseBase.fit(past + tasks + outage, tmp_path, text_cols=["title", "body"], time_col="created")
    assert not (cases.search(tasks, **AS_IT_CAME).probability == 0.7).any()
    assert set(cases.search(outage[2:], 1, **AS_IT_CAME).relation) == {"same"}


@pytest.mark.parametrize(
    ("title", "are_one"),
    [
        ("Dockerfile for building on CentOS {}", False),
        ("Bump the apiversion of native modules to {}", False),
        ("Layout check #{} fails on tablets", False),
        ("Nightly Run {} stopped on a full volume", True),
        ("The backup of March {} stopped on a full volume", True),
    ],
)
def test_a_lone_digit_tells_tickets_apart_unless_it_names_an_occasion(title, are_one, tmp_path):
    past = [{name: row[name] for name in ("id", "title", "created")} for row in help_desk()[0]]
    pair = [{"id": f"D{digit}", "title": title.format(digit), "created": "2030-01-01"} for digit in (7, 8)]
    cases = CaseBase.fit(past + pair, tmp_path, text_cols=["title"], time_col="created")
    assert (cases.search(pair, 1, exclude_self=True).relation == "same").tolist() == [are_one] * 2
    assert ("D8" in set(cases.duplicates().case_id)) == are_one
    if not are_one:
        assert cases.search([row["title"] for row in pair], 1).case_id.tolist() == ["D7", "D8"]


def test_tasks_that_two_people_plan_together_are_no_outage(tmp_path):
    parts = "label logging hub layout report slice tile table".split()
    tasks = [
        {"id": f"W-{at}", "title": f"Win8: Implement {part}", "created": f"2030-01-01 09:{2 * at:02}"}
        | {"reporter": f"r{at % 2}"}
        for at, part in enumerate(parts)
    ]
    past = [
        {name: row[name] for name in ("id", "title", "created")} | {"reporter": "r9"}
        for row in help_desk()[0]
    ]
    cases = CaseBase.fit(past + tasks, tmp_path, text_cols=["title"], time_col="created")
    assert not (cases.search(tasks, **AS_IT_CAME).probability == 0.7).any()


@pytest.mark.parametrize(
    ("tags", "are_one"),
    [
        (("iOS: ", "Android: "), False),
        (("[Billing] ", "[Storefront] "), False),
        (("RE: [Billing] ", "RE: [Storefront] "), False),
        (("iOS 17: ", "iOS: "), True),
        (("RE: ", "FW: "), True),
        (("[Bug] ", "URGENT: "), True),
    ],
)
def test_tags_that_name_other_places_part_two_tickets(tags, are_one, tmp_path):
    past = [{name: row[name] for name in ("id", "title", "created")} | {"body": ""} for row in help_desk()[0]]
    title = "A blob that is made into a picture loses its dimensions"
    bodies = "Convert any blob. Its width and height are 0.", "The picture's width and height are 0."
    pair = [
        {"id": f"T{at}", "title": tag + title, "created": f"2030-01-0{at + 1}", "body": body}
        for at, (tag, body) in enumerate(zip(tags, bodies, strict=True))
    ]
    cases = CaseBase.fit(past + pair[:1], tmp_path, text_cols=["title", "body"], time_col="created")
    [found] = cases.search(pair[1:], 1).itertuples()
    assert (found.case_id, found.relation) == ("T0", "same" if are_one else "related")


def test_a_whole_answer_is_the_same_whether_its_kernels_are_compiled_or_not(reports, tmp_path, monkeypatch):
    """A laptop interprets the kernels of a few queries, and a cluster compiles those of many."""
    rows, links = reports[-1000:], pd.read_csv(JQUERY.links, dtype=str)
    options = {"links": links, "field_cols": ["version"], "label_col": "component", "features": 2}
    cases, found = CaseBase.fit(rows, tmp_path, **TRACKER | options), []
    for way in ("compiled", "interpreted"):
        monkeypatch.setattr(Kernel, "suiting", lambda kernel, *_, way=way: getattr(kernel, way))
        found.append(cases.search(rows[-30:], 50, **AS_IT_CAME))
    assert found[0].reports.max() > 1 and found[0].predicted_label.notna().all()
    pd.testing.assert_frame_equal(*found, check_exact=True)
