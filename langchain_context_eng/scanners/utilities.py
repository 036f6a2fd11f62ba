"""Compaction as plain functions. Each returns a new list, and leaves its input as it was."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal

from langchain_core.messages import BaseMessage
from langchain_core.runnables import ensure_config

from .. import options
from ..compaction.folding import with_record
from ..compaction.keep import Keep
from ..compaction.limits import Limits
from ..compaction.summary.anchoring import anchor
from ..compaction.summary.writer import Summarizer, SummarizerLike
from ..effects import run
from ..history.cuts import Cut
from ..history.folded import with_record_apart
from ..history.reader import read_log
from ..history.steps import Step
from ..history.thinking import NOTE_TOKENS, without_stale_thinking
from ..history.view import View, whole_view
from ..messages.inputs import as_messages
from ..scanning.reporting import log_failure, logger
from ..scanning.request import Request
from ..scanning.scanner import OnError
from ..tokens.breakdown import DEFAULT_MODEL_LIMIT, BudgetBreakdown
from ..tokens.counter import CounterLike, as_counter
from ..tokens.tools import read_tools
from .anchored_summary import summary_config
from .extracts import extract_sections
from .results import is_hidden, mask_old, results_in
from .trimming import Trim, last_resort, record_room, start_of_last

Strategy = Literal["tool_results_first", "oldest_first"]

_SUMMARIZED = Cut("summarize")
_GAP_TOKENS = 15  # the note that says steps are left out
_SMALLEST_SECTION = 100


def budget_breakdown(
    messages: Any,
    tools: Iterable[Any] | None = None,
    model_limit: int = DEFAULT_MODEL_LIMIT,
    *,
    counter: CounterLike | None = None,
) -> BudgetBreakdown:
    """Where the tokens of a request with these messages and tools would go, repairs included."""
    options.whole_number("model_limit", model_limit)
    view = _view("budget_breakdown", messages, counter)
    return Request(view, read_tools(tools, view.log.counter)).breakdown(model_limit)


def mask_observations(
    messages: Any, keep_last_n: int = 3, *, exclude_tools: Iterable[str] = ()
) -> list[BaseMessage]:
    """Replaces each tool result with one line, but for the last `keep_last_n` and those not yet seen."""
    options.whole_number("keep_last_n", keep_last_n, least=0)
    exempt = options.strings("exclude_tools", exclude_tools)
    return _messages(
        mask_old(_view("mask_observations", messages, None), Limits(), _SUMMARIZED, keep_last_n, exempt)
    )


def compact_history(
    messages: Any,
    target_tokens: int,
    strategy: Strategy = "tool_results_first",
    *,
    counter: CounterLike | None = None,
) -> list[BaseMessage]:
    """Brings the messages within `target_tokens`. System messages, pins and the task are never dropped.

    `"tool_results_first"` masks before it drops steps, and `"oldest_first"` only drops. Last it shortens the
    newest results and user turns. If that is not enough, it warns and returns more.
    """
    options.whole_number("target_tokens", target_tokens, least=0)
    masking = options.one_of("strategy", strategy, ("tool_results_first", "oldest_first")) != "oldest_first"
    view = _view("compact_history", messages, counter)
    if view.tokens <= target_tokens and view.is_verbatim:
        return view.messages
    target = target_tokens - NOTE_TOKENS * view.log.signed
    if masking and view.tokens - view.tokens_by_kind["tool"] < target < view.tokens:
        view = _mask_oldest(view, target)
    if view.tokens > target:
        view = _drop_oldest(view, target, masking)
    if masking and view.tokens > target:
        view = _mask_oldest(view, target)
    if view.tokens > target:
        view = last_resort(view, target, Limits())
    if view.tokens > target_tokens:
        logger.warning("compact_history cannot reach %d tokens, and returns %d.", target_tokens, view.tokens)
    return _messages(view)


def anchored_summarize(
    messages: Any,
    keep_last_n: int = 5,
    sections: Iterable[str] | None = None,
    summary_fn: SummarizerLike | None = None,
    *,
    on_error: OnError = "ignore",
    timeout: float = 60.0,
) -> list[BaseMessage]:
    """Replaces the middle of the history with a summary under fixed headings.

    `summary_fn` is a function from text to text, a chat model, or a model's name. Without one, or where it
    fails, the summary is made of quotations.
    """
    options.whole_number("keep_last_n", keep_last_n, least=0)
    config = summary_config(sections, on_error, timeout)
    summarizer = None if summary_fn is None else Summarizer(summary_fn, config, "summary_fn")
    given = as_messages(messages)
    whole = _view("anchored_summarize", with_record_apart(given), None)
    trim = Trim(whole, Limits(), keep_user_turns=False)
    room = record_room(whole.tokens - trim.fixed)
    view = trim.before(start_of_last(whole, keep_last_n), room // 2)
    if (fold := view.decisions.fold) is None:
        return _messages(_view("anchored_summarize", given, None))
    if summarizer:
        anchored, outcome = run(anchor(view, summarizer, Limits(), ensure_config()))
        if outcome and outcome.summary:
            return _messages(anchored)
        if outcome:
            log_failure("anchored_summarize, which falls back on quotations,", str(outcome.error), whole)
    headings = config.summary_sections
    each = max(_SMALLEST_SECTION, room // (2 * len(headings)))
    narrative = extract_sections(view.log.steps[: fold.steps], headings, each, view.log.counter)
    if sections is not None:  # headings of the caller's own may match nothing
        narrative = "\n\n".join(filter(None, (narrative, fold.narrative)))
    return _messages(with_record(view, fold._replace(narrative=narrative), recall=False))


def _view(owner: str, messages: Any, counter: CounterLike | None) -> View:
    return whole_view(read_log(as_messages(messages), as_counter(counter), owner))


def _messages(view: View) -> list[BaseMessage]:
    if not view.log.entries:
        return list(view.log.messages)
    return (without_stale_thinking(view) if view.log.signed and not view.is_verbatim else view).messages


def _drop_oldest(view: View, target: int, masking: bool) -> View:
    """Drops only what masking the rest would not make room for."""

    def masked_size(step: Step) -> int:
        return sum(
            min(entry.tokens, view.form(entry, _SUMMARIZED).tokens)
            if entry.kind == "tool" and not is_hidden(view, entry)
            else entry.tokens
            for entry in view.shown(step)
        )

    trim = Trim(view, Limits(target), keep_user_turns=False)
    first = trim.first_to_keep(target - trim.fixed - _GAP_TOKENS, masked_size if masking else None)
    return trim.before(first, 0)


def _mask_oldest(view: View, target: int) -> View:
    cuts, excess = {}, view.tokens - target
    for entry in filter(Keep(view, Limits(target)).may_hide, results_in(view)):
        if excess <= 0:
            break
        if not is_hidden(view, entry) and (gain := entry.tokens - view.form(entry, _SUMMARIZED).tokens) > 0:
            cuts[entry.handle], excess = _SUMMARIZED, excess - gain
    return view.with_cuts(cuts)
