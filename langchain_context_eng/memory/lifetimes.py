"""Messages that leave the view after a number of turns, in batches."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import NamedTuple

from .. import options
from ..compaction.keep import Keep
from ..compaction.masking import smaller_only
from ..derived import Slot
from ..history.corpus import about
from ..history.cuts import Cut
from ..history.entry import Entry
from ..history.log import Log
from ..history.pages import INDEX_HANDLE
from ..history.steps import Step
from ..messages.content import blocks_of
from ..messages.metadata import Message, tagged
from ..messages.reasoning import is_reasoning_item, without_reasoning
from ..scanning.request import Request
from ..scanning.result import Compacted
from ..scanning.scanner import OnError, Scanner

_ID = re.compile(r"(?!h\d)[\w-]{1,64}")
_MARKER_TOKENS = 40


def annotate(
    message: Message, *, id: str | None = None, description: str | None = None, ttl: int | None = None
) -> Message:
    """Returns a copy of the message with an id that works as its handle, a description and a time to live.

    `ttl` is the number of model calls that see it. It takes effect under a `LifetimeScanner`.
    """
    if not hasattr(message, "response_metadata"):
        raise TypeError(f"message must be a BaseMessage, not {type(message).__name__}")
    if id is not None and (not isinstance(id, str) or not _ID.fullmatch(id) or id == INDEX_HANDLE):
        raise ValueError(
            f'id must be up to 64 letters, digits, "_" or "-", and unlike a handle or "index", not {id!r:.80}'
        )
    if not isinstance(description, str | None):
        raise TypeError(f"description must be a string, not {description!r:.80}")
    tags = {"id": id, "description": description, "ttl": options.optional_whole_number("ttl", ttl)}
    return tagged(message, **{name: value for name, value in tags.items() if value is not None})


class _Expiry(NamedTuple):
    round: int
    handle: str
    gain: int
    cut: Cut


class _Sweep(NamedTuple):
    """Where the batches stand after a log's first steps."""

    round: int = 0
    steps: int = 0
    waiting: tuple[_Expiry, ...] = ()
    gone: Mapping[str, Cut] = {}


class LifetimeScanner(Scanner):
    """Masks messages whose time is up. A turn is one model call; None means no limit."""

    def __init__(
        self,
        *,
        reasoning: int | None = 2,
        replies: int | None = None,
        retrieved: int | None = 10,
        by_tool: Mapping[str, int | None] | None = None,
        batch_turns: int = 8,
        batch_tokens: int = 2_000,
        on_error: OnError = "ignore",
    ) -> None:
        """`replies` is for those without calls, and `retrieved` for tool results.
        `by_tool` outranks it, and a message's own `ttl` outranks both.

        Each edit forfeits the prompt cache after it. So expired messages go together, on every
        `batch_turns`-th turn, and only once that frees `batch_tokens`.
        """
        super().__init__(on_error)
        self.reasoning = options.optional_whole_number("reasoning", reasoning)
        self.replies = options.optional_whole_number("replies", replies)
        self.retrieved = options.optional_whole_number("retrieved", retrieved)
        if not isinstance(by_tool, Mapping | None):
            raise TypeError(f"by_tool must map tool names to turns, not {by_tool!r:.80}")
        self.by_tool = {
            name: options.optional_whole_number(f"by_tool[{name!r}]", turns)
            for name, turns in (by_tool or {}).items()
        }
        self.batch_turns = options.whole_number("batch_turns", batch_turns)
        self.batch_tokens = options.whole_number("batch_tokens", batch_tokens, least=0)
        self._sweep: Slot[_Sweep] = Slot()

    def scan(self, request: Request) -> Compacted:
        view, log = request.view, request.view.log
        gone, cuts = self._swept(log).gone, view.decisions.cuts
        due = {
            entry.handle: cut
            for step in (view.steps if gone else ())
            for entry in step.entries
            if (cut := gone.get(entry.handle))
            and _outranks(cut, cuts.get(entry.handle))
            and not log.is_pinned(entry)
        }
        if due:
            keep = Keep(view, request.limits)
            allowed = {h: cut for h, cut in due.items() if self._may_go(log.by_handle[h], keep)}
            due = smaller_only(view, allowed)
        return Compacted(view.with_cuts(due), {"expired": len(due)})

    def _may_go(self, entry: Entry, keep: Keep) -> bool:
        """Standing context and people's answers outlive the rule for all results, but no narrower one."""
        is_named = entry.tags.get("ttl") or (entry.call and entry.call.name in self.by_tool)
        return entry.kind != "tool" or bool(is_named) or keep.may_hide(entry)

    def _swept(self, log: Log) -> _Sweep:
        """A function of the log alone, so that every process makes the same batches."""
        now = log.round - log.round % self.batch_turns
        sweep = self._sweep.get(log) or _Sweep()
        if sweep.round == now:
            return sweep
        fresh = [step for step in log.steps[sweep.steps : log.newest] if step.round < now]
        items = [*sweep.waiting, *(expiry for step in fresh for expiry in self._expiries(step, log))]
        items.sort(key=lambda expiry: expiry.round)
        gone = dict(sweep.gone)
        batch: list[_Expiry] = []
        due = [expiry for expiry in items if expiry.round <= now]
        for _, together in groupby(due, key=lambda expiry: -(-expiry.round // self.batch_turns)):
            batch += together
            if sum(expiry.gain for expiry in batch) >= self.batch_tokens:
                gone.update((e.handle, e.cut) for e in batch if _outranks(e.cut, gone.get(e.handle)))
                batch = []
        waiting = (*batch, *items[len(due) :])
        return self._sweep.put(log, _Sweep(now, sweep.steps + len(fresh), waiting, gone))

    def _expiries(self, step: Step, log: Log) -> Iterator[_Expiry]:
        for entry in step.entries:
            if entry.kind == "system" or entry.tags.get("pinned"):
                continue
            if entry.role == "assistant" and self.reasoning and not _has_reasoning_item(entry):
                gain = entry.tokens - log.counter.message(without_reasoning(entry.message))
                if gain > 0:
                    yield _Expiry(step.round + self.reasoning, entry.handle, gain, Cut("forget_reasoning"))
            turns = entry.tags.get("ttl") or self._rule_for(entry)
            if turns and entry.tokens > _MARKER_TOKENS:
                cut = Cut("mask", detail=about(entry))
                yield _Expiry(step.round + turns, entry.handle, entry.tokens - _MARKER_TOKENS, cut)

    def _rule_for(self, entry: Entry) -> int | None:
        if entry.kind == "tool":
            return self.by_tool.get(entry.call.name if entry.call else "", self.retrieved)
        return self.replies if entry.kind == "assistant" and not entry.calls else None


def _outranks(cut: Cut, standing: Cut | None) -> bool:
    return standing is None or (cut.kind == "mask" and standing.kind in ("clip", "forget_reasoning"))


def _has_reasoning_item(entry: Entry) -> bool:
    """The Responses API rejects a message or a call that is parted from its reasoning item."""
    return any(
        map(is_reasoning_item, (*blocks_of(entry.message), entry.message.additional_kwargs.get("reasoning")))
    )
