"""How many tokens a request's messages may take."""

from __future__ import annotations

from dataclasses import dataclass

from ..compaction.config import ContextConfig
from ..compaction.limits import Limits
from ..errors import ContextDoesNotFit
from ..history.answers import PAGE_TOKENS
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
from .record import ThreadRecord

_ESTIMATE_MARGIN = 0.03
# A page with its call stays within the quarter of the room that the newest results are sure of.
_PAGE_SHARE, _PAGE_FRAME, _LEAST_PAGE = 0.2, 60, 50
# Of the room for messages, and in tokens. Passages are never cached, and an agent can look things up itself.
_PASSAGES_SHARE = 0.3
_BASE_PASSAGES, _FURTHER_SHARE = 1_000, 0.14  # fitted: each further token brings back less
_AGENT_PASSAGES_SHARE, _MOST_AGENT_PASSAGES = 0.15, 600


@dataclass(frozen=True)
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

    @property
    def window(self) -> int | None:
        return self.provider.window

    @property
    def can_recall(self) -> bool:
        return RECALL_TOOL in self.tools.names

    @property
    def overhead(self) -> int:
        return self.tools.tokens + self.counter.reply_tokens

    def fixed(self, log: Log) -> int:
        """With the system prompt."""
        return self.overhead + sum([entry.tokens for entry in log.system])

    def ceiling(self, calibration: Calibration) -> int | None:
        if not self.window:
            return None
        return calibration.estimate(self.window - self._reserved(self.window)) - self.overhead

    def limits(self, record: ThreadRecord, log: Log, engine: Engine) -> Limits:
        config, ceiling, budget = self.config, self.ceiling(record.calibration), None
        if config.optimal_budget:
            budget = record.calibration.estimate(config.optimal_budget * config.squeeze_threshold)
            budget -= self.overhead
        provider = record.cache.corrected(self.provider)
        return Limits(
            ceiling=None if ceiling is None else ceiling - NOTE_TOKENS * log.signed,
            budget=budget,
            recall=self.can_recall,
            summarizing=engine.summarizer is not None,
            keep_tools=engine.keep_tools,
            overhead=self.overhead,
            prices=config.prices or provider.prices,
            hits_anywhere=provider.cache is None or provider.cache.hits_anywhere,
            passages=self.passages(log),
            turns_come_back=self.serves_every_turn(log),
        )

    def passages(self, log: Log) -> int:
        if not (question := Question.of(log)):
            return 0
        if self.spares(question):
            most, share = _MOST_AGENT_PASSAGES * may_point_back(question), _AGENT_PASSAGES_SHARE
        else:
            most, share = MOST_PASSAGES if self.most_passages is None else self.most_passages, _PASSAGES_SHARE
        if (room := self._plain_room(log)) is None:
            return most
        return min(most, int(share * room), _BASE_PASSAGES + int(_FURTHER_SHARE * room))

    def serves_every_turn(self, log: Log) -> bool:
        return self.most_passages != 0 and not self.spares(Question.of(log))

    def spares(self, question: Question | None) -> bool:
        """Whether passages are to be added only where they are likely to pay."""
        if question is None or self.most_passages is not None:
            return False
        return question.is_for_an_agent(self._plain_room(question.log), recall=self.can_recall)

    def page_tokens(self, calibration: Calibration, log: Log, scale: float) -> int:
        """`scale` turns this counter's tokens into the default counter's, which measures pages."""
        if (ceiling := self.ceiling(calibration)) is None:
            return PAGE_TOKENS
        page = (ceiling + self.overhead - self.fixed(log)) * _PAGE_SHARE - _PAGE_FRAME
        return max(_LEAST_PAGE, min(PAGE_TOKENS, int(page * scale)))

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

    def _plain_room(self, log: Log) -> int | None:
        """For messages. Correcting it by reported usage would change the passages in the middle of a turn."""
        sizes = (self.window and self.window - self._reserved(self.window), self.config.optimal_budget)
        return min((max(0, size - self.fixed(log)) for size in sizes if size), default=None)

    def _reserved(self, window: int) -> int:
        reply = self.config.reply_tokens
        reply = reply_room(window, self.provider.reply_limit) if reply is None else reply
        return reply + int(_ESTIMATE_MARGIN * (window - reply)) * self.counter.approximate
