"""What the three wire formats share."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class Reply:
    text: str | dict = ""
    """A dict is sent as JSON, which answers a `json_schema` request."""
    calls: Sequence[tuple] = ()
    """Each is (name, arguments), or (name, arguments, id)."""
    finish: str = "stop"
    """Or "length". Each format sends its own word for it."""
    status: int = 200
    """Any other status sends `text` as an error."""
    delay: float = 0


class Usage(NamedTuple):
    input: int
    """Includes the tokens read from the cache and written to it."""
    output: int
    cache_read: int
    cache_write: int


class Rejected(Exception):
    def __init__(self, message, **fields):
        super().__init__(message)
        self.fields = {"message": message, "type": "invalid_request_error", **fields}


def require(condition, message, **fields):
    if not condition:
        raise Rejected(message, **fields)


def require_user_first(roles):
    first = next((role for role in roles if role not in ("system", "developer")), None)
    require(first, "messages: at least one message is required")
    require(first == "user", 'messages: first message must use the "user" role')


def require_unique(ids, message):
    repeated = [id_ for id_, count in Counter(ids).items() if count > 1]
    require(not repeated, f"{message}: {repeated}")


def as_blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def is_blank(content):
    return all("text" in block and not block["text"].strip() for block in as_blocks(content))


def digest(value):
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def pieces(text):
    """The text as a stream sends it."""
    return re.findall(r".{1,12}", text, re.DOTALL)
