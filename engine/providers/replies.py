"""Make what a provider said fit for the log: joined, bounded, free of keys, and priced."""

from collections.abc import Sequence

import msgspec

from runstone.engine.domain.generation import MAX_ANSWER_BYTES, ProviderBlocks, Reply, ToolCall, Usage
from runstone.engine.providers.adapters.base import MADE_UP_ID, Adapter, Fields
from runstone.engine.providers.adapters.reader import ReplyReader, Tokens
from runstone.engine.providers.redaction import Secrets
from runstone.engine.providers.settings import MAX_MODEL_LENGTH, Price
from runstone.engine.providers.tool_names import ToolNames


def reply_from(
    parts: Sequence[ReplyReader],
    adapter: Adapter,
    names: ToolNames,
    secrets: Secrets,
    sent: Fields,
    *,
    latency_ms: int,
    retries: int,
) -> Reply:
    """`parts` are the responses that make up one reply: more than one only where it was continued."""
    last, struck = parts[-1], secrets.struck_from
    said = struck("".join(piece for part in parts for piece in part.text))
    text = _within(MAX_ANSWER_BYTES, said)
    reasoning = struck("".join(piece for part in parts for piece in part.reasoning))
    calls, all_calls_fit = _tool_calls(parts, names, secrets, text, len(adapter.request.messages))
    cut = len(text) < len(said) or not all_calls_fit
    answered_by = struck(last.model)[:MAX_MODEL_LENGTH] if isinstance(last.model, str) else ""
    tokens = sum((part.tokens() for part in parts[1:]), parts[0].tokens())
    usage = Usage(
        finish_reason="length" if cut else last.finish_reason or "other",
        answered_by=answered_by if answered_by and answered_by.isprintable() else None,
        input_tokens=tokens.input,
        output_tokens=tokens.output,
        cost_nanodollars=cost_of(tokens, adapter.provider.prices.get(adapter.model)),
        latency_ms=latency_ms,
        retries=retries,
        hit_stop_string=last.hit_stop_string,
        cache_read_tokens=tokens.cache_read,
        cache_write_tokens=tokens.cache_write,
        cache_write_1h_tokens=tokens.cache_write_1h,
    )
    blocks = None
    # An interrupted reply's blocks are unsigned or half written, and no provider would take them back.
    if adapter.may_go_on and not (cut or last.interrupted):
        own = [block for part in parts for block in part.blocks()]
        blocks = ProviderBlocks(adapter.protocol, struck(msgspec.json.encode(own).decode())) if own else None
    return Reply(text, usage, _within(MAX_ANSWER_BYTES, reasoning) or None, sent, calls, blocks)


def _tool_calls(
    parts: Sequence[ReplyReader], names: ToolNames, secrets: Secrets, text: str, turn: int
) -> tuple[tuple[ToolCall, ...], bool]:
    """The calls that fit beside the text, each with an id of its own, and whether that is all of them."""
    calls: dict[str, ToolCall] = {}
    room, struck = MAX_ANSWER_BYTES - len(text.encode()), secrets.struck_from
    for draft in (draft for part in parts for draft in part.calls):
        usable = draft.id and draft.id not in calls
        call_id = struck(draft.id) if usable else f"{MADE_UP_ID}{turn}_{len(calls)}"
        name, written = names.original(struck(draft.name)), struck("".join(draft.arguments))
        room -= len(call_id.encode()) + len(name.encode())
        if room < 0:
            return tuple(calls.values()), False
        calls[call_id] = ToolCall(call_id, name, _within(room, written))
        room -= len(written.encode())
    return tuple(calls.values()), room >= 0


def _within(limit: int, text: str) -> str:
    return text if len(text) * 4 <= limit else text.encode()[:limit].decode(errors="ignore")


def cost_of(tokens: Tokens, price: Price | None) -> int | None:
    """In nanodollars."""
    if price is None or tokens.input is None or tokens.output is None:
        return None
    uncached = max(0, tokens.input - tokens.cache_read - tokens.cache_write)
    # Each with its price, and what multiple of the price of input it costs where it has none.
    cached = (
        (tokens.cache_read, price.cache_read, 1),
        (max(0, tokens.cache_write - tokens.cache_write_1h), price.cache_write, 1.25),
        (tokens.cache_write_1h, price.cache_write_1h, 2),
    )
    microdollars = uncached * price.input + tokens.output * price.output
    microdollars += sum(count * (price.input * times if own is None else own) for count, own, times in cached)
    return round(microdollars * 1000)
