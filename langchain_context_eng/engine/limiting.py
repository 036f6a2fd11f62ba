"""Holding a request to the limits that its thread has learned."""

from __future__ import annotations

from dataclasses import replace
from time import perf_counter

from ..compaction.config import ContextStrategy
from ..compaction.media import MediaLimits, within_media_limits
from .accounting import count_compaction
from .call import ModelCall
from .learned import Learned, least
from .reports import compaction_of

_REST_OF_A_REQUEST = 0.05  # schemas, JSON and escapes, as a share of the bytes allowed


def apply_learned(call: ModelCall) -> None:
    """Narrows the call's window, or forgets what no longer holds."""
    learned, provider = call.record.learned, call.budget.provider
    is_another_model = provider.model not in ("", learned.model)  # `compact` is told of none
    if is_another_model or (learned.until and learned.until < provider.clock()):
        call.record.learned = Learned(provider.model)
    elif learned.window and (window := least(provider.window, learned.window)) != provider.window:
        call.budget = replace(call.budget, provider=replace(provider, window=window))


def shed_media(call: ModelCall) -> None:
    learned, documented = call.record.learned, call.budget.provider.rules.most_bytes
    most = least(learned.bytes, documented and int(documented * (1 - _REST_OF_A_REQUEST)))
    # A log takes more bytes in memory than on the wire, but for raw media, which base64 makes a third larger.
    could_exceed = learned.media or (most and call.log.size * 4 // 3 > most)
    if not could_exceed or call.engine.config.strategy == ContextStrategy.NONE:
        return
    before, started = call.view, perf_counter()
    call.view = within_media_limits(before, MediaLimits(learned.media, most))
    if call.view is not before:
        count_compaction(call, before, call.view)
        call.reports.append(
            compaction_of(before, call.view, call.budget.tools, "media", perf_counter() - started)
        )
