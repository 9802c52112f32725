"""What every adapter provides."""

import hashlib
from abc import ABC, abstractmethod
from typing import Any, ClassVar

import msgspec
from msgspec.structs import replace

from runstone.engine.domain.generation import Function, Message, ModelRequest, ToolCall
from runstone.engine.providers.adapters.reader import ReplyReader
from runstone.engine.providers.failure import Fault
from runstone.engine.providers.settings import ProviderSettings
from runstone.engine.providers.traits import Traits

Fields = dict[str, Any]

# How the id of a tool call starts where its provider gave it none.
MADE_UP_ID = "call_made_"


class Adapter(ABC):
    """One request in one protocol's words."""

    protocol: ClassVar[str]
    probe_path: ClassVar[str]

    def __init__(self, provider: ProviderSettings, model: str, request: ModelRequest, traits: Traits) -> None:
        self.provider, self.model, self.request, self.traits = provider, model, request, traits

    @classmethod
    def headers(cls, key: str | None) -> dict[str, str]:
        return {"Authorization": f"Bearer {key}"} if key else {}

    @classmethod
    def lacks(cls, model: str, listing: bytes) -> bool:
        """Whether the reply from `probe_path` proves the model missing. Most lists leave out aliases."""
        return False

    @classmethod
    def description_query(cls, model: str) -> tuple[str, bytes | None] | None:
        """The path and body that ask for what `traits_in` reads, if the protocol has them."""
        return None

    @classmethod
    def traits_in(cls, description: Any) -> Traits:
        return Traits()

    def own_headers(self) -> dict[str, str]:
        """What this request needs in place of the usual headers."""
        return {}

    @abstractmethod
    def path(self) -> str:
        """Percent-encoded, to follow the base URL."""

    @abstractmethod
    def fields(self) -> Fields:
        """All of the body but the prompt. This is what an episode records as sent."""

    @abstractmethod
    def prompt(self) -> Fields:
        """The messages, the tools, and what has them cached."""

    @abstractmethod
    def reader(self, sent: Fields) -> ReplyReader: ...

    def corrected_by(self, fault: Fault) -> Traits:
        """The traits, changed if the fault shows one of them to be wrong."""
        if fault.refuses_request:
            if self.traits.takes_hints and fault.mentions("cache_control|prompt_cache_key|encrypted.content"):
                return replace(self.traits, takes_hints=False)
            if fault.mentions(r"\bstream"):
                return replace(self.traits, streams=False)
        return self.traits

    @property
    def may_go_on(self) -> bool:
        """Whether the reply may be sent back as a turn, and so needs its blocks."""
        return bool(self.request.tools or self.request.conversation)

    @property
    def cache_key(self) -> str | None:
        """None unless the prompt should be cached."""
        if not (self.request.conversation and self.traits.takes_hints):
            return None
        return hashlib.sha256(self.request.conversation.encode()).hexdigest()[:32]

    def own_blocks(self, message: Message) -> list[Any]:
        """The message as this protocol gave it. Empty if it came from anywhere else."""
        if message.blocks is None or message.blocks.protocol != self.protocol:
            return []
        return msgspec.json.decode(message.blocks.json, type=list[Any])

    def system_and_turns(self) -> tuple[list[str], list[Message]]:
        """For protocols that keep system text apart, and that need at least one turn."""
        system = [m.content for m in self.request.messages if m.role == "system" and m.content]
        turns = [message for message in self.request.messages if message.role != "system"]
        if system and not turns:
            turns = [Message("user", system.pop())]
        return system, turns

    def called_names(self) -> dict[str | None, str]:
        """Each call's tool by the call's id, for protocols whose results name their tool."""
        return {call.id: call.name for message in self.request.messages for call in message.tool_calls}


def chosen(**fields: Any) -> Fields:
    return {name: value for name, value in fields.items() if value is not None}


def schema_of(function: Function) -> Fields:
    return function.parameters or {"type": "object", "properties": {}}


def arguments_object(call: ToolCall) -> Fields:
    """Providers refuse a conversation that holds malformed arguments, so those go back inside an object."""
    parsed = call.parsed_arguments()
    return {"malformed_arguments": call.arguments} if parsed is None else parsed
