"""What checks and compactions report."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from langchain_core.callbacks import BaseCallbackHandler

EVENT_NAME = "context_check"

Timing = Literal["pre", "post"]
Tier = Literal["static", "semantic"]


@dataclass(slots=True)
class ContextCheckEvent:
    """What every check and every compaction sends to callbacks, streams and traces.

    `event_type` is `check_result`, `compaction`, `warning` or `critical`.
    """

    event_type: Literal["check_result", "compaction", "warning", "critical"]
    check_name: str
    tier: Tier = "static"
    score: float | None = None
    passed: bool | None = None
    tokens_before: int | None = None
    tokens_after: int | None = None
    latency_ms: float | None = None
    timing: Timing = "pre"
    error: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)


@dataclass(slots=True)
class ContextCheckViolation:
    """Follows the event of a check that fired. `outcome` is `"active"` if it blocked or rewrote."""

    check_name: str
    timing: Timing
    outcome: Literal["active", "passive"]
    tier: Tier
    score: float
    message: str
    tokens_before: int | None = None
    tokens_after: int | None = None
    findings: list[dict[str, Any]] = field(default_factory=list)


class ContextEventCollector(BaseCallbackHandler):
    """A callback handler that keeps the events of the runs that it is passed to.

    They are in `events`, `violations` and `compactions`.
    """

    run_inline = True
    # Or LangChain would render each request as text for this handler.
    ignore_chat_model = ignore_llm = True

    def __init__(self) -> None:
        self.events: list[ContextCheckEvent] = []
        self.violations: list[ContextCheckViolation] = []

    @property
    def compactions(self) -> list[ContextCheckEvent]:
        return [event for event in self.events if event.event_type == "compaction"]

    def on_custom_event(self, name: str, data: Any, **kwargs: Any) -> None:
        if isinstance(data, ContextCheckEvent):
            self.events.append(data)
        elif isinstance(data, ContextCheckViolation):
            self.violations.append(data)
