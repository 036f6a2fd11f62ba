"""What the model is shown in place of a message."""

from __future__ import annotations

from itertools import takewhile
from typing import Any

from langchain_core.messages import BaseMessage

from ..messages.calls import Call, with_calls
from ..messages.content import CALL_BLOCKS, attachments_of, blocks_of
from ..messages.files import main_argument, paths_of
from ..messages.reasoning import is_reasoning, is_reasoning_item, without_reasoning
from ..tokens.counter import TokenCounter
from .corpus import about as description_of
from .cuts import Cut
from .entry import Entry
from .outcomes import Outcome, outcome_of
from .pages import RECALL_TOOL, media_of, original_text, page_footer, reopened_page
from .previews import preview_of
from .quoting import brief, safe_cut
from .sentences import ELLIPSIS, excerpt_of
from .strays import as_data

BULKY_ARGUMENT = 240
"""Characters. Shorter arguments are commands, paths and queries, which say what the call was."""
_PREVIEW = 40
_ENDINGS = {"failed": "Failed", "running": "Still running then", "refused": "The user refused"}


def cut_down(entry: Entry, cut: Cut, counter: TokenCounter, task: str = "") -> Entry:
    """`task` is what the user had asked for. A preview shows the parts of a result that bear on it."""
    if cut.kind == "forget_reasoning":
        return entry.replaced_by(without_reasoning(entry.message), counter)
    if cut.kind == "clip":
        return _clipped(entry, cut.keep, counter, task)
    if cut.kind == "excerpt":
        return entry.replaced_by(_shortened_reply(entry, cut, counter), counter)
    if entry.calls:
        return _without_bulk(entry, BULKY_ARGUMENT, counter)
    if entry.role == "assistant":
        marker = _with_text(entry, _marker(entry, cut), without_reasoning(entry.message))
        return entry.replaced_by(marker, counter)
    tags = {"offloaded": cut.detail} if cut.kind == "offload" else {}
    return entry.replaced_by(_with_text(entry, _marker(entry, cut)), counter, kind=entry.kind, **tags)


def with_note(entry: Entry, note: str, counter: TokenCounter, *, first: bool = False) -> Entry:
    """Inside the message, since strict chat templates take no user turn after a result or a user turn."""
    content = entry.message.content
    noted: Any
    if isinstance(content, str):
        noted = "\n\n".join(filter(None, (note, content) if first else (content, note)))
    else:
        # Claude's thinking must still open a reply, and OpenAI's must stay beside the item after it.
        opening = takewhile(lambda block: is_reasoning(block) and not is_reasoning_item(block), content)
        place = len([*opening]) if first else len(content)
        noted = [*content[:place], {"type": "text", "text": note}, *content[place:]]
    shown = entry.replaced_by(entry.message.model_copy(update={"content": noted}), counter, kind=entry.kind)
    shown.noted += shown.tokens - entry.tokens
    return shown


def arguments_note(shown: Entry) -> str:
    """For the result of a reply that is shown without some arguments, and otherwise empty."""
    names = shown.tags.get("left_out")
    return f"[Left out of the call above: {names}; handle {shown.handle}.]" if names else ""


def source_of(entry: Entry) -> str:
    """The tool and its main argument."""
    if entry.call is None:
        return brief(entry.message.name or "", _PREVIEW)
    argument = main_argument(entry.call)
    if len(argument) > _PREVIEW and argument in paths_of(entry.call):
        # The end of a path says more than its start.
        argument = f"…{argument[safe_cut(argument, len(argument) + 1 - _PREVIEW, forward=True) :]}"
    return f"{brief(entry.call.name, 64)} {brief(argument, _PREVIEW)}".strip()


def _marker(entry: Entry, cut: Cut) -> str:
    if cut.kind == "summarize":
        tool = brief((entry.call.name if entry.call else entry.message.name) or "a tool", _PREVIEW)
        line = f"[Tool output summarized: {len(entry.text)} chars from {tool}] (handle {entry.handle})"
        return line + _ending(entry)
    about = "; ".join(filter(None, (source_of(entry), f"handle {entry.handle}")))
    if cut.kind == "repeat":
        return f"[Tool output masked -- {entry.tokens} tokens; {about}. Superseded by {cut.detail}.]"
    if cut.kind == "offload":
        summary = brief(entry.text, 4 * _PREVIEW) + _ending(entry)
        return f"[Output saved to {cut.detail}. {entry.tokens} tokens; {about}. Summary: {summary}]"
    what = "Tool output" if entry.kind == "tool" else "Message"
    begins = f" Begins: {brief(entry.text, _PREVIEW)}" if entry.text else ""
    mentions = f" Mentions: {named}" if (named := _still_named(entry, cut.detail)) else ""
    return f"[{what} masked -- {entry.tokens} tokens; {about}.{_ending(entry) or begins}{mentions}]"


def _still_named(entry: Entry, detail: str) -> str:
    """A redacted message keeps its handle, and so its cut, whose names were taken from the text as it was."""
    if "stands_for" not in entry.tags or detail == description_of(entry):
        return detail
    return " ".join(name for name in detail.split() if name in entry.full_text)


def _ending(entry: Entry) -> str:
    """How a result ended, where a marker that kept quiet would pass for a success."""
    kind, line = outcome_of(entry) if entry.kind == "tool" else Outcome("returned")
    return f" {_ENDINGS[kind]}: {line}" if kind in _ENDINGS else ""


def _shortened_reply(entry: Entry, cut: Cut, counter: TokenCounter) -> BaseMessage:
    text = excerpt_of(entry, cut.keep, counter)
    if text != entry.text.strip():
        text += f" {ELLIPSIS} [{cut.detail}]" if cut.detail else f" {ELLIPSIS}"
    return _with_text(entry, text, without_reasoning(entry.message))


def _without_bulk(entry: Entry, longest: int, counter: TokenCounter) -> Entry:
    """Long arguments are left out. A marker in their place would be copied into a new call."""
    calls, left_out = [], {}
    for call in entry.calls:
        if isinstance(call.args, str):
            bulky = dict.fromkeys(["input"] * (len(call.args) > longest))
            calls.append(call._replace(args="{}") if bulky else call)
        else:
            bulky = {key: None for key, value in call.args.items() if len(str(value)) > longest}
            calls.append(call._replace(args={k: v for k, v in call.args.items() if k not in bulky}))
        left_out.update(bulky)
    names = brief(", ".join(map(str, left_out)), 2 * _PREVIEW)
    return entry.replaced_by(with_calls(entry.message, calls), counter, left_out=names)


def _clipped(entry: Entry, keep: int, counter: TokenCounter, task: str) -> Entry:
    """As much as fits in `keep` tokens, or the bare marker if nothing does. Text goes last."""
    message = entry.message
    # Long arguments go first, then all of them.
    for longest in (BULKY_ARGUMENT, 0) if entry.calls else ():
        message = _without_bulk(entry, longest, counter).message
        if counter.message(_with_text(entry, "", message)) <= keep:
            break
    if entry.role == "assistant":
        message = without_reasoning(message)
    text = entry.text if entry.role == "assistant" else original_text(entry)
    if text and entry.kind == "tool" and not (entry.call and entry.call.name == RECALL_TOOL):
        return _previewed(entry, text, keep, counter, task)
    characters = min(len(text), len(text) * keep // max(counter.text(text), 1))
    while True:
        clipped = entry.replaced_by(
            _with_text(entry, _excerpt(entry, text, characters), message), counter, kind=entry.kind
        )
        if clipped.tokens <= keep or characters == 0:
            return clipped
        characters = int(characters * min(0.9, keep / clipped.tokens))


def _previewed(entry: Entry, text: str, keep: int, counter: TokenCounter, task: str) -> Entry:
    room = keep
    while True:
        shown = preview_of(entry, text, room, counter, task) + _attachments_note(entry)
        clipped = entry.replaced_by(_with_text(entry, shown), counter, kind=entry.kind)
        if clipped.tokens <= keep or room <= 0:
            return clipped
        room = min(room, counter.text(shown)) - (clipped.tokens - keep)


def _excerpt(entry: Entry, text: str, characters: int) -> str:
    call: Call | None = entry.call
    attached = _attachments_note(entry)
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


def _attachments_note(entry: Entry) -> str:
    gone = attachments_of(entry.message) if entry.role == "assistant" else media_of(entry)
    return f"\n[Attachments left out; handle {entry.handle}.]" if gone else ""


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
