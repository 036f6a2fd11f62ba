"""Scoring the requests that a policy makes during one conversation."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from math import inf

from langchain_core.messages import BaseMessage, ToolMessage

from ...messages.calls import calls_of
from ...messages.content import role_of, text_of
from ...providers.description import Provider
from ...providers.marks import Mark
from .billing import Meter, Part
from .prompt_cache import Charge, PromptCache
from .scores import ReplayScore
from .script import Step
from .stand_ins import SUMMARY_TOKENS

_LOOK_UP_CALL_TOKENS = 60
_SHORT_TURN_TOKENS = 500
_SMALL_SHARE = 1 / 8  # of the window: what any policy has room to show


class _View:
    """Whether a request shows a text. Most texts are whole messages, which need no search."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self._wordings = [part.wording for part in parts if part.kind != "tools"]
        self._whole = set(self._wordings)

    @cached_property
    def _joined(self) -> str:
        return "\n".join(self._wordings)

    def has_message(self, text: str) -> bool:
        return text in self._whole

    def __contains__(self, text: str) -> bool:
        return text in self._whole or text in self._joined


class Judge:
    def __init__(self, name: str, meter: Meter, provider: Provider) -> None:
        self.score = ReplayScore(name)
        self.meter = meter
        self._window = provider.window or inf
        self._prices = provider.prices
        self._cache = PromptCache(provider)
        self._short_turns: list[str] = []
        self._lost_turns: list[str] = []
        self._previous: list[Part] = []

    def hear(self, said: Sequence[BaseMessage]) -> None:
        """Notes new user turns, which every later request should show."""
        turns = [text for text in map(text_of, said) if self.meter.tokens(text) <= _SHORT_TURN_TOKENS]
        self._short_turns += turns
        self._previous = []  # so that the next request is searched in full

    def request(
        self, step: Step, tools: Sequence[object], messages: Sequence[BaseMessage], marks: Sequence[Mark]
    ) -> Charge:
        """Scores a request to the agent's model."""
        parts = self.meter.request(tools, messages)
        size = sum(part.tokens for part in parts)
        self.score.requests += 1
        self.score.tokens_sent += size
        charge = self._cache.charge(parts, marks)
        self.score.bill += charge.price
        invalid = _why_invalid(messages) or self._cache.fault_in(marks)
        if fault := "over the window" if size > self._window else invalid:
            self.score.faults[fault] += 1
        view = _View(parts)
        fits = sum(map(self.meter.tokens, step.unseen)) <= self._window * _SMALL_SHARE
        if fits and not all(text in view for text in step.unseen):
            self.score.faults["newest messages withheld"] += 1
        self._charge_look_up(step, view, charge)
        self._count_lost_turns(parts, view)
        return charge

    def summary(self, tools: Sequence[object], messages: Sequence[BaseMessage]) -> None:
        parts = self.meter.request(tools, messages)
        size = sum(part.tokens for part in parts)
        self.score.summaries += 1
        # Nobody pays to cache a request that is sent once, so it never costs more than plain input.
        self.score.bill += min(self._cache.charge(parts).price, size) + SUMMARY_TOKENS * self._prices.output
        if size > self._window:
            self.score.faults["summary request over the window"] += 1

    def stopped(self, error: Exception, steps_left: int) -> None:
        # An error after the last reply still counts once.
        self.score.faults[f"stopped by {type(error).__name__}"] += max(steps_left, 1)
        self.score.requests += steps_left
        self.score.errors.append(f"{self.score.name}: {type(error).__name__}: {error}")

    def _charge_look_up(self, step: Step, view: _View, charge: Charge) -> None:
        missed = [
            source
            for source, quotations in step.sources.items()
            if not view.has_message(source) and not all(quotation in view for quotation in quotations)
        ]
        if missed:
            read_again = min(sum(map(self.meter.tokens, missed)), self._window * _SMALL_SHARE)
            self.score.look_ups += 1
            prices, cached = self._prices, charge.read + charge.written
            self.score.bill += (
                cached * prices.cache_read
                + (charge.size - cached)
                + _LOOK_UP_CALL_TOKENS * prices.output
                + read_again * (prices.cache_write if cached else 1)
            )

    def _count_lost_turns(self, parts: list[Part], view: _View) -> None:
        doubtful = self._short_turns
        if self._previous and parts[: len(self._previous)] == self._previous:
            # The request only grew: what it showed it still shows, and the rest can only be in the new part.
            doubtful, view = self._lost_turns, _View(parts[len(self._previous) :])
        self._lost_turns = [text for text in doubtful if text not in view]
        self._previous = parts
        self.score.user_turns_due += len(self._short_turns)
        self.score.user_turns_lost += len(self._lost_turns)


def _why_invalid(messages: Sequence[BaseMessage]) -> str | None:
    """Why a strict provider would refuse the request, if it would."""
    started = False
    open_calls: list[str] = []
    for message in messages:
        role = role_of(message)
        if not started and role == "system":
            continue
        if not started and role != "user":
            return "no user turn first"
        started = True
        if isinstance(message, ToolMessage):
            if message.tool_call_id not in open_calls:
                return "result without a call"
            open_calls.remove(message.tool_call_id)
        elif open_calls:
            break
        elif role == "system":
            return "system message in mid-conversation"
        else:
            open_calls = [call.id for call in calls_of(message)]
    if open_calls:
        return "call without a result"
    return None if started else "empty request"
