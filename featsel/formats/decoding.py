"""From bytes to text, whatever saved them."""

import bz2
import codecs
import gzip
import io
import re
from itertools import chain
from typing import Any, BinaryIO, TextIO, cast

from featsel.errors import FeatselError
from featsel.streams import joined

SAMPLE_BYTES = 2**20
# UTF-32's marks begin with UTF-16's, so they come first.
_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
]
_WESTERN = "featsel-western"
_WESTERN_LETTERS = [bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(256)]


def _as_western(error: UnicodeError) -> tuple[str, int]:
    """Exports that were pasted together mix UTF-8 with Windows-1252."""
    assert isinstance(error, UnicodeDecodeError)
    return "".join(_WESTERN_LETTERS[byte] for byte in error.object[error.start : error.end]), error.end


codecs.register_error(_WESTERN, _as_western)


def check_encoding(name: str | None) -> None:
    try:
        "".encode(name or "utf-8")
    except LookupError:
        raise FeatselError(
            f"Unknown --encoding {name!r}. Use a name such as utf-8, cp1252 or shift_jis."
        ) from None


def guess_encoding(sample: bytes) -> str:
    for mark, name in _MARKS:
        if sample.startswith(mark):
            return name
    even, odd = sample[0:2000:2].count(0), sample[1:2000:2].count(0)
    if max(even, odd) > max(min(len(sample), 2000) / 8, 4 * min(even, odd), 1):
        return "utf-16-be" if even > odd else "utf-16-le"
    if sample.isascii():
        return "utf-8"
    text = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode(sample)
    invalid = len(re.findall("[\udc80-\udcff]", text))
    valid = len(text) - len(text.encode("ascii", "ignore")) - invalid
    return "cp1252" if invalid > valid else "utf-8"


def looks_non_western(sample: bytes) -> bool:
    """Western text has its accents one or two at a time; Cyrillic, Greek and CJK have whole words of them."""
    runs = re.findall(rb"[\x80-\xff]+", sample)
    in_words = sum(len(run) for run in runs if len(set(run)) >= 4)
    return in_words > max(20, sum(map(len, runs)) / 3, len(sample) / 20)


def _codec(sample: bytes, name: str, encoding: str | None) -> tuple[str, str]:
    if encoding:
        return ("utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding), "strict"
    guess = guess_encoding(sample)
    if guess == "cp1252" and looks_non_western(sample):
        raise FeatselError(
            f"{name} is neither UTF-8 nor Windows-1252. Name its encoding, "
            "such as --encoding cp1251 or shift_jis."
        )
    return guess, "strict" if guess.startswith(("utf-16", "utf-32")) else _WESTERN


def decode(data: bytes, name: str, encoding: str | None = None) -> str:
    """A whole file. Unlike a sample, it cannot end in the middle of a character."""
    return data.decode(*_codec(data[:SAMPLE_BYTES] + b" " * (len(data) < SAMPLE_BYTES), name, encoding))


def uncompressed(stream: BinaryIO) -> "io.BufferedReader[Any]":
    """Told by content, since names lie."""
    buffered = io.BufferedReader(cast(io.RawIOBase, stream), SAMPLE_BYTES)
    start = buffered.peek(10)[:10]
    if start.startswith(b"\x1f\x8b"):
        return io.BufferedReader(cast(io.RawIOBase, gzip.GzipFile(fileobj=buffered)), SAMPLE_BYTES)
    if start.startswith(b"BZh") and start[4:] == b"1AY&SY":
        return io.BufferedReader(cast(io.RawIOBase, bz2.BZ2File(buffered)), SAMPLE_BYTES)
    return buffered


def open_text(stream: BinaryIO, name: str, encoding: str | None) -> tuple[str, TextIO]:
    """A sample from the start of a table file, and all of its text with line ends untouched."""
    sample = stream.read(SAMPLE_BYTES)
    codec, errors = _codec(sample + b" " * (len(sample) < SAMPLE_BYTES), name, encoding)
    pieces = chain([sample], iter(lambda: stream.read(SAMPLE_BYTES), b""))
    text = io.TextIOWrapper(joined(pieces), codec, errors, newline="")
    return codecs.getincrementaldecoder(codec)(errors).decode(sample), text


def storable(text: str) -> str:
    """Half of a surrogate pair, as a cut-off emoji leaves in JSON, cannot be written as UTF-8."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
