import random

import numpy as np
import pandas as pd
import pytest

from featsel import CaseRetriever, CaseRetrieverModel, FeatselError, Searcher
from featsel.ranking import second_look, words
from featsel.ranking.reasons import NOTHING_SHARED
from tests.similarity.slow_words import SETTINGS, SlowWords
from tests.support import INPUTS, answers, linked_rows, model_of, read_csv, save


@pytest.fixture(scope="module")
def real(corpus):
    """Cases, queries, and the slow reference's answers."""
    cases = linked_rows(corpus, "hadoop", "cases")[:300]
    cases += [{**cases[0], "id": f"copy{n}"} for n in range(3)]
    queries = [
        *linked_rows(corpus, "hadoop", "queries")[:12],
        cases[0],
        {"id": "empty", "title": "", "text": ""},
    ]
    slow = SlowWords(cases, model_of(cases[:5], SETTINGS)[0].analysis.rules)
    assert len(slow.rules) > 500
    return (
        cases,
        queries,
        [(q["id"], *found) for q in sorted(queries, key=lambda q: q["id"]) for found in slow.search(q, 5)],
    )


def check(rows, expected):
    rows = sorted(rows, key=lambda row: (row["query_id"], row["rank"]))
    assert [(row["query_id"], row["case_id"]) for row in rows] == [found[:2] for found in expected]
    assert [row["similarity"] for row in rows] == pytest.approx([found[2] for found in expected], abs=1e-4)
    return [(row["similarity"], row["matched"]) for row in rows]


def test_the_driver_and_searcher_give_the_slow_references_answers(real, tmp_path):
    cases, queries, expected = real
    whole, parted = (
        model_of(cases, SETTINGS),
        model_of(cases[::-1], SETTINGS | {"engine.block_documents": 50}, blocks=7),
    )
    searcher = Searcher.load(save(tmp_path, *parted, {"title_col": "title"}))
    found = searcher.search(pd.DataFrame(queries), k=5).to_dict("records")
    assert check(answers(whole, queries, 5), expected) == check(found, expected)


@pytest.mark.parametrize("partitions", [1, 3])
def test_the_partitioned_fit_and_join_give_them_too(spark, real, partitions, tmp_path):
    cases, queries, expected = real
    settings = SETTINGS | {
        "engine.driver_budget_mb": 0,
        "engine.partitions": partitions,
        "engine.block_documents": 110,
    }
    model = CaseRetriever(k=5, titleCol="title", method="tfidf", settings=settings).fit(
        spark.createDataFrame(cases)
    )
    asked = spark.createDataFrame(queries)
    joined = check([row.asDict() for row in model.transform(asked).collect()], expected)
    assert joined == check(answers(model_of(cases, SETTINGS), queries, 5), expected)
    if partitions == 3:
        model.save(str(tmp_path))
        assert (
            check(
                [row.asDict() for row in CaseRetrieverModel.load(str(tmp_path)).transform(asked).collect()],
                expected,
            )
            == joined
        )


def test_on_four_linked_corpora_it_beats_bm25s_whatever_the_labels(corpus):
    peers, found = {"hadoop": 52.1, "openoffice": 49.8, "semeval": 74.7, "cranfield": 52.6}, {}
    for name in peers:
        cases, queries = (linked_rows(corpus, name, part) for part in ("cases", "queries"))
        links = pd.read_csv(corpus(f"linked/{name}/links.csv"), dtype=str)
        rows = pd.DataFrame(
            answers(model_of(cases, {"selection.method": "tfidf"}), queries, 10, explain=False)
        )
        assert rows.similarity.between(0, 1).all()
        found[name] = (
            100 * (1 / rows.merge(links).groupby("query_id")["rank"].min()).sum() / links.query_id.nunique()
        )
    assert np.mean(list(found.values())) >= 62 and all(found[name] > peer - 2 for name, peer in peers.items())
    labelled = model_of([{**case, "label": random.Random(case["id"]).choice("abc")} for case in cases])
    assert [row["case_id"] for row in answers(labelled, queries, 10, explain=False)] == list(rows.case_id)


def test_a_case_is_found_by_its_own_text_and_its_own_title(corpus):
    cases = linked_rows(corpus, "hadoop", "cases")
    fitted = model_of(cases, {"selection.method": "tfidf"})
    assert all(row["similarity"] == 1 for row in answers(fitted, cases, 1, explain=False))
    titles = [{"id": case["id"], "text": case["title"]} for case in cases]
    assert sum(
        row["query_id"] == row["case_id"] for row in answers(fitted, titles, explain=False)
    ) > 0.94 * len(cases)


@pytest.mark.parametrize(
    ("file", "finds"),
    [
        ("codes", {"ORA-01017": 1, "ORA-12541": 2, "404": 3, "500": 4, "C++": 5, "C#": 6, "0x80070005": 7}),
        ("accents", {"reseau": 2, "téléphone": 4}),
        (
            "identifiers",
            {
                "out of memory": 1,
                "null pointer": 2,
                "maxRetryCount": 3,
                "connection_timeout": 4,
                "OutOfMemoryError": 1,
                "retry count": 3,
            },
        ),
    ],
)
def test_codes_accents_and_identifiers_find_their_case(file, finds):
    fitted = model_of(read_csv(INPUTS / f"words/{file}.csv"))
    for query, number in finds.items():
        first, second = answers(fitted, [query], 2)
        assert first["case_id"] == f"W{number}" and first["similarity"] > second["similarity"], query


def test_contractions_and_accents_make_no_terms_of_their_own():
    def terms(file, rows=None):
        return model_of(read_csv(INPUTS / f"words/{file}.csv")[:rows], {"selection.method": "tfidf"})[
            0
        ].vocabulary.terms.to_pylist()

    assert terms("contractions", 1) == ["printer", "start"]
    assert not set(terms("contractions")) & {"doesn", "isn", "didn", "won", "ve", "ll"}
    assert [term for term in terms("accents") if term.startswith("probl")] == ["problem"]


def why(fitted, query, case):
    return next(row["matched"] for row in answers(fitted, [query], 100) if row["case_id"] == case)


def test_reasons_are_the_querys_own_words_strongest_first():
    fitted = model_of(
        ["the copier jams on envelopes", "the printer jams", "the printer is slow", "the vpn drops"]
    )
    assert why(fitted, "Jammed envelope in the copier", "1") == "both have: envelope, copier, jammed"
    assert why(fitted, "jams envelops copyer", "4") == why(fitted, "the", "1") == NOTHING_SHARED
    assert why(fitted, "the printter is slow", "3") == "both have: slow; close spelling: printter ~ printer"
    assert why(fitted, "blow the printer", "3") == "both have: printer"


def test_a_title_rule_finds_a_case_that_shares_no_word_and_is_named():
    cases = [f"Printer fault {n}x\nThe toner leaks" for n in range(9)] + [
        f"Network {n}y\nThe router is down" for n in range(30)
    ]
    fitted = model_of([*cases, {"id": "untitled", "text": "toner everywhere"}])
    assert why(fitted, "printer", "untitled").startswith("rule: the case's toner suggests printer")


def test_a_synonym_joins_texts_that_share_no_word_and_a_banned_word_is_never_shown():
    cases = ["Acme two factor codes never arrive", "Acme printer jams", "Acme vpn drops"]
    fitted = model_of(cases, synonyms=("# ours", "2fa, two factor, mfa"), banned=("acme",))
    first = answers(fitted, ["MFA broken"], 1)[0]
    assert (first["case_id"], first["matched"]) == ("1", "synonym: mfa = two factor")
    assert why(fitted, "acme printer", "2") == "both have: printer" and "acme" not in why(fitted, "acme", "3")
    assert "acme" not in fitted[0].vocabulary.words.to_pylist()


def test_a_line_that_cannot_be_read_or_matches_nothing_is_named(caplog):
    model_of(["printer jams", "vpn drops"], synonyms=("vpn, tunnel", "fax, facsimile"))
    assert "Line 2 of `synonyms` matches nothing" in caplog.text and "Line 1" not in caplog.text
    with pytest.raises(FeatselError, match="Line 1 of `synonyms` cannot be read"):
        model_of(["printer jams"], synonyms=("a1 => b1 => c1",))


def test_quoted_replies_and_signatures_do_not_make_mails_alike():
    tail = (
        "\n\nOn Monday, the desk wrote:\n> Have you tried restarting the gateway?\n\n-- \nAccounts department"
    )
    mails = [f"Printer\nIt jams{tail}", f"Invoice\nIt is late{tail}"]
    assert why(model_of(mails, drops_quotes=True), mails[0], "2") == NOTHING_SHARED
    assert "gateway" in why(model_of(mails), mails[0], "2")


def test_nearer_cases_rank_higher_by_the_recency_factor():
    fitted = model_of([{"id": day, "text": "vpn drops", "time": day} for day in ("2026-01-01", "2026-03-01")])
    rows = answers(fitted, [{"id": "q", "text": "vpn drops", "time": "2026-03-31"}], 2)
    assert [row["similarity"] for row in rows] == pytest.approx([2**-0.1, (1 + 89 / 30) ** -0.1])
    assert [row["similarity"] for row in answers(fitted, ["vpn drops"], 2)] == [1, 1]


@pytest.mark.parametrize("segments", [1, 3])
@pytest.mark.parametrize("has_times", [False, True])
def test_skipping_outdone_candidates_changes_no_answer(corpus, monkeypatch, segments, has_times):
    cases, queries = (linked_rows(corpus, "hadoop", name) for name in ("cases", "queries"))
    rows = [*cases[:600], *({**cases[0], "id": f"copy{n}"} for n in range(5)), *queries[:150], cases[0]]
    rows = [row | ({"time": f"2020-01-{at % 28 + 1:02}"} if has_times else {}) for at, row in enumerate(rows)]
    settings = {"retrieval.probability": False, "engine.block_documents": 605 // segments + 1}
    fitted = model_of([row | {"label": None} for row in rows[:605]], settings, segments)
    looked, likenesses = [], words.likenesses
    monkeypatch.setattr(words, "likenesses", lambda *given: looked.append(likenesses(*given)) or looked[-1])
    skipping = answers(fitted, rows[605:])
    monkeypatch.setattr(second_look, "_MANY_PAIRS", 10**9)
    assert answers(fitted, rows[605:]) == skipping
    shares = [np.mean(own == second_look.OUTDONE) for own in looked]
    assert shares[0] > 0.5 and shares[1] == 0
