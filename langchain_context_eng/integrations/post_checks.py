"""Running post checks on one reply, while it streams and once it is whole."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langgraph.errors import GraphBubbleUp

from ..effects import Routine
from ..errors import ContextBlocked
from ..messages.metadata import tagged
from ..scanning.ambient import inheriting
from ..scanning.checks import ContextCheck
from ..scanning.reporting import Report
from ..scanning.request import Request
from ..scanning.scanner import Scanner

Publish = Callable[[Sequence[Report]], Routine[None]]


class ReplyStopped(GraphBubbleUp):
    """Of the one kind that LangChain's retry and fallback middlewares let through."""

    def __init__(self, cause: Exception) -> None:
        super().__init__(str(cause))
        self.cause = cause

    def block(self) -> ContextBlocked:
        """Raises instead where the cause is the error of a check with `on_error="raise"`."""
        if isinstance(self.cause, ContextBlocked):
            return self.cause
        raise self.cause from None


class ReplyChecks:
    def __init__(self, scanners: Sequence[Scanner], request: Request, publish: Publish) -> None:
        number = len(request.view.log.rounds) + 1
        self._scanners = [scanner for scanner in scanners if not number % scanner.every_n_steps]
        self._request, self._publish = request, publish
        self.restart()

    def restart(self) -> None:
        """For a reply that takes the place of one that failed."""
        self._parts: list[str] = []
        self._tokens = 0
        self._due = {scanner: every for scanner in self._scanners if (every := every_of(scanner))}
        self._fired: set[Scanner] = set()

    @property
    def streaming(self) -> bool:
        """Whether any check still wants to see the reply as it grows."""
        return bool(self._due)

    def feed(self, text: str) -> Routine[None]:
        """Takes the next piece of the reply. Only a check that fires or fails is reported on the way."""
        if not text or not self._due:
            return
        self._parts.append(text)
        self._tokens += max(1, self._request.view.log.counter.text(text))
        for scanner in [scanner for scanner, due in self._due.items() if due <= self._tokens]:
            self._parts = ["".join(self._parts)]
            self._due[scanner] = self._tokens + every_of(scanner)
            report, blocks = yield from self._judge(scanner, AIMessage(self._parts[0]))
            if not report.event.passed:
                del self._due[scanner]
                if not report.event.error:
                    self._fired.add(scanner)
                yield from self._conclude([report], scanner if blocks else None)

    def finish(self, reply: BaseMessage) -> Routine[None]:
        reports = []
        for scanner in self._scanners:
            if scanner not in self._fired:
                report, blocks = yield from self._judge(scanner, reply)
                reports.append(report)
                if blocks:
                    yield from self._conclude(reports, scanner)
        yield from self._conclude(reports, None)

    def _judge(self, scanner: Scanner, reply: BaseMessage) -> Routine[tuple[Report, bool]]:
        request = replace(self._request, output=reply)
        sees_output = isinstance(scanner, ContextCheck)
        if not sees_output:
            # Any other scanner reads only messages, so it is shown the reply as the last of them.
            messages = [*request.view.messages, reply]
            request.view = (yield from scanner.request_for(messages, None, request.config)).view
        try:
            # Or a model that the check calls would be watched, and set off the check again.
            with inheriting(request.config):
                result, report, *_ = yield from scanner.judge(request, alone=not sees_output)
        except Exception as error:
            raise ReplyStopped(error) from error
        # A rewrite cannot mend a reply that has been made, so it does not excuse one.
        return report, scanner.objects_to(result)

    def _conclude(self, reports: Sequence[Report], blocker: Scanner | None) -> Routine[None]:
        yield from self._publish(reports)
        if blocker:
            raise ReplyStopped(ContextBlocked(blocker.message, blocker.get_name()))


def blocked_reply(blocked: ContextBlocked, **fields: Any) -> AIMessage:
    """The answer that stands for a block, tagged so that it can be told from the model's own."""
    return tagged(AIMessage(blocked.message, **fields), blocked=True)


def every_of(scanner: Scanner) -> int:
    return getattr(scanner, "every", 0)
