"""Read the cause out of a response that holds no answer.

A status alone misleads: a spent quota comes as 400, 402 or 429, a bad key as 400 or 401, and gateways
put any of them in a 200. Gateways also relay other providers' errors, so one reading serves all types.
"""

import re
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any

import msgspec

from runstone.engine.domain.generation import ModelRequest
from runstone.engine.json_text import decode_json
from runstone.engine.providers.failure import Fault, Unanswered

_MAX_READ = 65_536

# The first that fits is the cause. An unreadable call comes first, since its error quotes the model.
_SIGNS = {
    "unreadable_call": r"error parsing tool call|tool.?call parsing failed|tool_use_failed"
    r"|output_parse_failed|failed to parse (tool call arguments|input at pos)|XML syntax error on line"
    r"|unexpected tokens remaining in message header",
    "looped": r"token repeat limit reached",
    "bad_key": r"API_KEY_INVALID|invalid_api_key|authentication_error",
    "quota_spent": r"insufficient_quota|billing_(error|hard_limit)|credit.balance|spend.limit"
    r"|usage_limit_exceeded|reached your specified [\w ]{0,20}usage limits"
    r"|(budget|key) limit exceeded|openrouter_(key_limit|guardrail_budget|workspace_budget)"
    r"|\"quota(Id|_limit)\": ?\"[\w-]{0,80}PerDay|, limit: 0\b",
    "content_filter": r"\"(content_filter|content_policy_violation)\"|content filtering policy"
    r"|(prompt|input) was flagged|content exists risk",
    "out_of_tokens": r"max_tokens or model output limit was reached|\"max_tokens_exceeded\"",
    "over_rate_limit": r"request too large for.{0,200}tokens per",
    "context_overflow": r"context.(length|window|size|limit)|maximum model length|prompt is too long"
    r"|exceeds the maximum number of tokens|request.too.large|maximum prompt length",
    "tools_refused": r"(does not|doesn't) support tools|support tool use|--enable-auto-tool-choice|--jinja",
    # llama.cpp says so with a 500.
    "bad_request": r"cannot use tools with stream",
    "model_not_found": r"model_not_found|not a valid model|invalid.model\b|model not exist",
    "out_of_memory": r"requires more system memory|cudaMalloc failed|memory layout cannot be allocated",
}
_BY_STATUS = {
    401: "bad_key",
    402: "quota_spent",
    403: "forbidden",
    404: "model_not_found",
    405: "wrong_address",
    407: "forbidden",
    408: "provider_error",
    409: "provider_error",
    413: "context_overflow",
    429: "rate_limited",
    503: "overloaded",
    529: "overloaded",
}
# An error in mid-stream comes after the 200, with only its type or code to stand for a status.
_STATUS_OF_NAME = {
    "overloaded_error": 529,
    "server_is_overloaded": 503,
    "service_unavailable_error": 503,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
}
# The codes by which a provider declines one prompt on grounds of safety.
_REFUSALS = (
    "invalid_prompt",
    "content_filter",
    "content_policy_violation",
    "bio_policy",
    "cyber_policy",
    "misalignment_policy_violation",
    "data_inspection_failed",
)
# How providers spell, in their errors, each setting that a user can choose.
_SETTING_SIGNS = {
    "temperature": r"temperature",
    "top_p": r"top_?p\b",
    "max_tokens": r"max_?(completion_|output_?)?tokens",
    "seed": r"\bseed\b",
    "stop": r"['\"`]stop['\"`]|stop_?sequences",
    "reasoning_effort": r"effort|think",
}


def diagnose(response: Unanswered, request: ModelRequest) -> Fault:
    status, error = response.status, _error_in(response.body)
    # Only the error is read for signs: the rest of a 200 may be the model's words.
    body = msgspec.json.encode(error) if error and status < 300 else response.body
    text = body[:_MAX_READ].decode(errors="replace")
    if 200 <= status < 300:
        if error is None:
            return Fault("invalid_response", text, status=status)
        status = _status_in(error) or status
    prompt = "\n".join(message.content for message in request.messages).lower()

    def says(sign: str) -> bool:
        # An error that echoes the prompt must not be read for the prompt's words.
        return any(found.strip('"') not in prompt for found in _matches(sign, text))

    retry_after = _retry_after(response.headers, text)
    code = next((code for code, sign in _SIGNS.items() if says(sign)), None) or _code_of(status, error)
    setting = None
    if error and _is_refusal(error):
        code = "content_filter"
    elif (status, code) == (429, "context_overflow") or (status == 402 and retry_after is not None):
        # OpenRouter's 402 names a time when it is only the calls in flight that fill the budget.
        code = "rate_limited"
    elif code == "context_overflow" and (limit := request.settings.max_tokens):
        code, setting = _overflow_with(limit, text), "max_tokens"
    elif code == "bad_request":
        for name, sign in _SETTING_SIGNS.items():
            if getattr(request.settings, name) not in (None, ()) and says(sign):
                code, setting = "setting_refused", name
                break
    words = (error.get("failed_generation") or error.get("message")) if error else None
    detail = words if isinstance(words, str) else text
    is_final = response.headers.get("x-should-retry") == "false"
    return Fault(
        code, detail, status=status, retry_after=retry_after, setting=setting, body=text, is_final=is_final
    )


def _status_in(error: dict[str, Any]) -> int | None:
    stated = error.get("code")
    if isinstance(stated, int) and 400 <= stated < 600:
        return stated
    return _STATUS_OF_NAME.get(str(stated)) or _STATUS_OF_NAME.get(str(error.get("type")))


def _is_refusal(error: dict[str, Any]) -> bool:
    match error:
        # OpenRouter's moderation and guardrails, whose 403 is about one prompt and not the key.
        case {"metadata": {"flagged_input": _} | {"patterns": _} | {"error_type": "refusal"}}:
            return True
        case {"code": 403, "message": str(message)}:
            return message.startswith("Request blocked")
    return error.get("code") in _REFUSALS


def _overflow_with(max_tokens: int, text: str) -> str:
    """Servers that reserve room for the whole reply report a large `max_tokens` as a full context."""
    stated = re.search(r"context length (?:is|of) (?:only )?(\d{1,12})", text)
    if stated and max_tokens >= int(stated[1]):
        return "setting_refused"
    return "no_room_for_reply" if re.search(rf"\b{max_tokens}\b", text) else "context_overflow"


def _matches(sign: str, text: str) -> set[str]:
    return {match[0].lower() for match in re.finditer(sign, text, re.IGNORECASE)}


def _code_of(status: int, error: dict[str, Any] | None) -> str:
    if 300 <= status < 400 or (status == 404 and error is None):
        return "wrong_address"
    return _BY_STATUS.get(status, "bad_request" if 400 <= status < 500 else "provider_error")


def _error_in(body: bytes) -> dict[str, Any] | None:
    try:
        document = decode_json(body)
    except msgspec.DecodeError:
        return None
    match document:
        case {"error": dict(error)} | [{"error": dict(error)}] | {"choices": [{"error": dict(error)}]}:
            return error
        case {"response": {"error": dict(error)}}:
            return error
        case {"error": str(message)}:
            return {"message": message}
        case {"object": "error"} | {"type": "error"}:
            return dict(document)
    return None


def _retry_after(headers: Mapping[str, str], text: str) -> float | None:
    number = r"\d{1,12}(?:\.\d+)?"
    if re.fullmatch(number, milliseconds := headers.get("retry-after-ms", "")):
        return float(milliseconds) / 1000
    if re.fullmatch(number, stated := headers.get("retry-after", "")):
        return float(stated)
    if (date := parsedate_tz(stated)) and 1970 <= date[0] <= 9999:
        return max(0.0, mktime_tz(date) - time.time())
    # Gemini's RetryInfo.
    if delay := re.search(rf'"retryDelay":\s*"({number})s"', text):
        return float(delay[1])
    return None
