import random
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

from featsel.base.arrays import text_buffers
from featsel.base.compiled import Kernel
from featsel.ranking import second_look
from featsel.text import piece_ceilings, pieces

LETTERS = ["abc1", "abcé語𠮷", "etaoinshrdlucmf"]


def random_openings(letters):
    rng = random.Random(0)
    words = ["".join(rng.choices(letters, k=rng.randrange(2, 8))) for _ in range(60)]
    return [" ".join(rng.choices(words, k=rng.randrange(40))) for _ in range(30)] + ["aa " * 300]


def true_products(openings):
    """Counts stop at 255."""
    counts = CountVectorizer(analyzer="char_wb", ngram_range=(3, 4)).fit_transform(openings).minimum(255)
    vectors = TfidfTransformer(sublinear_tf=True, use_idf=False, norm=None).fit_transform(counts)
    return (vectors @ vectors.T).toarray()


@pytest.mark.parametrize("letters", LETTERS)
@pytest.mark.parametrize("way", ["compiled", "interpreted"])
def test_products_of_pieces_are_those_of_scikit_learn(way, letters, monkeypatch):
    monkeypatch.setattr(Kernel, "suiting", lambda kernel, *_: getattr(kernel, way))
    openings = random_openings(letters)
    texts, count = text_buffers(pa.array(openings)), len(openings)
    # With all the weight on pieces, and cases this long, a likeness is the product over the length.
    facts = np.zeros(count, second_look._FACTS)
    facts["length"], facts["cover"] = 10**6, 1
    monkeypatch.setattr(second_look, "_cases_of", lambda segment: (*texts, facts))
    asked = second_look.Asked(
        *pieces.piece_vectors(texts), np.ones(count), np.zeros((count, 3), np.int64), 1.0
    )
    queries, rows = np.divmod(np.arange(count**2), count)
    pairs = second_look.Pairs(queries, rows, 0 * rows, np.ones(len(rows)))
    found = second_look.likenesses(asked, pairs, [(None, slice(0, len(rows)))])
    np.testing.assert_allclose(found * 10**6, true_products(openings).ravel(), rtol=1e-9)


@pytest.mark.parametrize("letters", LETTERS)
def test_a_ceiling_is_never_below_the_product(letters):
    openings = random_openings(letters)
    texts, products = text_buffers(pa.array(openings)), true_products(openings)
    sketches, vectors = piece_ceilings.sketches_of(texts), pieces.piece_vectors(texts)
    values, ceilings = np.zeros(piece_ceilings.PLACES, np.uint16), []
    for start, stop in pairwise(vectors.indptr):
        piece_ceilings.set_values(values, vectors.keys[start:stop], vectors.values[start:stop])
        ceilings.append([piece_ceilings.ceiling(values, sketches, row) for row in range(len(openings))])
        piece_ceilings.clear_values(values, vectors.keys[start:stop])
    assert (ceilings >= products).all() and not values.any()
    assert np.median(np.array(ceilings)[products > 0] / products[products > 0]) < 2


def test_frequencies_of_pieces_are_those_of_scikit_learn():
    rng = random.Random(0)
    words = ["".join(rng.choices("abé", k=rng.randrange(2, 6))) for _ in range(40)]
    openings = [" ".join(rng.choices(words, k=rng.randrange(5))) for _ in range(50)]
    present = CountVectorizer(analyzer="char_wb", ngram_range=(3, 4), binary=True).fit_transform(openings)
    _, frequencies = pieces.piece_frequencies(text_buffers(pa.array(openings)))
    assert sorted(frequencies) == sorted(present.sum(axis=0).A1)
