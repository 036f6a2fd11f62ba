"""How a call ended: in a failure, with work still running, or with a person's answer."""

from __future__ import annotations

import re
from typing import Literal, NamedTuple

from ..derived import Slot, derived
from ..messages.actions import Action, action_of, command_of
from ..messages.calls import Call
from ..messages.files import words_in
from .entry import Entry
from .quoting import brief, safe_cut

Ending = Literal["returned", "failed", "running", "refused", "answered"]
NO_RESULT = "[No result was recorded for this call.]"


class Outcome(NamedTuple):
    kind: Ending
    line: str = ""
    """The part of the result that says so."""


class _Known(NamedTuple):
    call: Call | None
    failed: bool
    outcome: Outcome


_OUTCOME: Slot[_Known] = Slot()
_START, _END, _LONGEST_LINE = 300, 400, 160  # characters
_LONGEST_GUESS = 800  # characters: a longer result is a person's only if its tool or its metadata says so
_FAILS_AT_ONCE = re.compile(
    r"\W{0,3}(?:tool_use_error>|(?:error|fatal|exception|failed)\b(?!s|\W{0,4}(?:null|none|false|0)\b|\W:\s*(?:\W\W[,}])))"
    r"""|\{[^{]{0,80}?(?:\W(?:ok|success)\W:\s*false|\Wstatus\W:\s*\W(?:failed|error)\b|\WisError\W:\s*true)""",
    re.IGNORECASE,
)
_EXIT_CODE = re.compile(r"(?:exit|return)(?:ed)?[ _]?(?:with )?(?:code|status)\W{0,3}(\d+)", re.IGNORECASE)
_FAILS_IN_THE_END = re.compile(
    r"(?i:timed out|\bkilled\b|segmentation fault|out of memory|command failed|\b[1-9]\d* failed\b)"
    r"|\bSIG(?:KILL|TERM|SEGV|ABRT)\b|^(?:FAIL|fatal:|panic:|[Ee]rror:|ERROR\b|[\w.]{1,60}(?:Error|Exception)\b)",
    re.MULTILINE,
)
_MAY_FAIL = re.compile("timed out|kill|fault|memory|fail|sig[tsa]|fatal|panic|error|exception")
"""In lower case. It takes a tenth of the time of the pattern above."""
_SUCCEEDS_AT_ONCE = re.compile(
    r"\W{0,3}(?:\w+ ){0,2}(?:success\w*|ok|sent|created|posted|saved|updated)\b|\s*[{\[]\s*[{\"']",
    re.IGNORECASE,
)
_WORK = r"\b(?:job|task|process|pid|run|build|session|agent|server|export|deploy\w*|workflow|operation)"
_RUNS_ON = re.compile(
    r"still running|in (?:the )?background|running with"
    r"|status\W{1,5}(?:running|pending|in[ _]progress|working)\b"
    rf"|{_WORK}.{{0,60}}\b(?:is running|queued|launched|submitted|started)\b"
    rf"|\b(?:queued|launched|submitted|started)\b.{{0,60}}{_WORK}",
    re.IGNORECASE,
)
_MAY_RUN_ON = re.compile("running|background|pending|progress|working|queued|launched|submitted|started")
"""Likewise."""
# How LangChain, Claude Code, Codex and MCP's elicitation word a person's no, and a person's answer.
_REFUSAL = re.compile(
    r"\W*(?:error: )?(?:(?:the )?user (?:rejected|declined|denied|doesn't want)"
    r"|(?:exec command|patch|tool call) (?:was )?(?:rejected|denied) by (?:the )?user)",
    re.IGNORECASE,
)
_ANSWER = re.compile(r"\W*(?:the )?user (?:has )?(?:answered|approved(?! your plan)|responded|replied)", re.I)
_EDIT = re.compile(r"Note: a human reviewer replaced .{0,300}?(Executed instead: .*)")
_ASKS = frozenset({"ask", "clarify", "clarification", "elicit", "elicitation", "approval"})
_PEOPLE = frozenset({"user", "human", "person", "customer", "operator", "owner"})
_WHAT_PEOPLE_GIVE = frozenset({"question", "feedback", "assistance", "answer", "confirmation", "help"})
_QUESTIONS = frozenset({"question", "questions"})
_ANY_OF_THOSE = _ASKS | _PEOPLE | {"confirm", "question"}


def outcome_of(result: Entry) -> Outcome:
    known = _OUTCOME.get(result)  # equal texts share a shelf
    if known is None or (known.call, known.failed) != (
        result.call,
        result.failed,
    ):
        known = _OUTCOME.put(result, _Known(result.call, result.failed, _outcome(result)))
    return known.outcome


def _outcome(result: Entry) -> Outcome:
    call, words = result.call, _persons_words(result)
    if str(result.message.additional_kwargs.get("lc_source")).startswith("hitl"):
        return words if words and words.kind == "answered" else _from_a_person(result, refuses=result.failed)
    if call is None:
        return words or _said_by(result)
    if not result.failed and _asks_a_person(call, result):
        return words if words and words.kind == "refused" else _from_a_person(result, refuses=False)
    action = action_of(call)
    if action == "read" and not (words or result.failed or _FAILS_AT_ONCE.match(result.text)):
        return Outcome("returned")  # whatever the file goes on to say
    said = words or _said_by(result)
    return (
        said if said.kind == "returned" or _is_believed(said, call, action, result) else Outcome("returned")
    )


@derived
def actions_in(reply: Entry) -> dict[str, Action]:
    """By the id of each call."""
    return {call.id: action_of(call) for call in reply.calls}


def is_from_a_person(result: Entry) -> bool:
    """Nearly all results are seen not to be without the search for other endings."""
    may_be = (
        _persons_words(result)
        or "lc_source" in result.message.additional_kwargs
        or (result.call and _asks_a_person(result.call, result))
    )
    return bool(may_be) and outcome_of(result).kind in ("answered", "refused")


@derived
def _persons_words(result: Entry) -> Outcome | None:
    if edit := _EDIT.match(result.text):
        return Outcome("answered", brief(edit[1], 2 * _LONGEST_LINE))
    refuses = bool(_REFUSAL.match(result.text, 0, _START))
    return (
        _from_a_person(result, refuses=refuses) if refuses or _ANSWER.match(result.text, 0, _START) else None
    )


def _said_by(result: Entry) -> Outcome:
    """What the text says by itself, of a failure or of work still running."""
    text, start, end = result.text, result.text[:_START], max(0, len(result.text) - _END)
    codes = [*_EXIT_CODE.finditer(start), *_EXIT_CODE.finditer(text, end)]
    bad_codes = [code for code in codes if code[1].strip("0")]
    may_fail = (bad_codes or not codes) and _MAY_FAIL.search(text[end:].lower())
    if signs := [*bad_codes, *(_FAILS_IN_THE_END.finditer(text, end) if may_fail else ())]:
        return Outcome("failed", _line_at(text, signs[-1].start()))
    if result.failed or _FAILS_AT_ONCE.match(start):
        return Outcome("failed", brief(text, _LONGEST_LINE))
    if not _MAY_RUN_ON.search((start + text[end:]).lower()):
        return Outcome("returned")
    if _RUNS_ON.search(start):
        return Outcome("running", brief(text, _START))
    if sign := _RUNS_ON.search(text, max(_START, end)):
        return Outcome("running", _line_at(text, sign.start()))
    return Outcome("returned")


def _is_believed(said: Outcome, call: Call, action: Action, result: Entry) -> bool:
    """A file, a page or an echo of what was sent may hold any words, a person's or a failure's among them."""
    is_long = len(result.text) > _START
    if result.failed or _EDIT.match(result.text):
        return True
    if said.kind in ("answered", "refused"):
        return action not in ("read", "look") and len(result.text) <= _LONGEST_GUESS
    if said.kind == "running":
        return action == "effect" or (action != "read" and not is_long)
    if command_of(call) is not None or _FAILS_AT_ONCE.match(result.text):
        return True
    if action == "look" and is_long:
        return False
    return not _SUCCEEDS_AT_ONCE.match(result.text) or bool(_EXIT_CODE.search(said.line))


def _from_a_person(result: Entry, *, refuses: bool) -> Outcome:
    return Outcome("refused" if refuses else "answered", brief(result.text, 2 * _LONGEST_LINE))


def _line_at(text: str, place: int) -> str:
    start = text.rfind("\n", 0, place) + 1
    if place - start > _LONGEST_LINE // 2:
        start = safe_cut(text, place - _LONGEST_LINE // 2, forward=True)
    return brief(text[start : start + 4 * _END].partition("\n")[0], _LONGEST_LINE)


def _asks_a_person(call: Call, result: Entry) -> bool:
    """Tools such as `ask_question` and `get_user_feedback` may as well ask a database."""
    if _ANY_OF_THOSE.isdisjoint(words := set(words_in(call.name))):
        return False
    if words == {"human"} or (words & _PEOPLE and words & _ASKS) or (words & _PEOPLE and "input" in words):
        return True
    puts_a_question = not isinstance(call.args, str) and not _QUESTIONS.isdisjoint(call.args)
    may_ask = words & _PEOPLE and words & _WHAT_PEOPLE_GIVE and words.isdisjoint({"list", "search"})
    may_ask = may_ask or (words & {*_ASKS, "confirm", "question"} and (len(words) == 1 or puts_a_question))
    return bool(may_ask) and len(result.text) <= _LONGEST_GUESS
