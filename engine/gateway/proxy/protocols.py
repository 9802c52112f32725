"""The routes that the gateway serves, and how each protocol words an error."""

import re
from typing import Literal, NamedTuple, assert_never

import msgspec

from runstone.engine.domain.generation import ProviderType

Family = Literal["OpenAI", "Anthropic", "Gemini"]

FAMILIES: dict[ProviderType, Family] = {
    "openai": "OpenAI",
    "openai-compatible": "OpenAI",
    "ollama": "OpenAI",
    "anthropic": "Anthropic",
    "google-ai": "Gemini",
}
_ANTHROPIC_ERRORS = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
}
_GEMINI_ERRORS = {
    401: "UNAUTHENTICATED",
    402: "RESOURCE_EXHAUSTED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
}


class Route(NamedTuple):
    """`name` is stored with each call. `history` is the field that holds the conversation."""

    name: str
    family: Family
    history: str
    # At the provider, after its base URL. In Gemini's, after the model too.
    path: str
    free: bool = False


CHAT = Route("chat-completions", "OpenAI", "messages", "/chat/completions")
RESPONSES = Route("responses", "OpenAI", "input", "/responses")
_BY_PATH = {
    "/chat/completions": CHAT,
    "/responses": RESPONSES,
    "/messages": Route("anthropic", "Anthropic", "messages", "/v1/messages"),
    "/messages/count_tokens": Route(
        "anthropic-count", "Anthropic", "messages", "/v1/messages/count_tokens", free=True
    ),
    ":generateContent": Route("gemini", "Gemini", "contents", ":generateContent"),
    ":streamGenerateContent": Route("gemini-array", "Gemini", "contents", ":streamGenerateContent"),
    ":streamGenerateContent?sse": Route(
        "gemini-stream", "Gemini", "contents", ":streamGenerateContent?alt=sse"
    ),
    ":countTokens": Route("gemini-count", "Gemini", "contents", ":countTokens", free=True),
}
ROUTES = {route.name: route for route in _BY_PATH.values()}
_PATH = re.compile(r"(?:/v1(?:beta|alpha)?)?(?:/models/.+(:\w+)|(/.+))")


class Declined(Exception):
    """The gateway's own answer to a request. Its message never holds a provider's key."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status, self.code, self.message = status, code, message


def route_at(path: str, *, alt: str | None) -> Route | None:
    if not (found := _PATH.fullmatch(path)):
        return None
    name = found[1] or found[2]
    return _BY_PATH.get(f"{name}?{alt}") or _BY_PATH.get(name)


def error_body(family: Family, error: Declined) -> bytes:
    status, message, is_ours = error.status, f"Runstone: {error.message}", error.status >= 500
    body: dict[str, object]
    match family:
        case "OpenAI":
            kind = "server_error" if is_ours else "invalid_request_error"
            body = {"error": {"message": message, "type": kind, "param": None, "code": error.code}}
        case "Anthropic":
            kind = _ANTHROPIC_ERRORS.get(status, "api_error" if is_ours else "invalid_request_error")
            body = {"type": "error", "error": {"type": kind, "message": message}}
        case "Gemini":
            kind = _GEMINI_ERRORS.get(status, "UNAVAILABLE" if is_ours else "INVALID_ARGUMENT")
            body = {"error": {"code": status, "message": message, "status": kind}}
        case _:
            assert_never(family)
    return msgspec.json.encode(body)


def error_event(route: Route, body: bytes) -> bytes:
    """An error's one line of JSON, as the last event of a stream that had begun."""
    is_named = route.family == "Anthropic" or route is RESPONSES
    return b"%sdata: %s\n\n" % (b"event: error\n" if is_named else b"", body)


def sdk_variables(origin: str, key: str, model_name: str) -> dict[str, str]:
    """Every SDK is sent here, so that one of another protocol is told so, and calls nobody else."""
    return {
        "RUNSTONE_MODEL": model_name,
        "OPENAI_BASE_URL": f"{origin}/v1",
        "OPENAI_API_BASE": f"{origin}/v1",
        "OPENAI_API_KEY": key,
        # The Agents SDK would otherwise send each conversation to OpenAI's own address.
        "OPENAI_AGENTS_DISABLE_TRACING": "1",
        "ANTHROPIC_BASE_URL": origin,
        "ANTHROPIC_API_BASE": origin,
        "ANTHROPIC_API_KEY": key,
        "GOOGLE_GEMINI_BASE_URL": origin,
        "GEMINI_API_BASE": f"{origin}/v1beta",
        "GOOGLE_API_KEY": key,
        "GEMINI_API_KEY": key,
    }
