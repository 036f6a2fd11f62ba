"""Using the provider's prompt cache: whether it has gone cold, where to mark it, and what it did."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from langchain_core.messages import BaseMessage

from ..history.view import View
from ..providers.cache_rules import CacheRules
from ..providers.cache_usage import cache_usage_of
from ..providers.marks import Mark, system_length, with_marks
from ..scanning.state import FIGURES
from .cache_plan import CachePlan
from .cache_record import CacheRecord, Forecast
from .call import ModelCall

_COLD_SHARE = 0.25
"""With no more of its turns than this left in the cache, a request counts as cold."""


def read_the_clock(call: ModelCall) -> None:
    """Notes the pause since the last request, and whether the cache has outlasted it."""
    provider, last, record = call.budget.provider, call.record.last, call.record
    if record.cache.model != provider.model:
        record.cache = CacheRecord(provider.model)
    call.cache_before = record.cache
    if (rules := provider.cache) is None or last.sent_at is None:
        return
    pause, short = provider.clock() - last.sent_at, record.cache.short_life(rules)
    pace = record.cache.pace.after(pause, short, rules.long_life.lifetime if rules.long_life else short)
    call.cache_before = replace(record.cache, pace=pace)
    # Without a stored record, another process must reach the same decisions from the history alone.
    if pause > short and call.stored(FIGURES):
        warm = _plan(call, rules).read_tokens
        call.cache_is_cold = warm - last.fixed <= _COLD_SHARE * (last.tokens - last.fixed)


def plan_marks(call: ModelCall) -> None:
    """Leaves the plan in `call.cache_plan`. The entry point applies it with `marked`, as late as it can."""
    if (rules := call.budget.provider.cache) is None:
        return
    plan = call.cache_plan = _plan(call, rules)
    if plan.pause is None and call.record.last.tokens:  # another process sent the last request
        compacted_now = call.view.decisions.round == call.log.round
        plan.assume(plan.system if compacted_now else _before_last_reply(call.view), call.record.last.tokens)
    elif rules.hits_anywhere and plan.is_warm and (unedited := _unedited(call)) > plan.system:
        plan.assume(unedited, plan.held_tokens)
    plan.choose(_worth_keeping(call, plan), call.limits.prices)
    call.record.cache = plan.record_after(())


def marked(
    call: ModelCall, messages: Sequence[BaseMessage], others: Sequence[Mark], *, sees_all: bool = True
) -> list[BaseMessage]:
    """`messages` are the view's, as any other middleware has left them. `others` are marks outside them.

    Unless the caller `sees_all`, a system prompt with a short-lived mark may yet be put in front.
    """
    if (plan := call.cache_plan) is None:
        return list(messages)
    shift = system_length(messages) - plan.system

    def there(end: int) -> int:
        if end == plan.length:
            return len(messages)
        # Where the caller sends the system prompt itself, a thread keeps it cached with its first turn.
        return end + shift or int(len(plan.wanted) > 1)

    def here(end: int) -> int:
        return plan.length if end == len(messages) else max(0, min(end - shift, plan.length))

    rules = (
        plan.rules if sees_all else replace(plan.rules, most_marks=plan.rules.most_marks - 1, long_life=None)
    )
    sent = with_marks(messages, [Mark(there(mark.end), mark.long) for mark in plan.wanted], rules, others)
    call.record.cache = plan.record_after([Mark(here(mark.end), mark.long) for mark in sent.marks])
    return sent.messages


def learn_from(call: ModelCall, reply: BaseMessage) -> None:
    if usage := cache_usage_of(reply):
        call.record.cache = call.record.cache.after(usage, call.budget.provider)


def learn_from_past(call: ModelCall, reply: BaseMessage) -> None:
    """From the reply to a request that this process did not see. It may have had no marks."""
    provider = call.budget.provider
    if provider.cache and not provider.cache.opt_in:
        call.record.cache = replace(call.record.cache, forecast=Forecast(due=True))
        learn_from(call, reply)


def _plan(call: ModelCall, rules: CacheRules) -> CachePlan:
    return CachePlan(call.view.entries, call.budget, rules, call.cache_before, call.record.last.sent_at)


def _unedited(call: ModelCall) -> int:
    """How many entries this call's compaction left alone. 0 if it made none."""
    if call.view.decisions is call.opened.decisions:
        return 0
    pairs = zip(call.opened.entries[: call.record.last.entries], call.view.entries, strict=False)
    return next((place for place, (old, new) in enumerate(pairs) if old.key != new.key), 0)


def _worth_keeping(call: ModelCall, plan: CachePlan) -> list[int]:
    """The ends of the prefixes that a later request may share, best first."""
    if plan.rules.opt_in:  # so a mark costs a surcharge
        if not plan.record.is_worth_trying:
            return []
        shared = [plan.system] if _others_share_the_prompt(call, plan) else []
        if not call.log.rounds or not _comes_back_in_time(plan, call):
            return shared
    fixed = plan.system or 1  # with no system prompt, the first turn is the nearest place to the tools
    lasting = [count for count in call.view.decisions.lasting if count < plan.length]
    return [plan.length, *_before_passages(call.view), fixed, *lasting]


def _before_passages(view: View) -> list[int]:
    """Passages are withdrawn at the next turn, and all that follows them is then forfeit."""
    handle = view.passages.handle if view.passages else None
    return [place for place, entry in enumerate(view.entries) if entry.handle == handle] if handle else []


def _before_last_reply(view: View) -> int:
    places = reversed(range(len(view.entries)))
    return next((place for place in places if view.entries[place].role == "assistant"), 0)


def _others_share_the_prompt(call: ModelCall, plan: CachePlan) -> bool:
    """Whether this process sent the same tools and system prompt within the cache's life."""
    key, seen = (plan.record.model, plan.fingerprint(plan.system)), call.engine.prompts_sent
    sent_at = seen.get(key)
    seen.put(key, plan.now)
    return sent_at is not None and plan.now - sent_at <= plan.rules.cold_after


def _comes_back_in_time(plan: CachePlan, call: ModelCall) -> bool:
    """Whether the thread's next request finds the cache alive often enough to repay a write."""
    # The prices of a working cache, even while its misses have the policy assume none.
    pace, prices = plan.record.pace, call.engine.config.prices or call.budget.provider.prices
    return (1 - pace.share(pace.lapsed)) * (1 - prices.cache_read) > prices.cache_write - 1
