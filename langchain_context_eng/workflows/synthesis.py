"""One last call without tools, which writes the deliverable."""

from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import Any, Literal

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import ensure_config
from langgraph.errors import GraphBubbleUp

from .. import options
from ..compaction.config import ContextConfig
from ..effects import Effect, Routine, arun, computed, run
from ..engine.budget import Budget
from ..engine.migration import stored_record
from ..engine.showing import showing
from ..history.log import Log
from ..history.reader import Owner, read_log, reading_log
from ..integrations.tracing import WITHOUT_PAYLOADS
from ..messages.inputs import as_messages
from ..messages.metadata import tags_of
from ..messages.reasoning import has_signed_thinking, without_reasoning
from ..messages.replies import UnusableReply, answer_in
from ..providers.description import Provider
from ..providers.window import reply_limit_within, window_of
from ..scanning.events import ContextCheckEvent
from ..scanning.reporting import Report, Reporter, thread_of
from ..scanning.state import FIGURES
from ..tokens.calibration import Calibration
from ..tokens.counter import CounterLike, as_counter
from ..tokens.too_long import is_overflow
from ..tokens.tools import read_tools
from .evidence import EvidenceMiddleware
from .phases import opening, work_in
from .sources import history_for
from .synthesis_request import INSTRUCTION, synthesis_request

Handler = Callable[[ModelRequest[Any]], Any]
_SHARES = (1, 0.7, 0.4)
"""How much of the room each attempt fills, while the provider finds the request too long."""


class SynthesisMiddleware(AgentMiddleware[Any, Any, Any]):
    """After a tool loop, has the model write its answer anew from the results. List it last."""

    trace_policy = WITHOUT_PAYLOADS

    def __init__(
        self,
        *,
        evidence: EvidenceMiddleware | None = None,
        min_rounds: int = 2,
        instruction: str = INSTRUCTION,
        model_limit: int | None = None,
        counter: CounterLike | None = None,
        on_error: Literal["ignore", "raise"] = "ignore",
    ) -> None:
        """With `evidence`, the pass waits for its gate and is shown its dossier."""
        if not isinstance(evidence, EvidenceMiddleware | None):
            raise TypeError(f"evidence must be an EvidenceMiddleware, not {evidence!r:.80}")
        if not isinstance(instruction, str) or not instruction.strip():
            raise TypeError(f"instruction must be a non-empty string, not {instruction!r:.80}")
        self._evidence, self._instruction = evidence or EvidenceMiddleware(), instruction
        self._min_rounds = options.whole_number("min_rounds", min_rounds)
        self._model_limit = options.optional_whole_number("model_limit", model_limit)
        self._counter = as_counter(counter)
        self._on_error = options.one_of("on_error", on_error, ("ignore", "raise"))
        self._reporter = Reporter()

    def prepare(self, state: Any) -> list[BaseMessage]:
        """The request, from a state or a list of messages, for a graph or a chain of your own."""
        if self._model_limit is None:
            raise ValueError("model_limit is required, since prepare cannot see the model")
        thread = thread_of(ensure_config())
        log = read_log(as_messages(state), self._counter, self.name, thread)
        if not log.entries:
            raise ValueError("messages is empty, and a model needs at least one")
        return self._request(log, thread, self._room(self._model_limit, None, Calibration()))

    def wrap_model_call(self, request: ModelRequest[Any], handler: Handler) -> ModelResponse[Any]:
        return run(self._step(request, handler))

    async def awrap_model_call(self, request: ModelRequest[Any], handler: Handler) -> ModelResponse[Any]:
        return await arun(self._step(request, handler))

    def _step(self, request: ModelRequest[Any], handler: Handler) -> Routine[ModelResponse[Any]]:
        response: ModelResponse[Any] = yield Effect(partial(handler, request))
        draft = response.result[-1] if response.result else None
        answered = isinstance(draft, AIMessage) and not draft.tool_calls and not tags_of(draft).get("blocked")
        # A structured response is the deliverable already.
        if not answered or request.response_format:
            return response
        config, system = ensure_config(), [request.system_message] if request.system_message else []
        with showing() as shared:
            messages = [*system, *(yield from history_for(request, shared)), *response.result]
        log = yield from reading_log(messages, self._counter, Owner(self.name, thread_of(config)))
        if work_in(log).tool_rounds < self._min_rounds or self._evidence.report_on(log).gate == "open":
            return response
        started = perf_counter()
        event = ContextCheckEvent("check_result", "Synthesis", "semantic", passed=True)
        try:
            final = yield from self._write(request, handler, log, thread_of(config))
            response = ModelResponse(
                [
                    *response.result,
                    *opening("synthesis", "Write the deliverable.", response.result[-1]),
                    final,
                ]
            )
        except Exception as error:
            if self._on_error == "raise" or isinstance(error, GraphBubbleUp):
                raise
            event.event_type, event.passed, event.error = "warning", False, f"{type(error).__name__}: {error}"
        event.timing, event.latency_ms = "post", 1000 * (perf_counter() - started)
        yield from self._reporter.publish([Report(event)], config)
        return response

    def _write(
        self, request: ModelRequest[Any], handler: Handler, log: Log, thread: str | None
    ) -> Routine[BaseMessage]:
        room = self._room_for(request)
        for share in _SHARES:
            messages: Any = yield from computed(
                partial(self._request, log, thread, int(room * share)), slow=True
            )
            sent = messages[1:] if request.system_message else messages
            try:
                response = yield Effect(
                    partial(handler, request.override(messages=sent, tools=[], tool_choice=None))
                )
                break
            except Exception as error:
                if share == _SHARES[-1] or not is_overflow(error):
                    raise
        final: AIMessage = response.result[-1]
        if final.tool_calls or not answer_in(final):
            raise UnusableReply("it holds no deliverable")
        # Its thinking is signed over this request, which later turns do not begin with.
        return without_reasoning(final) if has_signed_thinking(final) else final

    def _request(self, log: Log, thread: str | None, room: int) -> list[BaseMessage]:
        report = self._evidence.report_on(log)
        return synthesis_request(log, thread, room, report.evidence, report.gaps, self._instruction)

    def _room_for(self, request: ModelRequest[Any]) -> int:
        state: Any = request.state
        stored = list(map(stored_record, (state.get(FIGURES) or {}).values()))
        windows = [window_of(request.model), *(record.last.window for record in stored)]
        if window := self._model_limit or min(filter(None, windows), default=None):
            calibration = stored[0].calibration if stored else Calibration()
            return self._room(
                window, reply_limit_within(window, request.model, request.model_settings), calibration
            )
        # All that is known of the window is that it held the last request.
        sent = [*filter(None, [request.system_message]), *request.messages]
        return sum(map(self._counter.message, sent)) + read_tools(request.tools, self._counter).tokens

    def _room(self, window: int, reply_limit: int | None, calibration: Calibration) -> int:
        provider = Provider(window=window, reply_limit=reply_limit)
        budget = Budget(provider, read_tools((), self._counter), self._counter, ContextConfig())
        return budget.ceiling(calibration) or 0
