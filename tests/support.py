"""A scripted model, made-up histories, and the three entry points behind one interface."""

import asyncio
import random
import re
import time
from typing import Any

import pytest
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, create_react_agent, tools_condition
from pydantic import Field

from langchain_context_eng import (
    ContextMiddleware,
    ContextPipeline,
    ContextState,
    Scanner,
    create_pre_model_hook,
    recall_context,
)
from langchain_context_eng.tokens.counter import DEFAULT_COUNTER

from .providers import Reply

ENTRY_POINTS = ("middleware", "hook", "pipeline")
each_entry = pytest.mark.parametrize("entry", ENTRY_POINTS)
TASK = "Move the billing service to the new queue."
RULE = "Never touch anything under legacy/payments."
SECTIONS = ("Session Intent", "Files Modified", "Decisions Made", "Current State", "Next Steps")
PASSAGES = "[Earlier passages"
HANDLE = re.compile(r"\bh\d{9,18}\b")
WORDS = re.findall(r"\w+", "the queue worker reads each invoice and then writes one row to our ledger table")


class Scripted(BaseChatModel):
    """`script(messages)` gives each reply. Requests and the tools bound for them are kept."""

    script: Any = lambda messages: "Done."
    # LangChain takes a model's repr on every call.
    requests: list = Field(default_factory=list, repr=False)
    bound: list = Field(default_factory=list, repr=False)
    tools: list = Field(default_factory=list, repr=False)

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **kwargs):
        return self.model_copy(update={"tools": [convert_to_openai_tool(each) for each in tools]})

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        self.requests.append(messages)
        self.bound.append(self.tools)
        reply = self.script(messages)
        message = AIMessage(reply) if isinstance(reply, str) else reply
        return ChatResult(generations=[ChatGeneration(message=message)])


class Shouting(Scanner):
    def scan_messages(self, messages, tools=None):
        loud = [
            m.model_copy(update={"content": m.text.upper() + "!"}) if m.type == "human" else m
            for m in messages
        ]
        return {"passed": True, "rewritten_messages": loud}


def prose(words, seed=0):
    return " ".join(random.Random(seed).choices(WORDS, k=words))


def call(name, id, text="", /, **args):
    return AIMessage(text, tool_calls=[{"name": name, "args": args, "id": id}])


def contents_of(path, words=400):
    return f"# {path}\n{prose(words, path)}\nchecksum_{sum(path.encode())}"


@tool
def read_file(path: str) -> str:
    """Returns the text of a file."""
    return contents_of(path)


@tool
def write_file(path: str, text: str) -> str:
    """Writes a file, and returns a confirmation."""
    return "OK"


def job_step(number):
    """Three reads, then a write."""
    said = f"Step {number}. {prose(12, number)}."
    if number % 4 == 3:
        return call("write_file", f"c{number}", said, path=f"out/part_{number}.py", text=prose(150, number))
    return call("read_file", f"c{number}", said, path=f"src/module_{number}.py")


def job(steps):
    """A script that takes that many tool steps, and then answers."""
    numbers = iter(range(steps))
    return lambda messages: "Done." if (number := next(numbers, None)) is None else job_step(number)


def history(steps, words=400):
    """What `job(steps)` leaves, up to its last result."""
    messages = [HumanMessage(TASK)]
    for number in range(steps):
        reply = job_step(number)
        (made,) = reply.tool_calls
        text = contents_of(made["args"]["path"], words) if made["name"] == "read_file" else "OK"
        messages += [reply, ToolMessage(text, tool_call_id=made["id"], name=made["name"])]
    return messages


def replies(steps):
    made = map(job_step, range(steps))
    return [*(Reply(m.text, [(c["name"], c["args"]) for c in m.tool_calls]) for m in made), "Done."]


def summary(state="All is going well.", sections=SECTIONS):
    return "\n".join(f"## {name}\n{state}" for name in sections)


def numbered():
    """A summariser whose summaries can be told apart."""
    model = Scripted(script=lambda messages: summary(f"Edition {len(model.requests)}."))
    return model


def talk(turns, words=120):
    pairs = (
        [HumanMessage(f"Question {n}?"), AIMessage(f"Answer {n}. {prose(words, n)}")] for n in range(turns)
    )
    return [*(message for pair in pairs for message in pair), HumanMessage("And now?")]


def rate_limited(messages):
    raise ConnectionError("429: try again in 1ms")


BAD = {
    "empty": lambda messages: " ",
    "all reasoning": lambda messages: f"<think>{summary()}</think>",
    "cut off": lambda messages: AIMessage(summary("Junk"), response_metadata={"finish_reason": "length"}),
    "cut off silently": lambda messages: summary("Junk").removesuffix("Junk"),
    "missing a section": lambda messages: summary("Junk", SECTIONS[1:]),
    "refusing": lambda messages: "I'm sorry, I can't help with that Junk.",
    "inventing": lambda messages: summary("Junk: edited src/imaginary.py."),
    "too long": lambda messages: summary("Junk " + prose(3_000)),
    "raising": rate_limited,
    "hanging": lambda messages: time.sleep(0.3) or summary("Junk"),
}


def build_agent(entry, model, /, tools=(read_file, write_file), system=None, checkpointer=None, **options):
    """A real agent behind one entry point. Returns it, and the middleware, hook or pipeline."""
    checkpointer = InMemorySaver() if checkpointer is None else checkpointer
    if entry == "middleware":
        ours = ContextMiddleware(**options)
        return create_agent(
            model, tools, system_prompt=system, middleware=[ours], checkpointer=checkpointer
        ), ours
    tools = [*tools, recall_context] if tools else []
    if entry == "hook":
        ours = create_pre_model_hook(tools=tools, system_prompt=system, **options)
        graph = create_react_agent(
            model,
            tools,
            prompt=system,
            pre_model_hook=ours,
            state_schema=ContextState,
            checkpointer=checkpointer,
        )
        return graph, ours
    ours = ContextPipeline(tools=tools, **options)
    front = [SystemMessage(system)] if system else []
    chain = (
        (lambda state: [*front, *state["messages"]]) | ours | (model.bind_tools(tools) if tools else model)
    )
    return tool_loop(chain, tools, checkpointer), ours


def tool_loop(chain, tools, checkpointer):
    graph = StateGraph(MessagesState)
    graph.add_node("model", chain | (lambda reply: {"messages": [reply]}))
    graph.add_node("tools", ToolNode(tools))
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    return graph.compile(checkpointer=checkpointer)


def thread(name="t", **more):
    return {"configurable": {"thread_id": name}, "recursion_limit": 20_000, **more}


def ask(agent, messages, config=None, mode="sync"):
    """Runs the agent on more messages, and returns the thread's whole history."""
    given = {"messages": [HumanMessage(messages)] if isinstance(messages, str) else messages}
    config = config or thread()
    if mode == "async":
        return asyncio.run(agent.ainvoke(given, config))["messages"]
    return agent.invoke(given, config)["messages"]


def tokens(messages, tools=()):
    return sum(map(DEFAULT_COUNTER.message, messages)) + (DEFAULT_COUNTER.tools(tools) if tools else 0)


def shown(messages):
    """All the text of a request."""
    return "\n".join(f"{m.text} {[c['args'] for c in getattr(m, 'tool_calls', ())] or ''}" for m in messages)


def wire(messages):
    return [
        (m.type, m.content, getattr(m, "tool_calls", None), getattr(m, "tool_call_id", None))
        for m in messages
    ]


def without_passages(messages):
    """A request less what selection put in the user's last turn, which the next turn withdraws."""

    def plain(message):
        if message.type != "human" or PASSAGES not in message.text:
            return message
        content = message.content
        own = content.partition(f"\n\n{PASSAGES}")[0] if isinstance(content, str) else content[:-1]
        return message.model_copy(update={"content": own})

    return list(map(plain, messages))


def assert_valid(messages):
    """What strict providers demand, checked without the product's code."""
    turns = list(messages)
    while turns and turns[0].type == "system":
        turns.pop(0)
    assert turns and turns[0].type == "human", "the first turn is not the user's"
    waiting, used = set(), set()
    first_reply = next((n for n, message in enumerate(turns) if message.type == "ai"), len(turns))
    for place, message in enumerate(turns):
        # Told of no model, and with no reply to go by, an entry point leaves one just before the first reply.
        ends_the_opening = all(m.type == "system" for m in turns[place:first_reply]) and place < first_reply
        assert message.type != "system" or ends_the_opening, "a system message among the turns"
        calls = [*getattr(message, "tool_calls", ()), *getattr(message, "invalid_tool_calls", ())]
        media = isinstance(message.content, list) and any(b.get("type") == "image" for b in message.content)
        assert calls or media or message.text.strip(), "an empty turn"
        if message.type == "tool":
            assert message.tool_call_id in waiting, "a result without a call"
            waiting.remove(message.tool_call_id)
            continue
        assert not waiting, "a call without a result"
        for made in calls:
            assert made["id"] and made["id"] not in used, "a call id is empty or repeated"
            used.add(made["id"])
            waiting.add(made["id"])
    assert not waiting, "a call without a result"
