"""Columns that are not yet a table. For one text, making a table takes longer than searching."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from featsel.base.arrays import Utf8, mask_of, one_array, text_buffers, texts_of

# Each is an Arrow array, a NumPy array, a list of strings or Utf8.
Columns = Mapping[str, Any]


def columns_of(source: pa.Table | Columns) -> Columns:
    if isinstance(source, pa.Table):
        return dict(zip(source.column_names, source.columns, strict=True))
    return source


def table_of(source: pa.Table | Columns) -> pa.Table:
    if isinstance(source, pa.Table):
        return source
    return pa.table({name: as_arrow(values) for name, values in source.items()})


def as_arrow(values: Any) -> pa.Array | pa.ChunkedArray:
    if isinstance(values, Utf8):
        return texts_of(*values)
    if isinstance(values, list):
        return pa.array(values, pa.string())
    return pa.array(values) if isinstance(values, np.ndarray) else values


def as_list(values: list | pa.Array | pa.ChunkedArray) -> list:
    if isinstance(values, list):
        return values
    if pa.types.is_string(values.type):
        return one_array(values).to_numpy(zero_copy_only=False).tolist()  # far quicker than `to_pylist`
    return values.to_pylist()


def value_reader(values: pa.Array | pa.ChunkedArray) -> Callable[[int], Any]:
    """A function from a row to its value. For a few rows, reading the memory is far quicker than Arrow."""
    values = one_array(values)
    if values.null_count == len(values):
        return lambda row: None
    if values.null_count:
        is_valid = mask_of(values.is_valid()).data
        read = _reader_of_valid(values)
        return lambda row: read(row) if is_valid[row] else None
    return _reader_of_valid(values)


def _reader_of_valid(values: pa.Array) -> Callable[[int], Any]:
    if pa.types.is_string(values.type):
        texts = text_buffers(values)
        data, start_of = texts.data.data, texts.offsets.item
        return lambda row: data[start_of(row) : start_of(row + 1)].tobytes().decode()
    if pa.types.is_int64(values.type):
        return (values.fill_null(0) if values.null_count else values).to_numpy().item
    return lambda row: values[row].as_py()
