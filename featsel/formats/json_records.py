"""JSON Lines, JSON arrays, and an array inside a wrapping object."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, BinaryIO, TextIO

from featsel.errors import FeatselError
from featsel.formats.decoding import SAMPLE_BYTES, open_text, storable
from featsel.formats.records import EMPTY_ROW, Record, Table, has_columns, malformed
from featsel.settings import MAX_CHARACTERS, InputSettings

_LONGEST_VALUE = 10 * MAX_CHARACTERS
_SAMPLED_RECORDS = 200
_SPACE = re.compile(r"\s*")
# Numbers stay as they were typed, so that a long id keeps its digits.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False)


def read_json(stream: BinaryIO, name: str, options: InputSettings) -> Table:
    sample, text = open_text(stream, name, options.encoding)
    opening = sample.lstrip().partition("\n")[0].strip()
    named_lines = re.search(r"\.(jsonl|ndjson)(\.|$)", name.lower()) and opening != "{"
    by_line = not opening.startswith("[") and (named_lines or opening.endswith("}"))
    values = _lines(text) if by_line else _values(text, name)
    records = (record for found in values for record in _records(found, options))
    first = list(islice(records, _SAMPLED_RECORDS))
    columns = dict.fromkeys(str(key) for record in first for key in record.cells)
    return Table(list(columns), chain(first, records), open_ended=True)


def _lines(text: TextIO) -> Iterator[tuple[str, Any] | Record]:
    for number, line in enumerate(iter(lambda: text.readline(_LONGEST_VALUE), ""), 1):
        place = f"line {number}"
        try:
            yield (
                Record(place, skipped=EMPTY_ROW)
                if line.isspace()
                else (place, _DECODER.decode(line.lstrip("\ufeff")))
            )
        except json.JSONDecodeError as error:
            yield malformed(place, f"not valid JSON ({error.msg}, column {error.pos + 1})", line)
        except RecursionError:
            yield malformed(place, "the JSON is nested too deeply", line)


def _values(text: TextIO, name: str) -> Iterator[tuple[str, Any]]:
    """The items of an array, or objects one after another, without holding the whole file."""
    buffer, at, line = "", 0, 1

    def broken(problem: str, position: int) -> FeatselError:
        where = line + buffer.count("\n", at, position)
        return FeatselError(
            f"{name}, line {where}: not valid JSON ({problem}). "
            "Mend it: nothing after this place can be read."
        )

    def read_more() -> bool:
        nonlocal buffer, at
        more = text.read(max(SAMPLE_BYTES, len(buffer) - at)) if len(buffer) - at < _LONGEST_VALUE else ""
        if more:
            buffer, at = buffer[at:] + more, 0
        return bool(more)

    def advance(position: int) -> None:
        nonlocal at, line
        at, line = position, line + buffer.count("\n", at, position)

    def peek() -> str:
        while True:
            advance(_SPACE.match(buffer, at).end())  # type: ignore[union-attr]
            if at < len(buffer) or not read_more():
                return buffer[at : at + 1]

    in_array = False
    while character := peek():
        if character in (",]" if in_array else "["):
            in_array = character != "]"
            advance(at + 1)
            continue
        try:
            value, end = _DECODER.raw_decode(buffer, at)
        except json.JSONDecodeError as error:
            if read_more():
                continue
            raise broken(error.msg, error.pos) from None
        except RecursionError:
            raise broken("nested too deeply", at) from None
        yield f"line {line}", value
        advance(end)
    if in_array:
        raise broken("the array is never closed, so the file may be cut short", at)


def _records(found: tuple[str, Any] | Record, options: InputSettings) -> Iterator[Record]:
    if isinstance(found, Record):
        yield found
        return
    place, value = found
    if not isinstance(value, dict):
        yield malformed(place, "the record is not a JSON object", json.dumps(value))
        return
    wrapped = [
        items
        for items in value.values()
        if isinstance(items, list) and items and isinstance(items[0], dict) and _has_text(items[0], options)
    ]
    if len(wrapped) == 1 and not _has_text(value, options):
        for number, item in enumerate(wrapped[0], 1):
            yield from _records((f"{place}, item {number}", item), options)
    else:
        yield Record(place, dict(_cells(value)))


def _has_text(value: dict[str, Any], options: InputSettings) -> bool:
    return has_columns([key for key, _ in _cells(value)], options.text_cols)


def _cells(value: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str | None]]:
    """Nested objects become dotted names, and a list of texts one text with a line for each."""
    for key, item in value.items():
        key = prefix + storable(key)
        if isinstance(item, dict):
            yield from _cells(item, f"{key}.")
        elif isinstance(item, list) and all(isinstance(part, str) for part in item):
            yield key, storable("\n".join(item))
        elif item is None:
            yield key, None
        else:
            yield key, storable(item if isinstance(item, str) else json.dumps(item, ensure_ascii=False))
