"""How many tokens a request's messages may take."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..compaction.config import ContextConfig
from ..compaction.limits import Limits
from ..errors import ContextDoesNotFit
from ..history.answers import LEAST_PAGE_TOKENS, PAGE_TOKENS
from ..history.log import Log
from ..history.pages import RECALL_TOOL
from ..history.thinking import NOTE_TOKENS
from ..history.view import View
from ..memory.pointers import may_point_back
from ..memory.question import Question
from ..memory.selection_scanner import MOST_PASSAGES
from ..providers.description import Provider
from ..providers.window import reply_room
from ..tokens.calibration import Calibration
from ..tokens.counter import TokenCounter
from ..tokens.tools import ToolSet
from .engine import Engine
from .learned import least
from .record import ThreadRecord

_ESTIMATE_MARGIN = 0.03
# A page with its call stays within the quarter of the room that the newest results are sure of.
_PAGE_SHARE, _PAGE_FRAME = 0.2, 60
# Of the room for messages, and in tokens. Passages are never cached, and an agent can look things up itself.
_PASSAGES_SHARE = 0.36  # fitted on labelled chats
_AGENT_PASSAGES_SHARE, _MOST_AGENT_PASSAGES = 0.15, 600


@dataclass
class Budget:
    """What stays the same however the messages are compacted."""

    provider: Provider
    tools: ToolSet
    counter: TokenCounter
    config: ContextConfig
    most_passages: int | None = None
    """The user's own limit on selection."""
    presumed_hidden: int = 0
    """Tokens of schemas that `tools` leaves out, because tool search is presumed to."""
    window: int | None = field(init=False)
    usable: int | None = field(init=False)
    """The window, less the room for the reply and for the counter's error."""
    overhead: int = field(init=False)
    can_recall: bool = field(init=False)

    def __post_init__(self) -> None:
        window = self.window = self.provider.window
        self.usable = window - self._reserved(window) if window else None
        self.overhead = self.tools.tokens + self.counter.reply_tokens
        self.can_recall = RECALL_TOOL in self.tools.names

    def fixed(self, log: Log) -> int:
        """With the system prompt."""
        return self.overhead + sum([entry.tokens for entry in log.system])

    def ceiling(self, calibration: Calibration) -> int | None:
        return None if self.usable is None else calibration.estimate(self.usable) - self.overhead

    def limits(self, record: ThreadRecord, log: Log, engine: Engine, *, cold: bool = False) -> Limits:
        config, ceiling, budget = self.config, self.ceiling(record.calibration), None
        if config.optimal_budget:
            budget = record.calibration.estimate(config.optimal_budget * config.squeeze_threshold)
            budget -= self.overhead
        provider = record.cache.corrected(self.provider)
        passages, sparing = self._passages(log)
        return Limits(
            ceiling=None if ceiling is None else ceiling - NOTE_TOKENS * log.signed,
            budget=budget,
            recall=self.can_recall,
            summarizing=engine.summarizer is not None,
            keep_tools=engine.keep_tools,
            overhead=self.overhead,
            prices=config.prices or provider.prices,
            hits_anywhere=provider.cache is None or provider.cache.hits_anywhere,
            cache_is_cold=cold,
            passages=passages,
            sparing=sparing,
            turns_come_back=self.most_passages != 0 and not sparing,
        )

    def page_tokens(self, calibration: Calibration, log: Log, scale: float) -> int:
        """`scale` turns this counter's tokens into the default counter's, which measures pages."""
        if (ceiling := self.ceiling(calibration)) is None:
            return PAGE_TOKENS
        page = (ceiling + self.overhead - self.fixed(log)) * _PAGE_SHARE - _PAGE_FRAME
        return max(LEAST_PAGE_TOKENS, min(PAGE_TOKENS, int(page * scale)))

    def refusal(self, view: View, calibration: Calibration, ceiling: int) -> ContextDoesNotFit:
        window = self.window or calibration.real(ceiling + self.overhead)
        items = dict.fromkeys(("system messages", "pinned messages", "user turns", "newest results"), 0)
        names = {"system": "system messages", "user": "user turns", "tool": "newest results"}
        for entry in view.entries:
            pinned = entry.kind != "system" and view.log.is_pinned(entry)
            name = "pinned messages" if pinned else names.get(entry.kind, "calls and markers")
            items[name] = items.get(name, 0) + entry.tokens
        items["tool schemas"] = self.tools.tokens
        items = {name: round(tokens * calibration.scale) for name, tokens in items.items()}
        items["tokens that only the provider sees"] = calibration.unseen
        items["room for the reply"] = self._reserved(window) + self.counter.reply_tokens
        return ContextDoesNotFit(window, items)

    def _passages(self, log: Log) -> tuple[int, bool]:
        """The most tokens of them, and whether they are to be sparing."""
        if not (question := Question.of(log)):
            return 0, False
        # Correcting the room by reported usage would change the passages in the middle of a turn.
        size = least(self.usable, self.config.optimal_budget)
        room = size and max(0, size - self.fixed(log))
        sparing = self.most_passages is None and question.is_for_an_agent(room, recall=self.can_recall)
        if sparing:
            most, share = _MOST_AGENT_PASSAGES * may_point_back(question), _AGENT_PASSAGES_SHARE
        else:
            most, share = MOST_PASSAGES if self.most_passages is None else self.most_passages, _PASSAGES_SHARE
        if room is not None:
            most = min(most, int(share * room))
        return most, sparing

    def _reserved(self, window: int) -> int:
        reply = self.config.reply_tokens
        reply = reply_room(window, self.provider.reply_limit) if reply is None else reply
        return reply + int(_ESTIMATE_MARGIN * (window - reply)) * self.counter.approximate
