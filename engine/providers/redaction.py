"""Keep a provider's credentials out of everything that it sends back."""

import json
import re
from collections.abc import Iterable
from urllib.parse import quote

_MARK = "[redacted]"
_MAX_QUOTE = 500
# Local servers take keys such as "EMPTY" or "ollama". Striking those from an answer would change its score.
_SHORTEST_REAL_KEY = 12
# OpenAI echoes a key's first and last characters around a row of stars.
_MASKED_KEY = re.compile(r"[\w-]{1,40}\*{4,}[\w-]{0,40}")


class Secrets:
    def __init__(self, values: Iterable[str | None]) -> None:
        spellings = {
            spelling
            for value in values
            if value
            for spelling in (
                value,
                quote(value, safe="", errors="replace"),
                json.dumps(value)[1:-1],
                value.replace("/", r"\/"),
            )
        }
        self._all = sorted(spellings, key=len, reverse=True)
        self._real = [secret for secret in self._all if len(secret) >= _SHORTEST_REAL_KEY]

    def struck_from(self, text: str) -> str:
        """A model's text, unchanged unless it holds a key."""
        return _without(self._real, text)

    def struck_from_error(self, text: str) -> str:
        """A provider's error, with no key however short, and no part of one."""
        return _MASKED_KEY.sub(_MARK, _without(self._all, text))

    def quotable(self, text: str) -> str:
        """A provider's error as one short printable line."""
        line = " ".join(_without(self._all, text).split())
        shown = "".join(filter(str.isprintable, _MASKED_KEY.sub(_MARK, line[:_MAX_QUOTE])))
        return shown + "…" if len(line) > _MAX_QUOTE else shown


def _without(secrets: list[str], text: str) -> str:
    for secret in secrets:
        text = text.replace(secret, _MARK)
    return text
