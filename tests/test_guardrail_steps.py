"""A guarded graph may take as many steps as it may by itself."""

import asyncio

import pytest
from langgraph.errors import GraphRecursionError
from langgraph.graph import END, START, MessagesState, StateGraph

from langchain_context_eng import GuardrailMiddleware, context_check

GIVEN = {"messages": ["Go."]}


def looping(steps):
    graph = StateGraph(MessagesState).add_node("work", lambda state: {"messages": [("ai", "More.")]})
    graph.add_conditional_edges("work", lambda state: "work" if len(state["messages"]) <= steps else END)
    return graph.add_edge(START, "work").compile()


async def drained(stream):
    return [chunk async for chunk in stream]


WAYS = {
    "invoke": lambda agent, config: agent.invoke(GIVEN, config),
    "ainvoke": lambda agent, config: asyncio.run(agent.ainvoke(GIVEN, config)),
    "stream": lambda agent, config: list(agent.stream(GIVEN, config)),
    "astream": lambda agent, config: asyncio.run(drained(agent.astream(GIVEN, config))),
    "events": lambda agent, config: asyncio.run(drained(agent.astream_events(GIVEN, config))),
    "batch": lambda agent, config: agent.batch([GIVEN], config),
}


def finishes(way, agent, config):
    try:
        way(agent, config)
    except GraphRecursionError:
        return False
    return True


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
@pytest.mark.parametrize(("own", "given"), [(None, None), (28, None), (50, None), (50, 25), (10, 50)])
def test_the_limit_is_the_graphs_own(way, own, given):
    graph = looping(30).with_config(recursion_limit=own) if own else looping(30)
    config = {"recursion_limit": given} if given else None
    guarded = GuardrailMiddleware(graph, [context_check(lambda messages: False)])
    assert finishes(way, guarded, config) == finishes(way, graph, config)


def test_a_long_run_finishes():
    assert len(GuardrailMiddleware(looping(40)).invoke(GIVEN)["messages"]) == 41
