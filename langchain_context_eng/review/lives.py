"""What became of each message, from one request to the next. It needs only the requests themselves."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from langchain_core.messages import BaseMessage

from ..history.entry import Entry, read_entry
from ..history.markers import source_of
from ..history.pages import original_text
from ..history.quoting import brief
from ..history.reader import read_log
from ..messages.calls import call_id_of
from ..tokens.counter import TokenCounter
from .timeline import Frame, Timeline, request_lengths

REASONS = {
    "window": "to fit the window",
    "budget": "to keep within optimal_budget",
    "cost": "to lower the bill",
    "requested": "because compaction was asked for",
    "overflow": "because the provider rejected the request as too large",
    "replayed": "by a compaction of the history that the thread began with",
}
_LONGEST_SOURCE = 60


@dataclass(eq=False)
class Form:
    """A message as some request showed it."""

    entry: Entry
    origin: int | None
    """The message of the conversation that it is, or stands for. None if it was put in, as a record is."""
    is_whole: bool = False

    @cached_property
    def text(self) -> str:
        return original_text(self.entry)


@dataclass
class Stretch:
    """Requests in a row that showed one form of a message, or none."""

    start: int
    """The first, as an index of the timeline's frames."""
    form: Form | None
    end: int = 0
    """Just after the last."""


@dataclass
class Life:
    original: Form
    handle: str = ""
    source: str = ""
    """The tool that it calls or answers."""
    stretches: list[Stretch] = field(default_factory=list)
    """Empty if no request followed it."""


class Lives:
    def __init__(self, messages: Sequence[BaseMessage], timeline: Timeline, counter: TokenCounter) -> None:
        self.timeline = timeline
        self.messages = _unborn(messages, counter)
        self.inserted: list[Life] = []
        """Records, summaries and the like, and a system prompt that has changed since."""
        self.added: list[list[Form]] = []
        """For each request, the forms of its frame's `added`."""
        lengths = request_lengths(messages)
        self.total = max(len(lengths), len(timeline.frames))
        self.numbers = [bisect_left(lengths, frame.length) + 1 for frame in timeline.frames]
        """Of each request among all of the conversation's, since a file may record only some."""
        self._places: dict[Hashable, list[int]] = defaultdict(list)
        for index, life in enumerate(self.messages):
            for mark in _marks(life.original.entry):
                self._places[mark].append(index)
        self._forms: dict[tuple[int | None, str], Form] = {}
        self._life_of: dict[Form, Life] = {}
        self._follow(timeline.frames)

    def _follow(self, frames: Sequence[Frame]) -> None:
        shown: list[Form] = []
        born = 0
        for number, frame in enumerate(frames):
            forms = self._identify(frame, shown)
            self.added.append(forms)
            if frame.refusal:
                continue
            # Each that is new or was removed is missing from this request, unless it is among the added.
            touched = [
                *self.messages[born : frame.length],
                *map(self._life_of.__getitem__, shown[frame.kept :]),
            ]
            now: dict[int, tuple[Life, Form | None]] = {id(life): (life, None) for life in touched}
            now.update((id(life := self._life_of[form]), (life, form)) for form in forms)
            for life, form in now.values():
                if not life.stretches or life.stretches[-1].form is not form:
                    life.stretches.append(Stretch(number, form))
            shown[frame.kept :], born = forms, max(born, frame.length)
        for life in (*self.messages, *self.inserted):
            ends = [*(stretch.start for stretch in life.stretches[1:]), len(frames)]
            for stretch, end in zip(life.stretches, ends, strict=False):
                stretch.end = end

    def _identify(self, frame: Frame, shown: Sequence[Form]) -> list[Form]:
        """From the end, so that of several equal messages each is taken for the latest that it can be."""
        earlier = (shown[index].origin for index in reversed(range(frame.kept)))
        floor = next((origin for origin in earlier if origin is not None), -1)
        ceiling, forms = frame.length, []
        for entry in reversed(frame.added):
            origin = self._origin(entry, floor, ceiling, frame.length)
            forms.append(self._form(entry, origin))
            ceiling = ceiling if origin is None else origin
        return forms[::-1]

    def _origin(self, entry: Entry, floor: int, ceiling: int, length: int) -> int | None:
        for mark in _marks(entry):
            places = self._places.get(mark, [])
            # A message out of order, such as a result that a repair moved, is still found.
            before = bisect_left(places, ceiling)
            if before and places[before - 1] > floor:
                return places[before - 1]
            if len(places) == 1 and places[0] < length:
                return places[0]
        return None

    def _form(self, entry: Entry, origin: int | None) -> Form:
        if form := self._forms.get((origin, entry.key)):
            return form
        form = Form(entry, origin)
        if origin is None:
            life = Life(form)
            self.inserted.append(life)
        else:
            life = self.messages[origin]
            form.is_whole = life.original.text in form.text
            form = life.original if form.text == life.original.text else form
        self._forms[origin, entry.key], self._life_of[form] = form, life
        return form

    def why(self, stretch: Stretch) -> str:
        """Why a message shrank or left at the start of this stretch. Empty if the file does not say."""
        reason = self.timeline.frames[stretch.start].reason
        return REASONS.get(reason, reason)


def _unborn(messages: Sequence[BaseMessage], counter: TokenCounter) -> list[Life]:
    log = read_log(messages, counter, "lives")
    read: dict[int, list[Entry]] = defaultdict(list)
    for entry in (*log.system, *log.entries):
        read[entry.index].append(entry)
    lives = []
    for index, message in enumerate(messages):
        entry, *others = read[index]  # a turn in Anthropic's own format can hold several results
        source = source_of(entry) or brief(", ".join(call.name for call in entry.calls), _LONGEST_SOURCE)
        whole = read_entry(message, counter) if others else entry
        lives.append(Life(Form(whole, index, is_whole=True), entry.handle, source))
    return lives


def _marks(entry: Entry) -> Iterator[Hashable]:
    """What a message and its shortened forms have in common, the surest first."""
    if entry.kind == "record":  # a hook gives it the id of a message that it hides
        return
    if entry.message.id:
        yield "id", entry.role, entry.message.id
    yield "content", entry.origin
    if call_id := call_id_of(entry.message):
        yield "result", call_id
    if entry.calls:
        yield "call", entry.calls[0].id
    elif entry.role != "tool":
        yield entry.role, entry.text.strip()
