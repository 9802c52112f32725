"""A harness's request as its provider gets it: with the model and the settings that were fixed for it."""

from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from runstone.engine.domain.generation import GenerationSettings, ModelRequest
from runstone.engine.domain.transcript import HarnessRequest
from runstone.engine.gateway.proxy.protocols import CHAT, RESPONSES, ROUTES, Declined
from runstone.engine.providers.adapters.base import Adapter, Fields
from runstone.engine.providers.adapters.openai import ChatCompletions
from runstone.engine.providers.adapters.registry import ADAPTERS
from runstone.engine.providers.adapters.responses import Responses
from runstone.engine.providers.client import Line
from runstone.engine.providers.failure import Fault
from runstone.engine.providers.traits import Traits

# With nothing stored, a model's reasoning can go back to it only in this form.
_REASONING = "reasoning.encrypted_content"
# Objects in which a harness has options of its own beside a setting.
_SHARED = ("generationConfig", "reasoning", "output_config")
# Other spellings of a setting, which give way to it.
_RIVALS = {
    "max_tokens": ("max_completion_tokens",),
    "max_completion_tokens": ("max_tokens",),
    "reasoning_effort": ("reasoning", "thinking", "chat_template_kwargs"),
}


class Outgoing(NamedTuple):
    adapter: Adapter
    path: str
    payload: bytes
    # The gateway asked for a last chunk of token counts, which this harness does not expect.
    hides_usage: bool


def outgoing(request: HarnessRequest, line: Line, settings: GenerationSettings, traits: Traits) -> Outgoing:
    """Raises Declined where the route has no such setting."""
    route, provider = ROUTES[request.route], line.endpoint.provider
    kind = Responses if route is RESPONSES else ChatCompletions if route is CHAT else ADAPTERS[provider.type]
    chosen = ModelRequest((), GenerationSettings() if route.free else settings)
    adapter = kind(provider, line.model_name, chosen, replace(traits, streams=False))
    try:
        fixed = adapter.fields()
    except Fault as fault:
        raise Declined(400, "setting_refused", f"The episode sets {fault.setting}. {fault.detail}") from None
    if chosen.settings.max_tokens is None:
        fixed.pop("max_tokens", None)
    body = _overlaid({route.history: request.messages} | request.fields, fixed)
    hides_usage = False
    if route is CHAT and body.get("stream") and traits.takes_stream_options:
        options = _object(body.get("stream_options"))
        hides_usage, body["stream_options"] = (
            not options.get("include_usage"),
            options | {"include_usage": True},
        )
    elif route is RESPONSES and traits.takes_hints:
        included = body["include"] if isinstance(body.get("include"), list) else []
        body["include"] = included if _REASONING in included else [*included, _REASONING]
    if route is CHAT and provider.type == "openai":
        body["store"] = False
    start = adapter.path().rpartition(":")[0] if route.family == "Gemini" else ""
    start = "/v1" if provider.type == "ollama" else start
    return Outgoing(adapter, start + route.path, msgspec.json.encode(body), hides_usage)


def _overlaid(body: Fields, fixed: Fields) -> Fields:
    for name, value in fixed.items():
        for rival in _RIVALS.get(name, ()):
            body.pop(rival, None)
        body[name] = _object(body.get(name)) | value if name in _SHARED else value
    return body


def _object(value: Any) -> Fields:
    return value if isinstance(value, dict) else {}
