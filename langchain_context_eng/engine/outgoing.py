"""The view's messages, in the form that this provider takes."""

from __future__ import annotations

from langchain_core.messages import BaseMessage

from ..history.entry import Entry
from ..messages.content import Block, blocks_of
from ..messages.model_names import author_of
from ..providers.request_rules import LateSystem, late_system_for
from .call import ModelCall


def outgoing(call: ModelCall) -> list[BaseMessage]:
    """In the view, a late system message is a user turn."""
    messages = call.view.messages
    if not call.log.depends_on_provider:
        return messages
    rejects_blank_text = not call.budget.provider.rules.takes_blank_text
    for place, entry in enumerate(call.view.entries):
        content = entry.message.content
        if entry.kind == "system" and _stays_system(call, place):
            messages[place] = call.log.by_handle[entry.handle].message
        elif rejects_blank_text and entry.calls and isinstance(content, str) and content.isspace():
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


def kept_in_place(call: ModelCall) -> set[int]:
    """The positions, in the history, of the late system messages that need no repair."""
    entries = enumerate(call.view.entries if call.log.depends_on_provider else ())
    return {entry.index for place, entry in entries if entry.kind == "system" and _stays_system(call, place)}


def _stays_system(call: ModelCall, place: int) -> bool:
    entries, allowed = call.view.entries, call.budget.provider.rules.late_system
    given = call.log.by_handle.get(entries[place].handle)
    # A note of ours inside it may quote a tool, which must not gain a system message's authority.
    if entries[place].role != "user" or not given or given.message.content != entries[place].message.content:
        return False
    if allowed is None:
        earlier = (call.log.steps[number].head for number in reversed(range(entries[place].step)))
        allowed = late_system_for(
            next((author_of(e.message) for e in earlier if e.role == "assistant"), None)
        )
    if allowed is not LateSystem.BEFORE_A_REPLY:
        return allowed is LateSystem.ANYWHERE

    def neighbour(places: range) -> str | None:
        return next((entries[n].role for n in places if entries[n].kind != "system"), None)

    before, after = neighbour(range(place, -1, -1)), neighbour(range(place, len(entries)))
    return before in ("user", "tool") and after in ("assistant", None)
