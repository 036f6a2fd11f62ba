"""Keeping our markers out of tools, where one would be saved or sent in place of the text that it hides."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from langchain_core.messages import ToolMessage
from langgraph.prebuilt.tool_node import ToolCallRequest

from ..effects import Effect, Routine, arun, run
from ..history.pages import RECALL_TOOL, SEARCH_TOOL
from ..history.reader import state_log
from ..messages.content import leaves_of
from ..messages.inputs import as_messages
from ..threads import thread_of

_HANDLE = re.compile(r"h\d{9,15}(?:x\d+)?\b")
_LONGEST_OPENING = 400  # characters of a marker before its handle
_OPENING = re.compile(r"""\[(?:[A-Z][^\n]*\bhandle[ =]\\?"?)?\Z""")
_TAKE_HANDLES = frozenset({RECALL_TOOL, SEARCH_TOOL, "write_note", "record_evidence"})
"""Our own tools that change nothing outside the thread."""


class MarkerGuard:
    """Refuses a call whose arguments hold a marker for hidden text, and tells the model how to get the text.

    `ContextMiddleware` does this by itself. With the hook or a pipeline, give a `ToolNode` both methods:
    `ToolNode(tools, wrap_tool_call=guard.wrap_tool_call, awrap_tool_call=guard.awrap_tool_call)`.
    """

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[Any], Any]) -> Any:
        return run(_guarded(request, handler))

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Callable[[Any], Any]) -> Any:
        return await arun(_guarded(request, handler))


def _guarded(request: ToolCallRequest, handler: Callable[[Any], Any]) -> Routine[Any]:
    call = request.tool_call
    if call["name"] not in _TAKE_HANDLES and (named := _handles_in_markers(call["args"])):
        log = yield from state_log(as_messages(request.state), thread_of(request.runtime.config))
        if handle := next(filter(log.find, named), None):
            text = (
                f"The tool was not called: its arguments hold a marker for {handle}, which only stands for "
                f'hidden text. Read that with {RECALL_TOOL}(handle="{handle}"), or get it again '
                "from its source, then repeat the call with the real text and no marker."
            )
            return ToolMessage(text, tool_call_id=call["id"], name=call["name"], status="error")
    return (yield Effect(partial(handler, request)))


def _handles_in_markers(arguments: Any) -> dict[str, None]:
    return {
        match[0]: None
        for text in leaves_of(arguments)
        if isinstance(text, str)
        for match in _HANDLE.finditer(text)
        if _OPENING.search(text, max(0, match.start() - _LONGEST_OPENING), match.start())
    }
