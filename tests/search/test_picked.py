"""Cases that are picked from several segments, against reading each from its own."""

import random

import numpy as np
import pytest

from featsel.base.arrays import id_keys
from featsel.search import picked
from tests.search.test_cases import case, removed
from tests.support import model_of


def terms_of(terms, row):
    entries = slice(*terms.indptr[row : row + 2])
    return terms.keys[terms.indices[entries]].tolist(), terms.values[entries].tolist()


@pytest.mark.parametrize("enough", [1, 12, 5_000])
def test_each_live_case_is_picked_as_often_as_it_is_asked_for(monkeypatch, enough):
    monkeypatch.setattr(picked, "_ENOUGH", enough)
    rng, names = random.Random(enough), [f"c{number}" for number in range(40)]
    model, cases = model_of([case(rng, name) for name in names], {"engine.block_documents": 7}, 6)
    segments = removed(model, cases, names[:3]).segments.items
    stored = {
        name: (terms_of(own.content.terms, row), own.table["opening"][row].as_py(), own.times[row])
        for own in segments
        for row, name in enumerate(own.table["id"].to_pylist())
    }
    asked, found = rng.choices([*names, "unknown"], k=90), []
    for pick in picked.picks(id_keys(asked), segments):
        [ids, openings], times = pick.cells(("id", "opening")), pick.numbers((("time", 0),))[:, 0]
        assert ids == [asked[place] for place in pick.places]
        for row, name in enumerate(ids):
            assert (terms_of(pick.terms, row), openings[row], times[row]) == stored[name]
        found += pick.places.tolist()
    assert len(segments) > 1
    assert sorted(found) == np.flatnonzero(np.isin(asked, names[3:])).tolist()
