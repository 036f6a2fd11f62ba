"""Putting untrusted text inside text of ours, where it must stay data."""

from __future__ import annotations

import re

_OUR_TAGS = re.compile(r"<(?=\s{0,8}/?\s{0,8}(?:context_record|tool_output|transcript|summary)\b)", re.I)


def fenced(tag: str, text: str, attributes: str = "") -> str:
    """The text between tags that nothing inside it can close or imitate."""
    return f"<{tag}{' ' * bool(attributes)}{attributes}>\n{_OUR_TAGS.sub('&lt;', text)}\n</{tag}>"


def brief(text: str, characters: int) -> str:
    """The start of the text, on one line."""
    line = " ".join(text[: 4 * characters].split())
    return line if len(line) <= characters and len(text) <= 4 * characters else f"{line[:characters]}…"
