"""The view's messages, in the form that this provider takes."""

from __future__ import annotations

from langchain_core.messages import BaseMessage

from ..history.entry import Entry
from ..history.late_system import stays_system
from ..messages.content import Block, blocks_of
from .call import ModelCall


def outgoing(call: ModelCall) -> list[BaseMessage]:
    """In the view, a late system message is a user turn."""
    messages = call.view.messages
    if not call.log.depends_on_provider:
        return messages
    rules = call.budget.provider.rules
    for place, entry in enumerate(call.view.entries):
        content = entry.message.content
        if entry.kind == "system" and stays_system(call.view, place, rules.late_system):
            messages[place] = call.log.by_handle[entry.handle].message
        elif not rules.takes_blank_text and entry.calls and isinstance(content, str) and content.isspace():
            messages[place] = messages[place].model_copy(update={"content": ""})
    # The providers that take cache marks join user turns themselves, and the marks are placed by position.
    provider = call.budget.provider
    may_count_turns = provider.model and not (provider.cache and provider.cache.dialect)
    return _joined(messages, call.view.entries) if may_count_turns else messages


def _joined(messages: list[BaseMessage], entries: list[Entry]) -> list[BaseMessage]:
    """A system message sent as the user's shares its neighbour's turn, since some templates count turns."""
    joined: list[BaseMessage] = []
    follows_a_notice = False
    for message, entry in zip(messages, entries, strict=True):
        is_notice = entry.kind == "system" and message.type == "human"
        joins = is_notice or (follows_a_notice and message.type == "human")
        if joins and joined and joined[-1].type in ("human", "tool"):
            joined[-1] = joined[-1].model_copy(update={"content": _together(joined[-1], message)})
        else:
            joined.append(message)
        follows_a_notice = is_notice and joined[-1].type == "human"
    return joined


def _together(first: BaseMessage, second: BaseMessage) -> str | list[Block]:
    if isinstance(first.content, str) and isinstance(second.content, str):
        return f"{first.content}\n\n{second.content}"
    return blocks_of(first) + blocks_of(second)
