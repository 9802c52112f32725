"""Replies in each provider's own shape, whole and as streams. test_real_shapes.py checks them by the SDKs."""

import json

ANSWERED_BY = "tiny-2026"
INPUT_TOKENS, OUTPUT_TOKENS = 11, 7
SIGNATURE = "c2lnbmVk"


def reply_body(kind, text, *, cut_off=False, reasoning=None, calls=(), cached=0):
    """`calls` are pairs of a tool's name and its arguments. `cached` of the input tokens were cached."""
    make = {"anthropic": _message, "google-ai": _content, "ollama": _ollama, "responses": _response}
    numbered = [(f"call_{n}", name, arguments) for n, (name, arguments) in enumerate(calls)]
    return make.get(kind, _completion)(text, cut_off, reasoning, numbered, cached)


def stream_of(kind, body):
    """The body as its provider streams it, an event to an item, with every text in two pieces."""
    if kind == "ollama":
        return [json.dumps(line).encode() + b"\n" for line in _ollama_lines(body)]
    if kind == "google-ai":
        return [f"data: {json.dumps(chunk)}\r\n\r\n".encode() for chunk in _content_chunks(body)]
    if kind in ("anthropic", "responses"):
        events = _message_events(body) if kind == "anthropic" else _response_events(body)
        return [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode() for event in events]
    return [f"data: {json.dumps(chunk)}\n\n".encode() for chunk in _chunks(body)] + [b"data: [DONE]\n\n"]


def _halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]] if text else []


def _written(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def _completion(text, cut_off, reasoning, calls, cached):
    message = {"role": "assistant", "content": text} | ({"reasoning_content": reasoning} if reasoning else {})
    if calls:
        message["tool_calls"] = [
            {"id": key, "type": "function", "function": {"name": name, "arguments": _written(arguments)}}
            for key, name, arguments in calls
        ]
    finish = "length" if cut_off else "tool_calls" if calls else "stop"
    usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS, "total_tokens": 18}
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1,
        "model": ANSWERED_BY,
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": usage | {"prompt_tokens_details": {"cached_tokens": cached}},
    }


def _chunks(body):
    head = body | {"object": "chat.completion.chunk", "usage": None}
    (choice,) = body["choices"]
    message = choice["message"]
    deltas = [{"role": "assistant"}]
    deltas += [
        {name: half} for name in ("reasoning_content", "content") for half in _halves(message.get(name))
    ]
    for index, call in enumerate(message.get("tool_calls", ())):
        pieces = [call | {"function": call["function"] | {"arguments": ""}}]
        pieces += [{"function": {"arguments": half}} for half in _halves(call["function"]["arguments"])]
        deltas += [{"tool_calls": [piece | {"index": index}]} for piece in pieces]
    for delta in deltas:
        yield head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield head | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    yield head | {"choices": [], "usage": body["usage"]}


def _response(text, cut_off, reasoning, calls, cached):
    output = []
    if reasoning:
        summary = [{"type": "summary_text", "text": reasoning}]
        output += [{"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": SIGNATURE}]
    if text:
        content = [{"type": "output_text", "text": text, "annotations": []}]
        output += [
            {"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": content}
        ]
    for key, name, arguments in calls:
        output += [{"type": "function_call", "call_id": key, "name": name, "arguments": _written(arguments)}]
    head = {"id": "resp_1", "object": "response", "created_at": 1, "model": ANSWERED_BY, "output": output}
    return head | {
        "status": "incomplete" if cut_off else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if cut_off else None,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": INPUT_TOKENS,
            "input_tokens_details": {"cached_tokens": cached, "cache_write_tokens": 0},
            "output_tokens": OUTPUT_TOKENS,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": 18,
        },
    }


def _response_events(body):
    events = [("created", {"response": body | {"status": "in_progress", "output": [], "usage": None}})]
    for index, item in enumerate(body["output"]):
        events += [("output_item.added", {"output_index": index, "item": item})]
        for part in item.get("content", ()):
            place = {"output_index": index, "item_id": item["id"], "content_index": 0, "logprobs": []}
            events += [("output_text.delta", place | {"delta": half}) for half in _halves(part["text"])]
        events += [("output_item.done", {"output_index": index, "item": item})]
    events += [(body["status"], {"response": body})]
    return [
        {"type": f"response.{name}", "sequence_number": n} | more for n, (name, more) in enumerate(events)
    ]


def _message(text, cut_off, reasoning, calls, cached):
    content = [{"type": "thinking", "thinking": reasoning, "signature": SIGNATURE}] if reasoning else []
    content += [{"type": "text", "text": text}] if text else []
    content += [{"type": "tool_use", "id": key, "name": name, "input": given} for key, name, given in calls]
    usage = {"input_tokens": INPUT_TOKENS - cached, "output_tokens": OUTPUT_TOKENS}
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": ANSWERED_BY, "content": content}
    return head | {
        "stop_reason": "max_tokens" if cut_off else "tool_use" if calls else "end_turn",
        "usage": usage | {"cache_read_input_tokens": cached},
    }


def _message_events(body):
    start = body | {"content": [], "stop_reason": None, "usage": body["usage"] | {"output_tokens": 1}}
    yield {"type": "message_start", "message": start}
    for index, block in enumerate(body["content"]):
        written = [name for name in ("text", "thinking", "signature") if name in block]
        empty = dict.fromkeys(written, "") | ({"input": {}} if "input" in block else {})
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        deltas = [
            {"type": f"{name}_delta", name: piece}
            for name in written
            for piece in ([block[name]] if name == "signature" else _halves(block[name]))
        ]
        if "input" in block:
            halves = _halves(_written(block["input"]))
            deltas += [{"type": "input_json_delta", "partial_json": half} for half in halves]
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    usage = {"output_tokens": OUTPUT_TOKENS, "input_tokens": None}
    yield {"type": "message_delta", "delta": {"stop_reason": body["stop_reason"]}, "usage": usage}
    yield {"type": "message_stop"}


def _content(text, cut_off, reasoning, calls, cached):
    parts = [{"text": reasoning, "thought": True}] if reasoning else []
    parts += [{"text": text}] if text else []
    for place, (_, name, given) in enumerate(calls):
        signed = {"thoughtSignature": SIGNATURE} if place == 0 else {}
        parts += [{"functionCall": {"name": name, "args": given}} | signed]
    content = {"role": "model"} | ({"parts": parts} if parts else {})
    usage = {
        "promptTokenCount": INPUT_TOKENS,
        "candidatesTokenCount": OUTPUT_TOKENS - 2,
        "thoughtsTokenCount": 2,
    }
    return {
        "candidates": [{"content": content, "finishReason": "MAX_TOKENS" if cut_off else "STOP"}],
        "modelVersion": ANSWERED_BY,
        "usageMetadata": usage | {"cachedContentTokenCount": cached},
    }


def _content_chunks(body):
    (candidate,) = body["candidates"]
    for part in candidate["content"].get("parts", ()):
        for piece in (
            [{"text": half} for half in _halves(part["text"])] if part.keys() == {"text"} else [part]
        ):
            yield {"candidates": [{"content": {"role": "model", "parts": [piece]}}]}
    yield body | {"candidates": [candidate | {"content": {"role": "model", "parts": [{"text": ""}]}}]}


def _ollama(text, cut_off, reasoning, calls, _):
    message = {"role": "assistant", "content": text} | ({"thinking": reasoning} if reasoning else {})
    if calls:
        message["tool_calls"] = [{"function": {"name": name, "arguments": given}} for _, name, given in calls]
    end = {"done": True, "done_reason": "length" if cut_off else "stop", "eval_count": OUTPUT_TOKENS}
    return {"model": ANSWERED_BY, "message": message, "prompt_eval_count": INPUT_TOKENS} | end


def _ollama_lines(body):
    message, empty = body["message"], {"role": "assistant", "content": ""}
    pieces = [{name: half} for name in ("thinking", "content") for half in _halves(message.get(name))]
    pieces += [{"tool_calls": [call]} for call in message.get("tool_calls", ())]
    for piece in pieces:
        yield {"model": body["model"], "message": empty | piece, "done": False}
    yield body | {"message": empty}
