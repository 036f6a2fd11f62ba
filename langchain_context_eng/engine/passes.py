"""Everything that happens before one model call. Start reading here."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..effects import Routine
from .accounting import account, count_last_reply
from .caching import plan_marks, read_the_clock
from .call import ModelCall
from .checking import check
from .fitting import fit
from .limiting import shed_media
from .reading import read
from .selecting import select, withdraw_passages
from .showing import label
from .summarising import summarise
from .thinking import strip_stale_thinking

Pass = Callable[[ModelCall], Routine[None] | None]
"""It revises `call.view`. One that may wait on a model, a store or a thread is a routine."""

SHAPING: tuple[Pass, ...] = (
    withdraw_passages,
    fit,  # compacts, if the window, the user's budget or the bill calls for it
    shed_media,  # where the provider limits the images or the bytes in a request
    summarise,  # has the summariser retell the prose that a fold has hidden
    select,  # brings back hidden passages that bear on the user's last turn
    strip_stale_thinking,
    plan_marks,  # chooses the prefixes that the provider is to cache
)
"""These run again when a provider rejects the request as too large."""

PASSES: tuple[Pass, ...] = (
    read,  # the history, as a log
    check,  # runs the scanners, on the view that the thread's decisions give
    label,  # for `ReferenceMiddleware`
    count_last_reply,
    read_the_clock,  # after a pause, the cache may be cold
    *SHAPING,
    account,  # telemetry
)


def prepare(call: ModelCall, passes: Sequence[Pass] = PASSES) -> Routine[None]:
    """Leaves the request in `call.view`. Once it is sent, `keeping.keep` stores what must outlive it."""
    try:
        for each in passes:
            yield from each(call) or ()
    except Exception:
        yield from call.publish()
        raise
    yield from call.publish()
    call.note_request()
