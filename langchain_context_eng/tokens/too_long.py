"""Reading a provider's complaint that a request is too long."""

from __future__ import annotations

import re

from langchain_core.exceptions import ContextOverflowError

_OVERFLOW = re.compile(
    r"context[_ ]length[_ ]exceeded|maximum context length|exceeds? (?:the )?(?:available )?context"
    r"|(?:prompt|input) is too long|exceeds the maximum number of tokens|exceed the configured limit"
    r"|maximum prompt length|exceed_context_size_error|longer than the maximum model length",
    re.IGNORECASE,
)
_STATED_LIMIT = re.compile(
    r"(?:maximum (?:context|prompt|model) length (?:is|of)|context (?:size|window) (?:of|\()|tokens >"
    r"|configured limit of|tokens allowed \(?|context limit: [\d +]+>) ?(\d[\d,]{2,})",
    re.IGNORECASE,
)


def is_overflow(error: BaseException) -> bool:
    """Integrations miss common wordings, so the provider's own words and codes are read too."""
    if isinstance(error, ContextOverflowError):
        return True
    return bool(_OVERFLOW.search(f"{getattr(error, 'code', '')} {getattr(error, 'type', '')} {error}"))


def limit_stated_in(error: BaseException) -> int | None:
    stated = _STATED_LIMIT.search(str(error))
    return int(stated[1].replace(",", "")) if stated else None
