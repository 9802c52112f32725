"""The repairs that judged text gets."""

import re
import unicodedata

_SURROGATE = re.compile("[\ud800-\udfff]")


def with_lf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def without_surrogates(text: str) -> str:
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def composed(text: str) -> str:
    """One spelling of each accented letter, since `á` may be one code point or two."""
    return text if text.isascii() else unicodedata.normalize("NFC", text)
