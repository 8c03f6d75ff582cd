import random

import numpy as np
import pyarrow as pa
import pytest
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

from featsel.base.arrays import text_buffers
from featsel.ranking import second_look
from featsel.text import pieces


@pytest.mark.parametrize("letters", ["abc1", "abcé語𠮷"])
@pytest.mark.parametrize("way", ["compiled", "interpreted"])
def test_products_of_pieces_are_those_of_scikit_learn(way, letters, monkeypatch):
    monkeypatch.setattr(pieces._vectors, "is_worth", lambda *_: way == "compiled")
    rng = random.Random(0)
    words = ["".join(rng.choices(letters, k=rng.randrange(2, 8))) for _ in range(60)]
    openings = pa.array([" ".join(rng.choices(words, k=rng.randrange(40))) for _ in range(30)])
    counter = TfidfVectorizer(
        analyzer="char_wb", ngram_range=(3, 4), sublinear_tf=True, use_idf=False, norm=None
    )
    vectors = counter.fit_transform(openings.to_pylist())
    queries, rows = np.divmod(np.arange(30 * 30), 30)
    # With all the weight on pieces, and cases this long, a likeness is the product over the length.
    facts, found = np.zeros(30, second_look._FACTS), np.empty(len(rows))
    facts["length"], facts["cover"] = 10**6, 1
    asked = *pieces.piece_vectors(text_buffers(openings)), np.ones(30), np.zeros((30, 3), np.int64), 1.0
    getattr(second_look._look, way)(
        *asked, *text_buffers(openings), facts, queries, rows, 0 * rows, 0, 900, found
    )
    np.testing.assert_allclose(found * 10**6, (vectors @ vectors.T).toarray().ravel(), rtol=1e-9)


def test_frequencies_of_pieces_are_those_of_scikit_learn():
    rng = random.Random(0)
    words = ["".join(rng.choices("abé", k=rng.randrange(2, 6))) for _ in range(40)]
    openings = [" ".join(rng.choices(words, k=rng.randrange(5))) for _ in range(50)]
    present = CountVectorizer(analyzer="char_wb", ngram_range=(3, 4), binary=True).fit_transform(openings)
    _, frequencies = pieces.piece_frequencies(text_buffers(pa.array(openings)))
    assert sorted(frequencies) == sorted(present.sum(axis=0).A1)
