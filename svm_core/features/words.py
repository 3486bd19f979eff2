"""From a raw message or e-mail to its words. Every pattern here runs in linear time."""

import email
import html
import re
import unicodedata
from contextlib import suppress
from email.errors import MessageError
from email.header import decode_header, make_header
from email.message import Message

from svm_core.data.columns.detection import UNSPACED

_MAIL_HEADERS = re.compile(r"(From .*\n)?([!-9;-~]++:.*+\n([ \t].*+\n)*+){2}")
_NAMES_A_SENDER = re.compile(r"^(from|subject|received):", re.IGNORECASE | re.MULTILINE)
_HIDDEN = re.compile(r"<(style|script)[\s>].*?(</\1|\Z)>?|<!--.*?(-->|\Z)", re.IGNORECASE | re.DOTALL)
_TAG = re.compile(r"<[/!]?[a-zA-Z][a-zA-Z0-9:]*+(\s[^<>]*+)?/?>")
_LINK = re.compile(r"(?:https?://|www\.)[^\s<>\"!-\"\x7f-\U0010ffff]+")
_ADDRESS = re.compile(r"(?<![\w.+-])[\w.+-]++@[\w-]++\.[\w.-]++", re.ASCII)
_DIGITS = re.compile(r"\d\d+")
_LONG_REFERENCE = re.compile(r"&#\d{9,}")
_SYMBOLS = "!-/:-@\\[-^`{-\xbf\u2000-\u2bff\u3000-\u303f\U0001f000-\U0001faff"
# A run of letters; or one symbol, or one character of a script without spaces.
_WORD = re.compile(f"[^\\s\0-\x1f{_SYMBOLS}{UNSPACED}]{{1,30}}|[^\\s\0-\x1f]")


def words_of(text: str) -> list[str]:
    """Links become `_link_`, and addresses `_address_`. A number of several digits keeps only its length."""
    if _MAIL_HEADERS.match(text) and _NAMES_A_SENDER.search(text):
        with suppress(RecursionError, ValueError, MessageError):  # What cannot be parsed is read as it stands.
            text = _mail_text(email.message_from_string(text))
    text = _TAG.sub(lambda tag: " _link_ " if "href" in tag[0].lower() else " ", _HIDDEN.sub("", text))
    text = unicodedata.normalize("NFKC", html.unescape(_LONG_REFERENCE.sub(" ", text))).casefold()
    text = _LINK.sub(" _link_ ", text)
    if "@" in text:
        text = _ADDRESS.sub(" _address_ ", text)
    return _WORD.findall(_DIGITS.sub(lambda digits: "0" * len(digits[0]), text))


def _mail_text(message: Message) -> str:
    """What the sender chose, not what relays added: a few headers, the text, and the type of each part."""
    pieces = [_header(message, name) for name in ("to", "x-mailer", "content-type", "from", "subject")]
    for part in message.walk():
        pieces.append(f"_{part.get_content_subtype()}_")
        if not part.is_multipart() and part.get_content_maintype() in ("text", "multipart"):
            pieces.append(_body(part))
    # Some codecs yield half a surrogate pair, which no model file could hold.
    return "\n".join(pieces).encode(errors="replace").decode()


def _header(message: Message, name: str) -> str:
    raw = str(message.get(name, ""))[:1000]
    with suppress(LookupError, ValueError, MessageError):
        return str(make_header(decode_header(raw)))
    return raw


def _body(part: Message) -> str:
    if str(part.get("content-transfer-encoding")).strip().lower() not in ("base64", "quoted-printable"):
        return str(part.get_payload())
    payload = part.get_payload(decode=True)
    assert isinstance(payload, bytes)
    with suppress(LookupError, ValueError):
        return payload.decode(part.get_content_charset("utf-8"), "replace")
    return payload.decode("latin-1")
