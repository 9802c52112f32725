"""Read a harness's request, and refuse what could reach past the model."""

import re
from collections.abc import Container, Mapping
from typing import Any

import msgspec

from runstone.engine.domain.transcript import HarnessRequest
from runstone.engine.gateway.proxy.listed import (
    ANTHROPIC_BETAS,
    DROPPED,
    KEPT_BY_PROVIDER,
    Allowed,
    listed_for,
)
from runstone.engine.gateway.proxy.protocols import RESPONSES, Declined, Route
from runstone.engine.json_text import decode_json, has_more_values_than

MAX_VALUES = 300_000
MAX_CHOICES = 16

_HOLD_CONTENT = ("system", "systemInstruction", "instructions", "tools", "tool_choice")
_ADDRESS_KEY = re.compile(r"(url|uri)s?$|^file_data$", re.IGNORECASE)
_STORED_KEYS = frozenset(("file_id", "file_ids", "container_id", "skill_id", "audio"))
_REMOTE = re.compile(r"\s*[a-z][a-z0-9+.-]*:/", re.IGNORECASE)
_REMOTE_SCHEMA = re.compile(rb'"\$(?:ref|dynamicRef)":"[^"#]*//')
_SNAKE = re.compile(r"_([a-z])")
_API_VERSION = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)


def admitted(route: Route, body: bytes, issued_ids: Container[str]) -> HarnessRequest:
    """Raises Declined. `issued_ids` are those that the provider has given to this harness."""
    listed, fields = listed_for(route), {}
    for name, value in _decoded(body).items():
        if route.family == "Gemini":
            name, value = _in_camel_case(name, value)
        if name in listed.fields:
            fields[name] = value
        elif name not in DROPPED and value is not None and value is not False:
            raise (
                _kept_by_provider(name) if name in KEPT_BY_PROVIDER else _unlisted(f"The field {name[:80]!r}")
            )
    _check_content([fields.get(name) for name in (route.history, *_HOLD_CONTENT)], route, listed)
    messages = fields.pop(route.history) if isinstance(fields.get(route.history), list) else []
    _check_options(fields)
    if route is RESPONSES:
        messages = [_with_own_id(item, issued_ids) for item in messages]
    return HarnessRequest(route.name, messages, fields)


def admitted_headers(route: Route, headers: Mapping[str, str]) -> dict[str, str]:
    if route.family != "Anthropic":
        return {}
    passed = {}
    if _API_VERSION.fullmatch(version := headers.get("anthropic-version", "")):
        passed["anthropic-version"] = version
    asked = map(str.strip, headers.get("anthropic-beta", "").split(","))
    if betas := ",".join(filter(ANTHROPIC_BETAS.fullmatch, asked)):
        passed["anthropic-beta"] = betas
    return passed


def _decoded(body: bytes) -> dict[str, Any]:
    if len(body) > MAX_VALUES and has_more_values_than(MAX_VALUES, body):
        raise Declined(413, "request_too_large", f"A request may hold at most {MAX_VALUES:,} values.")
    try:
        return decode_json(body, dict[str, Any])
    except msgspec.DecodeError as error:
        raise Declined(400, "invalid_request", f"The request is not a JSON object: {error}.") from None


def _camel(name: str) -> str:
    return _SNAKE.sub(lambda found: found[1].upper(), name) if "_" in name else name


def _in_camel_case(name: str, value: Any) -> tuple[str, Any]:
    """Gemini takes both spellings, and a setting under the other one could outlast the episode's."""
    if (name := _camel(name)) == "generationConfig" and isinstance(value, dict):
        return name, {_camel(key): setting for key, setting in value.items()}
    return name, value


def _check_content(pending: list[Any], route: Route, listed: Allowed) -> None:
    by_key = route.family == "Gemini"
    while pending:
        found = pending.pop()
        if isinstance(found, list):
            pending += found
        elif isinstance(found, dict):
            for key, value in found.items():
                if value is None:
                    continue
                if by_key:
                    key = _camel(key)
                if by_key or key == "type":
                    if not listed.kinds.fullmatch(kind := key if by_key else str(value)):
                        raise _unlisted(f"A tool or a part of the kind {kind[:80]!r}")
                elif key in _STORED_KEYS:
                    raise _kept_by_provider(key)
                if isinstance(value, str):
                    _check_address(key, value)
                elif key not in listed.opaque:
                    # An address may stand in a list, where no key names it.
                    for item in value if isinstance(value, list) and _ADDRESS_KEY.search(key) else ():
                        _check_address(key, str(item))
                    pending.append(value)


def _check_address(key: str, text: str) -> None:
    if key in ("content", "role", "text", "type"):
        return
    holds_a_file = key in ("data", "file_data")
    if _REMOTE.match(text) if holds_a_file else _ADDRESS_KEY.search(key) and not text.startswith("data:"):
        raise _remote(key)


def _check_options(fields: dict[str, Any]) -> None:
    if _REMOTE_SCHEMA.search(msgspec.json.encode(fields)):
        raise _remote("$ref")
    config, options = fields.get("generationConfig"), fields.get("chat_template_kwargs")
    choices = config.get("candidateCount") if isinstance(config, dict) else fields.get("n")
    if choices is not None and not (isinstance(choices, int) and choices <= MAX_CHOICES):
        raise Declined(400, "not_allowed", f"A call may ask for at most {MAX_CHOICES} replies.")
    # Servers run a template that is given among its own arguments.
    if isinstance(options, dict) and "chat_template" in options:
        raise _unlisted("A chat template")


def _with_own_id(item: Any, issued_ids: Container[str]) -> Any:
    """An id can call up a stored item. One that brings its own content does not need it."""
    if not isinstance(item, dict) or item.get("id") is None or str(item["id"]) in issued_ids:
        return item
    if item.get("type") in ("reasoning", "compaction") or not (item.get("type") or item.get("role")):
        raise Declined(400, "not_allowed", "An item's id must be one that this harness was given here.")
    return {key: value for key, value in item.items() if key != "id"}


def _unlisted(what: str) -> Declined:
    reason = "The gateway passes on only what it knows to stay between the harness and the model"
    return Declined(
        400, "not_allowed", f"{what} is not allowed. {reason}, so no tool that the provider runs."
    )


def _kept_by_provider(name: str) -> Declined:
    advice = "Nothing is stored at the provider, so send the whole conversation with each call."
    return Declined(400, "not_allowed", f"{name!r} is not allowed. {advice}")


def _remote(key: str) -> Declined:
    advice = "The provider would fetch it. Send the content itself, as base64 or a data: URL."
    return Declined(400, "not_allowed", f"An address in {key[:80]!r} is not allowed. {advice}")
