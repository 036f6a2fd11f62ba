"""Reading back what has left the view. It comes from the log, unless that holds only an offload's marker."""

from collections.abc import Mapping
from typing import Any

from langchain.tools import ToolRuntime
from langchain_core.tools import ToolException
from langgraph.store.base import BaseStore

from .. import options
from ..effects import run
from ..history.entry import Entry
from ..history.log import Log
from ..history.markers import source_of
from ..history.pages import INDEX_HANDLE, RECALL_TOOL, media_of, original_text, page_footer
from ..history.quoting import brief
from ..history.reader import read_log, state_log
from ..history.stored import stored_entry
from ..messages.inputs import as_messages
from ..scanners.offload_stores import read_offloaded
from ..scanning.reporting import thread_of
from ..scanning.state import PROGRESS
from ..tokens.counter import DEFAULT_COUNTER
from ..tokens.fitting import start_of
from ..tooling import Tool

PAGE_TOKENS, _SMALLEST_PAGE = 4_000, 10
Page = str | list[dict[str, Any]]


class UnknownHandle(ToolException):
    """Its message tells the model what to do instead."""


def log_of(runtime: ToolRuntime[Any, Any]) -> Log:
    """The log of the thread in which a tool runs."""
    return run(state_log(as_messages(runtime.state), thread_of(runtime.config)))


def entry_at(log: Log, handle: str) -> Entry:
    if entry := log.find(handle.strip()) or stored_entry(log, handle.strip()):
        return entry
    raise UnknownHandle(
        f'No message has the handle {handle!r:.60}. Copy it exactly, or pass "{INDEX_HANDLE}" to '
        f"{RECALL_TOOL} for a list of handles."
    )


def recall(
    messages: Any,
    handle: str,
    offset: int = 0,
    *,
    page_tokens: int = PAGE_TOKENS,
    store: BaseStore | None = None,
    thread_id: object = None,
) -> Page:
    """What `recall_context` answers, for a tool loop of your own. `messages` is the whole history.

    `store` and `thread_id` are for messages that hold only the marker of a result offloaded to a store.
    """
    options.whole_number("page_tokens", page_tokens, least=_SMALLEST_PAGE)
    log = read_log(as_messages(messages), DEFAULT_COUNTER, "recall")
    return _read(log, handle, offset, page_tokens, store, None if thread_id is None else str(thread_id))


def page_tokens_for(runtime: ToolRuntime[Any, Any]) -> int:
    """The most that a tool should return at once, given the window of the thread's model."""
    engines = runtime.state.get(PROGRESS) if isinstance(runtime.state, Mapping) else None
    return min((progress["page_tokens"] for progress in (engines or {}).values()), default=PAGE_TOKENS)


def _read(
    log: Log, handle: str, offset: int, page_tokens: int, store: BaseStore | None, thread: str | None
) -> Page:
    if handle == INDEX_HANDLE:
        return _page("\n".join(map(_index_line, log.entries)), handle, offset, page_tokens)
    entry = entry_at(log, handle)
    location = entry.tags.get("offloaded")
    text = original_text(entry) if location is None else read_offloaded(location, store, thread)
    if text is None:
        raise UnknownHandle(
            f"The saved output of {entry.handle} is no longer available. Call its tool again."
        )
    page = _page(text, entry.handle, offset, page_tokens)
    media = media_of(entry) if offset == 0 else []
    return [*[{"type": "text", "text": page}] * bool(page), *media] if media else page


def _index_line(entry: Entry) -> str:
    label = " ".join(filter(None, (entry.handle, entry.kind, source_of(entry))))
    return f"{label}: {brief(entry.text, 60) or ', '.join(call.name for call in entry.calls)}"


def _page(text: str, handle: str, offset: int, page_tokens: int) -> str:
    """Pages by characters, so that one long line of JSON reads back like anything else."""
    if not 0 <= offset <= len(text):
        raise UnknownHandle(f"offset must be between 0 and {len(text)}, the length of {handle}.")
    page = start_of(text, page_tokens, offset=offset)
    end = offset + len(page)
    return page if end == len(text) else page + page_footer(handle, end)


def _recall_context(handle: str, runtime: ToolRuntime[Any, Any], offset: int = 0) -> Page:
    thread = thread_of(runtime.config)
    return _read(log_of(runtime), handle, offset, page_tokens_for(runtime), runtime.store, thread)


recall_context = Tool.from_function(
    _recall_context,
    name=RECALL_TOOL,
    description="Returns the exact text of an earlier message that was masked or left out, by its handle.",
    handle_tool_error=True,
)
