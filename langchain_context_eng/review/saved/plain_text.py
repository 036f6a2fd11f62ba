"""A file that is not JSON: a system prompt, or something to refuse."""

from __future__ import annotations

import re
from io import StringIO
from pathlib import PurePath

from langchain_core.messages import SystemMessage

from .conversation import Conversation
from .errors import LoadError
from .source import JSON_START

_JSON_ENDINGS = (".json", ".jsonl", ".ndjson", ".traj")
_PROMPT_ENDINGS = ("", ".txt", ".md", ".prompt", ".j2", ".jinja", ".jinja2", ".mustache")
_PRINTED = re.compile(r"[\s\[(]*(\{\s*'|\w+Message\(|StateSnapshot\(|={20,} \w+ Message =)")
_EMPTY_JSON = re.compile(r"[\s\[\]{}]*")


def read_prompt(text: str, name: str) -> Conversation | None:
    """None if the text is meant as JSON. Any text could be a prompt, so here the file's name counts too."""
    ending = PurePath(name).suffix.lower()
    if _PRINTED.match(text):
        raise LoadError("not JSON, but Python's printed form; save with langchain_core.load.dumps")
    if ending in _JSON_ENDINGS or JSON_START.match(text) or _EMPTY_JSON.fullmatch(text) or _mostly_json(text):
        return None
    if "\0" in text:
        raise LoadError("not JSON, and not text")
    if ending not in _PROMPT_ENDINGS:
        raise LoadError(f"not JSON; export it as JSON, or if this {ending} file is a prompt, name it .txt")
    return Conversation(
        [SystemMessage(StringIO(text, newline=None).read().strip())], format="a system prompt in plain text"
    )


def _mostly_json(text: str) -> bool:
    """A log under a title, or in a code fence, is broken JSON and no prompt."""
    data = sum(len(line) for line in text.splitlines() if line.lstrip().startswith(('{"', '[{"', '"')))
    return '"role"' in text and data > len(text) / 2
