"""What a tool call is about, judged from the words that tools commonly use."""

from __future__ import annotations

import re
from functools import lru_cache

from .calls import Call
from .content import as_json

_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_PATH_WORDS = frozenset({"path", "paths", "file", "files", "filename", "filepath"})
_CHANGE_WORDS = frozenset(
    {"add", "append", "apply", "copy", "create", "delete", "edit", "insert", "modify", "move", "overwrite"}
    | {"patch", "put", "remove", "rename", "replace", "save", "update", "write"}
)
_PATCHED = re.compile(r"^(?:\*\*\* (?:Add|Update|Delete) File: |\+\+\+ b/)(.{1,300})$", re.MULTILINE)
_LONGEST_PATH = 300


@lru_cache(maxsize=4096)
def words_in(name: str) -> tuple[str, ...]:
    """Those of a name in any casing, in lower case."""
    return tuple(word.lower() for word in _WORDS.findall(name))


def paths_of(call: Call) -> list[str]:
    if isinstance(call.args, str):
        return []
    paths = []
    for key, value in call.args.items():
        last = words_in(str(key))[-2:]
        if last == ("file", "name") or not _PATH_WORDS.isdisjoint(last[-1:]):
            paths += value if isinstance(value, list) else [value]
        elif (
            last[-1:] == ("destination",) and isinstance(value, str) and "/" in value
        ):  # not a city or an account
            paths.append(value)
        elif "patch" in call.name.lower() and isinstance(value, str):
            paths += _PATCHED.findall(value)
    return [path for path in paths if isinstance(path, str) and 0 < len(path) <= _LONGEST_PATH]


def changes_files(call: Call) -> bool:
    """An editor with several commands is judged by the command, since its name also covers viewing."""
    args = {} if isinstance(call.args, str) else call.args
    command = args.get("command") or args.get("action") or args.get("operation")
    verb = command if isinstance(command, str) and command.isidentifier() and len(command) < 40 else call.name
    return not _CHANGE_WORDS.isdisjoint(words_in(verb))


def main_argument(call: Call) -> str:
    """The file if there is one, or else the first argument that holds anything."""
    if isinstance(call.args, str):
        return call.args
    values = [*paths_of(call), *(value for value in call.args.values() if value not in (None, ""))]
    value = next((value for value in values if isinstance(value, str)), call.args or "")
    return value if isinstance(value, str) else as_json(value)
