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
from runstone.engine.providers.failure import Fault

_MAX_READ = 65_536

_SIGNS = {
    "bad_key": r"API_KEY_INVALID|invalid_api_key|authentication_error",
    "quota_spent": r"insufficient_quota|billing_(error|hard_limit)|credit.balance|spend.limit"
    r"|usage_limit_exceeded|reached your specified [\w ]{0,20}usage limits"
    r"|\"quota(Id|_limit)\": ?\"[\w-]{0,80}PerDay|, limit: 0\b",
    "content_filter": r"\"(content_filter|content_policy_violation)\"|content filtering policy"
    r"|(prompt|input) was flagged",
    "out_of_tokens": r"max_tokens or model output limit was reached",
    "context_overflow": r"context.(length|window|size|limit)|maximum model length|prompt is too long"
    r"|exceeds the maximum number of tokens|request.too.large",
    "model_not_found": r"model_not_found|not a valid model|invalid.model\b|model not exist",
    "out_of_memory": r"requires more system memory",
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
}
# How providers spell, in their errors, each setting that a user can choose.
_SETTING_SIGNS = {
    "temperature": r"temperature",
    "top_p": r"top_?p\b",
    "max_tokens": r"max_?(completion_|output_?)?tokens",
    "seed": r"\bseed\b",
    "stop": r"['\"`]stop['\"`]|stop_?sequences",
    "reasoning_effort": r"effort|thinking",
}


def diagnose(status: int, headers: Mapping[str, str], body: bytes, request: ModelRequest) -> Fault:
    text = body[:_MAX_READ].decode(errors="replace")
    error = _error_in(body[:_MAX_READ])
    if 200 <= status < 300:
        if error is None:
            return Fault("invalid_response", text, status=status)
        stated = error.get("code")
        status = stated if isinstance(stated, int) and 400 <= stated < 600 else status
    prompt = "\n".join(message.content for message in request.messages).lower()

    def says(sign: str) -> bool:
        # An error that echoes the prompt must not be read for the prompt's words.
        return any(found.strip('"') not in prompt for found in _matches(sign, text))

    code = next((code for code, sign in _SIGNS.items() if says(sign)), None) or _code_of(status, error)
    setting = None
    if code == "bad_request":
        for name, sign in _SETTING_SIGNS.items():
            if getattr(request.settings, name) not in (None, ()) and says(sign):
                code, setting = "setting_refused", name
                break
    words = error.get("message") if error else None
    return Fault(
        code,
        words if isinstance(words, str) else text,
        status=status,
        retry_after=_retry_after(headers, text),
        setting=setting,
    )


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
        case {"object": "error"}:
            return dict(document)
        case {"error": str(message)}:
            return {"message": message}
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
