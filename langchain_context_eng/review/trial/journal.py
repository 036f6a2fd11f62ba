"""The replies that have been paid for, kept on disk so that no run pays for them again."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from pathlib import Path

from langchain_core.messages import BaseMessage, message_to_dict, messages_from_dict

_HEADING = b'{"context_eng_trial": 1}'
_OWNER_ONLY = 0o600  # replies repeat what the conversations say


class Journal:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._replies: dict[str, BaseMessage] = {}
        lines = path.read_bytes().splitlines() if path.exists() else []
        if lines and lines[0] != _HEADING:
            raise ValueError(f"{path} is not the journal of a trial; name another file with --journal")
        for line in lines[1:]:
            with suppress(ValueError):  # the line that an interruption cut short
                record = json.loads(line)
                (self._replies[record["request"]],) = messages_from_dict([record["reply"]])

    def get(self, request: str) -> BaseMessage | None:
        return self._replies.get(request)

    def begin(self) -> None:
        """Shows that it can be written, before anything is spent."""
        self._append(b"")

    def put(self, request: str, reply: BaseMessage) -> None:
        self._replies[request] = reply
        # The line break comes first, which parts this record from any that was cut short.
        record = json.dumps({"request": request, "reply": message_to_dict(reply)}, default=str)
        self._append(f"\n{record}".encode())

    def _append(self, data: bytes) -> None:
        with open(self.path, "ab", opener=lambda path, flags: os.open(path, flags, _OWNER_ONLY)) as file:
            file.write(data if file.tell() else _HEADING + data)
