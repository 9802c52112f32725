"""Which providers exist and what each can be asked. Light enough for any command to import."""

import re
from collections.abc import Mapping
from typing import Annotated
from urllib.parse import urlsplit

from msgspec import Meta, Struct, structs

from runstone.engine.domain.generation import GenerationSettings, ProviderType
from runstone.engine.errors import InvalidInput

MAX_MODEL_LENGTH = 200

_PROVIDER_NAME = re.compile(r"[A-Za-z0-9][\w.-]*", re.ASCII)
_Dollars = Annotated[float, Meta(ge=0, le=1_000_000)]


class Price(Struct, frozen=True, forbid_unknown_fields=True):
    """US dollars for a million tokens. The prices of a cache that are left out follow from `input`."""

    input: _Dollars
    output: _Dollars
    cache_read: _Dollars | None = None
    cache_write: _Dollars | None = None
    cache_write_1h: _Dollars | None = None


class ProviderSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """A `[providers.NAME]` table. Left out, `concurrency` becomes 32, or 2 for Ollama."""

    type: ProviderType
    base_url: str | None = None
    api_key_env: Annotated[str, Meta(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")] | None = None
    concurrency: Annotated[int, Meta(ge=1, le=4096)] = 0
    # Of silence. It is long because several providers send nothing while a model thinks.
    timeout_seconds: Annotated[float, Meta(gt=0, le=86_400)] = 1800
    max_reply_seconds: Annotated[float, Meta(gt=0, le=86_400)] = 0
    max_retries: Annotated[int, Meta(ge=0, le=100)] | None = None
    backoff_seconds: Annotated[float, Meta(gt=0, le=60)] = 0.25
    max_wait_seconds: Annotated[float, Meta(ge=0, le=86_400)] = 150
    context_tokens: Annotated[int, Meta(ge=1, le=10_000_000)] | None = None
    prices: dict[str, Price] = {}

    def __post_init__(self) -> None:
        if not self.concurrency:
            # Ollama queues what it cannot run at once, and time in its queue counts against the timeout.
            structs.force_setattr(self, "concurrency", 2 if self.type == "ollama" else 32)
        if not self.max_reply_seconds:
            structs.force_setattr(self, "max_reply_seconds", max(7200.0, self.timeout_seconds))
        if self.base_url is None and self.type == "openai-compatible":
            raise ValueError(
                "an openai-compatible provider needs a base_url, such as http://127.0.0.1:8000/v1"
            )
        if self.base_url is not None and not _is_http_url(self.base_url):
            raise ValueError("base_url must be an http:// or https:// address")
        if self.context_tokens is not None and self.type != "ollama":
            raise ValueError("context_tokens is for ollama providers only")

    def __repr__(self) -> str:
        # A base URL can hold credentials.
        return f"ProviderSettings(type={self.type!r}, ...)"


class _Usual(Struct, frozen=True):
    base_url: str
    url_variable: str
    key_variables: tuple[str, ...]


# The variables that each provider's own client reads, in its order of preference.
_USUAL: dict[ProviderType, _Usual] = {
    "openai": _Usual("https://api.openai.com/v1", "OPENAI_BASE_URL", ("OPENAI_API_KEY",)),
    "anthropic": _Usual("https://api.anthropic.com", "ANTHROPIC_BASE_URL", ("ANTHROPIC_API_KEY",)),
    "google-ai": _Usual(
        "https://generativelanguage.googleapis.com",
        "GOOGLE_GEMINI_BASE_URL",
        ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
    ),
    "ollama": _Usual("http://127.0.0.1:11434", "OLLAMA_HOST", ("OLLAMA_API_KEY",)),
}
_MAX_STOPS: dict[ProviderType, int] = {"openai": 4, "google-ai": 5}


def configured_providers(
    tables: Mapping[str, ProviderSettings], environ: Mapping[str, str]
) -> dict[str, ProviderSettings]:
    """The tables, plus `ollama` and each hosted provider whose key or address is in the environment."""
    providers = dict(tables)
    for name in tables:
        if not _PROVIDER_NAME.fullmatch(name):
            raise InvalidInput(f"The provider name {name!r} may hold only letters, digits, '.', '_' and '-'.")
    for kind, usual in _USUAL.items():
        if kind == "ollama" or any(environ.get(name) for name in (usual.url_variable, *usual.key_variables)):
            providers.setdefault(kind, ProviderSettings(type=kind))
    return {name: with_usual_address(provider, environ) for name, provider in providers.items()}


def with_usual_address(provider: ProviderSettings, environ: Mapping[str, str]) -> ProviderSettings:
    """Fill in a missing address and its key. A table with its own address never borrows the usual key."""
    if provider.base_url is not None:
        return provider
    usual = _USUAL[provider.type]
    address = environ.get(usual.url_variable, "").strip().strip("\"'")
    key_variable = next((name for name in usual.key_variables if environ.get(name)), None)
    try:
        if address and provider.type == "ollama":
            address = _ollama_url(address)
        return structs.replace(
            provider, base_url=address or usual.base_url, api_key_env=provider.api_key_env or key_variable
        )
    except ValueError:
        raise InvalidInput(f"{usual.url_variable} is not an http:// or https:// address.") from None


def split_model(model: str) -> tuple[str, str]:
    """`lab:name:tag` is the model `name:tag` of the provider `lab`."""
    if len(model) > MAX_MODEL_LENGTH:
        raise InvalidInput(f"A model's name may have at most {MAX_MODEL_LENGTH} characters.")
    provider, _, name = model.partition(":")
    if not (_PROVIDER_NAME.fullmatch(provider) and name and name.isprintable() and name == name.strip()):
        raise InvalidInput(f"Write the model as PROVIDER:NAME, such as ollama:llama3.2, not {model!r}.")
    return provider, name


def provider_named(providers: Mapping[str, ProviderSettings], name: str) -> ProviderSettings:
    if name in providers:
        return providers[name]
    remedy = f"add [providers.{name}] to runstone.toml"
    for kind, usual in _USUAL.items():
        if kind == name != "ollama":
            remedy = f"set {usual.key_variables[-1]} where Runstone runs"
    raise InvalidInput(
        f"No provider is named {name!r}: {remedy}, or use one of: {', '.join(sorted(providers)) or 'none'}."
    )


def price_of(providers: Mapping[str, ProviderSettings], model: str) -> Price | None:
    """None where the operator gave the model no price, so that its calls have no known cost."""
    provider, name = split_model(model)
    return provider_named(providers, provider).prices.get(name)


def check_settings(provider_type: ProviderType, settings: GenerationSettings) -> None:
    """Refuse what this type of provider cannot take: dropping it would put a false setting on record."""
    problem = None
    if settings.context_tokens is not None and provider_type != "ollama":
        problem = "context_tokens: only ollama lets a request set the context window"
    elif len(settings.stop) > _MAX_STOPS.get(provider_type, len(settings.stop)):
        problem = f"more than {_MAX_STOPS[provider_type]} stop sequences"
    elif settings.reasoning_effort == "minimal" and provider_type in ("anthropic", "ollama"):
        problem = "reasoning_effort 'minimal': the nearest are none and low"
    elif settings.reasoning_effort == "max" and provider_type == "google-ai":
        problem = "reasoning_effort 'max': its highest is xhigh"
    elif provider_type == "anthropic" and settings.seed is not None:
        problem = "a seed"
    elif provider_type == "anthropic" and (settings.temperature or 0) > 1:
        problem = "a temperature above 1"
    if problem:
        raise InvalidInput(f"A provider of type {provider_type} cannot take {problem}.")


def _is_http_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _ollama_url(address: str) -> str:
    """OLLAMA_HOST may leave out the scheme, host or port, and often names the address to listen on."""
    if "://" in address:
        parts, usual_port = urlsplit(address), None
    else:
        bare_ipv6 = re.fullmatch(r"[0-9a-fA-F]*(:[0-9a-fA-F]*){2,}", address)
        parts, usual_port = urlsplit(f"http://[{address}]" if bare_ipv6 else f"http://{address}"), 11434
    host = parts.hostname or "127.0.0.1"
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    user, at, _ = parts.netloc.rpartition("@")
    port = parts.port or usual_port
    netloc = user + at + (f"[{host}]" if ":" in host else host) + (f":{port}" if port else "")
    return parts._replace(netloc=netloc, path=parts.path.rstrip("/")).geturl()
