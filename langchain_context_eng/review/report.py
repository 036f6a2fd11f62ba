"""The offline linter: every check on one history, in one report."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from langchain_core.runnables import ensure_config

from .. import options
from ..effects import Routine, arun, run
from ..history.reader import Owner, reading_log
from ..history.view import whole_view
from ..messages.inputs import as_messages
from ..models import ModelLike
from ..scanning.reporting import log_failure
from ..scanning.request import Request
from ..scanning.result import Finding, ScanResult
from ..scanning.scanner import Scanner
from ..together import together
from ..tokens.breakdown import DEFAULT_MODEL_LIMIT, BudgetBreakdown
from ..tokens.counter import CounterLike, as_counter
from ..tokens.tools import read_tools
from ..validators.catalogue import found
from ..validators.semantic.base import DEFAULT_JUDGE
from ..validators.semantic.compression import CompressionQualityAuditor
from ..validators.semantic.contradiction import ContradictionDetector
from ..validators.semantic.distraction import DistractionScorer
from ..validators.semantic.poisoning import PoisoningDetector
from ..validators.static.defaults import request_validators
from ..validators.static.faults import ProviderRejectionDetector
from .report_markdown import SEVERITIES, as_markdown

_SEMANTIC = (PoisoningDetector, DistractionScorer, ContradictionDetector, CompressionQualityAuditor)


@dataclass
class ContextReport:
    """What `review_context` found. Jupyter displays it as Markdown."""

    findings: list[Finding] = field(default_factory=list)
    """The gravest first."""
    budget: BudgetBreakdown | None = None
    results: dict[str, ScanResult] = field(default_factory=dict, repr=False)
    """Each check's score and metadata, by its name."""

    @property
    def has_critical(self) -> bool:
        """Whether a finding is `critical`."""
        return any(finding.severity == "critical" for finding in self.findings)

    @property
    def has_warnings(self) -> bool:
        """Whether a finding is a `warning`."""
        return any(finding.severity == "warning" for finding in self.findings)

    def render_markdown(self) -> str:
        """Conversation text goes in code spans, so that it cannot act as markup."""
        return as_markdown(self.findings, self.budget)

    def to_dict(self) -> dict[str, Any]:
        """The findings and the budget, ready for JSON."""
        findings = [finding.to_dict() for finding in self.findings]
        return {"findings": findings, "budget": self.budget and asdict(self.budget)}

    def _repr_markdown_(self) -> str:
        return self.render_markdown()


def review_context(
    messages: Any,
    tools: Iterable[Any] | None = None,
    model_limit: int = DEFAULT_MODEL_LIMIT,
    include_semantic: bool = False,
    model: ModelLike = DEFAULT_JUDGE,
    *,
    counter: CounterLike | None = None,
) -> ContextReport:
    """Runs the static validators. With `include_semantic`, `model` also judges the history."""
    return run(_review(messages, tools, model_limit, include_semantic, model, counter))


async def areview_context(
    messages: Any,
    tools: Iterable[Any] | None = None,
    model_limit: int = DEFAULT_MODEL_LIMIT,
    include_semantic: bool = False,
    model: ModelLike = DEFAULT_JUDGE,
    *,
    counter: CounterLike | None = None,
) -> ContextReport:
    """`review_context`, for async callers."""
    return await arun(_review(messages, tools, model_limit, include_semantic, model, counter))


def _review(
    messages: Any,
    tools: Iterable[Any] | None,
    model_limit: int,
    include_semantic: bool,
    model: ModelLike,
    counter: CounterLike | None,
) -> Routine[ContextReport]:
    options.whole_number("model_limit", model_limit)
    options.one_of("include_semantic", include_semantic, (True, False))
    semantic = [kind(model) for kind in _SEMANTIC] if include_semantic else []
    counter = as_counter(counter)
    log = yield from reading_log(as_messages(messages), counter, Owner("review"))
    request = Request(whole_view(log), read_tools(tools, counter), model_limit, ensure_config())
    report = ContextReport(budget=request.breakdown())
    for scanner in (ProviderRejectionDetector(), *request_validators()):
        _add(report, scanner, request, (yield from scanner.judge(request, alone=True)).result)
    verdicts = yield from together([each.judge(request, alone=True) for each in semantic], request.config)
    for scanner, verdict in zip(semantic, verdicts, strict=True):
        _add(report, scanner, request, verdict.result)
    report.findings.sort(key=lambda finding: SEVERITIES.index(finding.severity))
    return report


def _add(report: ContextReport, scanner: Scanner, request: Request, result: ScanResult) -> None:
    name = scanner.get_name()
    report.results[name] = result
    # Copies, since the validators remember theirs.
    report.findings += [replace(finding, metadata={**finding.metadata}) for finding in result["findings"]]
    if error := result["error"]:
        log_failure(name, error, request.view)
        failure = found("CE901", "warning", f"{name} failed: {error:.300}", name, error=error)
        report.findings.append(replace(failure, scanner_name=name))
