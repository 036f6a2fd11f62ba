"""From the spans of any number of traces to conversations."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from langchain_core.messages import AIMessage, BaseMessage

from ....messages.calls import calls_of
from ..conversation import Conversation, RecordedRequest, system_length, wording_of
from ..errors import LoadError, error_at, quoted
from ..layouts import UNKNOWN_PLACE, longest_list
from .rounds import Round, link, read_round, reply_key
from .spans import Span, compaction_in, read_inputs, read_outputs


@dataclass(eq=False)
class Trace:
    outer: list[Span] = field(default_factory=list)
    """The spans that are neither model calls nor inside another span of the file."""
    rounds: list[Round] = field(default_factory=list)
    faults: list[LoadError] = field(default_factory=list)
    state: Conversation = field(default_factory=lambda: Conversation([]))
    """The messages that the outermost span took and returned."""
    reason: str = ""
    """Of a compaction that no model call has followed yet."""

    @cached_property
    def _replies(self) -> set[int]:
        return {reply_key(message) for message in self.state.messages if message.type == "ai"}

    def keeps(self, made: Round) -> bool:
        return made.reply is not None and reply_key(made.reply) in self._replies


def assemble(spans: Sequence[Span]) -> list[Conversation]:
    traces, rounds = _read(spans)
    link(rounds)
    ends = _ends(traces)
    # A thread has a trace for each of its turns, and only the last gives a conversation.
    continued: set[Round] = set()
    for end in ends:
        earlier = end.earlier
        while earlier and earlier not in continued:
            continued.add(earlier)
            earlier = earlier.earlier
    conversations = [_put_together(trace, end) for end, trace in ends.items() if end not in continued]
    with_end = set(ends.values())
    conversations += (
        each.state for each in traces if each.state.messages and not each.rounds and each not in with_end
    )
    faults = [fault for trace in traces for fault in trace.faults]
    if not conversations:
        raise faults[0] if faults else _no_messages(spans[0])
    notes = max(conversations, key=lambda each: len(each.messages)).notes
    if aside := len(set(rounds) - continued - set(ends)):
        notes.append(f"left out {aside:,} of its model calls, such as sub-agents', summaries and retries")
    if empty := sum(not trace.rounds and not trace.state.messages for trace in traces):
        notes.append(f"left out {empty:,} of its traces or examples, which hold no messages")
    if faults:
        notes.append(f"could not read {len(faults):,} of its spans, starting with {faults[0]}")
    return conversations


def _ends(traces: Sequence[Trace]) -> dict[Round, Trace]:
    """Each trace under its last round. One with none to read takes its thread's, for the prompt and tools."""
    ends: dict[Round, Trace] = {}
    latest: dict[str, Round] = {}
    for trace in traces:
        if trace.rounds:
            end = _last_main_round(trace)
            latest[end.span.thread], ends[end] = end, trace
        elif trace.outer and (last := latest.get(trace.outer[0].thread)) and trace.keeps(last):
            ends[last] = trace
    return ends


def _read(spans: Sequence[Span]) -> tuple[list[Trace], list[Round]]:
    traces: dict[str, Trace] = defaultdict(Trace)
    present = {(span.trace, span.id) for span in spans if span.id}
    rounds = []
    # Exports list the newest first, or each span as it ended.
    for span in sorted(spans, key=lambda span: span.start or 0):
        trace = traces[span.trace or span.place]
        try:
            if span.is_model_call:
                rounds.append(read_round(span))
                rounds[-1].reason, trace.reason = trace.reason, ""
                trace.rounds.append(rounds[-1])
            elif reason := compaction_in(span):
                trace.reason = reason
            elif (span.trace, span.parent) not in present:
                trace.outer.append(span)
                trace.state = max(trace.state, _state_of(span), key=lambda each: len(each.messages))
        except LoadError as error:
            trace.faults.append(error)
    return list(traces.values()), rounds


def _state_of(span: Span) -> Conversation:
    """A graph returns its whole history, and a node or a chain only what it adds."""
    given, returned = read_inputs(span), read_outputs(span)
    held = set(map(wording_of, returned.messages))
    starts_over = bool(returned.messages) and returned.messages[0].type in ("system", "human")
    repeats = starts_over or (bool(given.messages) and wording_of(given.messages[-1]) in held)
    if not given.messages and not starts_over and len(returned.messages) < 2:
        return Conversation([])  # an answer to something that is no conversation
    kept = 0 if starts_over and returned.messages[0].type == "system" else system_length(given.messages)
    messages = [*given.messages[: kept if repeats else None], *returned.messages]
    missed = max(
        longest_list(span.inputs.decoded()), longest_list(span.outputs), key=lambda each: len(each.value)
    )
    if len(missed.value) > len(messages):
        raise error_at(missed.place, UNKNOWN_PLACE)
    times: list[float | None] = [None] * len(messages)
    if turns := [index for index, message in enumerate(messages) if message.type == "human"]:
        times[turns[-1]] = span.start
    if returned.messages:
        times[-1] = span.end
    return Conversation(messages, given.tools, span.place, times)


def _last_main_round(trace: Trace) -> Round:
    """The agent's own calls leave their replies in its state, and come before and after any sub-agent's."""
    first: dict[Round | None, int] = {}
    ranks = {}
    for number, each in enumerate(trace.rounds):
        first[each] = first.get(each.earlier, number)
        ranks[each] = (trace.keeps(each), number - first[each], len(each.sent), number)
    return max(ranks, key=ranks.__getitem__)


def _put_together(trace: Trace, end: Round) -> Conversation:
    rounds = end.lineage()
    history: list[BaseMessage] = []
    for each in rounds:
        history += each.sent[each.new_from :]
        history += filter(None, [each.reply])
    state = trace.state.messages[system_length(trace.state.messages) :]
    notes = []
    if len(state) >= len(history):  # it has what the requests showed only in part
        history = state
    elif end.reply and _is_beyond_the_file(end.reply, history, trace):
        history.pop()
        notes.append("left out the last reply, which no request holds")
    conversation = Conversation([*end.system, *history], end.tools, end.span.place, notes=notes)
    return _with_rounds(conversation, rounds, ends_answered=bool(end.reply) and not notes)


def _is_beyond_the_file(reply: AIMessage, history: Sequence[BaseMessage], trace: Trace) -> bool:
    """Calls whose results were not exported would read as unanswered. Model calls alone are a request log."""
    is_log = not trace.outer and sum(message.type == "ai" for message in history) > 1
    return is_log or bool(calls_of(reply))


def _with_rounds(conversation: Conversation, rounds: Sequence[Round], ends_answered: bool) -> Conversation:
    """Finds each round's reply among the messages, for its times, usage and request."""
    messages = conversation.messages
    times: list[float | None] = [None] * len(messages)
    places = defaultdict(list)
    for index, message in enumerate(messages):
        if message.type == "ai":
            places[reply_key(message)].append(index)
    requests: list[RecordedRequest] = []
    for each in reversed(rounds):
        before = requests[-1].length if requests else len(messages)
        found = places[reply_key(each.reply)] if each.reply else []
        while found and found[-1] >= before:
            found.pop()
        is_unanswered = each is rounds[-1] and not ends_answered
        if not found and not is_unanswered:
            continue
        at = len(messages) if is_unanswered else found[-1]
        requests.append(RecordedRequest(at, [message.model_copy() for message in each.sent], each.reason))
        for index in range(at - 1, -1, -1):
            if messages[index].type in ("ai", "system"):
                break
            times[index] = each.span.start
        if at < len(messages) and isinstance(reply := messages[at], AIMessage) and each.reply:
            times[at] = each.span.end
            reply.usage_metadata = reply.usage_metadata or each.reply.usage_metadata
    return replace(conversation, times=times, requests=requests[::-1])


def _no_messages(span: Span) -> LoadError:
    given = span.inputs.decoded().value
    cause = (
        f"its inputs have the keys {quoted(list(given))}; export the model calls too"
        if isinstance(given, dict) and given
        else "export it with inputs and outputs, and have the tracer record content"
    )
    return error_at(span.place, f"the trace holds no messages: {cause}")
