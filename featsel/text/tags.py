"""The tag that a title starts with, such as "iOS:" or "[Billing]", which says where its problem lies."""

import re
import zlib
from collections.abc import Sequence

import numpy as np

TAG = "title_tag"  # a column of hashes, in which 0 is none
_TAG = re.compile(r"\s*(?:\[([^\]]{1,30})\]|([^:\s]{1,30}(?: [^:\s]{1,30}){0,2}) ?: )")
_WORD = re.compile(r"[^\W_]+")
# These say how a ticket came or how bad it is, or they start an error's own message.
_NO_PLACE = re.compile(
    r"re|fwd?|aw|wg|tr|ext|external|fyi|bug|issue|problem|question|request|help|urgent|p\d|\d+"
    r"|failed|\w*(?:error|exception|warning)"
)


def tags_of(titles: Sequence[str]) -> np.ndarray:
    """The column TAG. Only a tag's first word counts, so that "iOS 17:" and "iOS:" agree."""
    hashes = [zlib.crc32(tag.encode()) % (2**15 - 1) + 1 if tag else 0 for tag in map(_tag, titles)]
    return np.array(hashes, np.int16)


def _tag(title: str) -> str:
    """The first that names a place."""
    at = 0
    while found := _TAG.match(title, at):
        words, at = _WORD.findall((found[1] or found[2]).lower()), found.end()
        if words and not any(map(_NO_PLACE.fullmatch, words)):
            return words[0]
    return ""
