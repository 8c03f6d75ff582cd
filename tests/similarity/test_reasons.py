"""What reasons rest on: the gains in the index, and close spellings."""

import random

import numpy as np
import pyarrow as pa
import pytest

from featsel import CaseBase
from featsel.base.arrays import text_buffers
from featsel.base.compiled import Kernel
from featsel.model.answering import Search
from featsel.ranking.close_spellings import close_spellings
from featsel.ranking.gains import gains_of
from featsel.search.index import stored_postings
from featsel.search.postings import all_scores, terms_in
from tests.support import linked_rows, model_of, table_of


@pytest.fixture(params=["compiled", "interpreted"])
def either_way(request, monkeypatch):
    return lambda: monkeypatch.setattr(Kernel, "suiting", lambda kernel, *_: getattr(kernel, request.param))


def closeness(word, other):
    if word[0] != other[0] and not (word.endswith(other) or other.endswith(word)):
        return 0
    ours, theirs = ({f" {own} "[at : at + 3] for at in range(len(own))} for own in (word, other))
    return 2 * len(ours & theirs) / (len(ours) + len(theirs))


def closest(word, ours, theirs):
    scores = [
        closeness(word, other)
        if len(other) >= 4 and other not in ours and (word[:2] == other[:2] or word[-2:] == other[-2:])
        else 0
        for other in theirs
    ]
    is_close = len(word) >= 4 and word not in theirs and max(scores, default=0) >= 0.5
    return scores.index(max(scores)) if is_close else None


def test_close_spellings_are_those_of_a_brute_force_search(either_way):
    either_way()
    rng = random.Random(0)
    stems, ends = ["select", "café", "abab", "low", "fr", "가훹나다"], ["", "", "s", "or", "ab", "1"]
    words = [rng.choice(["", "", "un", "b"]) + rng.choice(stems) + rng.choice(ends) for _ in range(80)]
    openings = [rng.choices(words, k=rng.randrange(12)) for _ in range(12)]
    texts = text_buffers(pa.array(map(" ".join, openings)))
    queries, rows = np.divmod(np.arange(12 * 12), 12)
    expected = [
        [pair, number, other]
        for pair, (query, row) in enumerate(zip(queries, rows, strict=True))
        for number, word in enumerate(openings[query])
        if (other := closest(word, openings[query], openings[row])) is not None
    ]
    assert close_spellings(texts, queries, texts, rows) == expected and len(expected) > 50


def test_a_pairs_gains_add_up_to_its_score_in_the_scan(corpus, either_way):
    model, cases = model_of(linked_rows(corpus, "hadoop", "cases")[:300])
    asked = Search.over(model, cases, 3).read(table_of(linked_rows(corpus, "hadoop", "queries")[:3]))
    [segment], vectors, rows = cases.segments.items, asked.prepared.vectors, np.arange(0, 300, 10)
    either_way()
    found = []
    for query in range(3):
        own = list(gains_of(vectors, np.zeros_like(asked.texts.spelt.codes), 0 * rows + query, segment, rows))
        sums = np.array([sum(gains.amounts) for gains in own], float) * stored_postings(segment).scales[rows]
        scores = all_scores(segment, vectors, terms_in(segment, vectors.keys), query)[rows]
        assert sums.astype(np.int64).tolist() == scores.tolist()
        found += own
    assert all(own.amounts[: own.own] == sorted(own.amounts[: own.own], reverse=True) for own in found)
    assert sum(own.own for own in found) > 100 and sum(own.implied for own in found) > 20


def test_encoded_data_is_no_part_of_an_opening_and_is_cut_short_in_a_reason(tmp_path):
    data = "".join(random.Random(0).choices("abcdef0123456789", k=50_000))
    texts = [f"Printer {name} jams\nIt prints nothing" for name in ("alpha", "beta", "gamma")]
    cases = CaseBase.fit(
        [{"id": at, "text": text} for at, text in enumerate([*texts, f"Scan\n{data} fails"])], tmp_path
    )
    [found] = cases.search(f"Fax\n{data} fails", 1).itertuples()
    assert found.case_id == "3" and f"{data[:80]}…" in found.matched and len(found.matched) < 200
    assert "scan fails" in cases._held.fitted.cases.segments.items[0].table["opening"].to_pylist()
