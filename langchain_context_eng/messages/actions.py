"""What kind of thing a tool call does, judged from the words that tools and shells commonly use."""

from __future__ import annotations

import re
from typing import Literal

from .calls import Call
from .files import changes_files, paths_of, words_in

Action = Literal["read", "change", "look", "check", "thought", "effect"]
"""It reads a file, changes one, looks something else up, tests the work, or only thinks. Any other is taken
to have a side effect, since forgetting one costs more than recording one too many."""

_LOOKS = frozenset(
    {"browse", "calculate", "cat", "count", "describe", "fetch", "find", "get", "glob", "grep", "inspect"}
    | {"list", "look", "lookup", "ls", "open", "read", "recall", "retrieve", "screenshot", "search"}
    | {"show", "view"}
)
_ACTS = frozenset(
    {"book", "cancel", "close", "create", "delete", "deploy", "drop", "merge", "pay", "post", "publish"}
    | {"push", "remove", "replace", "send", "set", "start", "submit", "update", "upload", "write"}
)
_ACTS_AS_A_VERB = frozenset(
    {"add", "append", "archive", "assign", "charge", "clear", "edit", "insert", "mark", "move", "notify"}
    | {"refund", "reset", "save", "subscribe", "transfer"}
)
"""Before a word of `_LOOKS`, as in `mark_as_read`. After one, as in `get_refund`, they name a thing."""
_MOVES = frozenset({"delete", "remove", "move", "rename", "copy"})
_THOUGHTS = frozenset({"think", "thinking", "thoughts", "todo", "todos", "plan"})
_OPENED_TO_LOOK = frozenset({"url", "page", "link", "browser", "tab", "document"})
_WRITES = frozenset({"POST", "PUT", "PATCH", "DELETE"})
_SHELL_ARGUMENTS = ("command", "cmd", "script")
_SHELL_TOOLS = frozenset(
    {"bash", "sh", "shell", "terminal", "exec", "execute", "run", "command", "powershell"}
)

_QUOTED = re.compile(r"""'[^']*+'|"(?:[^"\\]|\\.)*+\"""")
_HARMLESS_REDIRECTION = re.compile(r"[\d&]?>\s*(?:&\d|/dev/null)")
_SEPARATOR = re.compile(r"[&|;\n()]+")
_ONLY_LOOKS = re.compile(
    r"\s*(?:$|#|(?:cd|ls|cat|head|tail|grep|rg|wc|pwd|echo|which|tree|diff|sort|uniq|cut|jq|file|stat|du|ps"
    r"|sleep|true|nl|tr|awk|export)\b|(?:source|\.) \S*activate\b"
    r"|find\b(?!.*-(?:delete|exec))|sed\b(?!.* --?i)"
    r"|git(?: -C \S+)? (?:status|diff|log|show|blame|grep|ls-files|ls-tree|rev-parse)\b)"
)
_ONLY_CHECKS = re.compile(
    r"\s*(?:\w+=\S+ )*(?:(?:python3? -m|uv run|npx|poetry run) )?"
    r"(?:(?:pytest|unittest|mypy|tsc|tsgo|jest|vitest|eslint|golangci-lint)\b"
    r"|(?:go|cargo|npm|pnpm|yarn|bun|make|mise|just|ruff|mvn|gradle|dotnet)(?: run)? "
    r"(?:test|check|lint|vet|build|fmt|typecheck|clippy)\b)"
)
_LONGEST_COMMAND, _SHORTEST_PROSE = 2_000, 40  # characters


def action_of(call: Call) -> Action:
    if (command := command_of(call)) is not None:
        return _action_of_command(command)
    words = set(words_in(call.name))
    if paths_of(call) and changes_files(call):
        return "effect" if words & _MOVES else "change"  # a list of changed files would not say which
    if words & _THOUGHTS and (len(words) == 1 or not words & _ACTS - {"write", "update"}) and _is_prose(call):
        return "thought"
    looks = _only_looks(call)
    if paths_of(call) and (looks or "editor" in words):
        return "look" if words & {"grep", "glob", "search", "find", "ls", "list"} else "read"
    return "look" if looks else "effect"


def command_of(call: Call) -> str | None:
    """What the call has a shell run, if it does."""
    if isinstance(call.args, str) or _SHELL_TOOLS.isdisjoint(words_in(call.name)):
        return None
    command = next(filter(None, map(call.args.get, _SHELL_ARGUMENTS)), None)
    if isinstance(command, list):  # as Codex gives it: ["bash", "-lc", "…"]
        command = command[-1] if command[1:2] in (["-lc"], ["-c"]) else " ".join(map(str, command))
    return command if isinstance(command, str) else None


def _only_looks(call: Call) -> bool:
    words, args = words_in(call.name), {} if isinstance(call.args, str) else call.args
    verb = next((word for word in words if word in _LOOKS or word in _ACTS_AS_A_VERB), None)
    if verb == "open" and not paths_of(call) and _OPENED_TO_LOOK.isdisjoint((*words, *args)):
        return False  # a ticket, an account or a valve
    acts = _ACTS | _ACTS_AS_A_VERB if "and" in words else _ACTS
    return verb in _LOOKS and acts.isdisjoint(words) and str(args.get("method", "GET")).upper() not in _WRITES


def _is_prose(call: Call) -> bool:
    """A plan is a list or some sentences. A call that changes a customer's plan holds neither."""
    values = [call.args] if isinstance(call.args, str) else call.args.values()
    return any(
        isinstance(value, list) or len(str(value).encode(errors="replace")) >= _SHORTEST_PROSE
        for value in values
    )


def _action_of_command(command: str) -> Action:
    bare = _HARMLESS_REDIRECTION.sub("", _QUOTED.sub("''", command[:_LONGEST_COMMAND]))
    if ">" in bare or "$(" in command or "`" in bare or len(command) > _LONGEST_COMMAND:
        return "effect"
    rest = [part for part in _SEPARATOR.split(bare) if not _ONLY_LOOKS.match(part)]
    return "look" if not rest else "check" if all(map(_ONLY_CHECKS.match, rest)) else "effect"
