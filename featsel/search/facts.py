"""The columns of a case that are read without its index."""

import pyarrow as pa

# What an answer says of a case, and of the first report of its problem.
CASE_FACTS = pa.schema(
    {
        "time": pa.int64(),
        "title": pa.string(),
        "closed": pa.int64(),
        "state": pa.string(),
        "resolution": pa.string(),
        "private": pa.bool_(),
    }
)
# What a write needs to know of the cases that are there.
BRIEF = pa.schema([("id", pa.string()), ("key", pa.int64()), ("label", pa.string()), *CASE_FACTS])
# What links hold of the cases that they name.
ENDS = pa.schema([("id", pa.string()), ("key", pa.int64()), *CASE_FACTS])
