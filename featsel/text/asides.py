"""What is nobody's own words in any ticket: a signature, a quoted reply, and the address of an image.

Arrow's regular expressions take time in proportion to a text's length, whatever it holds.
"""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featsel.base.arrays import mask_of
from featsel.base.columns import as_arrow, as_list
from featsel.text.fields import EARLIER_MAIL, without_quotes

_IMAGE = (
    r"(?i)!\[[^\]\n]*\]\([^)\n]*\)|\[\[Image\([^)\n]*\)\]\]|\[(cid|image):[^\]\n]*\]"
    r"|![^!\n|]+\.(png|jpe?g|gif)(\|[^!\n]*)?!|https?://\S+\.(png|jpe?g|gif|webp|svg)\b(\?\S*)?"
    r"|https?://(user-images\.githubusercontent\.com|github\.com/user-attachments)/\S*"
)
_FAREWELL = (
    r"((kind|best|warm|many|with kind|thanks (and|&)) )?regards|(yours )?sincerely|best wishes"
    r"|mit freundlichen gr(ü|ue)(ß|ss)en|cordialement|saludos|met vriendelijke groet"
)
# Only the last lines can be a signature, since a log or a patch may have two dashes too.
_SIGNATURE = rf"(?i)\n(-- ?|[ \t]*({_FAREWELL})[,.]?[ \t]*|sent from my [^\n]+)\r?(\n[^\n]*){{0,12}}\s*\z"
_EARLIER_MAIL = rf"(?s)\n({EARLIER_MAIL}).*"
# With no such line above it, a quotation in a tracker is usually the error message.
_REPLY = r"(?m)^(On [^\n]+\n)?[^\n]*(wrote|writes|schrieb|a écrit|escribió)[^\n]{0,80}:\s*(\n[ \t]*>.*)+"
# A text can match a pattern only if it has one of its signs, which are quicker to find.
_IMAGE_SIGNS = ("![", ".png", ".jp", ".gif", ".webp", ".svg", "[cid:", "[image", "/user-")
_EARLIER_MAIL_SIGNS = ("original message", "\nsent: ", "\ndate: ")
_REPLY_SIGNS = ("wrote", "writes", "schrieb", "a écrit", "escribió")
_SIGNATURE_SIGNS = (
    "\n--", "sent from my", "regards", "sincerely", "wishes",
    "freundlichen", "cordialement", "saludos", "groet",
)  # fmt: skip
_SIGNS = (*_IMAGE_SIGNS, *_EARLIER_MAIL_SIGNS, *_REPLY_SIGNS, *_SIGNATURE_SIGNS)
_ADDRESS = re.compile(r"(https?://[^\s\]|)]+)")
ADDRESS_MARK = "\x1e"
_FORWARDS = ("fw:", "fwd:", "wg:", "tr:")
_LEAST_OWN_WORDS = 4
_FEW_TEXTS, _FEW_CHARACTERS = 4, 5_000


def without_asides(titles: Sequence[str], bodies: Sequence[str], is_mail: bool) -> list[str]:
    """A ticket that is only a forwarded mail keeps that mail's text. In mail, every quoted line goes."""
    cleaned = list(bodies)
    rows = range(len(bodies)) if is_mail else rows_having(bodies, _SIGNS)
    if not rows:
        return cleaned
    wholes = _replaced([bodies[row] for row in rows], _IMAGE_SIGNS, _IMAGE, " ")
    owns = _replaced(_replaced(wholes, _EARLIER_MAIL_SIGNS, _EARLIER_MAIL), _REPLY_SIGNS, _REPLY)
    if is_mail:
        owns = as_list(without_quotes(as_arrow(owns)))
    owns = _replaced(owns, _SIGNATURE_SIGNS, _SIGNATURE)
    forwards = [at for at, row in enumerate(rows) if _is_a_forward(titles[row], owns[at])]
    for at, text in zip(
        forwards, _replaced([wholes[at] for at in forwards], _SIGNATURE_SIGNS, _SIGNATURE), strict=True
    ):
        owns[at] = text
    for row, text in zip(rows, owns, strict=True):
        cleaned[row] = text
    return cleaned


def with_addresses_last(bodies: Sequence[str]) -> list[str]:
    """Each address moves to a line of its own at the end, which starts with ADDRESS_MARK.

    Its words still count. But it is no part of the opening, whose spelling is compared.
    """
    moved = list(bodies)
    for row, body in enumerate(bodies):
        if "://" in body and len(parts := _ADDRESS.split(body)) > 1:
            moved[row] = f"\n{ADDRESS_MARK}".join([" ".join(parts[::2]), *parts[1::2]])
    return moved


def rows_having(texts: Sequence[str], signs: tuple[str, ...]) -> Sequence[int]:
    """The texts that have any of those strings. Arrow is quicker for many, but first compiles its pattern."""
    if len(texts) <= _FEW_TEXTS or sum(map(len, texts)) <= _FEW_CHARACTERS:
        return [row for row, text in enumerate(texts) if any(map(text.lower().__contains__, signs))]
    pattern = "(?i)" + "|".join(map(re.escape, signs))
    return np.flatnonzero(mask_of(pc.match_substring_regex(pa.array(texts, pa.string()), pattern))).tolist()


def _replaced(texts: list[str], signs: tuple[str, ...], pattern: str, replacement: str = "") -> list[str]:
    changed = list(texts)
    if rows := rows_having(texts, signs):
        found = pc.replace_substring_regex(as_arrow([texts[row] for row in rows]), pattern, replacement)
        for row, text in zip(rows, as_list(found), strict=True):
            changed[row] = text
    return changed


def _is_a_forward(title: str, own_words: str) -> bool:
    return (
        title.lower().startswith(_FORWARDS) or len(own_words.split(None, _LEAST_OWN_WORDS)) < _LEAST_OWN_WORDS
    )
