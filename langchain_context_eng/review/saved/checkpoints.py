"""A LangGraph thread's states: its whole history, and the requests that its stored decisions gave."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

from langchain_core.messages import BaseMessage

from ...compaction.limits import Limits
from ...engine.migration import stored_record
from ...engine.record import SentRequest
from ...history.migration import stored_decisions
from ...history.reader import read_log
from ...history.view import View
from ...memory.question import Question
from ...memory.selection import Selected, selected
from ...scanning.state import DECISIONS, FIGURES
from ...tokens.counter import DEFAULT_COUNTER, TokenCounter
from .conversation import Conversation, RecordedRequest, read_turns
from .errors import LoadError, located
from .layouts import checkpoint_field, list_of_turns
from .source import Item
from .times import time_of

_INEXACT = (
    "some requests could not be rebuilt exactly, as after a redactor, or with embeddings or another counter; "
    "a trace has them as they were sent"
)


@dataclass
class _State:
    values: Item
    messages: list[BaseMessage]
    time: float | None


def read_threads(records: Sequence[Item], counter: TokenCounter = DEFAULT_COUNTER) -> list[Conversation]:
    threads: dict[str, dict[str, Item]] = defaultdict(dict)
    for record in records:
        threads[checkpoint_field(record, key="thread_id")][checkpoint_field(record)] = record
    return [_read_thread(states, counter) for states in threads.values()]


def _read_thread(unread: dict[str, Item], counter: TokenCounter) -> Conversation:
    branch = [unread.pop(max(unread))]  # ids rise with time
    while parent := unread.pop(checkpoint_field(branch[-1], "parent_"), None):
        branch.append(parent)
    thread = Conversation([], name=branch[0].place, format="a LangGraph thread")
    if unread:
        thread.notes.append(f"left out {len(unread):,} of its states, which do not lead to the newest")
    places: dict[object, int] = {}
    states = list(_states(branch[::-1]))
    for state in states:
        known = len(thread.messages)
        for index, message in enumerate(state.messages):
            # What a later state has removed was still said, and an edit replaces what it edits.
            if (place := places.setdefault(message.id or index, len(thread.messages))) < known:
                thread.messages[place] = message
            else:
                thread.messages.append(message)
                thread.times.append(state.time if len(states) > 1 else None)
        if request := _request(state, thread, known, counter):
            thread.requests.append(request)
    if any(state.values.get(FIGURES).value for state in states):
        return thread
    if any(len(request.messages) < request.length for request in thread.requests):
        return thread
    # Nothing shows what the model was sent.
    return replace(thread, requests=[])


def _states(records: Sequence[Item]) -> Iterator[_State]:
    """Each repeats the messages of the one before, which are read only once."""
    saved: list[Item] = []
    read: list[list[BaseMessage]] = []
    for record in records:
        turns = list_of_turns(record.get("values").get("messages"))
        same = sum(takewhile(bool, (old.value == new.value for old, new in zip(saved, turns, strict=False))))
        saved, read = turns, read[:same] + [read_turns([turn]).messages for turn in turns[same:]]
        yield _State(record.get("values"), [message for each in read for message in each], time_of(record))


def _request(
    state: _State, thread: Conversation, known: int, counter: TokenCounter
) -> RecordedRequest | None:
    """The one that this state's latest reply answered, if that reply is new."""
    replies = [index for index in range(known, len(thread.messages)) if thread.messages[index].type == "ai"]
    if not replies:
        return None
    reply = thread.messages[replies[-1]]
    given = state.messages[: next(n for n, message in enumerate(state.messages) if message is reply)]
    engines = state.values.get(FIGURES).value
    if not engines or not given:
        # Replies that came as the graph's input answered no request of this thread.
        return RecordedRequest(replies[-1], given) if known and given else None
    with located(state.values.place):
        try:
            messages, reason, is_exact = _rebuilt(given, engines, state.values.get(DECISIONS).value, counter)
        except (AttributeError, KeyError, TypeError) as error:
            raise LoadError(f"{FIGURES} or {DECISIONS} is damaged: {error!r}") from None
    if not is_exact and _INEXACT not in thread.notes:
        thread.notes.append(_INEXACT)
    return RecordedRequest(replies[-1], messages, reason)


def _rebuilt(
    given: list[BaseMessage],
    engines: Mapping[str, Any],
    decided: Mapping[str, Any] | None,
    counter: TokenCounter,
) -> tuple[list[BaseMessage], str, bool]:
    log = read_log(given, counter, "states")
    records = {name: stored_record(figures) for name, figures in engines.items()}
    # Several agents may share the state. The one that made this request saw this history.
    name = max(
        records, key=lambda name: (records[name].last.chain == log.chain, records[name].last.sent_at or 0)
    )
    record, decisions = records[name], stored_decisions((decided or {}).get(name), log)
    fold, last = decisions.fold, record.last
    if fold and (fold.steps > len(log.steps) or not all(map(log.by_handle.get, fold.kept))):
        decisions = replace(decisions, fold=None)
    size = last.tokens - last.fixed + sum(entry.tokens for entry in log.system)
    view = _with_passages(View(log, decisions), last, size)
    is_exact = last.chain == log.chain and view.tokens == size
    reason = record.compacted_for if decisions.round == log.round else ""
    return view.messages, reason, is_exact


def _with_passages(view: View, sent: SentRequest, size: int) -> View:
    """They are not stored, since the same history gives the same ones. The best that fitted were sent."""
    if not sent.passages or not (question := Question.of(view.log)):
        return view
    excerpts = selected(
        view, question, Limits(recall=sent.recall, passages=sent.passages, sparing=sent.sparing)
    ).excerpts
    for count in range(len(excerpts), 0, -1):
        text = Selected(excerpts[:count]).within(sent.passages, view.log.counter, recall=sent.recall).text
        if (enriched := view.with_passages(question.turn, text)).tokens <= size:
            return enriched
    return view
