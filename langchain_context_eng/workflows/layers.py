"""A request built from five layers, each within its own budget."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage
from langchain_core.runnables import RunnableConfig, ensure_config

from .. import options
from ..compaction.config import ContextConfig
from ..compaction.summary.writer import SummarizerLike
from ..effects import Routine, arun, run
from ..engine.call import ModelCall
from ..engine.engine import Engine
from ..engine.keeping import keep
from ..engine.passes import prepare
from ..errors import ContextDoesNotFit
from ..history.thinking import without_stale_thinking
from ..memory.documents import as_documents
from ..messages.content import as_json
from ..messages.inputs import as_messages, as_system_messages, split_results
from ..messages.metadata import pin
from ..providers.description import Provider
from ..providers.window import reply_room
from ..scanning.events import ContextCheckEvent
from ..scanning.reporting import Report
from ..scanning.result import Finding
from ..scanning.runnable import RoutineRunnable
from ..tokens.counter import CounterLike
from ..tokens.tools import read_tools
from ..validators.catalogue import found
from .retrieved import retrieved_layer, with_retrieved

_INPUTS = ("runtime", "task", "documents", "messages")
_LEAST_HISTORY = 300


class LayerUse(NamedTuple):
    tokens: int
    budget: int | None


@dataclass(frozen=True)
class LayeredRequest:
    messages: list[BaseMessage]
    usage: dict[str, LayerUse]
    """For static, runtime, history, retrieved and task, then the total with the tools."""
    findings: list[Finding]


class ContextLayers(RoutineRunnable[list[BaseMessage]]):
    """From `{"runtime", "task", "documents", "messages"}`, each optional, to messages for a model.

    Each call emits an event named `ContextLayers`, with each layer's `tokens` and `budget`.
    """

    name = "ContextLayers"
    InputType = dict[str, Any]

    def __init__(
        self,
        system_prompt: str | SystemMessage | None = None,
        *,
        model_limit: int,
        static_budget: int = 300,
        runtime_budget: int = 100,
        retrieved_share: float = 0.2,
        total_share: float = 0.75,
        tools: Iterable[Any] | None = None,
        summarizer: SummarizerLike | None = None,
        counter: CounterLike | None = None,
    ) -> None:
        """The shares are of `model_limit`. `tools` are counted; binding them is up to the caller."""
        self._static = as_system_messages(system_prompt)
        self._window = options.whole_number("model_limit", model_limit)
        self._budgets = {
            "static": options.whole_number("static_budget", static_budget),
            "runtime": options.whole_number("runtime_budget", runtime_budget),
            "retrieved": int(model_limit * options.fraction("retrieved_share", retrieved_share)),
            "total": int(model_limit * options.positive("total_share", total_share, most=1)),
        }
        config = ContextConfig(reply_tokens=0)  # the share outside the total is the reply's
        self._engine = Engine(
            self.get_name(),
            scanners=(),
            summarizer=summarizer,
            model_limit=None,
            counter=counter,
            config=config,
        )
        self._tools = read_tools(tools, self._engine.counter)

    def assemble(self, input: Mapping[str, Any], config: RunnableConfig | None = None) -> LayeredRequest:
        """What `invoke` returns, with each layer's use and the findings."""
        return run(self._assemble(input, ensure_config(config)))

    async def aassemble(
        self, input: Mapping[str, Any], config: RunnableConfig | None = None
    ) -> LayeredRequest:
        return await arun(self._assemble(input, ensure_config(config)))

    def routine(self, input: Any, config: RunnableConfig) -> Routine[list[BaseMessage]]:
        return (yield from self._assemble(input, config)).messages

    def _assemble(self, input: Any, config: RunnableConfig) -> Routine[LayeredRequest]:
        runtime, history, task = _read(input)
        documents = as_documents("documents", input.get("documents") or ())
        counter, budgets = self._engine.counter, dict(self._budgets)
        used = {
            name: self._tokens(layer)
            for name, layer in (("static", self._static), ("runtime", runtime), ("task", task))
        }
        overhead = self._tools.tokens + counter.reply_tokens
        fixed, least = sum(used.values()) + overhead, _LEAST_HISTORY * bool(history)
        # What is never cut may pass the total, as a finding, so long as the window holds it.
        reply = reply_room(self._window, None)
        limit = budgets["total"] if fixed + least <= budgets["total"] else self._window - reply
        if fixed > limit:
            raise ContextDoesNotFit(
                self._window, {**used, "tool schemas": overhead, "room for the reply": reply}
            )
        room = min(budgets["retrieved"], budgets["total"] - fixed - least)
        retrieved, left_out = retrieved_layer(documents, room, counter)
        used["retrieved"] = self._tokens(retrieved)
        budgets["history"] = limit - fixed - used["retrieved"]
        messages, used["history"] = [*self._static, *runtime, *task], 0
        if history:
            # With the task, which passages are selected for, and with which the next history will go on.
            given = [*self._static, *runtime, *history, *map(pin, task)]
            provider = Provider(window=limit - used["retrieved"])
            call = ModelCall.of(self._engine, given, config, self._tools.schemas, provider)
            yield from prepare(call)
            # Thinking was signed over the documents of its own request, which are gone.
            view = without_stale_thinking(call.view)
            messages = view.messages
            used["history"] = view.tokens - used["static"] - used["runtime"] - used["task"]
            yield from keep(call)
        used["total"] = sum(used.values()) + overhead
        order = ("static", "runtime", "history", "retrieved", "task", "total")
        usage = {name: LayerUse(used[name], budgets.get(name)) for name in order}
        findings = self._findings(usage, left_out, len(documents))
        yield from self._engine.reporter.publish([self._report(usage, findings)], config)
        return LayeredRequest(with_retrieved(messages, retrieved), usage, findings)

    def _tokens(self, messages: Iterable[BaseMessage]) -> int:
        return sum(map(self._engine.counter.message, messages))

    def _findings(self, usage: dict[str, LayerUse], left_out: int, documents: int) -> list[Finding]:
        findings = []
        for layer in ("static", "runtime", "total"):
            tokens, budget = usage[layer]
            if budget is not None and tokens > budget:
                message = f"{layer} context takes {tokens:,} tokens, over its budget of {budget:,}"
                findings.append(found("CE601", "warning", message, layer))
        if left_out:
            message = f"{left_out} of {documents} documents were shortened or left out for lack of room"
            findings.append(found("CE602", "info", message, "retrieved"))
        return findings

    def _report(self, usage: dict[str, LayerUse], findings: list[Finding]) -> Report:
        passed = all(finding.severity == "info" for finding in findings)
        event = ContextCheckEvent(
            "check_result" if passed else "warning",
            self.get_name(),
            score=usage["total"].tokens / self._window,
            passed=passed,
            tokens_before=usage["total"].tokens,
            metadata={layer: use._asdict() for layer, use in usage.items()},
        )
        return Report(event, None, findings)


def _read(input: Any) -> tuple[list[BaseMessage], list[BaseMessage], list[BaseMessage]]:
    """The runtime layer, the history and the task. With no task, a closing user turn is the task."""
    if not isinstance(input, Mapping):
        raise TypeError(f"ContextLayers takes a mapping with any of {_INPUTS}, not {type(input).__name__}")
    if unknown := [key for key in input if key not in _INPUTS]:
        raise ValueError(f"ContextLayers takes the keys {_INPUTS}, not {unknown!r:.200}")
    runtime, task, history = input.get("runtime"), input.get("task"), as_messages(input.get("messages") or ())
    if isinstance(runtime, Mapping):
        runtime = as_json(dict(runtime)) if runtime else ""  # as JSON, where a value cannot start a line
    if not isinstance(runtime, str | None):
        raise TypeError(f"runtime must be a mapping or a string, not {runtime!r:.80}")
    if not isinstance(task, str | HumanMessage | None):
        raise TypeError(f"task must be a string or a HumanMessage, not {task!r:.80}")
    if task is None and history and _is_task(history[-1]):
        task = history.pop()
    task = HumanMessage(task) if isinstance(task, str) else task
    if (not history) if task is None else not _is_task(task):
        raise ValueError("task is empty, and a model needs a task or messages")
    return [SystemMessage(f"Session context: {runtime}")] * bool(runtime), history, [task] if task else []


def _is_task(message: BaseMessage) -> bool:
    content = message.content.strip() if isinstance(message.content, str) else message.content
    return isinstance(message, HumanMessage) and bool(content) and split_results(message)[0] is message
