"""Running one tool call on a history, and scripts made of steps."""

import asyncio
import json
from itertools import count

from langchain_core.messages import AIMessage, ToolMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode

from .support import call, thread

_ids = count()


def calling(name, /, **args):
    return call(name, f"m{next(_ids)}", **args)


def exchange(name, result, /, **args):
    reply = calling(name, **args)
    return [reply, ToolMessage(result, tool_call_id=reply.tool_calls[0]["id"], name=name)]


def in_turn(*replies):
    """Each is a reply, or a function from the request to one. The last repeats."""
    numbers = count()

    def script(messages):
        reply = replies[min(next(numbers), len(replies) - 1)]
        return reply(messages) if callable(reply) else reply

    return script


class Bench:
    """A real `ToolNode` on a history that grows with each call."""

    def __init__(self, tools, messages, store=None, name="t", mode="sync", **wrappers):
        self.messages, self._config, self._mode = list(messages), thread(name), mode
        graph = StateGraph(MessagesState).add_node("tools", ToolNode(tools, **wrappers))
        self._graph = graph.add_edge(START, "tools").compile(store=store)

    def use(self, name, /, **args):
        return self.together((name, args))[0]

    def together(self, *calls):
        reply = AIMessage("", tool_calls=[calling(name, **args).tool_calls[0] for name, args in calls])
        given = {"messages": [*self.messages, reply]}, self._config
        state = (
            asyncio.run(self._graph.ainvoke(*given)) if self._mode == "async" else self._graph.invoke(*given)
        )
        self.messages = state["messages"]
        return self.messages[-len(calls) :]


def text_in(body):
    return json.dumps(body, ensure_ascii=False)
