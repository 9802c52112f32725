"""How numbers, times and addresses are spelt on every page."""

import re
import shlex
from collections.abc import Callable
from datetime import UTC, datetime
from textwrap import indent
from typing import Any, cast
from urllib.parse import quote, urlencode

import msgspec

from runstone.api.services.recipes import as_asked
from runstone.api.views.trials import ToolUse
from runstone.engine.domain.case import Case
from runstone.engine.domain.generation import ToolCall
from runstone.engine.wording import counted

NOTHING = "–"
# A browser reads `//host` and `/\host` as another site, and ignores tabs and line breaks in between.
PATH_ON_THIS_SITE = re.compile(r"/(?![/\\])[!-~]*")


def link(path: str, base: dict[str, object] | None = None, /, **changes: object) -> str:
    """An address on this site. Parameters with no value are left out."""
    query = {name: value for name, value in ((base or {}) | changes).items() if value not in (None, "")}
    return quote(path, errors="replace") + (f"?{urlencode(query, errors='replace')}" if query else "")


def count(number: float | None, noun: str = "") -> str:
    if number is None:
        return NOTHING
    return counted(round(number), noun) if noun else f"{number:,.0f}"


def score(value: float | None) -> str:
    """Rounding never makes a score look perfect, or like nothing."""
    if value is None:
        return NOTHING
    return f"{value if value in (0, 100) else min(max(value, 0.1), 99.9):.1f}"


def dollars(amount: float | None) -> str:
    """Rounding never makes something look free."""
    if amount is None:
        return NOTHING
    return "<$0.0001" if 0 < amount < 0.00005 else f"${amount:,.{2 if amount >= 1 or not amount else 4}f}"


def duration(ms: float | None) -> str:
    if ms is None:
        return NOTHING
    if ms < 1_000:
        return f"{ms:.0f} ms" if ms >= 1 else "<1 ms"
    if ms < 60_000:
        return f"{ms / 1_000:.1f} s"
    minutes, seconds = divmod(int(ms // 1_000), 60)
    return f"{minutes} min {seconds} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def moment(time: datetime | None) -> str:
    return NOTHING if time is None else f"{time.astimezone(UTC):%Y-%m-%d %H:%M:%S}"


def words(name: str) -> str:
    return name.replace("_", " ").capitalize()


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def short(digest: str) -> str:
    return digest.removeprefix("sha256:")[:12]


def pairs(fields: object) -> str:
    """A struct or a dict on one line."""
    return ", ".join(
        f"{name} {value if isinstance(value, str) else msgspec.json.encode(value).decode()}"
        for name, value in msgspec.to_builtins(fields).items()
    )


def call_text(call: ToolUse) -> str:
    """Each argument as plain text, since a script is hard to read as a JSON string."""
    arguments = ToolCall(call.id, call.name, call.arguments).parsed_arguments()
    if not arguments:
        return f"{call.name}({call.arguments})"
    texts = {name: value if isinstance(value, str) else indented(value) for name, value in arguments.items()}
    return "\n".join([call.name, *(indent(f"{name}: {text}", "  ") for name, text in texts.items())])


def case_part(case: Case, name: str) -> str | None:
    return as_asked(case) if name == "prompt" else cast("str | None", getattr(case, name))


def indented(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=2).decode()


FILTERS: dict[str, Callable[..., Any]] = {
    "n": count,
    "quoted": shlex.quote,
    "fields": msgspec.to_builtins,
    **{
        each.__name__: each
        for each in (
            score,
            dollars,
            duration,
            moment,
            words,
            sentence,
            short,
            pairs,
            indented,
            call_text,
            case_part,
        )
    },
}
