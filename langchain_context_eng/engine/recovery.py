"""Calling the model, and compacting harder when the provider finds the request too long."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, TypeVar

from ..compaction.config import ContextStrategy
from ..effects import Routine
from ..errors import ContextDoesNotFit
from ..memo import MEGABYTE, Memo
from ..messages.content import attachments_of
from ..providers.window import window_of
from ..scanning.reporting import logger
from ..tokens.too_long import is_overflow, limit_stated_in
from .call import Demand, ModelCall
from .passes import SHAPING, prepare

T = TypeVar("T")
_SHARES = (0.8, 0.6, 0.5, 0.25)
"""What each retry may keep of the request that was rejected."""


class Windows:
    """Each model's window, from its profile or, failing that, from its provider's errors."""

    def __init__(self, given: int | None) -> None:
        self._given = given
        self._learned: Memo[Hashable, int] = Memo(MEGABYTE)

    def of(self, model: Any) -> int | None:
        learned = self._learned.get(key := _key(model))
        known = [window for window in (self._given, window_of(model), learned) if window]
        if not known and learned is None:
            self._learned.put(key, 0)
            logger.warning(
                "%s does not say how large its window is. It will be learned from the first overflow error; "
                "pass model_limit to avoid that error.",
                type(model).__name__,
            )
        return min(known, default=None)

    def call(self, call: ModelCall, model: Any, send: Callable[[], Routine[T]]) -> Routine[T]:
        shares, guessed = iter(_SHARES), None
        while True:
            try:
                response = yield from send()
            except Exception as error:
                share = next(shares, None)
                # An engine nearer the model has already done all that can be done.
                hopeless = (
                    isinstance(error, ContextDoesNotFit)
                    or call.engine.config.strategy == ContextStrategy.NONE
                )
                if share is None or hopeless or not is_overflow(error):
                    raise
                rejected = call.record.calibration.real(call.record.last.tokens)
                if stated := limit_stated_in(error):
                    self._learned.put(_key(model), stated)
                # A guess serves every thread, so it is made only from text, whose size is known.
                media = any(attachments_of(entry.message) for entry in call.view.entries)
                guessed = None if stated or media or self._given or window_of(model) else rejected
                logger.warning("The provider found %d tokens too long. Compacting and retrying.", rejected)
                if not (yield from _tighten(call, self.of(model), share)):
                    raise
            else:
                # The error may have had another cause, so a guess waits for a smaller request to work.
                if guessed:
                    self._learned.put(_key(model), guessed)
                return response


def _tighten(call: ModelCall, window: int | None, share: float) -> Routine[bool]:
    """Keeps at most that share of what can shrink, if it can."""
    call.budget = replace(call.budget, provider=replace(call.budget.provider, window=window))
    fixed, stated = call.view.tokens_by_kind["system"], call.limits.ceiling
    guess = fixed + int(share * (call.view.tokens - fixed))
    is_guess = stated is None or guess < stated
    call.demand = Demand("overflow", guess if is_guess else None)
    try:
        yield from prepare(call, SHAPING)
    except ContextDoesNotFit:
        if is_guess:
            return False  # so the provider's error says more
        raise
    return True


def _key(model: Any) -> Hashable:
    """Not the object, which dynamic selection may build anew for each call."""
    fields = vars(model)
    names = ("model_name", "model", "model_id", "deployment_name", "openai_api_base", "base_url")
    return type(model), *(value for name in names if isinstance(value := fields.get(name), str))
