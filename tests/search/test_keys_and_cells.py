"""The small tools that a search reads its arrays with, each against plain Python."""

import random

import numpy as np
import pyarrow as pa
import pytest

from featsel.base.arrays import among_first
from featsel.base.columns import value_reader
from featsel.base.compiled import warming_up
from featsel.base.key_table import KeyTable, places_of


@pytest.mark.parametrize("size", [0, 1, 2, 1_000])
@pytest.mark.parametrize("is_hashed", [False, True])
def test_keys_are_found_where_they_stand(size, is_hashed):
    rng = np.random.default_rng(size)
    keys = np.unique(rng.integers(-(2**63), 2**63, 2 * size + 5))
    known, asked = keys[: 2 * size : 2], rng.permutation(keys.repeat(2))
    table = KeyTable(known)
    if is_hashed:
        with warming_up():
            table.layout(0)
    places = {key: place for place, key in enumerate(known.tolist())}
    expected = [places.get(key, -1) for key in asked.tolist()]
    assert table.places(asked).tolist() == expected
    with np.errstate(over="ignore"):
        assert places_of(asked, *table.layout(0)).tolist() == expected
    found = zip(*(own.tolist() for own in table.find(asked)), strict=True)
    assert list(found) == [(at, place) for at, place in enumerate(expected) if place >= 0]


@pytest.mark.parametrize(
    "values", [["a", "", "é語", "d"], [3, 0, -(2**62) - 1, 7], [True, False, True, False]]
)
@pytest.mark.parametrize("nulls", [(), (2,), (0, 1, 2, 3)])
def test_a_cell_is_read_as_arrow_reads_it(values, nulls):
    whole = pa.array(values, mask=np.isin(range(4), nulls))
    for column in (whole, whole.slice(1), pa.chunked_array([whole.slice(1), whole])):
        read = list(map(value_reader(column), range(len(column))))
        assert [(own, type(own)) for own in read] == [(own, type(own)) for own in column.to_pylist()]


@pytest.mark.parametrize("count", [1, 3, 100])
def test_the_first_of_each_run(count):
    values = sorted(random.Random(count).choices(range(9), k=40))
    expected = [at for at, value in enumerate(values) if values[:at].count(value) < count]
    assert among_first(np.array(values), count).tolist() == expected
