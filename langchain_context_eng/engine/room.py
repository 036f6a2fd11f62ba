"""How many tokens a request's messages may take."""

from __future__ import annotations

from typing import NamedTuple

from ..compaction.config import ContextConfig
from ..compaction.policy import Limits
from ..errors import ContextDoesNotFit
from ..history.log import Log
from ..history.pages import RECALL_TOOL
from ..history.thinking import NOTE_TOKENS
from ..history.view import View
from ..providers.window import reply_room
from ..tokens.calibration import Calibration
from ..tokens.counter import TokenCounter
from ..tokens.tools import ToolSet

_ESTIMATE_MARGIN = 0.03


class Room(NamedTuple):
    """What stays the same however the messages are compacted."""

    window: int | None
    reply_limit: int | None
    tools: ToolSet
    counter: TokenCounter
    config: ContextConfig
    summarizing: bool

    @property
    def overhead(self) -> int:
        return self.tools.tokens + self.counter.reply_tokens

    def fixed(self, log: Log) -> int:
        """With the system prompt."""
        return self.overhead + sum([entry.tokens for entry in log.system])

    def reserved(self, window: int) -> int:
        reply = self.config.reply_tokens
        reply = reply_room(window, self.reply_limit) if reply is None else reply
        return reply + int(_ESTIMATE_MARGIN * (window - reply)) * self.counter.approximate

    def limits(self, calibration: Calibration, *, signed: bool) -> Limits:
        ceiling = budget = None
        if self.window:
            usable = calibration.estimate(self.window - self.reserved(self.window))
            ceiling = usable - self.overhead - NOTE_TOKENS * signed
        if self.config.optimal_budget:
            budget = calibration.estimate(self.config.optimal_budget * self.config.squeeze_threshold)
            budget -= self.overhead
        return Limits(ceiling, budget, RECALL_TOOL in self.tools.names, self.summarizing)

    def refusal(self, view: View, calibration: Calibration, window: int) -> ContextDoesNotFit:
        items = dict.fromkeys(("system messages", "pinned messages", "user turns", "newest results"), 0)
        names = {"system": "system messages", "user": "user turns", "tool": "newest results"}
        for entry in view.entries:
            pinned = entry.kind != "system" and view.log.is_pinned(entry)
            name = "pinned messages" if pinned else names.get(entry.kind, "calls and markers")
            items[name] = items.get(name, 0) + entry.tokens
        items["tool schemas"] = self.tools.tokens
        items = {name: round(tokens * calibration.scale) for name, tokens in items.items()}
        items["tokens that only the provider sees"] = calibration.unseen
        items["room for the reply"] = self.reserved(window) + self.counter.reply_tokens
        return ContextDoesNotFit(window, items)
