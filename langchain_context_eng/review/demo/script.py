"""The scripted model. Like a real one, it knows nothing but the request that it is sent."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any
from uuid import uuid4

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage

from ...history.pages import INDEX_HANDLE, RECALL_TOOL
from ...messages.calls import calls_of
from ..replay.stand_ins import ChatReplay
from .job import SERVICES

_WANTED = "I need to see `{}` again."


def call(name: str, text: str = "", /, **args: Any) -> AIMessage:
    return AIMessage(text, tool_calls=[{"name": name, "args": args, "id": f"call_{uuid4().hex[:8]}"}])


def last_call(messages: Sequence[BaseMessage]) -> tuple[str, Any]:
    """The name and arguments of the newest call in the request."""
    calls = [made for message in messages for made in calls_of(message)]
    return (calls[-1].name, calls[-1].args) if calls else ("", {})


def recall_call(messages: Sequence[BaseMessage], source: str) -> AIMessage:
    """Asks for the result of a call, such as `read_log ledger-db`, or for the index that gives its handle."""
    for line in "\n".join(message.text for message in messages).splitlines():
        if source in line and (handle := re.search(r"\bh\d{9,}", line)):
            return call(RECALL_TOOL, _WANTED.format(source), handle=handle[0])
    more = re.search(rf'"{INDEX_HANDLE}", offset=(\d+)', messages[-1].text)
    return call(RECALL_TOOL, _WANTED.format(source), handle=INDEX_HANDLE, offset=int(more[1]) if more else 0)


def investigate(messages: Sequence[BaseMessage]) -> AIMessage:
    name, args = last_call(messages)
    if not name:
        return call("list_services")
    read = SERVICES.index(args["service"]) + 1 if name == "read_log" else 0
    if name != RECALL_TOOL and read < len(SERVICES):
        return call("read_log", "Nothing there explains it." if read else "", service=SERVICES[read])
    shown = "\n".join(message.text for message in messages)
    suspect = re.search(r"since (\S+) reloaded", shown)
    if suspect and (line := re.search(r"\d\d:\d\d:\d\d \w+ settings reloaded: .*", shown)):
        return AIMessage(f"{suspect[1]} ran out of connections after its settings changed: {line[0]}")
    if suspect and name != RECALL_TOOL:
        return call(RECALL_TOOL, query="settings reloaded")
    return AIMessage("I could not find the cause.")


def scripted_model(script: Callable[[list[BaseMessage]], AIMessage] = investigate) -> BaseChatModel:
    """A chat model that takes tools, and replies with `script(request)`."""
    return ChatReplay(respond=lambda tools, messages, marks: script(messages), cache=False)
