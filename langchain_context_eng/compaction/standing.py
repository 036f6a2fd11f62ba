"""Recognising standing context: what an agent loads once, and works under from then on."""

from __future__ import annotations

import re
from collections.abc import Hashable
from typing import Literal, NamedTuple

from ..derived import derived
from ..history.entry import Entry
from ..history.outcomes import actions_in, outcome_of
from ..history.steps import Step
from ..messages.actions import command_of
from ..messages.calls import Call
from ..messages.content import as_json, attachments_of
from ..messages.files import paths_of, words_in

Kind = Literal["plan", "instructions", "tools", "skill by shape"]
"""In the order in which they get room. Any page can take a skill's shape, so those come last."""


class Standing(NamedTuple):
    kind: Kind
    slot: Hashable
    """A later one in the same slot may take its place."""
    result: Entry


# The files in which coding agents and editors keep their instructions and skills.
_INSTRUCTION_FILE = re.compile(
    r"(?:^|[/\\\s'\"])(?:(?:AGENTS?|CLAUDE|GEMINI|QWEN|CODEX|SKILL|CONVENTIONS|CONTRIBUTING|RULES|GUIDELINES"
    r"|INSTRUCTIONS)(?:\.\w+)?\.md|[\w.-]*[.-](?:instructions|prompt)\.md|[\w.-]+\.mdc"
    r"|\.(?:cursor|cline|windsurf|roo)rules|\.?(?:skills|rules|microagents|steering)[/\\][\w./\\-]+\.md)(?![\w.])",
    re.IGNORECASE,
)
_PLAN_FILE = re.compile(r"(?:^|[/\\_-])(?:plans?|todos?)(?:/[\w.-]+)?\.(?:md|txt)$", re.IGNORECASE)
_INSTRUCTION_TOOLS = frozenset({"skill", "skills", "instructions", "guidelines", "playbook", "runbook"})
_PLAN_TOOLS = frozenset({"todo", "todos", "plan", "checklist"})
_FINDS_TOOLS = frozenset({"search", "load", "find", "describe", "discover", "get"})
_SKILL_HEADER = re.compile(
    r"^\W{0,12}\d*\W{0,3}name: .+\n(?:.*\n){0,4}?\W{0,12}\d*\W{0,3}description: ", re.M
)
_SCHEMA = re.compile(r"""["'](?:parameters|input_schema|inputSchema)["']:\s*\{""")
_PROGRESS = ("status", "done", "completed", "state")
_HEAD = 300  # characters: a skill's header opens its file


def standing_in(step: Step) -> list[Standing]:
    found = []
    for result in step.entries[1:]:
        assert result.call
        kind = _kinds(step.head).get(result.call.id) or _kind_by_shape(result)
        if kind and outcome_of(result).kind not in ("failed", "refused"):
            # Each plan replaces the one before it. Anything else is replaced only by loading it again.
            is_whole_list = kind == "plan" and not paths_of(result.call)
            slot = (result.call.name, *paths_of(result.call)) if kind == "plan" else _same_load(result.call)
            found.append(Standing(kind, result.call.name if is_whole_list else slot, result))
    return found


@derived
def _kinds(reply: Entry) -> dict[str, Kind | None]:
    return {call.id: _kind_by_call(call, actions_in(reply)[call.id] == "change") for call in reply.calls}


def _kind_by_call(call: Call, changes: bool) -> Kind | None:
    words, paths = set(words_in(call.name)), paths_of(call)
    if _holds_a_todo_list(call) or (words & _PLAN_TOOLS and not paths):
        return "plan"
    if any(map(_PLAN_FILE.search, paths)) and words & {"read", "write", "create", "view"}:
        return "plan"
    if words & {"tool", "tools"} and words & _FINDS_TOOLS:
        return "tools"
    if words & _INSTRUCTION_TOOLS or {"get", "prompt"} <= words:
        return "instructions"
    command = command_of(call) or ""
    shown = [command] if re.search(r"\b(?:cat|sed|head|type|less)\b", command) else []
    sources = [*paths, *shown, *([] if isinstance(call.args, str) else [str(call.args.get("uri", ""))])]
    return "instructions" if not changes and any(map(_INSTRUCTION_FILE.search, sources)) else None


@derived
def _kind_by_shape(result: Entry) -> Kind | None:
    if "---" in result.text[:20] and _SKILL_HEADER.search(result.text, 0, _HEAD):
        return "skill by shape"
    if any(block.get("type") == "tool_reference" for block in attachments_of(result.message)):
        return "tools"
    # LangChain's tool search, under whatever name, gives the names of the tools as its artifact.
    names = vars(result.message).get("artifact")
    return "tools" if isinstance(names, list) and _SCHEMA.search(result.text) else None


def _holds_a_todo_list(call: Call) -> bool:
    lists = [] if isinstance(call.args, str) else [v for v in call.args.values() if isinstance(v, list) and v]
    return any(
        all(isinstance(item, dict) and any(key in item for key in _PROGRESS) for item in items)
        for items in lists
    )


def _same_load(call: Call) -> Hashable:
    return call.name, as_json(call.args)
