"""An OpenAI Agents SDK agent with a shell: on Responses, or with the argument `chat` on streamed chat."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

from agents import Agent, Runner, function_tool, set_default_openai_api


@function_tool
def bash(command: str) -> str:
    """Run a shell command, and return its output."""
    ran = subprocess.run(command, shell=True, capture_output=True, errors="replace", timeout=120)
    return (ran.stdout + ran.stderr)[-10_000:]


async def main() -> None:
    agent = Agent(name="Engineer", model=os.environ["RUNSTONE_MODEL"], tools=[bash])
    task = Path(os.environ["RUNSTONE_INSTRUCTION"]).read_text("utf-8")
    if "chat" in sys.argv:
        set_default_openai_api("chat_completions")
        async for _ in Runner.run_streamed(agent, task, max_turns=100).stream_events():
            pass
    else:
        await Runner.run(agent, task, max_turns=100)


asyncio.run(main())
