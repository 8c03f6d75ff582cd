"""What the reporter said: without forms and traces, and in the text's own language."""

import json
import random
import re

import pandas as pd
import pytest

from featsel import CaseBase
from featsel.text import distinctions
from featsel.text.asides import without_asides
from tests.support import INPUTS, TRACKER, tracker, write_records

WORDS = INPUTS / "words"


@pytest.fixture
def fitted(tmp_path):
    def fit(source, **options):
        if isinstance(source, str):
            return CaseBase.fit(
                WORDS / source, tmp_path, overwrite=True, text_cols=["title", "body"], **options
            )
        return CaseBase.fit(
            [{"id": at, "text": text} for at, text in enumerate(source)], tmp_path, overwrite=True, **options
        )

    return fit


def test_a_form_neither_ranks_nor_explains_unless_that_is_turned_off(fitted):
    query = (WORDS / "form-query.txt").read_text()
    found = fitted("form.csv").search(query)
    assert found.case_id[0] == "T10" and not any("both have" in why for why in found.matched[1:])
    assert fitted("form.csv", boilerplate=False).search(query).case_id[0] != "T10"


def test_a_frameworks_frames_do_not_outrank_the_problem(fitted):
    assert (
        fitted("stack-frames.csv").search((WORDS / "stack-frames-query.txt").read_text()).case_id[0] == "T3"
    )


@pytest.mark.parametrize(
    ("name", "grouped"),
    [
        ("bot-tickets.csv", ["T1", "T2", "T3", "T4"]),
        ("task-batch.csv", []),
        ("one-letter.csv", []),
        ("stack-frames.csv", []),
    ],
)
def test_copies_differ_in_serial_numbers_and_siblings_in_their_subject(fitted, name, grouped):
    groups = fitted(name).duplicates()
    assert list(groups.case_id) == grouped and groups.group.nunique() == bool(grouped)


def test_one_letter_and_another_form_of_a_character_match(fitted):
    assert fitted("one-letter.csv").search("Icon request: D").case_id[0] == "T6"
    assert fitted("han-variants.csv").search("軟件許可證過期").case_id[0] == "T2"


@pytest.mark.parametrize(
    ("language", "query", "text"),
    [
        ("auto", "鍵", "鍵をなくした"),
        ("auto", "ぷりんたー", "プリンターが動かない"),
        ("portuguese", "configuração", "configurações perdidas"),
        ("french", "bloqué", "imprimante bloquée"),
        ("french", "reseau", "panne du réseau"),
    ],
)
def test_two_spellings_are_one_term(fitted, language, query, text):
    found = fitted(["alpha", text, "beta"], language=language).search(query)
    assert found.case_id[0] == "1" and found.matched[0].startswith("both have")


def test_a_reason_has_no_scraps_and_can_be_banned(fitted):
    texts = ["SeaMonkey crashes in 537.36", "SeaMonkey is slow", "mail is lost"]
    assert set(fitted(texts).search(texts[0]).matched[0].removeprefix("both have: ").split(", ")) == {
        "seamonkey",
        "crashes",
        "537.36",
    }
    assert "537" not in fitted(texts, ban=["537.36"]).search(texts[0]).matched[0]


def test_an_outage_that_many_report_in_the_same_words_is_no_boilerplate(tmp_path):
    rows, said = tracker(600)[0], "the payroll portal answers with a gateway timeout"
    for row in rows[300:500]:
        row |= {"title": f"payroll timeout {row['title']}", "body": f"{said}\n{row['body']}"}
    found = CaseBase.fit(rows, tmp_path, **TRACKER).search(said)
    assert all(300 <= int(name[2:]) < 500 for name in found.case_id) and "gateway" in found.matched[0]


def test_both_engines_learn_the_same_languages_and_boilerplate(cli, partitioned_cli, corpus, tmp_path):
    rng, rows = random.Random(0), []
    for language in ("en", "de"):
        texts = pd.read_parquet(corpus("xquad/paragraphs.parquet")).query(f"lang == '{language}'").text[:60]
        rows += [{"text": f"{text}\nSent from device {rng.randrange(99)} by the web form"} for text in texts]
    learnt = []
    for number, command in enumerate((cli, partitioned_cli)):
        command(
            "fit", write_records(tmp_path / "a.csv", rows), "--model", tmp_path / str(number), "--features", 5
        )
        learnt.append(json.loads(cli("inspect", "--model", tmp_path / str(number), "--json").out))
    assert learnt[0] == learnt[1] and sorted(learnt[0]["languages"]) == ["english", "german"]
    assert "web form" in learnt[0]["boilerplate"][0]["line"]
    assert (
        CaseBase.open(tmp_path / "1")
        .search("die Verteidigungen")
        .matched[0]
        .startswith("both have: verteidigungen")
    )


@pytest.mark.parametrize("others", [0, 5])
@pytest.mark.parametrize(
    "aside", ["\nREGARDS,\nZeppelin Ltd", " !ZEPPELIN.GIF!", "\nOn Monday Ann wrote:\n  > zeppelin"]
)
def test_an_aside_goes_in_any_letter_case_and_in_a_block_of_any_size(aside, others):
    bodies = [f"The printer jams on every page{aside}", *["Another text"] * others]
    assert without_asides([""] * len(bodies), bodies, False)[0].strip() == "The printer jams on every page"


def test_an_address_is_found_by_its_words_but_is_not_compared_by_its_spelling(tmp_path):
    texts = [
        "Down\nSee https://payments.example.org/zeppelin now",
        "Slow\nThe zeppelin is late",
        "Jam\nIt jams",
    ]
    cases = CaseBase.fit([{"id": at, "text": text} for at, text in enumerate(texts)], tmp_path / "model")
    assert list(cases.search("payments").case_id) == ["0"]
    assert list(cases.search("zepelin").case_id) == ["1"]


def test_an_excerpt_is_the_start_of_a_text_with_one_space_between_its_words(fitted):
    rng, parts = random.Random(0), ["jam", "Stau", "紙詰まり", " ", "\n", "\t", "\xa0", "\u3000", " " * 90]
    texts = ["printer" + "".join(rng.choices(parts, k=rng.randrange(120))) for _ in range(60)]
    found = fitted(texts).search("printer", k=60, excerpts=True)
    assert len(found) > 20
    assert list(found.excerpt) == [" ".join(texts[int(at)][:800].split())[:200] for at in found.case_id]


def test_a_negation_is_found_as_by_the_plain_pattern():
    plain, rng = re.compile(r"\b(?:not|no|never|cannot|without)\b|n['’]t\b"), random.Random(0)
    parts = ["no", "t", "n", "ever", "can", "without", "'", "’", " ", " ", "-", "é", "_"]
    texts = ["".join(rng.choices(parts, k=rng.randrange(6))) for _ in range(20_000)]
    expected = [bool(plain.search(text)) for text in texts]
    assert [bool(distinctions._NEGATION.search(text)) for text in texts] == expected and any(expected)
