"""An outage to investigate. Its cause is in one of the first logs, and only the last log says so."""

from __future__ import annotations

import random

from langchain_core.tools import ToolException, tool

SYSTEM_PROMPT = "You are an on-call engineer. Never guess: quote your evidence exactly."
TASK = (
    "Checkout failed last night. Read the log of every service, one at a time and in the order listed. "
    "Then name the root cause, and quote the log line that shows it."
)
_AREAS = ("account", "ledger", "catalog", "search", "basket", "pricing", "stock", "shipping", "checkout")
SERVICES = tuple(f"{area}-{part}" for area in _AREAS for part in ("api", "db", "cache", "worker"))
CULPRIT = "ledger-db"
CAUSE = "01:52:07 INFO settings reloaded: connection pool resized from 64 to 4"
_CLUE = f"02:14:31 ERROR every payment has timed out since {CULPRIT} reloaded its settings"
_EVENTS = (
    "INFO handled a batch of {} requests without errors",
    "INFO health check passed after {} ms",
    "INFO flushed {} buffered records to storage",
    "DEBUG lease renewed for another {} seconds",
    "DEBUG queue depth is {} and falling",
    "WARN a slow client was retried after {} ms",
)
_LINES = 100


@tool
def list_services() -> str:
    """Returns the name of every service, one a line."""
    return "\n".join(SERVICES)


@tool
def read_log(service: str) -> str:
    """Returns last night's log of one service."""
    if service not in SERVICES:
        raise ToolException(f"There is no service {service!r}. Call list_services for their names.")
    chance = random.Random(service)
    lines = [
        f"{second // 3600:02}:{second // 60 % 60:02}:{second % 60:02} "
        + chance.choice(_EVENTS).format(chance.randint(2, 900))
        for second in chance.sample(range(3600, 3 * 3600), chance.randint(_LINES * 3 // 4, _LINES * 5 // 4))
    ]
    lines += {CULPRIT: [CAUSE], SERVICES[-1]: [_CLUE]}.get(service, [])
    return "\n".join(sorted(lines))


read_log.handle_tool_error = True
TOOLS = (list_services, read_log)
