"""Getting a checked summary of a span from the summariser, and paying for it once."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from typing import Any, NamedTuple

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import HumanMessage, SystemMessage
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda

from ...effects import Routine, invoking
from ...history.decisions import Summary
from ...history.log import Log
from ...memo import MEGABYTE, Memo
from ...messages.replies import UnusableReply, answer_in, usage_of
from ...models import LazyModel, ModelLike, backstage
from ...providers.window import window_of
from ...tokens.counter import TokenCounter
from ...tokens.fitting import start_of
from ...tokens.too_long import is_overflow, limit_stated_in
from ..config import ContextConfig
from .checks import check
from .prompt import instructions, material, transcript_of

SummarizerLike = ModelLike | Callable[[str], str]

_ASSUMED_WINDOW = 32_000
_SMALLEST_PART = 200
_ATTEMPTS = 2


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


class Summarizer:
    def __init__(self, model: SummarizerLike, config: ContextConfig, argument: str = "summarizer") -> None:
        self._is_function = callable(model) and not isinstance(model, Runnable)
        self._model = LazyModel(argument, RunnableLambda(model) if self._is_function else model)  # type: ignore[arg-type]
        self.config = config
        self._window: int | None = None
        # By the digest of the messages covered, so no conversation can meet another's summary.
        self._outcomes: Memo[str, Outcome] = Memo(8 * MEGABYTE)

    def _latest(self, log: Log, earlier: Summary | None, steps: int) -> Summary | None:
        """The furthest summary already written that covers at most that many steps."""
        for number in range(steps, earlier.steps if earlier else 0, -1):
            if (outcome := self._outcomes.get(log.steps[number].chain)) and outcome.summary:
                return outcome.summary
        return earlier

    def write(self, commission: Commission) -> Routine[Outcome]:
        """A span that has been tried before, as when the main call failed and is retried, costs nothing."""
        log, steps = commission.log, commission.steps
        chain = log.steps[steps].chain
        if known := self._outcomes.get(chain):
            return Outcome(known.summary, known.error)
        outcome = Outcome()
        try:
            earlier = self._latest(log, commission.earlier, steps)
            text = yield from self._merge(commission._replace(earlier=earlier), outcome)
            outcome.summary = Summary(text, steps, chain)
        except Exception as error:
            if self.config.on_error == "raise":
                raise
            outcome.error = self.explain(error)
        self._outcomes.put(chain, copy(outcome), len(outcome.summary.text if outcome.summary else ""))
        return outcome

    def explain(self, error: Exception) -> str:
        if isinstance(error, UnusableReply):
            return f"the summary was rejected: {error}"
        if isinstance(error, TimeoutError):
            return f"the summariser did not answer in {self.config.summary_timeout:g} s"
        return f"the summariser raised {type(error).__name__}: {error!s:.200}"

    def _merge(self, commission: Commission, outcome: Outcome) -> Routine[str]:
        """Feeds the span in, in as many parts as the summariser's window needs."""
        log, earlier = commission.log, commission.earlier
        span = log.steps[earlier.steps if earlier else 0 : commission.steps]
        summary = earlier.text if earlier else ""
        replaced = log.counter.text(summary) + sum(entry.tokens for step in span for entry in step.entries)
        commission = commission._replace(most=min(commission.most, replaced - 1))
        rest = transcript_of(span, recall=commission.recall)
        while rest:
            window = self._window or window_of(self._model.model) or _ASSUMED_WINDOW
            room = int(0.8 * (window - min(window // 4, commission.most) - log.counter.text(summary))) - 200
            part = _first_part(rest, max(room, _SMALLEST_PART), log.counter)
            try:
                summary = yield from self._ask(summary, part, commission, outcome)
                rest = rest[len(part) :]
            except Exception as error:
                if not is_overflow(error) or room <= _SMALLEST_PART:
                    raise
                stated = limit_stated_in(error)
                self._window = stated if stated and stated < window else window * 2 // 3
        return summary

    def _ask(self, summary: str, part: str, commission: Commission, outcome: Outcome) -> Routine[str]:
        counter, sections = commission.log.counter, self.config.summary_sections
        rules, source = instructions(sections, commission.aim), material(summary, part)
        model, config = self._model.model, backstage(commission.config, "context_summary")
        options: dict[str, Any] = {"stream": False} if isinstance(model, BaseChatModel) else {}
        complaint, attempts = "", _ATTEMPTS
        while True:
            text = source + complaint
            prompt = f"{rules}\n\n{text}" if self._is_function else [SystemMessage(rules), HumanMessage(text)]
            try:
                reply = yield invoking(model, prompt, config, timeout=self.config.summary_timeout, **options)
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
            except Exception as error:
                if not (attempts := attempts - 1) or is_overflow(error):
                    raise
                if isinstance(error, UnusableReply):
                    complaint = f"\nYour last summary was rejected, because {error}. Write it again."


def _first_part(text: str, room: int, counter: TokenCounter) -> str:
    """As much as fits, ending at a line break where there is one."""
    part = start_of(text, room, counter) or text[:1]
    end = part.rfind("\n") + 1
    return part[:end] if len(part) < len(text) and end > len(part) // 2 else part
