"""What the model is sent: a pure function of the log and the decisions."""

from __future__ import annotations

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import zip_longest
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage, SystemMessage, ToolMessage

from ..derived import Slot
from ..messages.calls import Call
from ..messages.computer_use import COMPUTER_CALL, as_screenshot
from ..messages.metadata import KEY
from ..messages.reasoning import without_reasoning
from ..tokens.counter import TokenCounter
from .cuts import Cut
from .decisions import NO_DECISIONS, Decisions
from .entry import Entry, StandIn, read_entry, record
from .folded import is_plain_reply, record_as_call, record_text, stand_in_reply, surviving_steps
from .log import Log
from .markers import arguments_note, cut_down, with_note
from .outcomes import NO_RESULT
from .previews import task_at
from .steps import Step

_OPENING = "[The conversation begins.]"
_NEW_TURN = "[Earlier context was compacted. This is not the user speaking. Carry on with the task.]"
_WHOLE_VIEW: Slot[View] = Slot()


class Passages(NamedTuple):
    handle: str
    """Of the user turn that holds them."""
    text: str
    added_to: View


class _Part(NamedTuple):
    step: int | None
    entries: list[Entry]


class View:
    passages: Passages | None = None

    def __init__(self, log: Log, decisions: Decisions = NO_DECISIONS, earlier: View | None = None) -> None:
        """`earlier` is a view of a shorter log, whose settled part need not be derived again."""
        self.log, self.decisions = log, decisions
        self.folded: int = decisions.fold.steps if decisions.fold else 0
        self.settled = max(log.newest, self.folded)
        """The first step that the model has yet to see."""
        if earlier and earlier._grows_into(self):
            start, head = earlier.settled, earlier._head.copy()
            tokens = earlier._head_tokens.copy()
        else:
            start, head = self.folded, self._folded_part()
            tokens = _tally(head, dict.fromkeys(("system", "user", "assistant", "tool", "record"), 0))
        newly_settled = [entry for step in log.steps[start : self.settled] for entry in self.shown(step)]
        self._head: list[Entry] = head + newly_settled
        self._head_tokens: dict[str, int] = _tally(newly_settled, tokens)
        self.unseen = [entry for step in log.steps[self.settled :] for entry in self.shown(step)]
        turns = self._head + self.unseen
        front = [entry for entry in log.system if not entry.is_empty]
        if decisions.preface:
            front.append(_preface(decisions.preface, log.counter))
        if (turns[0].role != "user") if turns else log.messages:
            front.append(_opening(log.counter))
        self.entries = front + turns
        self.tokens_by_kind: Mapping[str, int] = _tally(front + self.unseen, self._head_tokens.copy())
        self.tokens = sum(self.tokens_by_kind.values())

    @property
    def messages(self) -> list[BaseMessage]:
        given = self.log.messages
        return [given[entry.index] if entry.untouched else entry.message for entry in self.entries]

    @property
    def is_verbatim(self) -> bool:
        """Whether the model gets exactly the messages that the caller gave."""
        positions = [entry.index for entry in self.entries if entry.untouched]
        return len(positions) == len(self.entries) and positions == list(range(len(self.log.messages)))

    @cached_property
    def steps(self) -> list[Step]:
        """The steps that are in the view, whole or cut down."""
        steps, fold = self.log.steps, self.decisions.fold
        return [*(steps[n] for n in (surviving_steps(self.log, fold) if fold else ())), *steps[self.folded :]]

    def with_decisions(self, **changes: Any) -> View:
        view = View(self.log, replace(self.decisions, **changes))
        if self.passages and any(entry.handle == self.passages.handle for entry in view.unseen + view._head):
            return view.with_passages(self.log.by_handle[self.passages.handle], self.passages.text)
        return view

    def with_remarks(self, **changes: Any) -> View:
        """With changes to decisions that alter nothing that is shown, such as when they were made."""
        twin = copy(self)
        twin.decisions = replace(self.decisions, **changes)
        return twin

    def with_cuts(self, cuts: Mapping[str, Cut]) -> View:
        return self.with_decisions(cuts={**self.decisions.cuts, **cuts}) if cuts else self

    def with_notes(self, notes: Mapping[str, str]) -> View:
        """Adds to whatever other scanners have put after the same steps."""
        held = self.decisions.notes
        added = {handle: "\n".join(filter(None, (held.get(handle), note))) for handle, note in notes.items()}
        return self.with_decisions(notes={**held, **added}) if notes else self

    def with_passages(self, turn: Entry, text: str) -> View:
        """With text inside that user turn, for this request alone: it is no decision, and is not stored."""
        twin = copy(self)
        twin.passages = Passages(turn.handle, text, self)
        twin.entries = self.entries.copy()
        place = next(n for n in reversed(range(len(self.entries))) if self.entries[n].handle == turn.handle)
        twin.entries[place] = with_note(self.entries[place], text, self.log.counter)
        added = twin.entries[place].tokens - self.entries[place].tokens
        twin.tokens += added
        twin.tokens_by_kind = {**self.tokens_by_kind, "record": self.tokens_by_kind["record"] + added}
        return twin

    def shows_the_same_as(self, other: View) -> bool:
        """A key does not cover reasoning that is held beside the content, but a count does."""
        return [(e.key, e.tokens) for e in self.entries] == [(e.key, e.tokens) for e in other.entries]

    def hidden_in(self, later: View) -> list[Entry]:
        """The messages of this view that the later one leaves out, or shows less of."""
        shown = {entry.handle: entry.tokens for entry in later.entries}
        return [
            entry for entry in self.entries if entry.handle and shown.get(entry.handle, -1) < entry.tokens
        ]

    def form(self, entry: Entry, cut: Cut | None = None) -> Entry:
        """The entry as it is shown, or as it would be under this cut."""
        cut = cut or self.decisions.cuts.get(entry.handle)
        unsigned = entry.signed and entry.handle in self.decisions.unsigned
        if cut and self.log.is_pinned(entry):
            cut = None
        if not cut and not unsigned:
            return entry
        made = entry.stand_in
        if made is None or (made.cut, made.unsigned) != (cut, unsigned):
            task = (
                task_at(self.log, entry.step) if cut and cut.kind == "clip" and entry.kind == "tool" else ""
            )
            shown = cut_down(entry, cut, self.log.counter, task) if cut else entry
            if unsigned:
                shown = shown.replaced_by(without_reasoning(shown.message), self.log.counter)
            made = entry.stand_in = StandIn(cut, unsigned, shown)
        return made.entry

    def shown(self, step: Step) -> list[Entry]:
        decisions, counter, head = self.decisions, self.log.counter, step.head
        entries = list(map(self.form, step.entries))
        for call in step.unanswered:
            entries.append(_no_result(call, head, counter))
        if entries[0] is not head and (note := arguments_note(entries[0])):
            entries[-1] = with_note(entries[-1], note, counter)
        if note := decisions.notes.get(head.handle, ""):
            entries[-1] = with_note(entries[-1], note, counter)
        if (fold := decisions.fold) and fold.host == step.number and fold.place in ("start", "end"):
            entries[0] = with_note(entries[0], record_text(fold), counter, first=fold.place == "start")
        if head.handle in decisions.turn_breaks:
            entries.append(record(_NEW_TURN, counter))
        return entries

    def _folded_part(self) -> list[Entry]:
        log, fold = self.log, self.decisions.fold
        if not fold:
            return []
        steps = [step for step in self.steps if step.number < fold.steps]
        parts = [_Part(step.number, self.shown(step)) for step in steps]
        if fold.place == "call":
            # Before a closing reply, so that the user's next turn follows that.
            place = len(parts) - bool(steps and is_plain_reply(steps[-1].head))
            parts.insert(place, _Part(None, record_as_call(log, fold)))
        following = [_Part(step.number, [step.head]) for step in log.steps[fold.steps : fold.steps + 1]]
        entries: list[Entry] = []
        for part, later in zip_longest(parts, [*parts[1:], *following]):
            entries += part.entries if part else ()
            if part and later and _are_out_of_turn(part, later):
                entries.append(stand_in_reply(log, fold))
        return entries

    def _grows_into(self, later: View) -> bool:
        last = self.settled - 1
        return (
            self.decisions is later.decisions
            and self.folded <= last < later.settled
            and self.log.steps[last] is later.log.steps[last]
        )


def whole_view(log: Log) -> View:
    """With no decisions. It builds on the last one made for this reader's log."""
    return _WHOLE_VIEW.put(log, View(log, earlier=_WHOLE_VIEW.get(log)))


def _are_out_of_turn(part: _Part, later: _Part) -> bool:
    """Whether folding has put a user turn straight after another, or after a result."""
    were_neighbours = part.step is not None and later.step == part.step + 1
    return later.entries[0].role == "user" and not were_neighbours and not is_plain_reply(part.entries[-1])


def _tally(entries: list[Entry], tokens: dict[str, int]) -> dict[str, int]:
    for entry in entries:
        tokens[entry.kind] += entry.tokens - entry.noted
        tokens["record"] += entry.noted
    return tokens


@lru_cache(maxsize=16)
def _opening(counter: TokenCounter) -> Entry:
    return record(_OPENING, counter)


@lru_cache(maxsize=256)
def _preface(text: str, counter: TokenCounter) -> Entry:
    return read_entry(SystemMessage(text, response_metadata={KEY: {"kind": "record"}}), counter)


def _no_result(call: Call, reply: Entry, counter: TokenCounter) -> Entry:
    tags = {KEY: {"kind": "tool", "stands_for": reply.origin}}  # so that a handle for it leads somewhere
    message = ToolMessage(NO_RESULT, tool_call_id=call.id, status="error", response_metadata=tags, id=None)
    entry = read_entry(as_screenshot(message) if call.name == COMPUTER_CALL else message, counter)
    entry.index, entry.call = reply.index, call
    return entry
