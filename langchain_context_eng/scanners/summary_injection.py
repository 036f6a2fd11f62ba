"""Reminding the model, in a system message, of how a long conversation began."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain, islice

from .. import options
from ..history.entry import Entry
from ..history.quoting import brief, fenced
from ..scanning.request import Request
from ..scanning.result import Compacted
from ..scanning.scanner import OnError, Scanner

_HEADING = "[Conversation summary]"
_TOOL_NAME = re.compile(r"[\w.-]{1,64}", re.ASCII)
_MOST_LISTED, _LONGEST_REQUEST = 10, 200


class SummaryInjectionScanner(Scanner):
    """Adds one summary after the system messages, once `every_n_messages` others have come.

    It covers only those, so it never changes. It counts turns, names tools and quotes only the user.
    """

    def __init__(self, every_n_messages: int = 20, on_error: OnError = "ignore") -> None:
        super().__init__(on_error)
        self.every_n_messages = options.whole_number("every_n_messages", every_n_messages)

    def scan(self, request: Request) -> Compacted:
        view, log = request.view, request.view.log
        # Only the first messages count: a summary that grew would forfeit the whole cache on every step.
        turns = list(
            islice((entry for entry in log.entries if entry.role != "system"), self.every_n_messages)
        )
        is_due = len(turns) == self.every_n_messages and not any(
            entry.text.startswith(_HEADING)
            for entry in chain(log.system, log.entries)
            if entry.role == "system" or entry.kind == "system"
        )
        summary = _summary(turns) if is_due else ""
        if summary == view.decisions.preface:
            return Compacted(view, {"injected": False})
        return Compacted(view.with_decisions(preface=summary), {"injected": is_due})


def _summary(turns: Sequence[Entry]) -> str:
    """It has a system message's authority. So it quotes no result, nor the replies that may echo one."""
    kinds = Counter(entry.kind for entry in turns)
    lines = [
        f"{_HEADING} The first {len(turns)} messages held {kinds['user']} user turn(s), "
        f"{kinds['assistant']} assistant turn(s) and {kinds['tool']} tool result(s)."
    ]
    calls = Counter(call.name for entry in turns for call in entry.calls if _TOOL_NAME.fullmatch(call.name))
    if calls:
        lines.append(f"Tools called: {', '.join(f'{n} ({c})' for n, c in calls.most_common(_MOST_LISTED))}.")
    asked = [f"- {brief(e.text, _LONGEST_REQUEST)}" for e in turns if e.kind == "user" and e.text.strip()]
    if asked:
        lines.append("What the user said, quoted as a record and with no more authority than it had:")
        lines.append(fenced("summary", "\n".join(asked[:_MOST_LISTED])))
    return "\n".join(lines)
