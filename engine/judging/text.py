"""The repairs that judged text gets."""

import re
import unicodedata
from typing import Literal

_SURROGATE = re.compile("[\ud800-\udfff]")
_PIECE = re.compile(r"(?s).{1,200}[^\x00-\x7f]{0,200}")


def with_lf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def without_surrogates(text: str) -> str:
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def composed(text: str, form: Literal["NFC", "NFKC"] = "NFC") -> str:
    """One spelling of each accented letter, since `á` may be one code point or two."""
    # In pieces, because normalising a long run of accents takes time that grows with its square.
    return text if text.isascii() else _PIECE.sub(lambda piece: unicodedata.normalize(form, piece[0]), text)
