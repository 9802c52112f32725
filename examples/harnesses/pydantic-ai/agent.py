"""A Pydantic AI agent with one tool."""

import os
from pathlib import Path

from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel

agent = Agent(OpenAIChatModel(os.environ["RUNSTONE_MODEL"]))


@agent.tool_plain
def add(a: int, b: int) -> int:
    """Add two whole numbers."""
    return a + b


result = agent.run_sync(Path(os.environ["RUNSTONE_INSTRUCTION"]).read_text("utf-8"))
Path(os.environ["RUNSTONE_ANSWER"]).write_text(result.output, "utf-8")
