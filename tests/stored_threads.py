"""Threads as a release stores them. `python -m tests.stored_threads` adds those of a new format."""

import json
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import NamedTuple

from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain_core.messages import HumanMessage, ToolMessage, messages_to_dict
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore

from langchain_context_eng import (
    ContextMiddleware,
    HandleScanner,
    Scanner,
    SelectionScanner,
    ToolOutputOffloadScanner,
    recall,
)

from .support import (
    HANDLE,
    TASK,
    Scripted,
    ask,
    build_agent,
    call,
    job,
    prose,
    read_file,
    shown,
    summary,
    talk,
    thread,
    write_file,
)

FOLDER = Path(__file__).parent / "stored" / "threads"
WINDOW = 2_600
SECRET = "key_7f3a91"
SUMMARISED = "Half is done."


def scrubbed(messages):
    return [
        m.model_copy(update={"content": m.text.replace(SECRET, "[redacted]")}) if SECRET in m.text else m
        for m in messages
    ]


class Scrubbing(Scanner):
    def scan_messages(self, messages, tools=None):
        return {"passed": True, "rewritten_messages": scrubbed(messages)}


@wrap_model_call
def scrubbing(request, handler):
    return handler(request.override(messages=scrubbed(request.messages)))


def summarizer():
    return Scripted(script=lambda m: summary(f"The key is {SECRET}." if SECRET in shown(m) else SUMMARISED))


def thinking(steps):
    script, numbers = job(steps), count()

    def reply(messages):
        made = script(messages)
        thought = {"type": "thinking", "thinking": prose(20), "signature": f"stored_{next(numbers)}"}
        return made.model_copy(update={"content": [thought, {"type": "text", "text": made.text}]})

    return reply


def with_a_secret():
    return [
        HumanMessage(TASK),
        call("vault", "v", entry="deploy"),
        ToolMessage(
            f"{prose(100)}. The deploy key is {SECRET}. {prose(200)}", tool_call_id="v", name="vault"
        ),
    ]


class Setup(NamedTuple):
    entry: str
    turns: Callable[[], list]
    options: Callable[[], dict] = dict
    steps: int = 0


SETUPS = {
    "chat": Setup(
        "middleware", lambda: [talk(24), "More?"], lambda: {"tools": (), "summarizer": summarizer()}
    ),
    "dropped-turns": Setup(
        "hook", lambda: [talk(22, 60), *(prose(300, n) for n in range(9))], lambda: {"tools": ()}
    ),
    "offload": Setup(
        "hook",
        lambda: [TASK],
        lambda: {"scanners": [ToolOutputOffloadScanner(300, store=InMemoryStore())]},
        3,
    ),
    "passages": Setup(
        "hook",
        lambda: [with_a_secret(), "Which deploy key was in the vault?"],
        lambda: {"scanners": [SelectionScanner(), HandleScanner(300)]},
        7,
    ),
    "rewriter": Setup("hook", lambda: [with_a_secret()], lambda: {"scanners": [Scrubbing()]}, 7),
    "outer-redactor": Setup("outer", lambda: [with_a_secret()], steps=7),
    "thinking": Setup("middleware", list, steps=9),
}


def agent_for(kind, model, **changes):
    setup = SETUPS[kind]
    options = {"model_limit": WINDOW, **setup.options(), **changes}
    if setup.entry != "outer":
        return build_agent(setup.entry, model, **options)[0]
    middleware = [scrubbing, ContextMiddleware(**options)]
    return create_agent(model, [read_file, write_file], middleware=middleware, checkpointer=InMemorySaver())


def sample(kind):
    """The one with thinking stops in the middle of its tool loop."""
    setup = SETUPS[kind]
    model = Scripted(script=(thinking if kind == "thinking" else job)(setup.steps))
    agent = agent_for(kind, model)
    for turn in setup.turns():
        ask(agent, turn)
    for step in range(setup.steps * (kind == "thinking")):
        agent.invoke(None if step else {"messages": [TASK]}, thread(), interrupt_after=["tools"])
    values = agent.get_state(thread()).values
    state = {key: values[key] for key in ("context_progress", "context_decisions") if key in values}
    handles = sorted({handle for request in model.requests for handle in HANDLE.findall(shown(request))})
    return {
        "state": {**state, "messages": messages_to_dict(values["messages"])},
        "requests": len(model.requests),
        "openings": {handle: recall(values["messages"], handle)[:60] for handle in handles},
    }


if __name__ == "__main__":
    for kind in SETUPS:
        made = sample(kind)
        (figures,) = made["state"]["context_progress"].values()
        if not (path := FOLDER / f"{kind}.{figures['version']}.json").exists():
            path.write_text(json.dumps(made) + "\n")
