"""Approximate search, and segments that a filter shuts."""

import pytest

from featsel import CaseBase, FeatselError
from featsel.search import postings
from tests.support import TRACKER, read_csv, tracker, write_records

ROWS = tracker(600)[0]
TEXTS = [f"{row['title']}\n{row['body']}" for row in tracker(40, seed=1)[0]]


def test_pruning_changes_the_candidates_and_no_similarity(tmp_path):
    # Releases of the detector disagree on what language the made-up words are in.
    cases = CaseBase.fit(ROWS, tmp_path / "model", language="english", probability=False, **TRACKER)
    exact, quick, slight = (cases.search(TEXTS, 50, pruning=share) for share in (None, 0.2, 0.001))
    assert len(quick) == len(exact)
    assert slight[slight["rank"] <= 3].equals(exact[exact["rank"] <= 3])
    both = quick.merge(exact, on=["query_id", "case_id"])
    assert len(exact) / 4 < len(both) < len(exact)
    assert both.similarity_x.equals(both.similarity_y) and both.matched_x.equals(both.matched_y)


def test_pruning_gives_one_answer_on_any_partitioning(cli, either_cli, tmp_path):
    cases, queries = write_records(tmp_path / "cases.csv", ROWS), write_records(tmp_path / "q.csv", ROWS[:30])
    found = []
    for command, block in ((cli, 1000), (either_cli, 70)):
        model = ["--model", tmp_path / "model", "--overwrite"]
        cli("fit", cases, "--text-col", "body", "--set", f"engine.block_documents={block}", *model)
        command("retrieve", queries, "--set", "retrieval.pruning=0.1", "--output", tmp_path / "a.csv", *model)
        found.append(read_csv(tmp_path / "a.csv"))
    assert found[0] == found[1]


def test_pruning_is_refused_where_every_case_is_compared(tmp_path):
    cases = CaseBase.fit(ROWS, tmp_path / "model", settings={"retrieval.similarity": "presence"}, **TRACKER)
    with pytest.raises(FeatselError, match=r"pruning.*leave the setting out"):
        cases.search("text", pruning=0.1)


@pytest.mark.parametrize("asked", [{"where": {"part": "z"}}, {"same": "part"}])
def test_a_segment_with_no_case_that_passes_is_not_scanned(tmp_path, monkeypatch, asked):
    cases = CaseBase.fit(ROWS, tmp_path / "model", keep_cols=["part"], **TRACKER)
    cases.add([ROWS[0] | {"id": "new", "part": "z"}])
    scanned, term_table = [], postings.term_table
    monkeypatch.setattr(postings, "term_table", lambda own: scanned.append(len(own)) or term_table(own))
    assert list(cases.search([ROWS[0] | {"part": "z"}], **asked).case_id) == ["new"]
    assert scanned == [1]
