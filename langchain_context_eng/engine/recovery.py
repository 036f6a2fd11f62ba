"""Calling the model, and sending less when the provider finds the request too large.

What an error teaches is kept only once a smaller request has worked, since it may have had another cause.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple, TypeVar

from ..compaction.config import ContextStrategy
from ..compaction.media import load_of
from ..effects import Routine
from ..errors import ContextDoesNotFit
from ..messages.content import attachments_of, leaves_of
from ..scanning.reporting import logger
from ..tokens.too_long import Complaint, complaint_in
from .call import Demand, ModelCall
from .hidden_tools import refuse_if_tools_cannot_fit
from .learned import least
from .limiting import apply_learned
from .passes import SHAPING, prepare

T = TypeVar("T")
_SHARES = (0.8, 0.6, 0.5, 0.25)
"""What each retry may keep of the request that was rejected."""
_RETRIES_ON_A_GUESS = 2
_NEAR_THE_WINDOW = 0.5
"""A bad request with no reason given is taken for an overflow from this share of the window on."""
_SMALLEST_WINDOW = 2_000
_USUAL_SMALL_WINDOW = 8_192
_MOST_UNDERCOUNT = 4
"""A request cannot have overflowed a limit that is this many times its estimate."""
_REMEMBERED_FOR = 86_400  # seconds


class _Rejection(NamedTuple):
    complaint: Complaint
    tokens: int
    is_text: bool
    """Whether the request had no media, whose tokens are only guessed at."""


def send_with_retries(
    call: ModelCall, send: Callable[[], Routine[T]], share_window: Callable[[int], None]
) -> Routine[T]:
    """`share_window` is told of a window that holds for other threads too."""
    rejections: list[_Rejection] = []
    described = call.budget.window
    while True:
        try:
            response = yield from send()
        except Exception as error:
            if (rejection := _rejection(call, error, len(rejections))) is None:
                raise
            logger.warning(
                "The provider rejected %d tokens as too large. Retrying with less.", rejection.tokens
            )
            if not (yield from _shrink(call, rejection, _SHARES[len(rejections)])):
                refuse_if_tools_cannot_fit(call, error)
                raise
            rejections.append(rejection)
        else:
            if rejections:
                _remember(call, rejections[-1], described, share_window)
            return response


def _rejection(call: ModelCall, error: Exception, retries: int) -> _Rejection | None:
    """None unless a smaller request is worth trying."""
    # An engine nearer the model has already done all that can be done.
    if isinstance(error, ContextDoesNotFit) or call.engine.config.strategy == ContextStrategy.NONE:
        return None
    complaint = complaint_in(error, _texts_sent(call))
    if complaint is None or retries >= len(_SHARES):
        return None
    tokens = call.record.calibration.real(call.record.last.tokens)
    asked = tokens + (call.budget.provider.reply_limit or 0) + call.budget.presumed_hidden
    if complaint.is_guess:
        near = _NEAR_THE_WINDOW * (call.budget.window or _USUAL_SMALL_WINDOW)
        is_large = tokens >= _SMALLEST_WINDOW and (complaint.about == "size" or retries or asked >= near)
        if not is_large or retries >= _RETRIES_ON_A_GUESS:
            return None
    elif complaint.about == "tokens" and (complaint.limit or 0) > _MOST_UNDERCOUNT * asked:
        complaint = Complaint("tokens")
    return _Rejection(complaint, tokens, not load_of(call.view.entries).media)


def _texts_sent(call: ModelCall) -> Iterator[str]:
    """All that an error might quote, but for encoded media."""
    yield from map(str, leaves_of(call.budget.tools.schemas))
    for entry in call.view.entries:
        yield entry.full_text
        yield from (
            leaf for leaf in leaves_of(attachments_of(entry.message)) if isinstance(leaf, str) and " " in leaf
        )


def _shrink(call: ModelCall, rejection: _Rejection, share: float) -> Routine[bool]:
    """False if the request cannot be made smaller."""
    about, limit = rejection.complaint
    load, learned = load_of(call.view.entries), call.record.learned
    if about == "media" and load.media:
        learned = replace(
            learned, media=limit if limit and limit < load.media else int(share * load.media) or 1
        )
    elif about == "bytes" and load.media_bytes > load.text_bytes:
        learned = replace(learned, bytes=int(share * load.bytes))
    else:
        if about == "tokens" and limit:
            call.record.learned = replace(learned, window=least(learned.window, limit))
            apply_learned(call)
        return (yield from _tighten(call, share))
    call.record.learned = learned
    yield from prepare(call, SHAPING)
    # Some media cannot give way, such as the blank that stands for a screenshot, but can be folded.
    return load_of(call.view.entries) != load or (yield from _tighten(call, share))


def _tighten(call: ModelCall, share: float) -> Routine[bool]:
    """Keeps at most that share of what can shrink, if it can."""
    fixed = call.view.tokens_by_kind["system"]
    stated = call.budget.limits(call.record, call.log, call.engine).ceiling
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


def _remember(
    call: ModelCall, last: _Rejection, described: int | None, share_window: Callable[[int], None]
) -> None:
    """`described` is the window that was believed before the first rejection."""
    learned, (about, stated) = call.record.learned, last.complaint
    if about == "tokens" and stated and stated != described and call.budget.window == stated:
        share_window(stated)
    elif call.demand:
        # No limit was given, or the estimate is low. Either way this thread must stay below that size.
        learned = replace(learned, window=least(learned.window, last.tokens))
        if about == "tokens" and not stated and described is None and last.is_text:
            share_window(last.tokens)
    call.record.learned = replace(learned, until=call.budget.provider.clock() + _REMEMBERED_FOR)
