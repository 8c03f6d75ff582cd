"""Files that are one document each: text, HTML, mail and news."""

import email
import email.errors
import re
from collections.abc import Iterator
from email.header import Header, decode_header
from email.message import Message
from html.parser import HTMLParser
from typing import BinaryIO

from featsel.errors import FeatselError
from featsel.formats.decoding import decode, guess_encoding, storable
from featsel.formats.records import Record, Table, malformed
from featsel.settings import MAX_CHARACTERS, InputSettings

_LARGEST_FILE = 10 * MAX_CHARACTERS
_BINARY = (b"%PDF-", b"\x89PNG", b"\xff\xd8\xff", b"GIF87a", b"GIF89a", b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_HEADER_BLOCK = re.compile(rb"(?:From [^\n]*\n)?(?:[!-9;-~]+:[^\n]*(?:\n|\Z)(?:[ \t][^\n]*\n)*)+")
_HEADER_NAME = re.compile(rb"^([!-9;-~]+):", re.M)
_TRANSPORT_HEADERS = {b"message-id", b"received", b"newsgroups", b"xref", b"mime-version"}
_PLAIN_HEADER = re.compile(rb"subject|date|path|(x|content)-.*")
_NEXT_MESSAGE = re.compile(rb"(?<=\n)(?=From \S+ [^\n]*\d{4}[^\n]*\n[!-9;-~]+:)")
_INLINE_TAGS = frozenset(("a", "b", "i", "u", "em", "strong", "span", "font", "small", "big", "wbr", "mark"))
_UNSEEN_TAGS = ("script", "style", "title")


def read_document(stream: BinaryIO, name: str, options: InputSettings) -> Table:
    data = stream.read(_LARGEST_FILE + 1)
    return Table(["text"], _records(data, name, options))


def _records(data: bytes, name: str, options: InputSettings) -> Iterator[Record]:
    if len(data) > _LARGEST_FILE:
        yield malformed("", f"the file is over the limit of {_LARGEST_FILE:,} bytes for one document")
        return
    encoding = options.encoding
    try:
        if (encoding or guess_encoding(data[:2000])).lower().startswith(("utf-16", "utf-32", "utf-8-sig")):
            data, encoding = decode(data, name, encoding).encode(), "utf-8"
        if data.startswith(_BINARY) or data.count(0) > max(len(data) / 20, 2):
            yield malformed("", "the file is not text (PDF, Word, images and archives need converting first)")
        elif options.format == "mail" or (options.format != "text" and _is_mail(data, name)):
            mails = _NEXT_MESSAGE.split(data) if data.startswith(b"From ") else [data]
            for number, mail in enumerate(mails, 1):
                text = _mail_text(email.message_from_bytes(mail), name, encoding, options.mail_headers)
                yield Record(f"message {number}" if len(mails) > 1 else "", [text])
        else:
            text = decode(data, name, encoding)
            is_page = options.format != "text" and name.lower().endswith((".html", ".htm"))
            yield Record("", [html_text(text) if is_page else text])
    except UnicodeDecodeError as error:
        yield malformed("", f"the file is not valid {error.encoding} (see --encoding)")
    except FeatselError:
        yield malformed("", "the file is neither UTF-8 nor Windows-1252 (see --encoding)")


def _is_mail(data: bytes, name: str) -> bool:
    """A form with the lines `Subject:` and `Problem:` is not mail: as a header, its problem would be lost."""
    if not (headers := _HEADER_BLOCK.match(data)):
        return False
    names = set(_HEADER_NAME.findall(headers[0].lower()))
    if name.lower().endswith(".eml") or names & _TRANSPORT_HEADERS:
        return True
    return b"subject" in names and (
        bool(names & {b"from", b"to"}) or all(map(_PLAIN_HEADER.fullmatch, names))
    )


def _mail_text(message: Message, name: str, encoding: str | None, headers: tuple[str, ...]) -> str:
    def text_of(data: bytes | str, charset: str | None) -> str:
        if isinstance(data, str):
            return data
        # Mail that says Latin-1 or ASCII is often Windows-1252 or UTF-8, so those are guessed too.
        if charset and charset not in ("us-ascii", "iso-8859-1", "unknown-8bit"):
            try:
                return data.decode(charset)
            except (LookupError, ValueError):
                pass
        return decode(data, name, encoding)

    def header_text(value: str | Header) -> str:
        try:
            pieces = decode_header(value)
        except email.errors.HeaderParseError:
            return str(value)
        return " ".join("".join(text_of(*piece) for piece in pieces).split())

    def bodies(part: Message) -> list[str]:
        if part.get_content_disposition() == "attachment":
            return []
        if part.is_multipart():
            children = [child for child in part.get_payload() if isinstance(child, Message)]
            if part.get_content_subtype() != "alternative":
                return [body for child in children for body in bodies(child)]
            children.sort(key=lambda child: child.get_content_type() != "text/plain")
            return next((found for found in map(bodies, children) if "".join(found).strip()), [])
        # A part that claims to be multipart and has no parts is text with a broken header.
        if part is not message and part.get_content_maintype() not in ("text", "multipart"):
            return []
        payload = part.get_payload(decode=True)
        assert isinstance(payload, bytes)
        if payload.startswith(_BINARY):
            return []
        text = text_of(payload, part.get_content_charset())
        return [html_text(text) if part.get_content_subtype() == "html" else text]

    lines = [header_text(value) for header in headers for value in message.get_all(header, [])]
    return storable("\n".join([*lines, *bodies(message)]))


class _PageText(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._unseen = False

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._unseen = tag in _UNSEEN_TAGS
        self.pieces.append("" if tag in _INLINE_TAGS else "\n")

    def handle_endtag(self, tag: str) -> None:
        self._unseen = False
        self.pieces.append("" if tag in _INLINE_TAGS else "\n")

    def handle_data(self, data: str) -> None:
        if not self._unseen:
            self.pieces.append(data)


def html_text(page: str) -> str:
    parser = _PageText()
    # Outlook's `<![if ...]>` and its kin make older versions of the parser give up.
    parser.feed(re.sub(r"<!\[[^>]*>", "", page))
    parser.close()
    return re.sub(r"\s*\n\s*", "\n", "".join(parser.pieces)).strip()
