"""The tool that reads back, or searches, what has left the view."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from langchain.tools import ToolRuntime
from langchain_core.messages import ToolMessage
from langchain_core.tools import ToolException
from langgraph.store.base import BaseStore

from .. import options
from ..effects import run
from ..history.answers import PAGE_TOKENS, LookUp, Page, Unanswerable, answer, answer_from, text_with
from ..history.corpus import Corpus
from ..history.entry import Entry
from ..history.log import Log
from ..history.look_ups import POINTER, POINTER_TAG, SETTINGS_TAG, is_offloaded, is_section, settings_of
from ..history.pages import RECALL_TOOL
from ..history.reader import read_log, state_log
from ..messages.inputs import as_messages
from ..messages.metadata import tagged
from ..scanners.offload_stores import read_offloaded
from ..scanning.reporting import thread_of
from ..scanning.state import FIGURES
from ..tokens.counter import DEFAULT_COUNTER
from ..tooling import Tool
from .sight import matches_in_view

_SMALLEST_PAGE = 10


class UnknownHandle(ToolException):
    """Its message tells the model what to do instead."""


def recall(
    messages: Any,
    handle: str = "",
    offset: int = 0,
    *,
    query: str = "",
    page_tokens: int = PAGE_TOKENS,
    store: BaseStore | None = None,
    thread_id: object = None,
) -> Page:
    """What `recall_context` answers, for a tool loop of your own. `messages` is the whole history.

    `handle` gives that text from `offset` on, up to `page_tokens` of it; "index" lists the handles. `query`
    gives the passages that match it, in the whole history or, with `handle`, in that text from `offset` on.
    `store` and `thread_id` are for messages that hold only the marker of a result offloaded to a store.
    Raises a `ToolException` whose message is meant for the model.
    """
    options.whole_number("page_tokens", page_tokens, least=_SMALLEST_PAGE)
    for name, value in (("handle", handle), ("query", query)):
        if not isinstance(value, str):
            raise TypeError(f"{name} must be a string, not {value!r:.80}")
    log = read_log(as_messages(messages), DEFAULT_COUNTER, "recall")
    look_up = LookUp(handle.strip(), query.strip(), offset, page_tokens)
    thread = None if thread_id is None else str(thread_id)
    # Where the history ends with the call, this is the answer that a log will work out for it.
    corpus = Corpus.before_reply(log) if _awaits_recall(log) else Corpus.whole(log)
    try:
        page = _from_elsewhere(log, look_up, store, thread)
        return answer(look_up, corpus) if page is None else page
    except Unanswerable as error:
        raise UnknownHandle(str(error)) from None


def log_of(runtime: ToolRuntime[Any, Any]) -> Log:
    """The log of the thread in which a tool runs."""
    return run(state_log(as_messages(runtime.state), thread_of(runtime.config)))


def entry_at(log: Log, handle: str) -> Entry:
    try:
        return text_with(log, handle.strip())
    except Unanswerable as error:
        raise UnknownHandle(str(error)) from None


def page_tokens_for(runtime: ToolRuntime[Any, Any]) -> int:
    """The most that a tool should return at once, given the window of the thread's model."""
    return min((figures["page_tokens"] for figures in _engines(runtime).values()), default=PAGE_TOKENS)


def stored_answer(look_up: LookUp, corpus: Corpus, runtime: ToolRuntime[Any, Any]) -> Page:
    """Only a pointer where an engine will work the answer out, so that checkpoints hold no second copy."""
    return POINTER if _engines(runtime) else answer(look_up, corpus)


def result_of(
    name: str, look_up: LookUp, content: Page, runtime: ToolRuntime[Any, Any], **fields: Any
) -> ToolMessage:
    """It carries what a log needs to repeat the look-up."""
    result = ToolMessage(content, tool_call_id=runtime.tool_call_id, name=name, **fields)  # type: ignore[arg-type]
    is_pointer = isinstance(content, str) and content.endswith(POINTER)
    return tagged(result, **{SETTINGS_TAG: settings_of(look_up), POINTER_TAG: is_pointer})


def _engines(runtime: ToolRuntime[Any, Any]) -> Mapping[str, Any]:
    return (runtime.state.get(FIGURES) if isinstance(runtime.state, Mapping) else None) or {}


def _awaits_recall(log: Log) -> bool:
    return any(call.name == RECALL_TOOL for step in log.steps[log.newest :] for call in step.unanswered)


def _from_elsewhere(log: Log, look_up: LookUp, store: BaseStore | None, thread: str | None) -> Page | None:
    """For a text that no message shows: a saved output, or a section of a document."""
    if is_section(log, look_up.handle):
        section = text_with(log, look_up.handle)
        return answer_from(look_up, section, section.text)
    if not (entry := log.find(look_up.handle)) or not is_offloaded(entry):
        return None
    if (text := read_offloaded(entry.tags["offloaded"], store, thread)) is None:
        raise Unanswerable(f"The saved output of {entry.handle} is no longer available. Call its tool again.")
    return answer_from(look_up, entry, text)


def _recall_context(
    runtime: ToolRuntime[Any, Any], handle: str = "", query: str = "", offset: int = 0
) -> ToolMessage:
    log = log_of(runtime)
    look_up = LookUp(handle.strip(), query.strip(), offset, page_tokens_for(runtime))
    corpus = Corpus.before_reply(log)
    if look_up.query and not look_up.reads_one_text:
        look_up = replace(look_up, in_view=matches_in_view(corpus, look_up.query, runtime.state))
    try:
        page = _from_elsewhere(log, look_up, runtime.store, thread_of(runtime.config))
        page = stored_answer(look_up, corpus, runtime) if page is None else page
    except Unanswerable as error:
        return result_of(RECALL_TOOL, look_up, str(error), runtime, status="error")
    return result_of(RECALL_TOOL, look_up, page, runtime)


recall_context = Tool.from_function(
    _recall_context,
    name=RECALL_TOOL,
    description="Returns earlier text that was masked or left out: by its handle, or passages that match "
    "a query. Use both to search one text.",
)
