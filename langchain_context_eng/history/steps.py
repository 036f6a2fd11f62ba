"""Grouping entries into steps, and mending what a strict provider would reject."""

from __future__ import annotations

import copy
from dataclasses import dataclass, replace
from typing import NamedTuple

from langchain_core.messages import HumanMessage

from ..messages.calls import Call, call_id_of, with_calls
from ..messages.content import blocks_of, unwrapped
from ..messages.reasoning import without_dangling_reasoning
from ..messages.server_tools import halves_of, without_halves
from ..tokens.counter import TokenCounter
from .entry import Entry
from .strays import quoted_result

_MOST_PARTS_OF_A_REPLY = 16
_TOOL_CHANGES = ("tool_addition", "tool_removal", "additional_tools")


class Fault(NamedTuple):
    """Something in the log that a strict provider rejects."""

    kind: str
    position: int
    description: str


@dataclass(slots=True, eq=False)
class Step:
    """What no cut may split: one message and, if it makes calls, their results."""

    head: Entry
    entries: tuple[Entry, ...]
    """The head, then its results in the order in which they came."""
    unanswered: tuple[Call, ...]
    chain: str
    """A hash of everything that came before this step."""
    round: int
    """How many replies the model has begun, up to and including this step."""
    opens: bool
    """Whether everything before this step is complete, so that a cut may fall here."""

    @property
    def number(self) -> int:
        return self.head.step


class StepBuilder:
    """Takes entries in order. Steps before the latest reply never change again."""

    def __init__(self, counter: TokenCounter) -> None:
        self.counter = counter
        self.steps: list[Step] = []
        self.faults: dict[tuple[str, int, str], Fault] = {}
        self.spoken: list[int] = []
        self.depends_on_provider = False
        """Whether some message is valid for one provider and not for another."""
        self.newest = 0
        """The step at which the latest reply begins."""
        # A call's id as given, its step, and the call as sent.
        self._waiting: list[tuple[str, int, Call]] = []
        self._uses: dict[str, int] = {}  # how many calls have had each id
        self._running: dict[str, int] = {}  # the step of each call that Claude's server has yet to answer

    def copy(self) -> StepBuilder:
        twin = copy.copy(self)
        twin.steps, twin.spoken, twin.faults = self.steps.copy(), self.spoken.copy(), self.faults.copy()
        twin._waiting, twin._uses = self._waiting.copy(), self._uses.copy()
        twin._running = self._running.copy()
        return twin

    def add(self, entry: Entry, chain: str) -> None:
        entry.step = len(self.steps)
        round, opens = self.steps[-1].round if self.steps else 0, not self._waiting
        if entry.role == "assistant":
            if entry.is_empty:
                self._fault("empty_turn", entry, "assistant turn is empty")
                return
            if not self._continues_a_reply():
                self._waiting.clear()
                self.newest, round, opens = len(self.steps), round + 1, True
            entry = self._reply(entry)
        elif entry.role != "tool":
            entry = self._user_turn(entry)
        elif self._answer(entry):
            return
        else:
            # Quoted where it stands, so that the requests before it stay cached.
            self._fault(
                "stray_result", entry, f"tool result {call_id_of(entry.message)!r:.80} has no matching call"
            )
            entry = quoted_result(entry, self.counter)
        if entry.kind in ("user", "system"):
            self.spoken.append(len(self.steps))
        if self._running or not isinstance(entry.message.content, str):
            entry, is_tied = self._pair_server_calls(entry)
            opens &= not is_tied
        self.steps.append(Step(entry, (entry,), tuple(entry.calls), chain, round, opens))

    def _pair_server_calls(self, entry: Entry) -> tuple[Entry, bool]:
        """The entry as it can be sent, and whether a call to a provider's tool ties it to earlier steps."""
        if entry.role == "user":
            self._abandon_server_calls()
        is_tied, orphans = bool(self._running), []
        for half in halves_of(entry.message):
            if not half.is_claudes:
                is_tied |= entry.role == "user" and not half.is_call
            elif half.is_call:
                self._running[half.id] = len(self.steps)
            elif self._running.pop(half.id, None) is None:
                orphans.append(half.id)
                self._fault("stray_result", entry, f"server result {half.id!r:.80} has no matching call")
        if orphans:
            entry = entry.mended_as(without_halves(entry.message, orphans), self.counter, kind=entry.kind)
        return entry, is_tied

    def _abandon_server_calls(self) -> None:
        """No user text may come while one is running, so a turn that interrupts it takes it away."""
        for call_id, number in self._running.items():
            step = self.steps[number]
            self._fault("unanswered_call", step.head, f"server call {call_id!r:.80} has no result", call_id)
            if number >= self.newest:
                head = step.head.mended_as(without_halves(step.head.message, [call_id]), self.counter)
                self.steps[number] = replace(step, head=head, entries=(head, *step.entries[1:]))
        self._running.clear()

    def _continues_a_reply(self) -> bool:
        """Some logs have a message for each of a reply's calls, and the results after the last."""
        return (
            bool(self._waiting)
            and self.steps[-1].entries[-1].role == "assistant"
            and len(self.steps) - self.newest < _MOST_PARTS_OF_A_REPLY
        )

    def _reply(self, entry: Entry) -> Entry:
        if not self.steps:
            self._fault("assistant_first", entry, "the assistant speaks before any user turn")
        self.depends_on_provider |= entry.text.isspace()  # Claude rejects blank text beside calls
        message = without_dangling_reasoning(entry.message)
        if message is not entry.message:
            self._fault("dangling_reasoning", entry, "reasoning item has no item after it")
        calls = [Call(self._unique_id(call, entry), call.name, call.args) for call in entry.calls]
        for given, call in zip(entry.calls, calls, strict=True):
            self._waiting.append((given.id, len(self.steps), call))
            self._fault("unanswered_call", entry, f"call to {call.name!r:.80} has no result", call.id)
        if calls != entry.calls:
            message = with_calls(message, calls)
        return entry if message is entry.message else entry.mended_as(message, self.counter)

    def _unique_id(self, call: Call, entry: Entry) -> str:
        """Anthropic rejects a repeated id, and the Responses converter drops its call."""
        name, stem = call.id, call.id or "call"
        while not name or name in self._uses:
            self._uses[stem] = self._uses.get(stem, 0) + 1
            name = f"{stem}_{self._uses[stem]}"
        if name != call.id:
            problem = f"reuses the id {call.id!r:.80}" if call.id else "has no id"
            self._fault("call_id", entry, f"call to {call.name!r:.80} {problem}", name)
        self._uses[name] = 1
        return name

    def call_answered_by(self, result: Entry) -> Call | None:
        """Were the result added next."""
        place = self._open_call(call_id_of(result.message))
        return place[2] if place else None

    def _open_call(self, given: str) -> tuple[str, int, Call] | None:
        """Of the open calls with that id, the first in the nearest step."""
        found = None
        for each in self._waiting:
            if each[0] == given and (found is None or each[1] > found[1]):
                found = each
        return found

    def _answer(self, entry: Entry) -> bool:
        given = call_id_of(entry.message)
        if (place := self._open_call(given)) is None:
            return False
        self._waiting.remove(place)
        _, number, call = place
        step, entry.call, entry.step = self.steps[number], call, number
        del self.faults["unanswered_call", step.head.index, call.id]
        if number < len(self.steps) - 1:
            self._fault("late_result", entry, f"tool result {given!r:.80} does not directly follow its call")
        update = {} if call.id == given else {"tool_call_id": call.id}
        if entry.is_empty:
            update["content"] = "[No output.]"
        if update:
            entry = entry.replaced_by(entry.message.model_copy(update=update), self.counter)
        unanswered = tuple(other for other in step.unanswered if other.id != call.id)
        self.steps[number] = Step(
            step.head, (*step.entries, entry), unanswered, step.chain, step.round, step.opens
        )
        return True

    def _user_turn(self, entry: Entry) -> Entry:
        message = entry.message
        if entry.role == "system":
            if any(unwrapped(block).get("type") in _TOOL_CHANGES for block in blocks_of(message)):
                return entry  # these mean nothing in any other role or place
            # Moving it to the front would forfeit the cache, and part it from the turn that it is about.
            # Where the provider takes it in place, the engine gives it back its role.
            self.depends_on_provider = True
            self._fault("late_system", entry, "system message comes after the conversation has begun")
            message = HumanMessage(
                message.content, id=message.id, response_metadata=message.response_metadata
            )
        if entry.is_empty:
            self._fault("empty_turn", entry, f"{entry.role} turn is empty")
            message = message.model_copy(update={"content": "[Empty message.]"})
        return (
            entry if message is entry.message else entry.replaced_by(message, self.counter, kind=entry.kind)
        )

    def _fault(self, kind: str, entry: Entry, description: str, call_id: str = "") -> None:
        self.faults[kind, entry.index, call_id] = Fault(kind, entry.index, description)
