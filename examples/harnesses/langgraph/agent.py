"""A LangGraph agent with one tool."""

import os
from pathlib import Path

from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition


@tool
def add(a: int, b: int) -> int:
    """Add two whole numbers."""
    return a + b


model = ChatOpenAI(model=os.environ["RUNSTONE_MODEL"]).bind_tools([add])
graph = StateGraph(MessagesState)
graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
graph.add_node("tools", ToolNode([add]))
graph.add_edge(START, "model")
graph.add_conditional_edges("model", tools_condition)
graph.add_edge("tools", "model")

task = Path(os.environ["RUNSTONE_INSTRUCTION"]).read_text("utf-8")
result = graph.compile().invoke({"messages": [("user", task)]})
Path(os.environ["RUNSTONE_ANSWER"]).write_text(result["messages"][-1].text, "utf-8")
