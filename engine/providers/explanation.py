"""Turn the fault that ended a call into words for a user."""

from runstone.engine.providers.endpoint import Endpoint
from runstone.engine.providers.failure import Fault, ProviderFailure

_FATAL = {
    "unreachable": "{who} cannot be reached at {origin}. Check that it is running, and its base_url.",
    "tls_failed": "{who} at {origin} failed the TLS handshake. Check https:// in its base_url, "
    "and set SSL_CERT_FILE if its certificate is private.",
    "wrong_address": "{who} at {origin} does not serve the {type} API there{status}. "
    "Check the path in its base_url. Redirects are not followed.",
    "bad_key": "{who} did not accept the API key{status}. {key_remedy}",
    "forbidden": "{who} denied access{status}. Check that its key may use this model from this network.",
    "quota_spent": "{who} says that the account's quota or credit is spent{status}. "
    "Add credit or wait for it to renew, then resume.",
    "model_not_found": "{who} has no model named {model!r}{status}. Check the name, and the base_url.",
    "setting_refused": "{who} refused the setting {setting} for {model!r}{status}. "
    "Start again without it, or with another value.",
    "tools_refused": "{who} does not offer tool calls for {model!r}{status}. "
    "Use a model that has them, or switch them on in its server.",
    "out_of_memory": "{who} has too little memory for {model!r}. Use a smaller model or context_tokens.",
}
_OF_ONE_CALL = {
    "rate_limited": "{who} is limiting the rate of calls for longer than max_wait_seconds allows{status}. "
    "Resume later, or lower its concurrency.",
    "overloaded": "{who} stayed overloaded or unavailable{status}. Resume later.",
    "over_rate_limit": "{who} allows this account fewer tokens a minute than this one request needs{status}. "
    "Lower max_tokens, or have the limit raised.",
    "timeout": "{who} sent nothing for {timeout:g} s. Raise its timeout_seconds.",
    "overtime": "{who} had not begun its answer after {overall:g} s. Raise its max_reply_seconds.",
    "connection_lost": "{who} broke off before the end of its answer.",
    "provider_error": "{who} failed{status}.",
    "invalid_response": "{who} sent a response with no answer in it{status}.",
    "bad_request": "{who} refused the request{status}.",
    "context_overflow": "The prompt is too long for {model!r}{status}.",
    "no_room_for_reply": "The prompt and max_tokens together exceed the context of {model!r}{status}. "
    "Lower max_tokens, or leave it out.",
}
_OLLAMA = {
    "unreachable": "Ollama is not answering at {origin}. Start it with `ollama serve`, "
    "or point OLLAMA_HOST (or the provider's base_url) at it.",
    "model_not_found": "Ollama has no model named {model!r}. Fetch it with `ollama pull {model}`; "
    "`ollama list` shows those that it has.",
    "context_overflow": "The prompt does not fit the context window of {model!r}, and was not cut to fit. "
    "Raise context_tokens, up to the model's own limit.",
}
# Faults that have their own words or retries, and that callers know by a broader code.
_REPORTED_AS = {
    "connect_timeout": "unreachable",
    "overloaded": "provider_error",
    "over_rate_limit": "rate_limited",
    "overtime": "timeout",
    "no_room_for_reply": "context_overflow",
}


def explain(fault: Fault, endpoint: Endpoint, model: str, *, fatal: bool = False) -> ProviderFailure:
    code = _REPORTED_AS.get(fault.code, fault.code)
    fatal = fatal or code in _FATAL
    provider = endpoint.provider
    templates = _FATAL | _OF_ONE_CALL | (_OLLAMA if provider.type == "ollama" else {})
    template = templates.get(fault.code) or templates.get(code, templates["bad_request"])
    message = template.format(
        who=f"The provider {endpoint.name!r}",
        origin=endpoint.origin,
        type=provider.type,
        model=model,
        setting=fault.setting,
        timeout=provider.timeout_seconds,
        overall=provider.max_reply_seconds,
        status=f" (HTTP {fault.status})" if fault.status else "",
        key_remedy=f"Check {endpoint.key_variable}, where Runstone runs."
        if provider.api_key_env
        else "None was sent: name the variable that holds it in api_key_env.",
    )
    detail = endpoint.secrets.quotable(fault.detail)
    # A fatal message is published, and a provider's words can echo a private prompt.
    if detail and not fatal:
        message = f"{message} It said: {detail}"
    return ProviderFailure(code, message, fatal=fatal, detail=detail)
