"""Getting a checked summary of a span from the summariser, and paying for it once."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from sys import getsizeof, maxsize
from time import monotonic
from typing import Any, NamedTuple

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import HumanMessage, SystemMessage
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda

from ...effects import Routine, sleeping
from ...history.decisions import Summary
from ...history.log import Log
from ...history.quoting import brief, safe_cut
from ...history.steps import Step
from ...memo import MEGABYTE, Memo
from ...messages.replies import UnusableReply, answer_in, usage_of
from ...models import LazyModel, ModelLike, asking, backstage
from ...providers.window import window_of
from ...threads import thread_of
from ...tokens.counter import TokenCounter
from ...tokens.fitting import start_of
from ...tokens.too_long import is_overflow, limit_stated_in
from ..config import ContextConfig
from .checks import check
from .patience import Patience, Resting
from .prompt import instructions, material
from .transcript import transcript_of

SummarizerLike = ModelLike | Callable[[str], str]

SUMMARIES_KEPT = 8 * MEGABYTE
"""About 2,000 summaries."""
_MOST_PARTS = 3
_TRUSTED_SHARE = 0.8  # the summariser's tokeniser is not the one that we count with
# In tokens.
_ASSUMED_WINDOW = 32_000
_INSTRUCTION_TOKENS = _SMALLEST_PART = 200
_NEVER_ABRIDGED = 16_000


class Commission(NamedTuple):
    log: Log
    earlier: Summary | None
    """What the new summary builds on."""
    steps: int
    """How many of the log's first steps it is to cover."""
    aim: int
    most: int
    """The tokens to ask for, and the most to accept."""
    recall: bool
    config: RunnableConfig


@dataclass
class Outcome:
    summary: Summary | None = None
    error: str | None = None
    input_tokens: int = 0
    output_tokens: int = 0


class Span(NamedTuple):
    """What a summary is remembered by. No thread meets another's, nor one of text that has since changed."""

    thread: str | None
    chain: str


def span_of(log: Log, steps: int, config: RunnableConfig) -> Span:
    return Span(thread_of(config), log.steps[steps].chain)


class Summarizer:
    def __init__(self, model: SummarizerLike, config: ContextConfig, argument: str = "summarizer") -> None:
        self._is_function = callable(model) and not isinstance(model, Runnable)
        self._model = LazyModel(argument, RunnableLambda(model) if self._is_function else model)  # type: ignore[arg-type]
        self.config = config
        self._window: int | None = None
        self._patience = Patience()
        self._outcomes: Memo[Span, Outcome] = Memo(SUMMARIES_KEPT)

    def write(self, commission: Commission) -> Routine[Outcome]:
        """A span that has been tried before, as when the main call failed and is retried, costs nothing.

        The summary may cover fewer steps than were asked for, and may come with the error that ended it.
        """
        span = span_of(commission.log, commission.steps, commission.config)
        if known := self._outcomes.get(span):
            return Outcome(known.summary, known.error)
        outcome = Outcome()
        try:
            yield from self._merge(commission._replace(earlier=self._latest(commission)), outcome)
        except Exception as error:
            if self.config.on_error == "raise":
                raise
            outcome.error = self.explain(error)
        size = getsizeof(outcome.error) + getsizeof(outcome.summary and outcome.summary.text)
        self._outcomes.put(span, copy(outcome), size)
        return outcome

    def explain(self, error: Exception) -> str:
        if isinstance(error, UnusableReply):
            return f"the summary was rejected: {error}"
        if isinstance(error, Resting):
            return f"the summariser was not asked: {error}"
        if isinstance(error, TimeoutError):
            return f"the summariser did not answer in {self.config.summary_timeout:g} s"
        return f"the summariser raised {type(error).__name__}: {brief(str(error), 200)}"

    def _latest(self, commission: Commission) -> Summary | None:
        """The furthest summary already written that the new one can build on."""
        earlier = commission.earlier
        for number in range(commission.steps, earlier.steps if earlier else 0, -1):
            outcome = self._outcomes.get(span_of(commission.log, number, commission.config))
            if outcome and outcome.summary:
                return outcome.summary
        return earlier

    def _merge(self, commission: Commission, outcome: Outcome) -> Routine[None]:
        """Feeds the span in, in as many parts as the summariser's window needs, under one deadline."""
        deadline = monotonic() + self.config.summary_timeout
        log, earlier, counter = commission.log, commission.earlier, commission.log.counter
        done, summary = (earlier.steps, earlier.text) if earlier else (0, "")
        span = log.steps[done : commission.steps]
        replaced = counter.text(summary) + sum(entry.tokens for step in span for entry in step.entries)
        commission = commission._replace(most=min(commission.most, replaced - 1))
        waiting = deque(self._transcript(span, commission))
        while waiting:
            room = self._room(commission, counter.text(summary))
            part, steps = _first_part(waiting, room, counter)
            try:
                if part:
                    summary = yield from self._ask(summary, part, commission, outcome, deadline)
            except Exception as error:
                if not is_overflow(error) or room <= _SMALLEST_PART:
                    raise
                stated, window = limit_stated_in(error), self._known_window()
                self._window = stated if stated and stated < window else window * 2 // 3
                continue
            if not steps:
                waiting[0] = waiting[0][len(part) :]
            elif summary:
                outcome.summary = Summary(summary, done + steps, log.steps[done + steps].chain)
            done += steps
            for _ in range(steps):
                waiting.popleft()

    def _transcript(self, span: Sequence[Step], commission: Commission) -> list[str]:
        """A span far longer than a fold's, as on a cold start, is abridged to what a few calls can take."""
        tokens = max(_MOST_PARTS * self._room(commission, commission.aim), _NEVER_ABRIDGED)
        whole = transcript_of(span, maxsize, recall=commission.recall)
        needed = sum(map(commission.log.counter.text, whole))
        if needed <= tokens:
            return whole
        return transcript_of(span, sum(map(len, whole)) * tokens // needed, recall=commission.recall)

    def _known_window(self) -> int:
        return self._window or window_of(self._model.model) or _ASSUMED_WINDOW

    def _room(self, commission: Commission, summary_tokens: int) -> int:
        """The tokens of transcript that one call can take, beside the summary so far and the reply."""
        window = self._known_window()
        free = window - min(window // 4, commission.most) - summary_tokens
        return max(int(_TRUSTED_SHARE * free) - _INSTRUCTION_TOKENS, _SMALLEST_PART)

    def _ask(
        self, summary: str, part: str, commission: Commission, outcome: Outcome, deadline: float
    ) -> Routine[str]:
        """A second try is told what was wrong with the first, or waits as long as a rate limit asks."""
        source = material(summary, part)
        self._patience.check()
        try:
            return (yield from self._try(source, "", commission, outcome, deadline))
        except UnusableReply as error:
            complaint = f"\nYour last summary was rejected, because {error}. Write it again."
        except Exception as error:
            complaint, wait = "", self._patience.wait_after(error)
            if is_overflow(error) or monotonic() + wait >= deadline:
                raise
            yield sleeping(wait)
        try:
            return (yield from self._try(source, complaint, commission, outcome, deadline))
        except Exception as error:
            self._patience.wait_after(error)
            raise

    def _try(
        self, source: str, complaint: str, commission: Commission, outcome: Outcome, deadline: float
    ) -> Routine[str]:
        counter, sections = commission.log.counter, self.config.summary_sections
        rules, text = instructions(sections, commission.aim), source + complaint
        prompt = f"{rules}\n\n{text}" if self._is_function else [SystemMessage(rules), HumanMessage(text)]
        reply = yield from self._call(prompt, commission.config, deadline)
        usage = usage_of(reply)
        outcome.input_tokens += usage.get("input_tokens") or counter.text(rules + text)
        outcome.output_tokens += usage.get("output_tokens") or counter.text(
            str(getattr(reply, "text", reply))
        )
        merged = answer_in(reply)
        # A plain function may not be a model at all, so it is not held to the headings.
        check(merged, rules + source, () if self._is_function else sections)
        if (tokens := counter.text(merged)) > commission.most:
            raise UnusableReply(f"it takes {tokens} tokens, where at most {commission.most} will do")
        return merged

    def _call(self, prompt: Any, config: RunnableConfig, deadline: float) -> Routine[Any]:
        model, left = self._model.model, deadline - monotonic()
        if left <= 0:
            raise TimeoutError
        options: dict[str, Any] = {"stream": False} if isinstance(model, BaseChatModel) else {}
        try:
            reply = yield asking(model, prompt, backstage(config, "context_summary"), timeout=left, **options)
        except TimeoutError:
            self._patience.timed_out(self.config.summary_timeout)
            raise
        self._patience.answered()
        return reply


def _first_part(texts: deque[str], room: int, counter: TokenCounter) -> tuple[str, int]:
    """The texts of as many steps as fit, and their number. Failing one, as much of the first as fits."""
    taken: list[str] = []
    left = room
    for text in texts:
        if (left := left - counter.text(text)) < 0:
            break
        taken.append(text)
    if taken:
        return "".join(taken), len(taken)
    end = len(start_of(texts[0], room, counter))
    return texts[0][: safe_cut(texts[0], end) or max(end, 1)], 0
