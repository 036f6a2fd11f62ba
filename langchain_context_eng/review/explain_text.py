"""An explanation, in words."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from ..printing import printable

if TYPE_CHECKING:
    from .explain import Explanation, Holder, Stage

_MOST_HOLDERS = 10
_ROLES = {"user": "user turn", "assistant": "reply", "tool": "tool result", "system": "system message"}


def lines_of(explanation: Explanation) -> Iterator[str]:
    return map(printable, _lines(explanation))


def _lines(explanation: Explanation) -> Iterator[str]:
    window, shown, last = explanation.simulated_window, explanation.shown_in, explanation.last_request
    if not explanation.holders:
        yield f"No message and no request holds {explanation.text!r}. Try fewer words."
    elif not shown:
        yield f"No request showed {explanation.text!r}."
    else:
        ending = (
            "The last request showed it."
            if shown[-1] == last
            else f"It was gone from request {shown[-1] + 1:,} on."
        )
        yield f"{explanation.text!r} was shown in {_requests(shown)}, of {explanation.requests:,}. {ending}"
    if window:
        yield f"The requests are simulated: ContextMiddleware, a window of {window:,} tokens, no summariser."
    else:
        yield "The requests are as recorded."
    yield from (f"note: {note}" for note in explanation.notes)
    own = [holder for holder in explanation.holders if holder.index is not None]
    # Where the text came from, and where it was last.
    listed = own if len(own) <= _MOST_HOLDERS else own[: _MOST_HOLDERS // 2] + own[-(_MOST_HOLDERS // 2) :]
    for holder in listed:
        yield from ("", *_holder(holder))
    if len(listed) < len(own):
        yield from (
            "",
            f"{len(own) - len(listed):,} more messages between these hold it; the JSON form lists all.",
        )
    if put_in := [holder for holder in explanation.holders if holder.index is None]:
        numbers = {n for holder in put_in for each in holder.stages for n in range(each.first, each.last + 1)}
        yield from (
            "",
            f"Text put into {_requests(sorted(numbers))}, such as a record or recalled passages, held it:",
        )
        yield f"  | {put_in[-1].excerpt}"


def _holder(holder: Holder) -> Iterator[str]:
    about = (_ROLES.get(holder.role, holder.role), holder.source, holder.handle and f"handle {holder.handle}")
    yield f"messages[{holder.index}]: {', '.join(filter(None, about))}"
    yield f"  | {holder.excerpt}"
    if not holder.stages:
        yield "  It came after the last request."
    for stage in holder.stages:
        yield from _stage(stage)


def _stage(stage: Stage) -> Iterator[str]:
    when = _requests(range(stage.first, stage.last + 1)).capitalize()
    how = " ".join(filter(None, (stage.state, stage.reason)))
    if stage.state == "whole":
        yield f"  {when}: shown whole."
    elif stage.shows_text:
        yield f"  {when}: {how}, but the text stayed:"
    else:
        yield f"  {when}: {how}. {'In its place:' if stage.stand_in else 'Nothing was put in its place.'}"
    if stage.stand_in:
        yield f"    | {stage.stand_in}"


def _requests(numbers: Sequence[int]) -> str:
    runs = [[number for _, number in run] for _, run in groupby(enumerate(numbers), lambda n: n[1] - n[0])]
    spans = (f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return f"request{'s' * (len(numbers) > 1)} {', '.join(spans)}"
