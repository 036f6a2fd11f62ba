"""What kept a request from extending the one before it."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from copy import copy
from dataclasses import replace
from itertools import islice
from typing import Any

from ...effects import run
from ...history.view import View
from ...memo import MEGABYTE, Memo
from ...scanning.reporting import thread_of
from ...scanning.request import Request
from ...scanning.result import ScanResult, Severity
from ...scanning.scanner import OnError
from ...scanning.verdicts import completed
from ...tokens.counter import CounterLike
from ..catalogue import found
from ..validator import Validator
from .differences import first_difference, shares_a_turn

_SMALLEST_CACHE = 1_024  # providers cache no shorter prefix
_REPLIES_BACK = 4
_REMEMBERED = 20 * MEGABYTE  # some twenty requests of 100,000 tokens


class CacheBreakDetector(Validator):
    """Names the tool or message that broke the prompt cache, its first differing text, and the cost."""

    def __init__(self, on_error: OnError = None, *, counter: CounterLike | None = None) -> None:
        super().__init__(on_error, counter=counter)
        self._seen: Memo[Hashable, Request] = Memo(_REMEMBERED)
        """For when no engine supplies the last request."""

    def compare(
        self,
        before: Any,
        after: Any,
        tools_before: Iterable[Any] | None = None,
        tools_after: Iterable[Any] | None = None,
    ) -> ScanResult:
        """Checks the messages of one request against those of the request before. Nothing is remembered."""
        earlier = run(self.request_for(before, tools_before, {}))
        later = run(self.request_for(after, tools_after, {}))
        return completed(_compared(earlier, later, same_owner=True))

    def scan(self, request: Request) -> ScanResult:
        thread = thread_of(request.config)
        previous = request.previous or self._swap(request, thread)
        if previous and (passages := previous.view.passages):  # which are added after the checks
            previous = replace(previous, view=passages.added_to)
        if previous and not shares_a_turn(previous.view, request.view):
            previous = None  # sub-agents take their parent's thread id, each for a conversation of its own
        return _compared(previous, request, same_owner=thread is not None)

    def _swap(self, request: Request, thread: str | None) -> Request | None:
        keys = [thread] if thread is not None else list(islice(_endings(request.view), _REPLIES_BACK))
        previous = next(filter(None, map(self._seen.pop, keys)), None)
        view = copy(request.view)
        view.log = view.log.frozen()
        self._seen.put(keys[0], Request(view, request.tools), view.log.size, lane="request")
        return previous


def _endings(view: View) -> Iterator[Hashable]:
    """With no thread id, a request is known by its last reply and last message. These are newest first."""
    entries = view.entries
    last = entries[-1].key if entries else None
    for index in range(len(entries) - 1, 0, -1):
        if entries[index].role == "assistant":
            yield entries[index].key, last
            last = entries[index - 1].key
    yield None, last


def _compared(previous: Request | None, request: Request, *, same_owner: bool) -> ScanResult:
    difference = previous and first_difference(previous, request)
    if not previous or not difference:
        return {"passed": True, "score": 0.0, "metadata": {"compared": bool(previous), "tokens_forfeited": 0}}
    code, at, change, offset, before, after, forfeited = difference
    if not same_owner:
        before = ""  # two callers' conversations may end alike, and neither may read the other's
    message = f"{change} since the last request, which forfeits {forfeited:,} cached tokens"
    unquoted = message
    if before or after:
        sides = (f"was {before!r}" if before else "", f"now {after!r}" if after else "")
        message += f"; at character {offset:,}: {', '.join(filter(None, sides))}"
    details = {"offset": offset, "before": before, "after": after, "tokens_forfeited": forfeited}
    severity: Severity = "warning" if forfeited >= _SMALLEST_CACHE else "info"
    if isinstance(at, str) and not same_owner and at not in request.tools.names:
        at = None
    finding = found(code, severity, message, change, at, **details)
    finding.unquoted = unquoted
    metadata = {"compared": True, "index": finding.index, "tool_name": finding.tool_name, **details}
    score = forfeited / max(1, previous.tokens)
    return {"passed": False, "score": score, "metadata": metadata, "findings": [finding]}
