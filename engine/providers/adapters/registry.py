"""Which adapter speaks for a call."""

from runstone.engine.domain.generation import ModelRequest, ProviderType
from runstone.engine.providers.adapters.anthropic import Anthropic
from runstone.engine.providers.adapters.base import Adapter
from runstone.engine.providers.adapters.google import GoogleAI
from runstone.engine.providers.adapters.ollama import Ollama
from runstone.engine.providers.adapters.openai import ChatCompletions
from runstone.engine.providers.adapters.responses import Responses
from runstone.engine.providers.settings import ProviderSettings
from runstone.engine.providers.traits import Traits

ADAPTERS: dict[ProviderType, type[Adapter]] = {
    "openai-compatible": ChatCompletions,
    "openai": ChatCompletions,
    "anthropic": Anthropic,
    "google-ai": GoogleAI,
    "ollama": Ollama,
}


def adapter_for(provider: ProviderSettings, model: str, request: ModelRequest, traits: Traits) -> Adapter:
    need = traits.needs_responses_api
    responses = need == "always" or (need == "with_tools" and request.tools)
    return (Responses if responses else ADAPTERS[provider.type])(provider, model, request, traits)
