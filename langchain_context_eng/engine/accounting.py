"""Adding one request to a thread's telemetry."""

from __future__ import annotations

from ..history.pages import RECALL_TOOL
from ..history.view import View
from .progress import Progress
from .room import Room


def count_compaction(progress: Progress, before: View, after: View, room: Room) -> None:
    telemetry, prices = progress.telemetry, room.config.prices
    shown = {(entry.handle, entry.key) for entry in after.entries}
    telemetry.compactions += 1
    telemetry.tokens_masked += max(0, before.tokens - after.tokens)
    telemetry.observations_masked += sum(
        entry.kind == "tool"
        and entry.handle not in before.decisions.cuts
        and (entry.handle, entry.key) not in shown
        for entry in before.entries
    )
    shared = 0
    for old, new in zip(before.entries, after.entries, strict=False):
        if old.key != new.key:
            break
        shared += old.tokens
    # `count_request` takes the last request to be cached whole. What follows the first edit no longer is.
    cached = min(progress.tokens, after.tokens + room.overhead)
    forfeited = max(0, cached - shared - room.overhead)
    _save(progress, room, -forfeited * (prices.cache_write - prices.cache_read))


def count_summary(
    progress: Progress, room: Room, input_tokens: int, output_tokens: int, *, failed: bool
) -> None:
    progress.telemetry.summary_failures += failed
    progress.telemetry.summaries += not failed
    _save(progress, room, -input_tokens - output_tokens * room.config.prices.output)


def count_request(progress: Progress, view: View, history_tokens: int, room: Room) -> None:
    """`history_tokens` is what the turns would take unmanaged."""
    telemetry, prices = progress.telemetry, room.config.prices
    sent = view.tokens + room.overhead
    fixed = room.fixed(view.log)

    def price(tokens: int, cached: int) -> float:
        return min(cached, tokens) * prices.cache_read + max(0, tokens - cached) * prices.cache_write

    unmanaged = price(history_tokens + fixed, progress.history_tokens + fixed if progress.tokens else 0)
    saving = unmanaged - price(sent, progress.tokens)
    recalled = [entry for entry in view.unseen if entry.call and entry.call.name == RECALL_TOOL]
    if recalled:
        # Unmanaged, this round trip would not have been made at all.
        telemetry.recalls += len(recalled)
        saving -= unmanaged + prices.output * sum(e.tokens for e in view.unseen if e.role == "assistant")
    _save(progress, room, saving)
    telemetry.requests += 1
    if room.window:
        telemetry.final_utilization = progress.calibration.real(sent) / room.window
        telemetry.peak_utilization = max(telemetry.peak_utilization, telemetry.final_utilization)


def _save(progress: Progress, room: Room, tokens: float) -> None:
    progress.telemetry.add_saving(tokens * progress.calibration.scale, room.config.cost_per_million_input)
