import logging
from collections import Counter
from itertools import permutations

import pytest

from tests import reference
from tests.support import fitted, synthetic

DOCS = synthetic(60, classes=3, width=24)
TERMS = sorted({term for doc in DOCS for term in doc.terms})


def scores(method, **settings):
    settings = {key.replace("__", "."): value for key, value in settings.items()}
    return {f["term"]: f["score"] for f in fitted(DOCS, method, 100, blocks=3, settings=settings).described()}


def share(*terms):
    return sum(set(terms) <= doc.terms for doc in DOCS) / len(DOCS)


def rules(relative):
    for head, body in permutations(TERMS, 2):
        confidence = share(head, body) / share(body)
        value = (confidence - share(head)) / (1 - share(head)) if relative else confidence
        if share(head, body) >= 0.02 and round(value, 12) >= 0.3:
            yield head, body, value


@pytest.mark.parametrize("method", ["ar", "rar"])
def test_terms_are_ranked_by_their_rules_then_by_frequency(method):
    counts = Counter(term for head, body, _ in rules(method == "rar") for term in (head, body))
    expected = sorted(TERMS, key=lambda term: (-counts[term], -share(term), term))
    assert list(scores(method).items()) == [(term, counts[term]) for term in expected]


def test_scoring_by_quality_and_position():
    expected = {term: sum(value**2 for _, body, value in rules(True) if body == term) for term in TERMS}
    found = scores("rar", scoring__weight="relative_confidence", scoring__power=2, scoring__position="body")
    assert found == pytest.approx(expected)


def test_scoring_by_the_scores_of_the_other_terms():
    first, expected = scores("rar"), dict.fromkeys(TERMS, 0.0)
    for head, body, _ in rules(True):
        expected[head] += first[body] / max(first.values())
        expected[body] += first[head] / max(first.values())
    assert scores("rar", scoring__rounds=1) == pytest.approx(expected)


@pytest.mark.parametrize("given", [None, 0.5])
def test_term_strength_equals_brute_force(given):
    vectors = {doc.id: [term in doc.terms for term in TERMS] for doc in DOCS}
    pairs = [
        (round(reference.cosine(vectors[a.id], vectors[b.id]), 12), a, b) for a, b in permutations(DOCS, 2)
    ]
    least = given or sorted(cosine for cosine, _, _ in pairs)[-4 * len(DOCS)]
    related = [(a, b) for cosine, a, b in pairs if cosine >= least]
    seconds = {term: [term in b.terms for a, b in related if term in a.terms] for term in TERMS}
    expected = {term: sum(found) / max(len(found), 1) for term, found in seconds.items()}
    assert scores("ts", ts__related=4, ts__min_similarity=given) == pytest.approx(expected)


def test_term_strength_says_when_it_samples(caplog):
    with caplog.at_level(logging.WARNING, "featsel"):
        sampled = scores("ts", ts__sample=30)
    assert "seeded sample" in caplog.text
    assert sampled == scores("ts", ts__sample=30) != scores("ts", ts__sample=30, engine__seed=1)
