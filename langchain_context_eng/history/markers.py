"""What the model is shown in place of a message."""

from __future__ import annotations

from typing import Any

from langchain_core.messages import BaseMessage

from ..messages.calls import Call, calls_of, with_calls
from ..messages.content import CALL_BLOCKS, as_json, attachments_of, blocks_of
from ..messages.files import main_argument, paths_of
from ..messages.reasoning import without_reasoning
from ..tokens.counter import TokenCounter
from .cuts import Cut
from .entry import Entry
from .pages import RECALL_TOOL, media_of, original_text, page_footer, reopened_page
from .quoting import brief, safe_cut
from .strays import as_data

BULKY_ARGUMENT = 240
"""Characters. Shorter arguments are commands, paths and queries, which say what the call was."""
_PREVIEW = 40


def cut_down(entry: Entry, cut: Cut, counter: TokenCounter) -> Entry:
    if cut.kind == "forget_reasoning":
        return entry.replaced_by(without_reasoning(entry.message), counter)
    if cut.kind == "clip":
        return _clipped(entry, cut.keep, counter)
    if entry.role == "assistant":
        return entry.replaced_by(_masked_reply(entry, cut), counter)
    tags = {"offloaded": cut.detail} if cut.kind == "offload" else {}
    return entry.replaced_by(_with_text(entry, _marker(entry, cut)), counter, kind=entry.kind, **tags)


def with_note(entry: Entry, note: str, counter: TokenCounter) -> Entry:
    """Inside the message, since strict chat templates take no user turn after a result or a user turn."""
    content = entry.message.content
    noted = f"{content}\n\n{note}" if isinstance(content, str) else [*content, {"type": "text", "text": note}]
    return entry.replaced_by(entry.message.model_copy(update={"content": noted}), counter, kind=entry.kind)


def source_of(entry: Entry) -> str:
    """The tool and its main argument."""
    if entry.call is None:
        return brief(entry.message.name or "", _PREVIEW)
    argument = main_argument(entry.call)
    if len(argument) > _PREVIEW and argument in paths_of(entry.call):
        argument = f"…{argument[1 - _PREVIEW :]}"  # the end of a path says more than its start
    return f"{brief(entry.call.name, 64)} {brief(argument, _PREVIEW)}".strip()


def _marker(entry: Entry, cut: Cut) -> str:
    if cut.kind == "summarize":
        tool = brief((entry.call.name if entry.call else entry.message.name) or "a tool", _PREVIEW)
        return f"[Tool output summarized: {len(entry.text)} chars from {tool}] (handle {entry.handle})"
    about = "; ".join(filter(None, (source_of(entry), f"handle {entry.handle}")))
    if cut.kind == "repeat":
        return f"[Tool output masked -- {entry.tokens} tokens; {about}. Superseded by {cut.detail}.]"
    if cut.kind == "offload":
        summary = brief(entry.text, 4 * _PREVIEW)
        return f"[Output saved to {cut.detail}. {entry.tokens} tokens; {about}. Summary: {summary}]"
    what = "Tool output" if entry.kind == "tool" else "Message"
    begins = f" Begins: {brief(entry.text, _PREVIEW)}" if entry.text else ""
    return f"[{what} masked -- {entry.tokens} tokens; {about}.{begins}{_mentions(cut)}]"


def _mentions(cut: Cut) -> str:
    return f" Mentions: {cut.detail}" if cut.detail else ""


def _masked_reply(entry: Entry, cut: Cut) -> BaseMessage:
    """A reply that makes calls loses their bulk and keeps its prose. Any other loses its prose."""
    if not entry.calls:
        return _with_text(entry, _marker(entry, cut), without_reasoning(entry.message))
    mentions = [_mentions(cut)]

    def marker(text: str) -> str:
        listed = mentions.pop() if mentions else ""
        return f"[Argument masked; handle {entry.handle}. Begins: {brief(text, _PREVIEW)}{listed}]"

    def shrunk(value: Any) -> Any:
        text = value if isinstance(value, str) else as_json(value)
        return value if len(text) <= BULKY_ARGUMENT else marker(text)

    calls = [
        call._replace(
            args=shrunk(call.args)
            if isinstance(call.args, str)
            else {k: shrunk(v) for k, v in call.args.items()}
        )
        for call in entry.calls
    ]
    return with_calls(entry.message, calls)


def _clipped(entry: Entry, keep: int, counter: TokenCounter) -> Entry:
    """As much as fits in `keep` tokens, or the bare marker if nothing does. Text goes last."""
    message = entry.message
    if entry.role == "assistant":
        message = without_reasoning(_masked_reply(entry, Cut("mask")) if entry.calls else message)
    if entry.calls and counter.message(_with_text(entry, "", message)) > keep:
        bare = {"masked": f"[Arguments masked; handle {entry.handle}.]"}
        calls = [
            c._replace(args=bare) if len(as_json(c.args)) > BULKY_ARGUMENT else c for c in calls_of(message)
        ]
        message = with_calls(message, calls)
    text = entry.text if entry.role == "assistant" else original_text(entry)
    characters = min(len(text), len(text) * keep // max(counter.text(text), 1))
    while True:
        clipped = entry.replaced_by(
            _with_text(entry, _excerpt(entry, text, characters), message), counter, kind=entry.kind
        )
        if clipped.tokens <= keep or characters == 0:
            return clipped
        characters = int(characters * min(0.9, keep / clipped.tokens))


def _excerpt(entry: Entry, text: str, characters: int) -> str:
    call: Call | None = entry.call
    gone = attachments_of(entry.message) if entry.role == "assistant" else media_of(entry)
    attached = f"\n[Attachments left out; handle {entry.handle}.]" if gone else ""
    if characters == len(text):
        return (text + attached).strip("\n") if attached else text
    if call and call.name == RECALL_TOOL and characters and (page := reopened_page(text, call)):
        # Still a page, only shorter, so that reading on leaves no gap.
        body, handle, offset = page
        end = safe_cut(body, characters) or min(characters, len(body))
        return body[:end] + page_footer(handle, offset + end)
    head = safe_cut(text, characters * 3 // 4)
    tail = safe_cut(text, len(text) - characters // 4, forward=True)
    gap = f"[Shortened from {entry.tokens} tokens; handle {entry.handle}, the rest from offset {head}.]"
    return "\n".join(filter(None, (text[:head], gap, text[tail:]))) + attached


def _with_text(entry: Entry, text: str, message: BaseMessage | None = None) -> BaseMessage:
    """Only text is left, beside a reply's calls and any cache breakpoint."""
    message = message or entry.message
    if entry.kind == "tool" and entry.role != "tool":
        text = as_data(text)
    content: Any = text
    if not isinstance(message.content, str):
        blocks = blocks_of(message)
        block = {"type": "text", "text": text}
        block.update(("cache_control", b["cache_control"]) for b in blocks if "cache_control" in b)
        calls = [each for each in blocks if each.get("type") in CALL_BLOCKS]
        if calls or (text and (len(block) > 2 or entry.role == "assistant")):
            content = [*[block] * bool(text), *calls]
    update = {"content": content, **({"artifact": None} if entry.role == "tool" else {})}
    return message.model_copy(update=update)
