"""A marker that the model copies into a call never reaches the tool."""

import re

import pytest
from langchain.agents import create_agent
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, create_react_agent, tools_condition

from langchain_context_eng import (
    ContextMiddleware,
    ContextPipeline,
    ContextState,
    MarkerGuard,
    create_pre_model_hook,
    recall_context,
)

from .support import HANDLE, Scripted, ask, call, each_entry, history, shown


def agent_for(entry, model, saved):
    @tool
    def save(files: list[dict]) -> str:
        """Saves files, and returns a confirmation."""
        saved.extend(each["text"] for each in files)
        return "Saved."

    if entry == "middleware":
        return create_agent(model, [save], middleware=[ContextMiddleware(model_limit=6_000)])
    guard, tools = MarkerGuard(), [save, recall_context]
    node = ToolNode(tools, wrap_tool_call=guard.wrap_tool_call, awrap_tool_call=guard.awrap_tool_call)
    if entry == "hook":
        hook = create_pre_model_hook(6_000, tools=tools)
        return create_react_agent(model, node, pre_model_hook=hook, state_schema=ContextState)
    chain = ContextPipeline(6_000, tools=tools) | model | (lambda reply: {"messages": [reply]})
    graph = StateGraph(MessagesState).add_node("model", chain).add_node("tools", node)
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    return graph.compile()


def saving(text_for):
    def script(messages):
        if messages[-1].name == "save":
            return "Done."
        return call("save", "s", files=[{"text": f"import os\n{text_for(shown(messages))}\n"}])

    return Scripted(script=script)


def marker_in(text):
    return re.search(rf"\[[^\[\n]*{HANDLE.pattern}[^\n]*\]", text)[0]


@each_entry
@pytest.mark.parametrize("mode", ["sync", "async"])
@pytest.mark.parametrize("given", [history(3, 2_500), history(1, 9_000)], ids=["masked", "shortened"])
def test_a_copied_marker_is_refused_with_the_way_to_the_text(entry, mode, given):
    saved = []
    *_, attempt, refusal, _ = ask(agent_for(entry, saving(marker_in), saved), given, mode=mode)
    handle = HANDLE.search(str(attempt.tool_calls))[0]
    assert not saved and refusal.status == "error" and f'recall_context(handle="{handle}")' in refusal.text


@each_entry
@pytest.mark.parametrize(
    "text_for",
    [
        lambda sent: HANDLE.sub("h123456789012345", marker_in(sent)),
        lambda sent: f'ids = ["{HANDLE.search(sent)[0]}"]',
        lambda sent: "[Tool output masked]",
    ],
    ids=["another thread's", "a bare handle", "no handle"],
)
def test_what_only_looks_like_a_marker_passes(entry, text_for):
    saved = []
    assert ask(agent_for(entry, saving(text_for), saved), history(3, 2_500))[-2].text == "Saved." and saved
