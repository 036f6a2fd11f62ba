"""The checks that run on every step unless `scanners` says otherwise."""

from __future__ import annotations

from ...scanning.scanner import Scanner
from .token_budget import TokenBudgetAuditor


def static_validators() -> list[Scanner]:
    return [TokenBudgetAuditor()]
