"""Where a piece of text was, request by request: the answer to "why did it forget?"."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from itertools import takewhile
from operator import eq
from typing import Any, Literal

from .. import options
from ..history.quoting import brief, safe_cut
from ..tokens.breakdown import DEFAULT_MODEL_LIMIT
from ..tokens.counter import CounterLike, as_counter
from .explain_text import lines_of
from .lives import Form, Life, Lives, Stretch
from .saved.loader import load_conversation
from .sending import Sender
from .sources import as_conversation
from .timeline import as_recorded, as_sent

_AROUND, _STAND_IN = 60, 160  # characters
_RECORD_TAG = "<context_record>"


@dataclass
class Stage:
    """Requests in a row that showed a message in one way. They are numbered from 1."""

    first: int
    last: int
    state: Literal["whole", "shortened", "left out"]
    shows_text: bool
    reason: str = ""
    """Why it was shortened or left out, if that is known."""
    stand_in: str = ""
    """An excerpt of what stood in its place."""


@dataclass
class Holder:
    """A message that holds the text."""

    index: int | None
    """In the conversation. None for what only requests held, such as a record or recalled passages."""
    role: str
    source: str
    """The tool that it calls or answers."""
    handle: str
    excerpt: str
    stages: list[Stage]


@dataclass
class Explanation:
    """Print it for the account that `context-eng explain` gives."""

    text: str
    requests: int
    """How many the conversation made."""
    simulated_window: int | None
    """None if the requests are those that were recorded."""
    holders: list[Holder]
    shown_in: list[int]
    """The requests that held the text anywhere."""
    last_request: int
    notes: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        return "\n".join(lines_of(self))


def explain_context(
    source: Any, text: str, *, model_limit: int | None = None, counter: CounterLike | None = None
) -> Explanation:
    """Finds the messages that hold a text, the requests that showed it, and when and why it left them.

    Args:
        source: `graph.get_state_history(config)`, a `Conversation`, the path of a saved one, or messages.
            A thread's states and a trace record what was sent. For any other source, the requests are
            simulated, as `ContextMiddleware` would send them with no summariser.
        text: Matched whatever its case and spacing, in messages and in the arguments of calls.
        model_limit: Simulates with this window, even if the requests were recorded. The default is 200,000.
        counter: The one that the agent was given, if any.
    """
    if not isinstance(text, str) or not text.strip():
        raise ValueError(f"text must be the words to look for, not {text!r:.80}")
    if model_limit is not None:
        options.whole_number("model_limit", model_limit)
    counter = as_counter(counter)
    is_path = isinstance(source, str | os.PathLike)
    conversation = load_conversation(source) if is_path else as_conversation(source, counter)
    if not conversation.messages:
        raise ValueError("source holds no messages; for a thread, check its thread_id")
    window, notes = model_limit or DEFAULT_MODEL_LIMIT, []
    if is_recorded := bool(conversation.requests) and model_limit is None:
        timeline = as_recorded(conversation, window, counter)
    else:
        timeline = as_sent(conversation.messages, Sender(conversation, window, counter), window, counter)
    lives = Lives(conversation.messages, timeline, counter)
    if len(timeline.frames) < lives.total:
        notes.append(f"only {len(timeline.frames):,} of the {lives.total:,} requests were recorded")
    if refused := [frame.refusal for frame in timeline.frames if frame.refusal]:
        notes.append(f"{len(refused):,} of the requests could not be sent. {refused[0]}")
    search = _Search(text, lives)
    holders = list(search.holders())
    return Explanation(
        text,
        lives.total,
        None if is_recorded else window,
        holders,
        search.shown_in(),
        lives.numbers[-1],
        [*conversation.notes, *notes],
    )


class _Search:
    def __init__(self, text: str, lives: Lives) -> None:
        self._lives = lives
        self._pattern = re.compile(r"\s+".join(map(re.escape, text.split())), re.IGNORECASE)
        self._found: dict[Form, str] = {}

    def _excerpt(self, form: Form) -> str:
        """Empty if the form does not hold the text."""
        if form not in self._found:
            # Arguments are searched as they were meant too, without JSON's escapes.
            found = self._pattern.search(form.text) or self._pattern.search(form.entry.full_text)
            self._found[form] = _around(found.string, *found.span(), _AROUND) if found else ""
        return self._found[form]

    def holders(self) -> Iterator[Holder]:
        for life in (*self._lives.messages, *self._lives.inserted):
            entry, origin = life.original.entry, life.original.origin
            if origin is not None and (excerpt := self._excerpt(life.original)):
                stages = _joined(self._stage(life, stretch) for stretch in life.stretches)
                yield Holder(origin, entry.kind, life.source, life.handle, excerpt, stages)
                continue
            for stretch in life.stretches:
                if stretch.form and (excerpt := self._excerpt(stretch.form)):
                    stage = Stage(*self._numbers(stretch), "whole", shows_text=True)
                    yield Holder(None, entry.kind, "", "", excerpt, [stage])

    def _numbers(self, stretch: Stretch) -> tuple[int, int]:
        return self._lives.numbers[stretch.start], self._lives.numbers[stretch.end - 1]

    def shown_in(self) -> list[int]:
        lives, holding, numbers = self._lives, [0], []
        for number, frame, added in zip(lives.numbers, lives.timeline.frames, lives.added, strict=True):
            del holding[frame.kept + 1 :]  # how many hold it, among each start of the request
            for form in added:
                holding.append(holding[-1] + bool(self._excerpt(form)))
            numbers += [number] * bool(holding[-1] and not frame.refusal)
        return numbers

    def _stage(self, life: Life, stretch: Stretch) -> Stage:
        lives, form = self._lives, stretch.form
        first, last = self._numbers(stretch)
        if form is None:
            stand_in = self._stand_in(life, stretch)
            stays = bool(self._pattern.search(stand_in))
            return Stage(first, last, "left out", stays, lives.why(stretch), stand_in)
        excerpt = self._excerpt(form)
        if form.is_whole:
            return Stage(first, last, "whole", bool(excerpt))
        cut_at = sum(takewhile(bool, map(eq, form.text, life.original.text)))
        stand_in = excerpt or _around(form.text, cut_at, cut_at + _STAND_IN, _AROUND)
        return Stage(first, last, "shortened", bool(excerpt), lives.why(stretch), stand_in)

    def _record_in(self, form: Form) -> str:
        """A model without `recall_context` has the record quoted inside a message."""
        if form.origin is None:
            return form.text
        is_ours = _RECORD_TAG not in self._lives.messages[form.origin].original.text
        return form.text.partition(_RECORD_TAG)[2].strip() if is_ours else ""

    def _stand_in(self, life: Life, stretch: Stretch) -> str:
        """Of what was put in as the message left: the line about it or about its call, or else the start."""
        put_in = list(filter(None, map(self._record_in, self._lives.added[stretch.start])))
        call = life.original.entry.call
        for name in filter(None, (life.handle, call and life.source.partition(" ")[2].strip("…"))):
            for line in (line for text in put_in if name in text for line in text.splitlines()):
                if (start := line.find(name)) >= 0:
                    return _around(line, start, start + len(name), _STAND_IN // 2)
        return brief(max(put_in, key=len, default=""), _STAND_IN)


def _joined(stages: Iterable[Stage]) -> list[Stage]:
    """A note added to a message, or withdrawn, is no new stage."""
    joined: list[Stage] = []
    for stage in stages:
        last = joined[-1] if joined else None
        if last and last.state == stage.state == "whole":
            last.last = stage.last
        else:
            joined.append(stage)
    return joined


def _around(text: str, start: int, end: int, reach: int) -> str:
    first = min(start, safe_cut(text, start - reach, forward=True))
    last = max(end, safe_cut(text, end + reach))
    return "…" * (first > 0) + " ".join(text[first:last].split()) + "…" * (last < len(text))
