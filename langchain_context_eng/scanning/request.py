"""What a scanner is given."""

from __future__ import annotations

from dataclasses import dataclass, field

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig

from ..compaction.limits import Limits
from ..history.pages import RECALL_TOOL
from ..history.view import View
from ..tokens.breakdown import DEFAULT_MODEL_LIMIT, BudgetBreakdown
from ..tokens.tools import ToolSet


@dataclass(slots=True)
class Request:
    view: View
    """The messages as they would be sent now: repaired, and with earlier compactions applied."""
    tools: ToolSet
    model_limit: int | None = None
    config: RunnableConfig = field(default_factory=lambda: RunnableConfig())
    previous: Request | None = None
    """The conversation's last request as it was sent, if this process sent it."""
    output: BaseMessage | None = None
    """The model's reply, for a post check."""
    keep_tools: frozenset[str] = frozenset()

    @property
    def limits(self) -> Limits:
        """For a scanner that compacts."""
        ceiling = self.model_limit and self.model_limit - self.tools.tokens
        return Limits(ceiling, recall=self.can_recall, keep_tools=self.keep_tools)

    @property
    def can_recall(self) -> bool:
        return RECALL_TOOL in self.tools.names

    @property
    def tokens(self) -> int:
        return self.view.tokens + self.tools.tokens

    def breakdown(self, model_limit: int | None = None) -> BudgetBreakdown:
        limit = model_limit or self.model_limit or DEFAULT_MODEL_LIMIT
        by_kind, total = self.view.tokens_by_kind, self.tokens
        history = by_kind["user"] + by_kind["assistant"] + by_kind["record"]
        available = max(0, limit - total)
        return BudgetBreakdown(
            by_kind["system"],
            history,
            self.tools.tokens,
            by_kind["tool"],
            total,
            limit,
            available,
            total / limit,
        )
