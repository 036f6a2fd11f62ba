"""How a call ended: in a failure, with work still running, or with a person's answer."""

from __future__ import annotations

import re
from typing import Literal, NamedTuple

from ..derived import derived
from ..messages.actions import Action, action_of
from ..messages.calls import Call
from ..messages.files import words_in
from .entry import Entry
from .quoting import brief, safe_cut


class Outcome(NamedTuple):
    kind: Literal["returned", "failed", "running", "refused", "answered"]
    line: str = ""
    """The part of the result that says so."""


_START, _END, _LONGEST_LINE = 300, 400, 160  # characters
_FAILS_AT_ONCE = re.compile(
    r"\W{0,3}(?:tool_use_error>|(?:error|fatal|exception|failed)\b|exit code [1-9])", re.I
)
_FAILS_IN_THE_END = re.compile(
    r"(?i:(?:exit|return)(?:ed)?[ _](?:with )?(?:code|status)\W{0,3}-?[1-9]|timed out|\bkilled\b"
    r"|segmentation fault|out of memory|command failed|\b[1-9]\d* failed\b)"
    r"|\bSIG(?:KILL|TERM|SEGV|ABRT)\b|^(?:FAIL|fatal:|panic:|[Ee]rror:|ERROR\b|[\w.]{1,60}(?:Error|Exception)\b)",
    re.MULTILINE,
)
_RUNS_ON = re.compile(
    r"still running|in (?:the )?background|(?:is|are) running|running with|\b(?:queued|launched|submitted)\b"
    r"""|status\W{1,5}(?:running|pending|in[ _]progress|working)\b|\bstarted\b""",
    re.IGNORECASE,
)
# How LangChain, Claude Code, Codex and MCP's elicitation word a person's no, and a person's answer.
_REFUSAL = re.compile(
    r"\W*(?:error: )?(?:(?:the )?user (?:rejected|declined|denied|doesn't want)"
    r"|(?:exec command|patch|tool call) (?:was )?(?:rejected|denied) by (?:the )?user)",
    re.IGNORECASE,
)
_ANSWER = re.compile(
    r"\W*(?:(?:the )?user (?:has )?(?:answered|approved|responded|replied)|Note: a human)", re.I
)
_ASKS = frozenset({"ask", "clarify", "clarification", "elicit", "elicitation", "confirm", "approval"})
_PEOPLE = frozenset({"user", "human", "person", "customer", "operator", "owner"})
_WHAT_PEOPLE_GIVE = frozenset({"input", "question", "feedback", "assistance", "answer", "prompt", "help"})


def outcome_of(result: Entry) -> Outcome:
    said = _said_by(result)
    call = result.call
    if said.kind in ("refused", "answered"):
        return said
    if call and not result.failed and _asks_a_person(call):
        return Outcome("answered", brief(result.text, _LONGEST_LINE))
    # A file or a page may well end with the words of a failure.
    if call and said.kind != "returned" and not result.failed and not _FAILS_AT_ONCE.match(result.text):
        action = action_of(call)
        if action == "read" or (said.kind == "running" and action != "effect" and len(result.text) > _START):
            return Outcome("returned")
    return said


@derived
def actions_in(reply: Entry) -> dict[str, Action]:
    """By the id of each call."""
    return {call.id: action_of(call) for call in reply.calls}


@derived
def _said_by(result: Entry) -> Outcome:
    start, extras = result.text[:_START], result.message.additional_kwargs
    by_a_person = str(extras.get("lc_source")).startswith("hitl")
    if _REFUSAL.match(start) or (by_a_person and result.failed):
        return Outcome("refused", brief(result.text, 2 * _LONGEST_LINE))
    if by_a_person or _ANSWER.match(start):
        return Outcome("answered", brief(result.text, 2 * _LONGEST_LINE))
    signs = list(_FAILS_IN_THE_END.finditer(result.text, max(0, len(result.text) - _END)))
    if signs:
        return Outcome("failed", _line_at(result.text, signs[-1].start()))
    if result.failed or _FAILS_AT_ONCE.match(start):
        return Outcome("failed", brief(result.text, _LONGEST_LINE))
    if _RUNS_ON.search(start):
        return Outcome("running", brief(result.text, _START))
    if sign := _RUNS_ON.search(result.text, max(_START, len(result.text) - _END)):
        return Outcome("running", _line_at(result.text, sign.start()))
    return Outcome("returned")


def _line_at(text: str, place: int) -> str:
    start = text.rfind("\n", 0, place) + 1
    if place - start > _LONGEST_LINE // 2:
        start = safe_cut(text, place - _LONGEST_LINE // 2, forward=True)
    return brief(text[start : start + 4 * _END].partition("\n")[0], _LONGEST_LINE)


def _asks_a_person(call: Call) -> bool:
    words = set(words_in(call.name))
    if words & _PEOPLE:
        return bool(words & _ASKS or words & _WHAT_PEOPLE_GIVE) or len(words) == 1
    return bool(words & _ASKS) and (len(words) == 1 or "question" in call.args or "questions" in call.args)
