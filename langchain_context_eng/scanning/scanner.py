"""The base of every check and compactor."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial
from time import perf_counter
from types import GeneratorType
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.tools import BaseTool
from langgraph.errors import GraphBubbleUp

from .. import options
from ..effects import Effect, Routine, arun, blocking, run
from ..errors import ContextBlocked
from ..history.reader import Owner, reading_log
from ..history.thinking import without_stale_thinking
from ..history.view import View, whole_view
from ..messages.inputs import as_messages
from ..tokens.counter import DEFAULT_COUNTER, CounterLike, TokenCounter, as_counter
from ..tokens.tools import read_tools
from .events import Tier, Timing
from .reporting import Report, Reporter, log_failure, thread_of
from .request import Request
from .result import Compacted, ScanResult
from .runnable import RoutineRunnable
from .verdicts import completed, report_of

if TYPE_CHECKING:
    from .node import ViewNode

OnError: TypeAlias = Literal["ignore", "raise"] | None
Scanned: TypeAlias = ScanResult | Compacted


class Verdict(NamedTuple):
    result: ScanResult
    report: Report
    view: View | None
    """A built-in compactor's new view. Other scanners rewrite through the result's messages."""
    blocks: bool


class Scanner(RoutineRunnable[list[BaseMessage]]):
    """A check or a compactor. For one of your own, override `scan_messages`, or use `@context_check`."""

    on_error: OnError = None
    """What follows when the scanner itself fails. By default the failure is logged, and an active check
    blocks. `"ignore"` lets the text through even then, and `"raise"` ends the run."""
    timing: Timing = "pre"
    tier: Tier = "static"
    outcome: Literal["active", "passive"] | None = None
    """An active check blocks when it fails, and a passive one only reports. With None it may only rewrite."""
    message = "Request blocked by context check."
    every_n_steps = 1
    """In an agent, how many model calls apart it runs."""
    model_limit: int | None = None
    counter: TokenCounter | None = None
    """Without its own counter or `model_limit`, a scanner takes the engine's. Alone, it assumes 200,000."""
    keep_tools: frozenset[str] = frozenset()
    """Tools whose results the engine must keep too, on this scanner's behalf."""
    tools: Sequence[BaseTool] = ()
    """Tools that `ContextMiddleware` adds to the agent on this scanner's behalf."""

    def __init__(
        self,
        on_error: OnError = None,
        *,
        model_limit: int | None = None,
        counter: CounterLike | None = None,
        name: str | None = None,
    ) -> None:
        if on_error is not None:
            self.on_error = options.one_of("on_error", on_error, ("ignore", "raise"))
        self.model_limit = options.optional_whole_number("model_limit", model_limit)
        self.counter = None if counter is None else as_counter(counter)
        if name:
            self.name = name

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "name" not in vars(cls):
            cls.name = cls.__name__

    @property
    def is_custom(self) -> bool:
        """Whether it is the user's code, which is given messages and not a view."""
        kind = type(self)
        return (
            kind.scan_messages is not Scanner.scan_messages
            or kind.ascan_messages is not Scanner.ascan_messages
        )

    @property
    def may_redact(self) -> bool:
        """Whether it is the user's code, is allowed to rewrite, and is cheap enough to be asked twice."""
        return self.outcome != "passive" and self.tier == "static" and self.is_custom

    def scan(self, request: Request) -> Scanned | Routine[Scanned]:
        """What the built-in scanners implement. It reads entries that are already counted and paired."""
        raise NotImplementedError(f"{type(self).__name__} must override scan_messages")

    def scan_messages(self, messages: Any, tools: Iterable[Any] | None = None) -> ScanResult:
        return run(self._scan_alone(messages, tools))

    async def ascan_messages(self, messages: Any, tools: Iterable[Any] | None = None) -> ScanResult:
        if type(self).scan_messages is not Scanner.scan_messages:
            return await arun(self._call_override(messages, tools, in_thread=True))
        return await arun(self._scan_alone(messages, tools))

    def as_node(self) -> ViewNode:
        """A graph node that writes `llm_input_messages`."""
        from .node import RunnableNode  # LangGraph's graphs take a third of the linter's start-up to import

        return RunnableNode(self)

    def routine(self, input: Any, config: RunnableConfig) -> Routine[list[BaseMessage]]:
        if self.timing == "post":
            raise ValueError(f"{self.name} is a post check, which needs a middleware to show it the reply")
        messages = as_messages(input)
        tools = input.get("tools") if isinstance(input, Mapping) else None
        verdict = yield from self.judge((yield from self.request_for(messages, tools, config)), alone=True)
        yield from self._reporter.publish([verdict.report], config)
        if verdict.blocks:
            raise ContextBlocked(self.message, self.get_name())
        rewritten = verdict.result["rewritten_messages"]
        return messages if rewritten is None else rewritten

    def request_for(
        self, messages: Any, tools: Iterable[Any] | None, config: RunnableConfig
    ) -> Routine[Request]:
        counter = self.counter or DEFAULT_COUNTER
        log = yield from reading_log(as_messages(messages), counter, Owner(self.name, thread_of(config)))
        return Request(whole_view(log), read_tools(tools, counter), self.model_limit, config)

    def judge(self, request: Request, *, alone: bool = False) -> Routine[Verdict]:
        """Runs the scanner under its rules for errors, blocking and rewriting."""
        started = perf_counter()
        if self.counter and self.counter is not request.view.log.counter:
            own = yield from self.request_for(request.view.messages, request.tools.schemas, request.config)
            own.model_limit, own.output = own.model_limit or request.model_limit, request.output
            request, alone = own, True
        try:
            scanned = self._dispatch(request, alone)
            if isinstance(scanned, GeneratorType):
                scanned = yield from scanned
            result, view = self._settle(scanned, request, alone)
        except Exception as error:
            if self.on_error == "raise" or isinstance(error, GraphBubbleUp):
                raise
            result, view = completed({"passed": False, "error": f"{type(error).__name__}: {error}"}), None
        rewrote = view is not None or result["rewritten_messages"] is not None
        blocks = self.objects_to(result) and not rewrote
        report = report_of(self, result, request, view, blocks, 1000 * (perf_counter() - started))
        return Verdict(result, report, None if alone else view, blocks)

    def objects_to(self, result: ScanResult) -> bool:
        """Whether this is a blocking check that fired, or that could not be made."""
        fails = self.on_error != "ignore" if result["error"] else not result["passed"]
        return fails and self.outcome == "active"

    def _dispatch(self, request: Request, alone: bool) -> Any:
        kind = type(self)
        if kind.scan_messages is Scanner.scan_messages and kind.ascan_messages is Scanner.ascan_messages:
            return self.scan(request)
        messages = list(request.view.log.messages) if alone else request.view.messages
        return self._call_override(messages, list(request.tools.schemas) or None, in_thread=False)

    def _call_override(self, messages: Any, tools: Any, *, in_thread: bool) -> Routine[ScanResult]:
        kind = type(self)
        call = partial(self.scan_messages, messages, tools)
        acall = partial(self.ascan_messages, messages, tools)
        if kind.scan_messages is Scanner.scan_messages:
            effect = Effect(acall)
        elif in_thread or kind.ascan_messages is Scanner.ascan_messages:
            effect = blocking(call)
        else:
            effect = Effect(call, acall)
        result: ScanResult = yield effect
        return result

    def _settle(self, scanned: Any, request: Request, alone: bool) -> tuple[ScanResult, View | None]:
        if not isinstance(scanned, Compacted):
            result = completed(scanned)
            if self.outcome == "passive":
                result["rewritten_messages"] = None
            return result, None
        view = request.view if self.outcome == "passive" else scanned.view
        changed = view.decisions != request.view.decisions
        result = completed({"passed": not scanned.error, "error": scanned.error})
        if alone and not view.is_verbatim and self.outcome != "passive":
            view = without_stale_thinking(view)
            result["rewritten_messages"] = view.messages
        before, after = request.tokens, view.tokens + request.tools.tokens
        result["score"] = max(0, 1 - after / max(before, 1))
        result["metadata"] = {"tokens_before": before, "tokens_after": after, **(scanned.metadata or {})}
        return result, view if changed else None

    def _scan_alone(self, messages: Any, tools: Iterable[Any] | None) -> Routine[ScanResult]:
        request = yield from self.request_for(messages, tools, ensure_config())
        # A subclass that overrides `scan_messages` and calls it here must not be sent back to itself.
        scanner = self if type(self).scan_messages is Scanner.scan_messages else _Inherited(self)
        result = (yield from scanner.judge(request, alone=True)).result
        if result["error"]:
            log_failure(self.get_name(), result["error"], request.view)
        return result

    @cached_property
    def _reporter(self) -> Reporter:
        return Reporter()


class _Inherited(Scanner):
    """A scanner's built-in behaviour, without its overrides."""

    def __init__(self, scanner: Scanner) -> None:
        self.name, self.on_error, self.outcome = scanner.name, scanner.on_error, scanner.outcome
        self._scanner = scanner

    def scan(self, request: Request) -> Scanned | Routine[Scanned]:
        return self._scanner.scan(request)
