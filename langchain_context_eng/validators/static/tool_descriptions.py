"""Whether a model can tell from the definitions which tool to call."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from ...derived import derived
from ...scanning.request import Request
from ...scanning.result import Finding, ScanResult
from ...tokens.tools import ToolSet
from ..catalogue import bounded, found
from ..validator import RuleOfThumb, own_copy

_SHORT_DESCRIPTION, _MOST_PARAMETERS = 10, 8
_ONE_LINE = 80  # characters, which say little more than the name does
# "Get the user's orders" says what comes back as well as "Returns" does.
_SAYS_RESULT = re.compile(
    r"\A\W{0,8}(?:get|list|read|fetch|retrieve)s? "
    r"|\b(?:return|output|result|respon[ds]|yield|produc(?:es?|ing)\b|provides\b|gives\b)"
)
_SNAKE_CASE = re.compile(r"[a-z][a-z\d]*+(?:_++[a-z\d]++)++")
_VERBS = frozenset({"add", "create", "delete", "get", "list", "read", "search", "set", "update", "write"})
_NAME_ISSUE = "Name does not follow verb_noun convention"


class ToolDescriptionLinter(RuleOfThumb):
    """Scores the share of tools that are poorly defined. Names are judged in the metadata only.

    `selective` asks what a tool returns only if its description is one line.
    """

    def scan(self, request: Request) -> ScanResult:
        return own_copy(_LINTS[self.selective](request.tools), "tool_findings")


def _lint(tools: ToolSet, selective: bool) -> ScanResult:
    listed, faulty = [], 0
    findings: list[Finding] = []
    names: set[str] = set()
    for name, schema in zip(tools.names, tools.schemas, strict=True):
        if "function" not in schema:
            continue  # built into the provider, which describes it
        faults = dict(_faults(name, schema["function"], repeated=name in names, selective=selective))
        names.add(name)
        findings += faults.values()
        faulty += bool(faults)
        if issues := [*faults, *[_NAME_ISSUE] * (not _is_verb_noun(name))]:
            listed.append({"tool_name": name, "issues": issues})
    advice = bounded((f for f in findings if f.severity == "info"), 1)  # the metadata lists every tool
    return {
        "passed": not faulty,
        "score": faulty / max(1, len(tools.schemas)),
        "metadata": {"tool_findings": listed},
        "findings": bounded(f for f in findings if f.severity != "info") + advice,
    }


_LINTS = {selective: derived(partial(_lint, selective=selective)) for selective in (False, True)}


def _faults(
    name: str, function: dict[str, Any], *, repeated: bool, selective: bool
) -> Iterator[tuple[str, Finding]]:
    """Each as the metadata words it, and as a finding."""
    description = str(function.get("description") or "").strip()
    # Other scripts say more in fewer characters, and in words that are not looked for here.
    size = len(description.encode("utf-8", "replace"))
    wants_result = size < 1.5 * len(description) and (not selective or size <= _ONE_LINE)
    if size <= _SHORT_DESCRIPTION:
        message = f"its whole description is {description!r}" if description else "it has no description"
        finding = found("CE301", "info" if description else "warning", message, description, name)
        yield "Missing or too short description", finding
    elif wants_result and not _SAYS_RESULT.search(description.lower()):
        finding = found("CE302", "info", "its description does not say what it returns", "description", name)
        yield "Description does not mention what the tool returns", finding
    parameters = function.get("parameters")
    properties = parameters.get("properties") if isinstance(parameters, dict) else None
    if isinstance(properties, dict) and (count := len(properties)) > _MOST_PARAMETERS:
        finding = found("CE303", "info", f"it takes {count} parameters", "parameters", name)
        yield f"Too many parameters ({count} > {_MOST_PARAMETERS})", finding
    if repeated:
        finding = found("CE304", "warning", "an earlier tool has the same name", name, name)
        yield "Name is used by another tool", finding


def _is_verb_noun(name: str) -> bool:
    words = name.split("_")
    return bool(_SNAKE_CASE.fullmatch(name)) and (words[0] in _VERBS or words[-1] not in _VERBS - {"list"})
