"""Harnesses of a few lines, for tests."""

import textwrap
from pathlib import Path

import msgspec

from runstone.sandbox.harness.source import HarnessSource
from runstone.sandbox.workspace.task import TaskFile

EXAMPLE = Path(__file__).parents[2] / "examples/harnesses/small"

# `ask` gives a reply's text, or an error's status. `http.client` takes a third of `urllib`'s time to load.
_PRELUDE = """
import http.client, json, os, socket, sys, time
task = open(os.environ["RUNSTONE_INSTRUCTION"]).read()

def ask(said, key=os.environ["OPENAI_API_KEY"], path="/v1/chat/completions", **fields):
    connection = http.client.HTTPConnection(os.environ["ANTHROPIC_BASE_URL"].removeprefix("http://"))
    body = {"model": "dearer", "messages": [{"role": "user", "content": said}], **fields}
    connection.request("POST", path, json.dumps(body), {"Authorization": "Bearer " + key})
    response = connection.getresponse()
    found = json.load(response)
    return found["choices"][0]["message"]["content"] if response.status == 200 else response.status

def answer(text):
    with open(os.environ.get("RUNSTONE_ANSWER", "/app/answer"), "w") as file:
        file.write(str(text))
"""


async def publish_harness(api, name, program, **fields):
    files = (TaskFile("agent.py", (_PRELUDE + textwrap.dedent(program)).encode()),)
    source = HarnessSource(name, "python3 -S /harness/agent.py", files=files, **fields)
    return await api.post("/api/harnesses", msgspec.to_builtins(source))


def questions(slug, *prompts, visibility="private", **fields):
    """Each prompt is its case's id too, and every answer is `yes`."""
    cases = [{"id": each, "prompt": each, "expected": "yes", "visibility": visibility} for each in prompts]
    return {"slug": slug, "title": "Questions", "judge": {"type": "exact"}, "cases": cases} | fields
