"""What every adapter provides."""

from abc import ABC, abstractmethod
from typing import Any

from msgspec import Struct

from runstone.engine.domain.generation import FinishReason, ModelRequest
from runstone.engine.providers.settings import ProviderSettings

Fields = dict[str, Any]


class Answer(Struct):
    """A reply as the provider gave it. The figures are unchecked: an odd one must not lose the text."""

    text: str
    finish_reason: FinishReason
    reasoning: str | None = None
    model: Any = None
    input_tokens: Any = None
    output_tokens: Any = None


class Adapter(ABC):
    probe_path: str

    def __init__(self, provider: ProviderSettings) -> None:
        self.provider = provider

    def headers(self, key: str | None) -> dict[str, str]:
        return {"Authorization": f"Bearer {key}"} if key else {}

    def headers_for(self, sent: Fields) -> dict[str, str]:
        """What one call needs in place of the usual headers."""
        return {}

    def lacks(self, model: str, listing: bytes) -> bool:
        """Whether the reply from `probe_path` proves the model missing. Most lists leave out aliases."""
        return False

    @abstractmethod
    def path(self, model: str) -> str:
        """Percent-encoded, to follow the base URL."""

    @abstractmethod
    def fields(self, model: str, request: ModelRequest) -> Fields:
        """All of the body but the prompt. This is what an episode records as sent."""

    def prompt(self, request: ModelRequest) -> Fields:
        return {"messages": request.messages}

    @abstractmethod
    def answer(self, body: bytes, sent: Fields) -> Answer | None:
        """None, or msgspec.DecodeError, where the body holds no answer."""


def chosen(**fields: Any) -> Fields:
    return {name: value for name, value in fields.items() if value is not None}


def token_count(value: Any) -> int | None:
    return value if type(value) is int and 0 <= value < 2**31 else None


def token_total(usage: Any, *names: str) -> int | None:
    """The sum of those named counts that the provider gave."""
    if not isinstance(usage, dict):
        return None
    counts = [count for name in names if (count := token_count(usage.get(name))) is not None]
    return sum(counts) if counts else None


def texts_of(request: ModelRequest, role: str) -> list[str]:
    return [message.content for message in request.messages if message.role == role]
