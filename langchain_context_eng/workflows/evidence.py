"""The dossier's tools, and the gate that sends the agent back for evidence."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal

from langchain.agents.middleware import AgentMiddleware, hook_config
from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import ensure_config
from langchain_core.tools import ToolException
from langgraph.types import StateSnapshot

from .. import options
from ..effects import Routine, arun, run
from ..engine.showing import shown_log
from ..history.corpus import DOSSIER_TOOL
from ..history.log import Log
from ..history.reader import Owner, reading_log
from ..integrations.tracing import WITHOUT_PAYLOADS
from ..memory.notes import notes_in
from ..memory.recall import page_tokens_for
from ..messages.inputs import as_messages
from ..messages.metadata import KEY, tags_of
from ..scanning.events import ContextCheckEvent
from ..scanning.reporting import Report, Reporter, logger, thread_of
from ..tokens.counter import DEFAULT_COUNTER
from ..tokens.fitting import start_of
from ..tooling import Tool
from .dossier import RECORD_TOOL, Dossier, Evidence, as_tags, checked, listing
from .phases import Phase, opening, work_in

Gate = Literal["passed", "open", "exhausted"]


@dataclass(frozen=True)
class ResearchReport:
    """Notes and evidence are the whole thread's. The rest is about the user's latest turn."""

    notes: dict[str, str]
    evidence: list[Evidence]
    gaps: list[Evidence]
    missing_tags: list[str]
    gate: Gate
    """Exhausted means that tags are missing and the agent will not be sent back again."""
    send_backs: int
    phase: Phase
    model_calls: dict[str, int]
    """By phase."""


class EvidenceMiddleware(AgentMiddleware[Any, Any, Any]):
    """Keeps a dossier of quoted evidence, and holds the agent back until it covers the required tags."""

    trace_policy = WITHOUT_PAYLOADS

    def __init__(
        self,
        *,
        evidence_gate_required_tags: Iterable[str] = (),
        promote: Mapping[str, Iterable[str]] | None = None,
        max_send_backs: int = 2,
    ) -> None:
        """`promote` maps the names of tools to the tags under which their results enter the dossier."""
        self._required = as_tags(options.strings("evidence_gate_required_tags", evidence_gate_required_tags))
        self._max_send_backs = options.whole_number("max_send_backs", max_send_backs, least=0)
        if not isinstance(promote, Mapping | None):
            raise TypeError(f"promote must map tool names to lists of tags, not {promote!r:.80}")
        self._dossier = Dossier(
            {
                name: as_tags(options.strings(f"promote[{name!r}]", tags))
                for name, tags in (promote or {}).items()
            }
        )
        self._reporter = Reporter()
        needed = f" Before you answer, cover the tags: {', '.join(self._required)}." * bool(self._required)
        tool = partial(Tool.from_function, handle_tool_error=True)
        self.tools = [
            tool(
                self._record_evidence,
                name=RECORD_TOOL,
                description=f"Records a claim that a source bears out. Returns the source.{needed}",
                response_format="content_and_artifact",
            ),
            tool(
                self._read_evidence,
                name=DOSSIER_TOOL,
                description="Returns the evidence and gaps so far. Use it before you answer.",
            ),
        ]

    def report(self, state: Any) -> ResearchReport:
        """From `graph.get_state(config)`, an agent's output, or a list of messages."""
        values = state.values if isinstance(state, StateSnapshot) else state
        return self.report_on(run(_reading(values or [])))

    def report_on(self, log: Log) -> ResearchReport:
        (evidence, gaps), work = self._dossier.read(log), work_in(log)
        covered = {tag for item in evidence for tag in item.tags}
        missing = [tag for tag in self._required if tag not in covered]
        gate: Gate = "open" if work.send_backs < self._max_send_backs else "exhausted"
        figures = work.send_backs, work.phase, work.model_calls
        return ResearchReport(notes_in(log), evidence, gaps, missing, gate if missing else "passed", *figures)

    def gate(self, state: Any) -> dict[str, list[BaseMessage]]:
        """A node for a graph of your own. Its update holds any message that sends the agent back."""
        return {"messages": run(self._gate(state))}

    @hook_config(can_jump_to=["model"])
    def after_model(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        return run(self._after_model(state))

    @hook_config(can_jump_to=["model"])
    async def aafter_model(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        return await arun(self._after_model(state))

    def _after_model(self, state: Mapping[str, Any]) -> Routine[dict[str, Any] | None]:
        last = state["messages"][-1]
        answered = isinstance(last, AIMessage) and not last.tool_calls
        structured = state.get("structured_response") is not None and last.type == "tool"
        messages = (yield from self._gate(state)) if answered or structured else []
        return {"messages": messages, "jump_to": "model"} if messages else None

    def _gate(self, state: Any) -> Routine[list[BaseMessage]]:
        if not self._required:
            return []
        log = yield from _reading(state)
        if log.messages and tags_of(log.messages[-1]).get("blocked"):
            return []
        report = self.report_on(log)
        passed, missing = report.gate == "passed", ", ".join(report.missing_tags)
        event = ContextCheckEvent(
            "warning" if report.gate == "exhausted" else "check_result",
            "EvidenceGate",
            score=len(report.missing_tags) / len(self._required),
            passed=passed,
            timing="post",
            metadata={name: getattr(report, name) for name in ("gate", "missing_tags", "send_backs")},
        )
        yield from self._reporter.publish([Report(event)], ensure_config())
        if report.gate == "exhausted":
            logger.warning("The agent answered without evidence for: %s", missing)
        text = f"Evidence is missing for: {missing}. Find it, call {RECORD_TOOL}, and then answer."
        return opening("revision", text, log.messages[-1]) if report.gate == "open" else []

    def _record_evidence(
        self,
        claim: Annotated[str, "One statement."],
        tags: Annotated[Sequence[str], "Its topics."],
        runtime: ToolRuntime[Any, Any],
        quote: Annotated[str, "Exact words from the source. Omit to record a gap."] = "",
        source: Annotated[str, "The source's handle, if known."] = "",
    ) -> tuple[str, Any]:
        item = checked(shown_log(runtime), claim, quote, tags, source)
        text = f"Recorded, from {item['source']}." if item["source"] else "Recorded as a gap."
        return text, {KEY: {"evidence": item}}

    def _read_evidence(
        self, runtime: ToolRuntime[Any, Any], skip: Annotated[int, "Lines already read."] = 0
    ) -> str:
        if skip < 0:
            raise ToolException("skip must be 0 or more.")
        report = self.report_on(log := shown_log(runtime))
        lines = listing(log, report.evidence, report.gaps)[skip:]
        count = start_of("\n".join([*lines, ""]), page_tokens_for(runtime)).count("\n") or 1
        more = [f"[More: {DOSSIER_TOOL}(skip={skip + count})]"] * (count < len(lines))
        missing = [f"Tags still to cover: {', '.join(report.missing_tags)}."] * bool(report.missing_tags)
        return "\n".join([*(lines[:count] or ["No evidence."]), *more, *missing])


def _reading(state: Any) -> Routine[Log]:
    return reading_log(as_messages(state), DEFAULT_COUNTER, Owner("state", thread_of(ensure_config())))
