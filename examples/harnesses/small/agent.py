"""A harness with no dependencies. It checks its draft answer, or in a workspace runs the model's commands."""

import json
import os
import subprocess
import urllib.request
from pathlib import Path
from typing import Any

Message = dict[str, Any]

PARAMETERS = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}
SHELL = {"type": "function", "function": {"name": "bash", "parameters": PARAMETERS}}
CHECK = "Check that answer, and then give your final one in the form that was asked for."


def ask(messages: list[Message], **options: Any) -> Message:
    request = urllib.request.Request(
        os.environ["OPENAI_BASE_URL"] + "/chat/completions",
        json.dumps({"model": os.environ["RUNSTONE_MODEL"], "messages": messages, **options}).encode(),
        {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"], "Content-Type": "application/json"},
    )
    with urllib.request.urlopen(request) as response:
        messages.append(json.load(response)["choices"][0]["message"])
    return messages[-1]


def run(arguments: str) -> str:
    try:
        command = json.loads(arguments)["command"]
        ran = subprocess.run(command, shell=True, capture_output=True, errors="replace", timeout=120)
    except (ValueError, KeyError, TypeError, subprocess.TimeoutExpired) as error:
        return f"Error: {error!r}"
    return (ran.stdout + ran.stderr)[-10_000:] or "No output."


def main() -> None:
    messages = [{"role": "user", "content": Path(os.environ["RUNSTONE_INSTRUCTION"]).read_text("utf-8")}]
    if answer_file := os.environ.get("RUNSTONE_ANSWER"):
        ask(messages)
        messages.append({"role": "user", "content": CHECK})
        Path(answer_file).write_text(ask(messages)["content"] or "", "utf-8")
        return
    while calls := ask(messages, tools=[SHELL]).get("tool_calls"):
        for call in calls:
            output = run(call["function"]["arguments"])
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": output})


if __name__ == "__main__":
    main()
