"""The checks that run on every step unless `scanners` says otherwise."""

from __future__ import annotations

from ...scanning.scanner import Scanner
from .cache_break import CacheBreakDetector
from .history_bloat import HistoryBloatDetector
from .kv_cache import KVCacheStabilityAuditor
from .middle_content import MiddleContentDetector
from .system_prompt import SystemPromptStructureAuditor
from .token_budget import TokenBudgetAuditor
from .tool_descriptions import ToolDescriptionLinter


def request_validators() -> list[Scanner]:
    """The six that need only the one request."""
    return [
        TokenBudgetAuditor(),
        MiddleContentDetector(selective=True),
        HistoryBloatDetector(selective=True),
        KVCacheStabilityAuditor(selective=True),
        ToolDescriptionLinter(selective=True),
        SystemPromptStructureAuditor(selective=True),
    ]


def static_validators() -> list[Scanner]:
    """The default `scanners`. To add to them, pass `[*static_validators(), yours]`."""
    return [*request_validators(), CacheBreakDetector()]
