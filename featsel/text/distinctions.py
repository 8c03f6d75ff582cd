"""What tells two tickets apart however alike their words are: an error code, a version, a "not"."""

import re
from collections.abc import Sequence
from itertools import compress, count

import numpy as np
import pyarrow as pa

from featsel.base.arrays import id_key, mixed
from featsel.base.compiled import Kernel, helper
from featsel.text.counting import BODY, TITLE
from featsel.text.counts import Counts
from featsel.text.texts import hashes_in

# Two columns of hashes, in which 0 is unknown.
CODES, POLARITY = "codes", "polarity"
# A polarity's last bits hold what no term of the title does: whether it is negated, and its lone digit + 1.
_NEGATED, _DIGIT, _MARKS = 0b00001, 0b11110, 0b11111

_ERROR_CODE = r"\b0x[0-9a-f]{2,8}\b|\b(?:error|errno|code|status|http|exit)[ :=#]{1,3}-?\d{1,6}\b"
_KEY = r"(?-i:\b[A-Z]{1,10}-?\d{3,}(?:-\d+)?\b)"
_VERSION = (
    r"(?<![\d.])\d+\.\d+\.\d+(?![.\d]*\d)"
    r"|(?:\bv|\bversion |\bto |(?-i:\b[a-z]?[A-Z]\w+ ))\d+\.\d+(?![.\d]*\d| ?(?:%|[kmgt]i?b|m?s)\b|%)"
)
# A number after one of these words names an occasion, and not a problem.
_PASSING = r"\b(?:run|build|job|pid|event|id|ref|request|trace|incident|alert|at|address)[ :=#]{1,3}\S*\d\S*"
# Each of those starts with a word or a number, so the other places need not be tried.
_START = r"(?:\b(?=\w)|(?=\d))"
_IN_A_TITLE = re.compile(f"{_START}(?:{_PASSING}|(?P<code>{_ERROR_CODE}|{_KEY}|{_VERSION}))", re.IGNORECASE)
# As in "CentOS 7", "upgrade to 7" or "test #3", and not in a date.
_MONTH = r"\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]* \d"
_LONE_DIGIT = re.compile(
    rf"{_PASSING}|{_MONTH}|(?:(?-i:\b[a-z]?[A-Z]\w+ )|\bto |version |#)(?P<digit>[0-9])\b(?![.,:/-]\d|%)",
    re.IGNORECASE,
)
_MAY_HAVE_LONE_DIGIT = re.compile(r"[0-9](?<=[ #].)\b(?!\.\d)")
_IN_A_BODY = re.compile(r"(?:rror|rrno|ode)[ :=#]{1,3}(0x[0-9a-fA-F]{2,8}|\d{3,6})\b")
_FAILING_FILE = re.compile(r'\b(\w+\.[a-z]{1,5})"?,? line \d')
# In lower case: not, no, never, cannot, without or n't. A pattern that starts with a letter is far quicker.
_NEGATION = re.compile(r"n(?:(?<=\bn)(?:ot?|ever)|(?<=\bcann)ot|['’]t)\b|w(?<=\bw)ithout\b")
_NUMBER = re.compile(r"\d[\w.-]*")
# Every code has three digits, two with a point or an x between them, or a digit after one of those words.
_MAY_HAVE_CODE = re.compile(r"\d(?:\d\d|\.\d|[xX]|(?<=[:=#-].)|(?<=[rRoOeEsSpPtT:=# ] .))")
_VALUE, _PERCENT = re.compile(r"alue[ :=]{1,3}\d+\.\d+"), re.compile(r"\.(?<=\d\.)\d+(?=%)")
_TITLE_CHARACTERS, _BODY_CHARACTERS, _LONGEST_ALERT = 300, 400, 1_000


def codes_of(titles: Sequence[str], bodies: Sequence[str]) -> np.ndarray:
    """The column CODES."""
    codes = map(_codes, map(_heading, titles, bodies), bodies)
    return np.array([id_key(found) if found else 0 for found in codes], np.int64)


def polarities_of(titles: Sequence[str], bodies: Sequence[str], terms: Counts) -> np.ndarray:
    """The column POLARITY."""
    fields = np.array([TITLE if title else BODY for title in titles], np.int64)
    headings = list(map(_heading, titles, bodies))
    marks = [_NEGATED if found else 0 for found in map(_NEGATION.search, map(str.lower, headings))]
    for row in compress(count(), map(_MAY_HAVE_LONE_DIGIT.search, headings)):
        marks[row] |= _lone_digit(headings[row]) << 1
    return _polarities.suiting(10 * len(terms.indices))(*terms.arrays, fields, np.array(marks, np.int64))


def without_readings(texts: Sequence[str]) -> list[str]:
    """Short texts, such as alerts, without measured values. 93.5% would otherwise count as a version."""
    return [
        _PERCENT.sub(" ", _VALUE.sub("alue ", text))
        if len(text) < _LONGEST_ALERT and ("%" in text or "alue" in text)
        else text
        for text in texts
    ]


@helper
def are_opposites(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Of pairs of polarities: the titles have the same terms, but differ by a "not" or by a lone digit."""
    difference = ours ^ theirs
    have_other_digits = (ours & _DIGIT != 0) & (theirs & _DIGIT != 0) & (difference & _DIGIT != 0)
    return (difference & ~_MARKS == 0) & ((difference & _NEGATED != 0) | have_other_digits)


def are_told_apart(ours: pa.Table, theirs: pa.Table) -> np.ndarray:
    """Row by row, whether two tickets have different codes, or opposite titles."""
    return have_other_codes(hashes_in(ours, CODES), hashes_in(theirs, CODES)) | are_opposites(
        hashes_in(ours, POLARITY), hashes_in(theirs, POLARITY)
    )


@helper
def have_other_codes(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    return (ours != 0) & (theirs != 0) & (ours != theirs)


def _heading(title: str, body: str) -> str:
    """A text with no title has its start for one."""
    return (title or body)[:_TITLE_CHARACTERS]


def _codes(heading: str, body: str) -> str:
    found = (
        [own["code"] for own in _IN_A_TITLE.finditer(heading) if own["code"]]
        if _MAY_HAVE_CODE.search(heading)
        else []
    )
    start = body[:_BODY_CHARACTERS]
    if not found and ("rror" in start or "rrno" in start or "ode " in start):
        found = _IN_A_BODY.findall(start)
    # A long trace passes through many files, and two reports of one problem may start at different ones.
    if not found and len(body) < _BODY_CHARACTERS and " line " in body:
        return " ".join(sorted(set(_FAILING_FILE.findall(body))))
    return " ".join(sorted(set(_NUMBER.findall(" ".join(found).lower())))) if found else ""


def _lone_digit(heading: str) -> int:
    """The first + 1, or 0 if there is none."""
    return next((int(found["digit"]) + 1 for found in _LONE_DIGIT.finditer(heading) if found["digit"]), 0)


@Kernel
def _polarities(
    keys: np.ndarray, indptr: np.ndarray, indices: np.ndarray, values: np.ndarray, fields: np.ndarray,
    marks: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """A hash of the terms in one field of each text, whose last bits are its marks."""
    hashes = np.zeros(len(fields), np.uint64)
    for text in range(len(fields)):
        for entry in range(indptr[text], indptr[text + 1]):
            if values[entry, fields[text]]:
                hashes[text] += mixed(keys[indices[entry]], 0)
        if hashes[text]:
            hashes[text] = (hashes[text] & ~np.uint64(_MARKS)) | np.uint64(marks[text])
    return hashes.view(np.int64)
