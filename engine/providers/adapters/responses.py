"""OpenAI's Responses API, for the models that Chat Completions turns away."""

from typing import Any

import msgspec
from msgspec import Struct, field

from runstone.engine.domain.generation import FinishReason, Message
from runstone.engine.json_text import decode_json
from runstone.engine.providers.adapters.base import Adapter, Fields, chosen, schema_of
from runstone.engine.providers.adapters.reader import ReplyReader, Tokens, count_at
from runstone.engine.providers.failure import Fault, Unanswered

_INCOMPLETE: dict[str | None, FinishReason] = {
    "max_output_tokens": "length",
    "max_messages": "length",
    "reasoning_deadline_exceeded": "length",
    "content_filter": "content_filter",
}


class Responses(Adapter):
    protocol = "responses"
    probe_path = "/models"

    def path(self) -> str:
        return "/responses"

    def fields(self) -> Fields:
        settings, schema = self.request.settings, self.request.response_schema
        if settings.seed is not None or settings.stop:
            setting = "stop" if settings.stop else "seed"
            raise Fault("setting_refused", f"The Responses API has no {setting}.", setting=setting)
        text = {"format": {"type": "json_schema", "name": "reply", "strict": True, "schema": schema}}
        return chosen(
            model=self.model,
            # Otherwise OpenAI keeps private cases, and shows them in the account's dashboard.
            store=False,
            stream=self.traits.streams or None,
            temperature=settings.temperature,
            top_p=settings.top_p,
            max_output_tokens=settings.max_tokens,
            reasoning={"effort": settings.reasoning_effort} if settings.reasoning_effort else None,
            text=None if schema is None else text,
            include=["reasoning.encrypted_content"] if self.may_go_on and self.traits.takes_hints else None,
        )

    def prompt(self) -> Fields:
        functions = [tool.function for tool in self.request.tools]
        # Unlike Chat Completions, this API makes a tool strict unless told not to.
        tools = [
            chosen(
                type="function",
                name=function.name,
                description=function.description,
                parameters=schema_of(function),
                strict=bool(function.strict),
            )
            for function in functions
        ]
        items = [item for message in self.request.messages for item in self._items(message)]
        return chosen(input=items, tools=tools or None, prompt_cache_key=self.cache_key)

    def reader(self, sent: Fields) -> ReplyReader:
        return _ResponseReader()

    def _items(self, message: Message) -> list[Any]:
        if message.role == "tool":
            return [
                {"type": "function_call_output", "call_id": message.tool_call_id, "output": message.content}
            ]
        if own := self.own_blocks(message):
            return own
        said = [{"role": message.role, "content": message.content}]
        calls = [
            {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}
            for call in message.tool_calls
        ]
        return calls if calls and not message.content else said + calls


class _Content(Struct):
    text: str = ""
    refusal: str = ""


class _Item(Struct):
    type: str
    content: list[_Content] | None = None
    summary: list[_Content] | None = None
    phase: str | None = None
    call_id: str | None = None
    name: str | None = None
    arguments: Any = None


class _Incomplete(Struct):
    reason: str | None = None


class _Response(Struct):
    status: str | None = None
    output: list[Any] = field(default_factory=list)
    incomplete_details: _Incomplete | None = None
    error: Any = None
    model: Any = None
    usage: Any = None


class _Event(Struct):
    type: str = ""
    delta: Any = None
    item: Any = None
    response: _Response | None = None
    error: Any = None


class _ResponseReader(ReplyReader):
    """The last event holds the whole response. Deltas serve only a reply that is interrupted before it."""

    def __init__(self) -> None:
        super().__init__()
        self._items: list[Any] = []

    def event(self, data: bytes) -> None:
        event = decode_json(data, _Event)
        if event.error or event.type == "error":
            raise Unanswered(data)
        match event.type, event.delta:
            case "response.output_text.delta" | "response.refusal.delta", str(piece):
                self.add_text(piece)
            case "response.reasoning_text.delta" | "response.reasoning_summary_text.delta", str(piece):
                self.add_reasoning(piece)
            case "response.output_item.added", _ if (item := _item(event.item)).type == "function_call":
                self.add_call(item.call_id, item.name)
            case "response.function_call_arguments.delta", str(piece) if self.calls:
                self.add_arguments(self.calls[-1], piece)
            case "response.output_item.done", _:
                self.count_unjudged(len(data))
                self._items.append(event.item)
            case "response.completed" | "response.incomplete" | "response.failed", _ if event.response:
                self.ended = True
                self._read(event.response, data)

    def whole(self, body: bytes) -> None:
        self._read(decode_json(body, _Response), body)

    def tokens(self) -> Tokens:
        return Tokens(
            count_at(self.usage, "input_tokens"),
            count_at(self.usage, "output_tokens"),
            count_at(self.usage, "input_tokens_details", "cached_tokens") or 0,
            count_at(self.usage, "input_tokens_details", "cache_write_tokens") or 0,
        )

    def blocks(self) -> list[Any]:
        # Nothing is stored, so reasoning can go back only with its content, and only before what it led to.
        kept = [raw for raw in self._items if raw["type"] != "reasoning" or raw.get("encrypted_content")]
        while kept and kept[-1]["type"] == "reasoning":
            kept.pop()
        return kept

    def _read(self, response: _Response, data: bytes) -> None:
        self.model, self.usage = response.model, response.usage
        self._items = self._items if len(self._items) >= len(response.output) else response.output
        if response.error or response.status in ("failed", "cancelled", "queued", "in_progress"):
            raise Unanswered(data)
        if not (self._items or response.status):
            raise Unanswered(data)
        refused = self._take([_item(raw) for raw in self._items])
        if response.status == "incomplete":
            self.finish_reason = _INCOMPLETE.get(
                (response.incomplete_details or _Incomplete()).reason, "other"
            )
        else:
            self.finish_reason = "content_filter" if refused else "stop"

    def _take(self, items: list[_Item]) -> bool:
        """Put the finished items in the deltas' place. Returns whether the model refused."""
        if items:
            self.text, self.reasoning, self.calls, self.size = [], [], [], 0
        messages = [item for item in items if item.type == "message"]
        said = [item for item in messages if item.phase != "commentary"] or messages
        self.add_text("\n\n".join("".join(c.text or c.refusal for c in item.content or ()) for item in said))
        for item in items:
            if item.type == "function_call":
                self.add_call(item.call_id, item.name, item.arguments)
        thoughts = (item.content or item.summary or () for item in items if item.type == "reasoning")
        self.add_reasoning("\n\n".join(part.text for parts in thoughts for part in parts))
        return any(part.refusal for item in said for part in item.content or ())


def _item(raw: Any) -> _Item:
    return msgspec.convert(raw, _Item)
